// The local page in a headless Chromium.
import assert from "node:assert/strict"
import { existsSync } from "node:fs"
import { get } from "node:http"
import { after, test } from "node:test"
import { call } from "./harness/model.mjs"
import { createOpenCode } from "./harness/opencode.mjs"
import { launchBrowser, openPage, original, search } from "./harness/page.mjs"
import { createSandbox } from "./harness/sandbox.mjs"

const browser = await launchBrowser()
after(() => browser.close())

const open = (...args) => openPage(browser, ...args)
const focused = (page) => page.locator(":focus").getAttribute("data-id")

test("the demo's conversation", async (t) => {
  const { page, address, stop } = await open(t, await createSandbox(), "demo", "--ui")
  const view = await (await fetch(`${address}api/conversation?session=demo`)).json()
  const truncated = view.rows.filter(({ action }) => action === "truncate")
  const prunes = view.requests.flatMap(({ trigger }, index) => (trigger ? [index] : []))
  assert.ok(truncated.length > 1 && prunes.length > 1)

  await t.test("the chart marks each prune and cache break, and leads to the history", async () => {
    await page.locator("circle.prune").first().waitFor()
    assert.equal(await page.locator("circle.prune").count(), prunes.length)
    assert.equal(await page.locator("path.break").count(), view.requests.filter(({ cacheBroken }) => cacheBroken).length)
    assert.match(await page.locator(".totals").textContent(), /^Money saved\$\d+\.\d\d/)
    for (const key of ["Home", "PageDown"]) await page.getByRole("slider").press(key)
    assert.match(await page.locator(".readout").textContent(), new RegExp(`^Request ${prunes[0] + 1} .* pruned, as `))
    await page.keyboard.press("Enter")
    assert.equal(await focused(page), view.rows.findLast(({ time }) => time <= view.requests[prunes[0]].time).id)
  })

  await t.test("the keyboard filters calls, and opens and closes their originals", async () => {
    await page.locator("a.row").last().locator(".kind").waitFor({ state: "attached" })
    await page.getByRole("radio", { name: "Truncated" }).press("Space")
    assert.equal(await page.locator("a.row").count(), truncated.length)
    for (const key of ["j", "Enter"]) await page.keyboard.press(key)
    await original(page, truncated[0].id)
    assert.match(await page.locator("aside").textContent(), /Truncated.*\d% that it is needed soon/)
    await page.keyboard.press("ArrowDown")
    await original(page, truncated[1].id)
    await page.keyboard.press("Escape")
    await page.locator("aside").waitFor({ state: "hidden" })
    assert.equal(await focused(page), truncated[1].id)
  })

  await t.test("a search leads to the match, and on to its conversation, across a reload", async () => {
    await page.keyboard.press("/")
    await page.keyboard.type("--- FAIL\n")
    await page.locator(".results").waitFor()
    for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key)
    const id = await focused(page)
    await page.reload()
    await original(page, id)
    assert.match(await page.locator("aside mark").first().textContent(), /fail/i)
    await page.getByRole("link", { name: "Show in its conversation" }).click()
    await page.locator(`a.row[aria-current][data-id="${id}"]`).waitFor()
  })

  await t.test("it fits a narrow window, and follows the colour scheme", async () => {
    await page.keyboard.press("Escape")
    await page.setViewportSize({ width: 340, height: 700 })
    const overflowing = await page.locator("html, header, nav, main").evaluateAll((all) => all.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.tagName))
    assert.deepEqual(overflowing, [])
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor)
    const light = await background()
    await page.emulateMedia({ colorScheme: "dark" })
    assert.notEqual(await background(), light)
  })

  await t.test("it needs the token and a local Host", async () => {
    const status = (url, headers) => new Promise((resolve) => get(url, { headers }, (response) => resolve(response.resume().statusCode)))
    assert.equal(await status(`${address}api/conversations`), 200)
    assert.equal(await status(`${address}api/conversations`, { host: "other.example" }), 403)
    assert.equal(await status(new URL("/api/conversations", address)), 403)
  })

  await t.test("it says when the command has stopped", async () => {
    await stop()
    await page.locator("a.row").first().click()
    await page.getByText("The command that serves this page has stopped.").waitFor()
  })
})

test("markup from a real OpenCode conversation stays text", async (t) => {
  const markup = `</pre><img src=planted onerror=alert(1)><script>alert(2)</script><a href="javascript:alert(3)">&amp; $& (.*`
  const steps = [call("read", { path: "<b>.html" }), call("shell", { command: `: '${markup}'` }), { text: markup }]
  const host = await createOpenCode(t, { files: { "<b>.html": markup }, steps })
  const session = await (await host.serve()).createSession()
  await session.prompt(markup)
  host.model.script([call("recall", { query: "planted" })]) // which waits until all before it is stored
  await session.prompt("Thank you.")

  const { page } = await open(t, host, "ui")
  const planted = () => page.locator(":is(nav, main, aside) :is(img, script, b, a:not([href^='#']))").count()
  await page.getByRole("heading", { level: 1 }).waitFor()
  const rows = (await page.locator("a.row").all()).slice(0, 4)
  assert.deepEqual(await Promise.all(rows.map((row) => row.locator(".kind").textContent())), ["user", "read", "shell", "assistant"])
  for (const row of rows) {
    await row.click()
    await original(page, await row.getAttribute("data-id"))
    assert.ok((await page.locator("aside").textContent()).includes(markup))
    assert.equal(await planted(), 0)
  }
  await page.getByLabel("Literal").check()
  await search(page, markup)
  assert.deepEqual([...new Set(await page.locator(".results mark").allTextContents())], [markup])
  assert.equal(await page.locator(".results a").count(), 4)
  assert.equal(await planted(), 0)
})

test("an empty archive says how to fill it, and is not created", async (t) => {
  const sandbox = await createSandbox()
  const { page } = await open(t, sandbox, "ui")
  assert.match(await page.getByRole("status").textContent(), /The archive is empty.*import.*demo --ui/)
  assert.ok(!existsSync(sandbox.state))
})
