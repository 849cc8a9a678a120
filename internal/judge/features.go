package judge

import (
	"path"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge/boost"
)

// The features of an item, for fitting and for use alike. Ages are in steps. A change here needs the weights fitted again.
const (
	// The conversation.
	userSpoke = iota
	turnLength
	editsLately

	// The call.
	toolKind
	resultSize
	age
	ageInTurns
	failed
	inInput
	repeatedLater // the share of its lines that a later result shows too
	usedIn5       // the share of its names that the last 5 steps used
	usedIn30
	laterReads // of its file
	laterEdits
	fileEdits
	fileEditAge
	fileReadAge
	fileKind
	fileInPrompt
	fileInProse

	// The block of lines.
	position
	homeLines
	blockSize
	blockComments
	blockRereads
	blockUseAge // since one of its names was used
	blockSaidAge
	blockUsedShare
	blockEditAge // since one of its lines was written or replaced
	editDistance // in lines, to one that was
	useDistance  // to a name used lately

	// The name.
	nameMentions
	nameResults
	nameUses
	nameUseAge
	nameFirstAge
	nameLength
	nameBytes // which classes it has
	nameCapital
	nameFile
	nameDeclared
	nameWords
	nameInPrompt
	nameInProse
	nameInCalls
	nameLeastWord
	namePlace // in its line
	lineNames
	lineLength
	lineIndent
	lineDeclares
	lineComment

	// NameFeatures and BlockFeatures are how many of a row's first values each model uses.
	NameFeatures
	BlockFeatures = nameMentions
)

type row = boost.Row

const (
	longAgo    = 500
	lately     = 30
	farthest   = 200
	manyEvents = 30
)

func flag(set bool) float32 {
	if set {
		return 1
	}
	return 0
}

func share(part, whole int) float32 { return float32(part) / float32(max(1, whole)) }

func (h *history) since(step int32) float32 { return float32(min(longAgo, h.step-step)) }

// mood is the features of the conversation as a whole.
type mood struct{ userSpoke, turnLength, editsLately float32 }

func moodOf(c *conversation.Conversation) mood {
	m := mood{userSpoke: flag(c.BetweenTurns())}
	for i, step := range slices.Backward(c.Steps[max(0, len(c.Steps)-lately):]) {
		m.turnLength += flag(step.Turn == c.Turns)
		edits := slices.ContainsFunc(step.Calls, func(call *conversation.Call) bool { return call.Kind == conversation.EditTool })
		m.editsLately += flag(edits && i >= min(lately, len(c.Steps))-10)
	}
	return m
}

func (s *survey) callFeatures(r *row, call *conversation.Call) {
	step, t := int32(call.Step), s.at(call.Result)
	var lines, repeated, in5, in30 int
	for i := range t.lines {
		if f := t.lines[i].fact; f != noFact {
			if lines++; s.facts[f].shown > step {
				repeated++
			}
		}
	}
	for _, name := range t.names {
		if age := s.step - s.facts[name].used; age < 5 {
			in5++
		} else if age < 30 {
			in30++
		}
	}
	*r = row{
		userSpoke: s.mood.userSpoke, turnLength: s.mood.turnLength, editsLately: s.mood.editsLately,
		toolKind: float32(call.Kind), resultSize: float32(len(call.Output)), failed: flag(conversation.Unsuccessful(call.Failed, call.Output)),
		age: s.since(step), ageInTurns: float32(s.conv.Turns - s.conv.Steps[step].Turn),
		repeatedLater: share(repeated, lines), usedIn5: share(in5, len(t.names)), usedIn30: share(in5+in30, len(t.names)),
		fileEditAge: longAgo, fileReadAge: longAgo,
	}
	if len(call.Paths) == 0 {
		return
	}
	f, name := s.file(call.Paths[0]), path.Base(call.Paths[0])
	r[laterReads], r[fileReadAge] = s.after(f.reads, step)
	r[laterEdits], r[fileEditAge] = s.after(f.edits, step)
	r[fileEdits], r[fileKind] = float32(min(manyEvents, len(f.edits))), kindOfFile(name)
	topic := s.topics.affinity(strings.TrimSuffix(name, path.Ext(name)))
	r[fileInPrompt], r[fileInProse] = topic.prompt, topic.prose
}

// after counts the steps that follow the given one, and gives the age of the last of all.
func (s *survey) after(steps []int32, step int32) (count, age float32) {
	if len(steps) == 0 {
		return 0, longAgo
	}
	first, _ := slices.BinarySearch(steps, step+1)
	return float32(min(manyEvents, len(steps)-first)), s.since(steps[len(steps)-1])
}

// kindOfFile ranks a name: 0 no file, 1 data, 2 prose, 3 a test, 4 source.
func kindOfFile(name string) float32 {
	switch path.Ext(name) {
	case ".go", ".ts", ".tsx", ".js", ".jsx", ".mjs", ".py", ".rs", ".java", ".kt", ".c", ".h", ".cc", ".cpp", ".cs", ".rb", ".php", ".swift", ".sh":
		return 4 - flag(strings.Contains(name, "test") || strings.Contains(name, "spec"))
	case ".md", ".mdx", ".rst":
		return 2
	case ".json", ".jsonl", ".yaml", ".yml", ".toml", ".txt", ".log", ".xml", ".lock", ".csv":
		return 1
	}
	return 0
}

// heat lists the lines of a text near which the model has lately worked.
type heat struct{ edits, uses []int }

func (s *survey) heatOf(t *text) heat {
	var h heat
	for i := range t.lines {
		// A line or a name that is everywhere says nothing about this place.
		if p := &s.facts[t.lines[i].fact]; p.edited != never && p.mentions <= 2*p.results {
			h.edits = append(h.edits, i)
		}
		if slices.ContainsFunc(t.namesOf(i), func(name fact) bool { return s.specific(name) && s.step-s.lastActive(name) < lately/3 }) {
			h.uses = append(h.uses, i)
		}
	}
	return h
}

func (s *survey) specific(name fact) bool { return s.facts[name].mentions <= 4*s.facts[name].results }

func (s *survey) lastActive(name fact) int32 { return max(s.facts[name].used, s.facts[name].said) }

func distance(lines []int, from, to int) float32 {
	nearest := farthest
	next, _ := slices.BinarySearch(lines, from)
	if next < len(lines) {
		nearest = min(nearest, max(0, lines[next]-to+1))
	}
	if next > 0 {
		nearest = min(nearest, from-lines[next-1])
	}
	return float32(nearest)
}

func (s *survey) blockFeatures(r *row, t *text, from, to int, h heat) {
	var comments, lines, results, names, usedNames int
	used, said, edited := int32(never), int32(never), int32(never)
	for i := from; i < to; i++ {
		l := &t.lines[i]
		if l.comment {
			comments++
		}
		if p := &s.facts[l.fact]; l.fact != noFact {
			lines, results, edited = lines+1, results+int(min(p.results, 5)), max(edited, p.edited)
		}
		for _, name := range t.namesOf(i) {
			p := &s.facts[name]
			if names++; s.step-p.used < lately {
				usedNames++
			}
			if s.specific(name) {
				used, said = max(used, p.used), max(said, p.said)
			}
		}
	}
	r[position], r[blockSize] = float32(from), float32(t.lines[to-1].end-t.lines[from].start)
	r[blockComments], r[blockRereads], r[blockUsedShare] = share(comments, to-from), share(results, lines), share(usedNames, names)
	r[blockUseAge], r[blockSaidAge], r[blockEditAge] = s.since(used), s.since(said), s.since(edited)
	r[editDistance], r[useDistance] = distance(h.edits, from, to), distance(h.uses, from, to)
}

func (s *survey) nameFeatures(r *row, name fact, t *text, index, place int) {
	p, spelling, l := &s.facts[name], s.spellings[name], &t.lines[index]
	var classes uint8
	for i := range len(spelling) {
		classes |= class[spelling[i]]
	}
	topic := s.topics.affinity(spelling)
	r[nameMentions], r[nameResults], r[nameUses] = float32(p.mentions), float32(p.results), float32(p.uses)
	r[nameUseAge], r[nameFirstAge], r[nameDeclared] = s.since(p.used), s.since(p.first), flag(p.declared)
	r[nameLength], r[nameBytes], r[nameCapital] = float32(len(spelling)), float32(classes), flag(class[spelling[0]] == upper)
	r[nameFile], r[nameWords] = kindOfFile(spelling), topic.words
	r[nameInPrompt], r[nameInProse], r[nameInCalls], r[nameLeastWord] = topic.prompt, topic.prose, topic.calls, topic.least
	r[namePlace], r[lineNames], r[lineLength] = float32(place), float32(len(t.namesOf(index))), float32(l.end-l.start)
	r[lineIndent], r[lineDeclares], r[lineComment] = float32(l.indent), flag(l.declaration), flag(l.comment)
}
