import { badge } from "./conversation.js"
import { html } from "./dom.js"
import { count, line, reason, time } from "./format.js"

const EXPLANATIONS = {
  keep: "The model still sees all of it.",
  truncate: "The model sees the highlighted parts, and can recall the rest.",
  drop: "The model sees one line that names the call, or a stub if its step had to stay, and can recall all of it.",
}

/** @param {RecordView} record @param {string} closeLink */
export function originalView(record, closeLink) {
  const { id, kind, tool, subject, decision, input, segments, omitted, files = [] } = record
  const text = segments.filter((segment) => segment.text).map((segment) => (segment.inStub ? html("mark", {}, segment.text) : segment.text))
  return html("article", {},
    html("div", { class: "bar" },
      html("h2", {}, tool ? `${tool} ${subject}` : kind), badge(record),
      html("a", { class: "close", href: closeLink, "aria-label": "Close", "aria-keyshortcuts": "Escape" }, "×")),
    html("p", { class: "facts" }, line(`id ${id}`, time(record.time), `about ${count(record.tokens, "token")}`)),
    decision && decisionView(decision),
    input ? [html("h3", {}, "Input"), html("pre", {}, input), html("h3", {}, record.failed ? "Result (failed)" : "Result")] : [],
    html("pre", { class: decision?.action === "truncate" ? "text cut" : "text" }, text),
    Boolean(omitted) && html("p", { class: "facts" },
      `${count(omitted ?? 0, "more byte")} not shown. For all of it, run `, html("code", {}, `fast-opencode-compaction show ${id}`)),
    files.map(({ mime, name, uri }) => (/^data:image\/(png|jpeg|gif|webp);/.test(uri)
      ? html("img", { src: uri, alt: name ?? "Attached image" })
      : html("p", { class: "facts" }, line("Attachment", name, mime)))))
}

/** @param {Decision} decision */
function decisionView({ action, score, answer, trigger, time: at }) {
  const facts = {
    Need: `${score.toFixed(2)}, by the built-in judge`,
    Endpoint: answer && `${answer.call.toFixed(2)} that the call matters, ${answer.result.toFixed(2)} that the result does`,
    Decided: time(at) + (trigger ? `, as ${reason(trigger)}` : ""),
    Effect: EXPLANATIONS[action],
  }
  return html("dl", { class: "decision" },
    Object.entries(facts).flatMap(([label, value]) => (value ? [html("dt", {}, label), html("dd", {}, value)] : [])))
}
