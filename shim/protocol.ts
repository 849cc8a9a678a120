// The messages of PROTOCOL.md. internal/serve/sidecar/protocol.go has the same ones.

export const NAME = "fast-opencode-compaction"

export interface Line {
  id?: number
  method?: string
  params?: unknown
  result?: unknown
  error?: string
}

export interface Notice {
  message: string
  quiet?: boolean
}

export interface Limits {
  requestSize: number
  depth: number
  conversations: number
  heldSize: number
  idleMs: number
}

export interface Setup {
  enabled: boolean
  system?: string
  tools: { name: string; description: string; input: object; writes?: boolean }[]
  commands: { name: string; description: string }[]
  events: string[]
  limits: Limits
}

export interface Prices {
  input?: number
  output?: number
  cacheRead?: number
  cacheWrite?: number
  inputTokensAbove?: number
}

export interface Model {
  provider: string
  id: string
  providerModel?: string
  window?: number
  prices?: Prices & { tiers?: Prices[] }
  cacheSeconds?: number
  maxBytes?: number
  maxImages?: number
}

/** A conversation, and where its host keeps it. */
export interface Place {
  session: string
  ephemeral?: boolean
  file?: string
  leaf?: string
  forkedFrom?: string[]
}

export interface Request extends Place {
  hook: "step" | "compaction" | "generate"
  model: Partial<Model>
  overhead?: number
  agent?: string
  withheld?: string[]
  missed?: boolean
  format?: string
}

export interface Patch {
  message: number
  op: "set" | "append" | "remove" | "insert"
  path?: (string | number)[]
  value?: unknown
  needs: [number, number]
}

export interface Reply {
  resend?: boolean
  revision?: string
  patches?: Patch[]
  summary?: string
  system?: string
  offer?: Patch[]
}

/** A call from the sidecar, whose result is `{ text }`. */
export interface Generate {
  provider: string
  model: string
  prompt: string
}

export interface ToolResult {
  text: string
  files?: { mime: string; name?: string; uri: string }[]
}

/** Those of our tools that a request lacks. One with no tools at all, such as an agent's last step, says nothing of what is allowed. */
export function withheldFrom(offered: string[], ours: Setup["tools"]): string[] | undefined {
  const lacking = ours.map(({ name }) => name).filter((name) => !offered.includes(name))
  return offered.length > 0 && lacking.length > 0 ? lacking : undefined
}
