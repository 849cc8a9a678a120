// What tui.ts draws. The host supplies both modules. There is no JSX, which it does not compile in an installed package.
import { createElement, insert, spread } from "@opentui/solid"
import { createEffect, createSignal, onCleanup } from "solid-js"
import type { TuiContext } from "./opencode.ts"
import { NAME } from "./protocol.ts"

interface Source {
  read(sessionID: string): Promise<string[]>
  subscribe(changed: (sessionID?: string) => void): () => void
}

function element(tag: string, properties: object, ...children: unknown[]): object {
  const node = createElement(tag)
  spread(node, properties, true)
  insert(node, children)
  return node
}

export function panel({ theme }: TuiContext, input: { sessionID: string }, source: Source): unknown {
  const [lines, setLines] = createSignal<string[]>([])
  let asked = 0
  async function refresh(sessionID = input.sessionID) {
    if (sessionID !== input.sessionID) return
    const turn = ++asked
    const answer = await source.read(sessionID).catch(() => [])
    if (turn === asked) setLines(answer)
  }
  createEffect(() => void refresh(input.sessionID))
  onCleanup(source.subscribe(refresh))
  return element("box", { get visible() { return lines().length > 0 } },
    element("text", { fg: theme.text.base }, element("b", {}, "Pruning")),
    element("text", { fg: theme.text.muted }, () => lines().join("\n")))
}

export function showAnswer({ theme, ui, renderer }: TuiContext, text: string): void {
  ui.dialog.show(() => element("box", { paddingLeft: 2, paddingRight: 2, paddingBottom: 1, gap: 1 },
    element("box", { flexDirection: "row", justifyContent: "space-between" },
      element("text", { fg: theme.text.base }, element("b", {}, NAME)),
      element("text", { fg: theme.text.muted }, "↑↓ scroll  esc close")),
    element("scrollbox", { focused: true, maxHeight: renderer.height - 6, contentOptions: { minHeight: 0 } }, element("text", { fg: theme.text.base }, text))))
  ui.dialog.set({ size: "large", centered: true })
}
