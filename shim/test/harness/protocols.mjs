// The two provider protocols: how each holds calls and results, and how each gives a reply.

const blocks = (message, type) => (Array.isArray(message.content) ? message.content.filter((block) => block.type === type) : [])
const textOf = (content) => (Array.isArray(content) ? content.map((block) => block.text ?? "").join("") : (content ?? ""))

export const openai = {
  calls: (message) => (message.tool_calls ?? []).map(({ id, function: call }) => ({ id, name: call.name, input: JSON.parse(call.arguments) })),
  results: (message) => (message.role === "tool" ? [{ id: message.tool_call_id, text: textOf(message.content) }] : []),
  reply(send, { reasoning, signature, text, calls, usage }) {
    const delta = (content, finish = null) => send({ id: "scripted", choices: [{ index: 0, delta: content, finish_reason: finish }] })
    if (signature) delta({ reasoning, reasoning_details: [{ type: "reasoning.text", text: reasoning, signature, format: "anthropic-claude-v1", index: 0 }] })
    else if (reasoning) delta({ reasoning_content: reasoning })
    if (text) delta({ content: text })
    for (const [index, { id, name, input }] of calls.entries())
      delta({ tool_calls: [{ index, id, type: "function", function: { name, arguments: JSON.stringify(input) } }] })
    delta({}, calls.length ? "tool_calls" : "stop")
    const prompt = usage.input + usage.cacheRead
    send({ id: "scripted", choices: [], usage: {
      prompt_tokens: prompt, completion_tokens: usage.output, total_tokens: prompt + usage.output,
      prompt_tokens_details: { cached_tokens: usage.cacheRead },
    } })
    send("[DONE]")
  },
  whole: ({ reasoning, text, calls, usage }) => ({
    choices: [{ index: 0, finish_reason: calls.length ? "tool_calls" : "stop", message: {
      role: "assistant", content: text ?? null, reasoning_content: reasoning,
      tool_calls: calls.map(({ id, name, input }) => ({ id, type: "function", function: { name, arguments: JSON.stringify(input) } })),
    } }],
    usage: { prompt_tokens: usage.input, completion_tokens: usage.output },
  }),
}

export const anthropic = {
  calls: (message) => blocks(message, "tool_use").map(({ id, name, input }) => ({ id, name, input })),
  results: (message) => blocks(message, "tool_result").map((block) => ({ id: block.tool_use_id, text: textOf(block.content) })),
  reply(send, { reasoning, signature = "c2lnbmVk", text, calls, usage }) {
    let index = 0
    const block = (start, ...deltas) => {
      send({ type: "content_block_start", index, content_block: start })
      for (const delta of deltas) send({ type: "content_block_delta", index, delta })
      send({ type: "content_block_stop", index: index++ })
    }
    send({ type: "message_start", message: { id: "scripted", type: "message", role: "assistant", content: [], usage: {
      input_tokens: usage.input, output_tokens: 0,
      cache_read_input_tokens: usage.cacheRead, cache_creation_input_tokens: usage.cacheWrite,
    } } })
    if (reasoning)
      block({ type: "thinking", thinking: "" }, { type: "thinking_delta", thinking: reasoning }, { type: "signature_delta", signature })
    if (text) block({ type: "text", text: "" }, { type: "text_delta", text })
    for (const { id, name, input } of calls)
      block({ type: "tool_use", id, name, input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(input) })
    send({ type: "message_delta", delta: { stop_reason: calls.length ? "tool_use" : "end_turn" }, usage: { output_tokens: usage.output } })
    send({ type: "message_stop" })
  },
  whole: ({ reasoning, signature = "c2lnbmVk", text, calls, usage }) => ({
    id: "scripted", type: "message", role: "assistant", stop_reason: calls.length ? "tool_use" : "end_turn",
    content: [reasoning && { type: "thinking", thinking: reasoning, signature }, text && { type: "text", text }, ...calls.map((call) => ({ type: "tool_use", ...call }))].filter(Boolean),
    usage: { input_tokens: usage.input, output_tokens: usage.output },
  }),
}

/** Throws unless each step's calls are answered, once each, by the messages right after it. */
export function checkPairing(protocol, messages) {
  const open = new Set()
  const requireAnswered = () => {
    if (open.size > 0) throw new Error(`call ${[...open].join(", ")} has no result`)
  }
  for (const message of messages) {
    for (const { id, text } of protocol.results(message)) {
      if (!open.delete(id)) throw new Error(`result ${id} has no call`)
      // OpenCode hides a lost result behind this one.
      if (text.includes("Tool result missing")) throw new Error(`call ${id} has no result`)
    }
    if (message.role !== "tool") requireAnswered()
    for (const { id } of protocol.calls(message)) open.add(id)
  }
  requireAnswered()
}
