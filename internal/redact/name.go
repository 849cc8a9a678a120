package redact

import "strings"

// nameKind says how telling a name is.
type nameKind uint8

const (
	harmless nameKind = iota
	vague             // maps have keys
	token             // lexers have tokens
	secret
	password
)

var (
	names = map[string]nameKind{
		"key": vague, "salt": vague, "sig": vague, "signature": vague, "pat": vague, "hmac": vague, "phrase": vague,
		"token": token, "bearer": token, "cookie": token, "auth": token, "login": token, "cred": token, "pass": token, "pin": vague,
		"secret": secret, "authorization": secret, "credential": secret, "credentials": secret, "identified": password,
		"password": password, "passwd": password, "pwd": password, "pw": password, "passphrase": password, "passcode": password,
		"passwords": password, "psk": password, "mnemonic": password, "passwort": password, "senha": password,
	}
	// Before "key" or "token" these make a secret, and before "pass", "phrase" or "pin" a password.
	strengtheners = set(`api access secret private signing encryption master account client app license auth refresh bot
		db admin root user smtp mail ssh store require recovery seed card bind`)
	// After a telling word, these still name the secret itself.
	qualifiers = set("prod production dev development staging test live local old new default value data base plain raw hex")
	// After a telling word these name something about the secret, and before a value they say that it is no secret.
	public = set(`id ids uuid oid commit head index sha hash digest checksum integrity fingerprint etag version public file path dir
		url uri name type count length len size limit usage env field label policy toolu call msg ses req h`)
)

// nameLengths gives the length of the shortest name that ends in three given letters, which spares most words a look-up.
var nameLengths = func() (table [1 << 15]uint8) {
	for name := range names {
		for recent := range uint(32) { // whatever comes before a name of two letters
			for i := range len(name) {
				recent = trigram(recent, name[i])
			}
			table[recent] = min(table[recent]-1, uint8(len(name))-1) + 1 // 0 stands for none
		}
	}
	return table
}()

func trigram(recent uint, c byte) uint { return (recent<<5 | uint(c&31)) & (1<<15 - 1) }

// lastPart splits off the last word of a name in any style, in small letters.
func lastPart(name string) (rest, part string) {
	end := len(strings.TrimRightFunc(name, func(r rune) bool { return r > 'z' || !isLetter(byte(r)) }))
	start := end
	for start > 0 && isLetter(name[start-1]) && (start == end || isUpper(name[start-1]) || !isUpper(name[start])) {
		if start--; isUpper(name[start]) && start+1 < end && !isUpper(name[start+1]) {
			break
		}
	}
	return name[:start], strings.ToLower(name[start:end])
}

// classify finds the last telling word of a name, and weighs it by the words around it.
func classify(name string) nameKind {
	doubt, constant := nameKind(0), name == strings.ToUpper(name)
	for rest, part := lastPart(name); part != "" && !public[part] && len(name) < reach/2; rest, part = lastPart(rest) {
		_, before := lastPart(rest)
		if singular := strings.TrimSuffix(part, "s"); names[part] == harmless && names[singular] != harmless {
			part, doubt = singular, 1
		}
		for _, ending := range [...]string{"password", "passwd", "secret", "token", "key", "pass", "pwd", "pw"} { // as in PGPASSWORD
			if stem, ok := strings.CutSuffix(part, ending); ok && stem != "" && (len(ending) > 4 || strengtheners[stem] || constant && stem != "by") {
				before, part = stem, ending
			}
		}
		switch kind, strong := names[part], strengtheners[before]; {
		case kind == harmless:
			if !qualifiers[part] && !constant {
				doubt = 1
			}
		case before == "public" || name == "PWD" || name == "OLDPWD" || name == "pat":
			return harmless
		case part == "pass" && (strong || constant && before != ""), strong && (part == "phrase" || part == "pin"), name == "PIN":
			return password - 2*doubt
		case strong && (part == "key" || part == "token"):
			return secret - doubt
		default: // passwordRules and tokens are less sure than password and token
			return max(vague, min(kind, password-2*doubt, kind-doubt))
		}
	}
	return harmless
}

// isPublic reports whether the word before i says that the value at i is no secret.
func isPublic(text string, i int) bool {
	_, part := lastPart(text[max(0, i-16):i])
	return public[part]
}
