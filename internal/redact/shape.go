package redact

import "strings"

// tokenShape is a provider's prefix and the least number of characters that follow it.
type tokenShape struct {
	prefix string
	body   int
}

var tokenShapes = [128][]tokenShape{
	'A': {{"AKIA", 16}, {"ASIA", 16}, {"ABIA", 16}, {"AIza", 35}, {"AGE-SECRET-KEY-1", 50}, {"ATATT3", 50}},
	'G': {{"GOCSPX-", 24}},
	'P': {{"PMAK-", 50}},
	'S': {{"SG.", 60}},
	'd': {{"dop_v1_", 40}, {"doo_v1_", 40}, {"dapi", 32}, {"dckr_pat_", 24}, {"dp.pt.", 40}},
	'e': {{"eyJ", 30}},
	'f': {{"figd_", 30}, {"fo1_", 40}},
	'g': {{"ghp_", 20}, {"gho_", 20}, {"ghu_", 20}, {"ghs_", 20}, {"ghr_", 20}, {"github_pat_", 20},
		{"glpat-", 20}, {"glrt-", 20}, {"gldt-", 20}, {"glptt-", 20}, {"glsa_", 32}, {"glc_", 32}, {"gsk_", 40}},
	'h': {{"hf_", 30}, {"hvs.", 24}, {"hvb.", 24}, {"hooks.slack.com/", 40}},
	'l': {{"lin_api_", 32}},
	'n': {{"npm_", 30}, {"ntn_", 40}, {"nvapi-", 40}},
	'p': {{"pypi-", 50}, {"pplx-", 40}, {"pul-", 40}, {"pscale_", 36}},
	'r': {{"rk_live_", 16}, {"rk_test_", 16}, {"r8_", 32}, {"rubygems_", 40}},
	's': {{"sk-", 16}, {"sk_live_", 16}, {"sk_test_", 16}, {"sk_", 40}, {"shpat_", 32}, {"shpss_", 32}, {"shpca_", 32}, {"sq0atp-", 22}, {"sq0csp-", 40},
		{"sbp_", 40}, {"sb_secret_", 20}, {"sntrys_", 40}, {"sntryu_", 40}},
	't': {{"tskey-", 24}, {"tvly-", 24}},
	'v': {{"vck_", 24}},
	'w': {{"whsec_", 24}},
	'x': {{"xoxb-", 16}, {"xoxp-", 16}, {"xoxa-", 16}, {"xoxe-", 16}, {"xoxr-", 16}, {"xoxs-", 16}, {"xapp-", 24}, {"xai-", 40}},
	'y': {{"ya29.", 30}},
}

const minToken = 16

// shaped finds a provider's token or a JWT that starts in the word.
func shaped(text string, word span) span {
	for _, shape := range tokenShapes[text[word.start]] {
		if !strings.HasPrefix(text[word.start:], shape.prefix) {
			continue
		}
		chars, start := wordChars, word.start+len(shape.prefix)
		if shape.prefix == "eyJ" || strings.Contains(shape.prefix, ".") {
			chars = tokenChars
		}
		body := text[start:chars.skip(within(text, start), start)]
		if len(body) >= shape.body && (shape.prefix[0] == 'A' || !isPhrase(body)) {
			end := chars.skip(text, start)
			return span{word.start, start + len(strings.TrimRight(text[start:end], "."))}
		}
	}
	return embedded(text, word)
}

// embedded finds a token that is joined to what comes before it, as in %20ghp_... Inside a word only a long
// prefix with a separator, and a random body, are evidence enough.
func embedded(text string, word span) span {
	for i := word.start + 1; i < word.end-minToken; i++ {
		for _, shape := range tokenShapes[text[i]] {
			if len(shape.prefix) < 4 || !strings.HasPrefix(text[i:], shape.prefix) || !strings.ContainsAny(shape.prefix, "_-") {
				continue
			}
			if body := within(text[:word.end], i)[i+len(shape.prefix):]; len(body) >= shape.body && isRandom(body) {
				return span{i, word.end}
			}
		}
	}
	return span{}
}

// isPhrase tells the rest of a name, as in npm_config_fetch_retry_timeout, from the body of a token.
func isPhrase(body string) bool {
	if body != strings.ToLower(body) || isRandom(body) {
		return false
	}
	for word := range strings.FieldsFuncSeq(body, func(r rune) bool { return r == '_' || r == '-' || r == '.' }) {
		if len(word) >= 16 || len(word) >= 8 && hasDigit(word) {
			return false
		}
	}
	return true
}

const (
	pemOpening = "-----BEGIN"
	pemClosing = "-----END"
	pemLine    = 40 // the least base64 that tells a key from code that only names its header
)

// privateKey finds the body of a PEM or PGP private key. One that is never closed runs to the end of the text.
func privateKey(text string, start int) span {
	label, _, closed := strings.Cut(within(text, start)[start+len(pemOpening):], "-----")
	if !closed || !strings.Contains(label, "PRIVATE KEY") || strings.Contains(label, "\n") {
		return span{}
	}
	body := start + len(pemOpening) + len(label) + len("-----")
	near, _, closed := strings.Cut(within(text, body)[body:], pemClosing)
	for i := 0; i < len(near); i++ {
		end := tokenChars.skip(near, i)
		if end-i >= pemLine || closed && end-i >= pemLine/4 && isRandom(near[i:end]) {
			content, _, _ := strings.Cut(text[body:], pemClosing)
			return span{body, body + len(content)}
		}
		i = end
	}
	return span{}
}

// openPrivateKey gives the start of the line with the PEM header that is still open at i, or else i.
func openPrivateKey(text string, i int) int {
	if !strings.Contains(text[:i], pemOpening) { // far quicker than the backward search
		return i
	}
	from := max(0, strings.LastIndex(text[:i], pemClosing))
	opening := strings.Index(text[from:i], pemOpening)
	if opening < 0 {
		return i
	}
	return strings.LastIndexByte(text[:from+opening], '\n') + 1
}

// userinfo finds the password in scheme://user:password@host, or a token in place of the user.
func userinfo(text string, start int) span {
	near := within(text, start)
	authority, _, _ := strings.Cut(near[start:valueEnds.find(near, start)], "://")
	colon := strings.IndexAny(authority, ":/@[")
	switch {
	case colon < 0 || authority[colon] == '/' || authority[colon] == '[':
		return span{}
	case authority[colon] == '@':
		if colon >= 20 && isRandom(authority[:colon]) {
			return span{start, start + colon}
		}
		next := strings.IndexAny(authority, ":/") // the user may be an e-mail address
		if next < 0 || authority[next] != ':' {
			return span{}
		}
		colon = next
	}
	rest := authority[colon+1:]
	if port := digits.skip(rest, 0); isPlaceholder(rest) || strings.IndexByte("/?#,\n", at(rest, port)) >= 0 {
		return span{}
	}
	end := strings.IndexByte(rest, '@')
	start += colon + 1
	if end < 0 && start+len(rest) == len(near) && len(rest) > reach/2 {
		// A password so long that its end is out of reach.
		long, _, _ := strings.Cut(text[start:valueEnds.find(text, start)], "@")
		return span{start, start + len(long)}
	}
	if end < 0 {
		return span{}
	}
	host, _, _ := strings.Cut(rest[end:], "/")
	return span{start, start + end + strings.LastIndexByte(host, '@')}
}

func bearer(text string, start int) span {
	if token := text[start:tokenChars.skip(within(text, start), start)]; len(token) < 12 || !hasDigit(token) && !isRandom(token) {
		return span{}
	}
	return span{start, tokenChars.skip(text, start)}
}

// shortFlag finds the passwords of curl -u, mysql -p and the like. Other programs mean other things by these flags.
func shortFlag(text string, word span) span {
	command := text[max(0, word.start-reach):word.start]
	command = command[strings.LastIndexAny(command, "\n|;&")+1:]
	flag := text[word.start:word.end]
	var secret span
	switch {
	case (flag == "-u" || flag == "--user") && !strings.Contains(command, "docker ") && !strings.Contains(command, "podman "):
		start := min(word.end+1, len(text))
		if quotes[at(text, start)] {
			start++
		}
		near := within(text, start)
		user, _, found := strings.Cut(near[start:valueEnds.find(near, start)], ":")
		start += len(user) + 1
		// curl's options often continue on lines of their own.
		if found && at(text, word.end) != '\n' && at(text, start) != '/' && (strings.Contains(command, "curl") || strings.TrimSpace(command) == "") {
			secret = span{start, valueEnds.find(text, start)}
		}
	case strings.HasPrefix(flag, "-p") && (strings.Contains(command, "mysql") || strings.Contains(command, "mariadb")):
		secret = argument(text, word.start+2)
	case flag == "-p" && (strings.HasSuffix(command, "sshpass ") || strings.Contains(command, " login ") || strings.Contains(command, "mongo") && !strings.Contains(command, "docker ")),
		flag == "-a" && strings.Contains(command, "redis-cli"):
		secret = argument(text, blanks.skip(text, word.end))
	}
	if isPlaceholder(text[secret.start:secret.end]) {
		return span{}
	}
	return secret
}

// argument gives the shell word at start, without its quotes.
func argument(text string, start int) span {
	if value, ok := quoted(text, start); ok {
		return value
	}
	return span{start, valueEnds.find(text, start)}
}
