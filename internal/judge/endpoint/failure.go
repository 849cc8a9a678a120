package endpoint

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// The kinds of failure. They are written to the ledger.
const (
	keyFailure       = "key"
	fundsFailure     = "funds"
	modelFailure     = "model"
	firewallFailure  = "firewall"
	quotaFailure     = "quota"
	sizeFailure      = "size"
	timeoutFailure   = "timeout"
	transportFailure = "transport"
	answersFailure   = "answers"
	capFailure       = "cap"
	canceled         = "canceled"
)

const maxRetryAfter = 24 * time.Hour

// failure is why a request gave no answers. Its message names the fix, and holds no secret.
type failure struct {
	kind          string
	message       string
	retryAfter    time.Duration
	refusedTokens int // the size of a request that was refused as too large
}

func (f *failure) Error() string { return f.message }

func (f *failure) notice() string { return f.message + ". The built-in judge decides meanwhile." }

func (f *failure) firstPause() time.Duration {
	switch f.kind {
	case keyFailure, fundsFailure, modelFailure, firewallFailure, sizeFailure:
		return persistentPause
	}
	return transientPause
}

func badAnswers(what string) *failure {
	return &failure{kind: answersFailure, message: "the endpoint's reply was not usable: " + what + "; check that baseUrl and model name a System One model"}
}

// refusal explains a response that is not 2xx.
func (r *round) refusal(response response, tokens int) *failure {
	status, body := response.status, bytes.ToLower(response.body)
	says := func(text string) bool { return bytes.Contains(body, []byte(text)) }
	html := strings.Contains(response.header.Get("Content-Type"), "html") || bytes.HasPrefix(bytes.TrimSpace(body), []byte("<"))

	f := &failure{retryAfter: retryAfter(response.header, r.now())}
	var what, fix string
	switch {
	case status == http.StatusForbidden && html:
		f.kind, what, fix = firewallFailure, "a firewall blocked the request", "shell, SQL or path text in a conversation can set it off; try another provider if it goes on"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		f.kind, what, fix = keyFailure, "the endpoint refused the key", "check apiKey, apiKeyEnv or apiKeyCommand (key source: "+r.opts.KeySource()+")"
	case status == http.StatusPaymentRequired:
		f.kind, what, fix = fundsFailure, "the endpoint's account is out of funds", "top up its balance"
	case status == http.StatusTooManyRequests:
		f.kind, what, fix = quotaFailure, "the endpoint's quota or rate limit is used up", "wait, or use a model with a higher limit"
	case status == http.StatusRequestEntityTooLarge, status/100 == 4 && says("max_tokens_exceeded"):
		f.kind, what, fix = sizeFailure, "the endpoint finds even the smallest request too large", "use a model with a larger window"
		f.refusedTokens = tokens
	case status/100 == 4 && !html && says("model") && (says("unavailable") || says("not found") || says("not_found") || says("unknown model") || says("valid model")):
		f.kind, what, fix = modelFailure, "the endpoint does not serve the model", "check the model option"
	case status/100 == 3:
		f.kind, what, fix = transportFailure, "the endpoint redirects, and redirects are not followed", "set baseUrl to the final address"
	case status/100 == 4:
		f.kind, what, fix = transportFailure, "the endpoint refused the request", "check that baseUrl is the full address, path included"
	default:
		f.kind, what, fix = transportFailure, "the endpoint failed", "it will be tried again later"
	}
	detail := "HTTP " + strconv.Itoa(status)
	if quote := r.credentials.quote(errorText(response.body)); quote != "" && !html && status/100 != 3 {
		detail += ": " + quote
	}
	f.message = fmt.Sprintf("%s (%s); %s", what, detail, fix)
	return f
}

// errorText finds the message in the error bodies that the known servers send.
func errorText(body []byte) string {
	for _, path := range [...]string{"error", "error.message", "message", "detail", "detail.message", "detail.0.msg"} {
		if value := gjson.GetBytes(body, path); value.Type == gjson.String {
			return value.Str
		}
	}
	return string(body)
}

func retryAfter(header http.Header, now time.Time) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = date.Sub(now).Seconds()
	} else {
		seconds, _ = strconv.ParseFloat(header.Get("Retry-After"), 64)
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}
