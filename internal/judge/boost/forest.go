// Package boost fits and evaluates gradient-boosted trees for a probability.
package boost

import (
	"encoding/binary"
	"io"
	"math"
)

const (
	depth  = 3
	leaves = 1 << depth
	width  = 128
)

// Row holds an item's features. Its length is a power of two, so that masking replaces bounds checks.
type Row [width]float32

// tree is complete and laid out as a heap from index 1, so that walking it takes no branch.
type tree struct {
	Feature [leaves]uint8
	Above   [leaves]float32 // a feature above this goes right
	Leaf    [leaves]float32
}

// Forest is a fitted model.
type Forest struct {
	bias  float32
	trees []tree
}

func (t *tree) leaf(row *Row) int {
	node := 1
	for range depth {
		right := 0
		if row[t.Feature[node%leaves]%width] > t.Above[node%leaves] {
			right = 1
		}
		node = 2*node + right
	}
	return node % leaves
}

// Predict gives the probability for a row.
func (f *Forest) Predict(row *Row) float64 {
	sum := f.bias
	for i := range f.trees {
		t := &f.trees[i]
		sum += t.Leaf[t.leaf(row)]
	}
	return sigmoid(sum)
}

func sigmoid(x float32) float64 { return 1 / (1 + math.Exp(-float64(x))) }

type header struct {
	Bias  float32
	Trees uint32
}

// Write stores the forest, little-endian.
func (f *Forest) Write(w io.Writer) error {
	if err := binary.Write(w, binary.LittleEndian, header{f.bias, uint32(len(f.trees))}); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, f.trees)
}

// Read loads what Write stored.
func (f *Forest) Read(r io.Reader) error {
	var h header
	if err := binary.Read(r, binary.LittleEndian, &h); err != nil {
		return err
	}
	f.bias, f.trees = h.Bias, make([]tree, h.Trees)
	return binary.Read(r, binary.LittleEndian, f.trees)
}
