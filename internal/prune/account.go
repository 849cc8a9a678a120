package prune

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// What the account of a short, old fold has room for. The reply that ended its turn says the rest.
const accountFiles, accountCommands, accountFindings = 6, 3, 1

// account is what a fold says about its steps. Each list holds the newest first.
type account struct {
	root               string // of most absolute paths, with its slash
	lastChange         map[string]int
	changed, read, ran roster
	said               []string
}

// roster holds the distinct files or commands of an account, up to a limit.
type roster struct {
	entries []entry
	index   map[string]int // -1 for one that found no room
	room    int
}

type entry struct {
	name  string
	calls []*conversation.Call
}

func (t *roster) add(name string, call *conversation.Call, wanted bool) {
	if t.index == nil {
		t.index = map[string]int{}
	}
	at, seen := t.index[name]
	switch {
	case seen && at >= 0:
		t.entries[at].calls = append(t.entries[at].calls, call)
	case wanted || !seen && t.room > 0:
		if !wanted {
			t.room--
		}
		t.index[name], t.entries = len(t.entries), append(t.entries, entry{name, []*conversation.Call{call}})
	default:
		t.index[name] = -1
	}
}

func (t *roster) more() string {
	if left := len(t.index) - len(t.entries); left > 0 {
		return " and " + strconv.Itoa(left) + " more"
	}
	return ""
}

// accountOf names the newest files, commands and findings, and any older that the judge wants. Scale multiplies how many.
func (p *Planner) accountOf(calls []*conversation.Call, decisions []*Decision, scale int) *account {
	a := &account{lastChange: map[string]int{}}
	a.changed.room, a.read.room, a.ran.room = 2*scale*accountFiles, scale*accountFiles, scale*accountCommands
	firm, other := scale*accountFindings, scale/2
	for i, call := range slices.Backward(calls) {
		q := &decisions[call.Index].Quotes
		if len(calls)-i > 2*listSteps && q.empty() { // no list has room left for it
			continue
		}
		switch {
		case touchesFiles(call) && !call.Failed:
			for _, name := range call.Paths {
				if !call.Changes() {
					a.read.add(name, call, q.Named)
				} else if a.changed.add(name, call, q.Named); a.lastChange[name] == 0 {
					a.lastChange[name] = call.Index
				}
			}
		case p.label(call) != "" && (q.Named || call.Kind != conversation.PlanTool && call.Kind != conversation.ListTool && call.Kind != conversation.SearchTool && !touchesFiles(call)):
			a.ran.add(p.label(call), call, q.Named)
		}

		step := p.conv.Steps[call.Step]
		if call != step.Calls[0] {
			continue
		}
		spans := slices.Clone(q.Said)
		if firm+other > 0 {
			for _, f := range p.findings(call) {
				if f.firm && firm > 0 {
					spans, firm = append(spans, f.Span), firm-1
				} else if other > 0 {
					spans, other = append(spans, f.Span), other-1
				}
			}
		}
		if text, _ := p.conv.Narration(step); len(spans) > 0 {
			var sentences []string
			for _, span := range join(spans) {
				sentences = append(sentences, strings.Join(strings.Fields(text[span[0]:span[1]]), " "))
			}
			a.said = append(a.said, "said: "+strings.ToValidUTF8(strings.Join(sentences, " "+gap+" "), ""))
		}
	}
	a.root = commonFolder(slices.Concat(a.changed.entries, a.read.entries))
	for i := range a.ran.entries {
		a.ran.entries[i].name = p.describeRuns(a.ran.entries[i])
	}
	return a
}

// describeRuns says how a command ended the last time, and how it failed before that.
func (p *Planner) describeRuns(e entry) string {
	newest := e.calls[0]
	text, outcome := "ran "+e.name, p.outcome(newest)
	if newest.Kind != conversation.ShellTool {
		if text = textutil.Line(newest.Tool, labelBytes) + " " + e.name; outcome == succeeded {
			return text
		}
	}
	if len(e.calls) > 1 {
		text += " (" + count(len(e.calls), "time") + ")"
	}
	for _, call := range e.calls[1:] {
		if earlier := p.outcome(call); outcome == succeeded && strings.HasPrefix(earlier, failed) {
			return text + ": " + earlier + ", then " + outcome
		}
	}
	return text + ": " + outcome
}

// commonFolder gives the deepest folder that holds two thirds of the absolute paths, if there are several.
func commonFolder(files []entry) (root string) {
	counts, absolute := map[string]int{}, 0
	for _, file := range files {
		if name := file.name; strings.HasPrefix(name, "/") || strings.Contains(name, ":/") {
			absolute++
			for end := strings.LastIndexByte(name, '/'); end > 0; end = strings.LastIndexByte(name[:end], '/') {
				counts[name[:end+1]]++
			}
		}
	}
	for folder, files := range counts {
		if files > 1 && 3*files >= 2*absolute && len(folder) > len(root) {
			root = folder
		}
	}
	return root
}

func (a *account) lines() (lines []string) {
	if a.root != "" {
		lines = append(lines, "in "+a.root)
	}
	var edited, wrote, read []entry
	for _, file := range slices.Backward(a.changed.entries) {
		if times := len(file.calls); file.calls[times-1].Kind == conversation.WriteTool && times == 1 {
			wrote = append(wrote, file)
		} else if edited = append(edited, file); times > 1 {
			edited[len(edited)-1].name += " (" + count(times, "time") + ")"
		}
	}
	for _, file := range slices.Backward(a.read.entries) {
		if a.lastChange[file.name] == 0 {
			read = append(read, file)
		}
	}
	more := a.changed.more()
	for _, list := range []struct {
		verb  string
		files []entry
	}{{"edited ", edited}, {"wrote ", wrote}} {
		if len(list.files) > 0 {
			lines, more = append(lines, list.verb+a.byFolder(list.files)+more), ""
		}
	}
	if len(read) > 0 {
		lines = append(lines, "read "+a.byFolder(read)+a.read.more())
	}
	for _, command := range slices.Backward(a.ran.entries) {
		lines = append(lines, command.name)
	}
	for _, said := range slices.Backward(a.said) {
		lines = append(lines, said)
	}
	return lines
}

// byFolder names each folder once: "a/b.go; c/: d.go, e.go".
func (a *account) byFolder(files []entry) string {
	var folders []string
	names := map[string][]string{}
	for _, file := range files {
		folder, name := path.Split(textutil.Line(strings.TrimPrefix(file.name, a.root), 3*labelBytes))
		if names[folder] == nil {
			folders = append(folders, folder)
		}
		names[folder] = append(names[folder], name)
	}
	for i, folder := range folders {
		if len(names[folder]) > 1 && folder != "" {
			folders[i] += ": "
		}
		folders[i] += strings.Join(names[folder], ", ")
	}
	return strings.Join(folders, "; ")
}
