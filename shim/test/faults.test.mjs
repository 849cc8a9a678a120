// Faults of the sidecar, the endpoint and the disk, through the shim. The turn goes on, and the user is told once.
import assert from "node:assert/strict"
import { appendFileSync, chmodSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { setTimeout as sleep } from "node:timers/promises"
import { startEndpoint } from "./harness/endpoint.mjs"
import { assertToldOnce, idsIn, sendPruned, step, wrapper } from "./harness/faults.mjs"
import { generate } from "./harness/generate.mjs"
import { serveJSON } from "./harness/loopback.mjs"
import { temporaryFolder, until } from "./harness/sandbox.mjs"
import { loadShim, sidecars } from "./harness/shim.mjs"

const history = [...generate(100_000), { id: "msg_last", role: "user", content: [{ type: "text", text: "Go on." }] }]
const more = step("more", "A little more.")
const kill = (signal = "SIGKILL") => sidecars().forEach(({ pid }) => process.kill(pid, signal))

test("a killed sidecar, and a restarted host, send the same bytes", async (t) => {
  const shim = await loadShim(t)
  const sent = await sendPruned(shim, history)
  for (let i = 0; i < 2; i++) {
    kill()
    assert.equal(JSON.stringify(await shim.send([...history, ...more])), JSON.stringify([...sent, ...more]))
  }
  kill()
  assert.match(await shim.recall({ id: idsIn(sent)[0] }), /func \(s \*Service\)/)
  await assertToldOnce(shim, /stopped \(SIGKILL\)/)
  await shim.close()
  assert.deepEqual(sidecars(), [])
  assert.equal(JSON.stringify(await (await loadShim(t, { state: shim.state })).send(history)), JSON.stringify(sent))
})

for (const [fault, script, notice] of [
  ["freezes", `exec sleep 600`, /stopped/],
  ["prints garbage", `echo 'Segmentation fault?'; exec sleep 600`, /stopped|not the protocol/],
  ["crashes", `exit 3`, /stopped/],
]) {
  test(`while the sidecar ${fault} at every start, the last edits stay and no later step waits`, async (t) => {
    const { binary, here } = wrapper(`[ -e "$here/broken" ] || exec "$real" "$@"\necho >>"$here/starts"\n${script}`)
    const shim = await loadShim(t, { binary })
    const sent = await sendPruned(shim, history)
    writeFileSync(join(here, "broken"), "")
    kill(fault === "freezes" ? "SIGSTOP" : "SIGKILL")
    await until("the signal to arrive", () => sidecars().every(({ stopped }) => stopped)) // until then it can still answer
    const send = (limitMs, messages) => Promise.race([shim.send(messages), sleep(limitMs, "it waited", { ref: false })])
    assert.deepEqual(await send(10_000, [...history, ...more]), [...sent, ...more])
    for (let i = 0; i < 8; i++) assert.deepEqual(await send(4000, [...history, ...more]), [...sent, ...more])
    assert.ok(readFileSync(join(here, "starts"), "utf8").length < 6, "it backs off")

    // An edit holds only while the messages that it rests on do.
    const undone = [...history.slice(0, 3), ...more]
    assert.deepEqual(await shim.send(undone), undone)

    rmSync(join(here, "broken"))
    await until("the sidecar to be back", () => shim.recall({ id: idsIn(sent)[0] }).catch(() => false))
    assert.deepEqual(await shim.send(history), sent)
    await assertToldOnce(shim, notice)
  })
}

test("closing ends a sidecar that is frozen", async (t) => {
  const shim = await loadShim(t)
  await shim.send(history)
  kill("SIGSTOP")
  await shim.close()
  assert.deepEqual(sidecars(), [])
})

for (const [fault, binary, notice] of [
  ["missing", () => join(temporaryFolder(), "absent"), /absent/],
  ["of another version", () => wrapper(`echo '{"method":"hello","params":{"protocol":99,"version":"9.0.0"}}'; exec sleep 600`).binary, /version 9\.0\.0/],
]) {
  test(`with a binary that is ${fault}, requests pass through`, async (t) => {
    const shim = await loadShim(t, { binary: binary() })
    for (let i = 0; i < 3; i++) assert.equal(await shim.send(history), history)
    await assertToldOnce(shim, notice)
  })
}

const half = ({ questions }) => Object.fromEntries(Object.keys(questions).slice(0, Object.keys(questions).length / 2).map((name) => [name, { type: "noul", noul: 0.1 }]))
for (const [fault, answer, notice] of [
  ["hangs", () => {}, /answer|time/i],
  ["resets", (response) => response.socket.resetAndDestroy(), /reach|connect/i],
  ["asks for hours of patience", (response) => response.writeHead(429, { "retry-after": "14400" }).end("{}"), /quota|limit/i],
  ["is behind a firewall", (response) => response.writeHead(403, { "content-type": "text/html" }).end("<html>Blocked</html>"), /firewall/i],
  ["answers nothing", (response) => response.end(), /empty/],
  ["answers half", (response, body) => response.end(JSON.stringify({ answers: half(body) })), /missing/],
  ["answers 100 MB", (response) => response.end(Buffer.alloc(100 << 20, " ")), /larger than/],
]) {
  test(`when the endpoint ${fault}, the built-in judge decides`, async (t) => {
    let requests = 0
    const baseUrl = await serveJSON(t, ({ body }, response) => (requests++, answer(response, body)))
    const shim = await loadShim(t, { options: { provider: "typesafe", baseUrl, apiKey: "test-key", waitMs: 300, timeoutMs: fault === "hangs" ? 1000 : 20_000 } })
    await sendPruned(shim, history)
    await assertToldOnce(shim, notice)
    for (let i = 0; i < 5; i++) await sendPruned(shim, history.slice(0, -1 - i * 2), { session: `ses_${i}` })
    assert.equal(shim.warnings().length, 1, shim.warnings().join("\n"))
    assert.ok(requests < 20, `${requests} requests`)
  })
}

test("an apiKeyCommand that hangs holds up no request", async (t) => {
  const endpoint = await startEndpoint(t)
  const shim = await loadShim(t, { options: { provider: "typesafe", baseUrl: endpoint.url, apiKeyCommand: ["sleep", "600"], waitMs: 100 } })
  await sendPruned(shim, history)
  await assertToldOnce(shim, /apiKeyCommand/)
  assert.equal(endpoint.requests.length, 0)
})

test("with a full disk, originals are recalled from memory", async (t) => {
  const shim = await loadShim(t, { binary: wrapper(`ulimit -f 500; exec "$real" "$@"`).binary })
  const sent = await sendPruned(shim, history)
  assert.deepEqual(await shim.send([...history, ...more]), [...sent, ...more])
  assert.match(await shim.recall({ id: idsIn(sent)[0] }), /func \(s \*Service\)/)
  await assertToldOnce(shim, /Cannot write the archive/)
})

test("a read-only state folder is written once it can be", async (t) => {
  const state = temporaryFolder()
  chmodSync(state, 0o500)
  const unprivileged = process.getuid() === 0 ? "setpriv --bounding-set=-dac_override,-fowner" : "" // root writes anywhere
  const shim = await loadShim(t, { state, binary: wrapper(`exec ${unprivileged} "$real" "$@"`).binary })
  const sent = await sendPruned(shim, history)
  assert.match(await shim.recall({ id: idsIn(sent)[0] }), /func \(s \*Service\)/)
  await assertToldOnce(shim, /Cannot write the archive/)

  chmodSync(state, 0o700)
  await until("the archive", async () => (await shim.send(history)) && readdirSync(state).includes("archive.db"))
  await shim.send(history)
  await shim.close()
  const restarted = await loadShim(t, { state })
  assert.match(await restarted.recall({ id: idsIn(sent)[0] }), /func \(s \*Service\)/)
  assert.deepEqual(await restarted.send(history), sent)
})

test("a torn ledger line and a corrupt archive are kept, and work goes on", async (t) => {
  const first = await loadShim(t)
  await sendPruned(first, history)
  await first.close()
  const [ledger, archive] = ["ledger.jsonl", "archive.db"].map((name) => join(first.state, name))
  appendFileSync(ledger, '{"at":"2027-')
  const damaged = readFileSync(archive).fill(0xff, 8192)
  writeFileSync(archive, damaged)

  const shim = await loadShim(t, { state: first.state })
  const sent = await sendPruned(shim, history)
  assert.match(await shim.recall({ id: idsIn(sent)[0] }), /func \(s \*Service\)/)
  await assertToldOnce(shim, /corrupt/)
  await shim.close()
  assert.ok(JSON.parse(readFileSync(ledger, "utf8").trim().split("\n").at(-1)).dropped > 0)
  const aside = readdirSync(first.state).find((name) => /corrupt-[\dT.]+$/.test(name))
  assert.equal(statSync(join(first.state, aside)).size, damaged.length)
})

test("twenty conversations share a sidecar, and a slow endpoint in one delays no other", async (t) => {
  const gate = Promise.withResolvers()
  const endpoint = await startEndpoint(t, { intercept: ({ text }) => (text.includes("The slow one") ? gate.promise : undefined) })
  const shim = await loadShim(t, { options: { provider: "typesafe", baseUrl: endpoint.url, apiKey: "test-key", waitMs: 4000, thresholdTokens: 10_000 } })
  const conversations = Array.from({ length: 19 }, (_, i) => generate(30_000, i))
  let answered = false
  const slow = shim.send([...history, { role: "user", content: [{ type: "text", text: "The slow one" }] }], { session: "slow" }).then(() => (answered = true))
  await until("the slow question", () => endpoint.requests.length > 0)
  const sent = await Promise.all(conversations.map((messages, i) => shim.send(messages, { session: `ses_${i}` })))
  assert.equal(answered, false)
  gate.resolve()
  await slow
  await shim.close()

  assert.ok(sent.every((messages) => idsIn(messages).length > 0))
  const [lines, stats] = [shim.ledger(), JSON.parse(readFileSync(join(shim.state, "stats.json")))]
  assert.equal(lines.length, 20)
  assert.equal(stats.dropped, lines.reduce((sum, line) => sum + line.dropped, 0))
  assert.equal(stats.requests, endpoint.requests.length)
})
