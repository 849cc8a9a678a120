// Times a steady step of the SDK's prepare, beside one JSON round trip of the same request. The caller moves its cache mark.
import { setTimeout as sleep } from "node:timers/promises"
import { open } from "../sdk/index.js"
import { generate } from "./harness/generate.mjs"
import { temporaryFolder } from "./harness/sandbox.mjs"
import { BINARY, stepsOf } from "./harness/shim.mjs"

const STEPS = 40
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]
const said = (parts) => parts.filter(({ type }) => type === "text")
const calls = (parts) => parts.filter(({ type }) => type === "tool-call")
const system = "Work with care. ".repeat(1000)
const schema = { type: "object", properties: { path: { type: "string", description: "Where it is. ".repeat(50) } } }
const names = Array.from({ length: 15 }, (_, n) => `tool${n}`)

const FORMATS = {
  anthropic: {
    head: { system, tools: names.map((name) => ({ name, input_schema: schema })) },
    message: ({ role, content }) => role === "tool"
      ? { role: "user", content: content.map(({ id, result }) => ({ type: "tool_result", tool_use_id: id, content: result.value })) }
      : { role, content: [...said(content), ...calls(content).map(({ id, name, input }) => ({ type: "tool_use", id, name, input }))] },
    mark: (message) => (message.content.at(-1).cache_control = { type: "ephemeral" }),
  },
  "openai-chat": {
    head: { tools: names.map((name) => ({ type: "function", function: { name, parameters: schema } })) },
    opening: [{ role: "system", content: system }],
    message: ({ role, content }) => role === "tool"
      ? { role, tool_call_id: content[0].id, content: content[0].result.value }
      : { role, content: said(content)[0]?.text, tool_calls: calls(content).map(({ id, name, input }) => ({ type: "function", id, function: { name, arguments: JSON.stringify(input) } })) },
  },
}

for (const key of Object.keys(process.env)) if (key.endsWith("_API_KEY")) delete process.env[key]
for (const tokens of [20_000, 200_000, 1_000_000])
  for (const [format, { head, opening = [], message, mark }] of Object.entries(FORMATS)) {
    const directory = temporaryFolder()
    Object.assign(process.env, { FAST_OPENCODE_COMPACTION_STATE_DIR: directory, FAST_OPENCODE_COMPACTION_BIN: BINARY, XDG_DATA_HOME: directory })
    const [sdk, messages, trips, steps] = [await open({ directory }), [...opening, ...generate(tokens).map(message)], [], []]
    for (const [n, end] of stepsOf(messages).slice(-STEPS).entries()) {
      let started = performance.now()
      const request = JSON.parse(JSON.stringify({ model: "m", ...head, messages: messages.slice(0, end) }))
      trips.push(performance.now() - started)
      mark?.(request.messages.at(-1))
      await sleep(n === 1 ? 2500 : 20) // the first step stores everything
      started = performance.now()
      await sdk.prepare({ session: "s", format, request })
      steps.push(performance.now() - started)
    }
    await sdk.close()
    console.log(JSON.stringify({ tokens, format, roundTrip: `${median(trips).toFixed(2)} ms`, steady: `${median(steps).toFixed(2)} ms (${(median(steps) / median(trips)).toFixed(1)}x)` }))
  }
