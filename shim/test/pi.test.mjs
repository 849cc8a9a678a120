// The real Pi: pruning, recall, memory, sessions and commands.
import assert from "node:assert/strict"
import { globSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { startEndpoint } from "./harness/endpoint.mjs"
import { call, idIn, isPruned, lastResult, reads } from "./harness/model.mjs"
import { createPi } from "./harness/pi.mjs"
import { NAME, until, writeFiles } from "./harness/sandbox.mjs"
import { sidecars } from "./harness/shim.mjs"

const FACT = "The staging database listens on port 6543."
const NEEDLE = "retry_budget = 17 # agreed with the payments team"
const SETTINGS = `${"filler = 0\n".repeat(300)}${NEEDLE}\n${"filler = 1\n".repeat(300)}`
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="

const work = reads(14)
const files = { ...work.files, "settings.txt": SETTINGS, "short.txt": "short", "pixel.png": Buffer.from(PIXEL, "base64") }
const reading = [call("read", { path: "settings.txt" }), call("read", { path: "pixel.png" }), ...work.steps, ...Array(3).fill(call("read", { path: "short.txt" }))]
const options = { thresholdTokens: 15_000, keepThreshold: 0.9 } // so that a short run of reads is pruned

const viewsOf = ({ text }) => text.match(/<history-view.*?<\/history-view>/g) ?? []

/** A request as the cache sees it: without the marks that move from one to the next. */
const cached = ({ body: { tools, system, messages } }) =>
  [tools, system, ...messages].map((item) => JSON.stringify(item, (key, value) => (key === "cache_control" ? undefined : value)))
const assertExtends = (later, earlier) => assert.deepEqual(cached(later).slice(0, cached(earlier).length), cached(earlier))

for (const protocol of ["openai", "anthropic"]) {
  test(`prunes, recalls, and keeps its decisions through resume, /tree, fork and /new (${protocol})`, async (t) => {
    const host = await createPi(t, { files, options, protocol, steps: reading, compat: { supportsMidConvoSystemMessages: true } })
    const { model } = host
    await host.cli("--print", FACT, "/prune-now", "Sum up.") // which leaves too little for another prune
    const [first, beforeCommand, pruned] = [0, -2, -1].map((index) => model.requests().at(index))
    assert.ok(isPruned(beforeCommand) && pruned.bytes < beforeCommand.bytes + 200)
    assert.ok(!pruned.text.includes(NEEDLE) && !pruned.text.includes("No result provided"))
    assert.match(first.text, /marker stands for old tool output/)
    assert.deepEqual(cached(pruned).slice(0, 3), cached(first).slice(0, 3))
    const [stored] = globSync(".pi/agent/sessions/*/*.jsonl", { cwd: host.home }).map((file) => readFileSync(join(host.home, file), "utf8"))
    assert.ok(stored.includes(NEEDLE) && !stored.includes("recall id="))

    const pi = await host.start("--continue")
    const started = sidecars(pi.pid)
    await pi.prompt("Second.")
    const second = model.last()
    assertExtends(second, pruned)

    await t.test("/reload changes nothing in the request", async () => {
      await pi.prompt("/load-again")
      started.push(...sidecars(pi.pid))
      await pi.prompt("Again.")
      assertExtends(model.last(), second)
    })

    await t.test("a tool that is added later leaves the earlier messages as they were", async () => {
      await pi.prompt("/add-tool ls")
      await pi.prompt("Third.")
      assert.deepEqual(cached(model.last()).slice(1, cached(second).length), cached(second).slice(1))
    })

    await t.test("recall gives text and images", async () => {
      model.script([
        call("recall", { id: idIn(second.results[0].text) }),
        call("recall", { query: "pixel.png" }),
        (request) => call("recall", { id: idIn(lastResult(request)) }),
      ])
      await pi.prompt("Recall them.")
      const [text, search, image] = model.requests().slice(-3)
      assert.ok(lastResult(text).includes(SETTINGS))
      assert.ok(!search.text.includes(PIXEL) && image.text.includes(PIXEL))
    })

    await t.test("/tree and a fork go on from the request at that point", async () => {
      await pi.tree("Second.")
      await pi.prompt("Another second.")
      assertExtends(model.last(), pruned)
      await pi.fork("Another second.")
      started.push(...sidecars(pi.pid))
      await pi.prompt("A forked second.")
      assertExtends(model.last(), pruned)
    })

    await t.test("/new starts empty, and its commands reach the project with no model call", async () => {
      await pi.send("new_session")
      started.push(...sidecars(pi.pid))
      const requests = model.requests().length
      assert.match(await pi.prompt("/memory status"), /No request in this conversation yet/)
      const found = await pi.prompt("/memory search retry_budget")
      assert.ok(found.includes(NEEDLE), found)
      assert.ok((await pi.prompt(`/memory zoom ${idIn(found)}`)).includes(SETTINGS.trim()))
      assert.equal(model.requests().length + model.requests("auxiliary").length, requests)
      await pi.prompt("Hello.")
      assert.deepEqual(model.last().calls, [])
    })

    await pi.stop()
    assert.equal(new Set(started.map(({ pid }) => pid)).size, 4)
    for (const { pid } of started) assert.throws(() => process.kill(pid, 0), { code: "ESRCH" })
    const ledger = host.ledger()
    assert.ok(ledger.some(({ tokensBefore, tokensAfter }) => tokensAfter < tokensBefore / 2))
    assert.ok(ledger.some(({ inputTokens }) => inputTokens > 0))
  })
}

for (const [memory, protocol] of [["auto", "openai"], ["always", "anthropic"]]) {
  test(`a fact and an early result outlast two compactions, a restart, /tree and a fork (${memory})`, async (t) => {
    const settings = { compaction: { keepRecentTokens: 1 } }
    const host = await createPi(t, { files, protocol, settings, steps: reading, options: { ...options, memory } })
    const { model } = host
    const first = await host.start()
    await first.prompt(FACT)
    for (const round of ["one", "two"]) {
      await first.prompt(`Round ${round}.`)
      await first.send("compact")
    }
    const summaries = model.requests("auxiliary")
    if (memory === "always") assert.deepEqual(summaries, [])
    else assert.match(summaries[0].text, /recall id=/, "Pi's model sums up the pruned history")
    await first.prompt("Go on.")
    const before = model.last()
    await first.stop()

    const pi = await host.start("--continue")
    async function assertRemembers(question) {
      model.script([call("recall", { query: "RETRY_BUDGET" }), call("recall", { query: "another way" })])
      await pi.prompt(question)
      const [asked, found, other] = model.requests().slice(-3)
      assert.equal(viewsOf(asked).length, 1)
      assert.ok(viewsOf(asked)[0].includes(`user: ${FACT}`))
      assert.ok(!asked.text.includes("Try another way."))
      assert.ok(lastResult(found).includes(NEEDLE), lastResult(found))
      assert.ok(!lastResult(other).includes("Try another way."))
      return asked
    }
    const after = await assertRemembers("Which port, and what is the retry budget?")
    assert.ok(!after.text.includes(NEEDLE))
    if (memory === "auto") assertExtends(after, before)
    assert.ok((await pi.prompt("/memory zoom")).includes(FACT))

    const leaf = await pi.leaf()
    await pi.tree(FACT)
    await pi.prompt("Try another way.")
    assert.deepEqual(viewsOf(model.last()), [])
    await pi.goTo(leaf)
    await assertRemembers("Back on the first branch?")
    await pi.fork("Go on.")
    await assertRemembers("And in a fork?")
  })

  test(`a compaction in the middle of a turn keeps its task (${memory})`, async (t) => {
    const steps = [{ text: "Noted." }, ...work.steps.slice(0, 3), { ...work.steps[3], usage: { input: 190_000 } }, work.steps[4]]
    const { model, start } = await createPi(t, { files, steps, settings: { compaction: { keepRecentTokens: 3000 } }, options: { memory } })
    const pi = await start()
    await pi.prompt(FACT)
    await pi.prompt("Rename the billing module.")
    const [compacted, next] = model.requests().slice(-2)
    assert.match(compacted.text, /was compacted into the following summary/)
    assert.equal(viewsOf(compacted).length, 1)
    assert.ok(viewsOf(compacted)[0].includes(FACT) && viewsOf(compacted)[0].includes("Rename the billing module."))
    assertExtends(next, compacted)

    model.script(work.steps.slice(5, 8))
    await pi.prompt("Next.")
    await pi.send("compact", { customInstructions: "Keep the ports." })
    const asked = model.requests("auxiliary").find(({ text }) => text.includes("Keep the ports."))
    assert.ok(asked.text.includes(FACT), "with instructions, Pi's model writes the summary, from the view")
  })
}

test("with --no-session, it prunes and recalls, and nothing reaches the state folder", async (t) => {
  const host = await createPi(t, { files, options: { ...options, summaryModel: "scripted/model" }, settings: { compaction: { keepRecentTokens: 1 } }, steps: reading })
  const pi = await host.start("--no-session")
  const { sessionId } = await pi.send("get_state")
  await pi.prompt(FACT)
  assert.ok(isPruned(host.model.last()))
  await pi.send("compact")
  host.model.script([call("recall", { query: "retry_budget" })])
  await pi.prompt("What is the budget?")
  assert.ok(lastResult(host.model.last()).includes(NEEDLE))
  assert.ok(viewsOf(host.model.last())[0].includes(FACT))
  assert.ok((await pi.prompt("/memory search retry_budget")).includes(NEEDLE))
  await pi.stop()

  assert.deepEqual(host.ledger(), [])
  for (const file of readdirSync(host.state)) {
    const content = readFileSync(join(host.state, file), "latin1")
    for (const trace of [sessionId, host.project, "staging", "retry_budget", "file0.txt"]) assert.ok(!content.includes(trace), `${file} holds ${trace}`)
  }
  assert.match((await host.prompt("/memory search retry_budget")).stderr, /^No match/)
})

test("a session from before the install is taken in, and so is a turn's last reply", async (t) => {
  const steps = [call("read", { path: "settings.txt" })]
  const { model, start, prompt } = await createPi(t, { files, steps, settings: { compaction: { keepRecentTokens: 1 } } })
  const without = await start("--no-extensions")
  await without.prompt(FACT)
  await without.prompt("Thanks.")
  await without.send("compact")
  await without.stop()

  model.script([call("recall", { query: "retry_budget" }), { text: "The answer is seventeen." }])
  await prompt("What is the budget?", "--continue")
  assert.ok(viewsOf(model.last())[0].includes(FACT))
  assert.ok(lastResult(model.last()).includes(NEEDLE))
  assert.match((await prompt("/memory search seventeen")).stderr, /The answer is seventeen/)

  const pi = await start("--continue")
  await pi.tree("Thanks.")
  await pi.prompt("From before the install.")
  assert.match(model.last().text, /"name":"recall"/)
})

test("nothing is pruned when --tools leaves recall out, and one notice says so", async (t) => {
  const { prompt, model } = await createPi(t, { files, options, steps: reading })
  const { stderr } = await prompt("Read.", "--tools", "read")
  assert.ok(!model.requests().some(isPruned))
  assert.match(stderr, /^[^\n]*The recall tool is off[^\n]*\n$/)
})

test("summaryModel writes summaries with Pi's login, and without secrets", async (t) => {
  const secret = `ghp_${"a1B2c3D4e5F6".repeat(3)}`
  const calls = Array.from({ length: 7 }, (_, i) => ({ name: "bash", input: { command: `echo step-${i} ${secret}` } }))
  const otherwise = ({ kind }) => ({ text: kind === "auxiliary" ? "The user had seven steps echoed." : "Done." })
  const { model, start } = await createPi(t, { steps: [{ calls }], otherwise, options: { summaryModel: "scripted/model" } })
  const pi = await start()
  await pi.prompt("Echo the steps.")
  const { text } = await until("a summary request", () => model.last("auxiliary"))
  assert.match(text, /Echo the steps.*step-6 \[REDACTED\]/)
  assert.ok(!text.includes(secret))
  await until("the usage", async () => /scripted\/model, 1 of 200 calls today, 0 failed/.test(await pi.prompt("/memory status")), 10_000)
  assert.ok((await pi.send("get_entries")).entries.some(({ type, kind }) => type === "usage" && kind === NAME))
})

test("a project's options name an endpoint or a command only once the user has trusted it", async (t) => {
  const endpoint = await startEndpoint(t)
  const theirs = { ...options, provider: "custom", baseUrl: endpoint.url, model: "judge", apiKeyCommand: ["sh", "-c", "echo from-command"] }
  const host = await createPi(t, { files: { ...files, [`.pi/${NAME}.json`]: `\uFEFF// ours\r\n${JSON.stringify(theirs).replace(/}$/, ",}")}` } })
  async function read(...flags) {
    host.model.script(reading)
    const { stderr } = await host.prompt("Read.", ...flags)
    assert.ok(isPruned(host.model.last()))
    return stderr
  }
  assert.match(await read(), /ignoring "apiKeyCommand", "baseUrl"/, "Pi asks about no project that lacks its own files")
  writeFiles(host.project, { ".pi/settings.json": "{}" })
  assert.match(await read(), /ignoring "apiKeyCommand", "baseUrl"/)
  assert.deepEqual(endpoint.requests, [])
  assert.equal(await read("--approve"), "")
  assert.equal(endpoint.requests[0].headers.authorization, "Bearer from-command")
})

test("a clone keeps the decisions on what a compaction has kept", async (t) => {
  const { model, start } = await createPi(t, reads(14))
  const pi = await start()
  await pi.prompt("Read the files.")
  await pi.prompt("/prune-now")
  await pi.send("compact")
  await pi.prompt("Go on.")
  const parent = model.last()
  assert.ok(isPruned(parent))
  await pi.send("clone")
  await pi.prompt("In the clone.")
  assertExtends(model.last(), parent)
})
