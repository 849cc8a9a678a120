//go:build long

package jsonc

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzStandardize(f *testing.F) {
	f.Add([]byte("\uFEFF{\"a\\\"\": [1,], /* b */} // c"))
	f.Add([]byte(`"\`))
	f.Fuzz(func(t *testing.T, text []byte) {
		plain, err := Standardize(text)
		require.Equal(t, err == nil, json.Valid(plain))
		if json.Valid(text) {
			require.NoError(t, err)
		}
	})
}
