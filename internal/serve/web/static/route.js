// The page's state is in the address's fragment, so that reloading and going back work.

/** @typedef {Partial<Record<"session" | "id" | "q" | "literal" | "here" | "show" | "view", string>> & { seq?: string | number }} Route */

/** @returns {Route} */
export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)))

/** @param {Route} route */
export const parameters = (route) => new URLSearchParams(Object.entries(route).flatMap(([name, value]) => (value ? [[name, String(value)]] : []))).toString()

/** @param {Route} route */
export const link = (route) => `#${parameters(route)}`
