// The panel, the status line and long answers, as the real terminal interfaces draw them.
import assert from "node:assert/strict"
import { cpSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { reads } from "./harness/model.mjs"
import { createOpenCode } from "./harness/opencode.mjs"
import { createPi } from "./harness/pi.mjs"
import { NAME, ROOT, temporaryFolder, tool } from "./harness/sandbox.mjs"
import { BINARY } from "./harness/shim.mjs"
import { openTerminal } from "./harness/terminal.mjs"

const work = reads(14)
const steps = [...work.steps, { text: "All read." }]
const sizeOn = (screen) => Number(/(\d+)k of 200k tokens \(\d+%\)/.exec(screen)?.[1])

async function pruneAndPin(terminal) {
  await terminal.enter("Read the files.")
  await terminal.sees(/All read/)
  const whole = sizeOn(await terminal.sees(/nothing removed/))
  await terminal.enter("/prune-now")
  await terminal.sees(/\d+k removed/)
  await terminal.enter("Go on.")
  const pruned = sizeOn(await terminal.sees(/-\$[\d.]+, pays in \d+ steps/))
  assert.ok(pruned < whole, `${pruned} of ${whole}`)
  await terminal.enter("/prune-pin file3.txt")
  await terminal.sees((screen) => screen.includes("Pinned") && sizeOn(screen) > pruned)
}

test("OpenCode, installed as a package: the sidebar's panel, and a dialog that scrolls", async (t) => {
  const installed = join(temporaryFolder(), "node_modules", NAME) // where the host compiles and resolves differently
  for (const name of ["package.json", "shim"]) cpSync(join(ROOT, name), join(installed, name), { recursive: true })
  const host = await createOpenCode(t, { files: work.files, steps, plugins: [{ package: installed }], env: { FAST_OPENCODE_COMPACTION_BIN: BINARY } })
  const first = await openTerminal(t, host, [tool("opencode"), "--standalone"], { rows: 60 })
  await first.sees(/Build · model/)
  await pruneAndPin(first)
  await first.enter("/prune-context")
  await first.sees(/Next request: about[^]*\d+%  Tool results[^]*\w{10}  read file13.txt[^]*Pinned: "file3.txt"[^]*It removed/)
  await first.stop()

  const second = await openTerminal(t, host, [tool("opencode"), "--standalone", "--continue"])
  await second.sees(/Pruning[^]*of 200k tokens[^]*1 pin/)
  await second.enter("/prune-pause")
  await second.sees(/ {2}paused *$/m)
  await second.resize(24)
  await second.enter("/prune-context")
  assert.doesNotMatch(await second.sees(/Next request: about/), /It removed/)
  await second.keys(...Array(20).fill("Down"))
  await second.sees(/It removed/)
  await second.keys("Escape")
  await second.sees((screen) => !screen.includes("It removed"))
})

test("Pi: the status line, and a long answer in 80 columns", async (t) => {
  const host = await createPi(t, { files: work.files, steps })
  const open = (...flags) => openTerminal(t, host, [tool("node"), tool("pi"), ...flags], { columns: 80, rows: 50 })
  const first = await open()
  await first.sees(/\/200k/)
  await pruneAndPin(first)
  await first.stop()

  const second = await open("--continue")
  await second.sees(/^Pruning: \d+k of 200k tokens .* removed/m)
  await second.enter("/prune-context")
  await second.sees(/^ Next request: about.*of 200k$[^]*\d+%  Tool results[^]*\w{10}  read file13.txt$[^]*Pinned: "file3.txt"[^]*It removed/m)
})
