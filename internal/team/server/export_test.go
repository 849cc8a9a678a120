package server

// Patterns lists the routes that take a key.
func Patterns() (patterns []string) {
	for _, route := range new(Store).routes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}
