package endpoint

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
)

const (
	keyCommandTimeout = 3 * time.Second
	maxKeyBytes       = 16 << 10
	quoteBytes        = 200
)

// keySource gives the configured key, or else runs apiKeyCommand and remembers what it printed.
type keySource struct {
	key     string
	command []string
	timeout time.Duration
	printed atomic.Pointer[func() (string, error)] // runs the command once; set by forget
}

func (k *keySource) get() (string, *failure) {
	if k.key != "" || len(k.command) == 0 {
		return k.key, nil
	}
	key, err := (*k.printed.Load())()
	if err != nil {
		return "", &failure{kind: keyFailure, message: "apiKeyCommand " + err.Error() + "; it must print the key and exit with 0, without asking for input"}
	}
	return key, nil
}

// forget makes the next request run the command again, since its key may have expired.
func (k *keySource) forget() { k.printed.Store(new(sync.OnceValues(k.run))) }

// run never puts the command or its output in an error: either may hold the key.
func (k *keySource) run() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), k.timeout)
	defer cancel()
	var output boundedOutput
	command := exec.CommandContext(ctx, k.command[0], k.command[1:]...)
	command.Stdout = &output
	command.WaitDelay = 200 * time.Millisecond // an agent that it started may hold the pipe open
	err := command.Run()
	key, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	key = strings.TrimSpace(key)

	switch {
	case command.ProcessState == nil && ctx.Err() == nil:
		return "", errors.New("could not be started")
	case err != nil && ctx.Err() != nil:
		return "", errors.New("did not finish within " + k.timeout.String())
	case !command.ProcessState.Success():
		return "", errors.New("failed (" + command.ProcessState.String() + ")")
	case key == "" || len(key) >= maxKeyBytes || strings.ContainsFunc(key, unicode.IsControl):
		return "", errors.New("printed no key")
	}
	return key, nil
}

// boundedOutput keeps the first maxKeyBytes.
type boundedOutput []byte

func (b *boundedOutput) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxKeyBytes-len(*b))]...)
	return len(p), nil
}

// credentials are the secrets that a request carries in its headers, and that must appear nowhere else.
type credentials struct {
	key      string
	redactor redact.Redactor
}

func newCredentials(key string, headers map[string]string) credentials {
	c := credentials{key: key}
	if key != "" {
		c.redactor.Known = []string{key}
	}
	for name, value := range headers {
		words := strings.Fields(value) // the last word, after a scheme such as Bearer
		for _, hint := range [...]string{"auth", "key", "token", "secret", "cookie"} {
			if len(words) > 0 && strings.Contains(strings.ToLower(name), hint) {
				c.redactor.Known = append(c.redactor.Known, words[len(words)-1])
			}
		}
	}
	return c
}

// quote makes the endpoint's own words fit for a notice or the ledger: short, printable and without secrets.
func (c credentials) quote(text string) string {
	words := strings.FieldsFunc(c.redactor.Head(text, 4*quoteBytes), unicode.IsControl)
	return textutil.Line(strings.Join(words, " "), quoteBytes)
}
