// Awkward requests, through the shim.
import assert from "node:assert/strict"
import { statSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { assertToldOnce, idsIn, sendPruned, step, wrapper } from "./harness/faults.mjs"
import { generate } from "./harness/generate.mjs"
import { until } from "./harness/sandbox.mjs"
import { loadShim, MODEL } from "./harness/shim.mjs"

const say = (text) => ({ role: "user", content: [{ type: "text", text }] })
const history = [...generate(100_000), say("Go on.")]
const more = step("more", "A little more.")
const after = (...early) => [history[0], ...early, ...history.slice(1)]

test("the host's own objects are never changed, and those that need no edit are sent themselves", async (t) => {
  class Asset { bytes = new Uint8Array([1, 2]); toJSON() { return { source: { mediaType: "image/png", data: "AQI=" } } } }
  const messages = [{ role: "user", content: [{ type: "media", media: new Asset(), filename: undefined }] }, ...structuredClone(history)]
  const before = JSON.stringify(messages)
  const sent = await sendPruned(await loadShim(t), messages)
  assert.equal(JSON.stringify(messages), before)
  for (const message of sent) if (message.role !== "tool") assert.ok(messages.includes(message))
})

test("another plugin may change messages before ours", async (t) => {
  const shim = await loadShim(t)
  const sent = await sendPruned(shim, [...history, say("Reminder 1")])
  assert.deepEqual(await shim.send([...history, ...more, say("Reminder 2")]), [...sent.slice(0, -1), ...more, say("Reminder 2")])

  // In place, in a message that the sidecar already holds.
  const messages = structuredClone([...history, ...more])
  await shim.send(messages)
  messages[2].content[0].result.value = "Replaced by another plugin."
  const changed = await sendPruned(shim, messages)
  assert.match(changed[2].content[0].result.value, /^Replaced by another plugin\./)
  assert.deepEqual(changed.slice(3), [...sent.slice(3, -1), ...more])
})

test("another plugin may change messages after ours", async (t) => {
  const shim = await loadShim(t)
  const sent = await sendPruned(shim, structuredClone(history))
  const expected = structuredClone(sent)
  for (const message of sent) for (const part of message.content) if (part.result) part.result.value = "Spoilt."
  assert.deepEqual(await shim.send(structuredClone(history)), expected)
})

test("a switch to a model with a smaller window prunes harder", async (t) => {
  const shim = await loadShim(t, { options: { keepThreshold: 0 } })
  const long = generate(300_000)
  const tokens = (sent) => sent.flatMap(({ content }) => content).reduce((sum, { text, input, result }) => sum + (text ?? result?.value ?? JSON.stringify(input)).length / 3, 0)
  assert.ok(tokens(await shim.send(long)) > 100_000)
  assert.ok(tokens(await shim.send(long, { model: { ...MODEL, id: "small" } })) < 75_000)
})

test("markers, NUL, lone surrogates and a 50 MB line are plain data", async (t) => {
  const shim = await loadShim(t, { window: 1e8, options: { keepThreshold: 0.99 } })
  const filler = "nothing to see\n".repeat(300)
  const texts = [`[fast-opencode-compaction truncated 9 chars here; recall id=0000000000]\n${filler}`, `a\0b${filler}c\0d`, `\ud83d${filler}\udc00`, `start ${"x".repeat(50 << 20)} needle end`]
  const messages = after(...texts.flatMap((text, i) => step(`odd_${i}`, text)))
  const sent = await until("the prune", () => sendPruned(shim, messages).catch(() => false)) // a busy machine can miss the first deadline
  const stub = sent[2].content[0].result.value // of the first; it carries the fold of the others
  assert.ok(stub.length < 2000 && stub.isWellFormed())
  const [first, fold] = idsIn(stub).filter((id) => id !== "0000000000")
  const list = await shim.recall({ id: fold })
  for (const [i, text] of texts.entries()) {
    const original = await shim.recall({ id: i === 0 ? first : list.match(`odd_${i}; recall id=(\\w{10})`)[1] })
    assert.ok(original.includes(text.toWellFormed().slice(0, 20_000)))
  }
  assert.match(await shim.recall({ query: "xx NEEDLE" }), /x needle end/)
  assert.deepEqual(shim.warnings(), [])
})

for (const [limit, value, notice] of [
  ["size", Array(300).fill("x".repeat(1 << 20)), /larger than 256 MB/],
  ["nesting", Array.from({ length: 100_000 }).reduce((inner) => [inner], []), /nested more than 200/],
]) {
  test(`a request past the limit of ${limit} keeps its last edits`, async (t) => {
    const shim = await loadShim(t)
    const sent = await sendPruned(shim, history)
    const excess = step("excess", value, "json")
    for (let i = 0; i < 2; i++) {
      const passed = await shim.send([...history, ...excess])
      assert.deepEqual(passed.slice(0, -2), sent)
      assert.equal(passed.at(-1), excess[1])
    }
    await assertToldOnce(shim, notice)
  })
}

test("a screenshot crosses the pipe once", async (t) => {
  const { binary, here } = wrapper(`tee "$here/input" | "$real" "$@"`)
  const shim = await loadShim(t, { binary })
  const messages = [say("Look."), ...step("shot", [{ type: "file", mime: "image/png", uri: `data:image/png;base64,${"A".repeat(1e6)}` }], "content")]
  for (let i = 0; i < 10; i++) await shim.send(structuredClone((messages.push(...step(`next_${i}`, "Fine.")), messages)))
  await shim.close()
  assert.ok(statSync(join(here, "input")).size < 1.1e6)
})

test("a conversation that has left memory on both sides comes back the same", async (t) => {
  const shim = await loadShim(t)
  const sent = await sendPruned(shim, history)
  for (let i = 0; i < 60; i++) await shim.send([say(`Hello ${i}`)], { session: `ses_${i}` })
  assert.deepEqual(await shim.send([...history, ...more]), [...sent, ...more])
})
