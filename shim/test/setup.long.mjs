// Checks, source by source, that the commands read the configuration as the real OpenCode does.
import assert from "node:assert/strict"
import { cpSync, rmSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { createOpenCode } from "./harness/opencode.mjs"
import { ROOT, temporaryFolder, writeFiles } from "./harness/sandbox.mjs"
import { doctor, USER_CONFIG } from "./harness/setup.mjs"

test("the options come from the same source as OpenCode's", async (t) => {
  const root = temporaryFolder()
  const env = { XDG_CONFIG_HOME: join(root, "xdg"), OPENCODE_CONFIG: join(root, "explicit.json") }
  const host = await createOpenCode(t, { plugins: [], env })
  cpSync(join(host.home, USER_CONFIG), join(root, "xdg/opencode/opencode.json"))
  const sources = [
    join(root, "xdg/opencode/opencode.jsonc"),
    env.OPENCODE_CONFIG,
    join(host.project, "../opencode.jsonc"),
    join(host.project, "opencode.json"),
    join(host.project, "opencode.jsonc"),
    join(host.project, "../.opencode/opencode.json"),
    join(host.project, ".opencode/opencode.json"),
  ]
  // Both programs name an option that they do not know.
  const naming = (option) => JSON.stringify({ plugins: [{ package: ROOT, options: { provider: "local", [option]: 1 } }] })
  async function assertWinner(option) {
    const unknown = (text) => [...new Set(text.match(/(?<=unknown option ")\w+/g))]
    assert.deepEqual(unknown((await host.prompt("Hello.")).stderr), [option])
    assert.deepEqual(unknown((await doctor(host, "options")).map(({ message }) => message).join()), [option])
  }
  for (const [i, path] of sources.entries()) {
    writeFiles("/", { [path]: naming(`source${i}`) })
    await assertWinner(`source${i}`)
  }
  host.env.OPENCODE_CONFIG_CONTENT = naming("{env:OPTION}")
  host.env.OPTION = "content"
  await assertWinner("content")

  delete host.env.OPENCODE_CONFIG_CONTENT
  rmSync(env.OPENCODE_CONFIG)
  cpSync(join(root, "xdg/opencode/opencode.json"), join(root, "folder/opencode.json"))
  writeFiles(root, { "folder/opencode.jsonc": naming("folder") })
  Object.assign(host.env, { OPENCODE_CONFIG_DIR: join(root, "folder"), OPENCODE_DISABLE_PROJECT_CONFIG: "1" })
  await assertWinner("folder")
})
