// The MCP server with clients that share no code with it: OpenCode's and Pi's.
import assert from "node:assert/strict"
import { join } from "node:path"
import { test } from "node:test"
import { McpClient, StdioTransport } from "@earendil-works/pi-mcp"
import { call, idIn } from "./harness/model.mjs"
import { createOpenCode, untilOffered } from "./harness/opencode.mjs"
import { createSandbox, NAME, ROOT, run } from "./harness/sandbox.mjs"

const BINARY = join(ROOT, "bin", NAME)
const NOTE = "Staging is postgres://app:Tr0ub4dor9x@db/shop, behind the VPN."
const REDACTED = NOTE.replace("Tr0ub4dor9x", "[REDACTED]")

test("in the real OpenCode, a note saved in one conversation is found in the next", async (t) => {
  const config = { mcp: { servers: { [NAME]: { type: "local", command: [BINARY, "mcp"], codemode: false } } } }
  const host = await createOpenCode(t, { plugins: [], config })
  const server = await host.serve()
  await untilOffered(server, host.model, `${NAME}_save_note`)

  host.model.script([call(`${NAME}_save_note`, { text: NOTE })])
  await (await server.createSession()).prompt("Remember where staging is.")
  const id = idIn(host.model.last().results[0].text)

  host.model.script([call(`${NAME}_search`, { query: "where is staging?" }), ({ results }) => call(`${NAME}_get`, { id: idIn(results[0].text) })])
  await (await server.createSession()).prompt("Where is staging?")
  const { results, text } = host.model.last()
  assert.deepEqual(results.map((result) => [idIn(result.text), result.text.includes(REDACTED)]), [[id, true], [id, true]])
  assert.doesNotMatch(text, /Tr0ub4dor9x/)
  assert.equal((await run(BINARY, ["show", "--raw", id], { env: host.env })).stdout, NOTE)
})

test("Pi's client lists the tools, calls them, and is told of a mistake", async (t) => {
  const { project, env } = await createSandbox()
  const client = new McpClient({ name: "test", version: "1" })
  t.after(() => client.close())
  await client.connect(new StdioTransport({ command: BINARY, args: ["mcp", "--project", project], env }))
  const text = async (tool, input) => (await client.callTool(tool, input)).content[0].text

  const tools = await client.listTools()
  assert.deepEqual(Object.fromEntries(tools.map(({ name, annotations }) => [name, Boolean(annotations.readOnlyHint)])),
    { delete_note: false, get: true, save_note: false, search: true, zoom: true })
  const id = idIn(await text("save_note", { text: NOTE }))
  assert.equal(idIn(await text("search", { query: '"vpn* -(' })), id)
  assert.ok((await text("get", { id })).endsWith(`\n${REDACTED}`))
  assert.match(await text("zoom", { id: "0000000000" }), /Nothing here has the id/)
  assert.equal((await client.callTool("save_note", { text: " " })).isError, true)
})
