package setup

import (
	_ "embed"
	"errors"
	"path/filepath"
	"strings"
)

var (
	//go:embed templates/command.md
	commandTemplate string
	//go:embed templates/skill.md
	skillTemplate string
	//go:embed templates/agents.md
	agentsTemplate string
)

const (
	commandFile = ".opencode/commands/memory-recall.md"
	skillFile   = ".opencode/skills/project-memory/SKILL.md"
	agentsFile  = "AGENTS.md"

	// A comment in the front matter, which the model does not see.
	fileMarker = "# " + Name + ":generated "
)

// Command writes the /memory-recall command.
func (in *Installer) Command() (string, error) { return in.generate(commandFile, commandTemplate) }

// Skill writes the skill that says when to search and when to save.
func (in *Installer) Skill() (string, error) { return in.generate(skillFile, skillTemplate) }

// generate writes a whole file. template is what follows the marker.
func (in *Installer) generate(name, template string) (string, error) {
	path := filepath.Join(in.project.root, name)
	return in.writePrompt(name, func(text string) (string, error) {
		if exists(path) {
			if sum, err := generatedSum(text); err != nil || sum == checksum(template) {
				return text, err
			}
		}
		return strings.ReplaceAll("---\n"+fileMarker+checksum(template)+"\n"+template, "\n", lineEnd(text)), nil
	})
}

// generatedSum gives the checksum of a file that is still as we wrote it.
func generatedSum(text string) (string, error) {
	head, rest, marked := strings.Cut(text, fileMarker)
	if !marked {
		return "", errNotOurs
	}
	sum, body, _ := strings.Cut(rest, "\n")
	if sum = strings.TrimSpace(sum); strings.Trim(head, bom+whiteSpace) != "---" || sum != checksum(body) {
		return "", errEdited
	}
	return sum, nil
}

// Agents adds the marked block to AGENTS.md.
func (in *Installer) Agents() (string, error) { return in.writePrompt(agentsFile, withAgentsBlock) }

func withAgentsBlock(text string) (string, error) {
	if strings.Contains(text, "\x00") {
		return "", errors.New("line 1: not UTF-8 text")
	}
	end := lineEnd(text)
	return markdownMarkers.put(text, agentsTemplate, end, func(block string) string {
		switch {
		case strings.TrimPrefix(text, bom) == "":
			return text + block + end
		case strings.HasSuffix(text, "\n"):
			return text + end + block + end
		}
		return text + end + end + block
	})
}

func withoutAgentsBlock(text string) (string, error) {
	present, err := markdownMarkers.find(text)
	if present == nil {
		return text, err
	}
	end := lineEnd(text[present.start:])
	before, after := present.around(text, end)
	if present.end == len(text) || strings.HasSuffix(before, "\n"+end) {
		before = strings.TrimSuffix(before, end) // the blank line that set it off
	}
	return before + after, nil
}

func (in *Installer) writePrompt(name string, edit func(string) (string, error)) (string, error) {
	changed, err := in.project.change(filepath.Join(in.project.root, name), func(text string, _ *fileRecord) (string, error) { return edit(text) })
	return outcome(name, changed, err)
}

// outcome describes the result of writing marked text. Leaving the user's own text alone is no failure.
func outcome(name string, changed bool, err error) (string, error) {
	if reason, ok := errors.AsType[reasonToLeave](err); ok {
		return "left " + name + " alone: " + reason.Error(), nil
	} else if changed {
		return "wrote " + name, err
	}
	return "already in " + name, err
}
