// What the Go handlers in this folder send to the page.

interface Overview {
  session: string
  title: string
  project: string
  projectName: string
  model: string
  used: number
  records: number
  tokens?: number
  tokensSaved?: number
  saved?: number
  dry?: { requests: number; tokens: number; dollars: number }
}

interface ModelRequest {
  time: number
  tokensBefore: number
  tokensAfter: number
  trigger?: string
  cacheBroken?: boolean
}

interface Decision {
  score: number
  answer?: { call: number; result: number }
  trigger?: string
  time: number
}

interface PruneMark {
  trigger: string
  time: number
  calls: number
}

interface Row {
  id: string
  seq?: number
  kind: string
  tool?: string
  subject: string
  time?: number
  tokens: number
  failed?: boolean
  action?: "keep" | "truncate" | "drop"
  decision?: Decision
  prunes?: PruneMark[]
}

interface Note {
  id: string
  seq: number
  name: string
  pinned: boolean
  shared?: boolean
  time: number
  text: string
}

interface Steering {
  pins?: { text: string }[]
  paused?: boolean
}

interface Share {
  kind: string
  before: number
  after: number
}

interface ConversationView extends Overview {
  requests?: ModelRequest[]
  notes?: Note[]
  kinds?: Share[]
  steering?: Steering
  rows?: Row[]
}

interface RecordView extends Row {
  author?: string
  stub?: string
  fold?: string
  input?: { name: string; value: string }[]
  segments: { text: string; inStub?: boolean }[]
  omitted?: number
  files?: { mime: string; name?: string; uri: string }[]
}

interface Results {
  hits: Found[]
  notice?: string
}

interface Found {
  id: string
  seq?: number
  kind: string
  tool?: string
  subject?: string
  time?: string
  session: string
  title?: string
  author?: string
  project: string
  terms: string[]
  lines: string[]
}
