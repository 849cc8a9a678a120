// A scripted decision endpoint.
import { sendJSON, serveJSON } from "./loopback.mjs"

/**
 * Starts the endpoint; `requests` collects { path, headers, text, body }.
 * `score(name, request)` answers one question. `intercept(request)` may wait, and may
 * return { status, headers, body } to be sent instead of the answers.
 */
export async function startEndpoint(t, { score = () => 0.1, intercept = () => undefined } = {}) {
  const requests = []
  const origin = await serveJSON(t, async (request, response) => {
    requests.push(request)
    const answer = () => ({
      model: request.body.model,
      answers: Object.fromEntries(Object.keys(request.body.questions).map((name) => [name, { type: "noul", noul: score(name, request) }])),
      usage: { input_tokens: Math.ceil(request.text.length / 4), output_tokens: 0 },
    })
    sendJSON(response, (await intercept(request)) ?? { body: answer() })
  })
  return { url: `${origin}/v1/systemone`, requests }
}
