// Runs the real Pi in a sandbox, against the scripted model.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { startModel } from "./model.mjs"
import { createSandbox, NAME, ROOT, run, tool, until, writeFiles } from "./sandbox.mjs"

const APIS = { openai: "openai-completions", anthropic: "anthropic-messages" }

// RPC has no commands for /tree, /reload or the tools in use, so an extension makes the same calls.
const CONTROLS = `export default (pi) => {
  pi.registerCommand("go-to", { handler: (entry, ctx) => ctx.navigateTree(entry) })
  pi.registerCommand("load-again", { handler: (_, ctx) => ctx.reload() })
  pi.registerCommand("add-tool", { handler: (name) => pi.setActiveTools([...pi.getActiveTools(), name]) })
}`

/**
 * Resolves to the sandbox with { model, cli, prompt, start }. The package is this checkout, which runs
 * what `make build` left in bin/; `packages: []` leaves it out. Pi's own summary requests are of the kind "auxiliary".
 */
export async function createPi(t, {
  files, steps = [], otherwise, env, settings, protocol = "openai", context = 200_000, compat,
  options = {}, packages = [ROOT],
} = {}) {
  const model = await startModel(t, { otherwise })
  model.script(steps)
  const sandbox = await createSandbox({ files, env: { PI_OFFLINE: "1", ...env } })
  writeFiles(join(sandbox.home, ".pi", "agent"), {
    "settings.json": JSON.stringify({ defaultProvider: "scripted", defaultModel: "model", packages, ...settings }),
    "models.json": JSON.stringify({ providers: { scripted: {
      api: APIS[protocol], apiKey: "scripted", baseUrl: protocol === "openai" ? model.url : new URL(model.url).origin,
      models: [{ id: "model", input: ["text", "image"], contextWindow: context, maxTokens: 4096, compat,
        cost: { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 } }],
    } } }),
    "extensions/controls.js": CONTROLS,
    [`${NAME}.json`]: JSON.stringify({ provider: "local", ...options }),
  })

  const cli = (...args) => run(tool("node"), [tool("pi"), ...args], { cwd: sandbox.project, env: sandbox.env, signal: t.signal })
  return {
    ...sandbox,
    model,
    cli,
    /** One turn in a new process. */
    prompt: (text, ...flags) => cli(...flags, "--print", text),
    start: (...flags) => start(t, sandbox, flags),
  }
}

/** Starts Pi in RPC mode, until `stop` or the test's end. */
async function start(t, { project, env }, flags) {
  const child = spawn(tool("node"), [tool("pi"), "--mode", "rpc", ...flags], { cwd: project, env })
  const exited = once(child, "exit")
  const stop = () => (child.stdin.end(), exited)
  t.after(stop)
  let [errors, lastID] = ["", 0]
  const events = []
  child.stderr.on("data", (chunk) => (errors += chunk))
  createInterface({ input: child.stdout }).on("line", (line) => events.push(JSON.parse(line)))

  const next = (what, from, matches) => until(what, () => {
    const failure = events.find(({ type }) => type === "extension_error")
    if (failure || child.exitCode !== null) throw new Error(`Pi failed: ${failure?.error ?? errors}`)
    return events.slice(from).find(matches)
  })
  async function send(type, fields) {
    const id = String(++lastID)
    child.stdin.write(`${JSON.stringify({ id, type, ...fields })}\n`)
    const response = await next(`the response to ${type}`, events.length, (event) => event.type === "response" && event.id === id)
    if (!response.success) throw new Error(`${type}: ${response.error}`)
    return response.data
  }
  const notices = () => events.filter(({ method }) => method === "notify").map(({ message }) => message)
  /** Resolves, once the turn or the command is over, to the notices that it gave. */
  async function prompt(message) {
    const [from, known] = [events.length, notices().length]
    const { disposition } = await send("prompt", { message })
    if (disposition !== "handled") await next("the turn's end", from, ({ type }) => type === "agent_settled")
    return notices().slice(known).join("\n")
  }
  const entryOf = async (text) => (await send("get_entries")).entries.find(({ message }) => message?.content?.[0]?.text === text).id

  await send("get_state")
  return {
    pid: child.pid,
    send,
    prompt,
    notices,
    stop,
    /** These go back to just before the user's message with that text, in a new session or in this one. */
    fork: async (text) => send("fork", { entryId: await entryOf(text) }),
    tree: async (text) => prompt(`/go-to ${await entryOf(text)}`),
    /** The id of the entry at which the branch now ends, and the way back to it. */
    leaf: async () => (await send("get_entries")).leafId,
    goTo: (entry) => prompt(`/go-to ${entry}`),
  }
}
