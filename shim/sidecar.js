// One run of the sidecar: its process, its handshake and its calls.
import { spawn } from "node:child_process"
import { createInterface } from "node:readline"
import { inspect } from "node:util"
import { deadline as expireAfter } from "./deadline.js"
/** @import { Socket } from "node:net" */
/** @import { Line } from "./protocol.ts" */

const PROTOCOL = 1
export const DEADLINE_MS = 4500
const EXIT_MS = 3000
const BYTES_PER_MS = 3000
const CALL_MS = 10
const LONGEST_BACKLOG_MS = 120_000
const BATCH = 32

/** @typedef {Record<string, (params: never, signal: AbortSignal) => unknown>} Handlers */
/** @typedef {{ messages?: unknown[], head?: object, deadline?: number, signal?: AbortSignal }} CallOptions */

/** The process is gone, or useless. An ordinary Error from a call leaves it running. */
export class Failure extends Error {
  stalled = false
}

/** Anything can be thrown, and not everything has a string. @param {unknown} error */
const describe = (error) => (error instanceof Error || typeof error === "string" ? String(error) : inspect(error))

export class Sidecar {
  #child
  #exited
  #handlers
  #onFailure
  /** @type {Map<number, { resolve(result: never): void, reject(error: Error): void }>} */
  #pending = new Map()
  /** @type {Map<number | undefined, AbortController>} the sidecar's calls that are being answered */
  #answering = new Map()
  #lastID = 0
  #backlog = 0 // how long the pending calls may take together, in milliseconds
  /** @type {Failure | undefined} */
  #failure

  /** @param {string} path @param {Handlers} handlers @param {(failure: Failure) => void} onFailure */
  constructor(path, handlers, onFailure) {
    this.path = path
    this.#handlers = handlers
    this.#onFailure = onFailure
    // The host's stderr can close before the host does, and a write to it would then kill the child.
    const child = (this.#child = spawn(path, ["serve"], { stdio: ["pipe", "pipe", "ignore"], windowsHide: true }))
    this.#exited = new Promise((resolve) => child.on("exit", resolve).on("error", resolve))
    child.on("error", (error) => this.#fail(`could not be started (${error.message})`))
    child.on("exit", (code, signal) => this.#fail(`stopped (${signal ?? `exit status ${code}`})`))
    child.stdin.on("error", () => {}) // the exit says more
    createInterface({ input: child.stdout }).on("line", (line) => this.#receive(line)).on("error", () => {})
    for (const handle of [child, /** @type {Socket} */ (child.stdin), /** @type {Socket} */ (child.stdout)]) handle.unref?.()
  }

  get busy() {
    return this.#pending.size > 0
  }

  /**
   * The messages and the head go beside the params, so that the sidecar can read the params without scanning them.
   * @template Result
   * @param {string} method @param {object} params @param {CallOptions} options
   * @returns {Promise<Result>}
   */
  call(method, params, { messages, head, deadline = DEADLINE_MS, signal } = {}) {
    if (this.#failure) return Promise.reject(this.#failure)
    const id = ++this.#lastID
    let [size, from] = [0, 0]
    const batch = { method: "messages", params: "format" in params ? { format: params.format } : undefined }
    // The sidecar decodes each batch while the next is being serialised.
    for (; from + BATCH < (messages?.length ?? 0); from += BATCH) size += this.#send({ ...batch, messages: messages?.slice(from, from + BATCH) })
    size += this.#send({ id, method, params, head, messages: messages?.slice(from) })
    // A turn gives up sooner. Killing a sidecar that is busy with a huge request, or with many, would only have it start on them again.
    const work = CALL_MS + size / BYTES_PER_MS
    let backlog = (this.#backlog += work)
    const allowed = () => deadline + Math.min((backlog = Math.max(backlog, this.#backlog)), LONGEST_BACKLOG_MS)
    const callOff = expireAfter(allowed, () => this.#fail("stopped answering", true))
    const abort = () => this.notify("abort", { id })
    if (signal?.aborted) abort()
    signal?.addEventListener("abort", abort)
    return new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject })).finally(() => {
      callOff()
      this.#backlog -= work
      signal?.removeEventListener("abort", abort)
      this.#pending.delete(id)
    })
  }

  /** @param {string} method @param {object} params */
  notify(method, params) {
    this.#send({ method, params })
  }

  /** Lets the sidecar finish its writes. */
  async close() {
    this.#failure ??= new Failure("was closed")
    this.#child.ref() // or Node could end while the caller waits for the exit
    this.#child.stdin.end()
    await this.#exited.finally(expireAfter(() => EXIT_MS, () => this.#child.kill("SIGKILL")))
    this.#rejectAll(this.#failure)
  }

  /** Gives the line's length. @param {Line & CallOptions} line */
  #send(line) {
    const text = JSON.stringify(line) + "\n"
    if (!this.#failure) this.#child.stdin.write(text)
    return text.length
  }

  /** @param {string} text */
  #receive(text) {
    /** @type {Line} */
    let line
    try {
      line = JSON.parse(text)
      if (line.method === undefined && line.id === undefined) throw new Error("neither a call nor a reply")
    } catch {
      return this.#fail("printed something that is not the protocol")
    }
    if (line.method === "hello") return this.#greet(Object(line.params))
    if (line.method === "abort") return this.#answering.get(Object(line.params).id)?.abort()
    if (line.method !== undefined) return void this.#answer(line)
    const call = this.#pending.get(line.id ?? 0)
    if (line.error === undefined) call?.resolve(/** @type {never} */ (line.result))
    else call?.reject(new Error(line.error))
  }

  /** @param {{ protocol?: number, version?: string }} hello */
  #greet(hello) {
    if (hello.protocol !== PROTOCOL)
      this.#fail(`is version ${hello.version} with protocol ${hello.protocol}, and this plugin needs protocol ${PROTOCOL}`)
  }

  /** @param {Line} line */
  async #answer({ id, method = "", params }) {
    const [handler, controller] = [this.#handlers[method], new AbortController()]
    this.#answering.set(id, controller)
    try {
      if (!handler) throw new Error(`nothing here answers ${method}`)
      const result = await handler(/** @type {never} */ (params), controller.signal)
      if (id) this.#send({ id, result })
    } catch (error) {
      if (id) this.#send({ id, error: describe(error) || "failed" })
    }
    this.#answering.delete(id)
  }

  /** @param {string} reason */
  #fail(reason, stalled = false) {
    if (this.#failure) return
    const failure = (this.#failure = Object.assign(new Failure(`The sidecar ${this.path} ${reason}.`), { stalled }))
    this.#child.kill("SIGKILL")
    this.#child.stdout.destroy()
    this.#onFailure(failure)
    this.#rejectAll(failure)
  }

  /** @param {Failure} failure */
  #rejectAll(failure) {
    for (const controller of this.#answering.values()) controller.abort(failure)
    for (const call of this.#pending.values()) call.reject(failure)
  }
}
