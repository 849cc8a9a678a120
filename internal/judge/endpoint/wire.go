package endpoint

import "fmt"

const (
	callPrefix   = "call_"
	resultPrefix = "result_"
)

const stateContext = "A coding assistant's conversation is being shortened. The goal is what the user last asked. " +
	"The history runs from oldest to newest and may have gaps. Tool outputs are shown only by their size. " +
	"Judge what the assistant needs for the work ahead."

type request struct {
	Model     string              `json:"model"`
	State     state               `json:"state"`
	Questions map[string]question `json:"questions"`
}

type state struct {
	Context string  `json:"context"`
	Goal    string  `json:"goal"`
	History []entry `json:"history"`
}

type entry struct {
	I         int        `json:"i"`
	Role      string     `json:"role"`
	Text      string     `json:"text"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

type toolCall struct {
	ID     string `json:"id"`
	Tool   string `json:"tool"`
	Input  string `json:"input"`
	Result string `json:"result"`
}

type question struct {
	Type         string   `json:"type"`
	Instructions string   `json:"instructions"`
	Criteria     criteria `json:"criteria"`
}

type criteria struct {
	True  string `json:"true"`
	False string `json:"false"`
}

// questions says nothing of running a tool again: with that clause, the model scores nearly every result as
// not needed. They are terse so that 64 of them fit beside a full state in the default budgets.
func questions(id, tool string) map[string]question {
	return map[string]question{
		callPrefix + id: {"noul", fmt.Sprintf("The %s call %s still matters to the goal.", tool, id), criteria{
			True:  "Later work builds on what it did",
			False: "It is a dead end or was replaced",
		}},
		resultPrefix + id: {"noul", fmt.Sprintf("The output of %s call %s is still needed in full.", tool, id), criteria{
			True:  "The next steps will edit or rely on its exact text",
			False: "It is stale or off topic or was dealt with",
		}},
	}
}
