package redact

import (
	"regexp"
	"strings"
)

// The least length of what follows a provider's prefix, and of a secret that has neither prefix nor name.
const minToken, minUnnamed = 16, 32

// prefixes start providers' tokens. They are listed by first byte.
var prefixes = func() (byFirst [256][]string) {
	for prefix := range set(`ABIA AGE-SECRET-KEY-1 AIza AKIA ASIA ATATT3 dapi dckr_pat_ doo_v1_ dop_v1_ dp.pt. eyJ figd_ fo1_ foc_ gho_
		ghp_ ghr_ ghs_ ghu_ github_pat_ glc_ gldt- glpat- glptt- glrt- glsa_ GOCSPX- gsk_ hf_ hooks.slack.com/ hvb. hvs. lin_api_
		npm_ ntn_ nvapi- PMAK- pplx- pscale_ pul- pypi- r8_ rk_live_ rk_test_ rubygems_ sb_secret_ sbp_ SG. shpat_ shpca_ shpss_
		sk- sk_ sk_live_ sk_test_ sntrys_ sntryu_ sq0atp- sq0csp- tskey- tvly- vck_ whsec_ xai- xapp- xoxa- xoxb- xoxe- xoxp-
		xoxr- xoxs- ya29.`) {
		byFirst[prefix[0]] = append(byFirst[prefix[0]], prefix)
	}
	return byFirst
}()

var (
	// words tells the rest of a name, as in npm_config_fetch_retry_timeout, from the body of a token.
	words = regexp.MustCompile(`^(?:(?:[a-zA-Z]{1,15}|[a-z\d]{1,7})(?:[_.-]+|$))+$`)
	// pem asks for a line of base64, which tells a key from code that only names its header.
	pem = regexp.MustCompile(`^([A-Z\d ]*PRIVATE KEY[A-Z ]*-----)(?:[^-]|-[^-])*?(?:[\w+/]{40}|[\w+/=]{10}[\s\v]*-----END)`)
	// address matches user:password@host, a token in place of the user, and a password whose end is out of reach.
	address = regexp.MustCompile(`^(?:[^:/\[]*:(?:\d*[/?#,].*|([^@]+(?:@[^@/]*)*)@[\w\[$]|([^@]{128,})$)|(\w{20,})@)`)
	// flagged matches a command up to its password. Other programs mean other things by these flags.
	flagged = regexp.MustCompile(`(?:curl .*|^\s*)(?:-u|--user)[ =]?["'\f]?[^\s:"']*:|(?:mysql|mariadb).* -p|` +
		`(?:sshpass|(?: login|mongo\w+)(?: .*)?) -p +|redis-cli.* -a +`)
)

// prefixed finds a provider's token or a JWT. Inside a word only a long prefix and a random body are evidence enough.
func prefixed(text string, word span) span {
	for i := word.start; i == word.start || i < word.end-minToken; i++ {
		for _, prefix := range prefixes[text[i]] {
			if !strings.HasPrefix(text[i:], prefix) || i > word.start && (len(prefix) < 4 || !strings.ContainsAny(prefix, "_-")) {
				continue
			}
			chars, start := wordChars, i+len(prefix)
			if prefix == "eyJ" || strings.Contains(prefix, ".") {
				chars = tokenChars
			}
			body := text[start:chars.skip(within(text, start), start)]
			if len(body) >= minToken && (isRandom(body) || i == word.start && !words.MatchString(body)) {
				return span{i, start + len(strings.TrimRight(text[start:chars.skip(text, start)], "."))}
			}
		}
	}
	return span{}
}

// privateKey finds the body of the PEM or PGP key whose label is at start. One that is never closed runs to the end.
func privateKey(text string, start int) span {
	label := pem.FindStringSubmatch(text[start:min(len(text), start+2*reach)])
	if label == nil {
		return span{}
	}
	start += len(label[1])
	body, _, _ := strings.Cut(text[start:], "-----END")
	return span{start, start + len(strings.TrimRight(body, " \r\n\v"))}
}

// userinfo finds the password in the address at start. It need not look like one if a scheme came before.
func userinfo(text string, start int, least grade) span {
	authority := text[start:valueEnds.find(within(text, start), start)]
	if !strings.Contains(authority, "@") && (len(authority) < reach || least > wordy) {
		return span{}
	}
	for groups := address.FindStringSubmatchIndex(authority); len(groups) > 2; groups = groups[2:] {
		found := span{start + groups[2], start + groups[3]}
		if found.start >= start && look(found.of(text)) >= least && (least == wordy || !strings.ContainsAny(found.of(text), "/.")) {
			return found
		}
	}
	return span{}
}

// shortFlag finds the passwords of curl -u, mysql -p and the like.
func shortFlag(text string, word span) span {
	from := word.start - len(lineBefore(text, word.start))
	from += max(strings.LastIndexAny(text[from:word.start], "|;&"), strings.LastIndex(text[from:word.start], " -p")) + 1
	match := flagged.FindStringIndex(text[from:valueEnds.find(within(text, word.end), min(len(text), word.end+2))])
	if match == nil || from+match[1] <= word.start {
		return span{}
	}
	secret, ok := quoted(text, from+match[1])
	if !ok {
		secret = span{from + match[1], valueEnds.find(text, from+match[1])}
	}
	if !password.accepts(secret.of(text), assigned) {
		return span{}
	}
	return secret
}
