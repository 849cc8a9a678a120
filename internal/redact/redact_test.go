package redact_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/redact/redacttest"
	"fast-opencode-compaction/internal/tool/sample"
)

// assertHidden fails if any five bytes in a row of the secret show, unless the text around it has them too.
func assertHidden(t *testing.T, sample redacttest.Sample, output string) {
	t.Helper()
	around := strings.Replace(sample.Text, sample.Secret, "", 1)
	for i := 0; i+5 <= len(sample.Secret); i++ {
		if piece := sample.Secret[i : i+5]; strings.Contains(output, piece) && !strings.Contains(around, piece) {
			t.Errorf("%s: %q shows in %q", sample.Name, piece, output)
			return
		}
	}
}

func TestText_MasksSecrets(t *testing.T) {
	for seed := range uint64(100) {
		for _, sample := range redacttest.Samples(seed) {
			assertHidden(t, sample, redact.Text(sample.Text))
		}
	}
}

func TestText_KeepsWhatSurroundsASecret(t *testing.T) {
	for format, want := range map[string]string{
		"postgres://app:§@db:5432/app":            "postgres://app:[REDACTED]@db:5432/app",
		`-H "Authorization: Bearer §" -X GET`:     `-H "Authorization: Bearer [REDACTED]" -X GET`,
		"A=1\r\nDB_PASSWORD=§\r\nB=2":             "A=1\r\nDB_PASSWORD=[REDACTED]\r\nB=2",
		`connect(password="§", port=1)`:           `connect(password="[REDACTED]", port=1)`,
		"https://example.com/?token=§&page=2 end": "https://example.com/?token=[REDACTED]&page=2 end",
	} {
		assert.Equal(t, want, redact.Text(strings.Replace(format, "§", "made"+"up123", 1)))
	}
}

func TestText_LeavesOrdinaryText(t *testing.T) {
	for _, text := range []string{
		`token := lexer.Next()`, `token = tokens[i]`, `password = os.Getenv("DB_PASSWORD")`, `password: string;`,
		`self.password = password`, `connect(user=user, password=password)`, `apiKey: process.env.API_KEY,`,
		`if password == "" {`, `const apiKeyEnv = "OPENAI_API_KEY"`, `api_key = "OPENAI_API_KEY"`, `max_tokens=4096`,
		`API_KEY=$API_KEY`, `TOKEN="${GITHUB_TOKEN}"`, `token: ${{ secrets.GITHUB_TOKEN }}`, `TOKEN=$(cat token.txt)`,
		`"Authorization": "Bearer " + token`, "Authorization: `Bearer ${token}`", `Authorization: Bearer <token>`,
		`password: "Enter your password"`, `print("password: " + password + "!")`, `key = "user_profile_settings"`,
		`http://localhost:8080/users/@me`, `git@example.com:org/repo.git`, `ssh://git@example.com:22/repo`,
		`postgres://app:${PASSWORD}@db/app`, `mkdir -p build`, `docker run -u 1000:1000 -p 80:80 image`, `PWD=/home/dev`,
		`commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b`, `class="sk-fading-circle-wrapper-large"`,
		`npm_config_fetch_retry_maxtimeout_value`, `the password is required`, `Bearer tokens are sent in a header`,
		`strings.HasPrefix(s, "-----BEGIN ` + `PRIVATE KEY-----")`, `fetch(url, {credentials: "include"})`, `--password-stdin`,
		`Password string`, `secret: Secret<String>,`, `bypass = "always-on"`, `--- PASS: TestRetry2 (0.00s)`, "密码 🔑",
		`token: string`, "ticket4711\npassword: ${PASSWORD}", "add `API_KEY` support", `privateKey: Uint8Array`, "Original token count: 14802\nOutput:\n3410835b7726a74a625c4a87713d68c8c62d17f9 fix",
		`read secrets.go; recall id=7j9g7atv7p`, `password reset; recall id=mmpgairkh1:`, `c487e35 Add git credential helper`,
		"diff --git a/auth.go b/auth.go\nindex 0c5be333..af5fea01 100644", `["username", "password", "email"]`, `maxTokens: 128000`,
		"| user | password | role |\n|---|---|---|", "   12→  accessToken,\n   13→  isAuthenticated,\n", `the API key is missing`,
		"Password: hashed,\n", `{ password: userInput, name }`, `{password: pw, user: u}`,
		`auth failed in toolu_01SgzY9jXceHotdba29oSa4w`, `PASSWORD_FILE=/run/secrets/db`, `func TestAuthOverSSHProtocolV2(t *testing.T)`,
	} {
		assert.Equal(t, text, redact.Text(text))
	}
}

func TestRedactor_NoCutShowsPartOfASecret(t *testing.T) {
	known := redacttest.Sample{Name: "known", Secret: "plainwordsonly", Text: "see plainwordsonly there"}
	r := redact.Redactor{Known: []string{known.Secret}}
	padding := strings.Repeat("\n.", 600) + "\n"
	for _, sample := range slices.Concat(redacttest.Samples(1), forms(t, 1), []redacttest.Sample{known}) {
		document, err := json.Marshal(map[string]string{"c": sample.Text + padding})
		require.NoError(t, err)
		for n := range min(len(sample.Text), 300) + 10 {
			assertHidden(t, sample, r.Head(sample.Text+padding, n))
			assertHidden(t, sample, r.Tail(padding+sample.Text, n))
			assertHidden(t, sample, r.JSONHead(string(document), n))
		}
	}
}

func TestRedactor_Cuts(t *testing.T) {
	var r redact.Redactor
	assert.Equal(t, "a", r.Head("a😀b", 3))
	assert.Equal(t, "b", r.Tail("a😀b", 3))
	assert.Equal(t, "end", r.Tail(strings.Repeat("line\n", 1e4)+"end", 3))
	assert.Equal(t, redact.Mask, r.Tail("password=\""+strings.Repeat("x", 1e5), 3))
	assert.Equal(t, "ann,"+redact.Mask, r.Tail("user,password"+strings.Repeat("\nann,swordfish", 1e4), 13), "the header is far above")
	assert.Equal(t, `{"a":"bcd…`, r.JSONHead(`{"a":"bcdefghijk"}`, 9))

	key := "-----BEGIN " + "PRIVATE KEY-----\n" + strings.Repeat(strings.Repeat("Ab1", 20)+"\n", 1000) + "-----END PRIVATE KEY-----"
	assert.Equal(t, "[REDACTED]\n-----END PRIVATE KEY-----", r.Tail(key, 100))
}

func TestJSON(t *testing.T) {
	for document, want := range map[string]string{
		`{"password":"a b","n":1.50}`:                     `{"password":"[REDACTED]","n":1.50}`,
		`{"password": 1234, "max_tokens": 5}`:             `{"password": "[REDACTED]", "max_tokens": 5}`,
		`{"headers":{"Authorization":"x y","A":"b"}}`:     `{"headers":{"Authorization":"[REDACTED]","A":"b"}}`,
		`{"secret":{"a":["madeup12",null]},"b":"y"}`:      `{"secret":{"a":["[REDACTED]",null]},"b":"y"}`,
		`{"pass\u0077ord":"xyz"}`:                         `{"pass\u0077ord":"[REDACTED]"}`,
		`["login","--password","xyz","host"]`:             `["login","--password","[REDACTED]","host"]`,
		`[{"name":"API_KEY","value":"xyz"},{"value":""}]`: `[{"name":"API_KEY","value":"[REDACTED]"},{"value":""}]`,
		`{"command":"a\nDB_PASS=\"xyz\" <b>"}`:            `{"command":"a\nDB_PASS=\"[REDACTED]\" <b>"}`,
		`{ "key": "Enter", "text": "\u00e9\ud800" }`:      `{ "key": "Enter", "text": "\u00e9\ud800" }`,
		`{"apiKey":"$KEY"}`:                               `{"apiKey":"$KEY"}`,
		`{broken DB_PASS=xyz`:                             `{broken DB_PASS=[REDACTED]`,
	} {
		assert.Equal(t, want, redact.JSON(document))
	}
}

func BenchmarkText(b *testing.B) {
	source := sample.New(1, 100_000).JSON()
	inputs := [][2]string{{"source 1KB", string(source[5000:6000])}, {"source 4MB", strings.Repeat(string(source), 4<<20/len(source))}}
	// Each of these makes a rule read ahead and then find nothing.
	for _, unit := range []string{"token=", "a://b:", "sk-a.", "-p ", "-----BEGIN ", "a,password\n", "(key,", "\\n", "password "} {
		inputs = append(inputs, [2]string{unit + "100KB", strings.Repeat(unit, 1e5/len(unit))}, [2]string{unit + "1MB", strings.Repeat(unit, 1e6/len(unit))})
	}
	for _, input := range inputs {
		b.Run(strings.ReplaceAll(input[0], "/", "_"), func(b *testing.B) {
			b.SetBytes(int64(len(input[1])))
			for b.Loop() {
				redact.Text(input[1])
			}
		})
	}
}

// The fuzzer seldom finds a name, a sign and a value in a row, so this joins such pieces at random.
func TestText_SurvivesAnyOrderOfPieces(t *testing.T) {
	pieces := []string{
		"password", "TOKEN", "--secret", "key", "Authorization", "Cookie", "Bearer", "PASS", "curl ", "mysql ", "-u", "-p", " is ",
		"=", ":", " ", "\n", `"`, `\`, "'", "]", "<", ">", "</", ",", "://", "@", "$", ".", "é", "a1B2c3D4", "sk-", "eyJ",
		"|", "\t", "(", ") values (", "\x1b[0m", `\n`, "│", "密码", "--", "b",
		"-----BEGIN", " PRIVATE KEY-----", "-----END", strings.Repeat("x1", 125),
	}
	source := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		text := ""
		for range source.IntN(10) {
			text += pieces[source.IntN(len(pieces))]
		}
		if output := redact.Text(text); !utf8.ValidString(output) || output != text && !strings.Contains(output, redact.Mask) {
			t.Fatalf("%q became %q", text, output)
		}
	}
}

func TestText_MasksPlainWordsInINIAndNetrc(t *testing.T) {
	for _, text := range []string{"[client]\npassword = swordfish\n", "machine example.com login me password swordfish", "machine example.com\n  login me\n  password swordfish\n"} {
		assert.NotContains(t, redact.Text(text), "swordfish")
	}
}

func TestText_GivesUpSafelyOnATextOfNames(t *testing.T) {
	masked := redact.Text("A list: " + strings.Repeat("key\n", 200_000) + "password=trdywvygx")
	assert.True(t, strings.HasPrefix(masked, "A list: key\n") && strings.HasSuffix(masked, "key\n"+redact.Mask))
	assert.Less(t, len(masked), 500_000)
}
