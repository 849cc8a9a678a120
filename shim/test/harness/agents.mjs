// The real Claude Code and Codex, offline, against a scripted model.
import assert from "node:assert/strict"
import { spawnSync } from "node:child_process"
import { createHash, randomUUID } from "node:crypto"
import { existsSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { networkInterfaces } from "node:os"
import { join } from "node:path"
import { NAME, ROOT } from "./sandbox.mjs"

const PACKAGES = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.4"]
const FOLDER = process.env.TEST_AGENTS_DIR ?? join(ROOT, ".cache", "agents")

export const BINARY = join(ROOT, "bin", NAME)
export const AGENTS_PATH = [join(FOLDER, "node_modules", `@anthropic-ai/claude-code-linux-${process.arch}`), join(FOLDER, "node_modules", ".bin")].join(":")

/** Installs the agents, and runs this test file again with no network but loopback. It returns only there. */
export function goOffline() {
  if (Object.keys(networkInterfaces()).every((name) => name === "lo")) return
  const must = (program, args, env) => assert.equal(spawnSync(program, args, { stdio: "inherit", env }).status, 0, `${program} failed`)
  const stamp = join(FOLDER, PACKAGES.join("+").replaceAll("/", "-"))
  if (!existsSync(stamp)) {
    must("npm", ["install", "--prefix", FOLDER, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", ...PACKAGES])
    writeFileSync(stamp, "")
  }
  must("unshare", ["-rn", "sh", "-c", 'PATH=$PATH:/sbin ip link set lo up && exec "$@"', "sh", process.execPath, ...process.execArgv, process.argv[1]])
  process.exit()
}

/** What a provider's cache sees: no marks, and a string as one text block. */
export const asCached = (value, leaveOut) =>
  JSON.stringify(value, (key, item) => {
    if (key === "cache_control") return undefined
    if (key !== "content") return item
    return typeof item === "string" ? [{ type: "text", text: item }] : (item?.filter?.(({ type }) => type !== leaveOut) ?? item)
  })

// Stands for Anthropic's check of a thinking block against all that came before it.
const signature = ({ system, tools, messages }, length) =>
  createHash("sha256").update(asCached([system, tools, messages.slice(0, length)], "thinking")).digest("base64")
const hasStaleThinking = (body) => body.messages?.some(({ content }, i) => content[0]?.type === "thinking" && content[0].signature !== signature(body, i))

const newID = (prefix) => `${prefix}_${randomUUID().replaceAll("-", "")}`

function* anthropic(body, { text, call, tokens }) {
  const usage = { input_tokens: 10, output_tokens: 1, cache_read_input_tokens: tokens - 30, cache_creation_input_tokens: 20 }
  yield { type: "message_start", message: { id: newID("msg"), type: "message", role: "assistant", model: body.model, content: [], usage } }
  const signed = { type: "signature_delta", signature: signature(body, body.messages.length) }
  const blocks = [[{ type: "thinking", thinking: "", signature: "" }, { type: "thinking_delta", thinking: newID("thought") }, signed]]
  if (text) blocks.push([{ type: "text", text: "" }, { type: "text_delta", text }])
  if (call) blocks.push([{ type: "tool_use", id: newID("toolu"), name: call.name, input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(call.input) }])
  for (const [index, [block, ...deltas]] of blocks.entries()) {
    yield { type: "content_block_start", index, content_block: block }
    for (const delta of deltas) yield { type: "content_block_delta", index, delta }
    yield { type: "content_block_stop", index }
  }
  yield { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage: { output_tokens: 20 } }
  yield { type: "message_stop" }
}

function* responses(body, { text, call, tokens }) {
  const id = newID("resp")
  let items = [{ type: "reasoning", id: newID("rs"), summary: [{ type: "summary_text", text: newID("thought") }], encrypted_content: btoa(id) }]
  if (text) items.push({ type: "message", id: newID("msg"), role: "assistant", content: [{ type: "output_text", text }] })
  if (typeof call?.input === "string") items.push({ type: "custom_tool_call", id: newID("ctc"), call_id: newID("call"), ...call })
  else if (call) items.push({ type: "function_call", id: newID("fc"), call_id: newID("call"), name: call.name, namespace: call.namespace, arguments: JSON.stringify(call.input) })
  if (body.input.at(-1).type === "compaction_trigger") items = [{ type: "compaction", id: newID("cmp"), encrypted_content: btoa(id) }]
  yield { type: "response.created", response: { id } }
  for (const [index, item] of items.entries()) yield { type: "response.output_item.done", output_index: index, item }
  const usage = { input_tokens: tokens, input_tokens_details: { cached_tokens: tokens - 30 }, output_tokens: 20, total_tokens: tokens + 20 }
  yield { type: "response.completed", response: { id, usage } }
}

/**
 * Serves Anthropic Messages and OpenAI Responses. `answer` is given each { path, headers, body, raw }, and gives
 * { text, call, tokens }. What it throws ends up in `failures`, as does stale thinking.
 */
export async function startProvider(t, answer) {
  const requests = [], failures = []
  const server = createServer(async (incoming, out) => {
    const raw = Buffer.concat(await incoming.toArray()).toString()
    const protocol = { messages: anthropic, responses }[incoming.url.split("?")[0].split("/").at(-1)]
    if (!protocol || !raw) return out.writeHead(404).end("{}")
    let step = { text: "Failed." }
    const request = { path: incoming.url, headers: incoming.headers, raw, body: JSON.parse(raw) }
    try {
      requests.push(request)
      const proxied = raw.includes("marker stands for") // Claude Code's own compaction leaves some too
      assert.ok(!proxied || !hasStaleThinking(request.body), `request ${requests.length} has stale thinking`)
      step = await answer(request)
    } catch (failure) {
      failures.push(failure)
    }
    out.writeHead(200, { "content-type": "text/event-stream" })
    for (const event of protocol(request.body, { tokens: Math.ceil(raw.length / 3), ...step })) out.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
    out.end()
  })
  await new Promise((done) => server.listen(0, "127.0.0.1", done))
  t.after(() => (server.closeAllConnections(), server.close()))
  return { url: `http://127.0.0.1:${server.address().port}`, requests, failures }
}
