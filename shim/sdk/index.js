// The SDK: the plugins' client, for an application that calls a provider itself.
import { resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { locate, NAME } from "../binary.js"
import { Client, remember } from "../client.js"
import { within } from "../deadline.js"
import { patched } from "../messages.js"
import { DEADLINE_MS, Failure } from "../sidecar.js"
import { checkSession } from "./session.js"
/** @import { Generate, Notice, Patch } from "../protocol.ts" */
/** @import { Job, WorkOptions } from "./types.js" */

export { middleware } from "./middleware.js"

const FORMATS = ["anthropic", "openai-chat", "ai-sdk"]
const OUTSIDE = -1 // the message of a patch whose path starts at the request
const POLL_MS = 250
const STOP_MS = 2000
const CONVERSATIONS_AT_ONCE = 4

/** @type {typeof import("./types.js").open} */
export async function open({ directory = ".", options, shared, onNotice: show = warn, generate } = {}) {
  const first = locate()
  if (first.building) show({ message: "Building the sidecar, which takes a minute or two." })
  for (let location = first; location.building; location = locate()) await sleep(POLL_MS)

  /** @type {{ handle(job: Job<never>, signal: AbortSignal): unknown, options: WorkOptions<never>, running: Set<Promise<unknown>> } | undefined} */
  let worker
  let working = Promise.resolve()
  let closed = false
  const closing = new AbortController()
  /** @type {Map<string, Offer>} */
  const offers = new Map()

  const client = new Client({
    configuration: { host: "sdk", directory: resolve(directory), options, shared },
    show,
    handlers: {
      async generate(/** @type {Generate} */ request) {
        if (!generate) throw new Error("summaryModel needs open({ generate })")
        return { text: await generate(request) }
      },
      async job(/** @type {Job<never>} */ job, signal) {
        const { handle, running } = /** @type {NonNullable<typeof worker>} */ (worker)
        const handling = (async () => handle(job, signal))()
        running.add(handling)
        return { output: await handling.finally(() => running.delete(handling)) }
      },
      async interrupted(/** @type {Job<never>} */ job) {
        const message = `The request ${job.id} of ${job.session} was interrupted, and is not run again.`
        try {
          await (worker?.options.onInterrupted ? worker.options.onInterrupted(job) : show({ message }))
        } catch (error) {
          show({ message: `${message} onInterrupted failed: ${error}` })
        }
      },
    },
  })
  await client.start(DEADLINE_MS)

  /** @param {Set<Promise<unknown>>} running @param {WorkOptions<never>} options */
  async function serve(running, { limit = CONVERSATIONS_AT_ONCE, signal }) {
    const stop = AbortSignal.any(signal ? [closing.signal, signal] : [closing.signal])
    while (!stop.aborted) {
      await client.run("work", { limit: Math.min(limit, 2 ** 30) }, stop).catch((error) => (error instanceof Failure ? sleep(POLL_MS) : Promise.reject(error)))
      await Promise.allSettled(running) // or the next sidecar could start a conversation's next request beside its last
    }
  }

  return {
    async prepare({ session, format, request, model = {} }) {
      check(session, format)
      if (closed) throw new Error(`${NAME} is closed.`) // or the request would go out whole, at full price
      if (!Array.isArray(request?.messages)) throw new TypeError("The request has no messages array.")
      const head = { ...request, messages: request.messages.slice(0, 1) }
      const { messages = request.messages, offer } = await client.prune({ session, hook: "step", format, model }, request.messages, head)
      if (offer && offer !== offers.get(session)?.patches) remember(offers, session, { format, patches: offer, targets: offer.map((patch) => targetOf(head, patch)) })
      const patches = offer ?? stillFit(offers.get(session), format, head)
      const outside = patches.filter(({ message }) => message === OUTSIDE).map((patch) => ({ ...patch, message: 0 }))
      return { ...request, ...patched([head], outside)[0], messages: patched(/** @type {unknown[]} */ (messages), patches.slice(outside.length)) }
    },
    async recall(session, input) {
      try {
        return await client.tool(checkSession(session), "recall", (typeof input === "string" ? JSON.parse(input || "{}") : input) ?? {})
      } catch (error) {
        return { text: `Recall failed: ${error instanceof Error ? error.message : error}` }
      }
    },
    async report({ session, format, response, error }) {
      check(session, format)
      const body = Object(error).responseBody ?? JSON.stringify(Object(error).error ?? "") // as the clients' errors hold it
      return { retry: await client.report("response", { session, format, response, error: error ? `${error} ${body}` : undefined }) }
    },

    async command(session, name, text = "") {
      checkSession(session)
      return (await client.call("command", { session, name, arguments: text, now: Date.now() })).text
    },

    async search(query, given) {
      if (given?.session !== undefined) checkSession(given.session) // an empty one must not stand for everyone's
      return client.call("search", { ...given, query })
    },
    note: (text, given) => client.call("note", { ...given, text }),
    notes: () => client.call("notes", {}),
    removeNote: (id) => client.call("removeNote", { id }),

    enqueue: async ({ session, id, input }) => client.call("enqueue", { session: checkSession(session), id, input }),
    cancel: async (session, id) => client.call("cancel", { session: checkSession(session), id }),
    jobs: async (session) => client.call("jobs", { session: checkSession(session) }),
    async work(handle, given = {}) {
      if (typeof handle !== "function") throw new TypeError("work takes the function that handles a request.")
      if (!((given.limit ?? 1) >= 1)) throw new RangeError("The limit is a number of conversations, at least 1.")
      if (closing.signal.aborted) throw new Error(`${NAME} is closed.`)
      if (worker) throw new Error("work is running already.")
      worker = { handle, options: given, running: new Set() }
      await (working = serve(worker.running, given).finally(() => (worker = undefined)))
    },

    async close() {
      closing.abort()
      await within(STOP_MS, working.catch(() => {}))
      closed = true
      await client.close()
    },
  }
}

/** @param {Notice} notice */
function warn({ message, quiet }) {
  if (!quiet) console.warn(`${NAME}: ${message}`)
}

/** @param {unknown} session @param {string} format */
function check(session, format) {
  checkSession(session)
  if (!FORMATS.includes(format)) throw new TypeError(`Unknown format ${JSON.stringify(format)}: use "anthropic" or "openai-chat".`)
}

/** @typedef {{ format: string, patches: Patch[], targets: unknown[] }} Offer What added our text and tools, and what each patch found. */

/** What a patch relies on at its path: the value that it replaces, or the kind that it adds to. @param {{ messages: unknown[] }} head @param {Patch} patch */
function targetOf(head, { message, op, path = [] }) {
  const value = path.reduce((tree, key) => Object(tree)[key], message === OUTSIDE ? head : head.messages[message])
  return op === "set" ? JSON.stringify(value) : Array.isArray(value) || typeof value
}

/** The last offer, for when the sidecar cannot answer. @param {Offer | undefined} last @param {string} format @param {{ messages: unknown[] }} head */
function stillFit(last, format, head) {
  return last?.format === format ? last.patches.filter((patch, index) => targetOf(head, patch) === last.targets[index]) : []
}
