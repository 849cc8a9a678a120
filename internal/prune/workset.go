package prune

import (
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// The working set is what the model works from, as opposed to what it works on. No judge that counts names and lines can see
// its worth, so it stays whole by rule until a limit of the provider demands otherwise.

// refetchSteps is how long a call stays once the model has shown, by fetching it again, that pruning it was a mistake.
const refetchSteps = 20

// planTurns is how long a plan in a file stays after the model last opened it. Nothing says when such a plan is done.
const planTurns = 2

var (
	instructionFile = regexp.MustCompile(`(?i)^(?:(?:agents|claude|gemini|skill|conventions|copilot-instructions)(?:\.\w+)?\.md|\.\w+rules|.+\.mdc|.+\.instructions\.md)$`)
	planFile        = regexp.MustCompile(`(?i)(?:(?:^|/)(?:\w+[-_])?(?:plan|todo|tasks)|(?:^|/)plans/[^/]+)\.md$`)
	fileName        = regexp.MustCompile(`[\w@-][\w.@-]*\.[A-Za-z]\w{0,7}\b`)
	following       = regexp.MustCompile(`(?i)\b(?:follow|adhere|obey|comply|conform|abide|stick to|according to|as (?:described|specified|documented|laid out) in|rules|guidelines|conventions|instructions)\b`)
	lineRange       = regexp.MustCompile(`\b(\d+),\d+p`)
)

// namedFiles holds the files that the user has told the model to work from.
type namedFiles struct {
	messages int            // that have been read
	until    map[string]int // by base name: the last turn for which it stays
}

// read looks at the new prompts. A document stays for good if the user said to follow it, and otherwise for their turn.
// So does code that is given as a pattern to follow.
func (n *namedFiles) read(c *conversation.Conversation) {
	const promptBytes, nearBytes = 8 << 10, 100
	if n.until == nil {
		n.until = map[string]int{}
	}
	for ; n.messages < len(c.Messages); n.messages++ {
		message := &c.Messages[n.messages]
		if !message.IsPrompt() {
			continue
		}
		turn := c.Turns
		if message.Step+1 < len(c.Steps) {
			turn = c.Steps[message.Step+1].Turn
		}
		for _, part := range message.Parts {
			text := textutil.Head(part.Text[:len(part.Text)-part.Quoted], promptBytes)
			for _, at := range fileName.FindAllStringIndex(text, -1) {
				name := strings.ToLower(text[at[0]:at[1]])
				followed := following.MatchString(text[max(0, at[0]-nearBytes):min(len(text), at[1]+nearBytes)])
				if document := isDocument(name); followed && document {
					n.until[name] = math.MaxInt
				} else if followed || document {
					n.until[name] = max(n.until[name], turn)
				}
			}
		}
	}
}

func isInstructions(name string) bool {
	return (strings.Contains(name, ".md") || strings.HasSuffix(name, "rules")) && instructionFile.MatchString(name)
}

func isDocument(name string) bool {
	return slices.Contains([]string{".md", ".mdx", ".txt", ".rst", ".adoc", ".org"}, path.Ext(name))
}

// workingSet picks it out of a range of calls. Calls after the range can supersede those in it.
func (p *Planner) workingSet(from, to int) map[int]bool {
	c := p.conv
	p.named.read(c)
	set, versions := map[int]bool{}, map[string][]*conversation.Call{}
	refetched := map[conversation.Ref]int{}
	var plan string           // the newest plan file
	var listed bool           // a whole task list has been seen
	created := 0              // the turn in which the newest tasks were created, one call each
	actedOn := map[int]bool{} // by turn: a later call in it changed a file
	for _, call := range slices.Backward(c.Calls[from:]) {
		stays, turn, recent := false, c.Steps[call.Step].Turn, len(c.Steps)-1-call.Step < refetchSteps
		switch tool := strings.ToLower(call.Tool); {
		case call.Kind == conversation.QuestionTool || call.Failed && strings.Contains(textutil.Head(call.Output, 400), "he user said"):
			stays = true
		case call.Kind == conversation.RecallTool:
			stays = recent
		case call.Kind == conversation.AgentTool:
			// A turn that ends with a report and no change leaves the acting to the next.
			stays = (turn == c.Turns || turn == c.Turns-1 && !actedOn[turn])
		case call.Kind == conversation.PlanTool && strings.HasPrefix(tool, "task"):
			if stays = turn >= created && tool != "tasklist"; tool == "taskcreate" {
				created = max(created, turn)
			}
		case call.Kind == conversation.PlanTool && !call.Failed:
			stays, listed = !listed, listed || tool != "exitplanmode"
		}
		actedOn[turn] = actedOn[turn] || call.Changes()
		for _, name := range call.Paths {
			if call.Failed || call.Kind == conversation.SearchTool || call.Kind == conversation.ListTool {
				break
			}
			base := strings.ToLower(path.Base(name))
			if plan == "" && strings.HasSuffix(base, ".md") && planFile.MatchString(name) {
				plan = name
			}
			guides := name == plan && c.Turns-turn <= planTurns || p.named.until[base] >= max(1, c.Turns) || isInstructions(base)
			if key := FileKey(name); guides && !slices.ContainsFunc(versions[key], func(newer *conversation.Call) bool { return supersedes(newer, call) }) {
				stays, versions[key] = true, append(versions[key], call)
			}
		}
		if again, found := refetched[call.Ref]; found && p.calls[call.Index].since > 0 && p.calls[call.Index].since < c.Calls[again].Step && again < to {
			set[again] = true
		} else if !found && recent && call.ResultSize.Tokens > markerBytes {
			refetched[call.Ref] = call.Index
		}
		if stays && call.Index < to {
			set[call.Index] = true
		}
	}
	return set
}

// supersedes reports whether a call shows a newer version of what an earlier call showed of the same file.
func supersedes(newer, older *conversation.Call) bool {
	switch {
	case newer.Kind == conversation.EditTool:
		return false
	case newer.Kind == conversation.WriteTool || newer.Input == older.Input:
		return true
	}
	// A glance at the first lines does not stand for the whole file.
	return (firstLine(newer) == 1 || firstLine(newer) == firstLine(older)) && 2*len(newer.Output) >= len(older.Output) && (older.Changes() || firstLine(newer) == firstLine(older))
}

func firstLine(read *conversation.Call) int64 {
	if match := lineRange.FindStringSubmatch(read.Subject); match != nil {
		return gjson.Parse(match[1]).Int()
	}
	return max(1, gjson.Get(read.Input, "offset").Int(), gjson.Get(read.Input, "view_range.0").Int())
}

// FileKey is the last two segments of a path, since a model writes the same path both relative and absolute.
func FileKey(name string) string {
	folder := name[:max(0, strings.LastIndexByte(name, '/'))]
	return name[strings.LastIndexByte(folder, '/')+1:]
}
