package boost

import (
	"math"
	"math/rand/v2"
	"slices"
)

const bins = 32

// Example is a row with a label from 0 to 1.
type Example struct {
	Row           Row
	Label, Weight float32
	Group         int // examples of one group are not independent
}

// Params control a fit.
type Params struct {
	Features int // how many of a row's first values to use
	Trees    int
	Rate     float64
	Ridge    float64 // pulls leaves with little evidence towards zero
	Sampled  float64 // the share of features that each tree may use
}

// fitter holds the examples by column, with each value as the number of its bin.
type fitter struct {
	Params
	edges   [][]float32
	columns [][]uint8
	slopes  []slope
}

// slope is the gradient and the curvature of the loss.
type slope struct{ g, h float64 }

// Fit minimises the logistic loss. The same examples always give the same forest.
func Fit(examples []*Example, params Params) Forest {
	f := fitter{Params: params, slopes: make([]slope, len(examples))}
	f.bin(examples)
	var positive, total float64
	for i := range examples {
		positive += float64(examples[i].Label * examples[i].Weight)
		total += float64(examples[i].Weight)
	}
	forest := Forest{bias: float32(math.Log((positive + 1) / (total - positive + 1)))}
	scores := slices.Repeat([]float32{forest.bias}, len(examples))
	nodes := make([]uint8, len(examples))
	random := rand.New(rand.NewPCG(1, 1))
	for range params.Trees {
		// A tree's splits are chosen on half of the groups, and its leaves fitted on all. A split that only memorises one
		// group then has little effect.
		var shaping []int32
		chosen := random.Uint64()
		for i := range examples {
			if chosen>>(examples[i].Group%64)&1 == 1 {
				shaping = append(shaping, int32(i))
			}
			p, weight := sigmoid(scores[i]), float64(examples[i].Weight)
			f.slopes[i], nodes[i] = slope{weight * (p - float64(examples[i].Label)), weight * p * (1 - p)}, 1
		}
		t := f.grow(nodes, shaping, random.Perm(f.Features)[:int(math.Ceil(f.Sampled*float64(f.Features)))])
		for i, node := range nodes {
			scores[i] += t.Leaf[node%leaves]
		}
		forest.trees = append(forest.trees, t)
	}
	return forest
}

// bin cuts each feature at its quantiles, half of them taken among the rare positive examples.
func (f *fitter) bin(examples []*Example) {
	for feature := range f.Features {
		var all, positive, edges []float32
		for i := range examples {
			value := examples[i].Row[feature]
			if i%8 == 0 {
				all = append(all, value)
			}
			if examples[i].Label > 0 {
				positive = append(positive, value)
			}
		}
		for _, values := range [][]float32{all, positive} {
			slices.Sort(values)
			for q := 0; q < bins/2-1 && len(values) > 0; q++ {
				edges = append(edges, values[len(values)*(2*q+1)/(bins-2)])
			}
		}
		slices.Sort(edges)
		edges = slices.Compact(edges)
		column := make([]uint8, len(examples))
		for i := range examples {
			bin, _ := slices.BinarySearch(edges, examples[i].Row[feature])
			column[i] = uint8(bin)
		}
		f.edges, f.columns = append(f.edges, edges), append(f.columns, column)
	}
}

// grow splits a level at a time, and leaves each example's leaf in nodes.
func (f *fitter) grow(nodes []uint8, shaping []int32, features []int) tree {
	var t tree
	var cuts [leaves]uint8
	for first := 1; first < leaves; first *= 2 {
		var gains [leaves]float64
		for node := first; node < 2*first; node++ {
			t.Above[node], cuts[node] = math.MaxFloat32, bins
		}
		for _, feature := range features {
			var histograms [leaves][bins]slope
			for _, i := range shaping {
				bin := f.columns[feature][i]
				cell := &histograms[nodes[i]%leaves][bin%bins]
				cell.g, cell.h = cell.g+f.slopes[i].g, cell.h+f.slopes[i].h
			}
			for node := first; node < 2*first; node++ {
				if cut, gain := f.bestCut(histograms[node][:len(f.edges[feature])+1]); gain > gains[node] {
					gains[node], cuts[node] = gain, uint8(cut)
					t.Feature[node], t.Above[node] = uint8(feature), f.edges[feature][cut]
				}
			}
		}
		for i, node := range nodes {
			if nodes[i] = 2 * node; f.columns[t.Feature[node]][i] > cuts[node] {
				nodes[i]++
			}
		}
	}
	var sums [leaves]slope
	for i, node := range nodes {
		sum := &sums[node%leaves]
		sum.g, sum.h = sum.g+f.slopes[i].g, sum.h+f.slopes[i].h
	}
	for leaf, sum := range sums {
		t.Leaf[leaf] = float32(f.Rate * max(-3, min(3, -sum.g/(sum.h+f.Ridge))))
	}
	return t
}

func (f *fitter) bestCut(histogram []slope) (cut int, gain float64) {
	score := func(s slope) float64 { return s.g * s.g / (s.h + f.Ridge) }
	var all, left slope
	for _, s := range histogram {
		all.g, all.h = all.g+s.g, all.h+s.h
	}
	for bin, s := range histogram[:len(histogram)-1] {
		left.g, left.h = left.g+s.g, left.h+s.h
		if g := score(left) + score(slope{all.g - left.g, all.h - left.h}) - score(all); g > gain {
			cut, gain = bin, g
		}
	}
	return cut, gain
}
