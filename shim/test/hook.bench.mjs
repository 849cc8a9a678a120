// Times the OpenCode plugin as its host calls it. Arguments name {messages} files to use in place of made-up conversations.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { gunzipSync } from "node:zlib"
import { generate } from "./harness/generate.mjs"
import { BINARY, loadShim, sidecars, stepsOf } from "./harness/shim.mjs"

const SIZES = process.env.SIZES?.split(",").map(Number) ?? [20_000, 200_000, 1_000_000]
const [STEPS, RUNS, PAUSE_MS, SETTLE_MS] = [40, 5, 20, 2500]

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]
const round = (value) => Number(value.toPrecision(value < 10 ? 2 : 3))
async function timed(work) {
  const started = performance.now()
  await work()
  return performance.now() - started
}

const recorded = process.argv.slice(2).flatMap((file) => JSON.parse(gunzipSync(readFileSync(file))).messages)
  .map(({ time: _time, ...message }, index) => (message.id ? { ...message, id: `msg_${index}` } : message))

/** Gives messages, and the steps that come once they hold that many tokens. */
function conversation(tokens) {
  const messages = recorded.length > 0 ? recorded : generate(tokens + 150_000)
  let [index, size] = [0, 0]
  while (size < 3 * tokens) for (const { text, input, result } of messages[index++].content) size += (text ?? result?.value ?? JSON.stringify(input ?? "")).length
  return { messages, steps: stepsOf(messages).filter((step) => step >= index) }
}

let clock = Date.now()
Date.now = () => clock

async function measure(tokens) {
  const { messages, steps } = conversation(tokens)
  const ms = { roundTrip: [], first: [], steady: [], prune: [], restart: [], recallID: [], recallQuery: [] }
  let shim, sent, memory
  async function step(kind, at) {
    let request
    ms.roundTrip.push(await timed(() => (request = JSON.parse(JSON.stringify(messages.slice(0, steps[at]))))))
    await sleep(kind === "steady" ? PAUSE_MS : 10 * PAUSE_MS)
    ms[kind].push(await timed(async () => (sent = await shim.send(request))))
  }
  const window = 2 * Math.max(tokens, 1_000_000)
  for (let run = 0; run < RUNS; run++) {
    shim = await loadShim(undefined, { window })
    await step("first", 0)
    for (let at = 1; at <= STEPS; at++) await step("steady", at)
    clock += 600_000 // the cache is cold, which makes a prune due
    await step("prune", STEPS + 1)
    await sleep(run === 0 ? SETTLE_MS : 0)
    memory ??= sidecars()[0].mb
    for (const [, id] of run === 0 ? [...JSON.stringify(sent).matchAll(/recall id=(\w+)/g)].slice(0, 30) : []) {
      ms.recallID.push(await timed(() => shim.recall({ id })))
      ms.recallQuery.push(await timed(() => shim.recall({ query: ms.recallID.length % 2 ? "return err" : `no such text ${id}` })))
    }
    await shim.close()
    shim = await loadShim(undefined, { window, state: shim.state })
    await step("restart", STEPS + 2)
    await shim.close()
  }
  const trip = median(ms.roundTrip)
  const shown = Object.entries(ms).filter(([, values]) => values.length > 0).map(([kind, values]) =>
    [kind, `${round(median(values))} ms${/^(roundTrip|recall)/.test(kind) ? "" : ` (${round(median(values) / trip)}x)`}`])
  console.log(JSON.stringify({ tokens, ...Object.fromEntries(shown), sidecarMB: memory }))
}

async function handshake() {
  let child
  const ms = await timed(() => once((child = spawn(BINARY, ["serve"])).stdout, "data"))
  await once(child.stdin.end() && child, "exit")
  return ms
}

async function churn(count) {
  const shim = await loadShim()
  for (let i = 0; i < count; i++) await shim.send(generate(100_000, i), { session: `ses_${i}` })
  await sleep(4 * SETTLE_MS)
  console.log(JSON.stringify({ conversations: count, tokensEach: 100_000, sidecarMB: sidecars()[0].mb }))
  await shim.close()
}

for (const tokens of SIZES) await measure(tokens)
if (!process.env.SIZES) {
  const starts = []
  for (let i = 0; i < 21; i++) starts.push(await handshake())
  console.log(JSON.stringify({ startToHandshake: `${round(median(starts))} ms` }))
  await churn(200)
}
