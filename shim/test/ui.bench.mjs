// Times the local page in a headless Chromium, from the start of navigation to the first frame with the chart and the first calls.
import { launchBrowser, servePage } from "./harness/page.mjs"
import { createSandbox } from "./harness/sandbox.mjs"

const LOADS = 11

/** Runs in the page. */
function timeFirstFrame() {
  window.drawn = new Promise((resolve) => {
    const look = () => (document.querySelector("circle.prune") && document.querySelector("a.row .badge")
      ? setTimeout(() => resolve(performance.now())) // a task follows the frame's painting
      : requestAnimationFrame(look))
    requestAnimationFrame(look)
  })
}

const browser = await launchBrowser()
for (const tokens of [200_000, 3_000_000]) {
  const { address, stop } = await servePage(await createSandbox(), "demo", "--ui", `--tokens=${tokens}`)
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } })
  await page.addInitScript(timeFirstFrame)
  const times = []
  while (times.length < LOADS) {
    await page.goto("about:blank")
    await page.goto(address)
    times.push(Math.round(await page.evaluate(() => window.drawn)))
  }
  const calls = await page.locator("a.row.tool").count()
  console.log(JSON.stringify({ benchmark: "page", calls, firstMs: times[0], p50Ms: times.toSorted((a, b) => a - b)[LOADS >> 1] }))
  await page.close()
  await stop()
}
await browser.close()
