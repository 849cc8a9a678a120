// Memory in the real OpenCode: what a compaction removes stays in view and in reach.
import assert from "node:assert/strict"
import { test } from "node:test"
import { call, isPruned, lastResult, reads } from "./harness/model.mjs"
import { createOpenCode } from "./harness/opencode.mjs"
import { run, until } from "./harness/sandbox.mjs"
import { BINARY } from "./harness/shim.mjs"

const FACT = "The staging database listens on port 6543."
const NEEDLE = "retry_budget = 17 # agreed with the payments team"

const textsOf = ({ body }) => body.messages.flatMap(({ content }) => (typeof content === "string" ? [content] : (content ?? []).map((block) => block.text ?? "")))
const viewsOf = (request) => textsOf(request).flatMap((text) => text.match(/<history-view[^]*?<\/history-view>/g) ?? [])

/** A model that opens the line that names settings.txt, or else the oldest, until it has the original. */
function zoomToSettings(found) {
  return (request) => {
    const text = request.calls.at(-1)?.name === "recall" ? lastResult(request) : viewsOf(request)[0]
    if (text.includes(NEEDLE)) return found(text), { text: "Found." }
    const parts = text.split(/\n(?=id=)/).slice(1)
    const part = parts.find((candidate) => candidate.includes("settings.txt")) ?? parts[0]
    return call("recall", { id: /^id=(\w+)/.exec(part)[1] })
  }
}

for (const [memory, protocol] of [["auto", "openai"], ["always", "anthropic"]]) {
  test(`a first-turn fact and an early result survive three compactions and a restart (${memory})`, async (t) => {
    const work = reads(90)
    const files = { ...work.files, "settings.txt": `${"filler = 0\n".repeat(300)}${NEEDLE}\n${"filler = 1\n".repeat(300)}` }
    let primary = () => ({ text: "Done." })
    const otherwise = (request) => (request.kind === "primary" ? primary(request) : { text: "## Objective\n- Scripted summary." })
    const { model, serve } = await createOpenCode(t, { files, protocol, otherwise, context: 48_000, options: { memory } })
    const first = await serve()
    const session = await first.createSession()
    model.script([call("read", { path: "settings.txt" })])
    await session.prompt(FACT)
    for (let round = 0; round < 3; round++) {
      model.script([{ calls: work.steps.slice(round * 30, round * 30 + 30).map((step) => ({ name: "shell", input: { command: `head -3 ${step.calls[0].input.path}` } })) }])
      await session.prompt(`Look at batch ${round}.`)
      await session.prompt(`Batch ${round} is fine.`)
      await session.compact()
    }
    assert.equal(model.requests("compaction").length, memory === "auto" ? 3 : 0)
    model.script([call("shell", { command: "echo before-restart" })])
    await session.prompt("Go on.")
    const before = model.last()
    await first.stop()

    let original
    primary = zoomToSettings((text) => (original = text))
    const restarted = (await serve()).session(session.id)
    const seen = model.requests().length
    await restarted.prompt("Which port, and what is the retry budget?")
    const after = model.requests()[seen]
    assert.equal(viewsOf(after).length, 1)
    assert.ok(viewsOf(after)[0].includes(`user: ${FACT}`))
    assert.ok(!after.text.includes(NEEDLE))
    if (memory === "auto") assert.deepEqual(textsOf(after).slice(0, textsOf(before).length), textsOf(before))
    assert.match(original, /\d{4}-\d\d-\d\dT\d\d:\d\d/)

    model.script([call("recall", { query: "RETRY_BUDGET" }), { text: "Done." }])
    await restarted.prompt("Search for it.")
    assert.ok(lastResult(model.last()).includes(NEEDLE))
  })
}

for (const memory of ["auto", "always"]) {
  test(`a compaction in the middle of a turn keeps its task, with one view (${memory})`, async (t) => {
    const task = `Rename the billing module. ${"Mind every caller. ".repeat(40)}Then say END-OF-TASK.`
    const full = { ...call("shell", { command: "echo two" }), usage: { input: 190_000 } }
    const steps = [{ text: "Noted." }, call("shell", { command: "echo one" }), full, call("shell", { command: "echo three" })]
    const { model, serve } = await createOpenCode(t, { steps, options: { memory } })
    const session = await (await serve()).createSession()
    await session.prompt(FACT)
    await session.prompt(task)
    const [compacted, next] = model.requests().slice(-2)
    assert.match(compacted.text, /<conversation-checkpoint>/)
    assert.equal(model.requests("compaction").length, memory === "auto" ? 1 : 0)
    assert.equal(viewsOf(compacted).length, 1)
    assert.ok(viewsOf(compacted)[0].includes(FACT))
    if (memory === "always") assert.ok(viewsOf(compacted)[0].includes(task))
    assert.deepEqual(textsOf(next).slice(0, textsOf(compacted).length), textsOf(compacted))

    await session.prompt("Next.")
    assert.equal(viewsOf(model.last()).length, 1)
    assert.doesNotMatch(viewsOf(model.last())[0], /template/)
  })
}

test("always keeps the host's instructions and the last reply, and a fork sends the same view", async (t) => {
  const reply = `Three ways:\n1. ${"Keep it. ".repeat(60)}\n2. Split it.\n3. Drop it.`
  const files = { "sub/AGENTS.md": "Indent with seven spaces.", "sub/a.txt": "early-content" }
  const { model, serve } = await createOpenCode(t, { files, steps: [call("read", { path: "sub/a.txt" }), { text: reply }], options: { memory: "always" } })
  const session = await (await serve()).createSession()
  await session.prompt("What can we do?")
  const answer = await session.prompt("Yes, do 2.")
  const request = model.last()
  assert.deepEqual(request.calls, [])
  assert.ok(textsOf(request).some((text) => text.startsWith("Instructions from: ") && text.includes("seven spaces")))
  assert.match(viewsOf(request)[0], /\n\t2\. Split it\.\n\t3\. Drop it\.\n<\/history-view>$/)

  await (await session.fork(answer)).prompt("No, do 3.")
  assert.deepEqual(viewsOf(model.last()), viewsOf(request))
})

test("always prunes a long tool loop after the view", async (t) => {
  const work = reads(24)
  const { model, serve } = await createOpenCode(t, { files: work.files, context: 64_000, options: { memory: "always" } })
  const session = await (await serve()).createSession()
  await session.prompt(FACT)
  model.script(work.steps)
  await session.prompt("Read them all.")
  assert.ok(model.requests().some(isPruned))
  assert.doesNotMatch(model.last().text, /<conversation-checkpoint>/)
  assert.deepEqual(viewsOf(model.last()), viewsOf(model.requests()[1]))
})

test("summaryModel writes summaries through the host, without secrets", async (t) => {
  const secret = `ghp_${"a1B2c3D4e5F6".repeat(3)}`
  const calls = Array.from({ length: 7 }, (_, i) => ({ name: "shell", input: { command: `echo step-${i} ${secret}` } }))
  const summarising = ({ text }) => text.includes("<stretch>")
  const otherwise = (request) => ({ text: summarising(request) ? "The user had seven steps echoed." : "Done." })
  const { model, serve } = await createOpenCode(t, { steps: [{ calls }], otherwise, options: { summaryModel: "scripted/model" } })
  const server = await serve()
  const session = await server.createSession()
  await session.prompt("Echo the steps.")
  const { text } = await until("a summary request", () => model.requests("auxiliary").find(summarising))
  assert.match(text, /Echo the steps.*step-6 \[REDACTED\]/)
  assert.ok(!text.includes(secret))
  await until("the usage", async () => {
    await session.command("prune-status")
    return /Summaries: scripted\/model, 1 of 200 calls today, 0 failed/.test(JSON.stringify(server.events))
  }, 10_000)
})

test("a prompt that warms the cache is not remembered as the user's", async (t) => {
  const { serve, env } = await createOpenCode(t, { options: { memory: "always" } }) // where it would also start a turn
  const host = await serve()
  const session = await host.createSession()
  await session.prompt("Hello.")
  await session.generate("Reply with exactly: OK")
  await host.stop()
  const { stdout } = await run(BINARY, ["archive", "export", "-"], { env })
  assert.deepEqual(["Hello.", "Reply with exactly"].map((text) => stdout.includes(text)), [true, false])
})

test("a view can still be opened after its live conversation was evicted", async (t) => {
  const work = reads(140)
  const { model, serve } = await createOpenCode(t, { files: work.files, context: 1_000_000, options: { archiveMaxMb: 1 } })
  const host = await serve()
  const [session, other] = [await host.createSession(), await host.createSession()]
  model.script([work.steps[0]])
  await session.prompt("Read this.")
  await session.prompt("Thanks.")
  await session.compact()
  await session.prompt("Go on.")
  const [, id] = /id=(\w+) read: file0.txt/.exec(model.last().text)

  model.script([{ calls: work.steps.slice(1).flatMap(({ calls }) => calls) }])
  await other.prompt("Read these.")
  await until("the eviction", () => host.output().includes("reached its limit of 1 MB"))
  model.script([call("recall", { id })])
  await session.prompt("What did it say?")
  assert.match(model.last().results.at(-1).text, /file0.txt line 150/)
})
