import { breakdown } from "./breakdown.js"
import { chart } from "./chart.js"
import { focusItem, html, notice, subjectLine } from "./dom.js"
import { ACTIONS, compact, count, dollars, line, percent, reason, restores, time, whole } from "./format.js"
import { currentRoute, link } from "./route.js"

// Laying out thousands of rows at once is slow, so the browser skips the groups that are out of sight.
const GROUP_ROWS = 50

/** @param {ConversationView} view */
export function conversationView(view) {
  const { session, title, project, projectName, model, used, dry, kinds, steering, requests = [], rows = [] } = view
  const history = rows.length
    ? table(session, rows)
    : notice("No content is stored", ...(requests.length ? ["With ", html("code", {}, "archive: false"), " only sizes and decisions are kept."] : []))
  /** @param {number} at */
  function showMoment(at) {
    const shown = [...history.querySelectorAll("a")]
    const row = shown.findLast(({ dataset }) => Number(dataset.time) <= at) ?? shown[0]
    if (row) focusItem(row).scrollIntoView({ block: "center" })
  }
  return [
    html("h1", { title }, title),
    html("p", { class: "facts", title: project }, line(projectName, model, time(used), session)),
    ...(requests.length
      ? [...(dry ? [dryRunNote(dry, requests.length)] : []), totals(requests, view), chart(requests, showMoment)]
      : [html("p", { class: "facts" }, "The plugin handled no request here, so there is no chart.")]),
    ...(steering?.paused || steering?.pins ? [steeringNote(steering)] : []),
    ...(kinds ? [breakdown(kinds)] : []),
    history,
  ]
}

/** @param {Steering} steering */
const steeringNote = ({ paused, pins }) => html("p", { class: "note steering" },
  line(paused && "Pruning is paused", pins && `Pinned: ${pins.map(({ text }) => text).join(", ")}`))

/** @param {NonNullable<Overview["dry"]>} dry @param {number} requests */
const dryRunNote = (dry, requests) => html("p", { class: "note" }, html("strong", {}, "Dry run. "),
  `${whole(dry.requests)} of ${count(requests, "request")} went out whole, and would have saved ${compact(dry.tokens)} tokens`,
  dry.dollars ? ` and ${dollars(dry.dollars)}` : "", ". The chart and the history show what pruning would have done.")

/** @param {ModelRequest[]} requests @param {Overview} overview */
function totals(requests, { tokens = 0, tokensSaved = 0, saved = 0, dry }) {
  /** @param {(request: ModelRequest) => number} of */
  const sum = (of) => requests.reduce((total, request) => total + of(request), 0)
  const newest = /** @type {ModelRequest} */ (requests.at(-1))
  const figures = [
    ...(saved || dry?.dollars ? [["Money saved", dollars(saved), "net, estimated"]] : []),
    ["Tokens saved", `${Math.round((100 * tokensSaved) / tokens) || 0}%`, `${compact(tokensSaved)} of ${compact(tokens)}, estimated`],
    [dry ? "Last request, if pruned" : "Last request", compact(newest.tokensAfter), `${compact(newest.tokensBefore)} without pruning`],
    [dry ? "Prunes planned" : "Prunes", whole(sum((request) => Number(Boolean(request.trigger && !restores(request.trigger))))), count(sum((request) => Number(Boolean(request.cacheBroken))), "cache break")],
  ]
  return html("dl", { class: "totals" }, figures.map(([label, value, detail]) =>
    html("div", {}, html("dt", {}, label), html("dd", {}, html("strong", {}, value), html("span", {}, detail)))))
}

/** @param {Row} row */
export const badge = ({ action }) => action && html("span", { class: `badge ${action}` }, ACTIONS[action])

/** @param {string} session @param {Row[]} rows */
function table(session, rows) {
  const body = html("div", { class: "list" })
  /** @param {string} action */
  const having = (action) => rows.filter((row) => !action || row.action === action)
  /** @param {string} action */
  function show(action) {
    const shown = having(action)
    const links = shown.map((row) => rowLink(session, action, row))
    fillRows(links, shown)
    const items = links.flatMap((item, index) => [item, ...(action ? [] : shown[index]?.prunes ?? []).map(pruneMark)])
    body.replaceChildren(...Array.from({ length: Math.ceil(items.length / GROUP_ROWS) }, (_, group) =>
      html("div", { class: "group" }, items.slice(group * GROUP_ROWS, (group + 1) * GROUP_ROWS))))
    if (!shown.length) body.append(html("p", { class: "facts none" }, "No record has this decision."))
    links[0]?.setAttribute("tabindex", "0")
  }
  const chosen = currentRoute().show ?? ""
  show(chosen)

  const filters = Object.entries({ "": "All", ...ACTIONS }).map(([action, label]) => {
    const input = html("input", { type: "radio", name: "action", value: action })
    input.checked = action === chosen
    input.addEventListener("change", () => {
      show(action)
      if ((currentRoute().show ?? "") !== action) location.replace(link({ ...currentRoute(), show: action }))
    })
    return html("label", {}, input, label, html("span", {}, whole(having(action).length)))
  })
  return html("section", { class: "history" },
    html("div", { class: "bar" }, html("h2", {}, "History"), html("div", { class: "filters", role: "radiogroup", "aria-label": "Decision" }, filters)),
    html("div", { class: "row head" },
      html("span", {}, "Tool"), html("span", {}, "Subject"), html("span", { class: "number" }, "Tokens"),
      html("span", { class: "number", title: "The built-in judge's chance that the call is needed soon" }, "Need"), html("span", {}, "Decision")),
    body)
}

/** @param {string} session @param {string} show @param {Row} row */
const rowLink = (session, show, { id, seq = 0, kind, time: at = 0 }) =>
  html("a", { class: `row ${kind}`, href: link({ session, show, id, seq }), "data-id": id, "data-seq": seq, "data-time": at, tabindex: -1 })

/** @param {PruneMark} mark */
const pruneMark = ({ trigger, time: at, calls }) =>
  html("div", { class: "row pruned" }, html("span", { class: "subject" }, line(`${restores(trigger) ? "Brought back" : "Pruned"} ${count(calls, "earlier call")}, as ${reason(trigger)}`, time(at))))

/** Fills the rows in turns, so that the first screen does not wait for the last. @param {HTMLElement[]} links @param {Row[]} rows */
function fillRows(links, rows, from = 0) {
  const to = from ? from + 10 * GROUP_ROWS : GROUP_ROWS
  for (const [index, row] of rows.slice(from, to).entries()) links[from + index]?.append(...cells(row))
  if (to < rows.length) requestAnimationFrame(() => setTimeout(() => fillRows(links, rows, to)))
}

/** @param {Row} row */
function cells(row) {
  const { kind, tool, subject, tokens, failed, decision } = row
  return [
    html("span", { class: "kind" }, tool || (kind === "checkpoint" ? "compaction" : kind)),
    html("span", { class: "subject path" }, failed && html("span", { class: "failed" }, "failed "), kind === "tool" ? subjectLine(subject) : html("span", {}, subject)),
    html("span", { class: "number" }, whole(tokens)),
    html("span", { class: "number" }, decision && percent(decision.score)),
    html("span", {}, badge(row)),
  ]
}
