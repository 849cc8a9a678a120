package keeper

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/telemetry"
	"fast-opencode-compaction/internal/textutil"
)

const memoryUsage = `/memory add [--name NAME] [--pin] TEXT: save a note
/memory list, edit ID TEXT, rm ID, pin ID, unpin ID: manage notes; a name does for an ID
/memory export [--secrets] FILE, import [--pin] FILE: notes as Markdown
/memory status: what pruning has saved in this conversation
/memory search QUERY: search this project's conversations, notes and commits
/memory zoom ID: an original, or a summary's two halves; with no id, the view that the model has
A long answer ends with an offset=N to add for its next page.`

// memoryArguments matches any text, as a verb, a subject and an offset.
var memoryArguments = regexp.MustCompile(`(?s)^(\S*)\s*(.*?)(?:\s+offset=(\d{1,9}))?$`)

const noRequest, dryRunNote = "No request in this conversation yet.", "dryRun: nothing is changed"

// Command is what the user has typed in a conversation. The other fields are those of a Request, by which the conversation
// is found before its first one.
type Command struct {
	Session   string `json:"session"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Now       int64  `json:"now"`

	Ephemeral  bool     `json:"ephemeral"`
	File       string   `json:"file"`
	Leaf       string   `json:"leaf"`
	ForkedFrom []string `json:"forkedFrom"`
}

// CommandInfo is what a host lists of a command.
type CommandInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`

	steer func(*steering) string
}

// Commands are those that Run knows.
var Commands = []CommandInfo{
	{"prune-status", "Show what pruning has saved in this conversation", nil},
	{"prune-now", "Prune old tool calls now", nil},
	{"prune-context", "Show what fills the next request", (*steering).context},
	{"prune-pin", "Keep whole, or bring back, the calls whose id, path or command matches", (*steering).pin},
	{"prune-unpin", "End one pin, or all", (*steering).unpin},
	{"prune-undo", "Take the last prune back", (*steering).undo},
	{"prune-pause", "Stop new prunes in this conversation", (*steering).pause},
	{"prune-resume", "Allow new prunes again", (*steering).resume},
	{"memory", "Search the archive and manage notes: search, add, list, edit, rm, pin, help", nil},
}

// Run gives a command's answer, which is for the user alone.
func (k *Keeper) Run(c Command) (string, error) {
	switch c.Name {
	case "prune-status":
		return k.Status(c.Session), nil
	case "prune-now":
		return k.pruneNow(c), nil
	case "memory":
		return k.Memory(c.Session, c.Arguments)
	}
	for _, known := range Commands {
		if known.Name == c.Name {
			return k.steer(c, known.steer), nil
		}
	}
	return "", fmt.Errorf("unknown command %q", c.Name)
}

// pruneNow prunes a conversation whatever the saving, and says what happened.
func (k *Keeper) pruneNow(c Command) string {
	recorded := k.recorded(c)
	l, state, release := k.upToDate(c.Session)
	defer release()
	if !l.engine.CanRecall() {
		return noRecall
	}
	var before, after int
	if recorded != nil && k.outlook(l, c, recorded).Rewound { // a prune now would be of a branch that is gone
		l.engine.PruneNext(true)
	} else {
		before, after = l.engine.PruneNow(c.Now, time.Now().Add(replyTime))
	}
	switch {
	case before == 0:
		return "The next request will be pruned."
	case before == after:
		return "Nothing more is worth pruning."
	case k.Options.DryRun:
		return prunedMessage(state, before, after) + " (" + dryRunNote + ")"
	}
	return prunedMessage(state, before, after)
}

// Status describes a conversation in a few lines.
func (k *Keeper) Status(id string) string {
	k.live.flush(id, time.After(storeWait))
	l, state, release := k.upToDate(id)
	defer release()
	judge := "Judge: built-in"
	if k.Options.For(state.Model).Provider != config.Local {
		judge = fmt.Sprintf("Judge: %s, %d requests, last error: %s", k.Options.Provider, state.Requests, cmp.Or(l.engine.LastError(), "none"))
	}
	if state.Time == 0 {
		return noRequest + "\n" + judge
	}
	before, after := state.Counted(state.Before), state.Counted(state.After)
	lines := []string{"Last request: about " + thousands(after) + " tokens"}
	if after < before { // a view can make it larger
		lines[0] = fmt.Sprintf("Last request: about %s tokens before pruning, %s after", thousands(before), thousands(after))
	}
	threshold := k.Options.For(state.Model).Threshold(state.Window)
	if tally := state.Tally; tally == (telemetry.Counts{}) && before < threshold {
		lines = append(lines, "Pruning starts at "+thousands(threshold)+" tokens")
	} else {
		lines = append(lines, fmt.Sprintf("Calls: %d dropped, %d truncated; %d recalled, %d run again", tally.Dropped, tally.Truncated,
			tally.RecallAfterDrop+tally.RecallAfterTruncate, tally.RerunAfterDrop+tally.RerunAfterTruncate))
	}
	if saved := k.saved(state); saved != 0 { // a subscription or a local model lists no prices
		against := ""
		if state.Compacted > 0 {
			against = ", against a host that compacts when the window is full"
		}
		lines = append(lines, "Saved: about "+textutil.Dollars(saved)+", net of cache rewrites"+against)
	}
	if rest := restOf(state.Steering, state.Held); rest != "" {
		lines = append(lines, "Pruning is "+rest)
	}
	lines = append(lines, judge)
	lines = append(lines, k.memoryStatus(l.engine.View())...)
	if k.Options.DryRun {
		lines = append(lines, dryRunNote)
	}
	return strings.Join(lines, "\n")
}

// Memory answers the memory command. Its searches give what the model's recall tool would.
func (k *Keeper) Memory(id, arguments string) (string, error) {
	words := memoryArguments.FindStringSubmatch(strings.TrimSpace(arguments))
	verb, subject := words[1], words[2]
	if _, ok := noteVerbs[verb]; ok {
		return k.noteCommand(verb, strings.TrimSpace(strings.TrimSpace(arguments)[len(verb):]))
	}
	var request recall.Request
	request.Offset, _ = strconv.Atoi(words[3]) // 0 when there is none
	switch {
	case verb == "" || verb == "status":
		return k.Status(id), nil
	case verb == "search" && subject != "":
		request.Query, request.Scope = subject, recall.ProjectScope
	case verb == "zoom" && subject != "":
		request.ID = subject
	case verb == "zoom":
		return k.lastView(id), nil
	default:
		return memoryUsage, nil
	}
	reply, err := k.Recall(id, request)
	for _, file := range reply.Files {
		reply.Text += "\n[attachment: " + file.Mime + "]"
	}
	return strings.TrimSpace(reply.Text), err
}

func (k *Keeper) lastView(id string) string {
	l, release := k.live.acquire(id)
	defer release()
	return cmp.Or(l.engine.View().Text, "No view of earlier history has been sent yet. Give an id from /memory search.")
}

// memoryStatus describes the view and the summary model's day, where there are any.
func (k *Keeper) memoryStatus(view engine.View) (lines []string) {
	if view.Text != "" {
		lines = append(lines, fmt.Sprintf("Memory: %d earlier records in a view of about %s tokens", view.Records, thousands(len(view.Text)/conversation.BytesPerToken)))
	}
	if disk, err := k.archives.disk(); err == nil && k.Options.SummaryModel != "" {
		usage, err := disk.SummaryUsage(memory.Day(time.Now()))
		k.archives.failed(disk, err)
		lines = append(lines, fmt.Sprintf("Summaries: %s, %d of %d calls today, %d failed, about %s tokens sent",
			k.Options.SummaryModel, usage.Calls, k.Options.SummaryDailyCap, usage.Failed, thousands(usage.Sent/conversation.BytesPerToken)))
	}
	return lines
}

// prunedMessage corrects its estimates by the provider's count, as the panel beside it does.
func prunedMessage(state engine.State, before, after int) string {
	return fmt.Sprintf("Pruned the request from about %s to %s tokens", thousands(state.Counted(before)), thousands(state.Counted(after)))
}

func thousands(n int) string { return fmt.Sprintf("%dk", (n+500)/1000) }
