package bert

import "golang.org/x/sys/cpu"

func vectorKernels() (found []kernel) {
	if cpu.X86.HasAVX512F {
		found = append(found, kernel{8, avx512})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		found = append(found, kernel{4, avx2})
	}
	return found
}

//go:noescape
func avx512(out *row, a *float32, down, across int, in *row, depth int)

//go:noescape
func avx2(out *row, a *float32, down, across int, in *row, depth int)
