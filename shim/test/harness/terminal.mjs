// Runs a host's terminal interface in a tmux server of its own.
import { join } from "node:path"
import { run, temporaryFolder, until } from "./sandbox.mjs"

/** Resolves to { screen, sees, keys, enter, resize, stop }. The program runs in the sandbox until `stop` or the test's end. */
export async function openTerminal(t, { project, env }, command, { columns = 150, rows = 45 } = {}) {
  const socket = join(temporaryFolder(), "tmux")
  const tmux = (...args) => run("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...args], { cwd: project, env: { ...env, LANG: "C.UTF-8", SHELL: "/bin/sh" } })
  await tmux("new-session", "-d", "-x", String(columns), "-y", String(rows), "-c", project, ...command)
  const stop = () => tmux("kill-server").catch(() => {})
  t.after(stop)

  const screen = async () => (await tmux("capture-pane", "-p")).stdout
  const keys = (...names) => tmux("send-keys", ...names)
  /** Resolves to the screen once it matches, or once a function of it is true. */
  async function sees(pattern) {
    let last
    const matches = typeof pattern === "function" ? pattern : (text) => pattern.test(text)
    await until(`${pattern} on the screen`, async () => matches((last = await screen()))).catch((error) => {
      throw new Error(`${error.message}\n${last}`)
    })
    return last
  }
  /** Types a line. The space after it closes the list of commands, which would take the Enter. */
  async function enter(line) {
    await keys("-l", `${line} `)
    await sees((text) => text.includes(line))
    await keys("Enter")
  }
  const resize = (height) => tmux("resize-window", "-y", String(height))
  return { screen, sees, keys, enter, resize, stop }
}
