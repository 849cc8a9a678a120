// The page's state is in the address's fragment, so that reloading and going back work.

/** @typedef {Partial<Record<"session" | "id" | "rerun" | "q" | "literal" | "here", string>>} Route */

/** @returns {Route} */
export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)))

/** @param {Route} route */
export const parameters = (route) => new URLSearchParams(Object.entries(route).filter(([, value]) => value)).toString()

/** @param {Route} route */
export const link = (route) => `#${parameters(route)}`
