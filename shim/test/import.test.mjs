// The archive and the real hosts' own storage: take-in, capture on idle, import and commits.
import assert from "node:assert/strict"
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { call } from "./harness/model.mjs"
import { createOpenCode } from "./harness/opencode.mjs"
import { createPi } from "./harness/pi.mjs"
import { NAME, ROOT, run, until, writeFiles } from "./harness/sandbox.mjs"

const FACT = "The staging database listens on port 6543."
const PIXEL = Buffer.from("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==", "base64")

const command = async (host, ...args) => (await run(join(ROOT, "bin", NAME), args, { cwd: host.project, env: host.env })).stdout
const commit = (host, message) =>
  run("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", message], { cwd: host.project, env: host.env })
const found = async (host, text) => JSON.parse(await command(host, "search", "--json", "--literal", text))
const stored = (host, text) => until(`the archive to have "${text}"`, async () => (await found(host, text)).length > 0, 20_000)
const viewOf = ({ text }) => /<history-view.*<\/history-view>/.exec(text)?.[0] ?? ""

/** The archive's conversations, and its records in order, with those that have left the history first. */
async function contents(host) {
  const lines = (await command(host, "archive", "export", "-")).trim().split("\n").map((line) => JSON.parse(line))
  const rows = (name) => lines.filter(({ table }) => table === name).map(({ row }) => row)
  return { conversations: rows("conversations"), records: rows("records").toSorted((a, b) => a.seq - b.seq) }
}

function addPlugin(host, options) {
  const path = join(host.home, ".config", "opencode", "opencode.json")
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), plugins: [{ package: ROOT, options }] }))
}

test("a conversation captured live and then imported is one, with no record twice", async (t) => {
  const files = { "a.txt": "alpha", "pixel.png": PIXEL, "sub/AGENTS.md": "Indent with seven spaces.", "sub/b.txt": "beta" }
  const host = await createOpenCode(t, { files, protocol: "anthropic" })
  const server = await host.serve()
  const session = await server.createSession()
  const reads = ["a.txt", "missing.txt", "pixel.png", "sub/b.txt"].map((path) => ({ name: "read", input: { path } }))
  host.model.script([{ reasoning: "Think first.", text: "Reading.", calls: reads }, call("shell", { command: "echo \"é<\\t>\"; exit 3" }), { text: "First reply." }])
  await session.prompt(FACT)
  await stored(host, "First reply.")
  host.model.script([{ text: "Undone reply." }, { text: "Second reply." }, { text: "Last reply." }])
  await session.undo(await session.prompt("Undone prompt."))
  await session.prompt("Second prompt.")
  await session.compact()
  await session.prompt("Third prompt.")
  await stored(host, "Last reply.")

  const live = await contents(host)
  assert.match(await command(host, "import", "--project", ".", "--full-transcript"), /0 records added, 0 updated/)
  assert.match(await command(host, "import", "--project", "."), /0 records added, 0 updated/)
  await command(host, "hook", "--event", "idle", "--session", session.id, "--full-transcript")
  const imported = await contents(host)
  assert.deepEqual(imported.records, live.records)
  assert.deepEqual(imported.conversations.map(({ session: id, title, model }) => [id, title, model]), [[session.id, "Done.", "scripted/model"]])
  const history = imported.records.filter(({ seq }) => seq)
  assert.deepEqual(history.map(({ kind, text }) => (kind === "user" || kind === "assistant" ? text : kind)), [
    FACT, "reasoning", "Reading.", "tool", "tool", "tool", "tool", "context", "tool", "First reply.",
    "Second prompt.", "Second reply.", "checkpoint", "Third prompt.", "Last reply.",
  ])

  await t.test("the host's copy alone gives the same ids", async () => {
    const fresh = { ...host, env: { ...host.env, FAST_OPENCODE_COMPACTION_STATE_DIR: `${host.state}-fresh` } }
    await command(fresh, "import", "--project", ".", "--full-transcript")
    const ids = (records) => records.filter(({ kind }) => kind !== "checkpoint" && kind !== "context").map(({ ref, source }) => [ref, source])
    assert.deepEqual(ids((await contents(fresh)).records), ids(history))
  })

  await t.test("commits catch up when a conversation starts", async () => {
    await command(host, "import", "git")
    await commit(host, "Retire the wombat cluster")
    await (await server.createSession()).prompt("Hello.")
    await stored(host, "wombat")
  })

  await t.test("a deleted conversation leaves the archive", async () => {
    await session.delete()
    await until("its removal", async () => (await found(host, FACT)).length === 0)
  })
})

test("one project's keepDeleted holds while another project is open", async (t) => {
  const host = await createOpenCode(t, { files: { "opencode.json": JSON.stringify({ plugins: [{ package: ROOT, options: { keepDeleted: true } }] }) } })
  const server = await host.serve()
  writeFiles(host.home, { "other/a.txt": "" })
  const other = server.session((await server.api("POST", "/session", { location: { directory: join(host.home, "other") } })).id)
  const session = await server.createSession()
  await other.prompt("Elsewhere.")
  await session.prompt(FACT)
  await session.delete()
  await other.delete()
  await until("both deletions", async () => (await contents(host)).conversations.map(({ kept }) => kept).join() === "1", 20_000)
  await server.stop()
  assert.equal((await found(host, FACT)).length, 1)
})

test("the last reply of a single run is captured before the host exits", async (t) => {
  const host = await createOpenCode(t, { steps: [{ text: "The only reply." }] })
  await host.prompt("Hello.")
  await stored(host, "The only reply.")
})

test("a conversation from before the plugin is taken in, with what came before its compactions", async (t) => {
  const host = await createOpenCode(t, { plugins: [], files: { "a.txt": "retry_budget = 17" }, steps: [call("read", { path: "a.txt" })] })
  const first = await host.serve()
  const session = await first.createSession()
  for (const prompt of [FACT, "Go on."]) {
    await session.prompt(prompt)
    await session.compact()
  }
  await first.stop()
  const before = Date.now()

  for (const archive of [false, true]) {
    addPlugin(host, { archive })
    const server = await host.serve()
    host.model.script([call("recall", { query: "retry_budget" })])
    await server.session(session.id).prompt("Which port?")
    const [request, next] = host.model.requests().slice(-2)
    assert.ok(viewOf(request).includes(`user: ${FACT}`))
    assert.match(next.results.at(-1).text, /retry_budget = 17/)
    await server.stop()
    const { records } = await contents(host)
    assert.equal(records.length > 0, archive)
    if (archive) assert.deepEqual(records.filter(({ text, kind }) => kind === "user" && text === FACT).map(({ seq, time }) => [seq, time < before]), [[1, true]])
  }

  await t.test("unless it was forgotten", async () => {
    await command(host, "forget", session.id)
    host.model.script([{ text: "After forgetting." }])
    await (await host.serve()).session(session.id).prompt("And now?")
    await stored(host, "After forgetting.")
    assert.ok(!viewOf(host.model.last()).includes(FACT))
    assert.match(await command(host, "import", "--project", "."), /Skipped: 1 forgotten/)
    assert.ok(!(await contents(host)).records.some(({ kind, text }) => kind === "user" && text === FACT))
  })
})

test("Pi's conversations are taken in, captured and imported alike", async (t) => {
  const settings = { compaction: { keepRecentTokens: 1 } }
  const host = await createPi(t, { packages: [], settings, files: { "a.txt": "retry_budget = 17" }, steps: [call("read", { path: "a.txt" })] })
  const first = await host.start()
  await first.prompt(FACT)
  await first.prompt("Go on.")
  await first.send("compact")
  await first.stop()

  const pi = await host.start("--continue", "--extension", join(ROOT, "shim", "pi.ts"))
  host.model.script([call("read", { path: "a.txt" }), { text: "Last reply." }])
  await pi.prompt("Which port?")
  assert.ok(viewOf(host.model.last()).includes(`user: ${FACT}`))
  await stored(host, "Last reply.")

  const live = await contents(host)
  const sessions = join(host.home, ".pi", "agent", "sessions")
  assert.equal(readdirSync(sessions).length, 1)
  assert.match(await command(host, "import", "--source", sessions, "--project", ".", "--full-transcript"), /0 records added, 0 updated.\nUp to date: 1/)
  assert.deepEqual((await contents(host)).records, live.records)
  const spoken = live.records.filter(({ kind }) => kind === "user" || kind === "assistant").map(({ text }) => text)
  assert.deepEqual(spoken, [FACT, "Done.", "Go on.", "Done.", "Which port?", "Last reply."])
})
