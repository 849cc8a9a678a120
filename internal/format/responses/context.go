package responses

import (
	"regexp"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
)

var contextTag = regexp.MustCompile(`^<(environment_context|user_instructions|user_shell_command|user_action|turn_aborted|skill|hook_prompt|` +
	`(?:subagent|agent_message_board)_notification|(?:codex_internal|goal|startup)_context|recommended_plugins|image_resize_notice|heartbeat)[ >]`)

// IsContext reports whether a text in the user's role is one that Codex writes there, such as the environment or AGENTS.md.
func IsContext(text string) bool {
	text = strings.TrimSpace(text)
	if tag := contextTag.FindStringSubmatch(text); tag != nil {
		return strings.HasSuffix(text, "</"+tag[1]+">")
	}
	return strings.HasPrefix(text, "# AGENTS.md instructions") && strings.HasSuffix(text, "</INSTRUCTIONS>")
}

func onlyContext(parts []conversation.Part) bool {
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(part conversation.Part) bool { return !IsContext(part.Text) })
}
