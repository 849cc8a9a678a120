package doctor

import (
	"context"
	"slices"

	"fast-opencode-compaction/internal/tool/setup"
)

func labelsOf(agent *setup.Agent) hostLabels {
	return hostLabels{name: agent.Title, program: agent.Name, prefix: agent.Name + "-", restart: "restart " + agent.Title, install: " --agent " + agent.Name}
}

// adviseOn says how agents get the server. To lack it is no problem, since run and import need none.
func (r *Report) adviseOn(used setup.Used) {
	for _, agent := range used.Agents {
		labels := labelsOf(agent)
		r.check(labels, "mcp").warn("not set up, so "+agent.Title+" can search the archive only under `"+setup.Name+" run "+agent.Name+"`",
			"run `"+setup.Name+" install"+labels.install+"`")
	}
	if used.Gemini {
		r.check(hostLabels{}, "gemini-mcp").ok("not checked; " + setup.GeminiAdvice)
	}
}

// examineAgent checks an agent whose files name our server.
func (r *Report) examineAgent(ctx context.Context, agent *setup.Agent, found setup.AgentConfig) {
	host, c := r.check(labelsOf(agent), "host"), r.check(labelsOf(agent), "mcp")
	if version := hostVersion(ctx, host, agent.Title); version != "" {
		host.ok(agent.Title + " " + version)
	}
	for _, broken := range found.Broken {
		c.fail(broken.Err.Error(), "fix it; until then "+agent.Title+" cannot load it")
	}
	if found.Namesake != "" {
		c.warn("another server in "+found.Namesake+" has the name "+setup.Name, "rename it")
	}
	if found.Untrusted != "" {
		c.warn(found.Untrusted+" loads only once "+agent.Title+" trusts the project", "start "+agent.Title+" here, and answer its question")
	}
	for _, server := range found.Servers {
		if server.Disabled {
			c.warn(server.Key+" in "+server.Source+" is switched off", "switch it on in "+agent.Title+", or remove it")
		}
	}
	checkCommands(c, found.Servers, false)
}

func namesServer(found setup.AgentConfig) bool {
	return len(found.Servers) > 0 || found.Namesake != "" || slices.ContainsFunc(found.Broken, mayListPlugin)
}

func mayListPlugin(b setup.Broken) bool { return b.MentionsPlugin }
