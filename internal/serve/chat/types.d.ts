// What api.go sends.

type Rendered = string | { tag: keyof HTMLElementTagNameMap; attributes?: Record<string, string>; children?: Rendered[] }

interface Part {
  text: string
  rendered?: Rendered[]
  tool?: string
  input?: string
  subject?: string
  failed?: boolean
}

interface Turn {
  id: string
  seq: number
  time?: number
  message: string
  parts: Part[]
  state: string
  cutShort?: boolean
  error?: string
}

interface About {
  model: string
  server?: string
  folder?: string
  demo?: boolean
}

interface Update {
  turns: Turn[]
  about: About
  error?: string
}

interface SentView {
  text: string
  records: number
  tokens: number
}

interface Stretch {
  id: string
  text: string
  count: number
}

interface Opened {
  halves?: Stretch[]
  text: string
  time?: number
}
