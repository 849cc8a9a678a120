// Shows the server's notices as toasts.
import { Notices, type TuiContext } from "./opencode.ts"
import { NAME } from "./protocol.ts"

export default {
  id: `${NAME}.tui`,
  setup: (ctx: TuiContext) => ctx.client.rpc(Notices).events.on("notice", ({ data }) => ctx.ui.toast.show({ title: NAME, ...data })),
}
