// Runs the real OpenCode in a sandbox, against the scripted model.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { Readable } from "node:stream"
import { startModel } from "./model.mjs"
import { createSandbox, ROOT, run, tool, until, writeFiles } from "./sandbox.mjs"

const PROVIDERS = { openai: "@opencode/ai/providers/openai-compatible", anthropic: "@opencode/ai/providers/anthropic" }
export const PROTOCOLS = Object.keys(PROVIDERS)
PROVIDERS.openrouter = "@opencode/ai/providers/openrouter" // which differs from openai only in how it carries reasoning

/**
 * Resolves to the sandbox with { model, cli, prompt, serve }. The plugin is this checkout, which runs
 * what `make build` left in bin/; `plugins: []` leaves it out. Scripts should avoid the grep and glob
 * tools, for which the host downloads ripgrep.
 */
export async function createOpenCode(t, {
  files, steps = [], otherwise, env, config, protocol = "openai", context = 200_000,
  options = {}, plugins = [{ package: ROOT, options }],
} = {}) {
  const model = await startModel(t, { otherwise })
  model.script(steps)
  const sandbox = await createSandbox({ files, env: { OPENCODE_DISABLE_MODELS_FETCH: "1", OPENCODE_DISABLE_AUTOUPDATE: "1", ...env } })
  writeFiles(sandbox.home, { ".config/opencode/opencode.json": JSON.stringify({
    model: "scripted/model",
    plugins,
    providers: { scripted: {
      package: PROVIDERS[protocol],
      settings: { baseURL: model.url, apiKey: "scripted" },
      models: { model: {
        capabilities: { tools: true, input: ["text", "image"], output: ["text"] },
        limit: { context, output: 4096 },
        cost: { input: 3, output: 15, cache: { read: 0.3, write: 3.75 } },
      } },
    } },
    ...config,
  }) })

  const cli = (...args) => run(tool("opencode"), args, { cwd: sandbox.project, env: sandbox.env, signal: t.signal })
  let prompts = 0
  return {
    ...sandbox,
    model,
    cli,
    /** One turn in a new host process. Later turns continue the first one's session. */
    prompt: (...args) => cli("run", "--standalone", "--auto", "--print-logs", ...(prompts++ ? ["--continue"] : []), ...args),
    serve: () => serve(t, sandbox),
  }
}

/** The host calls an MCP server connected a moment before it offers its tools. */
export async function untilOffered(server, model, name) {
  const session = await server.createSession()
  await until(`the tool ${name}`, async () => (await session.prompt("Hello.")) && model.last().text.includes(`"${name}"`))
  await session.delete()
}

/** Starts a host that lasts until `stop` or the test's end. It describes its API at /openapi.json. */
async function serve(t, { project, env }) {
  const password = "scripted"
  const child = spawn(tool("opencode"), ["serve", "--hostname", "127.0.0.1", "--port", "0"], {
    cwd: project, env: { ...env, OPENCODE_SERVER_PASSWORD: password }, stdio: ["ignore", "pipe", "pipe"],
  })
  const exited = once(child, "exit")
  const stop = (signal) => (child.kill(signal), exited)
  t.after(() => stop())
  let output = ""
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk))
  const [, origin] = await until("the server to listen", () => {
    if (child.exitCode !== null) throw new Error(`the server exited: ${output}`)
    return /listening on (\S+)\n/.exec(output)
  })

  async function request(method, path, body) {
    const headers = { authorization: `Basic ${btoa(`opencode:${password}`)}`, "content-type": "application/json" }
    const response = await fetch(`${origin}/api${path}`, { method, headers, body: JSON.stringify(body) })
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`)
    return response
  }

  async function api(method, path, body) {
    const text = await (await request(method, path, body)).text()
    return text ? JSON.parse(text).data : undefined
  }

  function session(id) {
    const post = (action, body = {}) => api("POST", `/session/${id}/${action}`, body)
    const finish = async (action, body) => {
      const result = await post(action, body)
      await api("POST", `/experimental/session/${id}/wait`)
      return result
    }
    return {
      id,
      /** Resolves, once the turn is over, to the id of the user's message, which `fork` and `undo` take. */
      prompt: async (text) => (await finish("prompt", { text })).id,
      command: (name, text = "") => finish("command", { name, text }),
      compact: () => finish("compact"),
      generate: (prompt) => post("generate", { prompt }),
      fork: async (before) => session((await post("fork", { before })).id),
      async undo(messageID) {
        await post("revert/stage", { messageID, files: false })
        await post("revert/commit")
      },
      /** As the terminal's /undo, which the next prompt makes final. */
      stageUndo: (messageID) => post("revert/stage", { messageID, files: false }),
      messages: () => api("GET", `/session/${id}/context`),
      delete: () => api("DELETE", `/session/${id}`),
    }
  }

  const events = []
  collectEvents(await request("GET", "/event"), events)
  const permissions = [{ action: "*", resource: "*", effect: "allow" }]
  return {
    api,
    stop,
    pid: child.pid,
    events,
    output: () => output,
    session,
    createSession: async () => session((await api("POST", "/session", { location: { directory: project }, permissions })).id),
  }
}

function collectEvents(response, events) {
  const lines = createInterface({ input: Readable.fromWeb(response.body) })
  lines.on("line", (line) => line.startsWith("data:") && events.push(JSON.parse(line.slice("data:".length))))
  lines.on("error", () => {}) // the stream breaks when the host stops
}
