// Finds the sidecar's binary, and builds it in the background when the package holds only its source.
import { spawn } from "node:child_process"
import { createHash } from "node:crypto"
import * as fs from "node:fs"
import { homedir } from "node:os"
import { delimiter, dirname, isAbsolute, join } from "node:path"
import { fileURLToPath } from "node:url"

/**
 * @typedef {object} Location
 * @property {string} [path] The binary to run. While `building`, it is the one from before the update.
 * @property {string} [notice] What the user should be told. The same cause always gives the same text.
 * @property {boolean} [building]
 */

export const NAME = "fast-opencode-compaction"
const SUFFIX = process.platform === "win32" ? ".exe" : ""
const EXECUTABLE = NAME + SUFFIX
const PLATFORM = `${process.platform}-${process.arch}`
const ROOT = dirname(dirname(fileURLToPath(import.meta.url)))

const BUILDER_DEAD_MS = 20_000 // build.mjs touches its log every 2 s
const RETRY_FAILED_MS = 3_600_000
const KEEP_UNUSED_MS = 7 * 86_400_000

/**
 * Never throws and never waits. Call it again while there is no path or `building` is true.
 * @returns {Location}
 */
export function locate() {
  try {
    const found = supplied()
    if (!found) return cached()
    if (found.path === undefined) return { notice: found.notice }
    return found.released ? keepAsCommand(found.path) : { path: found.path }
  } catch (error) {
    const { code, message } = /** @type {NodeJS.ErrnoException} */ (error)
    return { notice: `Cannot find or build the sidecar (${code ?? message}). Check that ${ROOT} is complete and the cache folder is writable.` }
  }
}

/**
 * The binary that the user named or the package came with, if any. `fix` is the advice for one that does not run.
 * @returns {{ path: string, fix: string, released?: boolean } | { path?: undefined, notice: string, fix: string } | undefined}
 */
export function supplied() {
  const path = process.env.FAST_OPENCODE_COMPACTION_BIN
  if (path) {
    const fix = "correct or unset FAST_OPENCODE_COMPACTION_BIN"
    return isFile(path) ? { path, fix } : { notice: `FAST_OPENCODE_COMPACTION_BIN names ${path}, which is not a file. Correct it or unset it.`, fix }
  }
  return [
    { path: join(ROOT, "prebuilt", PLATFORM, EXECUTABLE), fix: "install the plugin again", released: true },
    { path: join(ROOT, "bin", EXECUTABLE), fix: `run \`make build\` in ${ROOT}` },
  ].find((place) => isFile(place.path))
}

function cached() {
  const entry = join(buildsDir(), sourceKey())
  const path = join(entry, EXECUTABLE)
  const built = isFile(path)
  const { log, ...progress } = built ? {} : build(entry)
  saveStatus({ output: path, log, notice: progress.notice })
  if (built) return keepAsCommand(path)
  if (isFile(commandPath())) return { ...progress, path: commandPath() }
  return { notice: "Building the sidecar, which takes a minute or two. Requests are not pruned until then.", ...progress }
}

// The doctor command reads this, so that it need not know how builds are named or locked.
/** @param {{ output: string, log?: string, notice?: string }} status */
function saveStatus(status) {
  const name = `status-${createHash("sha256").update(ROOT).digest("hex").slice(0, 16)}.json`
  try {
    fs.mkdirSync(buildsDir(), { recursive: true, mode: 0o700 })
    fs.writeFileSync(join(buildsDir(), name), JSON.stringify({ root: ROOT, ...status }))
  } catch {
    // A finished build still serves from a cache that cannot be written.
  }
}

// Each attempt has a numbered log, and creating that log is the lock. A dead builder's log stays
// and the next number is used, so two hosts cannot both take it over.
/** @type {(entry: string) => Omit<Location, "path"> & { log?: string }} */
function build(entry) {
  const logOf = (/** @type {number} */ attempt) => join(entry, `build-${attempt}.log`)
  let attempts = 0
  while (isFile(logOf(attempts + 1))) attempts++
  if (attempts > 0) {
    const log = logOf(attempts)
    const failed = isFile(`${log}.failed`)
    if (failed && age(log) < RETRY_FAILED_MS)
      return { log, notice: `The sidecar's build failed; see ${log}. It is retried in an hour, or once you delete that folder.` }
    if (!failed && age(log) < BUILDER_DEAD_MS) return { log, building: true }
  }
  const go = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute).map((dir) => join(dir, `go${SUFFIX}`)).find(isFile)
  if (!go)
    return { notice: "This install has no prebuilt sidecar and Go is not on PATH. Install a release tag instead (see docs/install.md), or install Go from https://go.dev/dl and restart." }
  fs.mkdirSync(entry, { recursive: true, mode: 0o700 })
  startBuilder(go, join(entry, EXECUTABLE), logOf(attempts + 1))
  return { log: logOf(attempts + 1), building: true }
}

/** @type {(go: string, output: string, log: string) => void} */
function startBuilder(go, output, log) {
  let fd
  try {
    fd = fs.openSync(log, "ax", 0o600)
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code === "EEXIST") return // another host won the race
    throw error
  }
  const fail = (/** @type {string} */ cause) => fs.appendFile(log, `${cause}\n`, () => fs.writeFile(`${log}.failed`, "", () => {}))
  // process.execPath is Node, or a host compiled with Bun, which BUN_BE_BUN turns into a plain runtime.
  spawn(process.execPath, [join(ROOT, "shim", "build.mjs"), go, output, log], {
    cwd: ROOT,
    env: { ...process.env, BUN_BE_BUN: "1" },
    stdio: ["ignore", fd, fd],
    detached: true,
    windowsHide: true,
  })
    .on("error", (error) => fail(error.message))
    .on("exit", (code) => code && fail(`the builder exited with status ${code}`))
    .unref()
  fs.closeSync(fd)
}

// Keeps a copy of the binary in use at a path that never changes. It is the user's command, and it
// serves during the build that follows an update.
/** @param {string} path */
function keepAsCommand(path) {
  const command = commandPath()
  const stamp = join(cacheDir(), "current")
  try {
    const { size, mtimeMs } = fs.statSync(path)
    const identity = `${path}\n${size} ${mtimeMs}\n`
    if (!isFile(command) || !isFile(stamp) || fs.readFileSync(stamp, "utf8") !== identity) {
      const copy = join(cacheDir(), `copy-${process.pid}`)
      fs.mkdirSync(dirname(command), { recursive: true, mode: 0o700 })
      try {
        fs.copyFileSync(path, copy, fs.constants.COPYFILE_FICLONE)
        fs.renameSync(copy, command)
      } finally {
        fs.rmSync(copy, { force: true })
      }
      fs.writeFileSync(stamp, identity)
    }
    clearUnusedBuilds(dirname(path))
  } catch {
    // Pruning needs none of this. Windows refuses to replace a running program; the next start tries again.
  }
  return { path }
}

// Another host may still be on another version, so a build goes only after a while without use.
/** @param {string} inUse */
function clearUnusedBuilds(inUse) {
  for (const name of fs.readdirSync(buildsDir())) {
    const entry = join(buildsDir(), name)
    if (entry === inUse) fs.utimesSync(entry, new Date(), new Date())
    else if (age(entry) > KEEP_UNUSED_MS) fs.rmSync(entry, { recursive: true, force: true })
  }
}

let key = ""

// By content, because the host installs each copy in a new folder with new file times.
function sourceKey() {
  if (key) return key
  const hash = createHash("sha256").update(PLATFORM)
  for (const file of ["go.mod", "go.sum", ...sourceFiles("cmd"), ...sourceFiles("internal")].toSorted()) {
    const content = fs.readFileSync(join(ROOT, file))
    hash.update(`${file}\0${content.length}\0`).update(content)
  }
  return (key = hash.digest("hex").slice(0, 16))
}

/** @type {(dir: string) => string[]} */
function sourceFiles(dir) {
  return fs.readdirSync(join(ROOT, dir), { withFileTypes: true })
    .filter(({ name }) => !/^\.|^testdata$|_test\.go$/.test(name))
    .flatMap((item) => (item.isDirectory() ? sourceFiles(`${dir}/${item.name}`) : `${dir}/${item.name}`))
}

const cacheDir = () => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), NAME)
const buildsDir = () => join(cacheDir(), "builds")
const commandPath = () => join(cacheDir(), "bin", EXECUTABLE)

// Absolute, so that a clock set back cannot keep a dead builder's lock alive.
const age = (/** @type {string} */ path) => Math.abs(Date.now() - fs.statSync(path).mtimeMs)
const isFile = (/** @type {string} */ path) => fs.existsSync(path) && fs.statSync(path).isFile()
