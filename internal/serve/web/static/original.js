import { badge } from "./conversation.js"
import { highlight, html, subjectLine } from "./dom.js"
import { count, line, percent, reason, time } from "./format.js"
import { link } from "./route.js"

const EXPLANATIONS = {
  keep: "Pruning left it whole.",
  truncate: "Pruning left a marker and the tinted parts. The model can recall the rest.",
  drop: "Pruning left one line that names it, or a stub if its step had to stay. The model can recall all of it.",
}

/** The row stays the current one. @param {import("./route.js").Route} route */
export const closeLink = (route) =>
  html("a", { class: "close", href: link({ ...route, id: "" }), "aria-label": "Close", "aria-keyshortcuts": "Escape" }, "×")

/** @param {RecordView} record @param {import("./route.js").Route} route @param {string[]} terms Those of the search that found it. */
export function originalView(record, route, terms) {
  const { id, seq, kind, tool, subject, action = "keep", decision, input = [], segments, omitted, files = [] } = record
  const text = segments.filter((segment) => segment.text).map((segment) => html("span", segment.inStub ? { class: "stub" } : {}, highlight(segment.text, terms)))
  return html("article", {},
    html("div", { class: "bar" },
      html("h2", { class: "path" }, html("strong", {}, tool || kind, " "), Boolean(tool) && subjectLine(subject)), badge(record),
      closeLink(route)),
    html("p", { class: "facts" }, line(`id ${id}`, time(record.time), record.author && `shared by ${record.author}`, `about ${count(record.tokens, "token")}`)),
    // The style sheet shows one of these: where the panel covers the conversation, the link closes it.
    Boolean(route.q && seq && !record.author) && Object.entries({ beside: id, over: "" }).map(([place, open]) =>
      html("a", { class: `jump ${place}`, href: link({ session: route.session, id: open, seq }) }, "Show in its conversation")),
    decision && decisionView(decision, action),
    input.flatMap(({ name, value }) => [html("h3", {}, name ? `Input: ${name}` : "Input"), html("pre", {}, highlight(value, terms))]),
    kind === "tool" && html("h3", {}, record.failed ? "Result (failed)" : "Result"),
    html("pre", { class: action === "truncate" ? "text cut" : "text" }, text),
    Boolean(omitted) && html("p", { class: "facts" },
      `${count(omitted ?? 0, "more byte")} not shown. For all of it, run `, html("code", {}, `fast-opencode-compaction show ${id}`)),
    files.map(({ mime, name, uri }) => (/^data:image\/(png|jpeg|gif|webp);/.test(uri)
      ? html("img", { src: uri, alt: name ?? "Attached image" })
      : html("p", { class: "facts" }, line("Attachment", name, mime)))))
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
