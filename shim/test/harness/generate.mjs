// Made-up conversations of any size, from the binary's own generator.
import { execFileSync } from "node:child_process"
import { join } from "node:path"

const BINARY = join(import.meta.dirname, "../../../bin/fast-opencode-compaction")

/** Gives OpenCode's messages, of about that many tokens. They end with a finished turn. */
export function generate(tokens, seed = 1) {
  const request = execFileSync(BINARY, ["demo", "--json", `--tokens=${tokens}`, `--seed=${seed}`], { maxBuffer: 2 ** 30 })
  return JSON.parse(request).messages.map(({ time: _time, ...message }) => message)
}
