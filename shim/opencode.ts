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

export interface TuiContext {
  client: { rpc(definition: object): { events: { on(name: string, listener: (event: { data: Toast }) => void): unknown } } }
  ui: { toast: { show(toast: Toast & { title: string }): void } }
}

export interface Toast {
  message: string
  variant: "info" | "warning"
  duration: number
}

/** The server has no toasts of its own, so it sends them to the terminal interface. */
export const Notices = {
  id: NAME,
  methods: {},
  events: { notice: { schema: { type: "object", properties: { message: { type: "string" }, variant: { type: "string" }, duration: { type: "number" } } } } },
}
