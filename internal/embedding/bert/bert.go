// Package bert runs a sentence encoder of the BERT family on one core.
//
// The pure-Go runtimes copy and compile a model before its first answer, which takes longer than a search from the command
// line may. Here the weights are used where they lie in a mapped file, so opening one costs next to nothing.
package bert

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"github.com/tidwall/gjson"
	"github.com/tphakala/simd/f32"
)

// The files of a model, as Hugging Face names them.
const (
	WeightsFile    = "model.safetensors"
	VocabularyFile = "vocab.txt"
)

// The shape that the MiniLM models share. They differ in their number of layers.
const (
	Width     = 384
	heads     = 12
	headWidth = Width / heads
	inner     = 4 * Width
	maxTokens = 256 // what they were trained on; the rest of a text is ignored
)

// Model is safe for concurrent use until it is closed.
type Model struct {
	file                    mmap.MMap
	vocabulary              vocabulary
	words, positions, types []float32
	norm                    weights
	layers                  []layer
}

type weights struct{ weight, bias []float32 }

type layer struct{ query, key, value, merge, mergeNorm, expand, reduce, reduceNorm weights }

// Open maps the model in a folder.
func Open(dir string) (*Model, error) {
	tokens, err := os.ReadFile(filepath.Join(dir, VocabularyFile))
	if err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(dir, WeightsFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m := &Model{vocabulary: parseVocabulary(string(tokens))}
	if m.file, err = mmap.Map(file, mmap.RDONLY, 0); err == nil {
		if err = m.findWeights(); err != nil {
			m.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return m, nil
}

// Close releases the model's memory.
func (m *Model) Close() { _ = m.file.Unmap() }

// findWeights reads a safetensors file: the length of a JSON header, the header, and the tensors that it locates.
func (m *Model) findWeights() (err error) {
	if len(m.file) < 8 || binary.LittleEndian.Uint64(m.file) > uint64(len(m.file)-8) {
		return errors.New("not a safetensors file")
	}
	size := 8 + binary.LittleEndian.Uint64(m.file)
	header, data := gjson.ParseBytes(m.file[8:size]).Map(), m.file[size:]
	tensor := func(name string, count int) []float32 {
		start := header[name].Get("data_offsets.0").Int()
		if header[name].Get("dtype").Str != "F32" || start < 0 || start > int64(len(data)-4*count) || header[name].Get("data_offsets.1").Int()-start < int64(4*count) {
			err = fmt.Errorf("the tensor %s is missing or cut short", name)
			return nil
		}
		return unsafe.Slice((*float32)(unsafe.Pointer(&data[start])), count)
	}
	pair := func(name string, outputs, inputs int) weights {
		return weights{tensor(name+".weight", outputs*inputs), tensor(name+".bias", outputs)}
	}
	m.words = tensor("embeddings.word_embeddings.weight", m.vocabulary.size*Width)
	m.positions = tensor("embeddings.position_embeddings.weight", maxTokens*Width)
	m.types = tensor("embeddings.token_type_embeddings.weight", Width)
	m.norm = pair("embeddings.LayerNorm", Width, 1)
	for {
		name := fmt.Sprintf("encoder.layer.%d.", len(m.layers))
		if !header[name+"output.dense.bias"].Exists() {
			return err
		}
		m.layers = append(m.layers, layer{
			query: pair(name+"attention.self.query", Width, Width), key: pair(name+"attention.self.key", Width, Width),
			value: pair(name+"attention.self.value", Width, Width), merge: pair(name+"attention.output.dense", Width, Width),
			expand: pair(name+"intermediate.dense", inner, Width), reduce: pair(name+"output.dense", Width, inner),
			mergeNorm: pair(name+"attention.output.LayerNorm", Width, 1), reduceNorm: pair(name+"output.LayerNorm", Width, 1),
		})
	}
}

// Embed gives each text's vector, of length 1: the mean of its tokens' last states.
func (m *Model) Embed(ctx context.Context, texts []string) (vectors [][]float32, _ error) {
	var b batch
	for _, text := range texts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		tokens := m.vocabulary.tokenize(text)
		if b.panels+panelsFor(len(tokens)) > maxTokens/lanes {
			vectors = append(vectors, b.run(m)...)
		}
		b.texts, b.panels = append(b.texts, sequence{tokens, b.panels}), b.panels+panelsFor(len(tokens))
	}
	return append(vectors, b.run(m)...), nil
}

// batch is texts that go through the layers together, so that the weights are read from memory once for all of them.
type batch struct {
	texts  []sequence
	panels int

	state, query, key, value, mixed, hidden, scratch matrix // kept for the next batch
}

type sequence struct {
	tokens []int
	first  int // panel
}

func (b *batch) run(m *Model) (vectors [][]float32) {
	for _, x := range []*matrix{&b.state, &b.query, &b.key, &b.value, &b.mixed} {
		x.reset(b.panels, Width)
	}
	b.hidden.reset(b.panels, inner)
	b.scratch.reset(1, maxTokens)
	for _, text := range b.texts {
		for at, token := range text.tokens {
			for i, panel := 0, b.state.panel(text.first+at/lanes); i < Width; i++ {
				panel[i][at%lanes] = m.words[token*Width+i] + m.positions[at*Width+i] + m.types[i]
			}
		}
	}
	b.state.normalize(m.norm)
	for _, l := range m.layers {
		b.query.project(l.query, b.state)
		b.key.project(l.key, b.state)
		b.value.project(l.value, b.state)
		clear(b.mixed.rows)
		for _, text := range b.texts {
			b.attend(text)
		}
		b.addAndNormalize(l.merge, b.mixed, l.mergeNorm)
		b.hidden.project(l.expand, b.state)
		gelu(flat(b.hidden.rows), flat(b.scratch.rows))
		b.addAndNormalize(l.reduce, b.hidden, l.reduceNorm)
	}
	for _, text := range b.texts {
		vector := make([]float32, Width)
		for at := range text.tokens {
			for i, panel := 0, b.state.panel(text.first+at/lanes); i < Width; i++ {
				vector[i] += panel[i][at%lanes]
			}
		}
		f32.Normalize(vector, vector)
		vectors = append(vectors, vector)
	}
	b.texts, b.panels = nil, 0
	return vectors
}

func (b *batch) addAndNormalize(dense weights, in matrix, norm weights) {
	b.query.project(dense, in) // which attention is done with
	f32.Add(flat(b.state.rows), flat(b.state.rows), flat(b.query.rows))
	b.state.normalize(norm)
}

// attend adds to b.mixed each token's mix of the values of its own text.
func (b *batch) attend(text sequence) {
	panels := panelsFor(len(text.tokens))
	scores := b.scratch.rows[:panels*lanes] // a row for each key, a lane for each query
	for head := 0; head < Width; head += headWidth {
		for q := text.first; q < text.first+panels; q++ {
			clear(scores)
			for k := range panels {
				multiply(scores[k*lanes:][:lanes], flat(b.key.panel(text.first + k)[head:]), 1, lanes, b.query.panel(q)[head:][:headWidth])
			}
			sums, mixed := exponentiate(scores, len(text.tokens), float32(1/math.Sqrt(headWidth))), b.mixed.panel(q)[head:][:headWidth]
			for k := range panels {
				shares := scores[k*lanes : min((k+1)*lanes, len(text.tokens))]
				multiply(mixed, flat(b.value.panel(text.first + k)[head:]), lanes, 1, shares)
			}
			for i := range mixed {
				f32.Div(mixed[i][:], mixed[i][:], sums[:])
			}
		}
	}
}
