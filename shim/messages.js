// Records, compares and patches a host's messages without knowing their shape.
/** @import { Limits, Patch } from "./protocol.ts" */

/** @typedef {Record<string | number, unknown>} Tree */

/** @param {unknown} value @returns {value is Tree} */
const isTree = (value) => typeof value === "object" && value !== null
/** @type {(value: unknown) => unknown} */
const asJSON = (value) => (isTree(value) && typeof value.toJSON === "function" ? value.toJSON() : value)

export class OverLimit extends Error {}

/** @typedef {unknown[]} Trace A message's keys and values in one flat list, which no later edit reaches and which is quicker to compare than a copy. */

const [ARRAY, OBJECT, END] = [Symbol(), Symbol(), Symbol()]

/**
 * Records what JSON would carry. Strings are shared, which makes it cheap. Adds the size to `count`, and stops at the limits.
 * @type {(original: unknown, limits: Limits, count: { size: number }, into?: Trace, depth?: number) => Trace}
 */
export function trace(original, limits, count, into = [], depth = 0) {
  const value = asJSON(original)
  count.size += typeof value === "string" ? value.length : 8
  if (count.size > limits.requestSize) throw new OverLimit(`is larger than ${limits.requestSize >> 20} MB`)
  if (!isTree(value)) return into.push(value), into
  if (depth > limits.depth) throw new OverLimit(`is nested more than ${limits.depth} levels deep`)
  into.push(Array.isArray(value) ? ARRAY : OBJECT)
  if (Array.isArray(value)) for (const item of value) trace(item, limits, count, into, depth + 1)
  else for (const key in value) {
    into.push(key)
    trace(value[key], limits, count, into, depth + 1)
  }
  return into.push(END), into
}

/** @type {(traced: Trace | undefined, message: unknown) => boolean} Whether a message is still what was traced. */
export const same = (traced, message) => traced !== undefined && follow(traced, 0, message) > 0

/** @type {(traced: Trace, at: number, original: unknown) => number} Gives the position after the value, or -1 where they differ. */
function follow(traced, at, original) {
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

/** @type {(value: unknown) => unknown} */
function copy(value) {
  if (!isTree(value)) return value
  return Array.isArray(value) ? value.map(copy) : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(item)]))
}

/**
 * Gives the patched list. What no patch touches stays the host's own object, and nothing of the host's is changed.
 * @type {<Message>(messages: Message[], patches: Patch[]) => Message[]}
 */
export function patched(messages, patches) {
  const result = []
  let next = 0
  for (let index = 0; index <= messages.length; index++) { // an insertion can come after the last
    let message = /** @type {unknown} */ (messages[index])
    for (let patch = patches[next]; patch?.message === index; patch = patches[++next]) {
      const value = copy(patch.value) // a later plugin may edit it
      if (patch.op === "insert") result.push(value)
      else message = patch.op === "remove" && !patch.path ? undefined : replace(message, patch, value)
    }
    if (message !== undefined) result.push(message)
  }
  return /** @type {typeof messages} */ (result)
}

/** @type {(target: unknown, patch: Patch, value: unknown, depth?: number) => unknown} */
function replace(target, patch, value, depth = 0) {
  const key = patch.path?.[depth]
  if (key === undefined) return patch.op === "set" ? value : Array.isArray(target) ? [...target, value] : `${target}${value}`
  const tree = /** @type {Tree} */ (Array.isArray(target) ? [...target] : { .../** @type {Tree} */ (target) })
  if (patch.op !== "remove" || depth + 1 !== patch.path?.length) tree[key] = replace(tree[key], patch, value, depth + 1)
  else if (Array.isArray(tree)) tree.splice(Number(key), 1)
  else delete tree[key]
  return tree
}
