import { html, notice } from "./dom.js"
import { line } from "./format.js"
import { MemoryPanel } from "./memory.js"
import { act, follow, GONE, messageOf, send, turnsBefore } from "./server.js"
import { ENDINGS, isFinished, isRunning, TurnView } from "./turn.js"

const NEAR = 40 // pixels from the end, within which the page follows a reply
const AHEAD = 600 // pixels from the start, within which earlier turns load

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id))
const [scroller, list, aside, trouble] = [byId("scroller"), byId("turns"), byId("memory"), byId("trouble")]
const input = /** @type {HTMLTextAreaElement} */ (byId("message"))
const narrow = matchMedia("(width < 1100px)") // where the panel covers the conversation
const panel = new MemoryPanel(aside, () => showPanel(false))

/** @type {TurnView[]} */
let views = []
let atEnd = true
let loading = false
let chosen = "" // the turn in the panel; "" follows the latest
/** @type {Element | null} */
let opener = null
let sending = Promise.resolve()
let unsent = { id: "", text: "" }

/** @param {string} text */
function complain(text) {
  trouble.textContent = text
  trouble.hidden = !text
}

/** @param {Update} update */
function apply({ turns, about, error }) {
  if (error || trouble.dataset.passing) complain(error ? `Cannot use the archive: ${error}` : "")
  trouble.dataset.passing = error ? "yes" : ""
  byId("about").textContent = line(about.model, about.server, about.folder)

  const from = Math.max(0, views.findIndex(({ turn }) => turn.id === turns[0]?.id))
  const old = new Map(views.splice(from).map((view) => [view.turn.id, view]))
  if (!old.size) list.replaceChildren()
  for (const turn of turns) {
    const view = old.get(turn.id) ?? new TurnView(turn)
    view.update(turn)
    old.delete(turn.id)
    const previous = views.at(-1)?.element
    if (!view.element.isConnected) list.insertBefore(view.element, previous ? previous.nextSibling : list.firstChild)
    views.push(view)
  }
  for (const view of old.values()) view.element.remove()
  if (!views.length) list.replaceChildren(welcome(about))
  announce(turns.findLast(isFinished))

  const running = views.some(({ turn }) => isRunning(turn))
  if (!running && document.activeElement === byId("stop")) input.focus()
  byId("stop").hidden = !running
  byId("send").textContent = running ? "Queue" : "Send"
  byId("earlier").hidden = firstSeq() <= 1
  keepPlace()
  updatePanel()
  void loadEarlier()
}

/** @param {About} about */
const welcome = (about) => (about.demo
  ? notice("A chat that never forgets", "The replies here are simulated, but storage, the view and recall are real. Say ",
    html("q", {}, "My project is Aurora"), ", talk for as long as you like, and then ask for its name.")
  : notice("A chat that never forgets", `Every message is stored on this machine. ${about.model} gets a summary of all of them, and can recall any.`))

/** A screen reader gets a reply once, when it is whole. @param {Turn | undefined} turn */
function announce(turn) {
  const text = turn ? line(ENDINGS[turn.state], turn.error) || (turn.parts.at(-1)?.text ?? "") : ""
  if (byId("spoken").textContent !== text) byId("spoken").textContent = text
}

const firstSeq = () => views[0]?.turn.seq ?? 0

function keepPlace() {
  if (atEnd) scroller.scrollTop = scroller.scrollHeight
}

function goToEnd() {
  atEnd = true
  keepPlace()
  input.focus()
}

async function loadEarlier() {
  const seq = firstSeq()
  if (loading || seq <= 1 || scroller.scrollTop > AHEAD) return
  loading = true
  const turns = await turnsBefore(seq).catch((error) => complain(messageOf(error)))
  loading = false
  if (!turns?.length) return
  if (seq === firstSeq()) {
    const below = scroller.scrollHeight - scroller.scrollTop
    const added = turns.map((turn) => new TurnView(turn))
    views = [...added, ...views]
    list.prepend(...added.map((view) => view.element))
    byId("earlier").hidden = firstSeq() <= 1
    scroller.scrollTop = scroller.scrollHeight - below
  }
  void loadEarlier()
}

function updatePanel() {
  if (!aside.hidden) void panel.show((views.find(({ turn }) => turn.id === chosen) ?? views.findLast(({ turn }) => turn.seq))?.turn)
}

/** @param {boolean} shown @param {string} [turn] */
function showPanel(shown, turn = "") {
  if (shown) opener = document.activeElement
  chosen = turn
  layOut(shown)
  const next = shown ? aside : opener instanceof HTMLElement && opener.isConnected && opener !== document.body ? opener : input
  next.focus()
}

/** @param {boolean} shown Whether the panel is. */
function layOut(shown) {
  aside.hidden = !shown
  byId("main").inert = shown && narrow.matches
  byId("toggle").ariaExpanded = String(shown)
  updatePanel()
}

/** Messages go one after another, to keep their order. One that does not arrive returns to the field, and keeps its id. */
function submit() {
  const text = input.value
  if (!text.trim()) return
  const id = unsent.text === text ? unsent.id : crypto.randomUUID()
  unsent = { id: "", text: "" }
  input.value = chosen = ""
  complain("")
  goToEnd()
  sending = sending.then(() => send(id, text)).catch((error) => {
    unsent = { id, text }
    input.value = [text, input.value].filter(Boolean).join("\n\n")
    complain(`Not sent. ${messageOf(error)}`)
  })
}

/** @param {Turn | undefined} turn @param {"stop" | "retry"} action */
function ask(turn, action) {
  if (turn) act(turn.id, action).catch((error) => complain(messageOf(error)))
  input.focus()
}

const stop = () => ask(views.find(({ turn }) => isRunning(turn))?.turn, "stop")

list.addEventListener("click", ({ target }) => {
  const button = /** @type {Element} */ (target).closest("button")
  const turn = views.find(({ element }) => element.contains(button))?.turn
  if (!button || !turn) return
  const { action, part } = button.dataset
  if (action === "stop" || action === "retry") ask(turn, action)
  if (action === "memory") showPanel(true, turn.id)
  if (part) panel.reveal(part)
  if (action === "copy") {
    navigator.clipboard.writeText(turn.parts.flatMap(({ tool, text }) => (tool ? [] : text)).join("\n\n"))
      .then(() => (button.textContent = "Copied"), (error) => complain(messageOf(error)))
    setTimeout(() => (button.textContent = "Copy"), 2000)
  }
})

let lastTop = 0
scroller.addEventListener("scroll", () => {
  // Only scrolling up leaves the end: a reply may have grown since the page last scrolled there.
  atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR || (atEnd && scroller.scrollTop >= lastTop)
  lastTop = scroller.scrollTop
  byId("latest").hidden = atEnd
  void loadEarlier()
})
new ResizeObserver(keepPlace).observe(scroller)

/** Safari ends a composition before the key that ends it arrives, and only the key's code tells. @param {KeyboardEvent} event */
const composing = (event) => event.isComposing || event.keyCode === 229

input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || composing(event)) return
  event.preventDefault()
  submit()
})
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || composing(event)) return
  if (byId("main").inert || aside.contains(document.activeElement)) showPanel(false)
  else stop()
})
byId("composer").addEventListener("submit", (event) => {
  event.preventDefault()
  submit()
})
byId("stop").addEventListener("click", stop)
byId("latest").addEventListener("click", goToEnd)
byId("toggle").addEventListener("click", () => showPanel(Boolean(aside.hidden)))
narrow.addEventListener("change", () => layOut(!narrow.matches))

layOut(!narrow.matches)
input.focus()
follow(apply, () => {
  trouble.dataset.passing = "yes"
  complain(GONE)
})
