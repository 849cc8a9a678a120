package doctor

import (
	"context"
	"slices"

	"fast-opencode-compaction/internal/tool/setup"
)

// examineAgent checks an agent whose files name our server.
func (r *Report) examineAgent(ctx context.Context, agent *setup.Agent, found setup.AgentConfig) {
	labels := hostLabels{name: agent.Title, program: agent.Name, prefix: agent.Name + "-", restart: "restart " + agent.Title, install: " --agent " + agent.Name}
	host, c := r.check(labels, "host"), r.check(labels, "mcp")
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
