import { once } from "node:events"
import { createServer } from "node:http"

/**
 * Serves JSON posts on loopback until the test ends, and resolves to the origin.
 * `handle` gets ({ path, headers, text, body }, response). If it throws, the test fails.
 */
export async function serveJSON(t, handle) {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(404).end()
    const chunks = await request.toArray().catch(() => undefined)
    if (!chunks) return // the client gave up
    const text = Buffer.concat(chunks).toString()
    try {
      await handle({ path: request.url, headers: request.headers, text, body: JSON.parse(text) }, response)
    } catch (error) {
      sendJSON(response, { status: 400, body: { error: { message: String(error) } } })
      throw error
    }
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  t.after(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

export function sendJSON(response, { status = 200, headers, body = {} }) {
  response.writeHead(status, { "content-type": "application/json", ...headers })
  response.end(typeof body === "string" ? body : JSON.stringify(body))
}
