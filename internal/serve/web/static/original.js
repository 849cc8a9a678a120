import { badge } from "./conversation.js"
import { highlight, html, subjectLine } from "./dom.js"
import { count, line, percent, reason, time } from "./format.js"
import { link } from "./route.js"

const EXPLANATIONS = {
  keep: "Pruning left it whole.",
  truncate: "A stub stands in place of the result. The model can recall the rest.",
  drop: "Its step is gone, and a fold gives an account of it. The model can recall all of it.",
}

const VIEWS = { sent: "As the model has it", original: "Original" }

/** The row stays the current one. @param {import("./route.js").Route} route */
export const closeLink = (route) =>
  html("a", { class: "close", href: link({ ...route, id: "" }), "aria-label": "Close", "aria-keyshortcuts": "Escape" }, "×")

/** @param {RecordView} record @param {import("./route.js").Route} route @param {string[]} terms Those of the search that found it. */
export function originalView(record, route, terms) {
  const { id, seq, kind, tool, subject, action = "keep", decision, stub, fold } = record
  const edited = Boolean(stub || fold)
  const view = edited ? route.view ?? (route.q || action === "keep" ? "original" : "sent") : "original" // a search matches the original
  return html("article", {},
    html("div", { class: "bar" },
      html("h2", { class: "path" }, html("strong", {}, tool || kind, " "), Boolean(tool) && subjectLine(subject)), badge(record),
      closeLink(route)),
    html("p", { class: "facts" }, line(`id ${id}`, time(record.time), record.author && `shared by ${record.author}`, `about ${count(record.tokens, "token")}`)),
    // The style sheet shows one of these: where the panel covers the conversation, the link closes it.
    Boolean(route.q && seq && !record.author) && Object.entries({ beside: id, over: "" }).map(([place, open]) =>
      html("a", { class: `jump ${place}`, href: link({ session: route.session, id: open, seq }) }, "Show in its conversation")),
    decision && decisionView(decision, action),
    edited && html("p", { class: "views" },
      Object.entries(VIEWS).map(([name, label]) =>
        html("a", { href: link({ ...route, view: name }), ...(name === view ? { "aria-current": "true" } : { "aria-keyshortcuts": "o" }) }, label)),
      html("kbd", { "aria-hidden": "true" }, "o")),
    view === "sent" ? sentView(record, route) : wholeView(record, route, terms))
}

/** Links each id to what the model would recall. @param {string} text @param {import("./route.js").Route} route */
const withLinks = (text, { session, show, id, seq }) => text.split(/(?<=recall id=)([0-9a-z]{10})/).map((piece, index) =>
  (index % 2 ? html("a", { href: link({ session, show, id: piece, seq: piece === id ? seq : "", view: "original" }) }, piece) : piece))

/** @param {RecordView} record @param {import("./route.js").Route} route */
const sentView = ({ action, stub, fold }, route) => [
  stub && [html("h3", {}, "Stub"), html("pre", { class: "sent" }, withLinks(stub, route))],
  fold && [html("h3", {}, action === "drop" ? "Fold that stands for it" : "Fold that follows the result"), html("pre", { class: "sent" }, withLinks(fold, route))],
].flat()

/** @param {RecordView} record @param {import("./route.js").Route} route @param {string[]} terms */
function wholeView({ id, kind, failed, action, input = [], segments, omitted, files = [] }, route, terms) {
  const text = segments.filter((segment) => segment.text).map((segment) =>
    html("span", segment.inStub ? { class: "stub" } : {}, kind === "fold" ? withLinks(segment.text, route) : highlight(segment.text, terms)))
  return [
    ...input.flatMap(({ name, value }) => [html("h3", {}, name ? `Input: ${name}` : "Input"), html("pre", {}, highlight(value, terms))]),
    kind === "tool" && html("h3", {}, failed ? "Result (failed)" : "Result"),
    html("pre", { class: action === "truncate" ? "text cut" : "text" }, text),
    Boolean(omitted) && html("p", { class: "facts" },
      `${count(omitted ?? 0, "more byte")} not shown. For all of it, run `, html("code", {}, `fast-opencode-compaction show ${id}`)),
    ...files.map(({ mime, name, uri }) => (/^data:image\/(png|jpeg|gif|webp);/.test(uri)
      ? html("img", { src: uri, alt: name ?? "Attached image" })
      : html("p", { class: "facts" }, line("Attachment", name, mime)))),
  ]
}

/** @param {Decision} decision @param {keyof typeof EXPLANATIONS} action */
function decisionView({ score, answer, trigger, time: at }, action) {
  const facts = {
    Need: `${percent(score)} that it is needed soon, by the built-in judge`,
    Endpoint: answer && `${answer.call.toFixed(2)} that the call matters, ${answer.result.toFixed(2)} that the result does`,
    Decided: time(at) + (trigger ? `, as ${reason(trigger)}` : ""),
    Effect: EXPLANATIONS[action],
  }
  return html("dl", { class: "decision" },
    Object.entries(facts).flatMap(([label, value]) => (value ? [html("dt", {}, label), html("dd", {}, value)] : [])))
}
