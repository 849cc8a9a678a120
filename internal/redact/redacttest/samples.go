// Package redacttest makes up secrets at run time, so that none has to be committed.
package redacttest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Sample is a text with one secret in it.
type Sample struct{ Name, Text, Secret string }

// Samples gives the same texts for the same seed.
func Samples(seed uint64) []Sample {
	source := rand.New(rand.NewPCG(seed, 0))
	from := func(alphabet string) func(int) string {
		return func(n int) string {
			out := make([]byte, n)
			for i := range out {
				out[i] = alphabet[source.IntN(len(alphabet))]
			}
			return string(out)
		}
	}
	const lower, upper = "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	mixed, hex, number := from(lower+upper+"0123456789"), from("0123456789abcdef"), from("0123456789")
	base32, letters := from(upper+"234567"), from(lower)
	human := func() string { return "Tr" + letters(5) + number(2) }
	pem := func(label string) string {
		return "-----BEGIN " + label + "-----\n%s\n-----END " + label + "-----"
	}
	pemBody := func() string { return mixed(64) + "\n" + mixed(64) + "\n" + mixed(30) + "==" }

	var samples []Sample
	add := func(name, format, secret string) {
		samples = append(samples, Sample{name, fmt.Sprintf(format, secret), secret})
	}
	for _, token := range [][2]string{
		{"AWS key id", "AKIA" + base32(16)},
		{"GitHub token", "ghp_" + mixed(36)},
		{"GitHub fine-grained token", "github_pat_" + mixed(22) + "_" + mixed(59)},
		{"GitLab token", "glpat-" + mixed(20)},
		{"OpenAI key", "sk-proj-" + mixed(74) + "T3Blbk" + "FJ" + mixed(74)},
		{"Anthropic key", "sk-ant-api03-" + mixed(93) + "AA"},
		{"OpenRouter key", "sk-or-v1-" + hex(64)},
		{"Google key", "AIza" + mixed(35)},
		{"Google OAuth token", "ya29." + mixed(90)},
		{"Slack token", "xoxb-" + number(12) + "-" + number(12) + "-" + mixed(24)},
		{"Stripe key", "sk_live_" + mixed(24)},
		{"npm token", "npm_" + mixed(36)},
		{"PyPI token", "pypi-" + "AgEIcHlwaS5vcmc" + mixed(70)},
		{"Hugging Face token", "hf_" + from(lower+upper)(34)},
		{"SendGrid key", "SG." + mixed(22) + "." + mixed(43)},
		{"DigitalOcean token", "dop_v1_" + hex(64)},
		{"Databricks token", "dapi" + hex(32)},
		{"Shopify token", "shpat_" + hex(32)},
		{"Vault token", "hvs." + mixed(95)},
		{"Groq key", "gsk_" + mixed(52)},
		{"age key", "AGE-SECRET-KEY-1" + from("QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L")(58)},
		{"JWT", "eyJ" + mixed(33) + ".eyJ" + mixed(80) + "." + mixed(43)},
	} {
		add(token[0], "use %s for now", token[1])
	}
	add("Slack webhook", "post to https://hooks.slack.com/services/%s now", "T"+base32(8)+"/B"+base32(10)+"/"+mixed(24))
	add("token after an escape", `printf "a\n%s\n"`, "ghp_"+mixed(36))
	add("token after a URL escape", "note=use%%20%s", "ghp_"+mixed(36))
	add("RSA key", pem("RSA PRIVATE KEY"), pemBody())
	add("OpenSSH key", pem("OPENSSH PRIVATE KEY"), pemBody())
	add("PGP key", pem("PGP PRIVATE KEY BLOCK"), "Version: 2\n\n"+pemBody())
	add("unclosed key", strings.Split(pem("PRIVATE KEY"), "\n-")[0], pemBody())
	add("key in a JSON string", strings.ReplaceAll(`{"k":"`+pem("PRIVATE KEY")+`"}`, "\n", `\n`), mixed(64))
	add("bearer header", `curl -H "Authorization: Bearer %s" https://api.example.com`, mixed(32))
	add("basic header", "Authorization: Basic %s\r\n", mixed(22)+"==")
	add("header in code", `req.Header.Set("Authorization", "Bearer %s")`, mixed(32))
	add("key header", `curl -H 'X-Api-Key: %s' https://api.example.com`, hex(32))
	add("cookie", "Cookie: theme=dark; sid=%s\n", mixed(26))
	add("database URL", "postgres://app:%s@db.example.com:5432/app", human())
	add("URL without a user", "redis://:%s@cache.example.com", letters(8))
	add("URL with @ in the password", "mysql://app:%s@db.example.com/app", human()+"@"+letters(6))
	add("URL with a long password", "https://aws:%s@repo.example.com/simple", mixed(1500))
	add("token as a URL's user", "git clone https://%s@example.com/a.git", hex(40))
	add("query parameter", "https://example.com/v1?access_token=%s&page=2", mixed(24))
	add(".env password", "PORT=80\nDB_PASSWORD=%s\nDEBUG=1", letters(9))
	add(".env with symbols", "SMTP_PASS=%s\r\n", human()+"#!&"+letters(6))
	add(".env secret", "export AWS_SECRET_ACCESS_KEY=%s", mixed(20)+"/"+mixed(19))
	add(".env quoted", `JWT_SECRET="%s"`, letters(12))
	add(".env key", "MAPS_KEY=%s", hex(32))
	add("flag with =", "deploy --token=%s --force", mixed(20))
	add("flag", "login --password %s --user me", human())
	add("curl -u", "curl -u admin:%s https://example.com", human())
	add("mysql -p", "mysql -u root -p%s app", human())
	add("sshpass", "sshpass -p '%s' ssh host", human())
	add("assignment", `api_key = "%s"`, mixed(32))
	add("Go assignment", `clientSecret := "%s"`, mixed(24))
	add("typed assignment", `const apiKey: string = '%s';`, mixed(24))
	add("environ", `os.environ["SERVICE_TOKEN"] = "%s"`, hex(32))
	add("passphrase", `passphrase = "%s"`, letters(6)+" "+letters(6)+" "+letters(6))
	add("JSON field", `{"user": "me", "password": "%s"}`, human())
	add("escaped JSON field", `curl -d "{\"password\":\"%s\"}"`, human())
	add("YAML", "db:\n  password: %s\n  port: 1", letters(9))
	add("connection string", "Server=db;User Id=sa;Password=%s;Encrypt=true", human())
	add("XML", "<password>%s</password>", human())
	add("SQL", "CREATE USER app WITH PASSWORD '%s';", human())
	add(".npmrc", "//registry.example.com/:_authToken=%s", hex(8)+"-"+hex(4)+"-"+hex(12))
	add(".netrc", "machine example.com login me password %s", human())
	add("prose", "my password is %s and the host is db", human())
	return samples
}
