// The panel that shows what the model was given for a turn.
import { html } from "./dom.js"
import { count, line, time } from "./format.js"
import { messageOf, open, sentView } from "./server.js"
import { callLabel } from "./turn.js"

/** @param {Parameters<typeof html>[2]} label @param {Node[]} content */
const disclosure = (label, ...content) => html("details", {}, html("summary", {}, html("span", {}, label)), html("div", { class: "inside" }, content))

/** One line of a view, which opens to its halves or to its original. @param {Stretch} stretch @returns {HTMLElement} */
function stretchView({ id, count: records, text }) {
  const pieces = text.split(/(?<=^| ¦ )(\w+:)/).map((piece, index) => (index % 2 ? html("b", {}, piece) : piece))
  const details = disclosure([records > 1 && html("span", { class: "badge", title: `A summary of ${count(records, "record")}` }, String(records)), ...pieces])
  details.className = records > 1 ? "summary" : "record"
  details.addEventListener("toggle", async () => {
    const inside = await open(id).then(
      (opened) => opened.halves?.map(stretchView) ?? [html("pre", {}, opened.text), html("p", { class: "facts" }, line("Original", time(opened.time), `id ${id}`))],
      (error) => [html("p", { class: "trouble" }, messageOf(error))])
    details.lastElementChild?.replaceChildren(...inside)
  }, { once: true })
  return details
}

/** @param {SentView | undefined} view */
function viewContent(view) {
  if (!view) return [html("p", { class: "facts" }, "Views are stored for the latest few turns only.")]
  if (!view.text) return [html("p", { class: "facts" }, "Nothing came before this message.")]
  return [
    html("p", { class: "facts" }, `${count(view.records, "earlier record")} in about ${count(view.tokens, "token")}. Open a line to go down to its originals.`),
    ...[...view.text.matchAll(/^id=(\w+) (?:\[(\d+)\] )?(.*)$/gm)].map(([, id = "", records = 1, text = ""]) => stretchView({ id, count: Number(records), text })),
    disclosure(html("b", {}, "The exact text"), html("pre", {}, view.text)),
  ]
}

export class MemoryPanel {
  /** @type {Turn | undefined} */
  #turn
  #subject = html("p", { class: "facts subject" })
  #calls = html("div", { class: "calls" })
  #view = html("div", { class: "view" })
  #shown = { calls: "", view: "", asked: "" }

  /** @param {HTMLElement} element @param {() => void} close */
  constructor(element, close) {
    const closer = html("button", { type: "button", class: "close", "aria-label": "Close", "aria-keyshortcuts": "Escape" }, "×")
    closer.addEventListener("click", close)
    element.append(html("div", { class: "bar" }, html("h2", {}, "What the model saw"), closer), this.#subject,
      html("h3", {}, "Recalls and notes"), this.#calls, html("h3", {}, "View"), this.#view)
  }

  /** @param {Turn | undefined} turn */
  async show(turn) {
    this.#turn = turn
    this.#subject.textContent = turn ? `For “${turn.message.slice(0, 200)}”` : "Send a message to see it here."
    const calls = [...(turn?.parts ?? []).entries()].filter(([, part]) => part.tool)
    if (this.#changes("calls", [turn?.id, calls])) {
      this.#calls.replaceChildren(...calls.map(([index, part]) => Object.assign(
        disclosure(callLabel(part), html("pre", {}, part.input), html("pre", {}, part.text)), { id: `part-${index}` })))
      if (!calls.length) this.#calls.append(html("p", { class: "facts" }, "None in this turn."))
    }
    if (!this.#changes("asked", [turn?.id, turn?.state, turn?.parts.length])) return
    const asked = this.#shown.asked
    try {
      const view = turn ? await sentView(turn.id) : { text: "", records: 0, tokens: 0 }
      if (asked !== this.#shown.asked) return
      if (!view && turn?.state === "running") { // it is being drawn
        this.#shown.asked = ""
        setTimeout(() => this.show(this.#turn), 200)
      } else if (this.#changes("view", [view])) this.#view.replaceChildren(...viewContent(view))
    } catch (error) {
      this.#shown.view = ""
      this.#view.replaceChildren(html("p", { class: "trouble" }, messageOf(error)))
    }
  }

  /** Opens a call of the turn that is shown. @param {string} part Its index. */
  reveal(part) {
    const details = this.#calls.querySelector(`#part-${part}`)
    details?.setAttribute("open", "")
    details?.querySelector("summary")?.focus()
  }

  /** Drawing only what has changed keeps open what the user has opened. @param {"calls" | "view" | "asked"} name @param {unknown[]} content */
  #changes(name, content) {
    const before = this.#shown[name]
    return (this.#shown[name] = JSON.stringify(content)) !== before
  }
}
