package search

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// A vector is stored twice. Its sketch is the record's row and then one bit for the sign of each number, which is small
// enough to read for every record. Its chunk is where its text starts, a scale, and then a byte for each number.
const headerBytes = 8

const (
	sketchBudget = 600 // sketches whose chunks are read
	nearestKept  = 200
	unrelated    = 0.2 // the cosine up to which two texts have nothing in common
)

func appendSketch(to []byte, row archive.Row, vector []float32) []byte {
	to = binary.LittleEndian.AppendUint64(to, uint64(row))
	for group := range slices.Chunk(vector, 8) {
		var signs byte
		for bit, value := range group {
			if value > 0 {
				signs |= 1 << bit
			}
		}
		to = append(to, signs)
	}
	return to
}

func appendChunk(to []byte, start int, vector []float32) []byte {
	scale := max(f32.MaxAbs(vector), 1e-9) / math.MaxInt8
	to = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(to, uint32(start)), math.Float32bits(scale))
	for _, value := range vector {
		to = append(to, byte(int8(math.Round(float64(value/scale)))))
	}
	return to
}

func cosine(a, b []byte) float64 {
	scale := func(chunk []byte) float64 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(chunk[4:])))
	}
	numbers := func(chunk []byte) []int8 {
		return unsafe.Slice((*int8)(unsafe.Pointer(&chunk[headerBytes])), len(chunk)-headerBytes)
	}
	return scale(a) * scale(b) * float64(i8.DotProduct(numbers(a), numbers(b)))
}

// nearest adds to candidates the records that are nearest in meaning to a query, each by its best chunk. Models differ in
// the range of their cosines, so the nearest scores 1, and the last that is kept 0.
func nearest(s archive.Snapshot, query []float32, candidates map[archive.Row]*candidate) error {
	if query == nil {
		return nil
	}
	rows, err := nearestSketches(s, query)
	if err != nil {
		return err
	}
	var found []*candidate
	wanted := appendChunk(nil, 0, query)
	err = s.Chunks(rows, func(row archive.Row, kind conversation.RecordKind, chunks []byte) {
		c := newCandidate(row, kind)
		for chunk := range slices.Chunk(chunks, len(wanted)) {
			if len(chunk) == len(wanted) && cosine(wanted, chunk) > c.meaning {
				c.meaning, c.nearest = cosine(wanted, chunk), int(binary.LittleEndian.Uint32(chunk))
			}
		}
		found = append(found, c)
	})
	if err != nil || len(found) == 0 {
		return err
	}
	slices.SortFunc(found, func(a, b *candidate) int { return cmp.Compare(b.meaning, a.meaning) })
	floor := unrelated
	if len(found) > nearestKept {
		floor = max(floor, found[nearestKept].meaning-0.01) // so that equal ones are not all lost
	}
	top := found[0].meaning
	for _, c := range found[:min(len(found), nearestKept)] {
		if c.meaning <= floor {
			break
		}
		if candidates[c.row] == nil {
			candidates[c.row] = c
		}
		candidates[c.row].meaning, candidates[c.row].nearest = (c.meaning-floor)/(top-floor), c.nearest
	}
	return nil
}

// nearestSketches gives the rows of the sketches whose signs agree best with the query.
func nearestSketches(s archive.Snapshot, query []float32) ([]archive.Row, error) {
	sums := make([][256]float32, (len(query)+7)/8) // for each byte of a sketch and each value of it
	for i, value := range query {
		for signs := range 256 {
			sums[i/8][signs] += value * float32(signs>>(i%8)&1)
		}
	}
	type scored struct {
		row   archive.Row
		score float32
	}
	var best []scored
	least := float32(math.Inf(-1))
	trim := func() {
		slices.SortFunc(best, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.row, a.row)) })
		if len(best) >= sketchBudget {
			best, least = best[:sketchBudget], best[sketchBudget-1].score
		}
	}
	err := s.Sketches(func(sketches []byte) {
		for size := headerBytes + len(sums); len(sketches) >= size; sketches = sketches[size:] {
			var score float32
			for i, signs := range sketches[headerBytes:size] {
				score += sums[i][signs]
			}
			if score > least {
				if best = append(best, scored{archive.Row(binary.LittleEndian.Uint64(sketches)), score}); len(best) == 2*sketchBudget {
					trim()
				}
			}
		}
	})
	trim()
	rows := make([]archive.Row, len(best))
	for i, b := range best {
		rows[i] = b.row
	}
	return rows, err
}
