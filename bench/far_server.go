package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"strings"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
)

// childVariable makes this program the far server, on stdio.
const childVariable = "BENCH_FAR_SERVER"

// A farServer has tools that give their arguments back: echo as text, picture
// as an image, and file as structured content.
type farServer struct {
	child     bool
	sessions  bool // it speaks sessionRevision only
	strict    bool // file has the schema strictRecords
	progress  bool // a message comes back first as streamPieces progress notes
	manyTools bool

	extraTools int
}

// toolsFor returns how many tools make a list of that size: 2,000 to a MiB.
func toolsFor(size int) int { return max(1, size*2000>>20) }

func numberedTool(n int) string { return fmt.Sprintf("look_up_%05d", n) }

func (s farServer) start(r *rig) (config string, err error) {
	if s.child {
		self, err := os.Executable()
		return fmt.Sprintf("mcpServers: {%s: {command: %q, env: {%s: '1'}}}", upstreamName, self, childVariable), err
	}
	if s.manyTools {
		s.extraTools = toolsFor(r.payload.size)
	}
	address, err := r.serveHTTP(s)
	return fmt.Sprintf("mcpServers: {%s: {url: 'http://%s'}}", upstreamName, address), err
}

func serveAsChild() {
	for lines := bufio.NewReaderSize(os.Stdin, 1<<20); ; {
		line, err := lines.ReadBytes('\n')
		if request := readFarRequest(line); err == nil && request.id != nil {
			_, err = os.Stdout.Write(append(farServer{}.answer(request), '\n'))
		}
		if err != nil {
			return
		}
	}
}

func (s farServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := jsonrpc.ReadBody(r.Body, r.ContentLength, jsonrpc.DefaultMaxReplyBytes)
	if s.sessions {
		w.Header().Set("Mcp-Session-Id", "only")
	}
	switch request := readFarRequest(body); {
	case r.Method != http.MethodPost || err != nil:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case request.id == nil:
		w.WriteHeader(http.StatusAccepted)
	case s.progress && request.method == "tools/call":
		token, message := rawjson.Get(request.params, "_meta", "progressToken"), rawjson.Get(request.params, "arguments", "message")
		for i := range streamPieces {
			sendEvent(w, fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d,"message":%s}}`,
				[]byte(token), i+1, []byte(message)))
		}
		sendEvent(w, s.answer(request))
	default:
		jsonrpc.Respond(w, http.StatusOK, s.answer(request))
	}
}

func (s farServer) answer(request farRequest) []byte {
	result := func(members string, args ...any) []byte {
		return request.response(fmt.Appendf(nil, `{"resultType":"complete",`+members+`}`, args...))
	}
	const lasting = `"ttlMs":86400000,"cacheScope":"public",`
	switch method := request.method; {
	case method == "server/discover" && !s.sessions:
		return result(lasting+`"supportedVersions":[%q],"capabilities":{"tools":{}}`, latestRevision)
	case method == "initialize":
		return result(`"protocolVersion":%q,"capabilities":{"tools":{}},"serverInfo":%s`, sessionRevision, implementation)
	case method == "tools/list":
		return result(lasting+`"tools":[%s]`, s.tools())
	case method != "tools/call":
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"no such method"}}`, request.id, jsonrpc.MethodNotFound)
	}
	switch rawjson.GetString(request.params, "name") {
	case "file":
		return result(`"content":[],"structuredContent":%s`, []byte(rawjson.Get(request.params, "arguments")))
	case "picture":
		return result(`"content":[{"type":"image","mimeType":"image/png","data":%s}]`, []byte(rawjson.Get(request.params, "arguments", "message")))
	}
	return result(`"content":[{"type":"text","text":%s}]`, []byte(rawjson.Get(request.params, "arguments", "message")))
}

func (s farServer) tools() string {
	const takesMessage = `{"type":"object","required":["message"],"properties":{"message":{"type":"string"}}}`
	tool := func(name, description, schema string) string {
		return fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":%s}`, name, description, schema)
	}
	takesRecords := `{"type":"object"}`
	if s.strict {
		takesRecords = strictRecords
	}
	tools := []string{tool("echo", "As text.", takesMessage), tool("picture", "As an image.", takesMessage), tool("file", "As data.", takesRecords)}
	for n := range s.extraTools {
		tools = append(tools, tool(numberedTool(n+1), strings.Repeat("Finds a parcel by the words on its label. ", 10), takesMessage))
	}
	return strings.Join(tools, ",")
}
