const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 })
const wholeFormat = new Intl.NumberFormat("en")
const percentFormat = new Intl.NumberFormat("en", { style: "percent", minimumFractionDigits: 1 })
const dollarFormat = new Intl.NumberFormat("en", { style: "currency", currency: "USD", signDisplay: "negative" })
const timeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" })

/** @param {number} number */
export const compact = (number) => compactFormat.format(number).replace("K", "k")

/** @param {number} number */
export const whole = (number) => wholeFormat.format(number)

/** @param {number} share */
export const percent = (share) => percentFormat.format(share)

/** @param {number} amount */
export const dollars = (amount) => dollarFormat.format(amount)

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`

/** @param {number | string | undefined} at */
export const time = (at) => (at ? timeFormat.format(new Date(at)) : "")

/** @param {(string | false | undefined)[]} facts */
export const line = (...facts) => facts.filter(Boolean).join(" · ")

export const ACTIONS = { keep: "Kept", truncate: "Truncated", drop: "Dropped" }

/** @type {Record<string, string>} */
const TRIGGERS = {
  cold: "the cache was cold anyway",
  saving: "it repaid the cache write",
  window: "the window was nearly full",
  manual: "you asked for it",
  answers: "the endpoint answered",
  pin: "you pinned it",
  undo: "you undid a prune",
}

/** Whether the request changed to have text back. @param {string} trigger */
export const restores = (trigger) => trigger === "pin" || trigger === "undo"

/** @param {string} trigger */
export const reason = (trigger) => TRIGGERS[trigger] ?? trigger
