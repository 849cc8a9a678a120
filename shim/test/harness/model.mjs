// A scripted language model that speaks OpenAI chat completions and Anthropic messages.
import { sendJSON, serveJSON } from "./loopback.mjs"
import { anthropic, checkPairing, openai } from "./protocols.mjs"

// OpenCode's compaction request carries the agent's tools; only its last message tells it apart.
function kindOf({ headers, body }) {
  if (JSON.stringify(body.messages.at(-1)).includes("<template>\\n## Objective")) return "compaction"
  if (!body.tools?.length) return "auxiliary" // titles and stateless generation
  return headers["x-parent-session-id"] ? "subagent" : "primary"
}

/**
 * Starts the model. A request whose calls and results are not paired fails the test.
 *
 * A step is one reply, { reasoning?, text?, calls?: [{ name, input, id? }], usage? }, or a refusal,
 * { status, error }, or a function from the request to either. Each kind of request takes its steps in
 * order, whatever the history holds, so pruning cannot derail a script; `otherwise` answers after them.
 *
 * A request is { kind, session, bytes, text, body, calls: [{ id, name, input }], results: [{ id, text }] }.
 */
export async function startModel(t, { otherwise = ({ kind }) => ({ text: kind === "compaction" ? "## Objective\n- Scripted summary." : "Done." }) } = {}) {
  const steps = { primary: [], subagent: [], compaction: [], auxiliary: [] }
  const requests = []
  let callCount = 0

  const origin = await serveJSON(t, async (received, response) => {
    const { path, headers, text, body } = received
    const protocol = path.includes("/messages") ? anthropic : openai
    const request = {
      kind: kindOf(received), session: headers["x-session-id"], bytes: Buffer.byteLength(text), text, body,
      calls: body.messages.flatMap(protocol.calls), results: body.messages.flatMap(protocol.results),
    }
    requests.push(request)
    checkPairing(protocol, body.messages)

    const next = steps[request.kind].shift() ?? otherwise
    const step = typeof next === "function" ? await next(request) : next
    if (step.status) return sendJSON(response, { status: step.status, body: { error: step.error } })
    const reply = {
      ...step,
      calls: (step.calls ?? []).map((call) => ({ id: `call_${++callCount}`, ...call })),
      // Usage follows what was received, as a real provider's does: the host compacts on this number.
      usage: { input: Math.ceil(request.bytes / 4), output: 20, cacheRead: 0, cacheWrite: 0, ...step.usage },
    }
    if (!body.stream) return sendJSON(response, { body: protocol.whole(reply) })
    response.writeHead(200, { "content-type": "text/event-stream" })
    protocol.reply((data) => response.write(serverSentEvent(data)), reply)
    response.end()
  })

  const ofKind = (kind = "primary") => requests.filter((request) => request.kind === kind)
  return {
    url: `${origin}/v1`,
    script: (more, kind = "primary") => void steps[kind].push(...more),
    requests: ofKind,
    last: (kind) => ofKind(kind).at(-1),
  }
}

function serverSentEvent(data) {
  return `${data.type ? `event: ${data.type}\n` : ""}data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`
}

export const call = (name, input) => ({ calls: [{ name, input }] })

/** Different files of about 9 KB, and a step that reads each. */
export function reads(count, prefix = "file") {
  const names = Array.from({ length: count }, (_, i) => `${prefix}${i}.txt`)
  const content = (name) => Array.from({ length: 200 }, (_, i) => `${name} line ${i} lorem ipsum dolor sit amet\n`).join("")
  return {
    files: Object.fromEntries(names.map((name) => [name, content(name)])),
    steps: names.map((path) => call("read", { path })),
  }
}

export const idIn = (text) => /id=(\w{10})/.exec(text)[1]
/** Two steps that bring back a folded read as a model would: the fold's list first, then the file's own id. */
export const recallFolded = (file) => [
  ({ results }) => call("recall", { id: results.map(({ text }) => text).join("\n").match(/recall id=(\w{10}) lists/)[1] }),
  (request) => call("recall", { id: lastResult(request).match(`${file}; recall id=(\\w{10})`)[1] }),
]
export const lastResult = ({ results }) => results.at(-1).text
export const isPruned = (request) => request.results.some(({ text }) => /\[fast-opencode-compaction truncated|recall id=/.test(text))
