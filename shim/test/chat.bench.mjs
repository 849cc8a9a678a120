// Times the chat with 100,000 messages in a headless Chromium: the command's start, and navigation up to the first frame with the last reply.
import { Database } from "bun:sqlite"
import { join } from "node:path"
import { post, turn } from "./harness/chat.mjs"
import { launchBrowser, servePage } from "./harness/page.mjs"
import { createSandbox } from "./harness/sandbox.mjs"

const [MESSAGES, LOADS] = [100_000, 11]

/** Runs in the page. */
function timeFirstFrame(id) {
  window.drawn = new Promise((resolve) => {
    const look = () => (document.querySelector(`[data-id="${id}"] .reply`) ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look))
    requestAnimationFrame(look)
  })
}

const [browser, sandbox] = [await launchBrowser(), await createSandbox()]
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } })
const first = await servePage(sandbox, "chat", "--demo")
await page.goto(first.address)
await post(first.address, "Hello")
await turn(page, "Hello")
await first.stop()

const archive = new Database(join(sandbox.state, "archive.db"))
const numbers = `WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ${MESSAGES})`
archive.run(`${numbers} INSERT INTO records SELECT NULL, 1, i + 1, i, iif(i % 2, 'assistant', 'user'), 1, 0, 0, '', 'turn' || (i / 2) || '#' || (i % 2), '',
  'Message ' || i || iif(i % 2, ' has **Markdown**:' || replace(hex(zeroblob(4)), '00', char(10) || '- an item of a list, as long as a short sentence'), '.'), '' FROM n`)
archive.run(`${numbers} INSERT INTO jobs SELECT NULL, 1, 'turn' || (i / 2), 'done', 'gone', '', 'Message ' || i || '.', '' FROM n WHERE i % 2 = 0`)
archive.close()

await page.addInitScript(timeFirstFrame, `turn${MESSAGES / 2 - 1}`)
const [starts, loads] = [[], []]
while (loads.length < LOADS) {
  await page.goto("about:blank")
  const began = performance.now()
  const { address, stop } = await servePage(sandbox, "chat", "--demo")
  starts.push(performance.now() - began)
  await page.goto(address)
  loads.push(await page.evaluate(() => window.drawn))
  await stop()
}
const median = (times) => Math.round(times.toSorted((a, b) => a - b)[LOADS >> 1])
console.log(JSON.stringify({ benchmark: "chat", messages: MESSAGES, startP50Ms: median(starts), pageP50Ms: median(loads), pageMaxMs: Math.round(Math.max(...loads)) }))
await browser.close()
