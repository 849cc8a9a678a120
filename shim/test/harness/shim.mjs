// Loads the OpenCode shim in this process, with the real sidecar, for what the real host cannot be made to do on cue.
import { execFileSync } from "node:child_process"
import { EventEmitter, on } from "node:events"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import plugin from "../../server.ts"
import { NAME, ROOT, temporaryFolder } from "./sandbox.mjs"

export const BINARY = join(ROOT, "bin", NAME)
export const MODEL = { providerID: "scripted", id: "model" }

/** Resolves to the plugin as a host sees it. `t` is a test, at whose end it is closed. */
export async function loadShim(t, { options = {}, state = temporaryFolder(), binary = BINARY, window = 2_000_000, info = {} } = {}) {
  for (const key of Object.keys(process.env)) if (key.endsWith("_API_KEY")) delete process.env[key]
  Object.assign(process.env, {
    FAST_OPENCODE_COMPACTION_STATE_DIR: state, FAST_OPENCODE_COMPACTION_BIN: binary, XDG_DATA_HOME: state, XDG_CACHE_HOME: temporaryFolder(),
  })
  console.warn = () => {} // notices are toasts too
  const [hooks, tools, commands, toasts, bus] = [{}, {}, {}, [], new EventEmitter()]
  const editor = (items) => ({ transform: async (edit) => edit({ add: (item) => (items[item.name] = item) }) })
  const cost = [{ input: 3, cache: { read: 0.3, write: 3.75 } }]
  const close = await plugin.setup({
    options,
    location: { directory: state },
    session: { hook: async (name, callback) => (hooks[name] = callback), get: async () => info },
    model: { list: async () => ({ data: [{ ...MODEL, cost, limit: { context: window } }, { ...MODEL, id: "small", cost, limit: { context: 100_000 } }] }) },
    event: { async *subscribe({ signal }) { for await (const [event] of on(bus, "event", { signal })) yield event } },
    rpc: { register: async () => ({ events: { emit: async (_, toast) => toasts.push(toast) } }) },
    tool: editor(tools),
    command: editor(commands),
  })
  t?.after(close)

  return {
    state, close, toasts, tools, commands,
    /** Resolves to the messages that the model would get. */
    async send(messages, { session = "ses_test", hook = "context", model = MODEL } = {}) {
      const event = { sessionID: session, agent: "build", model, system: [], tools: {}, messages }
      await hooks[hook](event)
      return event.messages
    },
    recall: async (input, sessionID = "ses_test") => (await tools.recall.execute(input, { sessionID })).content,
    emit: (type, data) => bus.emit("event", { type, data }),
    /** The notices of trouble, less the one that names the judge. */
    warnings: () => toasts.filter(({ variant }) => variant === "warning").map(({ message }) => message),
    ledger: () => readFileSync(join(state, "ledger.jsonl"), "utf8").split("\n").filter(Boolean).map((line) => JSON.parse(line)),
  }
}

/** The sidecars that a process has running, each with its resident memory in MB. */
export function sidecars(parent = process.pid) {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid=,rss=,stat=,args="], { encoding: "utf8" }).trim().split("\n").map((row) => row.trim().split(/\s+/))
  return rows.filter((row) => Number(row[1]) === parent && !row[3].startsWith("Z") && row.at(-1) === "serve")
    .map(([pid, , rss, stat]) => ({ pid: Number(pid), mb: Math.round(rss / 1024), stopped: stat.startsWith("T") }))
}

/** The indexes at which the model speaks: each request is the messages before one. */
export const stepsOf = (messages) => [...messages.keys()].filter((index) => messages[index].role === "assistant")
