// The local page, served by the binary and shown in a headless Chromium.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"
import { chromium } from "playwright-core"
import { NAME, ROOT } from "./sandbox.mjs"

/** Starts the Chromium or Chrome on PATH, or else the one that `npx playwright-core install chromium` fetched. */
export function launchBrowser() {
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
  return chromium.launch({ executablePath: candidates.find(existsSync) })
}

/** Runs a command that serves the page. Resolves to its address, and a `stop` that resolves to its exit status. */
export async function servePage({ project, env }, ...args) {
  const child = spawn(join(ROOT, "bin", NAME), [...args, "--no-open"], { cwd: project, env })
  const exited = once(child, "close").then(([status]) => status)
  let errors = ""
  child.stderr.on("data", (chunk) => (errors += chunk))
  const [line] = await Promise.race([once(child.stdout, "data"), exited.then(() => Promise.reject(new Error(errors)))])
  return { address: String(line).trim(), stop: (signal) => (child.kill(signal), exited) }
}

/** Opens a tab. The test fails on a script error, a dialog, or a request that is not below the address or has another method. */
export async function openTab(browser, t, address, { methods = ["GET"], ...options } = {}) {
  const page = await browser.newPage(options)
  const faults = []
  page.on("pageerror", (error) => faults.push(error.message))
  page.on("dialog", (dialog) => (faults.push(dialog.message()), dialog.dismiss()))
  page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()))
  page.on("request", (request) => (methods.includes(request.method()) && request.url().startsWith(address)) || faults.push(request.url()))
  t.after(async () => {
    await page.close()
    assert.deepEqual(faults, [])
  })
  await page.goto(address)
  return page
}

/** Runs a command that serves the read-only page, and opens it. */
export async function openPage(browser, t, sandbox, ...command) {
  const { address, stop } = await servePage(sandbox, ...command)
  t.after(async () => assert.equal(await stop(), 0))
  return { page: await openTab(browser, t, address, { hasTouch: true }), address, stop }
}

export async function search(page, query) {
  await page.getByRole("searchbox").fill(query)
  await page.keyboard.press("Enter")
  await page.getByRole("heading", { level: 1, name: query }).waitFor()
}

export const original = (page, id) => page.locator("aside", { hasText: `id ${id}` }).waitFor()
