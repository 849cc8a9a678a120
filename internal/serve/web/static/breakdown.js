import { html } from "./dom.js"
import { whole } from "./format.js"

/** @type {Record<string, string>} */
const KINDS = {
  other: "System, tools, summaries", user: "Your messages", replies: "Replies", reasoning: "Reasoning",
  inputs: "Tool inputs", results: "Tool results", stubs: "Stubs and folds",
}

/** What fills the last request. @param {Share[]} shares */
export function breakdown(shares) {
  const present = shares.filter(({ before, after }) => before || after)
  const pieces = present.map(({ kind, after }) => {
    const piece = html("span", { class: "share", "data-kind": kind })
    piece.style.flexGrow = String(after) // the page's policy forbids a style attribute
    return piece
  })
  return html("figure", { class: "breakdown" },
    html("figcaption", {}, html("h2", {}, "The last request, by kind")),
    html("div", { class: "shares", "aria-hidden": "true" }, pieces),
    html("dl", {}, present.map(({ kind, before, after }) => html("div", {},
      html("dt", {}, html("span", { class: "share", "data-kind": kind }), KINDS[kind]),
      html("dd", {}, whole(after), before > after && html("span", { class: "facts" }, ` of ${whole(before)}`))))))
}
