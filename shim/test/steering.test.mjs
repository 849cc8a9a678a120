// The commands that show and steer pruning, in both real hosts, judged by what the provider receives.
import assert from "node:assert/strict"
import { test } from "node:test"
import tui from "../tui.ts"
import { hosts } from "./harness/hosts.mjs"
import { isPruned, reads } from "./harness/model.mjs"
import { loadShim } from "./harness/shim.mjs"
import { until } from "./harness/sandbox.mjs"

for (const [name, start] of Object.entries(hosts)) {
  test(`${name}: context, pin, unpin, undo, pause and resume, across restarts and a fork`, async (t) => {
    const [early, late] = [reads(10), reads(14, "late")]
    const host = await start(t, { files: { ...early.files, ...late.files }, steps: early.steps, options: { thresholdTokens: 60_000, cacheTtlMs: 1 } })
    const { model } = host
    const whole = (file) => model.last().results.some(({ text }) => text.split("[fast-opencode")[0].split(`${file} line`).length > 200)
    async function command(verb, text) {
      const known = model.requests().length
      const answer = await host.command(verb, text)
      assert.equal(model.requests().length, known, "a command takes no turn")
      return answer
    }

    assert.match(await command("prune-pause"), /paused/) // before the first message
    await host.prompt("Read the files.")
    assert.match(await command("prune-now"), /^Pruned/)
    await host.prompt("Go on.")
    assert.ok(!whole("file3.txt"))
    const context = await command("prune-context")
    assert.match(context, /Tool results \([\d,]+ unpruned\)[^]*read file9.txt[^]*Pinned: nothing\nPruning is paused\nLast prune: .*you asked\nIt removed \d+ calls/)

    await host.restart()
    const ofCalls = (text) => text.replace(/\d+%/g, "").match(/^.*(Tool |Stubs|read file|It removed).*$/gm).map((line) => line.replace(/ +/g, " "))
    assert.deepEqual(ofCalls(await command("prune-context")), ofCalls(context))
    assert.match(await command("prune-pin", "file3.txt"), /matches 1 call: 1 call comes back/)
    assert.match(await command("prune-pin", "absent.txt"), /^No call in the request matches/)
    await host.restart()
    await host.prompt("After the pin.")
    assert.deepEqual(["file2.txt", "file3.txt", "file4.txt"].map(whole), [false, true, false])

    await host.fork()
    assert.match(await command("prune-unpin", "absent.txt"), /^Removed 1 pin/)
    assert.match(await command("prune-undo"), /^Undid the last prune: \d+ calls come back/)
    assert.match(await command("prune-undo"), /no prune to undo/)
    model.script([...late.steps, ...early.steps.slice(5), ...late.steps.slice(0, 2)])
    await host.prompt("Read on.")
    await host.prompt("Thanks.")
    assert.ok(!isPruned(model.last()), "the fork is paused too")

    assert.match(await command("prune-resume"), /on again/)
    await host.prompt("After the pause.")
    assert.deepEqual(["file2.txt", "file3.txt"].map(whole), [false, true])
    assert.match(await command("prune-unpin"), /^Removed 1 pin/)
    await command("prune-now")
    await host.prompt("Without the pin.")
    assert.ok(!whole("file3.txt"))
  })
}

test("in a host that has only toasts, every command's answer is one, and drives no terminal", async (t) => {
  const shim = await loadShim(t)
  const shown = []
  let hear
  await tui.setup({ client: { rpc: () => ({ events: { on: (_, listener) => void (hear = listener) } }) }, ui: { toast: { show: ({ message }) => shown.push(message) } } })
  await until("the commands", () => shim.commands["prune-pin"])
  for (const [index, command] of Object.values(shim.commands).entries()) {
    await command.execute({ sessionID: "ses_test", prompt: { text: "\x1b[2J" } })
    hear({ data: await until("an answer", () => shim.toasts.filter(({ sessionID }) => sessionID)[index]) })
    assert.ok(shown[index] && !shown[index].includes("\x1b"), command.name)
  }
})
