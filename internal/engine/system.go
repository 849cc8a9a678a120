package engine

// settleSystem reconciles the conversation's own system text with what the host last sent. They differ when a reply came too
// late, or when the stored state has been lost or forgotten.
func (e *Engine) settleSystem(sent *string) {
	switch checkpoint, _ := e.conv.Checkpoint(); {
	case e.Options.DryRun:
		e.state.System = ""
	case sent == nil || *sent == e.state.System || e.conv.IsNew():
	case *sent != "" || len(e.conv.Steps) <= 1 && checkpoint < 0: // it has never had any other
		e.state.System = *sent
	default: // one request went without it
		e.state.Invalid = true
	}
}
