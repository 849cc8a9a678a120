// The Pi extension. It forwards hooks, tools, commands and events to the sidecar, and applies the edits that come back.
import type { ContextEvent, ExtensionAPI, ExtensionContext, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent"
import { Client } from "./client.js"
import { type Generate, NAME, type Notice, type Place, type Request, type Setup, withheldFrom } from "./protocol.ts"
import { DEADLINE_MS } from "./sidecar.js"

type Message = ContextEvent["messages"][number]

const NOTES_SECTION = "pinned-notes"

export default function extension(pi: ExtensionAPI): void {
  // Pi also loads extensions to list or install them, so nothing starts before a session does.
  let client: Client | undefined
  let tools: Setup["tools"] = []
  const ended = new AbortController()

  let asked = 0
  /** Nothing waits for this. */
  function refresh(ctx: ExtensionContext): void {
    if (ended.signal.aborted || !ctx.hasUI) return
    const turn = ++asked
    void client?.panel(locate(ctx)).then((lines) => {
      if (turn === asked && !ended.signal.aborted) ctx.ui.setStatus(NAME, lines.length > 0 ? ctx.ui.theme.fg("dim", `Pruning: ${lines.join(" · ")}`) : undefined)
    })
  }

  pi.on("session_start", async (_event, ctx) => {
    client ??= new Client({
      configuration: { host: "pi", directory: ctx.cwd, trusted: ctx.isProjectTrusted() },
      handlers: { generate: (params: Generate) => generate(pi, ctx, params, ended.signal) },
      register(setup) {
        tools = setup.tools
        register(pi, client!, setup, refresh)
      },
      show: (notice) => ended.signal.aborted || show(ctx, notice), // a context throws once its session is over
    })
    await client.start(DEADLINE_MS) // Pi sends a command that it does not know yet to the model
    refresh(ctx)
  })
  pi.on("session_shutdown", () => (ended.abort(), client?.close()))

  pi.on("before_agent_start", async ({ systemPromptOptions: { sections } }, ctx) => {
    const notes = storedSection(ctx, NOTES_SECTION) ?? (await client?.openingSystem())
    if (client?.system) sections[NAME] = client.system
    if (notes) sections[NOTES_SECTION] = notes
  })
  // After an edit in `context`, Pi would fold each later change of prompt or tools into the first message, and lose the cache.
  pi.on("context_with_system", async ({ messages }, ctx) => {
    const pruned = await client?.prune({ ...describe("step", ctx, messages), withheld: withheldFrom(pi.getActiveTools(), tools) }, messages)
    refresh(ctx)
    return pruned?.messages && { messages: pruned.messages }
  })
  pi.on("session_before_compact", async ({ preparation, customInstructions }, ctx) => {
    const { messages } = ctx.sessionManager.buildSessionProjection()
    const pruned = await client?.prune(describe("compaction", ctx, messages), messages)
    const { firstKeptEntryId, tokensBefore } = preparation
    if (pruned?.summary && !customInstructions) return { compaction: { summary: pruned.summary, firstKeptEntryId, tokensBefore } }
    if (pruned?.messages) summariseAsSent(preparation, messages, pruned.messages)
    return undefined
  })

  pi.on("message_end", ({ type, message }, ctx) => {
    if (message.role === "assistant") void client?.event(type, { ...locate(ctx), usage: message.usage, timestamp: message.timestamp, error: message.errorMessage })
  })
  pi.on("agent_settled", ({ type }, ctx) => client?.event(type, locate(ctx)))
  pi.on("cache_warming_decision", ({ type, action }, ctx) => void client?.event(type, { ...locate(ctx), action, now: Date.now() }))
}

/** Pi stores its system text in the session, through forks and compactions. Undefined until the conversation has begun. */
function storedSection(ctx: ExtensionContext, name: string): string | undefined {
  let text: string | undefined
  for (const message of ctx.sessionManager.buildSessionProjection().messages) {
    const section = message.role === "system" && message.sections?.[name]
    if (section) return section.slice(`<${name}>\n`.length, -`\n</${name}>`.length)
    if (message.role === "assistant" || message.role === "compactionSummary") text = ""
  }
  return text
}

function locate({ sessionManager: manager }: ExtensionContext): Place {
  const file = manager.getSessionFile()
  const parent = manager.getHeader()?.parentSession
  const forkedFrom = parent ? /_([^_/\\]+)\.jsonl$/.exec(parent)?.slice(1) : [] // a file is named TIME_ID.jsonl
  return { session: manager.getSessionId(), file, ephemeral: !file, leaf: manager.getLeafId() ?? undefined, forkedFrom }
}

function describe(hook: Request["hook"], ctx: ExtensionContext, messages: Message[]): Request {
  const { provider = "", id = "", contextWindow: window, cost: prices, promptCache, inputLimits } = ctx.model ?? {}
  const cacheSeconds = promptCache?.[process.env.PI_CACHE_RETENTION === "long" ? "long" : "short"]
  const model = { provider, id, window, prices, cacheSeconds, maxBytes: inputLimits?.maxRequestBytes, maxImages: inputLimits?.images?.maxPerRequest }
  const overhead = JSON.stringify(messages.filter(({ role }) => role === "system")).length
  return { ...locate(ctx), hook, model, overhead }
}

/** Has Pi's model sum up the pruned history. The whole of it, which Pi would send, can be several windows long. */
function summariseAsSent(preparation: SessionBeforeCompactEvent["preparation"], whole: Message[], pruned: Message[]): void {
  const name = ({ role, timestamp }: Message) => `${role} ${timestamp}`
  const names = (messages: Message[]) => new Set(messages.map(name))
  const [own, history, turn] = [names(whole), names(preparation.messagesToSummarize), names(preparation.turnPrefixMessages)]
  preparation.messagesToSummarize = pruned.filter((message) => history.has(name(message)) || !own.has(name(message)))
  preparation.turnPrefixMessages = pruned.filter((message) => turn.has(name(message)))
}

function register(pi: ExtensionAPI, client: Client, { tools, commands }: Setup, refresh: (ctx: ExtensionContext) => void): void {
  for (const { name, description, input } of tools)
    pi.registerTool({
      name,
      label: name,
      description,
      parameters: input,
      async execute(_id, params, _signal, _onUpdate, ctx) {
        const { text, files = [] } = await client.tool(locate(ctx).session, name, params)
        const images = files.map(({ mime, uri }) => ({ type: "image" as const, mimeType: mime, data: uri.slice(uri.indexOf(",") + 1) }))
        return { content: [{ type: "text", text }, ...images], details: undefined }
      },
    })
  for (const { name, description } of commands)
    pi.registerCommand(name, {
      description,
      async handler(text, ctx) {
        const answer = await client.command(locate(ctx), name, text)
        refresh(ctx)
        if (ctx.hasUI) ctx.ui.notify(answer, "info")
        else console.error(answer) // Pi keeps standard output for the model's reply
      },
    })
}

function show(ctx: ExtensionContext, { message, quiet }: Notice): void {
  if (ctx.hasUI) ctx.ui.notify(quiet ? message : `${NAME}: ${message}`, quiet ? "info" : "warning")
  else if (!quiet) console.error(`${NAME}: ${message}`)
}

async function generate(pi: ExtensionAPI, { modelRegistry }: ExtensionContext, { provider, model, prompt }: Generate, signal: AbortSignal) {
  const found = modelRegistry.find(provider, model)
  if (!found) throw new Error("Pi has no such model; see pi --list-models")
  const messages = [{ role: "user" as const, content: prompt, timestamp: Date.now() }]
  const reply = await modelRegistry.streamSimple(found, { messages }, { signal, cacheRetention: "none" }).result()
  if (reply.stopReason === "error" || reply.stopReason === "aborted") throw new Error(reply.errorMessage ?? reply.stopReason)
  pi.appendUsage({ kind: NAME, provider, model, usage: reply.usage }) // so that Pi's totals show the cost
  return { text: reply.content.map((block) => (block.type === "text" ? block.text : "")).join("") }
}
