// Both real hosts, against a model that refuses reasoning which was written under another history, as Claude 5.1 does.
import assert from "node:assert/strict"
import { createHash } from "node:crypto"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { wrapper } from "./harness/faults.mjs"
import { isPruned, reads } from "./harness/model.mjs"
import { createOpenCode, PROTOCOLS } from "./harness/opencode.mjs"
import { createPi } from "./harness/pi.mjs"
import { until } from "./harness/sandbox.mjs"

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
  if (request.kind === "compaction") return { text: "## Objective\n- Scripted summary." }
  return { ...(request.kind === "primary" && steps.shift() || { text: "Done." }), reasoning: "Which next?", signature: sign(request.body, Infinity) }
}

const hosts = {
  async OpenCode(t, settings) {
    const { model, serve } = await createOpenCode(t, settings)
    let server = await serve()
    let session = await server.createSession()
    return {
      model,
      prompt: (text) => session.prompt(text),
      pruneNow: () => session.command("prune-now"),
      compact: () => session.compact(),
      undo: (prompt) => session.undo(prompt),
      fork: async (prompt) => (session = await session.fork(prompt)),
      async restart() {
        await server.stop()
        server = await serve()
        session = server.session(session.id)
      },
    }
  },
  async Pi(t, settings) {
    const { model, start } = await createPi(t, { ...settings, settings: { compaction: { keepRecentTokens: 6000 } } })
    let pi = await start()
    return {
      model,
      prompt: async (text) => (await pi.prompt(text), text),
      pruneNow: () => pi.prompt("/prune-now"),
      compact: () => pi.send("compact"),
      undo: (prompt) => pi.tree(prompt),
      fork: (prompt) => pi.fork(prompt),
      async restart() {
        await pi.stop()
        pi = await start("--continue")
      },
    }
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

  for (const [memory, protocol] of [["auto", name === "Pi" ? "openai" : "openrouter"], ["always", "anthropic"]])
    test(`${name} sends none after an undo, a restart, a fork or a compaction (${protocol}, memory: ${memory})`, async (t) => {
      const [work, steps] = [reads(40), []]
      const host = await start(t, { protocol, files: work.files, otherwise: binding(steps), options: { memory }, context: 70_000 })
      async function turn(text, length = 2) {
        steps.push(...work.steps.splice(0, length))
        const known = host.model.requests().length
        const prompt = await host.prompt(text)
        assert.equal(host.model.requests().filter(isStale).length, 0, text)
        assert.ok(host.model.requests().slice(known).some(thoughts), text)
        return prompt
      }
      await turn("Read the files.", 12)
      await turn("Two more.")
      await host.pruneNow()
      await host.undo(await turn("After a prune."))
      await turn("After an undo.")
      assert.ok(memory === "always" || isPruned(host.model.last()))
      await host.pruneNow()
      await host.restart()
      await host.fork(await turn("After a restart."))
      await turn("After a fork.", 4)
      await host.compact()
      await turn("After a compaction.")
    })

  test(`after a refusal in ${name}, the next request succeeds`, async (t) => {
    const work = reads(3)
    const { model, prompt } = await start(t, { protocol: "anthropic", files: work.files, otherwise: binding([...work.steps, REFUSAL]) })
    await prompt("Read the files.")
    if (name === "Pi") await prompt("Again.") // OpenCode tries again within the turn
    assert.deepEqual(model.requests().map(thoughts), [0, 1, 2, 3, 0])
  })
}

test("what is thought without a prune whose reply was lost is not sent under that prune", async (t) => {
  const work = reads(26)
  const { binary, here } = wrapper(`"$real" "$@" | while IFS= read -r line; do
    case $line in *'"patches":[{'*) mkdir "$here/lost" 2>/dev/null && continue;; esac
    printf '%s\\n' "$line"
  done`)
  const env = { FAST_OPENCODE_COMPACTION_BIN: binary }
  const { model, start } = await createPi(t, { protocol: "anthropic", files: work.files, otherwise: binding(work.steps), env, context: 80_000 })
  const { prompt } = await start()
  await prompt("Read the files.")
  await until("a pruned request", async () => (await prompt("Go on."), isPruned(model.last())), 15_000)
  assert.ok(existsSync(join(here, "lost")))
  assert.equal(model.requests().filter(isStale).length, 0)
})
