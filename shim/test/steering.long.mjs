// What the commands know of a conversation that has changed since the sidecar last saw it, or whose sidecar has died.
import assert from "node:assert/strict"
import { test } from "node:test"
import { hosts } from "./harness/hosts.mjs"
import { isPruned, reads } from "./harness/model.mjs"
import { sidecars } from "./harness/shim.mjs"

for (const [name, start] of Object.entries(hosts)) {
  test(`${name}: after a compaction and a restart, the context is that of the last request`, async (t) => {
    const [early, late] = [reads(3), reads(2, "late")]
    const host = await start(t, { files: { ...early.files, ...late.files }, steps: early.steps })
    await host.prompt("Read the files.")
    await host.prompt("Thanks.")
    await host.compact()
    assert.match(await host.command("prune-context"), /^The host has compacted/)
    host.model.script(late.steps)
    await host.prompt("Read on.")
    const facts = async () => (await host.command("prune-context")).match(/about \d+k|read \w+\.txt/g)
    const live = await facts()
    assert.deepEqual(live.slice(1), ["read late0.txt", "read late1.txt"])
    await host.restart()
    assert.deepEqual(await facts(), live)
  })

  test(`${name}: the commands know of the last reply and of the host's undo, and outlast a kill`, async (t) => {
    const work = reads(24)
    const host = await start(t, { files: work.files, steps: [...work.steps.slice(0, 12), { text: "A long plan. ".repeat(1500) }, ...work.steps.slice(12)], options: { thresholdTokens: 150_000 } })
    const size = async () => Number(/about (\d+)k/.exec(await host.command("prune-context"))[1])
    await host.prompt("Read the files.")
    assert.match(await host.command("prune-context"), /Largest items\n.*reply: A long plan/)
    const first = await size()
    await host.prompt("Read on.")
    assert.match(await host.command("prune-now"), /^Pruned/)

    await host.undo()
    assert.equal(await size(), first)
    assert.match(await host.command("prune-undo"), /no prune to undo/)
    assert.match(await host.command("prune-now"), /next request will be pruned/)
    await host.prompt("Another way.")
    assert.ok(isPruned(host.model.last()))

    await host.command("prune-pause")
    await host.command("prune-pin", "file3.txt")
    const running = sidecars(host.pid())
    assert.equal(running.length, 1)
    process.kill(running[0].pid, "SIGKILL")
    await host.restart()
    assert.match(await host.command("prune-context"), /Pinned: "file3.txt" \(1 call\)\nPruning is paused/)
    const promised = Number(/(\d+)k as the provider counts/.exec(await host.command("prune-context"))[1])
    await host.prompt("Go on.")
    const shown = Number(/(\d+)k after/.exec(await host.command("prune-status"))[1])
    for (const figure of [promised, shown]) assert.ok(Math.abs(figure - host.model.last().bytes / 4000) < 2, `${figure}k`) // as the scripted provider counts
  })
}
