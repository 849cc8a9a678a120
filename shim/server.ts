// The OpenCode plugin. It forwards hooks, tools, commands and events to the sidecar, and applies the edits that come back.
import { Client, remember } from "./client.js"
import { within } from "./deadline.js"
import { Channel, type ModelRef, type RequestEvent, type RetryEvent, type ServerContext, type Toast } from "./opencode.ts"
import { type Generate, type Model, NAME, type Notice, type Place, type Request, type Setup, withheldFrom } from "./protocol.ts"

const HOOKS: Record<string, Request["hook"]> = { context: "step", compaction: "compaction", generate: "generate" }
const LOOKUP_MS = 300
const MAX_ANCESTORS = 32
const [GLANCE_MS, READ_MS] = [3000, 12_000]

export default { id: NAME, setup }

async function setup(ctx: ServerContext): Promise<(() => Promise<void>) | undefined> {
  if (ctx.options?.enabled === false) return undefined // before a binary is looked for, let alone built
  const toasts = toaster(ctx, async ({ sessionID }) => ({ lines: await client.panel(await locate(sessionID)) }))
  const describe = modelDescriber(ctx)
  const ancestors = ancestry(ctx)
  const locate = async (session: string): Promise<Place> => ({ session, forkedFrom: await ancestors(session) })
  let tools: Setup["tools"] = []
  const client: Client = new Client({
    configuration: { host: "opencode", directory: ctx.location.directory, options: ctx.options },
    handlers: {
      generate: ({ provider, model, prompt }: Generate) => (ctx.experimental?.generate ?? ctx.generate).text({ prompt, model: { providerID: provider, id: model } }),
    },
    register: (given) => register(ctx, client, given, locate, toasts.send).then(() => (tools = given.tools)),
    show({ message, quiet }: Notice) {
      if (!quiet) console.warn(`${NAME}: ${message}`)
      toasts.send({ message, variant: quiet ? "info" : "warning", duration: quiet ? GLANCE_MS : READ_MS })
    },
  })

  async function prune(hook: Request["hook"], event: RequestEvent): Promise<void> {
    toasts.open()
    const overhead = event.system.reduce((size, part) => size + part.text.length, JSON.stringify(event.tools ?? {}).length)
    const withheld = withheldFrom(Object.keys(event.tools ?? {}), tools)
    const request = { ...(await locate(event.sessionID)), hook, agent: event.agent, model: await describe(event.model), overhead, withheld }
    // A generate request, such as one that warms the cache, ends with a prompt that is no part of the conversation.
    const length = event.messages.length - (hook === "generate" ? 1 : 0)
    const { messages, system, summary } = await client.prune(request, event.messages.slice(0, length))
    if (messages) event.messages = [...messages, ...event.messages.slice(length)]
    if (summary) event.result = { summary }
    for (const text of [client.system, system]) if (text) event.system = [...event.system, { type: "text", text }]
  }

  // A hook that throws fails the turn.
  for (const [name, hook] of Object.entries(HOOKS))
    await ctx.session.hook(name, (event: RequestEvent) => prune(hook, event).catch((error) => console.warn(`${NAME}: ${error}`)))
  await ctx.session.hook("retry", async (event: RetryEvent) => {
    if (await client.refused("retry", { sessionID: event.sessionID, error: event.error })) event.decision = { retry: true, delay: 0 }
  })
  const subscription = new AbortController()
  forwardEvents(ctx, client, subscription.signal).catch(() => {})
  await client.start()
  return () => (subscription.abort(), client.close())
}

async function register(
  ctx: ServerContext, client: Client, { tools, commands }: Setup, locate: (session: string) => Promise<Place>, toast: (toast: Toast, now: boolean) => void,
): Promise<void> {
  await ctx.tool.transform((editor) => {
    for (const { writes, ...tool } of tools)
      editor.add({
        ...tool,
        options: { codemode: false, permission: writes ? "edit" : "read" }, // agents are granted and denied these two by name
        async execute(input, { sessionID }) {
          const { text, files } = await client.tool(sessionID, tool.name, input)
          const content = files ? [{ type: "text", text }, ...files.map((file) => ({ type: "file", ...file }))] : text
          return { content, metadata: { truncated: false } } // the sidecar pages it, and the host must not cut a page
        },
      })
  })
  await ctx.command.transform((editor) => {
    for (const command of commands)
      editor.add({
        ...command,
        execute: async ({ sessionID, prompt }) =>
          toast({ message: await client.command(await locate(sessionID), command.name, prompt?.text ?? ""), variant: "info", duration: READ_MS, sessionID }, true),
      })
  })
}

async function forwardEvents(ctx: ServerContext, client: Client, signal: AbortSignal): Promise<void> {
  for await (const { type, data } of ctx.event.subscribe({ signal })) void client.event(type, data)
}

/** Holds toasts back until the first request, since no terminal listens while the host starts. */
function toaster(ctx: ServerContext, panel: (input: { sessionID: string }) => Promise<{ lines: string[] }>) {
  const rpc = (async () => ctx.rpc.register(Channel, { panel }))().catch(() => undefined)
  let open!: () => void
  const opened = new Promise<void>((resolve) => (open = resolve))
  const send = (toast: Toast, now = false) => {
    if (now) open()
    opened.then(async () => (await rpc)?.events.emit("notice", toast)).catch(() => {})
  }
  return { open, send }
}

/** Gives the conversation of which one is a fork, and so on up. It asks the host once. */
function ancestry(ctx: ServerContext): (session: string) => Promise<string[] | undefined> {
  const known = new Map<string, string[] | undefined>()
  async function walk(sessionID: string, left = MAX_ANCESTORS): Promise<string[]> {
    const parent = (await ctx.session.get({ sessionID })).fork?.sessionID
    if (typeof parent !== "string" || left === 0) return []
    return [parent, ...(await walk(parent, left - 1).catch(() => []))] // the parent may have been deleted
  }
  return async (session) => {
    if (!known.has(session)) remember(known, session, await within(LOOKUP_MS, walk(session).catch(() => undefined)))
    return known.get(session)
  }
}

/** Picks limits and prices out of the host's record of a model, which also holds its key. */
function modelDescriber(ctx: ServerContext): (ref: ModelRef) => Promise<Model> {
  const known = new Map<string, Model>()
  return async ({ providerID: provider, id }) => {
    const name = `${provider}/${id}`
    if (!known.has(name)) {
      const list = await within(LOOKUP_MS, (async () => ctx.model.list())().catch(() => undefined))
      const info = list?.data?.find((model) => model.providerID === provider && model.id === id)
      const tiers = (info?.cost ?? []).map(({ tier, input, output, cache }) => ({ inputTokensAbove: tier?.size, input, output, cacheRead: cache?.read, cacheWrite: cache?.write }))
      const prices = { ...tiers.find((tier) => !tier.inputTokensAbove), tiers }
      if (info) known.set(name, { provider, id, providerModel: info.modelID, window: info.limit?.input || info.limit?.context, prices })
    }
    return known.get(name) ?? { provider, id }
  }
}
