package textutil

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHeadCutsBetweenCharacters(t *testing.T) {
	for n, want := range []string{"", "a", "a", "a", "a", "a🙂", "a🙂b"} {
		assert.Equal(t, want, Head("a🙂b", n))
	}
}

// A caller that takes a text piece by piece would never end on an empty head.
func TestHeadAdvancesThroughBytesThatAreNotUTF8(t *testing.T) {
	assert.GreaterOrEqual(t, len(Head(strings.Repeat("\x80", 1000), 480)), 477)
}
