// What both hosts' shims call. Nothing here throws into a turn or holds one up past the deadline.
import { OverLimit, patched, same, type Trace, trace } from "./messages.ts"
import type { Limits, Patch, Reply, Request, ToolResult } from "./protocol.ts"
import { Failure, type Sidecar } from "./sidecar.ts"
import { type Host, Supervisor } from "./supervisor.ts"

const START_MS = 1000
const TOOL_MS = 30_000
const REMEMBERED = 1000

/** A conversation as the sidecar last saw it. */
interface Held {
  messages: Trace[]
  sizes: number[] // of the messages up to each
  reply: Reply & { patches: Patch[] }
  timer: NodeJS.Timeout
}

export class Client {
  readonly #supervisor: Supervisor
  readonly #held = new Map<string, Held>() // the least recently used first
  readonly #systems = new Map<string, string>() // each conversation's own system text, as last sent
  readonly #missed = new Set<string>() // sessions whose last request went without its reply

  constructor(host: Host) {
    this.#supervisor = new Supervisor(host)
  }

  /** The constant system text, once the sidecar has given it. */
  get system(): string | undefined {
    return this.#supervisor.setup?.system
  }

  /** Waits a moment for the sidecar, so that its tools are in the first request. */
  async start(ms = START_MS): Promise<void> {
    await within(ms, this.#supervisor.sidecar()?.catch(() => {}))
  }

  /** The system text for a conversation that starts now, in a host that stores it. Empty if the sidecar cannot answer. */
  async openingSystem(): Promise<string> {
    const answer = this.#retried((sidecar) => sidecar.call<{ text: string }>("system", {})).catch(() => undefined)
    return (await within(this.#supervisor.patience, answer))?.text ?? ""
  }

  /** Gives the messages to send, unless they should go as they are, the conversation's own system text, and any summary that answers a compaction. */
  async prune<Message>(request: Request, messages: Message[]): Promise<{ messages?: Message[]; system?: string; summary?: string }> {
    const held = this.#held.get(request.session)
    const answer = this.#exchange({ ...request, missed: this.#missed.has(request.session) || undefined }, messages).catch((error) => this.#report(error))
    const reply = await within(this.#supervisor.patience, answer)
    if (reply) this.#missed.delete(request.session)
    else this.#missed.add(request.session)
    const system = reply?.system ?? this.#systems.get(request.session) ?? ""
    remember(this.#systems, request.session, system)
    try {
      const patches = reply?.patches ?? (held && stillValid(held, messages))
      // The empty place at the end is where an insertion after the last message goes.
      return { messages: patches?.length ? patched([...messages, undefined as Message], patches) : undefined, system, summary: reply?.summary }
    } catch (error) {
      this.#report(error)
      return { system }
    }
  }

  async tool(session: string, name: string, input: unknown): Promise<ToolResult> {
    return this.#retried((sidecar) => sidecar.call<ToolResult>("tool", { session, name, input }, undefined, TOOL_MS))
  }

  async command(session: string, name: string, text: string): Promise<string> {
    const params = { session, name, arguments: text, now: Date.now() }
    return this.#retried((sidecar) => sidecar.call<{ text: string }>("command", params, undefined, TOOL_MS)).then((result) => result.text, String)
  }

  async event(type: string, data: unknown): Promise<void> {
    if (!this.#supervisor.setup?.events.includes(type)) return
    await this.#supervisor.sidecar()?.then((sidecar) => sidecar.notify("event", { type, data }), () => {})
  }

  /** Reports a failed request, and says whether the next one will be free of the cause. */
  async refused(type: string, data: unknown): Promise<boolean> {
    const answer = this.#retried((sidecar) => sidecar.call<{ retry?: boolean }>("event", { type, data })).catch(() => undefined)
    return (await within(this.#supervisor.patience, answer))?.retry === true
  }

  async close(): Promise<void> {
    for (const session of this.#held.keys()) this.#release(session)
    await this.#supervisor.close()
  }

  get #limits(): Limits {
    return this.#supervisor.setup!.limits
  }

  /** A sidecar that has just died is started again once. */
  async #retried<Result>(call: (sidecar: Sidecar) => Promise<Result>): Promise<Result> {
    for (let tries = 1; ; tries++) {
      try {
        const sidecar = await this.#supervisor.sidecar()
        if (!sidecar) throw new Failure("The sidecar is not running. Try again in a moment.")
        return await call(sidecar)
      } catch (error) {
        if (tries > 1 || !(error instanceof Failure) || error.stalled) throw error
      }
    }
  }

  /** Sends the messages after those that the sidecar holds. */
  #exchange(request: Request, current: unknown[]): Promise<Held["reply"]> {
    const now = Date.now()
    const sent = this.#systems.get(request.session)
    return this.#retried(async (sidecar) => {
      if (!this.#supervisor.setup) throw new Failure("The plugin is turned off.")
      const held = this.#held.get(request.session)
      let keep = 0
      if (held) while (keep < held.messages.length && keep < current.length && same(held.messages[keep]!, current[keep])) keep++
      const [messages, sizes] = [held?.messages.slice(0, keep) ?? [], held?.sizes.slice(0, keep) ?? []]
      const count = { size: sizes.at(-1) ?? 0 }
      for (const message of current.slice(keep)) {
        messages.push(trace(message, this.#limits, count))
        sizes.push(count.size)
      }

      const system = keep > 0 && sent === held?.reply.system ? undefined : sent
      let reply = await sidecar.call<Reply>("request", { ...request, now, keep, system, revision: held?.reply.revision }, current.slice(keep))
      if (reply.resend) reply = await sidecar.call<Reply>("request", { ...request, now, system: sent }, current)
      this.#supervisor.healthy()
      return this.#hold(request.session, { messages, sizes, reply: { system: held?.reply.system, ...reply, patches: reply.patches ?? held?.reply.patches ?? [] } })
    })
  }

  #hold(session: string, conversation: Omit<Held, "timer">): Held["reply"] {
    const { conversations, heldSize, idleMs } = this.#limits
    this.#release(session)
    let size = 0
    for (const { sizes } of this.#held.values()) size += sizes.at(-1) ?? 0
    for (const [oldest, { sizes }] of this.#held) {
      if (this.#held.size < conversations && size <= heldSize) break
      size -= sizes.at(-1) ?? 0
      this.#release(oldest)
    }
    this.#held.set(session, { ...conversation, timer: setTimeout(this.#release.bind(this, session), idleMs).unref() })
    return conversation.reply
  }

  #release(session: string): void {
    clearTimeout(this.#held.get(session)?.timer)
    this.#held.delete(session)
  }

  #report(error: unknown): undefined {
    if (error instanceof OverLimit) this.#supervisor.warn(`A request ${error.message}, so it was passed over and only keeps its last edits.`)
    else if (!(error instanceof Failure)) this.#supervisor.warn(`A request was not pruned anew: ${error instanceof Error ? error.message : error}`)
  }
}

/** The last patches that rest only on messages which have not changed. */
function stillValid(held: Held, messages: unknown[]): Patch[] {
  const changesBefore = [0]
  for (const [index, message] of held.messages.entries()) changesBefore.push(changesBefore[index]! + (same(message, messages[index]) ? 0 : 1))
  return held.reply.patches.filter(({ needs: [first, last] }) => changesBefore[first] === changesBefore[last + 1])
}

/** Sets something small for a conversation, and lets go of the one unused for longest. */
export function remember<Value>(map: Map<string, Value>, session: string, value: Value): void {
  map.delete(session)
  if (map.set(session, value).size > REMEMBERED) map.delete(map.keys().next().value!)
}

/** Gives undefined if the promise takes longer. */
export async function within<Result>(ms: number, promise: Promise<Result> | undefined): Promise<Result | undefined> {
  let timer: NodeJS.Timeout | undefined
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), ms)))
  return Promise.race([promise, late]).finally(() => clearTimeout(timer))
}
