// `run claude` and `run codex` with the real programs. It needs Linux, for a network namespace.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { test } from "node:test"
import { AGENTS_PATH, BINARY, asCached, goOffline, startProvider } from "./harness/agents.mjs"
import { createSandbox, run, temporaryFolder, writeFiles } from "./harness/sandbox.mjs"

if (process.platform !== "linux") process.exit()
goOffline()

const READS = 45, KEY = "dummy-credential-4711", SERVER = "mcp__fast_compaction"
// Another conversation would get the password masked.
const fileText = (n) => `DB_PASSWORD=hunter${n}x9Kq2mZ7\n` + Array.from({ length: 250 }, (_, i) => `part ${n} has a line ${i} that says "little" é\n`).join("")
const files = Object.fromEntries(Array.from({ length: 2 * READS }, (_, n) => [`part${n}.txt`, fileText(n)]))

const textOf = (value) => (typeof value === "string" ? value : value.map(({ text }) => text).join("\n"))
const listOf = ({ body }) => body.messages ?? body.input

const claude = {
  agent: "claude",
  host: "claude-code",
  env: { ANTHROPIC_API_KEY: KEY, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1" },
  settings: (url) => ({ ".claude/settings.json": JSON.stringify({ env: { ANTHROPIC_BASE_URL: `${url}/gateway` } }) }),
  start: (prompt) => [prompt, "-p", "--allowedTools", "Agent", "--permission-mode", "manual"],
  resume: (prompt) => [...claude.start(prompt), "--continue"],
  session: ({ headers }) => [headers["x-claude-code-session-id"], headers["x-claude-code-agent-id"]].filter(Boolean).join(":"),
  kind: ({ headers }) => headers["x-claude-code-request-class"],
  read: (path) => ({ name: "Read", input: { file_path: path } }),
  recall: (input) => ({ name: `${SERVER}__recall`, input }),
  result: (request) => textOf(listOf(request).flatMap(({ content }) => content).findLast(({ type }) => type === "tool_result").content),
  *delegate() {
    yield { call: { name: "Agent", input: { description: "Read", prompt: "Read the other parts.", subagent_type: "general-purpose" } } }
  },
  full: 380_000,
}

const codexBase = {
  agent: "codex",
  host: "codex",
  env: { CODEX_API_KEY: KEY },
  start: (prompt) => ["exec", "-c", "analytics.enabled=false", prompt],
  resume: (prompt) => ["exec", "resume", "--last", "-c", "analytics.enabled=false", prompt],
  session: ({ headers }) => headers["thread-id"],
  kind: ({ headers }) => JSON.parse(headers["x-codex-turn-metadata"]).request_kind,
  result: (request) => textOf(listOf(request).findLast(({ type }) => type.endsWith("_output")).output),
  full: 260_000,
}

// The built-in provider, which tries a WebSocket first and compacts on the server.
const codexExec = {
  ...codexBase,
  settings: (url) => ({ ".codex/config.toml": `openai_base_url = "${url}/gateway"\n` }),
  read: (path) => ({ name: "exec", input: `text(await tools.exec_command(${JSON.stringify({ cmd: `cat ${path}` })}))` }),
  recall: (input) => ({ name: "exec", input: `text((await tools.${SERVER}__recall(${JSON.stringify(input)})).content[0].text)` }),
  *delegate(finished) {
    yield { call: { namespace: "collaboration", name: "spawn_agent", input: { task_name: "reader", message: "Read the other parts.", fork_turns: "none" } } }
    while (!finished()) yield { call: { namespace: "collaboration", name: "wait_agent", input: {} } }
  },
}

const codexPlain = {
  ...codexBase,
  settings: (url) => ({
    ".codex/config.toml": `model = "gpt-5.5"\nmodel_provider = "mine"\n[model_providers.mine]\nname = "Mine"\nbase_url = "${url}/gateway"\nenv_key = "CODEX_API_KEY"\n`,
  }),
  read: (path) => ({ name: "exec_command", input: { cmd: `cat ${path}` } }),
  recall: (input) => ({ namespace: SERVER, name: "recall", input }),
}

/** A sandbox in which each conversation is answered by the next of the scripts: generators that are sent each request. */
async function setUp(t, dialect, scripts) {
  const running = new Map()
  const provider = await startProvider(t, (request) => {
    assert.match(request.path, /^\/gateway\//)
    assert.ok(`${request.headers["x-api-key"]} ${request.headers.authorization}`.includes(KEY))
    if (dialect.kind(request) === "compaction") return { text: "<summary>The parts were read.</summary>" }
    if (dialect.kind(request) === "auxiliary") return { text: "A title" }
    const session = dialect.session(request)
    if (!running.has(session)) running.set(session, scripts.shift()())
    return running.get(session).next(request).value
  })
  const box = await createSandbox({ files, env: dialect.env })
  box.env.PATH = `${AGENTS_PATH}:${box.env.PATH}`
  writeFiles(box.home, dialect.settings(provider.url))
  const ours = (args, env) => run(BINARY, args, { cwd: box.project, env: { ...box.env, ...env } })
  async function agent(args, program = (all) => ours(["run", dialect.agent, "--", ...all])) {
    const outcome = await program(args).catch((failure) => (provider.failures.push(failure), failure))
    if (provider.failures.length > 0) throw provider.failures[0]
    return outcome
  }
  const bare = (args) => agent(args, (all) => run(dialect.agent, all, { cwd: box.project, env: { ...box.env, CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1" } }))
  return { ...box, ...provider, ours, agent, bare, sessions: () => [...running.keys()] }
}

async function page(t, { env }, path) {
  const server = spawn(BINARY, ["ui", "--no-open"], { env })
  t.after(() => server.kill())
  const [address] = await once(server.stdout, "data")
  return (await fetch(String(address).trim() + path)).json()
}

function query(state, sql) {
  const db = new DatabaseSync(join(state, "archive.db"), { readOnly: true })
  const rows = db.prepare(sql).all()
  db.close()
  return rows.map((row) => Object.values(row).join(" "))
}

const IMPORT = ["import", "--full-transcript", "--include-temp-cwd", "--include-trivial"]
const RECORDS = "SELECT session, kind, count(*), count(seq) FROM records JOIN conversations c ON c.id = conversation WHERE kind IN ('user', 'assistant', 'tool') GROUP BY 1, 2"

for (const [name, dialect] of Object.entries({ "Claude Code": claude, "Codex with exec": codexExec, "Codex with plain tools": codexPlain })) {
  test(`${name} is pruned, and recalls, through a resume, a subagent and a compaction`, async (t) => {
    const recalled = []
    function* readAll(first) {
      const originals = []
      let request
      for (let n = first; n < first + READS; n++) {
        request = yield { call: dialect.read(join(box.project, `part${n}.txt`)) }
        originals.push(dialect.result(request))
        assert.match(originals.at(-1), new RegExp(`hunter${n}x`))
      }
      assert.ok(request.raw.length < originals.join("").length, "it is pruned")
      return { originals, request }
    }
    // Gets back a result that the request lacks, by the id in its marker.
    function* recall({ originals, request }) {
      const [, list] = request.raw.match(/recall id=(\w{10}) lists them/)
      const [, n, id] = dialect.result(yield { call: dialect.recall({ id: list }) }).match(/part(\d+)\.txt.*recall id=(\w{10})/)
      assert.ok(!request.raw.includes(`part ${n} has a line 77 `))
      assert.ok(dialect.result(yield { call: dialect.recall({ id }) }).endsWith(`Result:\n${originals[n % READS]}`))
      recalled.push(id)
    }
    let delegated = false
    function* main() {
      const read = yield* readAll(0)
      yield* recall(read)
      yield { text: "All parts are read." }
      yield { text: "They still are." } // a new turn is the time for another prune
      yield* recall(read)
      assert.match(dialect.result(yield { call: dialect.recall({ query: "hunter7x" }) }), /DB_PASSWORD=hunter7x9Kq2mZ7/)
      if (dialect.delegate) yield* dialect.delegate(() => delegated)
      yield { call: dialect.read(join(box.project, "part44.txt")), tokens: dialect.full }
      yield* recall(read)
      yield { text: "The walrus has the last word." }
    }
    function* subagent() {
      yield* recall(yield* readAll(READS))
      delegated = true
      yield { text: "The other parts are read." }
    }
    const box = await setUp(t, dialect, [main, subagent])
    const settings = () => Object.keys(dialect.settings("")).map((path) => readFileSync(join(box.home, path), "utf8"))
    const before = settings()

    assert.match((await box.agent(dialect.start("Read the parts."))).stdout, /All parts are read/)
    await box.agent(dialect.resume("Are they?"))
    const count = box.requests.length
    assert.match((await box.agent(dialect.resume("Once more."))).stdout, /walrus/)
    assert.equal(recalled.length, dialect.delegate ? 4 : 3)
    assert.deepEqual(settings(), before)

    const [last, resumed] = box.requests.slice(count - 1)
    const cached = ({ body }, messages) => asCached([body.system, body.instructions, body.tools, messages])
    assert.equal(cached(resumed, listOf(resumed).slice(0, listOf(last).length)), cached(last, listOf(last)))
    const compactions = box.requests.filter((request) => dialect.kind(request) === "compaction")
    assert.ok(compactions.length > 0 && compactions.every(({ raw }) => raw.includes("lists them")), "the compaction is pruned too")
    assert.match(box.requests.at(-1).raw, /<history-view/)

    assert.deepEqual(new Set(box.ledger().map(({ session }) => session)), new Set(box.sessions()))
    assert.ok(box.ledger().some(({ cacheRead }) => cacheRead > 0))
    assert.match((await box.ours(["stats"])).stdout, /\$\d/)
    assert.match((await box.ours(["search", "walrus"])).stdout, /last word/)
    assert.equal((await run("grep", ["-rl", KEY, box.state]).catch((none) => none)).stdout, "")

    const { rows } = await page(t, box, `api/conversation?session=${box.sessions()[0]}`)
    assert.ok(rows.some(({ action }) => action === "drop") && rows.some(({ prunes }) => prunes), "the page shows the prunes")

    const stored = query(box.state, RECORDS)
    assert.deepEqual(query(box.state, "SELECT DISTINCT host FROM conversations"), [dialect.host])
    await box.ours(IMPORT)
    assert.deepEqual(query(box.state, RECORDS), stored, "an import adds nothing")
    const apart = temporaryFolder()
    await box.ours(IMPORT, { FAST_OPENCODE_COMPACTION_STATE_DIR: apart })
    assert.deepEqual(query(apart, RECORDS), stored, "an import alone stores the same")
  })

  for (const compacted of [false, true]) {
    test(`${name}: what was imported${compacted ? " after a compaction" : ""} is not stored again by the proxy`, async (t) => {
      function* main() {
        for (let n = 0; n < 4; n++) yield { text: `Part ${n}.`, call: dialect.read(join(box.project, `part${n}.txt`)), ...(compacted && n === 2 && { tokens: dialect.full }) }
        yield { text: "Read." }
        yield { call: dialect.read(join(box.project, "part9.txt")) }
        yield { text: "Done." }
      }
      const box = await setUp(t, dialect, [main])
      await box.bare(dialect.start("Read the parts."))
      await box.ours(IMPORT)
      await box.agent(dialect.resume("Once more."))
      const [session] = box.sessions()
      assert.deepEqual(query(box.state, RECORDS), [`${session} assistant 6 6`, `${session} tool 5 5`, `${session} user 2 2`])
    })
  }
}

test("Claude Code keeps the user's own settings, servers and permissions", async (t) => {
  function* main() {
    const request = yield { call: { name: "mcp__own__save_note", input: { text: "Tabs, not spaces." } } }
    assert.match(claude.result(request), /Saved/)
    assert.match(request.body.model, /sonnet/)
    assert.match(claude.result(yield { call: claude.recall({ query: "tabs", scope: "project" }) }), /not spaces/)
    yield { text: "Done." }
  }
  const box = await setUp(t, { ...claude, settings: () => ({}) }, [main])
  writeFiles(box.home, { "own.json": JSON.stringify({ model: "sonnet", env: { ANTHROPIC_BASE_URL: `${box.url}/gateway` } }) })
  const servers = JSON.stringify({ mcpServers: { own: { command: BINARY, args: ["mcp"], alwaysLoad: true } } })
  await box.agent([...claude.start("Save it."), "--settings", join(box.home, "own.json"), "--mcp-config", servers, "--allowedTools", "mcp__own__save_note"])
  assert.deepEqual(query(box.state, "SELECT count(*) FROM requests"), ["3"])
})

test("Codex goes to its profile's provider, and takes a login's compressed requests there", async (t) => {
  function* main() {
    yield { text: "Done." }
  }
  const box = await setUp(t, { ...codexExec, env: {} }, [main])
  const claims = { "https://api.openai.com/auth": { chatgpt_account_id: "a", chatgpt_plan_type: "plus" }, exp: 4e9 }
  const token = `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.${KEY}`
  const tokens = { id_token: token, access_token: token, refresh_token: "dummy", account_id: "a" }
  cpSync(join(box.home, ".codex/config.toml"), join(box.home, ".codex/work.config.toml"))
  writeFiles(box.home, {
    ".codex/config.toml": `openai_base_url = "${box.url}/wrong"\nchatgpt_base_url = "${box.url}/account"\n`,
    ".codex/auth.json": JSON.stringify({ auth_mode: "chatgpt", tokens, last_refresh: new Date().toISOString() }),
  })
  await box.agent([...codexExec.start("Hello."), "--profile", "work"])
  assert.match(box.requests[0].raw, /marker stands for/)
})
