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
	"fast-opencode-compaction/internal/embedding"
)

// A vector is stored twice. Its sketch is the record's row and then one bit for the sign of each number, which is small
// enough to read for every record. Its chunk is where its text starts, a scale, and then a byte for each number.
const headerBytes = 8

const (
	sketchBudget = 600 // sketches whose chunks are read
	nearestKept  = 200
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

// chunkVectors gives the numbers of each of a record's chunks. Only one count of chunks fits both sizes.
func chunkVectors(sketch, chunks []byte) (vectors [][]byte) {
	for count := 1; count*headerBytes < len(chunks); count++ {
		if size := len(chunks) / count; size*count == len(chunks) && count*(headerBytes+(size-headerBytes+7)/8) == len(sketch) {
			for chunk := range slices.Chunk(chunks, size) {
				vectors = append(vectors, chunk[headerBytes:])
			}
			break
		}
	}
	return vectors
}

// similarity is the mean of two cosines: with a record's nearest chunk, and with the record as a whole. By the first alone a
// long text would be near to any query. It also gives where that chunk starts.
func similarity(query []float32, chunks []byte, scratch [2][]float32) (_ float64, start int) {
	vector, sum := scratch[0], scratch[1]
	clear(sum)
	best := float32(-1)
	for size := headerBytes + len(query); len(chunks) >= size; chunks = chunks[size:] {
		numbers := unsafe.Slice((*int8)(unsafe.Pointer(&chunks[headerBytes])), len(query))
		i8.Dequantize(vector, numbers, math.Float32frombits(binary.LittleEndian.Uint32(chunks[4:])), 0)
		f32.Add(sum, sum, vector)
		if cosine := f32.DotProduct(query, vector); cosine > best {
			best, start = cosine, int(binary.LittleEndian.Uint32(chunks))
		}
	}
	f32.Normalize(sum, sum)
	return float64(best+f32.DotProduct(query, sum)) / 2, start
}

// nearest gives the records that are nearest in meaning to a query. Models differ in the range of their cosines, so the
// nearest scores 1, and the first that is not kept 0.
func nearest(s archive.Snapshot, query []float32) (found []*candidate, _ error) {
	rows, err := nearestSketches(s, query)
	if err != nil {
		return nil, err
	}
	scratch := [2][]float32{make([]float32, len(query)), make([]float32, len(query))}
	err = s.Chunks(rows, func(row archive.Row, kind conversation.RecordKind, chunks []byte) {
		if len(chunks)%(headerBytes+len(query)) != 0 { // an endpoint now serves another model under the same name
			return
		}
		c := newCandidate(row, kind)
		if c.meaning, c.nearest = similarity(query, chunks, scratch); c.meaning > embedding.Unrelated {
			found = append(found, c)
		}
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	slices.SortFunc(found, func(a, b *candidate) int { return cmp.Or(cmp.Compare(b.meaning, a.meaning), cmp.Compare(b.row, a.row)) })
	top, floor := found[0].meaning, embedding.Unrelated
	if len(found) > nearestKept {
		found, floor = found[:nearestKept], found[nearestKept].meaning-0.01 // so that equal ones still count
	}
	for _, c := range found {
		c.meaning = (c.meaning - floor) / (top - floor)
	}
	return found, nil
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
