import { highlight, html, notice, subjectLine } from "./dom.js"
import { count, line, time } from "./format.js"
import { link } from "./route.js"

/** @param {Results} results @param {import("./route.js").Route} route @param {Overview[]} conversations */
export function resultsView({ hits, notice: missing }, route, conversations) {
  const warning = missing ? [html("p", { class: "facts", role: "status" }, missing)] : []
  if (!hits.length) return [...warning, notice("No match", route.literal ? "A literal search needs the exact text." : "Try other words.")]
  const known = new Map(conversations.map((conversation) => [conversation.session, conversation]))
  return [
    html("h1", {}, route.q),
    html("p", { class: "facts" }, `${count(hits.length, "result")} shown, the ${route.literal ? "last stored" : "best"} first`),
    ...warning,
    html("div", { class: "list results" }, hits.map(({ id, seq = 0, kind, tool, subject, session, title, author, project, time: at, terms, lines }, index) =>
      html("a", { href: link({ ...route, session, id, seq }), "data-id": id, "data-seq": seq, "data-session": session, "data-terms": JSON.stringify(terms), tabindex: index ? -1 : 0 },
        html("span", { class: "subject path" }, html("strong", {}, tool || kind, " "), subjectLine(subject ?? "")),
        html("pre", {}, highlight(lines.join("\n"), terms)),
        html("span", { class: "facts" }, line(known.get(session)?.projectName ?? project, time(at), author && `shared by ${author}`, author ? title : known.get(session)?.title))))),
  ]
}
