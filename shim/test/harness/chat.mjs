// The chat, served by the binary and shown in a headless Chromium.
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { openTab, servePage } from "./page.mjs"

/** Starts the chat and opens it. */
export async function openChat(browser, t, sandbox, args, options) {
  const { address, stop } = await servePage(sandbox, "chat", ...args)
  t.after(() => stop())
  const tab = () => openTab(browser, t, address, { methods: ["GET", "POST"], viewport: { width: 1280, height: 800 }, ...options })
  return { page: await tab(), tab, address, stop }
}

/** Types a message wherever the focus is, and sends it. */
export async function say(page, text) {
  await page.keyboard.insertText(text)
  await page.keyboard.press("Enter")
}

/** Queues a message without the page. */
export async function post(address, text) {
  const response = await fetch(`${address}api/turns/${randomUUID()}`, { method: "POST", body: text })
  assert.equal(response.status, 200, await response.text())
}

/** Resolves to the turn with a message, once that is in a state. */
export async function turn(page, message, state = "done", timeout = 60_000) {
  const found = page.locator(`.turn:is(.${state})`, { has: page.locator(".message", { hasText: message }) }).last()
  await found.waitFor({ timeout })
  return found
}
