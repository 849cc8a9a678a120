// Runs the setup commands in a sandbox.
import { join } from "node:path"
import { NAME, ROOT, run } from "./sandbox.mjs"

export const USER_CONFIG = ".config/opencode/opencode.json"

export const command = (host, ...args) => run(join(ROOT, "bin", NAME), args, { cwd: host.project, env: host.env })

/** Resolves to the findings of one check, whether or not doctor finds a problem. */
export async function doctor(host, check, ...args) {
  const { stdout } = await command(host, "doctor", "--json", ...args).catch((error) => error)
  return JSON.parse(stdout).findings.filter((finding) => finding.check === check)
}
