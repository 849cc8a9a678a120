// Each call of locate() is a new process, as a host is, in a package whose sidecar only prints a word.
import assert from "node:assert/strict"
import { cpSync, existsSync, globSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs"
import { dirname, join } from "node:path"
import { test } from "node:test"
import { NAME, ROOT, run, temporaryFolder, tool, until, writeFiles } from "./harness/sandbox.mjs"
import { gatedGo, pathWithoutGo } from "./harness/toolchain.mjs"

const MAIN = `cmd/${NAME}/main.go`
const PREBUILT = `prebuilt/${process.platform}-${process.arch}/${NAME}`
const program = (word) => `package main\n\nfunc main() { print("${word}") }\n`
const wordOf = async (path) => (await run(path, [])).stderr

function backdate(path, days) {
  const then = new Date(Date.now() - days * 86_400_000)
  utimesSync(path, then, then)
}

function createPackage(runtime = "node") {
  const folder = join(temporaryFolder(), `it's a "folder" $HOME 100% é`)
  const root = join(folder, "package")
  const home = join(folder, "home")
  writeFiles(root, {
    "go.mod": `module ${NAME}\n\ngo 1.26\n`, "go.sum": "", [MAIN]: program("one"), "internal/page.html": "",
    "host.mjs": 'import { locate } from "./shim/binary.js"\nconsole.log(JSON.stringify(locate()))\n',
  })
  for (const file of ["package.json", "shim/binary.js", "shim/build.mjs"]) cpSync(join(ROOT, file), join(root, file))
  const go = gatedGo()
  const locate = async (env) => JSON.parse((await run(tool(runtime), [join(root, "host.mjs")], { env: { HOME: home, ...go.env, ...env } })).stdout)
  const settled = (env) => until("the build to end", async () => {
    const location = await locate(env)
    return !location.building && location
  })
  return { root, home, go, locate, settled, command: join(home, ".cache", NAME, "bin", NAME) }
}

test("the variable wins, then a released binary, then make's", async () => {
  const { root, go, locate, command } = createPackage()
  writeFiles(root, { [`bin/${NAME}`]: "made", mine: "" })
  assert.deepEqual(await locate(), { path: join(root, "bin", NAME) })
  writeFiles(root, { [PREBUILT]: "released" })
  assert.deepEqual(await locate({ FAST_OPENCODE_COMPACTION_BIN: "" }), { path: join(root, PREBUILT) })
  assert.equal(readFileSync(command, "utf8"), "released")
  assert.deepEqual(await locate({ FAST_OPENCODE_COMPACTION_BIN: join(root, "mine") }), { path: join(root, "mine") })

  for (const wrong of [join(root, "absent"), root]) {
    const { path, notice } = await locate({ FAST_OPENCODE_COMPACTION_BIN: wrong })
    assert.equal(path, undefined)
    assert.ok(notice.includes(wrong), notice)
  }
  assert.deepEqual(go.builders(), [])
})

for (const runtime of ["node", "bun"]) {
  test(`racing hosts start one build, which outlives them (${runtime})`, async () => {
    const { go, locate, settled, command } = createPackage(runtime)
    for (const { path, building } of await Promise.all(Array.from({ length: 6 }, () => locate({ GOOS: "plan9", GOFLAGS: "-mod=vendor" }))))
      assert.deepEqual({ path, building }, { path: undefined, building: true })
    go.open()
    assert.equal(await wordOf((await settled()).path), "one")
    assert.equal(await wordOf(command), "one")
    assert.equal(go.builders().length, 1)
  })
}

test("the previous binary serves during an update, and is cleared once unused", async () => {
  const { root, go, locate, settled, command } = createPackage()
  go.open()
  const first = await settled()
  go.close()

  writeFiles(root, { "internal/a_test.go": "", "internal/testdata/a": "" })
  assert.deepEqual(await locate(), first, "tests are not source")
  writeFiles(root, { [MAIN]: program("two") })
  assert.deepEqual(await locate(), { path: command, building: true })
  assert.equal(await wordOf(command), "one")

  go.open()
  const second = await settled()
  assert.deepEqual([await wordOf(second.path), await wordOf(command)], ["two", "two"])
  assert.ok(existsSync(first.path), "another host may still use it")
  for (const { path } of [first, second]) backdate(dirname(path), 8)
  await locate()
  assert.deepEqual([existsSync(first.path), existsSync(second.path)], [false, true])
})

test("a live builder keeps the lock, and one host takes over from a dead one", async () => {
  const { home, go, locate, settled } = createPackage()
  await locate()
  const builder = await until("the builder", () => go.builders()[0])
  const [log] = globSync(`.cache/${NAME}/builds/*/*.log`, { cwd: home }).map((path) => join(home, path))
  backdate(log, 1)
  await until("a heartbeat", () => Date.now() - statSync(log).mtimeMs < 60_000)

  process.kill(-builder, "SIGKILL")
  backdate(log, 1)
  await Promise.all(Array.from({ length: 6 }, () => locate()))
  go.open()
  assert.equal(await wordOf((await settled()).path), "one")
  assert.equal(go.builders().length, 2)
})

test("a failed build names its log, and is retried only later or on request", async () => {
  const { root, go, locate, settled } = createPackage()
  writeFiles(root, { [MAIN]: "package main\n\nfunc main() { missing() }\n" })
  go.open()
  const failure = await settled()
  const logOf = ({ notice }) => /see (.*\.log)\./.exec(notice)[1]
  assert.match(readFileSync(logOf(failure), "utf8"), /undefined: missing/)
  assert.deepEqual(await locate(), { notice: failure.notice })
  assert.equal(go.builders().length, 1)

  backdate(logOf(failure), 1)
  rmSync(dirname(logOf(await settled())), { recursive: true })
  await settled()
  assert.equal(go.builders().length, 3)
})

test("without Go, a notice says what to do, and installing Go is enough", async () => {
  const { go, locate, settled } = createPackage()
  const { notice, ...rest } = await locate({ PATH: pathWithoutGo() })
  assert.match(notice, /Go is not on PATH.*release tag/)
  assert.deepEqual(rest, {})
  go.open()
  assert.equal(await wordOf((await settled()).path), "one")
})

test("an unusable cache gives a notice, and does not stop a released binary", async () => {
  const { root, locate } = createPackage()
  const env = { XDG_CACHE_HOME: join(root, "go.mod") }
  assert.match((await locate(env)).notice, /ENOTDIR/)
  writeFiles(root, { [PREBUILT]: "released" })
  assert.deepEqual(await locate(env), { path: join(root, PREBUILT) })
})
