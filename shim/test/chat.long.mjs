// The chat with a real small model, SmolLM2 with 135 million parameters, behind llama.cpp.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { createServer } from "node:net"
import { join } from "node:path"
import { test } from "node:test"
import { openChat, post, say, turn } from "./harness/chat.mjs"
import { startModel } from "./harness/model.mjs"
import { launchBrowser } from "./harness/page.mjs"
import { createSandbox, ROOT, run, until } from "./harness/sandbox.mjs"

const LLAMA = join(ROOT, ".ci", "llama")
const KEY = "key-for-the-local-server"
const MINUTES = 300_000

const skip = await run(LLAMA, ["install"], { timeout: 4 * MINUTES }).then(() => false, (error) => `no model could be installed: ${error.stderr}`)

/** The server's context is far smaller than the chat will be told. Its replies are greedy and short. */
async function startLlama(t) {
  const probe = createServer().listen(0, "127.0.0.1")
  await once(probe, "listening")
  const { port } = probe.address()
  await once(probe.close(), "close")
  const server = spawn(LLAMA, ["run", "--port", port, "--api-key", KEY, "--ctx-size", 2048, "--parallel", 1, "--threads", 1, "--temp", 0, "--predict", 60], { stdio: ["ignore", "ignore", "pipe"] })
  let log = ""
  server.stderr.on("data", (chunk) => (log += chunk))
  t.after(() => server.kill())
  await until("llama.cpp", () => fetch(`http://127.0.0.1:${port}/health`).then(({ ok }) => ok, () => false), MINUTES)
  return { url: `http://127.0.0.1:${port}/v1`, log: () => log }
}

test("a real model holds a conversation that outgrows its context", { skip }, async (t) => {
  const [llama, sandbox, browser] = [await startLlama(t), await createSandbox({ env: { LLAMA_KEY: KEY } }), await launchBrowser()]
  t.after(() => browser.close())
  const args = ["--base-url", llama.url, "--model", "smollm2", "--window", "128000"]

  /** A model so small may ramble up to the server's limit. Nothing else may fail. */
  const exchange = async (page, message) => {
    await say(page, message)
    const answered = await turn(page, message, "done, .failed", MINUTES)
    const [reply, error] = [(await answered.locator(".reply").allTextContents()).join(" ").trim(), await answered.locator(".trouble").textContent()]
    t.diagnostic(JSON.stringify({ message: message.slice(0, 60), reply, error }))
    assert.match(error, /^$|limit of length/)
    assert.match(reply, /\w/)
    return reply
  }

  const keyless = await openChat(browser, t, sandbox, args)
  await say(keyless.page, "My project is Aurora.")
  await (await turn(keyless.page, "Aurora", "failed", MINUTES)).getByText(/401.*no key was sent/).waitFor()
  await keyless.stop()

  const real = () => openChat(browser, t, sandbox, [...args, "--api-key-env", "LLAMA_KEY"])
  const early = await real()
  assert.match(await exchange(early.page, "What is the capital of France?"), /Paris/)
  assert.match(await exchange(early.page, "What is my project's name?"), /Aurora/)
  await early.stop()

  // A scripted model takes the turns in between, for which the real one would need many minutes.
  const scripted = await openChat(browser, t, sandbox, ["--base-url", (await startModel(t)).url, "--model", "scripted", "--window", "128000"])
  for (let day = 1; day <= 150; day++) await post(scripted.address, `On day ${day}, I walked ${day % 7} miles by the river.`)
  await turn(scripted.page, "day 150", "done", MINUTES)
  await scripted.stop()

  const { page } = await real()
  await exchange(page, "And now, what is my project's name?") // whether so small a model finds it in a full view is not ours to promise
  assert.match(llama.log(), /exceeds the available context/)
  await page.locator(".view > details", { hasText: "My project is Aurora" }).first().waitFor()
})
