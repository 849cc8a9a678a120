// Runs the examples of docs/sdk.md from a package that npm has installed outside the checkout.
import assert from "node:assert/strict"
import { mkdirSync, readFileSync, symlinkSync } from "node:fs"
import { dirname, join } from "node:path"
import { test } from "node:test"
import { call, idIn, isPruned, lastResult, reads, startModel } from "./harness/model.mjs"
import { createRepository, specOf } from "./harness/repository.mjs"
import { createSandbox, NAME, ROOT, run, tool, writeFiles } from "./harness/sandbox.mjs"
import { gatedGo } from "./harness/toolchain.mjs"

const examples = [...readFileSync(join(ROOT, "docs/sdk.md"), "utf8").matchAll(/^## ([^\n]+)\n[^#]*?^```ts\n(.*?)^```/gms)]
  .map(([, title, code]) => ({ file: `${title.replace(" ", "-")}.ts`, code }))
const { files, steps } = reads(40)

/** Gives an application that holds the examples, and has the package from `spec` and the providers' clients. */
async function install(spec) {
  const app = await createSandbox({ files: { ...files, "package.json": '{"type":"module"}' } })
  await run("npm", ["install", "--offline", "--no-audit", await spec(app)], { cwd: app.project, env: app.env })
  for (const name of ["@anthropic-ai/sdk", "@ai-sdk/anthropic", "@types/node", "ai", "openai"]) {
    mkdirSync(dirname(join(app.project, "node_modules", name)), { recursive: true })
    symlinkSync(join(ROOT, "node_modules", name), join(app.project, "node_modules", name))
  }
  writeFiles(app.project, Object.fromEntries(examples.map(({ file, code }) => [file, code])))
  return app
}

async function assertRuns(t, app, runtime, file, env) {
  const model = await startModel(t)
  model.script([...steps.map((step) => ({ ...step, reasoning: "Next." })), call("recall", { query: "file3.txt line 77 " }), (request) => call("recall", { id: idIn(lastResult(request)) })])
  const { stderr } = await run(tool(runtime), [file], { cwd: app.project, env: {
    ...app.env, ...env, FAST_OPENCODE_COMPACTION_STATE_DIR: join(app.state, runtime), NODE_NO_WARNINGS: "1",
    ANTHROPIC_BASE_URL: file.startsWith("AI") ? model.url : dirname(model.url), OPENAI_BASE_URL: model.url, ANTHROPIC_API_KEY: "none", OPENAI_API_KEY: "none",
  } })
  assert.equal(model.requests().length, 43)
  const before = model.requests()[40]
  assert.ok(isPruned(before) && !before.text.includes("file3.txt line 77 "))
  assert.ok(lastResult(model.last()).includes(files["file3.txt"]))
  return stderr
}

test("from a tarball, the examples have types and run on Node and Bun", async (t) => {
  assert.equal(examples.length, 3)
  const app = await install(async ({ home, env }) => join(home, (await run("npm", ["pack", "--silent", "--pack-destination", home], { cwd: ROOT, env })).stdout.trim()))
  writeFiles(app.project, { "wrong.ts": `import { open } from "${NAME}/sdk"\n// @ts-expect-error\n;(await open()).prepare({ session: "s", format: "none", request: { messages: [] } })\n` })
  await run(tool("node"), [tool("tsc"), "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node", "wrong.ts", ...examples.map(({ file }) => file)], { cwd: app.project })
    .catch((error) => assert.fail(error.stdout))
  for (const runtime of ["node", "bun"])
    for (const { file } of examples)
      await t.test(`${file} on ${runtime}`, async (own) => assert.equal(await assertRuns(own, app, runtime, file, { FAST_OPENCODE_COMPACTION_BIN: join(ROOT, "bin", NAME) }), ""))
})

test("from the git URL, open waits for the first build", async (t) => {
  const app = await install(async () => specOf(await createRepository()))
  const go = gatedGo()
  go.open()
  assert.match(await assertRuns(t, app, "node", examples[0].file, go.env), /^[^\n]*Building the sidecar[^\n]*\n$/)
})
