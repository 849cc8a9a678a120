// Installs a copy of the working tree into the real OpenCode and Pi, in each way that docs/install.md gives.
import assert from "node:assert/strict"
import { appendFileSync, globSync, readFileSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { pathToFileURL } from "node:url"
import { isPruned, reads } from "./harness/model.mjs"
import { createOpenCode } from "./harness/opencode.mjs"
import { createPi } from "./harness/pi.mjs"
import { createRepository, git, gitEnv, specOf } from "./harness/repository.mjs"
import { NAME, ROOT, run, temporaryFolder, until, writeFiles } from "./harness/sandbox.mjs"
import { gatedGo, pathWithoutGo } from "./harness/toolchain.mjs"

const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"))
const TARGET = `${process.platform}-${process.arch}`
const BUILD_TIMEOUT_MS = 180_000
const { files, steps } = reads(40)

/** Reads the 40 files in a new session, and resolves to the provider's last request. */
async function readAll(host, server) {
  host.model.script(steps)
  await (await server.createSession()).prompt("Read the files.")
  const request = host.model.last()
  assert.equal(request.calls.at(-1).input.path, "file39.txt")
  return request
}

const noticesOf = (server) => server.events.filter(({ type }) => type.includes(NAME) && type.endsWith("notice")).map(({ data }) => data.message)
const builtBinaries = (host) => globSync(`.cache/${NAME}/builds/*/${NAME}`, { cwd: host.home })

async function assertCommandWorks(host) {
  const { stdout } = await run(join(host.home, ".cache", NAME, "bin", NAME), ["--version"], { env: host.env })
  assert.ok(stdout.includes(version), stdout)
}

/** Pi takes no file: URL, so git is told where this one really is. */
const PI_URL = `https://localhost/owner/${NAME}`

/** Gives a Pi in which `pi install` has run. It calls npm for a git source, which has nothing to download. */
async function installInPi(t, source, { repository, env = { PATH: pathWithoutGo() } } = {}) {
  symlinkSync(process.execPath, join(env.PATH, "node"))
  symlinkSync((await run("sh", ["-c", "command -v npm"])).stdout.trim(), join(env.PATH, "npm"))
  const host = await createPi(t, { files, packages: [], env: { ...env, npm_config_offline: "true" } })
  if (repository) writeFiles(host.home, { ".gitconfig": `[url "${pathToFileURL(repository)}"]\ninsteadOf = ${PI_URL}\n` })
  await host.cli("install", source)
  return host
}

async function assertPiPrunes(host) {
  host.model.script(steps)
  const { stderr } = await host.prompt("Read the files.")
  assert.equal(stderr, "")
  assert.ok(isPruned(host.model.last()))
}

test("Pi, from the checkout", async (t) => assertPiPrunes(await installInPi(t, ROOT)))

test("Pi, from source, passes requests through during the first build and prunes after it", async (t) => {
  const go = gatedGo()
  const host = await installInPi(t, PI_URL, { repository: await createRepository(), env: go.env })
  const pi = await host.start()
  async function read() {
    host.model.script(steps)
    await pi.prompt("Read the files.")
    return host.model.last()
  }
  assert.equal((await read()).results.length, 40)
  assert.ok(!isPruned(host.model.last()))
  assert.match(pi.notices().join(), /Building the sidecar/)

  go.open()
  await until("the build", () => builtBinaries(host).length === 1, BUILD_TIMEOUT_MS)
  const request = await read()
  assert.ok(isPruned(request) && request.text.includes('"name":"recall"'))
  assert.match(await pi.prompt("/memory status"), /Last request/)
})

test("from source, with Go", async (t) => {
  const repository = await createRepository()
  const go = gatedGo()
  const host = await createOpenCode(t, { files, plugins: [], env: go.env })
  await host.cli("plugin", "add", specOf(repository))
  const server = await host.serve()

  await t.test("requests pass through during the first build, and the same host prunes after it", async () => {
    const request = await readAll(host, server)
    assert.ok(!isPruned(request))
    assert.equal(request.results.length, 40)

    go.open()
    await until("the build", () => builtBinaries(host).length === 1, BUILD_TIMEOUT_MS)
    assert.ok(isPruned(await readAll(host, server)))
    assert.equal(go.builders().length, 1)
    await assertCommandWorks(host)
  })

  await t.test("after an update the previous binary serves, and the build outlives the host", async () => {
    go.close()
    appendFileSync(join(repository, "cmd", NAME, "main.go"), "\n// A new version.\n")
    await git(repository, "commit", "--quiet", "--all", "--message", "Update")
    await server.api("POST", "/plugin/update", { targets: [specOf(repository)] })
    await until("the second build to start", () => go.builders().length === 2)
    assert.ok(isPruned(await readAll(host, server)))
    assert.equal(builtBinaries(host).length, 1)

    await server.stop()
    go.open()
    await until("the second build", () => builtBinaries(host).length === 2, BUILD_TIMEOUT_MS)
  })
})

test("from a release, without Go", async (t) => {
  const repository = await createRepository()
  const remote = temporaryFolder()
  await git(remote, "clone", "--quiet", "--bare", repository, ".")
  await run("make", ["release", `TARGETS=${TARGET}`, `REMOTE=${remote}`], { cwd: repository, env: gitEnv })
  assert.equal((await git(repository, "status", "--porcelain")).stdout, "")

  await t.test("the tag", async (step) => {
    const host = await createOpenCode(step, { files, plugins: [], env: { PATH: pathWithoutGo() } })
    await host.cli("plugin", "add", `${specOf(remote)}#prebuilt-v${version}`)
    assert.ok(isPruned(await readAll(host, await host.serve())))
    await assertCommandWorks(host)
  })

  await t.test("the tarball", async (step) => {
    const plugins = [`${NAME}@file:${join(repository, "dist", `${NAME}-${version}-${TARGET}.tgz`)}`]
    const host = await createOpenCode(step, { files, plugins, steps, env: { PATH: pathWithoutGo() } })
    await host.prompt("Read the files.")
    assert.ok(isPruned(host.model.last()))
  })

  await t.test("the tag, in Pi", async (step) => {
    const host = await installInPi(step, `${PI_URL}@prebuilt-v${version}`, { repository: remote })
    await assertPiPrunes(host)
    await assertCommandWorks(host)
  })

  await t.test("the package, in Pi", async (step) => assertPiPrunes(await installInPi(step, join(repository, "dist", "package"))))
})

test("from source, without Go, requests pass through and one notice says what to do", async (t) => {
  const host = await createOpenCode(t, { files, plugins: [], env: { PATH: pathWithoutGo() } })
  await host.cli("plugin", "add", specOf(await createRepository()))
  const server = await host.serve()
  assert.ok(!isPruned(await readAll(host, server)))
  const notices = noticesOf(server)
  assert.equal(notices.length, 1)
  assert.match(notices[0], /Go is not on PATH.*release tag/)
})
