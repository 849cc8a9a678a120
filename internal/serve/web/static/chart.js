import { html, svg } from "./dom.js"
import { compact, count, line, reason, restores, time, whole } from "./format.js"

const HEIGHT = 190
const MARGIN = { top: 10, right: 12, bottom: 32, left: 44 }

/** The size of each request, with and without pruning.
 * @param {ModelRequest[]} requests @param {(time: number) => void} choose Called on a click or Enter. */
export function chart(requests, choose) {
  const last = requests.length - 1
  const plot = svg("svg", {
    height: HEIGHT, tabindex: 0, role: "slider", "aria-label": "Request", "aria-valuemin": 1, "aria-valuemax": requests.length,
  })
  const cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: HEIGHT - MARGIN.bottom })
  const readout = html("p", { class: "readout" })
  let [at, width] = [last, 0]
  /** @param {number} index */
  const x = (index) => MARGIN.left + (last ? index / last : 0.5) * width

  /** @param {number} index */
  function select(index) {
    at = Math.max(0, Math.min(last, index))
    readout.textContent = describe(/** @type {ModelRequest} */ (requests[at]), at)
    cursor.setAttribute("transform", `translate(${x(at)})`)
    plot.setAttribute("aria-valuenow", String(at + 1))
    plot.setAttribute("aria-valuetext", readout.textContent)
  }

  /** @param {MouseEvent} event */
  const point = (event) => select(Math.round(((event.clientX - plot.getBoundingClientRect().left - MARGIN.left) / width) * last))
  plot.addEventListener("pointermove", point)
  plot.addEventListener("click", (event) => {
    point(event) // a finger does not move there first
    choose(requests[at]?.time ?? 0)
  })
  plot.addEventListener("keydown", (event) => {
    if (event.key === "Enter") return event.preventDefault(), choose(requests[at]?.time ?? 0)
    const prunes = requests.flatMap((request, index) => (request.trigger ? [index] : []))
    const next = {
      ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last,
      PageUp: prunes.findLast((index) => index < at) ?? at, PageDown: prunes.find((index) => index > at) ?? at,
    }[event.key]
    if (next === undefined) return
    event.preventDefault()
    select(next)
  })
  select(at) // so that the figure has its height when the scroll position is restored
  new ResizeObserver(() => {
    width = Math.max(1, plot.clientWidth - MARGIN.left - MARGIN.right)
    plot.replaceChildren(...draw(requests, x), cursor)
    select(at)
  }).observe(plot)

  const legend = Object.entries({ before: "Without pruning", after: "Sent", prune: "Prune", break: "Cache break" })
  return html("figure", { class: "chart" },
    html("figcaption", {}, html("h2", {}, `Tokens in ${count(requests.length, "request")}`), legend.map(([key, label]) => html("span", { class: `key ${key}` }, label))),
    plot, readout)
}

/** @param {ModelRequest} request @param {number} index */
const describe = ({ time: at, tokensBefore, tokensAfter, trigger, cacheBroken }, index) => line(
  `Request ${whole(index + 1)}`, time(at), `${whole(tokensAfter)} sent of ${whole(tokensBefore)}`,
  trigger && `${restores(trigger) ? "text came back" : "pruned"}, as ${reason(trigger)}`, cacheBroken && "cache break")

/** Round values from 0 to `most` or just past it. @param {number} most @param {number} wanted */
function ticks(most, wanted) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(1, most / wanted)))
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= most / wanted) ?? 10)
  return Array.from({ length: Math.ceil(Math.max(1, most) / step) + 1 }, (_, index) => index * step)
}

/** @param {ModelRequest[]} requests @param {(index: number) => number} x */
function draw(requests, x) {
  const sizes = ticks(requests.reduce((most, request) => Math.max(most, request.tokensBefore, request.tokensAfter), 0), 5)
  const floor = HEIGHT - MARGIN.bottom
  const scale = (floor - MARGIN.top) / Math.max(...sizes)
  /** @param {number} tokens */
  const y = (tokens) => floor - tokens * scale
  const [left, right] = [x(0), x(requests.length - 1)]
  const radius = requests.filter(({ trigger }) => trigger).length * 30 > right - left ? 2 : 4

  const series = /** @type {const} */ ([["before", "tokensBefore"], ["after", "tokensAfter"]]).flatMap(([name, field]) => {
    const points = requests.map((request, index) => `${x(index).toFixed(1)},${y(request[field]).toFixed(1)}`).join("L")
    return [
      svg("path", { class: `area ${name}`, d: `M${left},${floor}L${points}L${right},${floor}` }),
      svg("path", { class: `series ${name}`, d: `M${points}h0` }),
    ]
  })
  return [
    ...sizes.flatMap((size) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: "100%", y1: y(size), y2: y(size) }),
      svg("text", { x: MARGIN.left - 8, y: y(size) + 4, "text-anchor": "end" }, compact(size)),
    ]),
    ...ticks(requests.length, Math.min(8, 1 + (right - left) / 70)).filter((number) => number > 0 && number <= requests.length)
      .map((number) => svg("text", { x: x(number - 1), y: HEIGHT - 4, "text-anchor": "middle" }, whole(number))),
    ...series,
    ...requests.flatMap(({ trigger, cacheBroken, tokensAfter }, index) => [
      ...(cacheBroken ? [svg("path", { class: "break", d: `M${x(index)},${floor + 3}l4.5,8h-9z` })] : []),
      ...(trigger && !restores(trigger) ? [svg("circle", { class: "prune", cx: x(index), cy: y(tokensAfter), r: radius })] : []),
    ]),
  ]
}
