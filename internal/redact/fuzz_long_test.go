//go:build long

package redact_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/redact/redacttest"
)

func FuzzText(f *testing.F) {
	for _, sample := range append(redacttest.Samples(0), forms(f, 0)...) {
		f.Add(sample.Text, uint8(20))
	}
	f.Fuzz(func(t *testing.T, text string, n uint8) {
		var r redact.Redactor
		whole := redact.Text(text)
		if !strings.Contains(whole, redact.Mask) {
			require.Equal(t, text, whole)
		}
		if len(text) < 500 { // all of it is within what an excerpt reads
			require.True(t, strings.HasPrefix(whole, r.Head(text, int(n))))
			require.True(t, strings.HasSuffix(whole, r.Tail(text, int(n))))
		}
		for _, output := range []string{whole, r.Head(text, int(n)), r.Tail(text, int(n))} {
			require.True(t, utf8.ValidString(output) || !utf8.ValidString(text))
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"password":[1e3,{"a":"\ud83d\ude00"}],"value":"--token","b":-1}`)
	for _, sample := range append(redacttest.Samples(0), forms(f, 0)...) {
		document, _ := json.Marshal([]string{sample.Text})
		f.Add(string(document))
	}
	f.Fuzz(func(t *testing.T, document string) {
		redact.Redactor{}.JSONHead(document, len(document)/2)
		if output := redact.JSON(document); json.Valid([]byte(document)) {
			require.True(t, json.Valid([]byte(output)), output)
		}
	})
}
