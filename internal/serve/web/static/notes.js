import { html, notice } from "./dom.js"
import { count, line, time } from "./format.js"
import { link } from "./route.js"

/** A project's notes, each in full. @param {Overview} overview @param {Note[]} notes */
export function notesView({ session, project, projectName }, notes) {
  const command = html("code", {}, "fast-opencode-compaction note")
  if (!notes.length) return [notice("This project has no notes", "To add one, run ", command, ".")]
  return [
    html("h1", {}, "Notes"),
    html("p", { class: "facts", title: project }, line(projectName, count(notes.length, "note"), "change them with "), command),
    html("div", { class: "list results notes" }, notes.map(({ id, seq, name, pinned, shared, time: at, text }, index) =>
      html("a", { href: link({ session, id, seq }), "data-id": id, "data-seq": seq, tabindex: index ? -1 : 0 },
        html("span", { class: "bar" }, html("strong", { class: "subject" }, name || "Unnamed"),
          pinned && html("span", { class: "badge", title: "In the system text of each new conversation" }, "Pinned"),
          shared && html("span", { class: "badge" }, "Shared")),
        html("pre", {}, text),
        html("span", { class: "facts" }, line(`id ${id}`, time(at)))))),
  ]
}
