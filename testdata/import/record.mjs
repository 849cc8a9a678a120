// Has the real programs write the fixtures again, against the scripted model:
//
//   npm install --prefix DIR opencode-ai@1.18.33
//   OPENCODE_1=DIR/node_modules/opencode-linux-x64/bin/opencode node_modules/.bin/node testdata/import/record.mjs
//
// Each program holds the same conversation. Afterwards the sandbox's path becomes /home/user, and the tables that hold
// no conversation are emptied.
import assert from "node:assert/strict"
import { globSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { hostname } from "node:os"
import { basename, dirname, join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { test } from "node:test"
import { call, startModel } from "../../shim/test/harness/model.mjs"
import { createOpenCode } from "../../shim/test/harness/opencode.mjs"
import { createPi } from "../../shim/test/harness/pi.mjs"
import { createSandbox, ROOT, run, writeFiles } from "../../shim/test/harness/sandbox.mjs"

const FILES = { "config.txt": "port = 6543\n", "notes.txt": "An attached note.\n" }
const PROMPTS = ["Which port does staging use?", "Thanks — 谢谢."]
const TABLES = ["migration", "project", "session", "message", "part", "session_v2", "session_message", "session_part"]

const steps = (key) => [
  { reasoning: "The answer is in a file.", text: "I will look.", calls: ["config.txt", "missing.txt"].map((path) => ({ name: "read", input: { [key]: path } })) },
  { text: "Staging uses port 6543." },
  { text: "You are welcome." },
]
const otherwise = ({ kind }) => ({ text: kind === "compaction" ? "## Objective\n- Scripted summary." : "Staging port" })

function check(name, content, { home }) {
  for (const mark of [basename(dirname(home)), ROOT, "127.0.0.1"]) assert.ok(!content.includes(mark), `${name} holds ${mark}`)
  assert.ok(!content.split(/[^\w.-]/).includes(hostname()), `${name} holds the host's name`)
}

function saveText(name, text, sandbox) {
  const clean = text.replaceAll(dirname(sandbox.home).slice(1), "home/user")
  check(name, clean, sandbox)
  writeFileSync(join(import.meta.dirname, name), clean)
}

function saveDatabase(name, sandbox) {
  const db = new DatabaseSync(join(sandbox.home, ".local", "share", "opencode", "opencode.db"), { enableForeignKeyConstraints: false })
  for (const { name: table } of db.prepare("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%'").all()) {
    if (!TABLES.includes(table)) db.exec(`DELETE FROM "${table}"`)
    for (const { name: column } of db.prepare("SELECT name FROM pragma_table_info(?)").all(table))
      db.prepare(`UPDATE "${table}" SET "${column}" = replace("${column}", :root, 'home/user') WHERE instr("${column}", :root)`).run({ root: dirname(sandbox.home).slice(1) })
  }
  const path = join(import.meta.dirname, name)
  rmSync(path, { force: true })
  db.exec("PRAGMA page_size = 512")
  db.prepare("VACUUM INTO ?").run(path)
  db.close()
  check(name, readFileSync(path, "latin1"), sandbox)
}

test("OpenCode V2", async (t) => {
  const host = await createOpenCode(t, { plugins: [], files: FILES, steps: steps("path"), otherwise, protocol: "anthropic" })
  const server = await host.serve()
  const session = await server.createSession()
  await server.api("POST", `/session/${session.id}/prompt`, { text: PROMPTS[0], files: [{ uri: `file://${host.project}/notes.txt`, name: "notes.txt" }] })
  await server.api("POST", `/experimental/session/${session.id}/wait`)
  await session.compact()
  await session.prompt(PROMPTS[1])
  host.model.script([call("subagent", { agent: "general", description: "Look around", prompt: "List the files." })])
  await (await server.createSession()).prompt("Send a subagent.")
  await server.stop()
  saveText("opencode-2.json", (await host.cli("session", "export", "--standalone", session.id)).stdout, host)
  saveDatabase("opencode-2.db", host)
})

test("OpenCode 1.x", async (t) => {
  assert.ok(process.env.OPENCODE_1, "OPENCODE_1 must name the program")
  const model = await startModel(t, { otherwise })
  model.script(steps("filePath"))
  const off = ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"].map((what) => [`OPENCODE_DISABLE_${what}`, "1"])
  const sandbox = await createSandbox({ files: FILES, env: { ...Object.fromEntries(off), npm_config_offline: "true" } })
  writeFiles(sandbox.home, { ".config/opencode/opencode.json": JSON.stringify({
    model: "scripted/model",
    provider: { scripted: { npm: "@ai-sdk/openai-compatible", options: { baseURL: model.url, apiKey: "scripted" }, models: { model: {} } } },
  }) })
  const cli = (...args) => run(process.env.OPENCODE_1, args, { cwd: sandbox.project, env: sandbox.env })
  // It would quote an argument that holds a space.
  await cli("run", "--pure", ...PROMPTS[0].split(" "), "--file", "notes.txt")
  await cli("run", "--pure", "--continue", ...PROMPTS[1].split(" "))
  const [{ id }] = JSON.parse((await cli("session", "list", "--pure", "--format", "json")).stdout)
  saveText("opencode-1.json", (await cli("export", "--pure", id)).stdout, sandbox)
  saveDatabase("opencode-1.db", sandbox)
})

test("Pi", async (t) => {
  const host = await createPi(t, { packages: [], files: FILES, steps: steps("path"), otherwise, protocol: "anthropic", settings: { compaction: { keepRecentTokens: 1 } } })
  const pi = await host.start()
  await pi.prompt(PROMPTS[0])
  await pi.send("compact")
  await pi.prompt(PROMPTS[1])
  await pi.stop()
  // Pi's own instructions name the folder that it is installed in.
  const brief = (key, value) => (key === "sections" || key === "toolsAdded" ? undefined : value)
  const lines = readFileSync(globSync(join(host.home, ".pi/agent/sessions/*/*.jsonl"))[0], "utf8").trim().split("\n")
  saveText("pi.jsonl", lines.map((line) => `${JSON.stringify(JSON.parse(line), brief)}\n`).join(""), host)
})
