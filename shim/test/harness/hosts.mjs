// One handle on either real host, for what must work the same in both.
import { createOpenCode } from "./opencode.mjs"
import { createPi } from "./pi.mjs"
import { until } from "./sandbox.mjs"

/** Each gives the same handle on a running host, which is in one conversation at a time. */
export const hosts = {
  async OpenCode(t, settings) {
    const host = await createOpenCode(t, settings)
    let server = await host.serve()
    let session = await server.createSession()
    let asked
    const toasts = () => server.events.map(({ data }) => data).filter((data) => data?.variant && data.sessionID) // only a command's answer names its conversation
    return {
      ...host,
      pid: () => server.pid,
      prompt: async (text) => (asked = await session.prompt(text)),
      undo: () => session.stageUndo(asked),
      async command(name, text) {
        const known = toasts().length
        // A host that has just started may not have the plugin's commands yet.
        await until("the command", () => session.command(name, text).then(() => true, (error) => /CommandNotFound/.test(error) ? false : Promise.reject(error)))
        return (await until("a toast", () => toasts()[known])).message
      },
      compact: () => session.compact(),
      fork: async () => (session = await session.fork()),
      begin: async () => (session = await server.createSession()),
      async restart() {
        await server.stop()
        server = await host.serve()
        session = server.session(session.id)
      },
    }
  },
  async Pi(t, settings) {
    const host = await createPi(t, { ...settings, settings: { compaction: { keepRecentTokens: 1 } } })
    let pi = await host.start()
    let asked
    return {
      ...host,
      pid: () => pi.pid,
      prompt: (text) => pi.prompt((asked = text)),
      undo: () => pi.tree(asked),
      command: (name, text = "") => pi.prompt(`/${name} ${text}`),
      compact: () => pi.send("compact"),
      fork: () => pi.send("clone"),
      begin: () => pi.send("new_session"),
      async restart() {
        await pi.stop()
        pi = await host.start("--continue")
      },
    }
  },
}
