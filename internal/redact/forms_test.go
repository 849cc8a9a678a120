package redact_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/redact/redacttest"
	"fast-opencode-compaction/internal/textutil"
)

// forms fills each form with a made-up secret.
func forms(t testing.TB, seed uint64) (samples []redacttest.Sample) {
	source := rand.New(rand.NewPCG(seed, 1))
	from := func(alphabet string, n int) string {
		out := make([]byte, n)
		for i := range out {
			out[i] = alphabet[source.IntN(len(alphabet))]
		}
		return string(out)
	}
	const mixed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	hex, number := func(n int) string { return from("0123456789abcdef", n) }, func(n int) string { return from("0123456789", n) }
	word := func() (out string) {
		for range 4 {
			out += from("bdfglmnrstvz", 1) + from("aeiou", 1)
		}
		return out
	}
	content, err := os.ReadFile("testdata/forms.txt")
	require.NoError(t, err)
	for form := range strings.SplitSeq(string(content), "\n") {
		if form == "" || strings.HasPrefix(form, "# ") {
			continue
		}
		before, after, _ := strings.Cut(strings.NewReplacer("⏎", "\n", "⇥", "\t", "␛", "\x1b").Replace(form), "§")
		secret := map[byte]string{
			'R': from(mixed, 24), 'H': hex(32), 'B': from(mixed+"+/", 43) + "=", 'N': number(6), 'W': word(),
			'U': fmt.Sprintf("%s-%s-%s-%s-%s", hex(8), hex(4), hex(4), hex(4), hex(12)),
			'P': "K" + word() + number(2), 'S': word() + from("!@#$%^&*", 1) + "Q" + number(1) + from("!#%", 1),
			'F': word() + " " + word() + " " + word() + " " + word(),
		}[after[0]]
		samples = append(samples, redacttest.Sample{Name: form, Text: before + secret + after[1:], Secret: secret})
	}
	return samples
}

func TestText_MasksNamedSecretsInAnySyntax(t *testing.T) {
	for seed := range uint64(20) {
		for _, sample := range forms(t, seed) {
			assertHidden(t, sample, redact.Text(sample.Text))
			assertHidden(t, sample, redact.JSON(string(textutil.JSON(map[string]string{"content": sample.Text}))))
			assertHidden(t, sample, redact.Text(strings.ReplaceAll("first line\n"+sample.Text+"\nlast line\n", "\n", "\r\n")))
		}
	}
}
