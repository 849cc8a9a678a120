// Times the Pi extension's hook as Pi calls it, beside one JSON round trip of the same request.
import { execFileSync } from "node:child_process"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import extension from "../pi.ts"
import { generate } from "./harness/generate.mjs"
import { NAME, temporaryFolder, tool, writeFiles } from "./harness/sandbox.mjs"
import { stepsOf } from "./harness/shim.mjs"

const SIZES = process.env.SIZES?.split(",").map(Number) ?? [20_000, 200_000, 1_000_000]
const [STEPS, PAUSE_MS] = [100, 20]
const MODEL = { provider: "scripted", id: "model", contextWindow: 2_000_000, cost: { input: 3, cacheRead: 0.3, cacheWrite: 3.75 } }

const quantile = (values, q) => values.toSorted((a, b) => a - b)[Math.floor(values.length * q)]
const round = (value) => Number(value.toFixed(2))

function block({ type, text, id, name, input }) {
  if (type === "tool-call") return { type: "toolCall", id, name, arguments: input }
  return type === "reasoning" ? { type: "thinking", thinking: text } : { type, text }
}

/** Gives one of OpenCode's messages as Pi's, with the fields that Pi adds to each. */
function inPiTerms({ role, content }, timestamp) {
  const counts = { input: 1, output: 1, cacheRead: 1, cacheWrite: 1 }
  const reply = { api: "openai-completions", provider: MODEL.provider, model: MODEL.id, usage: { ...counts, cost: { ...counts } }, stopReason: "stop" }
  if (role !== "tool") return { role, content: content.map(block), timestamp, ...(role === "assistant" && reply) }
  return content.map(({ id, name, result }) => (
    { role: "toolResult", toolCallId: id, toolName: name, content: [{ type: "text", text: result.value }], isError: result.type === "error", timestamp }))
}

async function measure(tokens) {
  const folder = temporaryFolder()
  Object.assign(process.env, { FAST_OPENCODE_COMPACTION_STATE_DIR: folder, PI_CODING_AGENT_DIR: folder })
  writeFiles(folder, { [`${NAME}.json`]: '{ "provider": "local" }' })
  const hooks = {}
  const sessionManager = { getSessionId: () => "bench", getSessionFile: () => `${folder}/session.jsonl`, getLeafId: () => null, getHeader: () => ({}) }
  const ctx = { cwd: folder, model: MODEL, sessionManager, isProjectTrusted: () => false }
  extension({ on: (name, hook) => (hooks[name] = hook), registerTool() {}, registerCommand() {}, getActiveTools: () => ["recall"] })
  await hooks.session_start({}, ctx)

  const system = { role: "system", content: "", sections: { rules: "Be concise. ".repeat(800) }, timestamp: 0 }
  const messages = [system, ...generate(tokens + 300_000).flatMap(inPiTerms)]
  let [reached, size] = [1, 0]
  while (size < 3 * tokens) for (const part of messages[reached++].content) size += (part.text ?? part.thinking ?? JSON.stringify(part.arguments)).length
  const [times, trips] = [[], []]
  let sent
  for (const step of stepsOf(messages).filter((index) => index >= reached).slice(0, STEPS + 1)) {
    let started = performance.now()
    JSON.parse(JSON.stringify(messages.slice(0, step)))
    trips.push(performance.now() - started)
    const event = { messages: structuredClone(messages.slice(0, step)) } // as Pi does, so no string is the last request's own
    await sleep(PAUSE_MS)
    started = performance.now()
    sent = await hooks.context_with_system(event, ctx)
    times.push(performance.now() - started)
  }
  await hooks.session_shutdown()
  if (!sent && tokens > 100_000) throw new Error("The request was not pruned")
  const [first, ...steady] = times
  const [p50, trip] = [quantile(steady, 0.5), quantile(trips, 0.5)]
  console.log(JSON.stringify({
    host: "pi", tokens, steps: steady.length, firstMs: round(first), p50Ms: round(p50), p99Ms: round(quantile(steady, 0.99)),
    roundTripMs: round(trip), ratio: round(p50 / trip),
  }))
}

// Pi runs on Node, whichever runtime has started this file.
if (process.versions.bun) execFileSync(tool("node"), [fileURLToPath(import.meta.url)], { stdio: "inherit" })
else for (const tokens of SIZES) await measure(tokens)
