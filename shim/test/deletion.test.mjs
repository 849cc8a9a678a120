// Conversations that the real hosts delete without telling the plugin.
import assert from "node:assert/strict"
import { existsSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { McpClient, StdioTransport } from "@earendil-works/pi-mcp"
import { call, lastResult } from "./harness/model.mjs"
import { createOpenCode } from "./harness/opencode.mjs"
import { createPi } from "./harness/pi.mjs"
import { NAME, ROOT, until } from "./harness/sandbox.mjs"
import { command } from "./harness/setup.mjs"

const PLAN = "The zebrafish plan is off."
const search = [call("recall", { query: "zebrafish", scope: "project" })]
const onDisk = ({ state }) => globSync("archive.db*", { cwd: state }).some((file) => readFileSync(join(state, file)).includes(PLAN))

async function servedByMCP({ project, env }) {
  const client = new McpClient({ name: "test", version: "1" })
  await client.connect(new StdioTransport({ command: join(ROOT, "bin", NAME), args: ["mcp", "--project", project], env }))
  const { content } = await client.callTool("search", { query: "zebrafish" })
  await client.close()
  return content[0].text.includes(PLAN)
}

async function deleteStandalone(host) {
  const [{ id }] = JSON.parse((await host.cli("session", "list", "--standalone", "--format", "json")).stdout)
  await host.cli("session", "delete", "--standalone", id)
}

for (const keepDeleted of [false, true]) {
  test(`a running Pi follows a session file that is removed (keepDeleted: ${keepDeleted})`, async (t) => {
    const host = await createPi(t, { options: { keepDeleted } })
    await host.prompt(PLAN)
    const [file] = globSync(".pi/agent/sessions/*/*.jsonl", { cwd: host.home })
    const pi = await host.start()
    assert.ok((await pi.prompt("/memory search zebrafish")).includes(PLAN))
    rmSync(join(host.home, file))
    host.model.script(search)
    await pi.prompt("What was the plan?")
    assert.equal(lastResult(host.model.last()).includes(PLAN), keepDeleted)
    assert.equal(await servedByMCP(host), keepDeleted)
    if (keepDeleted) return
    assert.match(JSON.stringify(await command(host, "hidden")), /zebrafish/)
    await assert.rejects(command(host, "hidden", "--forget"), /pass --yes/)
    await command(host, "hidden", "--forget", "--yes")
    assert.ok(!onDisk(host))
  })

  test(`MCP follows session delete --standalone (keepDeleted: ${keepDeleted})`, async (t) => {
    const host = await createOpenCode(t, { options: { keepDeleted } })
    await host.prompt(PLAN)
    await deleteStandalone(host)
    assert.equal(await servedByMCP(host), keepDeleted)
    await command(host, "hidden", "--restore")
    assert.ok(await servedByMCP(host))
  })
}

test("recall follows the deletion of a conversation that was imported", async (t) => {
  const host = await createOpenCode(t)
  await host.prompt(PLAN)
  rmSync(host.state, { recursive: true })
  await command(host, "import", "--project", ".", "--include-trivial")
  assert.ok(onDisk(host))
  await deleteStandalone(host)
  host.model.script(search)
  await (await (await host.serve()).createSession()).prompt("What was the plan?")
  assert.match(lastResult(host.model.last()), /^No match/)
})

test("a database that OpenCode has made anew deletes nothing", async (t) => {
  const host = await createOpenCode(t)
  await host.prompt(PLAN)
  for (const file of globSync(".local/share/opencode/opencode.db*", { cwd: host.home })) rmSync(join(host.home, file))
  await host.cli("run", "--standalone", "Something else.")
  assert.ok(await servedByMCP(host))
})

test("a deletion in the host clears the logs that may quote the conversation", async (t) => {
  const host = await createOpenCode(t)
  const session = await (await host.serve()).createSession()
  await session.prompt(PLAN)
  const log = join(host.state, "last-error.json")
  writeFileSync(log, PLAN)
  await session.delete()
  await until("the text to be erased", () => !onDisk(host) && !existsSync(log))
})
