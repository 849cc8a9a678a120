import { html } from "./dom.js"
import { time } from "./format.js"
import { sentence } from "./server.js"

/** @type {Record<string, string>} */
export const ENDINGS = { waiting: "Queued", cancelling: "Stopping…", cancelled: "Stopped", interrupted: "Interrupted", failed: "Failed" }

/** @param {Turn} turn */
export const isRunning = ({ state }) => state === "running" || state === "cancelling"

/** @param {Turn} turn */
export const isFinished = (turn) => !isRunning(turn) && turn.state !== "waiting"

/** @param {Rendered} node @returns {Node | string} */
const build = (node) => (typeof node === "string" ? node : html(node.tag, node.attributes, (node.children ?? []).map(build)))

/** A call in a few words. @param {Part} part */
export const callLabel = ({ tool, subject = "" }) => [html("strong", {}, tool), ` ${subject}`]

/** @param {string} action @param {string} label */
const button = (action, label) => html("button", { type: "button", class: action, "data-action": action }, label)

/** @param {Part} part @param {number} index */
const partView = (part, index) => (part.tool
  ? html("button", { type: "button", class: part.failed ? "call failed" : "call", "data-action": "memory", "data-part": index }, callLabel(part))
  : html("div", { class: "reply", dir: "auto" }, (part.rendered ?? []).map(build)))

/** @param {Turn} turn */
function footView(turn) {
  const finished = isFinished(turn)
  return html("p", { class: "foot facts" },
    turn.state === "running" && [html("span", { class: "working" }), "Replying…"],
    turn.state in ENDINGS && html("strong", {}, ENDINGS[turn.state]),
    !turn.state && turn.cutShort && html("strong", {}, "Cut short"),
    turn.state === "waiting" && button("stop", turn.seq ? "Cancel" : "Remove"),
    finished && [
      html("span", {}, time(turn.time)),
      turn.parts.some((part) => !part.tool) && button("copy", "Copy"),
      Boolean(turn.seq) && button("memory", "What it saw"),
      Boolean(turn.state) && button("retry", "Retry"),
    ])
}

/** A message with its reply. An update leaves alone what has not changed, and so keeps the focus and the selection. */
export class TurnView {
  #parts = html("div", { class: "parts" })
  #error = html("p", { class: "trouble", hidden: "" })
  #foot = html("p")

  /** @param {Turn} turn */
  constructor(turn) {
    /** @type {Turn} */
    this.turn = { ...turn, parts: [], state: "new" }
    this.element = html("article", { "data-id": turn.id }, html("p", { class: "message", dir: "auto" }, turn.message), this.#parts, this.#error, this.#foot)
    this.update(turn)
  }

  /** @param {Turn} turn */
  update(turn) {
    const old = this.turn
    this.turn = turn
    while (this.#parts.children.length > turn.parts.length) this.#parts.lastChild?.remove()
    for (const [index, part] of turn.parts.entries()) {
      const [was, shown] = [old.parts[index], this.#parts.children[index]]
      if (!shown) this.#parts.append(partView(part, index))
      else if (was?.text !== part.text || was.input !== part.input) shown.replaceWith(partView(part, index))
    }
    if (old.state === turn.state && old.error === turn.error && old.seq === turn.seq) return
    this.element.className = `turn ${turn.state}`
    this.#error.hidden = !turn.error
    this.#error.textContent = sentence(turn.error ?? "")
    this.#foot.replaceWith((this.#foot = footView(turn)))
  }
}
