// The SDK in this process, with the real sidecar.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { chmodSync, readFileSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { createAnthropic } from "@ai-sdk/anthropic"
import { convertToModelMessages, generateText, jsonSchema, Output, readUIMessageStream, stepCountIs, streamText, tool, wrapLanguageModel } from "ai"
import OpenAI from "openai"
import { middleware, open } from "../sdk/index.js"
import { DEADLINE_MS, Sidecar } from "../sidecar.js"
import { call, idIn, isPruned, lastResult, reads, startModel } from "./harness/model.mjs"
import { ROOT, temporaryFolder, until, writeFiles } from "./harness/sandbox.mjs"
import { BINARY, sidecars } from "./harness/shim.mjs"

const { files, steps } = reads(40)
const MARK = { cache_control: { type: "ephemeral" } }

function isolate(binary = BINARY) {
  const state = temporaryFolder()
  for (const key of Object.keys(process.env)) if (key.endsWith("_API_KEY")) delete process.env[key]
  Object.assign(process.env, { HOME: state, FAST_OPENCODE_COMPACTION_STATE_DIR: state, FAST_OPENCODE_COMPACTION_BIN: binary, XDG_DATA_HOME: state, XDG_CONFIG_HOME: state })
  return temporaryFolder()
}

async function start(t, { directory = isolate(), ...settings } = {}) {
  const notices = []
  const compaction = await open({ directory, onNotice: ({ message, quiet }) => quiet || notices.push(message), ...settings })
  t.after(compaction.close)
  return { ...compaction, directory, notices }
}

/** A turn in Anthropic's shape that reads the first files. */
const history = (count) => [{ role: "user", content: "Read the files." }, ...Object.entries(files).slice(0, count).flatMap(([path, content], n) => [
  { role: "assistant", content: [{ type: "thinking", thinking: "Next.", signature: "x" }, { type: "tool_use", id: `c${n}`, name: "read", input: { path } }] },
  { role: "user", content: [{ type: "tool_result", tool_use_id: `c${n}`, content }] },
])]

function marked(messages) {
  const { role, content } = messages.at(-1)
  return messages.with(messages.length - 1, { role, content: [{ ...(Array.isArray(content) ? content[0] : { type: "text", text: content }), ...MARK }] })
}

const prepare = (sdk, messages, session = "s") =>
  sdk.prepare({ session, format: "anthropic", request: { model: "claude-opus-5-5", system: "Be brief.", unknown: { a: 1 }, messages } })
const unmarked = (value) => JSON.stringify(value, (key, item) => (key === "cache_control" ? undefined : item))

test("prepare changes nothing of the caller's, and a restart extends its request", async (t) => {
  const sdk = await start(t)
  const messages = marked(history(39))
  const copy = structuredClone(messages)
  const first = await prepare(sdk, messages)
  assert.deepEqual(messages, copy)
  assert.ok(JSON.stringify(first).length < JSON.stringify(messages).length / 2)
  assert.deepEqual([first.unknown, first.system[0].text, first.system.length, first.tools.map(({ name }) => name)], [{ a: 1 }, "Be brief.", 2, ["recall"]])
  assert.equal(first.messages.at(-1), messages.at(-1))
  await sdk.close()

  const second = await prepare(await start(t, sdk), marked(history(40)))
  assert.equal(unmarked({ ...second, messages: second.messages.slice(0, -2) }), unmarked(first))
  assert.deepEqual(sdk.notices, [])
})

test("without a sidecar the view, our text and the tool stay, though the mark has moved", async (t) => {
  const link = join(temporaryFolder(), "sidecar")
  symlinkSync(BINARY, link)
  const sdk = await start(t, { directory: isolate(link), options: { memory: "always" } })
  const turn = [...history(20), { role: "assistant", content: "Read." }, { role: "user", content: "Again." }]
  const first = await prepare(sdk, marked(turn))
  assert.equal(first.messages.length, 2)
  assert.match(first.messages[0].content[0].text, /<history-view/)

  rmSync(link)
  process.kill(sidecars()[0].pid, "SIGKILL")
  const second = await prepare(sdk, marked([...turn, ...history(1).slice(1)]))
  assert.deepEqual([second.messages.length, second.messages[0], second.system, second.tools], [4, first.messages[0], first.system, first.tools])
  assert.match((await sdk.recall("s", { query: "file" })).text, /^Recall failed/)
})

test("a changed head and reported usage reach the sidecar, and a gateway's stale reasoning goes", async (t) => {
  const sdk = await start(t)
  const messages = [{ role: "system", content: "Be brief." }, { role: "user", content: "Read." }, ...Object.entries(files).flatMap(([path, content]) => [
    { role: "assistant", reasoning_details: [{ text: "Next.", signature: "x" }], tool_calls: [{ id: path, function: { name: "read", arguments: JSON.stringify({ path }) } }] },
    { role: "tool", tool_call_id: path, content },
  ])]
  const conversation = { session: "s", format: "openai-chat" }
  const send = (more) => sdk.prepare({ ...conversation, request: { model: "anthropic/claude-opus-5.5", messages, ...more } })
  const first = await send()
  assert.doesNotMatch(JSON.stringify(first), /reasoning_details/)
  assert.match(first.messages[0].content, /^Be brief\.\n\n.*recall/)
  assert.deepEqual(await send(), first)

  await sdk.report({ ...conversation, response: [{ usage: null }, { usage: { prompt_tokens: 54_321, prompt_tokens_details: { cached_tokens: 43_210 } } }] })
  const second = await send({ tools: [{ type: "function", function: { name: "read" } }] })
  assert.deepEqual([second.tools.map((given) => given.function.name), second.messages], [["read", "recall"], first.messages])
  await sdk.close()
  assert.match(readFileSync(join(process.env.FAST_OPENCODE_COMPACTION_STATE_DIR, "ledger.jsonl"), "utf8"), /:43210\b/)
})

test("bad input gets a clear answer, and a binary that fails passes requests through", async (t) => {
  const sdk = await start(t)
  await assert.rejects(sdk.prepare({ session: "s", format: "gemini", request: { messages: [] } }), /Unknown format "gemini"/)
  await assert.rejects(sdk.prepare({ format: "anthropic", request: { messages: [] } }), /session/)
  await assert.rejects(sdk.prepare({ session: "s", format: "anthropic", request: {} }), /no messages/)
  await assert.rejects(sdk.enqueue({ session: "s" }), /needs a session and an id/)
  await assert.rejects(sdk.search(""), /query/)
  for (const session of ["", null, 7, "half \ud800"]) {
    for (const attempt of [sdk.search("a", { session }), sdk.jobs(session), sdk.enqueue({ session, id: "1" }), prepare(sdk, history(1), session)]) await assert.rejects(attempt, /well-formed/)
    assert.throws(() => middleware(sdk, { session }), /well-formed/)
  }
  await assert.rejects(sdk.work(() => {}, { limit: 0 }), /limit/)
  assert.match((await sdk.recall("s", "{broken")).text, /^Recall failed/)
  await assert.rejects((await start(t, { options: { archive: false } })).enqueue({ session: "s", id: "1" }), /"archive": false/)

  const folder = temporaryFolder()
  writeFiles(folder, { broken: "#!/bin/sh\nexit 1\n" })
  chmodSync(join(folder, "broken"), 0o755)
  const broken = await start(t, { directory: isolate(join(folder, "broken")) })
  assert.deepEqual((await prepare(broken, history(2))).messages, history(2))
  assert.match(broken.notices[0], /stopped/)

  await sdk.close()
  for (const attempt of [prepare(sdk, history(1)), sdk.work(() => {})]) await assert.rejects(attempt, /closed/)
})

test("conversations stay apart unless shared, and so do applications that use the same session", async (t) => {
  const sdk = await start(t)
  await sdk.note("Answer in Dutch.", { name: "language", pinned: true })
  assert.match((await prepare(sdk, [{ role: "user", content: "My project is Aurora." }], "ann")).system[1].text, /Answer in Dutch/)
  await prepare(sdk, history(1), "bob")
  assert.deepEqual((await sdk.search("Aurora")).map(({ session }) => session), ["ann"])
  const [{ id }] = await sdk.search("Aurora", { session: "ann" })
  for (const input of [{ id }, { query: "Aurora", scope: "project" }]) {
    assert.doesNotMatch((await sdk.recall("bob", input)).text, /is Aurora/)
    assert.match((await (await start(t, { directory: sdk.directory, shared: true })).recall("bob", input)).text, /is Aurora/)
  }

  const other = await start(t, { directory: temporaryFolder() })
  await prepare(other, [{ role: "user", content: "My project is Borealis." }], "ann")
  assert.deepEqual((await other.search("project")).map(({ session, lines }) => [session, ...lines]), [["ann", "My project is Borealis."]])
  assert.doesNotMatch((await other.recall("ann", { id })).text, /is Aurora/)
  assert.match((await sdk.recall("ann", { id })).text, /is Aurora/)

  assert.deepEqual((await sdk.notes()).map(({ name }) => name), ["language"])
  await sdk.removeNote("language")
  assert.deepEqual(await sdk.notes(), [])
})

test("a tool of the application's own that is named recall holds pruning back", async (t) => {
  const sdk = await start(t)
  const send = (session, tools) => sdk.prepare({ session, format: "anthropic", request: { model: "claude-opus-5-5", tools, messages: history(40) } })
  const own = [{ name: "recall", description: "Takes a product off the market." }]
  const held = await send("own", own)
  assert.deepEqual(held.tools, own)
  assert.doesNotMatch(JSON.stringify(held.messages), /recall id=/)
  await until("the notice", () => sdk.notices.some((notice) => notice.includes("leave its name free")))
  const { tools } = await prepare(sdk, history(1))
  assert.match(JSON.stringify((await send("ours", tools)).messages), /recall id=/)
})

test("applications that start the same session at once keep their own", async (t) => {
  const apps = { alpha: await start(t), beta: await start(t, { directory: temporaryFolder() }) }
  for (const session of "abcdefgh") {
    await Promise.all(Object.entries(apps).map(([name, app]) => prepare(app, [{ role: "user", content: `secret ${name}` }], session)))
    for (const [name, app] of Object.entries(apps)) assert.deepEqual((await app.recall(session, { query: "secret" })).text.match(/alpha|beta/g), [name])
  }
})

test("the official client can parse a prepared request's reply, and recall takes strict input", async (t) => {
  const [sdk, scripted] = [await start(t), await startModel(t)]
  scripted.script([call("recall", { id: null, query: "Aurora", scope: null, around: null, offset: null })])
  const request = { model: "gpt-5.5", messages: [{ role: "user", content: "It is Aurora." }], response_format: { type: "json_schema", json_schema: { name: "a", schema: {} } } }
  const { choices } = await new OpenAI({ baseURL: scripted.url, apiKey: "none" }).chat.completions.parse(await sdk.prepare({ session: "s", format: "openai-chat", request }))
  assert.match((await sdk.recall("s", choices[0].message.tool_calls[0].function.parsed_arguments)).text, /It is Aurora/)
})

test("the middleware tries again without thinking that the provider refuses", async (t) => {
  const [sdk, scripted] = [await start(t), await startModel(t)]
  scripted.script([{ ...steps[0], reasoning: "Stale." }, { status: 400, error: { type: "invalid_request_error", message: "Invalid `signature` in `thinking` block" } }])
  await generateText({ ...agent(sdk, scripted), prompt: "Read." })
  assert.deepEqual(scripted.requests().map(({ text }) => text.includes("Stale.")), [false, true, false])
})

function agent(sdk, scripted) {
  const model = createAnthropic({ baseURL: scripted.url, apiKey: "none" })("claude-opus-5-5")
  const read = tool({
    inputSchema: jsonSchema({ type: "object" }),
    execute: async ({ path }) => path,
    toModelOutput: ({ output }) => (files[output] ? { type: "json", value: { content: files[output] } }
      : { type: "content", value: [{ type: "text", text: "a picture" }, { type: "file", mediaType: "image/png", data: { type: "data", data: new Uint8Array([1, 2, 3]) } }] }),
  })
  return { model: wrapLanguageModel({ model, middleware: middleware(sdk, { session: "s" }) }), tools: { read }, stopWhen: stepCountIs(100) }
}

for (const run of [generateText, streamText])
  test(`with ${run.name}, recalls stay in the history, and each request extends the last`, async (t) => {
    const [pruning, scripted] = [await start(t), await startModel(t)]
    const messages = []
    async function turn(sdk, content) {
      messages.push({ role: "user", content })
      const result = await run({ ...agent(sdk, scripted), messages })
      messages.push(...(await result.responseMessages))
      return result
    }
    scripted.script([call("read", { path: "logo.png" }), ...steps])
    await turn(pruning, "Read the files.")
    await pruning.close()

    const sdk = await start(t, { directory: pruning.directory, options: { thresholdTokens: 1_000_000 } }) // so that no new prune comes between
    scripted.script([
      { reasoning: "Where?", text: "Looking.", ...call("recall", { query: "a picture" }) },
      (request) => ({ reasoning: "Both.", calls: [{ name: "recall", input: { id: idIn(lastResult(request)) } }, ...steps[0].calls] }),
      call("recall", { query: "file3.txt line 77 " }), { reasoning: "Found.", text: "Read." },
    ])
    const result = await turn(sdk, "Look back.")
    assert.deepEqual([await result.text, (await result.totalUsage).outputTokens], ["Read.", 4 * 20])
    await turn(sdk, "Thanks.")

    const requests = scripted.requests().slice(41)
    assert.ok(requests.length === 6 && isPruned(requests[0]))
    assert.match(JSON.stringify(requests[3].body.messages.at(-1)), /"data":"AQID"/)
    for (const [index, { body }] of requests.slice(1).entries()) {
      const last = requests[index].body
      assert.equal(JSON.stringify({ ...body, messages: body.messages.slice(0, last.messages.length) }), JSON.stringify(last))
    }
    assert.deepEqual(sdk.notices, [])
  })

for (const run of [generateText, streamText])
  test(`with ${run.name}, words that lead into a recall do not spoil structured output`, async (t) => {
    const [sdk, scripted] = [await start(t), await startModel(t)]
    scripted.script([{ text: "Looking.", ...call("recall", { query: "Count" }) }, { text: '{"count":1}' }])
    const result = await run({ model: agent(sdk, scripted).model, prompt: "Count.", output: Output.object({ schema: jsonSchema({ type: "object", properties: { count: { type: "number" } } }) }) })
    assert.deepEqual(await result.output, { count: 1 })
  })

test("a chat's stored messages give the steps that the model took", async (t) => {
  const [sdk, scripted] = [await start(t), await startModel(t)]
  const recall = (query) => ({ name: "recall", input: { query } })
  scripted.script([{ calls: [recall("a"), recall("b")] }, { calls: [recall("c"), { name: "read", input: { path: "file1.txt" } }] }])
  const stored = []
  for (const text of ["Look.", "Thanks."]) {
    stored.push({ role: "user", parts: [{ type: "text", text }] })
    const settings = agent(sdk, scripted)
    const stream = streamText({ ...settings, messages: await convertToModelMessages(stored, settings) }).toUIMessageStream()
    stored.push((await Array.fromAsync(readUIMessageStream({ stream }))).at(-1))
  }
  const [, , before, after] = scripted.requests().map(({ body }) => body.messages)
  assert.deepEqual(after.slice(0, before.length), before)
})

test("cancelling the middleware's stream cancels the provider's", async (t) => {
  const cancelled = Promise.withResolvers()
  const model = { specificationVersion: "v4", provider: "p", modelId: "m", doStream: async () => ({ stream: new ReadableStream({ cancel: cancelled.resolve }) }) }
  const { stream } = await wrapLanguageModel({ model, middleware: middleware(await start(t), { session: "s" }) }).doStream({ prompt: [{ role: "user", content: [] }] })
  await stream.cancel("enough")
  assert.equal(await cancelled.promise, "enough")
})

const states = async (sdk) => (await sdk.jobs("s")).map(({ state }) => state).join(" ")
const reach = (sdk, wanted) => until(wanted, async () => (await states(sdk)) === wanted, 20_000)

test("the queue runs each request once and in order, and cancels", async (t) => {
  const sdk = await start(t)
  for (const id of ["slow", "unwanted", "slow", "bad", "good"]) await sdk.enqueue({ session: "s", id, input: { text: id } })
  const [seen, stop] = [[], new AbortController()]
  const working = sdk.work(async ({ id, input }, signal) => {
    seen.push(id)
    if (id === "slow") await once(signal, "abort")
    if (id === "bad") throw new Error("no luck")
    return [input.text]
  }, { signal: stop.signal })
  await reach(sdk, "running waiting waiting waiting")
  for (const id of ["unwanted", "slow"]) await sdk.cancel("s", id)
  await reach(sdk, "cancelled cancelled failed done")
  assert.deepEqual(await sdk.enqueue({ session: "s", id: "good", input: { text: "good" } }), { session: "s", id: "good", state: "done", input: { text: "good" }, output: ["good"] })
  stop.abort()
  await working
  assert.deepEqual(seen, ["slow", "bad", "good"])
})

test("requests that are queued without waiting keep their order, and anything may be thrown", async (t) => {
  const sdk = await start(t)
  const ids = Array.from({ length: 30 }, (_, n) => `${n}`)
  await Promise.all([...ids.map((id) => sdk.enqueue({ session: "s", id, input: { a: 1, b: 2 } })), sdk.cancel("s", "29")])
  await sdk.enqueue({ session: "s", id: "0", input: { b: 2, a: 1 } })
  const seen = []
  void sdk.work(({ id }) => Promise.reject(Object.assign(Object.create(null), { code: seen.push(id) })))
  await reach(sdk, `${"failed ".repeat(29)}cancelled`)
  assert.deepEqual(seen, ids.slice(0, -1))
  assert.match((await sdk.jobs("s"))[0].error, /code: 1/)
})

test("an application that blocks its own event loop keeps its sidecar and its running requests", async (t) => {
  const sdk = await start(t)
  for (const session of "srqpo") await sdk.enqueue({ session, id: "1" })
  let running = 0
  void sdk.work((_, signal) => ++running && once(signal, "abort"), { limit: Infinity })
  await until("every session", () => running === 5)
  const pending = prepare(sdk, history(1))
  await new Promise(setImmediate)
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, DEADLINE_MS + 200)
  assert.equal((await pending).tools[0].name, "recall")
  assert.deepEqual([await states(sdk), sdk.notices], ["running", []])
})

test("a sidecar that is slow under many calls at once is not taken for frozen", async (t) => {
  const folder = temporaryFolder()
  writeFiles(folder, { slow: `#!/bin/sh\nsleep 1\nexec "${BINARY}" "$@"\n` })
  chmodSync(join(folder, "slow"), 0o755)
  isolate()
  const sidecar = new Sidecar(join(folder, "slow"), {}, () => {})
  t.after(() => sidecar.close())
  const errors = await Promise.all(Array.from({ length: 3000 }, () => sidecar.call("system", {}, { deadline: 100 }).catch(({ message }) => message)))
  assert.deepEqual([...new Set(errors)], ["configure must be called first, and only once"])
})

test("after a kill of the application or its sidecar, the running request is interrupted and the rest go on", async (t) => {
  const sdk = await start(t)
  for (const id of ["1", "2", "3"]) await sdk.enqueue({ session: "s", id, input: id })
  const program = `const sdk = await (await import(process.argv[1])).open(); await sdk.work(() => new Promise(() => console.log("running")))`
  const app = spawn(process.execPath, ["--input-type=module", "-e", program, join(ROOT, "shim/sdk/index.js")], { cwd: sdk.directory })
  t.after(() => app.kill())
  await once(app.stdout, "data")
  assert.equal(await states(sdk), "running waiting waiting")
  app.kill("SIGKILL")

  const events = []
  void sdk.work(async ({ id }, signal) => {
    events.push(`start ${id}`)
    if (id === "2") {
      process.kill(sidecars()[0].pid, "SIGKILL")
      await once(signal, "abort")
      await reach(sdk, "interrupted interrupted waiting")
    }
    events.push(`end ${id}`)
  }, { onInterrupted: ({ id }) => events.push(`interrupted ${id}`) })
  await until("the last request", () => events.includes("end 3"))
  await reach(sdk, "interrupted interrupted done")
  assert.deepEqual(events, ["interrupted 1", "start 2", "end 2", "interrupted 2", "start 3", "end 3"])
})

test("the plugins' commands steer a conversation, after a restart too", async (t) => {
  const first = await start(t)
  const sent = async (sdk) => JSON.stringify(await prepare(sdk, history(40)))
  const whole = JSON.stringify(files["file7.txt"]).slice(0, -1)
  assert.ok(!(await sent(first)).includes(whole))
  await first.close()
  const second = await start(t, { directory: first.directory })
  assert.match(await second.command("s", "prune-pin", "file7.txt"), /^Pinned "file7.txt"/)
  assert.ok((await sent(second)).includes(whole))
  await assert.rejects(second.command("s", "prune-all"), /unknown command "prune-all"/)
})
