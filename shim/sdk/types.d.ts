// The public types of fast-opencode-compaction/sdk. The compiler checks index.js and middleware.js against them.
// @ts-ignore: only those who use the middleware have this package
import type { LanguageModelMiddleware } from "ai"

/** Starts the sidecar. After an install from source, the first call waits for its build. */
export function open(settings?: Settings): Promise<Compaction>

/** For the AI SDK's `wrapLanguageModel`. It prunes each request, runs `recall` and reports usage. */
export function middleware(compaction: Compaction, conversation: { session: string; model?: Model }): LanguageModelMiddleware

export interface Settings {
  /** The application's folder, which names its queue and its project in the archive. By default the working directory. */
  directory?: string
  /** The plugin's options, such as `{ memory: "always" }`. */
  options?: Record<string, unknown>
  /** Lets the model search the project's other conversations and its notes, and both it and `search` ask the team. Leave it off if they are different people's. */
  shared?: boolean
  /** Gets messages for whoever runs the application. By default, those of trouble go to `console.warn`. */
  onNotice?(notice: { message: string; quiet?: boolean }): void
  /** Has a model answer a prompt, for the `summaryModel` option. */
  generate?(request: { provider: string; model: string; prompt: string }): Promise<string>
}

export type Format = "anthropic" | "openai-chat" | "ai-sdk"

/** What a request does not say about its model. */
export interface Model {
  provider?: string
  /** In tokens. Requests are pruned to stay below it. */
  window?: number
  /** In dollars a million tokens. */
  prices?: { input?: number; output?: number; cacheRead?: number; cacheWrite?: number }
  cacheSeconds?: number
}

export interface Compaction {
  /** Gives the request to send: pruned, with our system text and the `recall` tool. It leaves `request` as it is. */
  prepare<Request extends { messages: readonly unknown[] }>(call: { session: string; format: Format; request: Request; model?: Model }): Promise<Request>
  /** Runs the `recall` tool on the model's input, an object or its JSON. It never rejects: the text says what went wrong. */
  recall(session: string, input: unknown): Promise<Recalled>
  /** Passes on a response, a stream's events, or the provider's error. `retry` says that preparing again will cure that error. */
  report(call: { session: string; format: Format; response?: object; error?: unknown }): Promise<{ retry: boolean }>

  /** Searches the project's conversations, notes and commits, or one conversation. */
  search(query: string, options?: { session?: string; limit?: number; literal?: boolean }): Promise<Hit[]>
  /** Saves a note, in place of any with its name. A pinned one is in the system text of every new conversation. */
  note(text: string, options?: { name?: string; pinned?: boolean }): Promise<Note>
  notes(): Promise<Note[]>
  removeNote(idOrName: string): Promise<Note>

  /** Runs one of the plugins' commands, such as `prune-pin`, and gives its answer for the user. */
  command(session: string, name: string, text?: string): Promise<string>

  /** Stores a request, whose `input` is any JSON. The same session and id again change nothing. */
  enqueue<Input>(job: { session: string; id: string; input: Input }): Promise<Job<Input>>
  /** Handles queued requests until `signal` or `close`. What the handler returns is the job's `output`. */
  work<Input = unknown>(handle: (job: Job<Input>, signal: AbortSignal) => unknown, options?: WorkOptions<Input>): Promise<void>
  /** Takes a waiting request out of the queue, or aborts the signal of a running one. */
  cancel(session: string, id: string): Promise<Job>
  /** A conversation's queued requests, oldest first. */
  jobs(session: string): Promise<Job[]>

  /** Stops the work, and lets the sidecar finish its writes. */
  close(): Promise<void>
}

export interface Recalled {
  text: string
  files?: { mime: string; name?: string; uri: string }[]
}

export interface Hit {
  id: string
  kind: string
  session: string
  /** Those that matched. */
  lines: string[]
  tool?: string
  subject?: string
  /** The teammate who shared it. */
  author?: string
  time?: string
  score?: number
}

export interface Note {
  id: string
  name: string
  pinned: boolean
  time: number
  text: string
}

export interface Job<Input = unknown> {
  session: string
  id: string
  state: "waiting" | "running" | "cancelling" | "done" | "failed" | "cancelled" | "interrupted"
  input: Input
  output?: unknown
  error?: string
}

export interface WorkOptions<Input = unknown> {
  /** How many conversations are served at once. By default 4. */
  limit?: number
  signal?: AbortSignal
  /** Told of each request whose worker ended in the middle of it. By default that is a notice. */
  onInterrupted?(job: Job<Input>): unknown
}
