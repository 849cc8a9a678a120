// Records, compares and patches a host's messages without knowing their shape.
import type { Limits, Patch } from "./protocol.ts"

type Tree = Record<string | number, unknown> & { toJSON?: unknown }

const isTree = (value: unknown): value is Tree => typeof value === "object" && value !== null
const asJSON = (value: unknown): unknown => (isTree(value) && typeof value.toJSON === "function" ? value.toJSON() : value)

export class OverLimit extends Error {}

/** A message's keys and values in one flat list, which nobody's later edits reach and which is quicker to compare than a copy. */
export type Trace = unknown[]

const [ARRAY, OBJECT, END] = [Symbol(), Symbol(), Symbol()]

/** Records what JSON would carry. Strings are shared, which makes it cheap. Adds the size to `count`, and stops at the limits. */
export function trace(original: unknown, limits: Limits, count: { size: number }, into: Trace = [], depth = 0): Trace {
  const value = asJSON(original)
  count.size += typeof value === "string" ? value.length : 8
  if (count.size > limits.requestSize) throw new OverLimit(`is larger than ${limits.requestSize >> 20} MB`)
  if (!isTree(value)) return into.push(value), into
  if (depth > limits.depth) throw new OverLimit(`is nested more than ${limits.depth} levels deep`)
  into.push(Array.isArray(value) ? ARRAY : OBJECT)
  if (Array.isArray(value)) for (const item of value) trace(item, limits, count, into, depth + 1)
  else for (const key in value) into.push(key), trace(value[key], limits, count, into, depth + 1)
  return into.push(END), into
}

/** Whether a message is still what was traced. */
export const same = (traced: Trace, message: unknown): boolean => follow(traced, 0, message) > 0

/** Gives the position in the trace after the value, or -1 where they differ. */
function follow(traced: Trace, at: number, original: unknown): number {
  const value = asJSON(original)
  if (!isTree(value)) return Object.is(traced[at], value) ? at + 1 : -1
  if (Array.isArray(value)) {
    if (traced[at++] !== ARRAY) return -1
    for (let i = 0; i < value.length; i++) if ((at = follow(traced, at, value[i])) < 0) return -1
  } else {
    if (traced[at++] !== OBJECT) return -1
    for (const key in value) {
      const item = value[key]
      if (traced[at] !== key) return -1
      at = typeof item === "string" ? (traced[at + 1] === item ? at + 2 : -1) : follow(traced, at + 1, item)
      if (at < 0) return -1
    }
  }
  return traced[at] === END ? at + 1 : -1
}

function copy(value: unknown): unknown {
  if (!isTree(value)) return value
  return Array.isArray(value) ? value.map(copy) : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(item)]))
}

/** Gives the patched list. What no patch touches stays the host's own object, and nothing of the host's is changed. */
export function patched<Message>(messages: Message[], patches: Patch[]): Message[] {
  const result: unknown[] = []
  let next = 0
  for (let index = 0; index < messages.length; index++) {
    let message: unknown = messages[index]
    while (patches[next]?.message === index) {
      const patch = patches[next++]!
      const value = copy(patch.value) // a later plugin may edit it
      if (patch.op === "insert") result.push(value)
      else message = patch.op === "remove" && !patch.path ? undefined : replace(message, patch, value)
    }
    if (message !== undefined) result.push(message)
  }
  return result as Message[]
}

function replace(target: unknown, patch: Patch, value: unknown, depth = 0): unknown {
  const key = patch.path?.[depth]
  if (key === undefined) return patch.op === "set" ? value : Array.isArray(target) ? [...target, value] : `${target}${value}`
  if (patch.op === "remove" && depth === patch.path!.length - 1) return (target as unknown[]).toSpliced(key as number, 1)
  const tree = (Array.isArray(target) ? [...target] : { ...(target as Tree) }) as Tree
  tree[key] = replace(tree[key], patch, value, depth + 1)
  return tree
}
