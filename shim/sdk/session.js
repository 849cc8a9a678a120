/** Gives a session's name, if it is one. Half a character is refused, since two such names would be stored as the same. @param {unknown} session */
export function checkSession(session) {
  if (typeof session !== "string" || !session || /\p{Surrogate}/u.test(session)) throw new TypeError("The session is a well-formed string that names the conversation.")
  return session
}
