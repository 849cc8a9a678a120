package bert

func vectorKernels() []kernel { return []kernel{{4, neon}} }

//go:noescape
func neon(out *row, a *float32, down, across int, in *row, depth int)
