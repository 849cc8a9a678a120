package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/openaichat"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/textutil"
)

const (
	maxSteps    = 12  // in a turn; the last may call no tool
	leastResult = 400 // bytes
	saveEvery   = 50 * time.Millisecond

	instructions = "You are a helpful assistant in one long conversation. A <history-view> before the user's message is your memory of " +
		"what came earlier. Answer the message after it, in Markdown, and do not mention the view or its ids."
	toolAdvice = " When you need something from earlier that the view does not show, use recall before you say that you do not know."
)

var tools = []wire.Tool{
	{Name: recall.ToolName, Description: recall.ToolDescription, Input: recall.ToolInput},
	{Name: notes.ToolName, Description: notes.ToolDescription, Input: notes.ToolInput},
}

// A model answers a request in the format of Chat Completions. It passes its text to write as that comes.
type model func(ctx context.Context, request string, write func(string)) (message, error)

// message is one of a request's. Some servers want their reasoning back with the results of the calls that it led to.
type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"`

	Reasoning        string           `json:"reasoning,omitempty"`
	ReasoningContent string           `json:"reasoning_content,omitempty"`
	Details          []map[string]any `json:"reasoning_details,omitempty"`
}

type call struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content,omitempty"` // Gemini's signature

	broken string // the arguments as they came, if that was not as a JSON object
}

// replier runs one turn at a time, and learns what the model takes from its refusals.
type replier struct {
	thread  *keeper.Thread
	model   model
	name    string
	window  func(context.Context) int
	fits    int // the window that was taken after a larger one was refused
	noTools bool
}

func (r *replier) reply(ctx context.Context, turn *keeper.Turn) error {
	full := min(r.window(ctx), r.fits)
	window, noTools, pinned := full, r.noTools, r.thread.System()
	view, err := turn.View(ctx, prune.Model{Window: window})
	var live []message // after the user's
	var sent string
	var refusal error
	for steps := 1; err == nil; {
		var request string
		if request, err = r.request(view, turn.Message, pinned, live, noTools, steps == maxSteps); err != nil {
			break
		}
		var step message
		if err = refusal; request != sent { // a smaller budget may leave the view as it was
			step, err = r.stream(ctx, turn, request)
		}
		sent, refusal = request, err
		switch {
		case errors.Is(err, errTooLong) && window > smallWindow:
			window = max(smallWindow, window/2)
			for i := range live {
				if live[i].Role == "tool" {
					live[i].Content = fit(live[i].Content, resultRoom(window, 0)/len(live), recall.Request{})
				}
			}
			view, err = turn.View(ctx, prune.Model{Window: window})
			continue
		case errors.Is(err, errNoTools) && !noTools && live == nil:
			noTools, err = true, nil
			continue
		case err != nil:
			return err
		}
		if steps == 1 && window < full && len(turn.Message) <= len(view) { // or else the message was to blame
			r.fits = window
		}
		if noTools && !r.noTools {
			r.noTools = true
			r.thread.Notify(keeper.Notice{Message: r.name + " takes no tools, so it answers from the view alone."})
		}

		switch said := strings.TrimSpace(step.Content) != ""; {
		case said:
			err = turn.Save("", conversation.Record{Kind: conversation.AssistantRecord, Text: step.Content})
		case step.Calls == nil:
			return errors.New("the model's reply was empty")
		}
		if err != nil || step.Calls == nil {
			break
		} else if steps++; steps > maxSteps {
			return fmt.Errorf("the model gave no answer in %d steps", maxSteps)
		}
		live = append(live, step)
		for _, asked := range step.Calls {
			record := r.run(asked, resultRoom(window, len(request))/len(step.Calls))
			live = append(live, message{Role: "tool", CallID: asked.ID, Content: record.Text})
			if err := cmp.Or(turn.Save("", record), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return err
}

// request puts the view into the user's message, since some models' templates refuse two of those in a row.
func (r *replier) request(view, text, pinned string, live []message, noTools, last bool) (string, error) {
	if view != "" {
		text = view + "\n\n" + text
	}
	body := map[string]any{"model": r.name, "stream": true, "messages": append([]message{{Role: "user", Content: text}}, live...)}
	system, offered := instructions+toolAdvice, tools
	if noTools {
		system, offered = instructions, nil
	} else if last {
		body["tool_choice"] = "none"
	}
	const depth = 64
	request, err := wire.ParseRequest(textutil.JSON(body), "messages", depth)
	if err != nil {
		return "", err
	}
	return request.Patched(openaichat.Format{}.Offer(request, strings.TrimSpace(system+"\n\n"+pinned), offered))
}

// stream asks the model, and stores its text as the turn's draft while it comes.
func (r *replier) stream(ctx context.Context, turn *keeper.Turn, request string) (step message, err error) {
	var (
		mu     sync.Mutex
		text   strings.Builder
		saving sync.WaitGroup
	)
	done := make(chan struct{})
	saving.Go(func() {
		for saved, last := 0, false; !last; {
			select {
			case <-time.After(saveEvery):
			case <-done:
				last = true
			}
			mu.Lock()
			draft := text.String()
			mu.Unlock()
			if len(draft) > saved && strings.TrimSpace(draft) != "" && turn.Save(draft) == nil { // a lasting failure is reported when the step is stored
				saved = len(draft)
			}
		}
	})
	defer saving.Wait()
	defer close(done)
	return r.model(ctx, request, func(piece string) {
		mu.Lock()
		defer mu.Unlock()
		text.WriteString(piece)
	})
}

// run answers a call. A mistake in it is the model's to correct.
func (r *replier) run(asked call, room int) conversation.Record {
	record := conversation.Record{Kind: conversation.ToolRecord, Tool: asked.Function.Name, Input: asked.Function.Arguments}
	var err error
	var recalled recall.Request
	switch input := []byte(record.Input); {
	case asked.broken != "":
		err = fmt.Errorf("the arguments must be a JSON object, not %s", asked.broken)
	case record.Tool == recall.ToolName:
		var reply recall.Reply
		if err = json.Unmarshal(input, &recalled); err == nil {
			reply, err = r.thread.Recall(r.thread.ID, recalled)
		}
		record.Text = reply.Text
	case record.Tool == notes.ToolName:
		var request notes.Request
		if err = json.Unmarshal(input, &request); err == nil {
			record.Text, err = r.thread.Note(request)
		}
	default:
		err = fmt.Errorf("the only tools are %s and %s", recall.ToolName, notes.ToolName)
	}
	if err != nil {
		record.Text, record.Failed = err.Error(), true
	}
	record.Text = fit(record.Text, room, recalled)
	return record
}

// resultRoom gives a step's results half of the bytes that are still free.
func resultRoom(window, used int) int {
	return (prune.Model{Window: window}.Ceiling()*conversation.BytesPerToken - used) / 2
}

// fit cuts a result down to room. Where that is a page of a record or of a search, it says at which offset the rest starts.
func fit(result string, room int, asked recall.Request) string {
	if room = max(room, leastResult); len(result) <= room {
		return result
	}
	const adviceBytes = 100
	result, advice, offset := textutil.Head(result, room-adviceBytes), "ask for less", max(0, asked.Offset)
	switch _, body, found := strings.Cut(result, "\n"); {
	case len(search.IDs(asked.ID)) == 0 && asked.Query != "": // the last hit is not whole
		advice = fmt.Sprintf("call again with this query and offset=%d", offset+max(1, strings.Count(result, "\nid=")))
	case asked.ID != "" && found && (asked.Around <= 0 || offset > 0):
		advice = fmt.Sprintf("call again with this id and offset=%d", offset+len(body))
	}
	return result + "\n[cut to fit your context: " + advice + "]"
}
