package bert

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryKernelMultiplies(t *testing.T) {
	all := kernels
	defer func() { kernels = all }()
	random := rand.New(rand.NewPCG(1, 2))
	fill := func(values []float32) {
		for i := range values {
			values[i] = random.Float32() - 0.5
		}
	}
	for i := range all {
		kernels = all[i:]
		for _, shape := range []struct{ height, depth, down, across int }{{8, 1, 1, 1}, {48, 384, 384, 1}, {16, 32, 1, 16}, {32, 7, 16, 1}} {
			out, in := make([]row, shape.height+1), make([]row, shape.depth)
			a := make([]float32, (shape.height-1)*shape.down+(shape.depth-1)*shape.across+1)
			fill(flat(out))
			fill(flat(in))
			fill(a)
			want := slices.Clone(out) // whose last row must stay
			for i := range shape.height {
				for k := range in {
					for lane := range lanes {
						want[i][lane] += a[i*shape.down+k*shape.across] * in[k][lane]
					}
				}
			}
			multiply(out[:shape.height], a, shape.down, shape.across, in)
			require.InDeltaSlice(t, flat(want), flat(out), 1e-4, "kernel %d, %+v", i, shape)
		}
	}
}
