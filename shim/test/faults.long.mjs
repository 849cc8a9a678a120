// The slow tests of faults and scale, through the shim.
import assert from "node:assert/strict"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { setTimeout as sleep } from "node:timers/promises"
import { idsIn, sendPruned, size, step } from "./harness/faults.mjs"
import { generate } from "./harness/generate.mjs"
import { NAME, ROOT, run, temporaryFolder, until } from "./harness/sandbox.mjs"
import { BINARY, loadShim, sidecars, stepsOf } from "./harness/shim.mjs"

const cli = async (state, ...args) => (await run(BINARY, args, { env: { FAST_OPENCODE_COMPACTION_STATE_DIR: state } })).stdout
const kill = (running) => running.filter(({ pid }) => process.kill(pid, "SIGKILL")).length

test("kill -9 at random moments loses no committed record or decision", async (t) => {
  const [messages, state, options] = [generate(320_000), temporaryFolder(), { thresholdTokens: 5000 }]
  let [clock, seed, kills, shim] = [Date.now(), 1, 0]
  t.mock.method(Date, "now", () => clock)
  const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below
  const recalled = new Set()
  for (const index of stepsOf(messages)) {
    const request = messages.slice(0, index)
    clock += random(2) ? 600_000 : 1000 // a cold cache makes a prune due
    shim = await loadShim(undefined, { state, options })
    const [running, sending] = [sidecars(), shim.send(request)]
    await sleep(random(40)) // before, in or after the commit
    kills += kill(running)
    const sent = await sending
    await sleep(5)
    kills += kill(sidecars())
    await shim.close()

    // A new shim has no last edits, and this hook decides nothing: what it sends comes from the archive.
    shim = await loadShim(undefined, { state, options })
    for (const id of idsIn(sent).filter((seen) => !recalled.has(seen))) {
      assert.match(await shim.recall({ id }), new RegExp(`^id=${id} (tool|fold)`))
      recalled.add(id)
    }
    const prompt = { role: "user", content: [{ type: "text", text: "Name this work." }] }
    if (sent !== request) assert.deepEqual(await shim.send([...request, prompt], { hook: "generate" }), [...sent, prompt])
    await shim.close()
  }
  assert.ok(kills >= 300 && recalled.size > 100, `${kills} kills, ${recalled.size} originals`)
  assert.match(await cli(state, "archive", "inspect"), /integrity:?\s+ok/i)
})

test("eight processes of twenty conversations share a state folder, under the race detector", async (t) => {
  const [folder, state] = [temporaryFolder(), temporaryFolder()]
  await run("go", ["build", "-race", "-o", folder, `./cmd/${NAME}`], { cwd: ROOT, env: { ...process.env, CGO_ENABLED: "1" }, timeout: 1_800_000 })
  process.env.GORACE = `log_path=${join(folder, "race")}`
  const shims = []
  for (let i = 0; i < 8; i++) shims.push(await loadShim(t, { state, binary: join(folder, NAME), options: { thresholdTokens: 1000, preserveRecent: 2 } }))
  await until("every sidecar", () => shims.every(({ tools }) => tools.recall))
  const STEPS = 5
  const work = [...Array(20).keys()].map((n) => Array.from({ length: STEPS }, (_, i) => step(`call_${n}_${i}`, `Line ${n} ${i}.\n`.repeat(250))).flat())
  // Eight sidecars under the detector share two cores, so only two processes' conversations are busy at a time.
  for (let i = 1; i <= STEPS; i++)
    for (let p = 0; p < 8; p += 2)
      await Promise.all([p, p + 1].flatMap((q) => work.map(async (messages, n) => {
        const session = `ses_${q}_${n}`
        if (i === STEPS) await shims[q].commands["prune-now"].execute({ sessionID: session }) // one so small repays no prune
        const sent = await shims[q].send([{ role: "user", content: [{ type: "text", text: session }] }, ...messages.slice(0, 2 * i)], { session })
        shims[q].emit("session.step.ended", { sessionID: session, tokens: { input: 1 } })
        await shims[q].recall(idsIn(sent).length > 0 ? { id: idsIn(sent)[0] } : { query: "Line" }, session)
      })))
  for (const shim of shims) await shim.close()

  assert.deepEqual(shims.flatMap((shim) => shim.warnings()), [])
  assert.deepEqual(readdirSync(folder), [NAME], "the detector wrote a report")
  const [stats, ledger] = [JSON.parse(readFileSync(join(state, "stats.json"))), shims[0].ledger()]
  const last = [...new Map(ledger.map((line) => [line.session, line])).values()]
  assert.deepEqual([stats.runs, stats.changed, last.length], [8 * 20 * STEPS, ledger.length, 8 * 20])
  for (const count of ["dropped", "truncated"]) assert.equal(stats[count], last.reduce((sum, line) => sum + line[count], 0), count)
})

test("10M tokens in 20,000 calls are pruned, recalled and restored", async (t) => {
  const messages = generate(10_000_000)
  for (let i = stepsOf(messages).length; i < 21_000; i++) messages.push(...step(`small_${i}`, `Result ${i}.`))
  const shim = await loadShim(t, { window: 2e7 })
  const sent = await until("a pruned request", async () => { const result = await shim.send(messages); return size(result) < size(messages) / 2 && result })
  assert.match(await shim.recall({ id: idsIn(sent.slice(0, 5))[0] }), /func \(s \*Service\)/)
  assert.match(await shim.recall({ query: "Result 20999." }), /id=/)
  await shim.close()
  assert.deepEqual(await (await loadShim(t, { window: 2e7, state: shim.state })).send(messages), sent)
  assert.deepEqual(shim.warnings(), [])
})

test("memory stays bounded while 200 conversations come and go", async (t) => {
  const shim = await loadShim(t)
  for (let n = 0; n < 200; n++) {
    const messages = generate(100_000, n)
    for (const index of stepsOf(messages).filter((_, i) => i % 5 === 0)) await shim.send(messages.slice(0, index), { session: `ses_${n}` })
    await sendPruned(shim, messages, { session: `ses_${n}` })
  }
  await until("the sidecar to give memory back", () => sidecars()[0].mb <= 100)
  assert.deepEqual(shim.warnings(), [])
})
