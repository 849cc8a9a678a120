// The middleware for Vercel's AI SDK.
//
// It runs recall itself, and shows that to the application as a tool that the provider ran. So the step stays in the
// application's history, and later requests extend the ones that the model has seen.
import { Buffer } from "node:buffer"
import { checkSession } from "./session.js"
/** @import { LanguageModelV4 as Model, LanguageModelV4CallOptions as Params, LanguageModelV4Content as Content } from "@ai-sdk/provider" */
/** @import { LanguageModelV4Message as Message, LanguageModelV4StreamPart as Chunk, LanguageModelV4Usage as Usage } from "@ai-sdk/provider" */
/** @import { LanguageModelV4ToolResultPart as ResultPart } from "@ai-sdk/provider" */

const [FORMAT, TOOL] = /** @type {const} */ (["ai-sdk", "recall"])
const RAN_HERE = { providerExecuted: true, dynamic: true }
// A chat's stored messages have each result right after its call, so a call says when it is in the same step as a recall before it.
const SAME_STEP = { fastOpencodeCompaction: { sameStep: true } }
const MAX_ROUNDS = 10 // for a model that would recall for ever

/** @type {typeof import("./types.js").middleware} */
export function middleware(compaction, { session, model: about }) {
  checkSession(session)

  /** One call of the application's, which takes a further request after each step that only recalls. @param {Model} model @param {Params} params */
  function exchange(model, params) {
    const offered = !params.tools?.some(({ name }) => name === TOOL)
    let [prompt, rounds, recalling] = [params.prompt, 0, false]
    /** @type {Usage | undefined} */
    let total
    return {
      /** @type {<Result>(call: (params: Params) => PromiseLike<Result>) => Promise<Result>} */
      async send(call) {
        const messages = prompt.flatMap((message) => withoutBytes(split(message, model)))
        for (let tries = 1; ; tries++) {
          const request = { model: model.modelId, messages, tools: params.tools }
          const prepared = await compaction.prepare({ session, format: FORMAT, request, model: { provider: model.provider, ...about } })
          try {
            return await call({ ...params, prompt: prepared.messages, tools: prepared.tools })
          } catch (error) {
            if (tries > 1 || !(await compaction.report({ session, format: FORMAT, error })).retry) throw error
          }
        }
      },
      /** @type {<Part extends Content | Chunk>(part: Part) => Part} Keeps the application from running a call of recall. */
      claim(part) {
        if (recalling && part.type === "tool-call") part = { ...part, providerMetadata: { ...part.providerMetadata, ...SAME_STEP } }
        if (!offered || !("toolName" in part) || part.toolName !== TOOL) return part
        recalling ||= part.type === "tool-call"
        return { ...part, ...RAN_HERE, ...(part.type === "tool-call" && { input: JSON.stringify(parsed(part.input)) }) }
      },
      /** Runs a step's recalls, and says whether the model should go on. @param {Content[]} content @param {Usage} usage */
      async finish(content, usage) {
        await compaction.report({ session, format: FORMAT, response: { usage } })
        total = sum(total, usage)
        recalling = false
        const calls = content.filter((part) => part.type === "tool-call")
        const results = await Promise.all(calls.filter(isOurs).map(async ({ toolCallId, input }) => {
          const { text, files } = await compaction.recall(session, input)
          return /** @type {const} */ ({ type: "tool-result", toolCallId, toolName: TOOL, result: files ? { text, files } : text, ...RAN_HERE })
        }))
        prompt = [...prompt, asMessage([...content, ...results])]
        return { results, usage: total, again: results.length > 0 && calls.every((call) => call.providerExecuted) && ++rounds < MAX_ROUNDS }
      },
    }
  }

  return {
    specificationVersion: "v3", // version 4 takes it too
    async wrapGenerate({ model, params }) {
      const { send, claim, finish } = exchange(model, params)
      for (const content = []; ; ) {
        const reply = await send((prepared) => model.doGenerate(prepared))
        let step = reply.content.map(claim)
        if (wantsJSON(params) && step.some(isOurs)) step = step.filter(({ type }) => type !== "text")
        const { results, usage, again } = await finish(step, reply.usage)
        content.push(...step, ...results)
        if (!again) return { ...reply, content, usage }
      }
    },
    async wrapStream({ model, params }) {
      const { send, claim, finish } = exchange(model, params)
      const start = () => send((prepared) => model.doStream(prepared))
      const first = await start()
      let reader = first.stream.getReader()
      let cancelled = false
      async function* received() {
        if (cancelled) await reader.cancel() // this round's request was under way
        for (let next; !(next = await reader.read()).done; ) yield claim(next.value)
      }
      /** @returns {AsyncGenerator<Chunk, void>} */
      async function* chunks() {
        for (let round = 0; ; round++) {
          /** @type {Map<unknown, Content>} */
          const content = new Map()
          let last
          for await (const chunk of wantsJSON(params) ? withoutNarration(received()) : received()) {
            if (chunk.type === "finish") last = chunk
            else if (round === 0 || chunk.type !== "stream-start") yield collect(content, chunk, round)
          }
          if (!last || cancelled) return
          const { results, usage, again } = await finish([...content.values()], last.usage)
          yield* results
          if (!again) return yield { ...last, usage }
          try {
            reader = (await start()).stream.getReader()
          } catch (error) {
            yield { type: "error", error }
            return yield { ...last, usage, finishReason: { unified: "error", raw: undefined } }
          }
        }
      }
      const source = chunks()
      const stream = new ReadableStream({
        pull: (controller) => source.next().then(({ done, value }) => (done ? controller.close() : controller.enqueue(value))),
        cancel(reason) {
          cancelled = true
          return reader.cancel(reason)
        },
      })
      return { ...first, stream }
    },
  }
}

/** The AI SDK parses all the text of a reply as one value, so words that lead into a recall must be left out. @param {Params} params */
const wantsJSON = (params) => params.responseFormat?.type === "json"

/** Holds a step's text back unless it starts as JSON does, and drops it if the step recalls. @param {AsyncIterable<Chunk>} chunks */
async function* withoutNarration(chunks) {
  const held = []
  let [text, flowing, recalls] = ["", false, false]
  for await (const chunk of chunks) {
    recalls ||= chunk.type === "tool-call" && isOurs(chunk)
    if (flowing || !chunk.type.startsWith("text-")) yield chunk
    else held.push(chunk)
    if (!flowing && chunk.type === "text-delta" && (flowing = /^\s*[{[]/.test((text += chunk.delta)))) yield* held.splice(0)
  }
  if (!recalls) yield* held
}

/** Adds a chunk to its step's content, and gives it with an id that no other round has. @param {Map<unknown, Content>} content @param {Chunk} chunk @param {number} round */
function collect(content, chunk, round) {
  const [type] = chunk.type.split(/-(?:start|delta|end)$/)
  if ((type === "text" || type === "reasoning") && "id" in chunk && chunk.type !== "response-metadata") {
    const key = `${type} ${chunk.id}`
    const { text = "", providerMetadata } = Object(content.get(key))
    content.set(key, { type, text: text + ("delta" in chunk ? chunk.delta : ""), providerMetadata: chunk.providerMetadata ?? providerMetadata })
    return round === 0 ? chunk : { ...chunk, id: `${chunk.id}-${round}` }
  }
  if (chunk.type === "tool-call" || chunk.type === "tool-result" || chunk.type === "file" || chunk.type === "reasoning-file" || chunk.type === "custom") content.set(chunk, chunk)
  return chunk
}

/** The message that the AI SDK will make of a reply. @param {Content[]} content */
function asMessage(content) {
  const parts = content.flatMap((/** @type {Record<string, unknown>} */ { providerMetadata: providerOptions, result, isError, ...part }) => {
    if (part.type === "source" || (part.type === "text" && !part.text && !providerOptions)) return []
    if (part.type === "tool-call") part.input = parsed(String(part.input))
    if (part.type === "tool-result") part.output = { type: isError ? "error-json" : typeof result === "string" ? "text" : "json", value: result }
    return [{ ...part, providerOptions }]
  })
  return /** @type {Message} */ ({ role: "assistant", content: parts })
}

/** @param {object} part */
const isOurs = (part) => "toolName" in part && part.toolName === TOOL && (!("input" in part) || ("providerExecuted" in part && part.providerExecuted === true))

/** Turns a reply with recalls in it back into the steps that the model took. @param {Message} message @param {Model} model @returns {Message[]} */
function split(message, model) {
  if (message.role !== "assistant" || !message.content.some(isOurs)) return [message]
  /** @type {{ written: typeof message.content, results: ResultPart[] }[]} */
  const steps = []
  for (const part of message.content) {
    let step = steps.at(-1)
    // The application's results follow the whole reply, so no step can end after one of its calls.
    const waits = step?.written.some((other) => other.type === "tool-call" && other.toolName !== TOOL && !other.providerExecuted)
    const joins = part.type === "tool-result" || part.providerOptions?.fastOpencodeCompaction?.sameStep
    if (!step || (step.results.length > 0 && !waits && !joins)) steps.push((step = { written: [], results: [] }))
    if (!isOurs(part)) step.written.push(part)
    else if (part.type === "tool-result") step.results.push(withFiles(part, model))
    else if (part.type === "tool-call") step.written.push({ ...part, providerExecuted: undefined })
  }
  /** @type {Message[]} */
  const messages = steps.flatMap(({ written, results }) => [{ role: "assistant", content: written }, { role: "tool", content: results }])
  const filled = messages.filter(({ content }) => content.length > 0)
  return filled.map((own, index) => (index === filled.length - 1 ? { ...own, providerOptions: message.providerOptions } : own))
}

/** A provider's result can only be JSON, so recalled files become content here. @param {ResultPart} part @param {Model} model @returns {ResultPart} */
function withFiles(part, model) {
  if (part.output.type !== "json") return part
  const { text, files = [] } = Object(part.output.value)
  const items = files.map((/** @type {{ mime: string, uri: string }} */ { mime: mediaType, uri }) => {
    if (!uri.startsWith("data:")) return { type: "text", text: uri }
    const data = uri.slice(uri.indexOf(",") + 1)
    if (model.specificationVersion === "v4") return { type: "file", mediaType, data: { type: "data", data } }
    return { type: mediaType.startsWith("image/") ? "image-data" : "file-data", mediaType, data }
  })
  return { ...part, output: { type: "content", value: [{ type: "text", text }, ...items] } }
}

/** @type {WeakMap<Uint8Array, string>} */
const encoded = new WeakMap()

/** @type {<Value>(value: Value) => Value} Gives files in base 64, which every provider takes as it does bytes. */
function withoutBytes(value) {
  if (value instanceof Uint8Array) {
    if (!encoded.has(value)) encoded.set(value, Buffer.from(value.buffer, value.byteOffset, value.length).toString("base64"))
    return /** @type {never} */ (encoded.get(value))
  }
  if (Array.isArray(value)) return /** @type {never} */ (value.map(withoutBytes))
  for (const key of ["content", "data", "output", "value"]) {
    const item = Object(value)[key]
    if (item && typeof item === "object") return { ...value, [key]: withoutBytes(item) }
  }
  return value
}

/** @param {string} input */
function parsed(input) {
  try {
    return JSON.parse(input)
  } catch {
    return {} // as the AI SDK does; recall then says what it needs
  }
}

/** @param {Usage | undefined} a @param {Usage} b @returns {Usage} */
function sum(a, b) {
  /** @type {<Counts extends Record<string, number | undefined>>(x: Counts, y: Counts) => Counts} */
  const add = (x, y) => ({ ...x, ...Object.fromEntries(Object.entries(y).flatMap(([key, count]) => (count === undefined ? [] : [[key, count + (x[key] ?? 0)]]))) })
  return a ? { inputTokens: add(a.inputTokens, b.inputTokens), outputTokens: add(a.outputTokens, b.outputTokens) } : b
}
