// Checks init, install, uninstall and doctor against the real OpenCode.
import assert from "node:assert/strict"
import { chmodSync, cpSync, existsSync, globSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { pathToFileURL } from "node:url"
import { startEndpoint } from "./harness/endpoint.mjs"
import { call } from "./harness/model.mjs"
import { createOpenCode, untilOffered } from "./harness/opencode.mjs"
import { NAME, ROOT, run, temporaryFolder, until, writeFiles } from "./harness/sandbox.mjs"
import { command, doctor, USER_CONFIG } from "./harness/setup.mjs"
import { pathWithoutGo } from "./harness/toolchain.mjs"

const git = (host, cwd, ...args) => run("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd, env: host.env })
const list = (server, what, directory) => server.api("GET", `/${what}?location[directory]=${encodeURIComponent(directory)}`)

async function assertLoaded(server, directory) {
  const named = async (what) => (await list(server, what, directory)).filter(({ id, name }) => (id ?? name) === NAME)
  await until("the MCP server to connect", async () => (await named("mcp"))[0]?.status.status === "connected")
  await until("the plugin to load", async () => (await named("plugin")).length > 0)
  assert.deepEqual((await named("plugin")).map(({ state }) => state.status), ["active"])
}

test("after init alone, the model answers from a conversation that was held without the plugin", async (t) => {
  const host = await createOpenCode(t, { plugins: [], env: { PATH: pathWithoutGo() } })
  const before = readFileSync(join(host.home, USER_CONFIG), "utf8")
  host.model.script([{ text: "The staging database listens on port 54329." }, { text: "You are welcome." }])
  await host.prompt("Which port does the staging database use?")
  await host.prompt("Thank you.")
  await git(host, host.project, "commit", "--allow-empty", "--message", "Move staging to the quokka cluster")

  const { stdout } = await command(host, "init")
  assert.match(stdout, /plugin .* went to your own configuration/)
  const server = await host.serve()
  await assertLoaded(server, host.project)
  await untilOffered(server, host.model, `${NAME}_save_note`)

  const repeat = ({ results }) => ({ text: `I found: ${results.at(-1).text}` })
  const session = await server.createSession()
  host.model.script([call("recall", { query: "staging database", scope: "project" }), repeat])
  await session.command("memory-recall", "the staging port")
  const answer = (await session.messages()).findLast(({ type }) => type === "assistant").content.at(-1).text
  assert.match(answer, /^I found: [^]*listens on port 54329/)
  const { text, body } = host.model.last()
  assert.match(text, /Search this project's memory for: the staging port/)
  assert.match(text, /The `project-memory` skill says more/)
  assert.match(text, /before you investigate something that may already have been settled\./)
  assert.doesNotMatch(text, /:generated/)
  const ours = body.tools.map((tool) => tool.function.name).filter((name) => name === "recall" || name === "note" || name.startsWith(NAME))
  assert.deepEqual(ours.toSorted(), [`${NAME}_delete_note`, `${NAME}_save_note`, "recall"])

  await t.test("commits are imported by init and by the hook", async () => {
    const finds = async (word) => (await command(host, "search", "--json", word)).stdout.includes(word)
    assert.ok(await finds("quokka"))
    await git(host, host.project, "commit", "--allow-empty", "--message", "Retire the wombat cluster")
    await until("the hook's import", () => finds("wombat"))
  })

  await t.test("doctor finds no problem, and uninstall leaves no trace", async () => {
    await command(host, "doctor")
    await server.stop()
    await command(host, "uninstall")
    assert.equal(readFileSync(join(host.home, USER_CONFIG), "utf8"), before)
    assert.equal((await git(host, host.project, "status", "--porcelain", "--ignored")).stdout, "")
    assert.ok(existsSync(join(host.state, "archive.db")))
  })
})

/** A git repository with the shim and the given files, and its spec. */
async function publish(host, files) {
  const repository = temporaryFolder()
  for (const name of ["shim", "package.json"]) cpSync(join(ROOT, name), join(repository, name), { recursive: true })
  writeFiles(repository, files)
  for (const args of [["init"], ["add", "."], ["commit", "--message", "Publish"]]) await git(host, repository, ...args)
  return `${NAME}@git+${pathToFileURL(repository)}`
}

test("OpenCode loads a configuration in any layout after install has edited it", async (t) => {
  const host = await createOpenCode(t, { plugins: [], env: { PATH: `${join(ROOT, "bin")}:${pathWithoutGo()}` } })
  const server = await host.serve()
  const layouts = {
    "no file": {},
    "an empty file": { "opencode.json": "" },
    "only a comment": { "opencode.jsonc": "// later" },
    "one line": { "opencode.json": '{"plugins":[],"mcp":{"servers":{}}}' },
    "BOM, CRLF, tabs and trailing commas": { "opencode.jsonc": '\uFEFF{\r\n\t"plugins": [\r\n\t\t// none\r\n\t],\r\n}\r\n' },
    "OpenCode 1's keys": { ".opencode/opencode.json": '{\n  "plugin": [],\n  "mcp": {"old": {"type": "local", "command": ["old"], "enabled": false}}\n}' },
    "the TypeScript plugin": { "opencode.json": `{"plugins": [{"package": "${NAME}", "options": {"provider": "local"}}]}` },
  }
  // A project's file takes only a portable source, so this one is a folder inside the project, given relative to it.
  for (const [name, files] of Object.entries(layouts))
    await t.test(name, async () => {
      const project = temporaryFolder()
      writeFiles(project, files)
      for (const part of ["shim", "package.json", "bin"]) cpSync(join(ROOT, part), join(project, "vendor", part), { recursive: true })
      await command({ ...host, project }, "install", "--scope", "project", "--plugin", "vendor")
      assert.doesNotMatch(readFileSync(join(host.home, USER_CONFIG), "utf8"), new RegExp(NAME))
      await assertLoaded(server, project)
    })
})

for (const scope of ["user", "project"])
  test(`the MCP server starts in an OpenCode that has another PATH than the shell (${scope})`, async (t) => {
    const host = await createOpenCode(t, { env: { PATH: pathWithoutGo() } })
    const shell = { ...host, env: { ...host.env, PATH: `${join(ROOT, "bin")}:${host.env.PATH}` } }
    await command(shell, "install", "--scope", scope)
    await assertLoaded(await host.serve(), host.project)
    assert.equal((await doctor(host, "mcp"))[0].status, "ok")
    if (scope === "project") assert.doesNotMatch(readFileSync(join(host.project, "opencode.json"), "utf8"), /[":]\//)
  })

test("doctor finds the log of the shim's failed build", async (t) => {
  const PATH = pathWithoutGo()
  writeFiles(PATH, { go: "#!/bin/sh\nexit 1\n" })
  chmodSync(join(PATH, "go"), 0o755)
  const host = await createOpenCode(t, { plugins: [], env: { PATH } })
  const source = { "go.mod": "", "go.sum": "", "cmd/a/main.go": "é", "internal/a/b.go": "b", "internal/a-b/c.md": "c", "internal/a/.hidden": "" }
  await command(host, "install", "--skip-mcp", "--plugin", await publish(host, source))
  assert.match((await doctor(host, "plugin"))[0].message, /not in OpenCode's cache yet/)

  await host.prompt("Hello.")
  const marker = await until("the build to fail", () => globSync(`.cache/${NAME}/builds/*/*.failed`, { cwd: host.home })[0])
  const [finding] = await doctor(host, "binary")
  assert.equal(finding.status, "problem")
  assert.ok(finding.fix.includes(join(host.home, marker.replace(/\.failed$/, ""))), finding.fix)
})

test("doctor asks the endpoint once, only with --probe, and creates no state", async (t) => {
  const endpoint = await startEndpoint(t)
  const host = await createOpenCode(t, { options: { provider: "custom", baseUrl: endpoint.url, model: "scripted" } })
  const files = () => globSync(["**", ".*/**"], { cwd: host.home }).toSorted()
  const before = files()
  assert.match((await doctor(host, "host"))[0].message, /^OpenCode 2\.\d+\.\d+$/)
  assert.equal(endpoint.requests.length, 0)
  assert.equal((await doctor(host, "endpoint", "--probe"))[0].status, "ok")
  assert.equal(endpoint.requests.length, 1)
  assert.deepEqual(files(), before)
  assert.ok(!existsSync(host.state))
})
