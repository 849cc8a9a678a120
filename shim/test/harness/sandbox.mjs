// Temporary folders and an environment that holds nothing of the user's.
import { execFile } from "node:child_process"
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { delimiter, dirname, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"

export const NAME = "fast-opencode-compaction"
export const ROOT = join(dirname(fileURLToPath(import.meta.url)), "..", "..", "..")

/** The path of a program that package.json installs. */
export const tool = (name) => join(ROOT, "node_modules", ".bin", name)

// Folders go last, when no server or host of any test can still write to them.
const folders = []
process.on("exit", () => {
  if (process.env.KEEP_TEST_FILES) return console.error(folders.join("\n"))
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
})

export function temporaryFolder() {
  folders.push(realpathSync(mkdtempSync(join(tmpdir(), `${NAME}-test-`))))
  return folders.at(-1)
}

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
}

/** Resolves to { stdout, stderr }, or rejects with both. Stdin is closed, since hosts read it to its end. */
export function run(program, args, options) {
  const running = promisify(execFile)(program, args, { timeout: 300_000, maxBuffer: Infinity, ...options })
  running.child.stdin.end()
  return running
}

/** Resolves to the first truthy value of `probe`. */
export async function until(what, probe, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs
  while (Date.now() < deadline) {
    const value = await probe()
    if (value) return value
    await sleep(50)
  }
  throw new Error(`timed out waiting for ${what}`)
}

/** A home folder, a git project that holds `files`, and the environment for programs that run there. */
export async function createSandbox({ files = {}, env: extra } = {}) {
  const root = temporaryFolder()
  const [home, project, state] = ["home", "project", "state"].map((name) => join(root, name))
  mkdirSync(home)
  mkdirSync(project)
  writeFiles(project, files)
  const PATH = [dirname(tool("node")), process.env.PATH].join(delimiter) // Pi needs the newer Node
  const env = { PATH, HOME: home, PWD: project, FAST_OPENCODE_COMPACTION_STATE_DIR: state, ...extra }
  await run("git", ["init", "--quiet", project], { env })
  const ledger = () => readFileSync(join(state, "ledger.jsonl"), "utf8").split("\n").filter(Boolean).map((line) => JSON.parse(line))
  return { home, project, state, env, ledger }
}
