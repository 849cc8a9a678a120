// Keeps a sidecar running: starts it on demand, and again with back-off when it fails.
import { locate } from "./binary.js"
import { DEADLINE_MS, Sidecar } from "./sidecar.js"
/** @import { Notice, Setup } from "./protocol.ts" */
/** @import { Handlers } from "./sidecar.js" */

const FIRST_BACKOFF_MS = 500
const LONGEST_BACKOFF_MS = 60_000
const PROBATION_MS = 250

/**
 * @typedef {object} Host
 * @property {object} configuration The params of `configure`.
 * @property {Handlers} [handlers] What the sidecar may call.
 * @property {(setup: Setup) => unknown} [register] Registers tools and commands. Called once, which can be long after the start
 *   while the binary is being built.
 * @property {(notice: Notice) => void} show
 */

export class Supervisor {
  /** @type {Setup | undefined} */
  setup
  closed = false
  #host
  #told = new Set()
  /** @type {{ sidecar: Sidecar, ready: Promise<Sidecar>, building?: boolean } | undefined} */
  #running
  #failures = 0
  #stalled = false
  #notBefore = 0

  /** @param {Host} host */
  constructor(host) {
    this.#host = host
  }

  /** How long a turn should wait. After a stall, the sidecar must answer once before anyone waits for it again. */
  get patience() {
    return this.#stalled ? PROBATION_MS : DEADLINE_MS
  }

  /** Says that the sidecar has done real work. */
  healthy() {
    this.#failures = 0
    this.#stalled = false
  }

  /** Tells the user of each cause once. @param {string} message */
  warn(message, cause = message) {
    if (!this.#told.has(cause)) this.#host.show({ message })
    this.#told.add(cause)
  }

  /** Gives a configured sidecar, or undefined when there can be none just now. */
  sidecar() {
    const running = this.#running
    if (running && (!running.building || running.sidecar.busy)) return running.ready
    if (this.closed || performance.now() < this.#notBefore) return undefined

    const { path, notice, building } = locate()
    if (notice) this.warn(notice)
    if (running && (path ?? running.sidecar.path) === running.sidecar.path) return Object.assign(running, { building }).ready
    if (!path) return undefined
    const previous = running?.sidecar.close()
    const show = (/** @type {Notice} */ given) => (given.quiet ? this.#host.show(given) : this.warn(given.message))
    try {
      const sidecar = new Sidecar(path, { ...this.#host.handlers, notice: show }, (failure) => this.#failed(failure))
      const ready = this.#configure(sidecar, previous)
      ready.catch(() => {}) // whoever waits for it hears of it
      this.#running = { sidecar, ready, building }
    } catch (error) {
      this.#failed({ message: `The sidecar ${path} could not be started (${error}).`, stalled: false })
    }
    return this.#running?.ready
  }

  async close() {
    this.closed = true
    const running = this.#running
    this.#running = undefined
    await running?.sidecar.close()
  }

  /** @param {Sidecar} sidecar @param {Promise<void>} [previous] */
  async #configure(sidecar, previous) {
    /** @type {Setup} */
    const setup = await sidecar.call("configure", { ...this.#host.configuration, removesParts: true })
    await previous // it may still be writing what this one will read
    if (!setup.enabled) void this.close()
    else if (!this.setup) {
      this.setup = setup
      await this.#host.register?.(setup)
    }
    return sidecar
  }

  /** @param {{ message: string, stalled: boolean }} failure */
  #failed({ message, stalled }) {
    this.#running = undefined
    this.#stalled ||= stalled
    if (this.#failures++ > 0) this.#notBefore = performance.now() + Math.min(FIRST_BACKOFF_MS * 2 ** (this.#failures - 2), LONGEST_BACKOFF_MS)
    this.warn(`${message} Requests keep their last edits until it is back. If this goes on, run \`fast-opencode-compaction doctor\`.`, "sidecar")
  }
}
