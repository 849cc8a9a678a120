package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/importer/git"
	"fast-opencode-compaction/internal/tool/setup"
)

func newInitCommand() *cobra.Command {
	options := installOptions{target: setup.Target{Agent: setup.OpenCode}}
	var yes, index bool
	var agents []string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Set this project up, and import its past conversations and commits",
		Long: `Do what install does for each agent that you use, add a post-commit hook, and
import the project's conversations and commits. OpenCode also gets a
/memory-recall command, a skill and, as Pi does, a block in AGENTS.md.

A terminal gets a checklist first. The files in the project are safe to commit:
what names a path of this machine goes to your own configuration or .git/hooks.
A second run changes no file; uninstall takes it all out again.`,
		Example: "  " + name + " init\n  " + name + " init --agent claude\n  " + name + " init --yes --skip-hook --plugin GIT_URL",
		Args:    takes(0, 0),
	}
	steps := append(options.steps(),
		setup.Step{Name: "command", Title: "add the /memory-recall command", Run: func() (string, error) { return options.installer.Command() }},
		setup.Step{Name: "skill", Title: "add the project-memory skill", Run: func() (string, error) { return options.installer.Skill() }},
		setup.Step{Name: "agents", Title: "add a block to AGENTS.md", Run: func() (string, error) { return options.installer.Agents() }},
		setup.Step{Name: "hook", Title: "add a post-commit hook that imports each commit", Run: func() (string, error) { return options.installer.Hook() }},
		setup.Step{Name: "import", Title: "import the project's past conversations", Run: func() (string, error) {
			options := importOptions{project: "."}
			report, err := runImport(cmd, options)
			outcome := strings.TrimSpace(describeImport(report, false) + "\n" + options.describeAgents(report))
			if report.Failed > 0 { // named already, and no fault of the setup
				outcome += "\n" + describeFailures(report) + "."
			}
			return outcome, err
		}},
		setup.Step{Name: "import-git", Title: "import the project's commits", Run: func() (string, error) {
			outcome, err := runImportGit(cmd, ".", importer.DefaultMaxCommits, false, false)
			if errors.Is(err, git.ErrNoRepository) {
				return "skipped: git finds no repository here", nil
			}
			return outcome, err
		}},
		setup.Step{Name: "index", Title: "download a model of 91 MB, to search by meaning", Run: func() (string, error) {
			if !index { // nothing is downloaded unasked
				return "skipped: to search by meaning too, run `" + name + " index`, which downloads a model of 91 MB", nil
			}
			return indexOptions{}.run(cmd)
		}},
	)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		used, err := setup.UsedByName(agents)
		if err != nil {
			return err
		} else if len(agents) == 0 {
			used = setup.FindUsed(".")
		}
		used.OpenCode = used.OpenCode || options.plugin != ""
		if err := options.open(cmd); err != nil {
			return err
		}
		steps := options.stepsFor(used, steps)
		out := cmd.OutOrStdout()
		if !yes && isTerminalStream(cmd.InOrStdin()) && isTerminalStream(out) {
			fmt.Fprintf(out, "Setting up %s\n\n", options.installer.Root())
			if err := setup.Choose(cmd.InOrStdin(), out, steps); err != nil {
				return err
			}
			index = true
		}
		return setup.Run(out, steps)
	}
	options.addFlags(cmd, "project", steps)
	cmd.Flags().StringArrayVar(&agents, "agent", nil, "set up only the agent with this `name`, which may be repeated: opencode, claude or codex")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("agent", completeAgents))
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "show no checklist")
	cmd.Flags().BoolVar(&index, "index", false, "run index too, where no checklist offers it")
	return cmd
}

// stepsFor drops the steps of agents that are not used, and gives each of the others its own step for the server.
func (o *installOptions) stepsFor(used setup.Used, all []setup.Step) (steps []setup.Step) {
	applies := map[string]bool{
		"plugin": used.OpenCode, "mcp": used.OpenCode, "command": used.OpenCode, "skill": used.OpenCode,
		"agents": used.OpenCode || used.Pi, // the block is about the plugin's tool
	}
	for _, step := range all {
		if applied, limited := applies[step.Name]; applied || !limited {
			steps = append(steps, step)
		}
		if step.Name != "mcp" {
			continue
		}
		for _, agent := range used.Agents {
			step.Title, step.Run = "add the MCP server to "+agent.Title, func() (string, error) {
				installer, err := newInstaller(setup.Target{Agent: agent.Name, Scope: o.target.Scope})
				if err != nil {
					return "", err
				}
				outcome, err := installer.Server()
				return agent.Title + ": " + outcome + "\nto prune its requests too, start it with `" + name + " run " + agent.Name + "`", err
			}
			steps = append(steps, step)
		}
		if used.Gemini {
			step.Title, step.Run = "say how to add the MCP server to Gemini CLI", func() (string, error) { return setup.GeminiAdvice, nil }
			steps = append(steps, step)
		}
	}
	return steps
}
