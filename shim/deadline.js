// Deadlines that count only the time in which this process could have read a reply.
//
// After a long synchronous call or a laptop's sleep, timers fire before pipes are read. A plain one would then blame the sidecar.

const TICK_MS = 250

/**
 * Calls `expire` once the time is up, and keeps the process alive until then. Gives the function that calls it off.
 * @param {() => number} allowed in milliseconds; it is asked again at each tick @param {() => void} expire
 */
export function deadline(allowed, expire) {
  let [spent, last] = [0, performance.now()]
  let timer = setTimeout(tick, Math.min(allowed(), TICK_MS))
  function tick() {
    const now = performance.now()
    spent += Math.min(now - last, 2 * TICK_MS)
    last = now
    const left = allowed() - spent
    if (left > 0) timer = setTimeout(tick, Math.min(left, TICK_MS))
    else expire()
  }
  return () => clearTimeout(timer)
}

/**
 * Gives undefined if the promise takes longer.
 * @type {<Result>(ms: number, promise: Promise<Result> | undefined) => Promise<Result | undefined>}
 */
export function within(ms, promise) {
  return new Promise((resolve, reject) => {
    Promise.resolve(promise).then(resolve, reject).finally(deadline(() => ms, () => resolve(undefined)))
  })
}
