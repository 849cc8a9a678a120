package boost

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFitLearnsAnInteractionAndSurvivesStorage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	examples := make([]*Example, 4000)
	for i := range examples {
		e := &Example{Group: i}
		examples[i] = e
		e.Row, e.Weight = Row{random.Float32(), random.Float32(), random.Float32()}, 1
		if e.Row[0] > 0.5 && e.Row[2] < 0.5 {
			e.Label = 0.8
		}
	}
	params := Params{Features: 3, Trees: 30, Rate: 0.3, Ridge: 1, Sampled: 1}
	fitted := Fit(examples, params)
	assert.Equal(t, fitted, Fit(examples, params))

	var file bytes.Buffer
	var forest Forest
	require.NoError(t, fitted.Write(&file))
	require.NoError(t, forest.Read(&file))
	assert.InDelta(t, 0.8, forest.Predict(&Row{0.9, 0.3, 0.1}), 0.05)
	assert.InDelta(t, 0, forest.Predict(&Row{0.9, 0.3, 0.9}), 0.05)
	assert.InDelta(t, 0, forest.Predict(&Row{0.1, 0.3, 0.1}), 0.05)
}
