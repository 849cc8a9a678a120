// One run of the sidecar: its process, its handshake and its calls.
import { spawn } from "node:child_process"
import type { Socket } from "node:net"
import { createInterface } from "node:readline"
import { type Line, PROTOCOL } from "./protocol.ts"

export const DEADLINE_MS = 4500
const EXIT_MS = 3000
const BYTES_PER_MS = 3000
const BATCH = 32

export type Handlers = Record<string, (params: never) => unknown>

/** The process is gone, or useless. An ordinary Error from a call leaves it running. */
export class Failure extends Error {
  stalled = false
}

export class Sidecar {
  readonly path: string
  readonly #child
  readonly #exited: Promise<unknown>
  readonly #handlers: Handlers
  readonly #onFailure: (failure: Failure) => void
  readonly #pending = new Map<number, { resolve(result: never): void; reject(error: Error): void }>()
  #lastID = 0
  #failure?: Failure

  constructor(path: string, handlers: Handlers, onFailure: (failure: Failure) => void) {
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
    for (const handle of [child, child.stdin as Socket, child.stdout as Socket]) handle.unref?.()
  }

  get busy(): boolean {
    return this.#pending.size > 0
  }

  /** The messages go beside the params, so that the sidecar can read the params without scanning them. */
  call<Result>(method: string, params: object, messages?: unknown[], deadline = DEADLINE_MS): Promise<Result> {
    if (this.#failure) return Promise.reject(this.#failure)
    const id = ++this.#lastID
    let [size, from] = [0, 0]
    // The sidecar decodes each batch while the next is being serialised.
    for (; from + BATCH < (messages?.length ?? 0); from += BATCH) size += this.#send({ method: "messages", messages: messages?.slice(from, from + BATCH) })
    size += this.#send({ id, method, params, messages: messages?.slice(from) })
    // A turn gives up sooner. Killing a sidecar that is busy with a huge request would only have it start on it again.
    const timer = setTimeout(() => this.#fail("stopped answering", true), deadline + size / BYTES_PER_MS)
    return new Promise<Result>((resolve, reject) => this.#pending.set(id, { resolve, reject })).finally(() => {
      clearTimeout(timer)
      this.#pending.delete(id)
    })
  }

  notify(method: string, params: object): void {
    this.#send({ method, params })
  }

  /** Lets the sidecar finish its writes. */
  async close(): Promise<void> {
    this.#failure ??= new Failure("was closed")
    this.#child.stdin.end()
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), EXIT_MS)
    await this.#exited
    clearTimeout(timer)
    this.#rejectAll(this.#failure)
  }

  /** Gives the line's length. */
  #send(line: Line & { messages?: unknown[] }): number {
    const text = JSON.stringify(line) + "\n"
    if (!this.#failure) this.#child.stdin.write(text)
    return text.length
  }

  #receive(text: string): void {
    let line: Line
    try {
      line = JSON.parse(text)
      if (line.method === undefined && line.id === undefined) throw new Error("neither a call nor a reply")
    } catch {
      return this.#fail("printed something that is not the protocol")
    }
    if (line.method === "hello") return this.#greet(line.params as { protocol?: number; version?: string })
    if (line.method !== undefined) return void this.#answer(line)
    const call = this.#pending.get(line.id ?? 0)
    if (line.error === undefined) call?.resolve(line.result as never)
    else call?.reject(new Error(line.error))
  }

  #greet(hello?: { protocol?: number; version?: string }): void {
    if (hello?.protocol !== PROTOCOL)
      this.#fail(`is version ${hello?.version} with protocol ${hello?.protocol}, and this plugin needs protocol ${PROTOCOL}`)
  }

  async #answer({ id, method = "", params }: Line): Promise<void> {
    try {
      const result = await this.#handlers[method]!(params as never)
      if (id) this.#send({ id, result })
    } catch (error) {
      if (id) this.#send({ id, error: String(error) })
    }
  }

  #fail(reason: string, stalled = false): void {
    if (this.#failure) return
    const failure = (this.#failure = Object.assign(new Failure(`The sidecar ${this.path} ${reason}.`), { stalled }))
    this.#child.kill("SIGKILL")
    this.#child.stdout.destroy()
    this.#onFailure(failure)
    this.#rejectAll(failure)
  }

  #rejectAll(failure: Failure): void {
    for (const call of this.#pending.values()) call.reject(failure)
  }
}
