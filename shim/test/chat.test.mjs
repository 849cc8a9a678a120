// The chat in a headless Chromium.
import assert from "node:assert/strict"
import { after, test } from "node:test"
import { openChat, post, say, turn } from "./harness/chat.mjs"
import { sendJSON, serveJSON } from "./harness/loopback.mjs"
import { launchBrowser, servePage } from "./harness/page.mjs"
import { createSandbox, until } from "./harness/sandbox.mjs"

const browser = await launchBrowser()
after(() => browser.close())

const open = (...args) => openChat(browser, ...args)
const messages = (page) => page.locator(".message").allTextContents()
const reply = async (found) => (await found.locator(".reply").allTextContents()).join("").trim()

/** A model that the test speaks for, piece by piece. With `echo`, it answers by itself. */
async function startModel(t, { echo = false } = {}) {
  const waiting = []
  const origin = await serveJSON(t, ({ body }, response) => {
    const send = (choice) => {
      if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" })
      response.write(`data: ${JSON.stringify({ choices: [choice] })}\n\n`)
    }
    const request = {
      prompt: body.messages[1].content, response,
      write: (content) => send({ delta: { content } }),
      end: (content) => (send({ delta: { content }, finish_reason: "stop" }), response.end()),
    }
    if (echo) request.end(`Heard ${request.prompt.split("\n").at(-1)}`)
    else waiting.push(request)
  })
  return { args: ["--base-url", `${origin}/v1`, "--model", "scripted"], next: () => until("a request", () => waiting.shift()) }
}

/** Presses a key until the focus is on what has the text. */
async function tabTo(page, text, key = "Tab") {
  for (let presses = 0; presses < 100; presses++) {
    await page.keyboard.press(key)
    if (await page.locator(":is(button, summary):focus", { hasText: text }).count()) return
  }
  assert.fail(`${key} does not reach ${text}`)
}

test("by keyboard, a reply streams, and is queued behind, stopped and retried", async (t) => {
  const model = await startModel(t)
  const { page, tab } = await open(t, await createSandbox(), model.args)
  await page.getByRole("heading", { name: "A chat that never forgets" }).waitFor()
  await page.keyboard.type("one")
  await page.keyboard.press("Shift+Enter")
  await say(page, "line more")
  const first = await model.next()
  assert.equal(first.prompt, "one\nline more")
  first.write("So **far")
  await page.getByText("So **far").waitFor()
  first.write("**, so good")
  await page.locator(".reply strong", { hasText: "far" }).waitFor()

  await say(page, "two")
  await say(page, "never mind")
  await (await turn(page, "never mind", "waiting")).getByText("Queued").waitFor()
  await tabTo(page, "Remove", "Shift+Tab")
  await page.keyboard.press("Enter")
  await page.locator(".message", { hasText: "never mind" }).waitFor({ state: "detached" })
  await page.keyboard.press("Escape")
  assert.equal(await reply(await turn(page, "one", "cancelled")), "So far, so good")
  await until("the request to be dropped", () => first.response.destroyed)

  const second = await model.next()
  assert.match(second.prompt, /user: one line more\n.* assistant: \(cut short\) So \*\*far\*\*, so good\n[^]*\n\ntwo$/)
  second.end("A poor answer")
  await turn(page, "two")
  await tabTo(page, "Retry", "Shift+Tab")
  await page.keyboard.press("Enter")
  const again = await model.next()
  assert.equal(again.prompt, second.prompt)
  again.end("A better answer")
  await page.getByRole("status").filter({ hasText: "A better answer" }).waitFor()
  assert.equal(await reply(await turn(page, "two")), "A better answer")

  const other = await tab()
  await turn(other, "two")
  assert.deepEqual(await messages(other), ["one\nline more", "two"])
  await say(other, "three")
  ;(await model.next()).end("To both tabs")
  assert.equal(await reply(await turn(page, "three")), "To both tabs")
})

test("the keys of an input method neither send nor stop", async (t) => {
  const model = await startModel(t)
  const { page } = await open(t, await createSandbox(), model.args)
  await say(page, "first")
  const first = await model.next()
  await turn(page, "first", "running")
  await page.keyboard.insertText("にほん")
  for (const composing of [{ isComposing: true }, { keyCode: 229 }]) { // the second is Safari's
    for (const key of ["Enter", "Escape"]) await page.getByRole("textbox").dispatchEvent("keydown", { key, ...composing })
  }
  await say(page, "ご")
  await turn(page, "ご", "waiting")
  first.end("Whole")
  await turn(page, "first")
  assert.deepEqual(await messages(page), ["first", "にほんご"])
})

test("a provider's error is shown, and loses nothing", async (t) => {
  const model = await startModel(t)
  const { page } = await open(t, await createSandbox(), model.args)
  const refuse = async () => sendJSON((await model.next()).response, { status: 503, body: { error: { message: "<b>Overloaded</b>" } } })
  await say(page, "hello")
  await refuse()
  await (await turn(page, "hello", "failed")).getByText("answered 503 Service Unavailable: <b>Overloaded</b>").waitFor()
  await page.getByRole("button", { name: "Retry" }).click()
  ;(await model.next()).end("Here after all")
  assert.equal(await (await turn(page, "hello")).locator(".trouble").isVisible(), false)

  await page.getByRole("button", { name: "Retry" }).click()
  await refuse()
  assert.equal(await reply(await turn(page, "hello", "failed")), "Here after all")

  const huge = "x ".repeat(140_000)
  await page.getByRole("textbox").fill(huge)
  await page.keyboard.press("Enter")
  await page.getByRole("alert").getByText("Not sent. A message has at most 256 KB").waitFor()
  assert.equal(await page.getByRole("textbox").inputValue(), huge)
})

test("after a kill in mid-reply, what was written stays and what waited goes on", async (t) => {
  const [model, sandbox] = [await startModel(t), await createSandbox()]
  const killed = await open(t, sandbox, model.args)
  await say(killed.page, "first")
  ;(await model.next()).write("Half a rep")
  await say(killed.page, "second")
  await turn(killed.page, "second", "waiting")
  await killed.page.getByText("Half a rep").waitFor()
  await killed.stop("SIGKILL")
  await killed.page.getByRole("alert").getByText("The chat has stopped").waitFor()
  await say(killed.page, "too late")
  await until("the message to return", async () => (await killed.page.getByRole("textbox").inputValue()) === "too late")

  const { page, stop } = await open(t, sandbox, model.args)
  const next = await model.next()
  assert.match(next.prompt, /Half a rep[^]*\n\nsecond$/)
  next.end("Whole")
  assert.equal(await reply(await turn(page, "second")), "Whole")
  assert.equal(await reply(await turn(page, "first", "interrupted")), "Half a rep")
  assert.deepEqual(await messages(page), ["first", "second"])
  assert.equal(await stop(), 0)
})

test("at 400 px, markup does nothing and everything fits", async (t) => {
  const model = await startModel(t)
  const { page } = await open(t, await createSandbox(), model.args, { viewport: { width: 400, height: 700 }, hasTouch: true })
  const elsewhere = await serveJSON(t, () => {}) // the test fails if the page asks it for anything
  const markup = `<img src="${elsewhere}/a.png" onerror="alert(1)"><script>alert(2)</script> ![chart](${elsewhere}/b.png) [run](javascript:alert(3)) ${"long".repeat(60)}`
  await say(page, markup)
  ;(await model.next()).end(`${markup}\n\n${"| head ".repeat(12)}|\n${"|---".repeat(12)}|\n\n\`\`\`\n${"wide ".repeat(60)}\n\`\`\``)
  const shown = await turn(page, "onerror")
  assert.deepEqual(await messages(page), [markup])
  assert.match(await reply(shown), /onerror="alert\(1\)"><script>alert\(2\)<\/script> Image: chart run/)
  assert.equal(await shown.locator("img, script, a:not([href^='http://'])").count(), 0)
  assert.equal(await shown.locator("th").count(), 12)
  await shown.locator(".reply").getByText("run", { exact: true }).tap()

  const overflowing = () => page.locator("html, header, #scroller, #composer, aside").evaluateAll((all) =>
    all.filter((element) => element.scrollWidth > element.clientWidth || element.getBoundingClientRect().right > 400).map(({ id, tagName }) => id || tagName))
  await page.getByRole("textbox").fill("and then")
  await page.getByRole("button", { name: "Send" }).tap()
  ;(await model.next()).end("Done")
  await turn(page, "and then")
  assert.deepEqual(await overflowing(), [])
  await page.getByRole("button", { name: "Memory" }).tap()
  await page.locator(".record summary").first().tap()
  assert.equal(await page.locator(".record pre").textContent(), markup)
  assert.deepEqual(await overflowing(), [])
  await page.getByRole("button", { name: "Close" }).tap()
  await page.getByRole("complementary").waitFor({ state: "hidden" })
})

test("earlier messages load on scrolling, and the page keeps its place", async (t) => {
  const model = await startModel(t, { echo: true })
  const { page, address } = await open(t, await createSandbox(), model.args)
  const all = Array.from({ length: 70 }, (_, i) => `message ${i}.`)
  for (const text of all) await post(address, text)
  await turn(page, all.at(-1))
  await page.reload()
  await turn(page, all.at(-1))
  assert.deepEqual(await messages(page), all.slice(-20))

  const scroller = page.getByRole("region", { name: "Conversation" })
  const top = () => page.getByText(all.at(-20), { exact: true }).first().evaluate((element) => element.getBoundingClientRect().top)
  const before = await scroller.evaluate((element) => ((element.scrollTop = 0), element.querySelector(".message").getBoundingClientRect().top))
  await turn(page, all.at(-21))
  assert.ok(Math.abs((await top()) - before) < 2)
  await post(address, "a late one")
  await turn(page, "a late one")
  assert.ok(Math.abs((await top()) - before) < 2)

  await until("the first message", async () => (await scroller.press("Home"), (await messages(page))[0] === all[0]))
  await until("the start", async () => (await scroller.evaluate((element) => element.scrollTop === 0)) || (await scroller.press("Home")))
  assert.deepEqual(await messages(page), [...all, "a late one"])
  await page.getByRole("button", { name: "Latest" }).click()
  await until("the end", () => scroller.evaluate((element) => element.scrollHeight - element.scrollTop - element.clientHeight < 2))
})

test("the demo recalls after a restart, and its view opens down to the originals", async (t) => {
  const sandbox = await createSandbox()
  const earlier = await open(t, sandbox, ["--demo"])
  await say(earlier.page, "My project is Aurora")
  await turn(earlier.page, "Aurora")
  for (let i = 0; i < 16; i++) await post(earlier.address, `Entry ${i}: ${"the weather was mild and the trains ran on time. ".repeat(6)}`)
  await turn(earlier.page, "Entry 15")
  await earlier.stop()

  const { page } = await open(t, sandbox, ["--demo"])
  await say(page, "What is my project's name?")
  assert.match(await reply(await turn(page, "project's name")), /^Simulated reply\.[^]*My project is Aurora$/)
  await tabTo(page, "recall What is my project's name?", "Shift+Tab")
  await page.keyboard.press("Enter")
  await page.locator(".calls details[open] pre", { hasText: "My project is Aurora" }).waitFor()

  await page.getByText("34 earlier records").waitFor()
  await page.locator(".view > .summary > summary").first().focus()
  for (let original = false; !original;) {
    await page.keyboard.press("Enter")
    await page.locator("summary:focus + .inside > *").first().waitFor()
    original = (await page.locator("summary:focus + .inside > pre").count()) > 0
    if (!original) await page.keyboard.press("Tab")
  }
  assert.equal(await page.locator(".view .record[open] pre").textContent(), "My project is Aurora")
  await page.keyboard.press("Escape")
  await page.locator(".call:focus").waitFor()
})

test("the command names no place and sends no key by itself, and takes no post from another site", async (t) => {
  const sandbox = await createSandbox({ env: { OPENAI_API_KEY: "not-named" } })
  const sent = []
  const origin = await serveJSON(t, ({ headers }, response) => (sent.push(headers), sendJSON(response, { status: 401 })))
  const args = ["chat", "--base-url", origin, "--model", "m"]
  await assert.rejects(servePage(sandbox, "chat"), /give --base-url and --model/)
  await assert.rejects(servePage(sandbox, ...args, "--api-key-env", "sk-pasted"), ({ message }) => /give its name/.test(message) && !message.includes("sk-pasted"))

  const { address, stop } = await servePage(sandbox, ...args)
  t.after(() => stop())
  const foreign = await fetch(`${address}api/turns/a`, { method: "POST", body: "Hello", headers: { origin } })
  assert.equal(foreign.status, 403)
  await post(address, "Hello")
  assert.equal((await until("a request", () => sent[0])).authorization, undefined)
})
