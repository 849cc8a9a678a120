package judge

import (
	"path"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge/boost"
	"fast-opencode-compaction/internal/prune"
)

// The features of an item, for fitting and for use alike. Ages are in steps. A change here needs the weights fitted again.
const (
	// The conversation.
	userSpoke = iota
	turnLength
	turnEdited
	usualTurn // its length
	stepsSoFar
	promptSize
	editsLately
	readsLately
	lastEditAge
	lastCommitAge
	farEdits // the share of its edits that the model has made from an old reading, without looking again
	farNames

	// The call.
	toolKind
	resultSize
	age
	ageInTurns
	failed
	editsSince    // of any file
	repeatedLater // the share of its lines that a later result shows too
	usedIn5       // the share of its names that the last 5 steps used
	usedIn30
	source // a prune.Source

	// Its file.
	inDiff
	fileCount
	fileKind
	fileReads
	fileEdits
	laterReads
	laterEdits
	fileWritten   // by the model, before it was ever read
	fileCommitted // since its last edit
	fileInPrompt
	fileInProse
	fileEditTurns
	fileEditAge
	fileReadAge
	fileSaidAge // since the model, and the user, named it
	fileAskedAge
	fileShownAge // since a result did
	folderEditAge

	// The block of lines.
	position
	homeLines
	blockSize
	blockComments
	blockRereads
	blockShownAge
	blockUseAge // since one of its names was used
	blockSaidAge
	blockUsedShare
	blockEditAge  // since one of its lines was written or replaced
	blockReplaced // the share of its lines that an edit has taken out
	editDistance  // in lines, to one that was
	useDistance   // to a name used lately

	// The name.
	nameMentions
	nameResults
	nameUses
	nameUseAge
	nameFirstAge
	nameShownAge
	nameSaidAge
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

// conversationFeatures gives the row from which every item's starts.
func (s *survey) conversationFeatures() row {
	c := s.conv
	r := row{
		userSpoke: flag(c.BetweenTurns()), turnEdited: flag(s.lastEdit() >= 0 && c.Steps[s.lastEdit()].Turn == c.Turns),
		usualTurn: share(len(c.Steps), c.Turns), stepsSoFar: float32(len(c.Steps)), promptSize: float32(s.promptBytes),
		lastEditAge: s.since(s.lastEdit()), lastCommitAge: s.since(s.lastCommit), farEdits: s.quoting.share(), farNames: s.naming.share(),
	}
	for back := range min(lately, len(c.Steps)) {
		step := c.Steps[len(c.Steps)-1-back]
		did := func(kinds ...conversation.ToolKind) bool {
			return slices.ContainsFunc(step.Calls, func(call *conversation.Call) bool { return slices.Contains(kinds, call.Kind) })
		}
		r[turnLength] += flag(step.Turn == c.Turns)
		r[editsLately] += flag(back < 10 && did(conversation.EditTool))
		r[readsLately] += flag(back < 5 && did(conversation.ReadTool, conversation.SearchTool))
	}
	return r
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
	r[toolKind], r[resultSize], r[failed] = float32(call.Kind), float32(len(call.Output)), flag(conversation.Unsuccessful(call.Failed, call.Output))
	r[age], r[ageInTurns] = s.since(step), float32(s.conv.Turns-s.conv.Steps[step].Turn)
	r[repeatedLater], r[usedIn5], r[usedIn30] = share(repeated, lines), share(in5, len(t.names)), share(in5+in30, len(t.names))
	r[editsSince], _ = s.after(s.edits, step)
}

// fileFeatures describes the files that a text is from.
func (s *survey) fileFeatures(r *row, step int32, paths []string) {
	clear(r[inDiff:fileEditTurns])
	for feature := fileEditTurns; feature <= folderEditAge; feature++ {
		r[feature] = longAgo
	}
	r[fileCount] = float32(len(paths))
	// Of several files, the one that is most in use speaks for the call.
	for _, name := range paths {
		f, base := s.files[prune.FileKey(name)], path.Base(name)
		most := func(feature int, value float32) { r[feature] = max(r[feature], value) }
		least := func(feature int, value float32) { r[feature] = min(r[feature], value) }
		reads, readAge := s.after(f.reads, step)
		edits, editAge := s.after(f.edits, step)
		topic := s.topics.affinity(strings.TrimSuffix(base, path.Ext(base)))
		most(laterReads, reads)
		most(laterEdits, edits)
		most(fileReads, float32(min(manyEvents, len(f.reads))))
		most(fileEdits, float32(min(manyEvents, len(f.edits))))
		most(fileKind, kindOfFile(base))
		most(fileInPrompt, topic.prompt)
		most(fileInProse, topic.prose)
		least(fileReadAge, readAge)
		least(fileEditAge, editAge)
		if n := len(f.edits); n > 0 {
			least(fileEditTurns, float32(s.conv.Turns-s.conv.Steps[f.edits[n-1]].Turn))
			most(fileCommitted, flag(s.lastCommit > f.edits[n-1]))
			most(fileWritten, flag(len(f.reads) == 0 || f.edits[0] < f.reads[0]))
		}
		if after := s.folders[path.Base(path.Dir(name))]; after > 0 {
			least(folderEditAge, s.since(after-1))
		}
		if named, known := s.numbers[xxhash.Sum64String(base)]; known {
			p := &s.facts[named]
			least(fileSaidAge, s.since(p.said))
			least(fileAskedAge, s.since(p.asked))
			least(fileShownAge, s.since(p.shown))
		}
	}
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

func (s *survey) lastActive(name fact) int32 {
	return max(s.facts[name].used, s.facts[name].said, s.facts[name].asked)
}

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
	var comments, lines, results, names, usedNames, replaced int
	shown := int32(never)
	used, said, edited := int32(never), int32(never), int32(never)
	for i := from; i < to; i++ {
		l := &t.lines[i]
		if l.comment {
			comments++
		}
		if p := &s.facts[l.fact]; l.fact != noFact {
			lines, results, edited = lines+1, results+int(min(p.results, 5)), max(edited, p.edited)
			if p.mentions <= 2*p.results {
				shown = max(shown, p.shown)
			}
			if p.replaced != never || l.replaced {
				replaced++
			}
		}
		for _, name := range t.namesOf(i) {
			p := &s.facts[name]
			if names++; s.step-p.used < lately {
				usedNames++
			}
			if s.specific(name) {
				used, said = max(used, p.used), max(said, p.said, p.asked)
			}
		}
	}
	r[position], r[blockSize] = float32(from), float32(t.lines[to-1].end-t.lines[from].start)
	r[blockComments], r[blockRereads], r[blockUsedShare] = share(comments, to-from), share(results, lines), share(usedNames, names)
	r[blockUseAge], r[blockSaidAge], r[blockEditAge] = s.since(used), s.since(said), s.since(edited)
	r[blockShownAge], r[blockReplaced] = s.since(shown), share(replaced, lines)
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
	r[nameShownAge], r[nameSaidAge] = s.since(p.shown), s.since(max(p.said, p.asked))
	r[nameLength], r[nameBytes], r[nameCapital] = float32(len(spelling)), float32(classes), flag(class[spelling[0]] == upper)
	r[nameFile], r[nameWords] = kindOfFile(spelling), topic.words
	r[nameInPrompt], r[nameInProse], r[nameInCalls], r[nameLeastWord] = topic.prompt, topic.prose, topic.calls, topic.least
	r[namePlace], r[lineNames], r[lineLength] = float32(place), float32(len(t.namesOf(index))), float32(l.end-l.start)
	r[lineIndent], r[lineDeclares], r[lineComment] = float32(l.indent), flag(l.declaration), flag(l.comment)
}
