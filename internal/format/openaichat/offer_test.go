package openaichat

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/format/wire"
)

func TestOurToolLeavesARequestValid(t *testing.T) {
	const (
		loose  = `{"name":"ours","description":"","parameters":{"properties":{"a":{"type":"string","enum":["x"]}}}}`
		strict = `{"name":"ours","description":"","parameters":{"properties":{"a":{"type":["string","null"],"enum":["x",null]}},` +
			`"required":["a"],"additionalProperties":false},"strict":true}`
	)
	ours := []wire.Tool{{Name: "ours", Input: json.RawMessage(gjson.Get(loose, "parameters").Raw)}}
	many := func(count int) string { return `"tools":[{}` + strings.Repeat(",{}", count-1) + "]" }
	for name, test := range map[string]struct{ head, path, want string }{
		"the old list":           {`"functions":[{"name":"a"}]`, "[functions.1,tools]", "[" + loose + "]"},
		"its name in that list":  {`"functions":[{"name":"ours"}]`, "[functions.#,tools]", "[1]"},
		"among strict tools":     {`"tools":[{"function":{"strict":true}}]`, "tools.1.function", strict},
		"among mixed tools":      {`"tools":[{"function":{"strict":true}},{"function":{}}]`, "tools.2.function", loose},
		"with structured output": {`"response_format":{"json_schema":{}}`, "tools.0.function", strict},
		"the last place":         {many(127), "tools.#", "128"},
		"no place":               {many(128), "tools.#", "128"},
		"a server with no limit": {many(129), "tools.#", "130"},
	} {
		request, err := wire.ParseRequest([]byte(`{"messages":[],`+test.head+"}"), "messages", 20)
		require.NoError(t, err)
		patched, err := request.Patched(Format{}.Offer(request, "", ours))
		require.NoError(t, err)
		assert.Equal(t, test.want, gjson.Get(patched, test.path).Raw, name)
	}
}
