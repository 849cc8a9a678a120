// The local page, served by the binary and shown in a headless Chromium.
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
  return { address: String(line).trim(), stop: () => (child.kill(), exited) }
}
