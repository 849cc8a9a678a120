package launch

// inForeground is always so, since a console sends Ctrl+C to all its processes.
func inForeground() bool { return true }
