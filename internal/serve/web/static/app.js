import { conversationView } from "./conversation.js"
import { focusItem, html, notice } from "./dom.js"
import { compact, count, dollars, line, time } from "./format.js"
import { notesView } from "./notes.js"
import { closeLink, originalView } from "./original.js"
import { itemIn, rememberPosition, restorePosition, stopIn } from "./position.js"
import { resultsView } from "./results.js"
import { currentRoute, link, parameters } from "./route.js"

const [nav, main, aside, form] = /** @type {[HTMLElement, HTMLElement, HTMLElement, HTMLFormElement]} */ (
  ["conversations", "main", "original", "search"].map((id) => document.getElementById(id)))
const [query, literal, here] = /** @type {[HTMLInputElement, HTMLInputElement, HTMLInputElement]} */ ([...form.elements])

const PRODUCT = document.title

/** @type {Overview[]} */
let conversations = []

/** @type {Map<HTMLElement, string>} */
const sources = new Map()

/** Fills a region from the server, unless it shows that already. A late answer to an earlier request is dropped.
 * @template T @param {HTMLElement} region @param {string} source @param {(answer: T) => Node[]} view */
async function load(region, source, view) {
  if (sources.get(region) === source) return
  sources.set(region, source)
  region.ariaBusy = "true"
  let [content, failed] = [/** @type {Node[]} */ ([]), false]
  try {
    const response = await fetch(`api/${source}`).catch(() => Promise.reject(new Error("The command that serves this page has stopped.")))
    if (!response.ok) throw new Error(await response.text())
    content = view(await response.json())
  } catch (error) {
    failed = true
    content = [...(region === aside ? [closeLink(currentRoute())] : []), notice("Cannot show this", /** @type {Error} */ (error).message)]
  }
  if (sources.get(region) !== source) return
  if (failed) sources.delete(region) // so that asking again tries again
  region.replaceChildren(...content)
  region.ariaBusy = "false"
  region.scrollTop = 0
}

/** @param {Overview[]} all */
function grandTotal(all) {
  const served = all.filter(({ tokens }) => tokens)
  /** @param {"tokensSaved" | "saved"} field */
  const sum = (field) => served.reduce((total, conversation) => total + (conversation[field] ?? 0), 0)
  return html("p", { class: "total" }, html("span", { class: "facts" }, `Saved in ${count(served.length, "conversation")}, estimated`),
    html("strong", {}, line(sum("saved") !== 0 && dollars(sum("saved")), `${compact(sum("tokensSaved"))} tokens`)))
}

/** @param {Overview[]} all */
function navigationView(all) {
  conversations = all
  return [grandTotal(all), html("div", { class: "list" }, [...new Map(all.map(({ projectName, project }) => [projectName, project]))].flatMap(([name, path]) => [
    html("h2", { title: path }, name),
    ...all.filter((conversation) => conversation.projectName === name).map(({ session, title, used, records }) =>
      html("a", { href: link({ session }), "data-id": session, tabindex: session === all[0]?.session ? 0 : -1 },
        html("span", { class: "subject" }, title), html("span", { class: "facts" }, line(time(used), count(records, "record"))))),
  ]))]
}

/** @param {HTMLElement} region @param {HTMLElement | undefined} current */
function markCurrent(region, current) {
  for (const item of region.querySelectorAll("[aria-current]")) item.removeAttribute("aria-current")
  current?.setAttribute("aria-current", "true")
  return current
}

const openSession = () => currentRoute().session ?? conversations[0]?.session

async function render() {
  const [route, was, shown] = [currentRoute(), history.state, main.firstChild]
  const session = openSession()
  query.value = route.q ?? ""
  if (route.q) [literal.checked, here.checked] = [Boolean(route.literal), Boolean(route.here)]
  aside.hidden = !route.id
  if (!route.id) sources.delete(aside)
  const wanted = parameters({ q: route.q, literal: route.literal, session: route.here && session })
  await (route.q
    ? load(main, `search?${wanted}`, (/** @type {Results} */ results) => resultsView(results, route, conversations))
    : load(main, `conversation?${parameters({ session })}`, (/** @type {ConversationView} */ view) => (view.notes ? notesView(view, view.notes) : conversationView(view))))
  if (link(route) !== link(currentRoute())) return // a later render has taken over
  document.title = line(main.querySelector("h1")?.textContent, PRODUCT)
  markCurrent(nav, itemIn(nav, { id: session }))?.scrollIntoView({ block: "nearest" })
  for (const filter of main.querySelectorAll("input")) if (filter.value === (route.show ?? "") && !filter.checked) filter.click()
  const current = markCurrent(main, itemIn(main, route))
  restorePosition(main, was, current, main.firstChild !== shown)
  const terms = JSON.parse(current?.dataset.terms ?? "[]")
  if (!route.id) return
  // The query means nothing to the server here, but the original's marks and links depend on it.
  await load(aside, `record?${parameters({ ...route, session })}`, (/** @type {RecordView} */ record) => [originalView(record, route, terms)])
  const marks = [...aside.querySelectorAll("mark")]
  const rarest = marks.find(({ textContent }) => textContent.toLowerCase() === terms[0]?.toLowerCase()) ?? marks[0]
  rarest?.scrollIntoView({ block: "center" })
}

/** @param {Event} event */
function search(event) {
  event.preventDefault()
  location.hash = link({ session: openSession(), q: query.value, literal: literal.checked ? "1" : "", here: here.checked ? "1" : "" })
}

/** A list is one stop for Tab, and the arrows move inside it. An open original follows them.
 * @param {KeyboardEvent} event @param {HTMLAnchorElement} from */
function moveInList(event, from) {
  const items = [...(from.closest(".list")?.querySelectorAll("a") ?? [])]
  const at = items.indexOf(from)
  const to = items[{ ArrowDown: at + 1, j: at + 1, ArrowUp: at - 1, k: at - 1, Home: 0, End: items.length - 1 }[event.key] ?? -1]
  if (!to) return
  event.preventDefault()
  focusItem(to)
  if (main.contains(to) && !aside.hidden) location.replace([to.href, parameters({ view: currentRoute().view })].filter(Boolean).join("&"))
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const typing = event.target === query
  if (event.altKey || event.ctrlKey || event.metaKey || (typing && event.key !== "ArrowDown")) return
  const [target, stop] = [/** @type {HTMLAnchorElement} */ (event.target), stopIn(main)]
  // The arrows scroll the panel and choose a filter, so from there only the letters lead to the list.
  const toList = !target.closest(".list") && (/^[jk]$/.test(event.key) || (/^Arrow(Up|Down)$/.test(event.key) && target.matches("body, main")))
  if (toList && stop?.ariaCurrent) {
    moveInList(event, stop)
  } else if (typing || toList) {
    event.preventDefault()
    stop?.focus()
  } else if (event.key === "/") {
    event.preventDefault()
    query.focus()
    query.select()
  } else if (event.key === "o" && !aside.hidden) {
    const other = aside.querySelector('[aria-keyshortcuts="o"]')?.getAttribute("href")
    if (other) location.replace(other)
  } else if (event.key === "Escape" && !aside.hidden) {
    location.hash = link({ ...currentRoute(), id: "" })
  } else {
    moveInList(event, target)
  }
}

await load(nav, "conversations", navigationView)
if (conversations.length) {
  form.addEventListener("submit", search)
  for (const option of [literal, here]) option.addEventListener("change", (event) => query.value && search(event))
  rememberPosition(main)
  addEventListener("keydown", onKey)
  addEventListener("hashchange", render)
  await render()
} else {
  document.body.className = "empty"
  main.append(nav.querySelector(".notice") ?? notice("The archive is empty",
    "Conversations appear here once the plugin has seen them. To bring in past ones, run ", html("code", {}, "fast-opencode-compaction import"),
    ". For an example, run ", html("code", {}, "fast-opencode-compaction demo --ui"), "."))
}
