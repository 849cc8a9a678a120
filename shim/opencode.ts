// The parts of OpenCode V2's plugin API that the shim uses.
import { NAME } from "./protocol.ts"

export interface ModelRef {
  providerID: string
  id: string
}

export interface ModelInfo extends ModelRef {
  limit?: { context?: number; input?: number }
  modelID?: string // the provider's name for it, where id is the user's
  cost?: { tier?: { size: number }; input?: number; output?: number; cache?: { read?: number; write?: number } }[]
}

export interface RequestEvent {
  sessionID: string
  agent?: string
  model: ModelRef
  system: { type: "text"; text: string }[]
  tools?: object
  messages: unknown[]
  /** Set by a compaction hook, it takes the place of the model's summary. */
  result?: { summary: string }
}

export interface RetryEvent {
  sessionID: string
  error: unknown
  decision: { retry: boolean; delay?: number }
}

interface Generator {
  text(input: { prompt: string; model: ModelRef }): Promise<{ text: string }>
}

interface Editor<Item> {
  transform(edit: (editor: { add(item: Item): void }) => void): Promise<unknown>
}

export interface ServerContext {
  options?: { enabled?: unknown }
  location: { directory: string }
  session: {
    hook<Event>(name: string, callback: (event: Event) => Promise<void>): Promise<unknown>
    get(input: { sessionID: string }): Promise<{ fork?: { sessionID: string } }>
  }
  model: { list(): Promise<{ data: ModelInfo[] }> }
  generate: Generator
  experimental?: { generate?: Generator }
  event: { subscribe(options: { signal: AbortSignal }): AsyncIterable<{ type: string; data: unknown }> }
  rpc: { register(definition: object, methods: object): Promise<{ events: { emit(name: string, data: Toast): Promise<unknown> } }> }
  tool: Editor<{
    name: string
    description: string
    input: object
    options: { codemode: boolean; permission: string }
    execute(input: unknown, call: { sessionID: string }): Promise<{ content: unknown; metadata: object }>
  }>
  command: Editor<{ name: string; description: string; execute(call: { sessionID: string; prompt: { text?: string } }): Promise<void> }>
}

type Stop = () => void

export interface TuiContext {
  client: {
    rpc(definition: object): {
      panel(input: { sessionID: string }, options: { location?: object }): Promise<{ lines: string[] }>
      events: { on(name: string, listener: (event: { data: Toast }) => void): Stop }
    }
  }
  data: {
    on(type: string, listener: (event: { data: { sessionID: string } }) => void): Stop
    session: { get(sessionID: string): { location: object } | undefined }
  }
  renderer: { height: number }
  theme: { text: { base: unknown; muted: unknown } }
  ui: {
    toast: { show(toast: Toast & { title: string }): void }
    dialog: { show(render: () => unknown): void; set(options: { size: string; centered: boolean }): void }
    router: { current(): { sessionID?: string } }
    slot(claim: { append: string; render(input: { sessionID: string }): unknown }): Stop
  }
}

export interface Toast {
  message: string
  variant: "info" | "warning"
  duration: number
  /** Of the command that it answers. */
  sessionID?: string
}

const text = { type: "string" }
const object = (properties: object) => ({ type: "object", properties })

/** The server has no screen of its own. It sends notices to the terminal interface, which asks it for the panel. */
export const Channel = {
  id: NAME,
  methods: { panel: { input: object({ sessionID: text }), output: object({ lines: { type: "array", items: text } }) } },
  events: { notice: { schema: object({ message: text, variant: text, duration: { type: "number" }, sessionID: text }) } },
}
