package judge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/opencode"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/tool/sample"
)

const quoted = "return subtotal + shipping + customsDuty(parcel)"

func decode(steps ...[]string) []conversation.Message {
	return conversation.DecodeAll(opencode.Host{}, append([]string{User("Fix the total.")}, slices.Concat(steps...)...))
}

func TestNamesAreWhatAModelCouldNotGuess(t *testing.T) {
	x := newLexicon(0)
	var names []string
	for _, name := range x.appendNames(nil, "Configuration of parseConfig(max_retries) in src/server/handler.go, v2. Everything") {
		names = append(names, x.spellings[name])
	}
	assert.Equal(t, []string{"parseConfig", "max_retries", "handler.go"}, names)
}

func TestALineIsTheSameUnderAnyToolsNumbering(t *testing.T) {
	x := newLexicon(0)
	for _, prefix := range []string{"12: \t", "    12→  ", "00012| ", "12\t", "+\t", ""} {
		assert.Equal(t, x.readAll(quoted).lines[0].fact, x.readAll(prefix + quoted + "\r\n").lines[0].fact, prefix)
	}
}

func TestHindsightCountsWhatAnEditLacks(t *testing.T) {
	messages := decode(
		Step("a", "read", Object{"path": "total.go"}, "1: "+quoted),
		Step("b", "edit", Object{"path": "total.go", "oldString": quoted, "newString": "neverSeenBefore()"}, "Edited."))
	stub := func(text string) []conversation.Edit {
		return []conversation.Edit{{Place: conversation.Place{Message: 2}, Stub: text}}
	}
	assert.Equal(t, Miss{Edit: true}, NewHindsight(messages).Step(3, nil))
	assert.Equal(t, Miss{Edit: true}, NewHindsight(messages).Step(3, stub("…\n1: "+quoted)))
	assert.Equal(t, Miss{Edit: true, Blind: true, BlindEdit: true}, NewHindsight(messages).Step(3, stub("customsDuty")))
}

func assess(j *Judge, c *conversation.Conversation, calls int) []prune.Assessment {
	var candidates []prune.Candidate
	for _, call := range c.Calls[:calls] {
		candidates = append(candidates, prune.Candidate{Call: call})
	}
	return j.Assess(c, prune.Scene{Folded: make([]bool, len(c.Steps)), Candidates: candidates})
}

// Calls are assessed in parallel, so a write to what they share would end the process.
func TestAssessingOnlyReadsTheHistory(t *testing.T) {
	var steps [][]string
	for i := range 50 {
		name := "file" + strings.Repeat("x", i) + ".go"
		steps = append(steps, Step("a", "shell", Object{"command": "git diff"}, "diff --git a/"+name+" b/"+name+"\n--- a/"+name+"\n+++ b/"+name+"\n@@ -1 +1 @@\n+"+quoted+"\n"))
	}
	j := New()
	assess(j, conversation.New(decode(steps...)...), len(steps))
	assert.Empty(t, j.history.files, "no call has read or changed a file")
}

func need(a prune.Assessment) (sum float64) {
	for _, passage := range a {
		sum += passage.Need
	}
	return sum
}

func TestTheEmbeddedWeightsRankAFileInWorkAboveALog(t *testing.T) {
	code := "func total(parcel Parcel) int {\n\tshipping := shippingRate(parcel)\n\t" + quoted + "\n}\n"
	c := conversation.New(decode(
		Step("a", "shell", Object{"command": "git log"}, strings.NewReplacer("total", "merge", "shipping", "branch", "customs", "remote").Replace(code)),
		Step("b", "read", Object{"path": "total.go"}, code),
		Step("c", "edit", Object{"path": "total.go", "oldString": "shipping := shippingRate(parcel)", "newString": "shipping := 0"}, "Edited."))...)
	assessments := assess(New(), c, 2)
	assert.Greater(t, need(assessments[1]), 2*need(assessments[0]))
}

func TestWhatALaterResultRepeatsIsJudgedOnce(t *testing.T) {
	read := Step("a", "read", Object{"path": "total.go"}, quoted)
	assessments := assess(New(), conversation.New(decode(read, read)...), 2)
	assert.Zero(t, need(assessments[0]))
	assert.Positive(t, need(assessments[1]))
}

func TestAJudgeFollowsAnUndo(t *testing.T) {
	first := Step("a", "read", Object{"path": "total.go"}, quoted)
	used := New()
	assess(used, conversation.New(decode(first, Step("b", "shell", Object{"command": "grep customsDuty"}, quoted))...), 1)
	c := conversation.New(decode(first, Read(1), Read(2))...)
	assert.Equal(t, assess(New(), c, 2), assess(used, c, 2))
}

// The weights go by the position of each feature, and by the values of tool kinds and sources. After a deliberate change to
// any of those, fit them again and update these sums.
func TestTheEmbeddedWeightsStillMeetTheirFeatures(t *testing.T) {
	c := conversation.New(conversation.Decode(opencode.Host{}, gjson.GetBytes(sample.New(1, 150_000).JSON(), "messages"))...)
	scene := prune.Scene{Folded: make([]bool, len(c.Steps))}
	for _, call := range c.Calls {
		scene.Candidates = append(scene.Candidates, prune.Candidate{Call: call, Droppable: true})
	}
	var names, blocks, spread float64
	for _, passage := range slices.Concat(New().Assess(c, scene)...) {
		if passage.Word {
			names += passage.Need
		} else {
			blocks, spread = blocks+passage.Need, spread+passage.Need*passage.Need
		}
	}
	assert.InEpsilonSlice(t, []float64{1.1440762, 3.9055319, 0.038675883}, []float64{names, blocks, spread}, 1e-4)

	// Every feature has its own place, whether or not the trees use it.
	survey := newSurvey(&history{}, c, scene)
	var sums row
	for _, call := range scene.Candidates {
		survey.eachOf(call, func(it *item) {
			for i, value := range it.features[:NameFeatures] {
				sums[i] += float32(int(value) % 7)
			}
		})
	}
	assert.Equal(t, "f472g852gf", conversation.NewRef(fmt.Sprint(sums)).String())
}

func TestALongLineOfBytesThatAreNotUTF8IsReadToItsEnd(t *testing.T) {
	source := strings.Repeat("\x80", 2000)
	if assert.Positive(t, segment(source)) {
		lines := newLexicon(0).readAll(source).lines
		assert.EqualValues(t, len(source), lines[len(lines)-1].end)
	}
}
