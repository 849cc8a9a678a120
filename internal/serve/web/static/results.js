import { highlight, html, notice } from "./dom.js"
import { count, line, time } from "./format.js"
import { link } from "./route.js"

/** @param {Found[]} hits @param {import("./route.js").Route} route @param {Overview[]} conversations */
export function resultsView(hits, route, conversations) {
  if (!hits.length) return [notice("No match", route.literal ? "A literal search needs the exact text." : "Try other words.")]
  const known = new Map(conversations.map((conversation) => [conversation.session, conversation]))
  return [
    html("h1", {}, route.q),
    html("p", { class: "facts" }, `${count(hits.length, "result")} shown, the ${route.literal ? "last stored" : "best"} first`),
    html("div", { class: "list results" }, hits.map(({ id, kind, tool, subject, session, project, time: at, terms, lines }, index) =>
      html("a", { href: link({ ...route, session, id }), "data-id": id, "data-terms": JSON.stringify(terms), tabindex: index ? -1 : 0 },
        html("span", { class: "subject" }, html("strong", {}, tool || kind), " ", subject),
        html("pre", {}, highlight(lines.join("\n"), terms)),
        html("span", { class: "facts" }, line(known.get(session)?.projectName ?? project, time(at), known.get(session)?.title))))),
  ]
}
