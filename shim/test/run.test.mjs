// `run` and `proxy` as processes, with a small script in the agent's place. agents.long.mjs has the real ones.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { chmodSync, readFileSync, statSync } from "node:fs"
import { createServer } from "node:http"
import { join } from "node:path"
import { test } from "node:test"
import { NAME, ROOT, createSandbox, run, until, writeFiles } from "./harness/sandbox.mjs"

const BINARY = join(ROOT, "bin", NAME)

async function withAgent(script, env) {
  const box = await createSandbox({ env })
  writeFiles(box.home, { "bin/claude": `#!/usr/bin/env node\n${script}` })
  chmodSync(join(box.home, "bin/claude"), 0o755)
  return { ...box, options: { cwd: box.project, env: { ...box.env, PATH: `${join(box.home, "bin")}:${box.env.PATH}` } } }
}

function start(t, program, args, options) {
  const child = spawn(program, args, { ...options, detached: true })
  let output = ""
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (output += data))
  t.after(() => child.kill("SIGKILL"))
  return { child, closed: once(child, "close"), output: () => output, shows: (pattern) => until(pattern, () => output.match(pattern)) }
}

async function startUpstream(t) {
  const server = createServer((request, response) => response.end(`from ${request.url}`)).listen(0, "127.0.0.1")
  await once(server, "listening")
  t.after(() => (server.closeAllConnections(), server.close()))
  return `http://127.0.0.1:${server.address().port}/base`
}

test("run passes on signals and input, and ends with the agent's status", async (t) => {
  const { options } = await withAgent(`
    process.on("SIGINT", () => console.log("interrupted"))
    process.stdin.on("data", (data) => process.exit(Number(data)))
    console.log("ready")`)
  for (const [end, status] of [[(child) => child.stdin.write("7"), 7], [(child) => child.kill("SIGTERM"), 143]]) {
    const { child, closed, shows, output } = start(t, BINARY, ["run", "claude"], options)
    await shows(/ready/)
    child.kill("SIGINT")
    await shows(/interrupted/)
    end(child)
    assert.equal((await closed)[0], status)
    assert.match(output(), /^ready\ninterrupted\n(.*No request for a model.*\n)?$/) // which a slow run is told
  }
})

test("on a terminal, Ctrl+C comes once and notices wait for the end", { skip: process.platform !== "linux" }, async (t) => {
  const { options } = await withAgent(`
    const ask = () => fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", body: '{"thread":{},"messages":[{}]}' }).then((r) => r.text())
    process.on("SIGINT", async () => console.log("interrupted", await ask()))
    process.stdin.on("data", () => (console.log("leaving"), process.exit(3)))
    console.log("ready")`, { ANTHROPIC_BASE_URL: await startUpstream(t) })
  const { child, closed, shows, output } = start(t, "script", ["-qec", `exec '${BINARY}' run claude`, "/dev/null"], options)
  await shows(/ready/)
  child.stdin.write("\x03")
  await shows(/interrupted from \/base\/v1\/messages/)
  child.stdin.write("\n")
  assert.equal((await closed)[0], 3)
  assert.equal(output().match(/interrupted/g).length, 1)
  assert.match(output(), /leaving\s+fast-opencode-compaction: A conversation is passed on unpruned/)
})

test("a route that cannot be pruned is named, and the agent runs as it would have", async () => {
  const { options } = await withAgent("console.log(process.argv.slice(2), process.env.ANTHROPIC_BASE_URL)", { CLAUDE_CODE_USE_BEDROCK: "1" })
  const { stdout, stderr } = await run(BINARY, ["run", "claude", "--", "-p"], options)
  assert.equal(stdout, "[ '-p' ] undefined\n")
  assert.match(stderr, /claude runs unpruned: CLAUDE_CODE_USE_BEDROCK is set/)
  await assert.rejects(run(BINARY, ["run", "claude", "-p"], options), /own arguments go after --/)
  await assert.rejects(run(BINARY, ["run", "vim"], options), /unknown agent/)
  await assert.rejects(run(BINARY, ["run", "codex"], { ...options, env: { ...options.env, PATH: "" } }), /codex is not installed/)
})

test("options come from the user's file and then --set, and never from a project's", async (t) => {
  const { options, home, project } = await withAgent(`
    const body = JSON.stringify({ tools: [{ name: "recall" }], thread: {}, messages: [{}] })
    fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", body }).then((r) => r.text())`, { ANTHROPIC_BASE_URL: await startUpstream(t) })
  options.env.XDG_CONFIG_HOME = join(home, "xdg")
  const isOn = async (...flags) => /provider holds/.test((await run(BINARY, ["run", "claude", ...flags], options)).stderr)
  writeFiles(project, { [`${NAME}.json`]: '{"enabled":false}', [`.pi/${NAME}.json`]: '{"enabled":false}' })
  assert.equal(await isOn(), true)
  writeFiles(home, { [`xdg/${NAME}.jsonc`]: '\ufeff{\r\n  "enabled": false, // for now\r\n  "archive": false,\r\n}' })
  assert.deepEqual([await isOn(), await isOn("--set", "enabled=true")], [false, true])
  await assert.rejects(run(BINARY, ["note", "add", "Tabs."], options), /"archive": false/)
  writeFiles(home, { [`xdg/${NAME}.jsonc`]: '{"protectPath":[]}' })
  await assert.rejects(isOn(), /compaction\.jsonc: unknown option "protectPath"/)
})

test("proxy serves until it is stopped, with the same token each time", async (t) => {
  const { options, state } = await withAgent("")
  const upstream = await startUpstream(t), tokens = new Set()
  for (const signal of ["SIGINT", "SIGTERM"]) {
    const { child, closed, shows } = start(t, BINARY, ["proxy", "--upstream", upstream], options)
    const [, address] = await shows(/MCP server (http:\/\/127\.0\.0\.1:\d+)\//)
    assert.equal(await (await fetch(`${address}/models`)).text(), "from /base/models")
    tokens.add(readFileSync(join(state, "proxy-token"), "utf8"))
    child.kill(signal)
    assert.equal((await closed)[0], 0)
  }
  assert.deepEqual([tokens.size, statSync(join(state, "proxy-token")).mode & 0o777], [1, 0o600])
  await assert.rejects(run(BINARY, ["proxy", "--upstream", "ftp://a.test"], options), /not an http or https URL/)
})
