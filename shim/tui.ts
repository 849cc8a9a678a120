// OpenCode's terminal interface: the server's notices as toasts, long answers in a dialog, and the panel in the sidebar.
import { Channel, type TuiContext } from "./opencode.ts"
import { NAME } from "./protocol.ts"

const TOAST_LINES = 3
const TOAST_LENGTH = 300

export default { id: `${NAME}.tui`, setup }

async function setup(ctx: TuiContext): Promise<() => void> {
  const server = ctx.client.rpc(Channel)
  const views = await import("./views.ts").catch(() => undefined) // toasts must work in a host that draws differently
  const listeners = new Set<(sessionID?: string) => void>()
  const changed = (sessionID?: string) => listeners.forEach((listener) => listener(sessionID))

  const stops = [
    server.events.on("notice", ({ data: { sessionID, ...toast } }) => {
      changed(sessionID)
      const long = toast.message.length > TOAST_LENGTH || toast.message.split("\n").length > TOAST_LINES
      if (!views || !sessionID || !long) ctx.ui.toast.show({ title: NAME, ...toast })
      else if (ctx.ui.router.current().sessionID === sessionID) views.showAnswer(ctx, toast.message) // other terminals hear it too
    }),
    views && ctx.data.on("session.step.ended", ({ data }) => changed(data.sessionID)),
    views && ctx.ui.slot({
      append: "sidebar.content",
      render: (input) => views.panel(ctx, input, {
        read: async (sessionID) => (await server.panel({ sessionID }, { location: ctx.data.session.get(sessionID)?.location })).lines,
        subscribe: (listener) => (listeners.add(listener), () => listeners.delete(listener)),
      }),
    }),
  ]
  return () => stops.forEach((stop) => stop?.())
}
