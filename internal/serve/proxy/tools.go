package proxy

import (
	"crypto/subtle"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/serve/mcp"
)

// Where and under which names a client gets our tools, over MCP.
const (
	ToolsPath  = "/fast-opencode-compaction/mcp"
	ServerName = "fast_compaction"
	RecallTool = "mcp__" + ServerName + "__" + recall.ToolName
)

// newTools serves the tools to those who have the token, since other users of the machine can reach the port.
func (p *Proxy) newTools() http.Handler {
	server := mcp.NewLiveServer(ServerName, p.Version, p.keeper, p.caller)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.Token == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+p.Token)) != 1 {
			refuse(w, http.StatusForbidden, "the tools need the proxy's token, as a bearer token")
			return
		}
		handler.ServeHTTP(w, r)
	})
}

// caller gives the conversation for which recall is called, or "".
func (p *Proxy) caller(call *sdk.CallToolRequest, request recall.Request) string {
	meta := func(key string) string { value, _ := call.Params.Meta[key].(string); return value }
	if thread := meta("threadId"); plainID.MatchString(thread) {
		return thread
	}
	if call.Extra != nil && idIn(call.Extra.Header, SessionHeader) != "" {
		return Host + "-" + idIn(call.Extra.Header, SessionHeader)
	}
	return p.calls.caller(meta("claudecode/toolUseId"), request.ID, request.Query)
}
