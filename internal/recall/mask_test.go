package recall_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/redact/redacttest"
	"fast-opencode-compaction/internal/textutil"
)

func TestAnotherProjectIsOutOfReach(t *testing.T) {
	m := newModel(t)
	said := archivetest.Said("the merger with Acme", "收购计划")
	summary := m.summary(foreign, said[0], said[1])
	for _, reader := range []recall.Reader{{Session: "own", Project: "/p"}, {Session: "own"}, {Project: "/p"}, {}} {
		m.Session, m.Project = reader.Session, reader.Project
		for _, id := range []string{said[0].Hash().String(), summary} {
			assert.True(t, m.ask(recall.Request{ID: id}).Missed)
		}
		for _, query := range []string{"merger", "erge", "me", "收购计划"} {
			assert.Contains(t, m.search("", query), "No match")
			assert.Contains(t, m.search("project", query), "No match")
		}
	}
}

func TestSecretsOfOtherConversationsStayHidden(t *testing.T) {
	for _, sample := range redacttest.Samples(1) {
		a, err := archive.OpenMemory()
		assert.NoError(t, err)
		m := model{recall.Reader{Archives: []*archive.Archive{a}, Session: own.Session, Project: own.Project}, t, a}
		input, _ := json.Marshal(map[string]string{"command": sample.Text})
		// The first page ends inside the secret.
		padding := strings.Repeat("-", 24_000-len("Input: \nResult:\n landmark\n")-len(input)-strings.Index(sample.Text, sample.Secret)-3)
		call := archivetest.Call("shell", string(input), padding+" landmark\n"+sample.Text)
		titled := earlier
		titled.Title = sample.Text
		id := m.add(titled, call)

		seen := m.ask(recall.Request{ID: id}).Text + strings.Join(m.pages(id), "") + m.search("project", "landmark")
		assert.Contains(t, seen, redact.Mask, sample.Name)
		piece := textutil.Tail(textutil.Head(sample.Secret, 24), 8)
		assert.NotContains(t, seen, piece, sample.Name)
		if !strings.ContainsAny(piece, " \n") {
			assert.Equal(t, m.search("project", "landmark qqqqqqqq"), m.search("project", "landmark "+strings.Trim(piece, "-_+/.=")), sample.Name)
		}

		m.add(own, call)
		assert.Equal(t, recall.Body(call), strings.Join(m.pages(id), ""), "a model's own conversation is exact")
		a.Close()
	}
}

func TestSearchDoesNotConfirmAGuess(t *testing.T) {
	m := newModel(t)
	const secret, wrong = "Tr0ub4dor9x", "Zq8wk2mfh5v"
	m.add(earlier, archivetest.Said("deploy with DB_PASSWORD="+secret+" on staging", "deploy", "password rules", "a", "b", "c")...)
	m.add(own, archivetest.Said("guess "+secret, "guess "+wrong)...)
	others := func(query string) (lines []string) {
		for line := range strings.Lines(m.search("project", query)) {
			if strings.Contains(line, "Earlier work") {
				lines = append(lines, line)
			}
		}
		return lines
	}
	for _, before := range []string{"", "deploy ", "DB_PASSWORD=", "密码 "} {
		for n := 3; n <= len(secret); n++ {
			assert.Equal(t, others(before+wrong[:n]), others(before+secret[:n]), before+secret[:n])
		}
	}
	assert.Len(t, others("staging"), 1)
}

func TestOtherConversationsLoseImagesAndCutSecrets(t *testing.T) {
	m := newModel(t)
	token := "ghp_" + strings.Repeat("aB3dE6", 6)
	cut := archivetest.Call("shell", `{"command":"env"}`, strings.Repeat("x", 100)+" "+token)
	whole := conversation.Record{Kind: conversation.UserRecord, Text: "use " + token, Files: []conversation.File{{Mime: "image/png", URI: "data:,"}}}

	halves := m.ask(recall.Request{ID: m.summary(earlier, cut, whole)}).Text
	assert.Contains(t, halves, "use "+redact.Mask)
	assert.NotContains(t, halves, "aB3")
	reply := m.ask(recall.Request{ID: whole.Hash().String()})
	assert.Empty(t, reply.Files)
	assert.Contains(t, reply.Text, "attachments are withheld")
}

func TestSummariesOfOtherConversationsHoldNoSecret(t *testing.T) {
	ini := redacttest.Sample{Name: "INI", Text: "password=trdywvygx\nport=1", Secret: "trdywvygx"}
	for _, sample := range append(redacttest.Samples(1), ini) {
		a, err := archive.OpenMemory()
		assert.NoError(t, err)
		m := model{recall.Reader{Archives: []*archive.Archive{a}, Session: own.Session, Project: own.Project}, t, a}
		input, _ := json.Marshal(map[string]string{"command": sample.Text})
		text := "see a/b/c/d/e\n" + sample.Text + "\nand more"
		id := m.summary(earlier, archivetest.Said(text)[0], archivetest.Call("shell", string(input), text))
		seen := m.ask(recall.Request{ID: id}).Text
		assert.Contains(t, seen, "see ", sample.Name)
		for _, piece := range []string{textutil.Tail(textutil.Head(sample.Secret, 24), 8), textutil.Tail(sample.Secret, 8)} {
			assert.NotContains(t, seen, piece, sample.Name)
		}
		a.Close()
	}
}

func TestASummaryHidesASecretWhoseNameItHasLost(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	m := model{recall.Reader{Archives: []*archive.Archive{a}, Session: own.Session, Project: own.Project}, t, a}
	table := archivetest.Call("shell", `{"command":"list-users"}`, "| user | password | state |\n| ann | trdywvygx | Error: locked |")
	m.add(earlier, archivetest.Said("Who is locked?", "| name | password |\n| bob | qzhwkvmbd |")...)
	seen := m.ask(recall.Request{ID: m.summary(earlier, archivetest.Said("Look again.")[0], table)}).Text
	assert.Contains(t, seen, "ann")
	assert.Contains(t, seen, "bob")
	assert.NotRegexp(t, "trdywvygx|qzhwkvmbd", seen)
}
