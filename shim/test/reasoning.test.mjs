// Both real hosts, against a model that refuses reasoning which was written under another history, as Claude 5.1 does.
import assert from "node:assert/strict"
import { createHash } from "node:crypto"
import { test } from "node:test"
import { isPruned, reads } from "./harness/model.mjs"
import { createOpenCode, PROTOCOLS } from "./harness/opencode.mjs"
import { createPi } from "./harness/pi.mjs"

const REFUSAL = { status: 400, error: { type: "invalid_request_error", message: "messages.1.content.0: Invalid `signature` in `thinking` block." } }
const UNSIGNED = ["cache_control", "reasoning", "reasoning_content", "reasoning_details"]

function sign({ system, tools, messages }, length) {
  const plain = (key, value) => {
    if (key !== "content") return UNSIGNED.includes(key) ? undefined : value
    return typeof value === "string" ? [{ type: "text", text: value }] : (value?.filter?.(({ type }) => type !== "thinking") ?? value)
  }
  return createHash("sha256").update(JSON.stringify([system, tools, messages.slice(0, length)], plain)).digest("base64")
}

const signatureOf = (message) => message.reasoning_details?.[0]?.signature ?? message.content?.[0]?.signature
const thoughts = ({ body }) => body.messages.filter(signatureOf).length
const isStale = ({ body }) => body.messages.some((message, i) => signatureOf(message) && signatureOf(message) !== sign(body, i))

/** Takes the steps in order, and then replies. A refused request takes none. */
const binding = (steps) => (request) => {
  if (isStale(request) || (steps[0] === REFUSAL && steps.shift())) return REFUSAL
  return { ...(request.kind === "primary" && steps.shift() || { text: "Done." }), reasoning: "Which next?", signature: sign(request.body, Infinity) }
}

const hosts = {
  async OpenCode(t, settings) {
    const { model, serve } = await createOpenCode(t, settings)
    const session = await (await serve()).createSession()
    return { model, prompt: session.prompt, pruneNow: () => session.command("prune-now") }
  },
  async Pi(t, settings) {
    const { model, start } = await createPi(t, settings)
    const { prompt } = await start()
    return { model, prompt, pruneNow: () => prompt("/prune-now") }
  },
}

for (const [name, start] of Object.entries(hosts)) {
  for (const protocol of PROTOCOLS)
    test(`${name} sends no stale reasoning to a model behind an alias (${protocol})`, async (t) => {
      const work = reads(28)
      const steps = [...work.steps.slice(0, 20), { text: "Half done." }, ...work.steps.slice(20)]
      const { model, prompt, pruneNow } = await start(t, { protocol, files: work.files, otherwise: binding(steps), context: 60_000 })
      await prompt("Read the files.")
      assert.ok(isPruned(model.last()))
      await prompt("Go on.")
      await pruneNow()
      await prompt("Thanks.")
      await prompt("That is all.")

      assert.equal(steps.length, 0)
      assert.equal(model.requests().filter(isStale).length, 0)
      assert.equal(thoughts(model.requests()[5]), 5)
      assert.ok(model.requests().filter(isPruned).some((request) => thoughts(request) > 1), "what is thought after an edit stays")
    })

  test(`after a refusal in ${name}, the next request succeeds`, async (t) => {
    const work = reads(3)
    const { model, prompt } = await start(t, { protocol: "anthropic", files: work.files, otherwise: binding([...work.steps, REFUSAL]) })
    await prompt("Read the files.")
    if (name === "Pi") await prompt("Again.") // OpenCode tries again within the turn
    assert.deepEqual(model.requests().map(thoughts), [0, 1, 2, 3, 0])
  })
}
