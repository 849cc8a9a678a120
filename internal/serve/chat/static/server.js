export const GONE = "The chat has stopped. Start it again and open the address that it prints; your history is stored."

/** @param {string} path @param {RequestInit} [options] */
async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => Promise.reject(new Error(GONE)))
  if (!response.ok) throw new Error(response.status === 403 ? GONE : sentence(await response.text()), { cause: response.status })
  return response.json()
}

/** @param {string} text */
export const sentence = (text) => text.trim().replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1))

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error))

/** @param {number} seq @returns {Promise<Turn[]>} */
export const turnsBefore = (seq) => request(`turns?before=${seq}`)

/** @param {string} id @returns {Promise<SentView | undefined>} */
export const sentView = (id) => request(`turns/${id}/view`).catch((error) => (error.cause === 404 ? undefined : Promise.reject(error)))

/** @param {string} id @returns {Promise<Opened>} */
export const open = (id) => request(`records/${id}`)

/** @param {string} id @param {string} text */
export const send = (id, text) => request(`turns/${id}`, { method: "POST", body: text })

/** @param {string} id @param {"stop" | "retry"} action */
export const act = (id, action) => request(`turns/${id}/${action}`, { method: "POST" })

/**
 * Follows the conversation while the page is in sight, since a browser has only six connections for all its tabs.
 * @param {(update: Update) => void} updated @param {() => void} lost
 */
export function follow(updated, lost) {
  /** @type {EventSource | undefined} */
  let events
  const connect = () => {
    events?.close()
    if (events && document.hidden) return
    events = new EventSource("api/events")
    events.addEventListener("message", ({ data }) => updated(JSON.parse(data)))
    events.addEventListener("error", lost)
  }
  document.addEventListener("visibilitychange", connect)
  connect()
}
