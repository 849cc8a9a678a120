package jsonc

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestObjectReadsFilesAsPeopleSaveThem(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFF{\r\n// why\r\n\"a\": [\"http://x\",], /* b */\r\n} // end": `{"a":["http://x"]}`,
		"":                       `{}`,
		"\uFEFF /**/ // nothing": `{}`,
	} {
		given := []byte(text)
		got, err := Object(given)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
		assert.Equal(t, text, string(given), "the caller's bytes stay as they were")
	}
}

func TestErrorsGiveTheLineAndNotTheText(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"key\": hush}": "line 2, column 8: not valid JSON in UTF-8",
		"\n\n[\"hush\"]":    "line 3: not a JSON object",
		"/* hush":           "line 1, column 1: not valid JSON in UTF-8",
	} {
		_, err := Object([]byte(text))
		assert.EqualError(t, err, want)
	}
	_, err := Standardize([]byte("// nothing"))
	assert.ErrorIs(t, err, ErrEmpty)
}

func TestDepth(t *testing.T) {
	_, err := Standardize([]byte(strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth)))
	require.NoError(t, err)
	for _, level := range []string{"[", `{"a":`, `["]",`, `["\"]",`, `["\\",`, "[/*]*/", "[/*/]*/", "[//]\"\n"} {
		_, err := Standardize([]byte(strings.Repeat(level, MaxDepth+1)))
		assert.ErrorContains(t, err, "nested more than", level)
	}
	brackets := strings.Repeat("[", 2*MaxDepth)
	_, err = Standardize([]byte(`"` + brackets + `" /*` + brackets + `*/ //` + brackets))
	assert.NoError(t, err)
}
