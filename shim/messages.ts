// Copies, compares and patches a host's messages without knowing their shape.
import type { Limits, Patch } from "./protocol.ts"

type Tree = Record<string | number, unknown> & { toJSON?: unknown }

const isTree = (value: unknown): value is Tree => typeof value === "object" && value !== null
const asJSON = (value: unknown): unknown => (isTree(value) && typeof value.toJSON === "function" ? value.toJSON() : value)

export class OverLimit extends Error {}

/**
 * Copies what JSON would carry, so that nobody's later edits reach it. Strings are shared, which makes it cheap.
 * Adds the size to `count`, and stops at the limits.
 */
export function copy(original: unknown, limits: Limits, count = { size: 0 }, depth = 0): unknown {
  const value = asJSON(original)
  count.size += typeof value === "string" ? value.length : 8
  if (count.size > limits.requestSize) throw new OverLimit(`is larger than ${limits.requestSize >> 20} MB`)
  if (!isTree(value)) return value
  if (depth > limits.depth) throw new OverLimit(`is nested more than ${limits.depth} levels deep`)
  if (Array.isArray(value)) return value.map((item) => copy(item, limits, count, depth + 1))
  const tree = { ...value }
  for (const key in tree) tree[key] = copy(tree[key], limits, count, depth + 1)
  return tree
}

/** Whether `original` still equals a copy. */
export function same(copied: unknown, original: unknown): boolean {
  const value = asJSON(original)
  if (!isTree(value) || !isTree(copied)) return Object.is(copied, value)
  if (Array.isArray(value)) {
    if (!Array.isArray(copied) || copied.length !== value.length) return false
    for (let i = 0; i < value.length; i++) if (!same(copied[i], value[i])) return false
    return true
  }
  let keys = 0
  for (const key in value) {
    if (!same(copied[key], value[key])) return false
    keys++
  }
  for (const _ in copied) keys--
  return keys === 0
}

/** Gives the patched list. What no patch touches stays the host's own object, and nothing of the host's is changed. */
export function patched<Message>(messages: Message[], patches: Patch[], limits: Limits): Message[] {
  const result: unknown[] = []
  let next = 0
  for (let index = 0; index < messages.length; index++) {
    let message: unknown = messages[index]
    while (patches[next]?.message === index) {
      const patch = patches[next++]!
      const value = copy(patch.value, limits) // a later plugin may edit it
      if (patch.op === "insert") result.push(value)
      else message = patch.op === "remove" ? undefined : replace(message, patch, value)
    }
    if (message !== undefined) result.push(message)
  }
  return result as Message[]
}

function replace(target: unknown, patch: Patch, value: unknown, depth = 0): unknown {
  const key = patch.path?.[depth]
  if (key === undefined) return patch.op === "set" ? value : Array.isArray(target) ? [...target, value] : `${target}${value}`
  const tree = (Array.isArray(target) ? [...target] : { ...(target as Tree) }) as Tree
  tree[key] = replace(tree[key], patch, value, depth + 1)
  return tree
}
