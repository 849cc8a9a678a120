// Elements are built from nodes and strings, never from markup, so stored text is only ever text.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value))
  for (const child of children) if (child) element.append(child)
  return element
}

/** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {Attributes} attributes @param {(Child | Child[])[]} children */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children.flat())

/** @template {keyof SVGElementTagNameMap} Tag @param {Tag} tag @param {Attributes} attributes @param {(Child | Child[])[]} children */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children.flat())

/** A message in place of content. @param {string} title @param {Child[]} explanation */
export const notice = (title, ...explanation) =>
  html("div", { class: "notice", role: "status" }, html("h2", {}, title), html("p", {}, explanation))

/** Marks the terms in text. @param {string} text @param {string[]} terms */
export function highlight(text, terms) {
  if (!terms.length) return [text]
  const patterns = terms.toSorted((a, b) => b.length - a.length).map((term) => term.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"))
  return text.split(new RegExp(`(${patterns.join("|")})`, "iu")).map((piece, index) => (index % 2 ? html("mark", {}, piece) : piece))
}

/** Makes an item its list's one stop for Tab. @param {HTMLElement} item */
export function makeStop(item) {
  item.closest(".list")?.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1")
  item.tabIndex = 0
}

/** @param {HTMLElement} item @param {FocusOptions} [options] */
export function focusItem(item, options) {
  makeStop(item)
  item.focus(options)
  return item
}

/** A call's subject on one line. Where it does not fit, its folders are cut first, as the file's name says most. @param {string} text */
export const subjectLine = (text) => html("span", { class: "subject path", title: text },
  text.split(/((?<!\S)\S{12,})(?=[\\/][^\s\\/])/).map((piece, index) => piece && html("span", index % 2 ? { class: "folder" } : {}, piece)))
