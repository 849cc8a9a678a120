// The recall tool and the archive's limit, in the real OpenCode.
import assert from "node:assert/strict"
import { join } from "node:path"
import { test } from "node:test"
import { call, idIn, reads } from "./harness/model.mjs"
import { createOpenCode } from "./harness/opencode.mjs"
import { createPi } from "./harness/pi.mjs"
import { NAME, ROOT, run, until } from "./harness/sandbox.mjs"
import { sidecars } from "./harness/shim.mjs"

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="

const recallFirstHit = ({ results }) => call("recall", { id: idIn(results.at(-1).text) })
const imagesIn = ({ text }) => text.match(/iVBORw0KGgo[\w+/=]+/g) ?? []

test("after a compaction, a restart and a fork, a long result comes back in pages and an image as an image", async (t) => {
  const long = Array.from({ length: 900 }, (_, i) => `line ${i} 数据库 "quoted" \\ and more\n`).join("")
  const files = { "long.txt": long, "picture.png": Buffer.from(PIXEL, "base64") }
  const steps = [call("read", { path: "long.txt" }), call("read", { path: "picture.png" })]
  const { model, serve } = await createOpenCode(t, { files, steps, protocol: "anthropic", context: 60_000 })
  const first = await serve()
  const session = await first.createSession()
  await session.prompt("Read both.")
  const [result, [image]] = [model.last().results[0].text, imagesIn(model.last())]
  await session.prompt("Thank you.")
  await session.compact()
  await session.prompt("Go on.")
  await first.stop()

  const fork = await (await serve()).session(session.id).fork()
  const nextPage = ({ results }) => call("recall", { id: idIn(results.at(-1).text), offset: Number(/offset=(\d+)\]$/.exec(results.at(-1).text)[1]) })
  model.script([call("recall", { query: "LINE 899 数据" }), recallFirstHit, nextPage])
  await fork.prompt("What did the file say?")
  const pages = model.last().results.slice(-2).map(({ text }) => text.slice(text.indexOf("\n") + 1).replace(/\n\[\d+ more bytes[^\n]*$/, ""))
  assert.equal(pages.join(""), `Input: {"path":"long.txt"}\nResult:\n${result}`)
  assert.deepEqual(imagesIn(model.last()), [])

  model.script([call("recall", { query: "picture.png" }), ({ results }) => call("recall", { id: /id=(\w{10}) tool read/.exec(results.at(-1).text)[1] })])
  await fork.prompt("And the picture?")
  const block = model.last().body.messages.at(-1).content.flatMap(({ content }) => content ?? []).find(({ type }) => type === "image")
  assert.equal(block.source.data, image)
})

test("past its limit the archive evicts the older conversation, and says so", async (t) => {
  const work = reads(140)
  const host = await createOpenCode(t, { files: work.files, context: 1_000_000, options: { archiveMaxMb: 1 } })
  const server = await host.serve()
  const sessions = []
  for (const steps of [work.steps.slice(0, 70), work.steps.slice(70)]) {
    sessions.push(await server.createSession())
    host.model.script([{ calls: steps.flatMap(({ calls }) => calls) }])
    await sessions.at(-1).prompt("Read these.")
  }
  await until("the notice", () => server.output().includes("reached its limit of 1 MB"))
  const { stdout } = await run(join(ROOT, "bin", NAME), ["search", "--all", "--json", "Read these"], { env: host.env })
  assert.deepEqual([...new Set(JSON.parse(stdout).map(({ session }) => session))], [sessions[1].id])
})

test("with no content stored, Pi's own copy answers between a restart and the next request", async (t) => {
  const host = await createPi(t, { options: { archive: false } })
  await host.prompt("The zebrafish plan is off.")
  const pi = await host.start("--continue")
  assert.match(await pi.prompt("/memory search zebrafish"), /The zebrafish plan is off/)
})

test("with no content stored, OpenCode's own copy answers a sidecar that was killed before recall", async (t) => {
  const host = await createOpenCode(t, { options: { archive: false } })
  const server = await host.serve()
  const killThenRecall = () => {
    const started = sidecars(server.pid)
    assert.ok(started.length > 0)
    for (const { pid } of started) process.kill(pid, "SIGKILL")
    return call("recall", { query: "zebrafish" })
  }
  host.model.script([{ text: "Noted." }, killThenRecall])
  const session = await server.createSession()
  await session.prompt("The zebrafish plan is off.")
  await session.prompt("What was the plan?")
  assert.match(host.model.last().results.at(-1).text, /The zebrafish plan is off/)
})
