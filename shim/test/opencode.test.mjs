// Pruning in the real OpenCode, judged by what the provider and the endpoint receive.
import assert from "node:assert/strict"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { startEndpoint } from "./harness/endpoint.mjs"
import { call, isPruned, reads, recallFolded } from "./harness/model.mjs"
import { createOpenCode, PROTOCOLS } from "./harness/opencode.mjs"
import { NAME, until } from "./harness/sandbox.mjs"
import { sidecars } from "./harness/shim.mjs"

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
const SECRET = "hunter2-correct-horse"

// The host moves its cache marks forward with each request, and they are no part of the cached text.
const plain = (value) => JSON.stringify(value, (key, item) => (key === "cache_control" ? undefined : item))
const extendsRequest = (next, { body }) => plain([next.body.system, next.body.tools, next.body.messages.slice(0, body.messages.length)]) === plain([body.system, body.tools, body.messages])
const toasts = (host) => host.events.filter(({ type }) => type.includes(NAME)).map(({ data }) => data)
const isRunning = (pid) => {
  try {
    return process.kill(pid, 0) && !/\) Z /.test(process.platform === "linux" ? readFileSync(`/proc/${pid}/stat`, "utf8") : "")
  } catch {
    return false
  }
}

for (const protocol of PROTOCOLS) {
  test(`an endpoint prunes, recall returns what left, and a restart sends the same (${protocol})`, async (t) => {
    const endpoint = await startEndpoint(t)
    const work = reads(40)
    const steps = [
      call("read", { path: "absent.txt" }), call("read", { path: "chart.png" }),
      ...work.steps.map((step, i) => ({ ...step, reasoning: "Which file next?", text: i % 4 === 3 ? "Reading on." : undefined })),
      ...recallFolded("file5.txt"), ...recallFolded("chart.png"),
    ]
    const options = { provider: "typesafe", baseUrl: endpoint.url, apiKey: "endpoint-key" }
    const { model, prompt, ledger, state } = await createOpenCode(t, { protocol, steps, options, files: { ...work.files, "chart.png": Buffer.from(PIXEL, "base64") } })
    await prompt(`Read the files. DB_PASSWORD=${SECRET}`)

    const requests = model.requests()
    const [early, pruned, , recalled, , withImage] = [requests[12], ...requests.slice(-5)]
    const unprunedBytes = early.bytes + 30 * (early.bytes - requests[11].bytes)
    assert.ok(!isPruned(early) && pruned.bytes < 0.6 * unprunedBytes, `${pruned.bytes} of ${unprunedBytes} bytes`)
    assert.ok(pruned.text.match(/Reading on\./g).length < 6, "old narration leaves with its step")
    assert.ok(recalled.results.at(-1).text.includes(early.results[7].text))
    assert.ok(early.text.includes(PIXEL) && !pruned.text.includes(PIXEL) && withImage.text.includes(PIXEL))

    const breaks = requests.filter((request, i) => i > 0 && !extendsRequest(request, requests[i - 1]))
    assert.equal(breaks.length, ledger().filter((line) => line.cacheBroken).length)
    assert.ok(breaks.length <= 3 && endpoint.requests.length <= breaks.length + 1)
    for (const { text, headers } of endpoint.requests) assert.ok(!text.includes(SECRET) && headers.authorization === "Bearer endpoint-key")

    const last = ledger().at(-1)
    assert.deepEqual([last.judge, last.recallAfterDrop + last.recallAfterTruncate, last.dropped > 10], ["blend", 2, true])
    assert.ok(!readFileSync(join(state, "ledger.jsonl"), "utf8").includes("endpoint-key"))

    await prompt("Go on.") // a turn is a moment to prune
    const beforeRestart = model.last()
    await prompt("And on.")
    assert.ok(isPruned(beforeRestart) && extendsRequest(model.last(), beforeRestart))
  })
}

test("with no key: notices, commands, generate, fork, undo, compaction, deletion, reload and exit", async (t) => {
  const work = reads(11)
  const { model, serve, home, state, ledger } = await createOpenCode(t, { files: work.files, options: { preserveRecnt: 2 } })
  const host = await serve()
  const session = await host.createSession()
  model.script(work.steps)
  await session.prompt("Read the files.")
  const second = await session.prompt("Thanks.")
  assert.ok(!isPruned(model.last()))
  await until("the notice", () => toasts(host).length >= 1)
  assert.match(toasts(host).map(({ message }) => message).join("\n"), /did you mean "preserveRecent"/)

  const [calls, stored] = [model.requests().length, await session.messages()]
  await session.command("prune-now")
  await session.command("prune-status")
  await until("the answers", () => toasts(host).length >= 3)
  assert.match(toasts(host)[1].message, /^Pruned the request/)
  assert.match(toasts(host)[2].message, /dropped/)
  assert.equal(model.requests().length, calls)
  assert.deepEqual(await session.messages(), stored)

  model.script([{ text: "Fine.", usage: { cacheRead: 4321 } }])
  await session.prompt("Go on.")
  const pruned = model.last()
  assert.ok(isPruned(pruned))
  await session.prompt("And on.")
  await until("the provider's count", () => ledger().some((line) => line.cacheRead === 4321))
  await session.generate("Name this work.")
  assert.deepEqual([...model.requests(), ...model.requests("auxiliary")].find(({ text }) => text.includes("Name this work.")).results, pruned.results)

  const fork = await session.fork()
  model.script(recallFolded("file2.txt"))
  await fork.prompt("In the fork.")
  assert.deepEqual(model.last().results.slice(0, -2), pruned.results)
  assert.match(model.last().results.at(-1).text, /file2.txt line 150/)
  await fork.compact()
  assert.deepEqual(model.last("compaction").results.slice(0, pruned.results.length), pruned.results)
  assert.match(model.last("compaction").text, /marker stands for old tool output/)

  await session.undo(second)
  await session.prompt("Let us go back.")
  assert.ok(!isPruned(model.last()))

  const [{ pid }] = sidecars(host.pid)
  const config = join(home, ".config/opencode/opencode.json")
  writeFileSync(config, readFileSync(config, "utf8").replace("preserveRecnt", "preserveRecent"))
  await until("the reload to end the old sidecar", () => !isRunning(pid))
  await session.prompt("After the reload.")
  const reloaded = sidecars(host.pid)
  assert.equal(reloaded.length, 1)

  assert.ok(readFileSync(join(state, "archive.db")).includes("file2.txt line 150"))
  await session.delete()
  await fork.delete()
  await until("the deletion", () => !readFileSync(join(state, "archive.db")).includes("file2.txt line 150"))
  await host.stop("SIGKILL")
  await until("the sidecar to follow its host", () => !isRunning(reloaded[0].pid))
})

test("a subagent that may only read can recall", async (t) => {
  const work = reads(44)
  const { model, prompt } = await createOpenCode(t, { files: work.files, steps: [call("subagent", { agent: "explore", description: "Look", prompt: "Read the files." })] })
  model.script([...work.steps, ...recallFolded("file2.txt")], "subagent")
  await prompt("Explore.")
  assert.match(model.last("subagent").results.at(-1).text, /file2.txt line 150/)
})

test("nothing is pruned for an agent that is denied recall, and one notice says so", async (t) => {
  const work = reads(30)
  const steps = Object.keys(work.files).map((name) => call("shell", { command: `cat ${name}` }))
  const config = { permissions: [{ action: "read", resource: "*", effect: "deny" }] }
  const { model, prompt } = await createOpenCode(t, { files: work.files, steps, config, options: { thresholdTokens: 10_000 } })
  const { stderr } = await prompt("Read the files.")
  assert.ok(!model.last().text.includes('"name":"recall"') && model.last().text.includes("file0.txt line 150"))
  assert.ok(!model.requests().some(isPruned))
  assert.equal(stderr.match(/The recall tool is off/g).length, 1)
})
