// A team in the real OpenCode and the local page, with the real server on PostgreSQL.
import assert from "node:assert/strict"
import { execFileSync, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { call, idIn, lastResult } from "./harness/model.mjs"
import { createOpenCode } from "./harness/opencode.mjs"
import { launchBrowser, servePage } from "./harness/page.mjs"
import { createSandbox, ROOT, run, until, writeFiles } from "./harness/sandbox.mjs"
import { BINARY } from "./harness/shim.mjs"

const POSTGRES = join(ROOT, ".ci", "postgres")
const skip = !process.env.REQUIRE_POSTGRES && spawnSync(POSTGRES, ["check"]).status !== 0 && "no PostgreSQL with pgvector"

const cli = async ({ project, env }, ...args) => (await run(BINARY, args, { cwd: project, env })).stdout

function start(t, program, args, signal) {
  const child = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"] })
  const exited = once(child, "exit")
  let log = ""
  child.stderr.on("data", (chunk) => (log += chunk))
  const stop = () => (child.kill(signal), exited)
  t.after(stop)
  return { stop, logs: (pattern) => until(String(pattern), () => pattern.exec(log) ?? assert.equal(child.exitCode, null, log)) }
}

test("a note shared in one clone answers recall in another, and a shared project's messages go and leave by themselves", { skip }, async (t) => {
  const folder = mkdtempSync("/tmp/postgres-")
  const postgres = start(t, POSTGRES, ["run", folder], "SIGQUIT")
  t.after(() => rmSync(folder, { recursive: true, force: true }))
  await postgres.logs(/ready to accept/)
  const database = ["--database", `postgres:///postgres?user=postgres&host=${folder}`]
  const [author, host] = [await createSandbox(), await createOpenCode(t)]
  const adminKey = await cli(author, "team", "init", ...database)
  const server = start(t, BINARY, ["team", "serve", ...database, "--listen", "127.0.0.1:0"])
  const [, address] = await server.logs(/"address":"([^"]+)"/)
  const logIn = ({ env }, input) => execFileSync(BINARY, ["team", "login", "--no-keychain", "--server", `http://${address}`], { env, input })
  logIn(author, adminKey)
  logIn(host, await cli(author, "team", "key", "create", "--name", "member", "--role", "writer"))

  const git = ({ project, env }, ...args) => run("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: project, env })
  await git(author, "commit", "--allow-empty", "-m", "Begin")
  await git(host, "pull", author.project)
  await git(author, "remote", "add", "origin", "git@example.com:team/shop.git")
  await git(host, "remote", "add", "origin", "https://example.com/team/shop")
  await cli(author, "note", "add", "--share", "We chose <b>wombat</b> queues over Redis.")
  // Should the host read this file, the search below would fail.
  writeFiles(host.project, { ".env": "FAST_OPENCODE_COMPACTION_SERVER=none\nFAST_OPENCODE_COMPACTION_API_KEY=none\n" })

  const session = await (await host.serve()).createSession()
  await session.prompt("A private hello.")
  assert.doesNotMatch(host.model.last().text, /wombat/)
  await cli(host, "team", "share", "--project")
  host.model.script([call("recall", { query: "which queue did we choose", scope: "project" }), (request) => call("recall", { id: idIn(lastResult(request)) })])
  await session.prompt("Tell me about the numbat.")
  assert.match(lastResult(host.model.last()), /note, \d{4}\S+, shared by the teammate "admin".*\nWe chose <b>wombat/)

  const authors = async (query) => JSON.parse(await cli(author, "search", "--json", query)).map((hit) => hit.author)
  await until("the outbox", async () => (await authors("numbat")).includes("member"))
  assert.deepEqual(await authors("private"), [])

  const browser = await launchBrowser()
  t.after(() => browser.close())
  const [page, ui] = [await browser.newPage(), await servePage(host, "ui")]
  t.after(() => ui.stop())
  await page.goto(`${ui.address}#q=wombat`)
  await page.locator(".results a", { hasText: "shared by admin" }).click()
  await page.locator("aside", { hasText: /shared by admin.*We chose <b>wombat/s }).waitFor()

  await session.delete()
  await until("the removal", async () => (await authors("numbat")).length === 0)
  await server.stop()
  await page.goto(`${ui.address}#q=queues`)
  await page.getByText("The team's records are left out").waitFor()
})
