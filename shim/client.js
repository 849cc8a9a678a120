// What the SDK and both hosts' entries call. Nothing here throws into a turn or holds one up past the deadline.
// It and all that it imports are JavaScript with checked types, since Node runs no TypeScript under node_modules.
import { within } from "./deadline.js"
import { OverLimit, patched, same, trace } from "./messages.js"
import { Failure } from "./sidecar.js"
import { Supervisor } from "./supervisor.js"
/** @import { Trace } from "./messages.js" */
/** @import { Patch, Place, Reply, Request, ToolResult } from "./protocol.ts" */
/** @import { Sidecar } from "./sidecar.js" */
/** @import { Host } from "./supervisor.js" */

const START_MS = 1000
const TOOL_MS = 30_000
const REMEMBERED = 1000

/**
 * @typedef {object} Held A conversation as the sidecar last saw it.
 * @property {Trace[]} messages
 * @property {number[]} sizes of the messages up to each
 * @property {string} [format]
 * @property {Trace} [head]
 * @property {unknown[]} [roles] of the messages, in a provider's format
 * @property {Reply & { patches: Patch[] }} reply
 * @property {NodeJS.Timeout} timer
 */

export class Client {
  #supervisor
  /** @type {Map<string, Held>} the least recently used first */
  #held = new Map()
  /** @type {Map<string, string>} each conversation's own system text, as last sent */
  #systems = new Map()
  #missed = new Set() // sessions whose last request went without its reply

  /** @param {Host} host */
  constructor(host) {
    this.#supervisor = new Supervisor(host)
  }

  /** The constant system text, once the sidecar has given it. */
  get system() {
    return this.#supervisor.setup?.system
  }

  /** Waits a moment for the sidecar, so that its tools are in the first request. */
  async start(ms = START_MS) {
    await within(ms, this.#supervisor.sidecar()?.catch(() => {}))
  }

  /** The system text for a conversation that starts now, in a host that stores it. Empty if the sidecar cannot answer. */
  async openingSystem() {
    /** @type {Promise<{ text: string } | undefined>} */
    const answer = this.#retried((sidecar) => sidecar.call("system", {})).catch(() => undefined)
    return (await within(this.#supervisor.patience, answer))?.text ?? ""
  }

  /**
   * Gives the messages to send, unless they should go as they are, the conversation's own system text, and the rest of the reply.
   * @template Message
   * @param {Request} request @param {Message[]} messages @param {object} [head] the rest of a provider's own request
   * @returns {Promise<{ messages?: Message[], system?: string, summary?: string, offer?: Patch[] }>}
   */
  async prune(request, messages, head) {
    const held = this.#held.get(request.session)
    const answer = this.#exchange({ ...request, missed: this.#missed.has(request.session) || undefined }, messages, head).catch((error) => this.#explain(error))
    const reply = await within(this.#supervisor.patience, answer)
    if (reply) this.#missed.delete(request.session)
    else this.#missed.add(request.session)
    const system = reply?.system ?? this.#systems.get(request.session) ?? ""
    remember(this.#systems, request.session, system)
    try {
      const patches = reply?.patches ?? (held && held.format === request.format ? stillValid(held, messages) : [])
      return { messages: patches?.length ? patched(messages, patches) : undefined, system, summary: reply?.summary, offer: reply?.offer }
    } catch (error) {
      this.#explain(error)
      return { system }
    }
  }

  /**
   * Makes a call that does no harm when repeated.
   * @template Result
   * @param {string} method @param {object} params
   * @returns {Promise<Result>}
   */
  async call(method, params) {
    this.#checkOpen()
    return this.#retried((sidecar) => sidecar.call(method, params, { deadline: TOOL_MS }))
  }

  /**
   * Makes a call that lasts until it is aborted, or rejects with a Failure when the sidecar ends first.
   * @param {string} method @param {object} params @param {AbortSignal} signal
   */
  async run(method, params, signal) {
    this.#checkOpen()
    await (await this.#sidecar()).call(method, params, { deadline: Infinity, signal })
  }

  /** @type {(session: string, name: string, input: unknown) => Promise<ToolResult>} */
  tool(session, name, input) {
    return this.call("tool", { session, name, input })
  }

  /** @type {(place: Place, name: string, text: string) => Promise<string>} */
  command(place, name, text) {
    return this.call("command", { ...place, name, arguments: text, now: Date.now() }).then((result) => result.text, String)
  }

  /** The lines that a host keeps on the screen. None if the sidecar cannot answer. @type {(place: Place) => Promise<string[]>} */
  panel(place) {
    return this.call("panel", { ...place, now: Date.now() }).then((result) => result.lines, () => [])
  }

  /** @param {string} type @param {unknown} data */
  async event(type, data) {
    if (!this.#supervisor.setup?.events.includes(type)) return
    await this.#supervisor.sidecar()?.then((sidecar) => sidecar.notify("event", { type, data }), () => {})
  }

  /** Reports a failed request, and says whether the next one will be free of the cause. @param {string} type @param {unknown} data */
  refused(type, data) {
    return this.report("event", { type, data })
  }

  /** The same for any call that tells of a response. @param {string} method @param {object} params */
  async report(method, params) {
    /** @type {Promise<{ retry?: boolean } | undefined>} */
    const answer = this.#retried((sidecar) => sidecar.call(method, params)).catch(() => undefined)
    return (await within(this.#supervisor.patience, answer))?.retry === true
  }

  async close() {
    for (const session of this.#held.keys()) this.#release(session)
    await this.#supervisor.close()
  }

  #checkOpen() {
    if (this.#supervisor.closed) throw new Error("fast-opencode-compaction is closed, or turned off in its options.")
  }

  get #limits() {
    if (!this.#supervisor.setup) throw new Failure("The plugin is turned off.")
    return this.#supervisor.setup.limits
  }

  async #sidecar() {
    const sidecar = await this.#supervisor.sidecar()
    if (!sidecar) throw new Failure("The sidecar is not running. Try again in a moment.")
    return sidecar
  }

  /**
   * A sidecar that has just died is started again once.
   * @template Result
   * @param {(sidecar: Sidecar) => Promise<Result>} call
   */
  async #retried(call) {
    for (let tries = 1; ; tries++) {
      try {
        return await call(await this.#sidecar())
      } catch (error) {
        if (tries > 1 || !(error instanceof Failure) || error.stalled) throw error
      }
    }
  }

  /** Sends the messages after those that the sidecar holds. @param {Request} request @param {unknown[]} current @param {object} [head] */
  #exchange(request, current, head) {
    const now = Date.now()
    const sent = this.#systems.get(request.session)
    return this.#retried(async (sidecar) => {
      const [limits, held, { format }] = [this.#limits, this.#held.get(request.session), request]
      let keep = 0
      if (held?.format === format) while (keep < current.length && same(held?.messages[keep], current[keep])) keep++
      const [messages, sizes] = [held?.messages.slice(0, keep) ?? [], held?.sizes.slice(0, keep) ?? []]
      const count = { size: sizes.at(-1) ?? 0 }
      for (const message of current.slice(keep)) {
        messages.push(trace(message, limits, count))
        sizes.push(count.size)
      }

      const traced = head && (keep > 0 && same(held?.head, head) ? held?.head : trace(head, limits, { size: 0 }))
      const system = keep > 0 && sent === held?.reply.system ? undefined : sent
      /** @type {Reply} */
      let reply = await sidecar.call("request", { ...request, now, keep, system, revision: held?.reply.revision }, { messages: current.slice(keep), head: traced === held?.head ? undefined : head })
      if (reply.resend) reply = await sidecar.call("request", { ...request, now, system: sent }, { messages: current, head })
      this.#supervisor.healthy()
      const { system: own, offer, patches = [] } = held?.reply ?? {}
      const roles = format ? current.map(roleOf) : undefined
      return this.#hold(request.session, { messages, sizes, format, head: traced, roles, reply: { system: own, offer, patches, ...reply } })
    })
  }

  /** @param {string} session @param {Omit<Held, "timer">} conversation */
  #hold(session, conversation) {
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

  /** @param {string} session */
  #release(session) {
    clearTimeout(this.#held.get(session)?.timer)
    this.#held.delete(session)
  }

  /** @type {(error: unknown) => undefined} */
  #explain(error) {
    if (error instanceof OverLimit) this.#supervisor.warn(`A request ${error.message}, so it was passed over and only keeps its last edits.`)
    else if (!(error instanceof Failure)) this.#supervisor.warn(`A request was not pruned anew: ${error instanceof Error ? error.message : error}`)
  }
}

const roleOf = (/** @type {unknown} */ message) => Object(message).role

/** The last patches that rest only on messages which have not changed. @param {Held} held @param {unknown[]} messages */
function stillValid(held, messages) {
  let changes = 0
  const changesBefore = [0, ...held.messages.map((message, index) => (changes += same(message, messages[index]) ? 0 : 1))]
  return held.reply.patches.filter(({ needs: [first, last] }) => {
    // The last of several only shows that the conversation went on, and an application may have moved a cache mark off it.
    const shown = held.roles && last > first && held.roles[last] === roleOf(messages[last])
    return changesBefore[first] === changesBefore[shown ? last : last + 1]
  })
}

/**
 * Sets something small for a conversation, and lets go of the one unused for longest.
 * @type {<Value>(map: Map<string, Value>, session: string, value: Value) => void}
 */
export function remember(map, session, value) {
  map.delete(session)
  if (map.set(session, value).size > REMEMBERED) map.delete(map.keys().next().value ?? "")
}
