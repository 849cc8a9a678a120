package bert

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tphakala/simd/f32"
)

// lanes is how many tokens are worked on side by side. With tokens across the vector registers, weights need no repacking.
const lanes = 16

// row is one feature of that many tokens.
type row = [lanes]float32

// matrix holds the features of tokens in panels, each of which has a row for every feature.
type matrix struct {
	rows   []row
	height int
}

func panelsFor(tokens int) int { return (tokens + lanes - 1) / lanes }

func flat(rows []row) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(rows))), len(rows)*lanes)
}

func (m *matrix) reset(panels, height int) {
	m.rows, m.height = slices.Grow(m.rows[:0], panels*height)[:panels*height], height
	clear(m.rows)
}

func (m matrix) panel(i int) []row { return m.rows[i*m.height:][:m.height] }

// project sets m to a dense layer's output.
func (m matrix) project(dense weights, in matrix) {
	const block = 48 // rows of weights that stay in the cache while every panel passes
	for first := 0; first < m.height; first += block {
		for p := range len(m.rows) / m.height {
			out := m.panel(p)[first:][:block]
			for i, bias := range dense.bias[first:][:block] {
				out[i] = row{bias, bias, bias, bias, bias, bias, bias, bias, bias, bias, bias, bias, bias, bias, bias, bias}
			}
			multiply(out, dense.weight[first*in.height:], in.height, 1, in.panel(p))
		}
	}
}

// A kernel adds a[i*down+k*across] * in[k] to out[i], for each k below depth and each i below its number of rows.
type kernel struct {
	rows int
	run  func(out *row, a *float32, down, across int, in *row, depth int)
}

// kernels are those that the processor can run, the fastest first.
var kernels = append(vectorKernels(), kernel{1, portable})

// multiply adds the product of a and in to out, whose length is a multiple of 8. Nearly all of the time goes here.
func multiply(out []row, a []float32, down, across int, in []row) {
	_ = a[(len(out)-1)*down+(len(in)-1)*across] // the kernels check no bounds
	for i, fastest := 0, kernels[0]; i < len(out); i += fastest.rows {
		fastest.run(&out[i], &a[i*down], down, across, &in[0], len(in))
	}
}

func portable(out *row, a *float32, _, across int, in *row, depth int) {
	factors, rows := unsafe.Slice(a, (depth-1)*across+1), unsafe.Slice(in, depth)
	for k := range rows {
		f32.AddScaled(out[:], factors[k*across], rows[k][:])
	}
}

// normalize is layer normalization, of each token.
func (m matrix) normalize(norm weights) {
	const epsilon = 1e-12
	for panel := range slices.Chunk(m.rows, m.height) {
		for lane := range lanes {
			var sum, squares float32
			for i := range panel {
				sum, squares = sum+panel[i][lane], squares+panel[i][lane]*panel[i][lane]
			}
			mean := sum / float32(m.height)
			scale := float32(1 / math.Sqrt(float64(max(0, squares/float32(m.height)-mean*mean))+epsilon))
			for i := range panel {
				panel[i][lane] = (panel[i][lane]-mean)*scale*norm.weight[i] + norm.bias[i]
			}
		}
	}
}

// exponentiate is the first half of a softmax down each lane, of the first count scores times scale. It gives each lane's sum.
// Scores are taken relative to the first, since finding the highest costs as much as all the rest.
func exponentiate(scores []row, count int, scale float32) row {
	const negligible, safe = -40, 80 // past which numbers turn subnormal and slow, or overflow
	first, sums := [1]row{scores[0]}, [8]row{}
	multiply(scores, []float32{-1}, 0, 0, first[:])
	all := flat(scores[:count])
	f32.Scale(all, all, scale)
	f32.Clamp(all, all, negligible, safe)
	f32.ExpInPlace(all)
	multiply(sums[:], []float32{1}, 0, 0, scores[:count])
	return sums[0]
}

// gelu is the usual approximation by tanh, written as x * sigmoid(ax + bx³).
func gelu(values, scratch []float32) {
	const a, b, saturated = 1.5957691, 0.0713548, 40
	for x := range slices.Chunk(values, len(scratch)) {
		gate := scratch[:len(x)]
		f32.Mul(gate, x, x)
		f32.Affine(gate, gate, b, a)
		f32.Mul(gate, gate, x)
		f32.Clamp(gate, gate, -saturated, saturated)
		f32.SigmoidInPlace(gate)
		f32.Mul(x, x, gate)
	}
}
