// What the commands know of a compacted conversation before its first request to a new sidecar.
import assert from "node:assert/strict"
import { test } from "node:test"
import { hosts } from "./harness/hosts.mjs"
import { reads } from "./harness/model.mjs"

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
}
