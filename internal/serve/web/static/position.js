// Where the reader is in a list. Each entry of the browser's history keeps it, for Back and for a reload.
import { focusItem, makeStop } from "./dom.js"

/** @typedef {import("./route.js").Route} Route */
/** @typedef {{ scroll: number, item?: Route }} Position */

const SETTLE_MS = 150 // browsers limit how often the history may be written

/** Equal records share an id, and each conversation counts from 1. @param {HTMLElement} region @param {Route} wanted */
export function itemIn(region, { session, id, seq }) {
  const items = [...region.querySelectorAll("a")].filter(({ dataset }) => (id ? dataset.id === id : seq && dataset.seq === seq))
  return items.find(({ dataset }) => dataset.seq === seq && (dataset.session ?? session) === session) ?? (id ? items[0] : undefined)
}

/** The item from which the keys go on. @param {HTMLElement} region */
export const stopIn = (region) => /** @type {HTMLAnchorElement | null} */ (region.querySelector('.list [tabindex="0"]'))

/** @param {HTMLElement} region */
export function rememberPosition(region) {
  let timer = 0
  function now() {
    clearTimeout(timer)
    if (region.ariaBusy !== "true") history.replaceState({ scroll: region.scrollTop, item: { ...stopIn(region)?.dataset } }, "")
  }
  function soon() {
    clearTimeout(timer)
    timer = setTimeout(now, SETTLE_MS)
  }
  for (const type of ["click", "submit", "beforeunload"]) addEventListener(type, now, true)
  for (const type of ["scroll", "focusin"]) region.addEventListener(type, soon)
}

/** Goes to where the reader was or, on a first visit, to the current item.
 * @param {HTMLElement} region @param {Position | null} was @param {HTMLElement | undefined} current @param {boolean} refilled */
export function restorePosition(region, was, current, refilled) {
  const item = (was?.item && itemIn(region, was.item)) ?? current
  if (was) region.scrollTop = was.scroll
  else current?.scrollIntoView({ block: refilled ? "center" : "nearest" })
  if (!item) return
  // Who is choosing a filter or an option, or is in the list of conversations, stays there.
  if (document.activeElement?.closest(was ? ".filters, nav" : ".filters, nav, form")) makeStop(item)
  else focusItem(item, { preventScroll: true })
}
