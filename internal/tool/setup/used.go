package setup

import (
	"os/exec"
	"path/filepath"
	"slices"

	"fast-opencode-compaction/internal/format/gemini"
	"fast-opencode-compaction/internal/format/pi"
)

// Used says which agents to set up.
type Used struct {
	OpenCode, Pi, Gemini bool
	Agents               []*Agent
}

// FindUsed knows an agent by the files that its first run leaves. With no sign of any, it gives OpenCode.
func FindUsed(directory string) (u Used) {
	for _, a := range Agents {
		if home := a.home(); home != "" && (exists(home) || exists(a.userFile(home))) {
			u.Agents = append(u.Agents, a)
		}
	}
	u.Pi, u.Gemini = exists(pi.AgentDir()), len(gemini.Folders()) > 0
	u.OpenCode = !u.Pi && !u.Gemini && len(u.Agents) == 0 || hasOpenCode(directory)
	return u
}

// hasOpenCode does not go by OpenCode's data folder, in which the archive lies.
func hasOpenCode(directory string) bool {
	user, _ := userDir()
	signs := []string{user}
	directory, _ = filepath.Abs(directory)
	for _, dir := range ancestors(directory) {
		signs = append(append(signs, configFiles(dir)...), filepath.Join(dir, ".opencode"))
	}
	_, err := exec.LookPath(OpenCode)
	return err == nil || slices.ContainsFunc(signs, exists)
}

// UsedByName gives the agents with these names.
func UsedByName(names []string) (u Used, _ error) {
	for _, name := range names {
		switch agent, err := AgentNamed(name); {
		case err != nil:
			return u, err
		case agent == nil:
			u.OpenCode = true
		case !slices.Contains(u.Agents, agent):
			u.Agents = append(u.Agents, agent)
		}
	}
	return u, nil
}

// GeminiAdvice stands in for setting Gemini CLI up.
const GeminiAdvice = "to let Gemini CLI search the archive, give it an MCP server that runs `" + Name + " mcp`"
