package judge

import (
	"path"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

const (
	skimSteps    = 16
	outlineShare = 10 // an outline takes at most a tenth of its result
)

// skimmed reports whether the model has only been reading, this result included, without using what it read. The recordings
// have next to no such stretches, so the fitted model takes one for the run-up to an edit and would keep it all.
func (s *survey) skimmed(call *conversation.Call) bool {
	if s.step-s.lastUse < skimSteps || int32(call.Step) <= s.lastUse {
		return false
	}
	for _, name := range call.Paths {
		if edits, _ := s.after(s.file(name).edits, int32(call.Step)); edits > 0 || s.prompt > call.At.Message && s.promptNames(name) {
			return false
		}
	}
	return true
}

func (s *survey) promptNames(file string) bool {
	return slices.ContainsFunc(s.conv.Messages[s.prompt].Parts, func(part conversation.Part) bool {
		return strings.Contains(part.Text, path.Base(file))
	})
}

// outline asks for a result's outer declarations, or the files that it lists, and for nothing else.
func (s *survey) outline(call *conversation.Call) prune.Assessment {
	var a prune.Assessment
	t, room := s.at(call.Result), len(call.Output)/outlineShare
	for i, l := range t.lines {
		names := t.namesOf(i)
		listsFile := len(call.Paths) == 0 && len(names) > 0 && kindOfFile(s.spellings[names[0]]) > 0
		if size := int(l.end - l.start); (l.declaration && l.indent <= 4 || listsFile) && size <= room {
			passage := prune.Passage{Span: prune.Span{int(l.start), int(l.end)}}
			passage.Need = 1.5 * prune.DefaultCutoff * float64(passage.Tokens())
			a.Passages, room = append(a.Passages, passage), room-size
		}
	}
	return a
}
