// What the tests of faults share.
import assert from "node:assert/strict"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { temporaryFolder, until } from "./sandbox.mjs"
import { BINARY } from "./shim.mjs"

/** Writes a shell script to stand for the binary. In it, $real is the binary and $here the script's own folder. */
export function wrapper(script) {
  const here = temporaryFolder()
  writeFileSync(join(here, "sidecar"), `#!/bin/sh\nreal='${BINARY}' here='${here}'\n${script}\n`, { mode: 0o755 })
  return { binary: join(here, "sidecar"), here }
}

/** A step whose call gave `value`. */
export const step = (id, value, type = "text") => [
  { id: `msg_${id}`, role: "assistant", content: [{ type: "text", text: "Looking." }, { type: "tool-call", id, name: "shell", input: { command: `show ${id}` } }] },
  { role: "tool", content: [{ type: "tool-result", id, name: "shell", result: { type, value } }] },
]

export const size = (messages) => JSON.stringify(messages).length
export const idsIn = (messages) => [...JSON.stringify(messages).matchAll(/recall id=(\w{10})/g)].map(([, id]) => id)

/** Resolves to the request as sent, which must be well pruned. */
export async function sendPruned(shim, messages, options) {
  const sent = await shim.send(messages, options)
  assert.ok(size(sent) < 0.7 * size(messages), `${size(sent)} of ${size(messages)} bytes were sent`)
  return sent
}

export async function assertToldOnce(shim, pattern) {
  await until("a notice", () => shim.warnings().length > 0, 10_000)
  assert.equal(shim.warnings().filter((message) => pattern.test(message)).length, 1, shim.warnings().join("\n"))
}
