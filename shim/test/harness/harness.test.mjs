// Other tests trust the harness to notice a broken request and to drive the host, so both are checked here.
import assert from "node:assert/strict"
import { test } from "node:test"
import { startEndpoint } from "./endpoint.mjs"
import { call } from "./model.mjs"
import { createOpenCode, PROTOCOLS } from "./opencode.mjs"
import { anthropic, checkPairing, openai } from "./protocols.mjs"

for (const [name, protocol, step, result] of [
  ["openai", openai, { role: "assistant", tool_calls: [{ id: "a", function: { name: "read", arguments: "{}" } }] }, { role: "tool", tool_call_id: "a", content: "x" }],
  ["anthropic", anthropic, { role: "assistant", content: [{ type: "tool_use", id: "a" }] }, { role: "user", content: [{ type: "tool_result", tool_use_id: "a", content: "x" }] }],
]) {
  test(`unpaired calls and results are refused (${name})`, () => {
    checkPairing(protocol, [step, result, step, result])
    assert.throws(() => checkPairing(protocol, [step]), /no result/)
    assert.throws(() => checkPairing(protocol, [step, { role: "user", content: "Go." }, result]), /no result/)
    assert.throws(() => checkPairing(protocol, [step, result, result]), /no call/)
  })
}

test("the endpoint answers each question, unless intercepted", async (t) => {
  const refusals = [{ status: 429 }]
  const { url } = await startEndpoint(t, { score: (name) => (name === "call_a" ? 1 : 0), intercept: () => refusals.shift() })
  const ask = () => fetch(url, { method: "POST", body: JSON.stringify({ questions: { call_a: {}, result_a: {} } }) })
  assert.equal((await ask()).status, 429)
  assert.deepEqual((await (await ask()).json()).answers, { call_a: { type: "noul", noul: 1 }, result_a: { type: "noul", noul: 0 } })
})

for (const protocol of PROTOCOLS) {
  test(`a served session forks, undoes, compacts and is deleted (${protocol})`, async (t) => {
    const steps = [call("shell", { command: "echo first-output" }), ({ results }) => ({ text: `I saw ${results[0].text}` })]
    const { model, serve } = await createOpenCode(t, { plugins: [], protocol, steps })
    const server = await serve()
    const session = await server.createSession()
    await session.prompt("first-prompt")
    const second = await session.prompt("second-prompt")
    assert.match(model.last().text, /I saw first-output.*second-prompt/)

    const fork = await session.fork()
    await fork.prompt("fork-prompt")
    assert.match(model.last().text, /second-prompt.*fork-prompt/)

    await session.undo(second)
    await session.prompt("third-prompt")
    assert.doesNotMatch(model.last().text, /second-prompt/)

    await session.compact()
    assert.equal(model.requests("compaction").length, 1)

    await fork.delete()
    await assert.rejects(fork.messages(), /404/)
    assert.ok(server.events.some(({ type }) => type === "session.forked"))
  })
}
