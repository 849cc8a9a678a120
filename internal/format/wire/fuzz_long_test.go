//go:build long

package wire_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/format/wire"
)

// FuzzParseAfter checks that reading only what is new gives what reading all of it does.
func FuzzParseAfter(f *testing.F) {
	const start = `{"a":1,"messages":[{"b":2}, {"c":3} `
	for _, end := range []string{`]}`, `,{}],"d":4}`, `, ]}`, `,1]}`, `,{}],"messages":[]}`, `,`} {
		f.Add(start, `]}`, end)
	}
	f.Fuzz(func(t *testing.T, start, first, second string) {
		last, _, _ := wire.ParseAfter(wire.Request{}, []byte(start+first), "messages", 20)
		want, wantErr := wire.ParseRequest([]byte(start+second), "messages", 20)
		data := []byte(start + second)
		got, kept, err := wire.ParseAfter(last, data, "messages", 20)
		clear(data)
		if require.Equal(t, wantErr == nil, err == nil); err == nil {
			require.Equal(t, want, got)
			require.True(t, slices.Equal(last.Messages[:kept], got.Messages[:kept]))
		}
	})
}
