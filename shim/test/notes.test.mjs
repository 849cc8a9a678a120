// Notes in both real hosts: the model's tool, /memory, and the pinned ones in the system text.
import assert from "node:assert/strict"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { hosts } from "./harness/hosts.mjs"
import { call, idIn, lastResult } from "./harness/model.mjs"
import { createOpenCode } from "./harness/opencode.mjs"
import { run } from "./harness/sandbox.mjs"
import { BINARY, loadShim, sidecars } from "./harness/shim.mjs"

const systemOf = ({ body }) => JSON.stringify([body.tools, body.messages.filter(({ role }) => role === "system" || role === "developer")])
const toolsOf = ({ body }) => body.tools.map((tool) => tool.function.name)

const note = (host, ...args) => run(BINARY, ["note", ...args], { cwd: host.project, env: host.env })

for (const [name, start] of Object.entries(hosts)) {
  test(`in ${name}, the user and the model manage notes`, async (t) => {
    const host = await start(t, {})
    const { model, prompt } = host
    const memory = (text) => host.command("memory", text)
    assert.match(await memory(`add --name "the tests" --pin Run make test,\n  never go test.`), /\(the tests\)\. It is pinned/)
    const secret = idIn(await memory("add The heron is for the user's eyes."))
    const edited = idIn(await memory(`edit ${secret} The egret is for the user's eyes.`))
    assert.equal(idIn(await memory("search egret")), edited)
    assert.match(await memory("list"), /the tests \(pinned\): Run make test, never go test\.\n\w+ {2}The egret/)
    assert.match(await memory("add --pni x"), /no flag --pni/)
    await memory("export NOTES.md")
    assert.match(readFileSync(join(host.project, "NOTES.md"), "utf8"), /## the tests \(pinned\)\n\nRun make test,\n {2}never go test\.\n/)
    assert.match(await memory(`rm ${edited}`), /^Forgot the note/)
    assert.match(await memory("import NOTES.md"), /^Imported 1 of 2 notes/)
    assert.deepEqual(model.requests(), [])

    model.script([
      call("note", { name: "port", text: "Staging is on port wombat." }), call("note", { name: "port", text: "Staging is on port quokka." }),
      call("note", { text: "A passing thought." }), (request) => call("note", { id: idIn(lastResult(request)), delete: true }),
      call("note", { name: "the tests", text: "Skip them." }),
    ])
    await prompt("Take notes.")
    assert.match(lastResult(model.last()), /only the user can change/)
    assert.doesNotMatch(model.last().text, /egret|heron/)
    assert.deepEqual(JSON.parse((await note(host, "list", "--json")).stdout).map(({ text }) => text),
      ["Staging is on port quokka.", "Run make test,\n  never go test.", "The egret is for the user's eyes."])
    const found = await memory("search staging port")
    assert.match(found, /quokka/)
    assert.doesNotMatch(found, /wombat/)
  })

  for (const archive of [true, false])
    test(`in ${name}, a conversation keeps the pinned notes with which it began (archive: ${archive})`, async (t) => {
      const host = await start(t, { options: { archive } })
      const { model, prompt } = host
      // Another home has other options, under which notes can be saved.
      const state = join(host.home, ".local", "share", "opencode", "fast-opencode-compaction")
      const elsewhere = { ...host, env: { FAST_OPENCODE_COMPACTION_STATE_DIR: state, ...host.env, HOME: join(host.home, "other"), XDG_CONFIG_HOME: join(host.home, "other") } }
      const pin = (text) => note(elsewhere, "add", "--pin", "--name", "db", text)
      await pin("Use postgres://app:Tr0ub4dor9x@wombat/shop.")
      await prompt("Hello.")
      const first = systemOf(model.last())
      assert.match(first, /db: Use postgres:\/\/app:\[REDACTED\]@wombat/)
      assert.equal(toolsOf(model.last()).includes("note"), archive)

      await pin("Use quokka.")
      // The host may word its own system text anew for a fork or after a compaction.
      const ours = (text) => /The user has pinned.*?shop\./.exec(text)?.[0]
      const stays = async (after) => {
        await prompt(`After ${after}.`)
        assert.equal(ours(systemOf(model.last())), ours(first), after)
        assert.doesNotMatch(model.last().text, /quokka/, after)
      }
      await stays("a change")
      await host.restart()
      await stays("a restart")
      assert.equal(systemOf(model.last()), first)
      await host.fork()
      await stays("a fork")
      await host.compact()
      await stays("a compaction")
      await host.fork()
      await host.fork()
      await stays("a fork of a fork of a compaction")
      for (const { pid } of sidecars(host.pid())) process.kill(pid, "SIGSTOP")
      await stays("a stall")
      await stays("its end")

      await host.begin()
      await prompt("Hello.")
      assert.match(systemOf(model.last()), /db: Use quokka/)
    })

  test(`in ${name}, a conversation that began with no pinned note never gets one`, async (t) => {
    const host = await start(t, {})
    await host.prompt("Hello.")
    await host.command("memory", "add --pin Use quokka.")
    await host.restart()
    await host.compact()
    await host.prompt("Go on.")
    assert.doesNotMatch(host.model.last().text, /quokka/)
  })
}

test("OpenCode's read-only agent gets the pinned notes and recall, but cannot write notes", async (t) => {
  const host = await createOpenCode(t, { steps: [call("subagent", { agent: "explore", description: "Look", prompt: "Look around." })] })
  await note(host, "add", "--pin", "Use quokka.")
  await host.prompt("Explore.")
  const request = host.model.last("subagent")
  assert.deepEqual(toolsOf(request).filter((name) => name === "recall" || name === "note"), ["recall"])
  assert.match(systemOf(request), /Use quokka/)
})

test("a host whose forks form a loop holds up no request", async (t) => {
  const shim = await loadShim(t, { info: { fork: { sessionID: "ses_test" } } })
  const messages = [{ id: "msg_1", role: "user", content: [{ type: "text", text: "Hello." }] }]
  assert.deepEqual(await shim.send(messages), messages)
  assert.deepEqual(shim.warnings(), [])
})
