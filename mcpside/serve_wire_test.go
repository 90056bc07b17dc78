package mcpside_test

import (
	"bufio"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/mcpside"
)

// These tests write the wire by hand, for what the SDKs cannot or will not send.

// A wireReply is a response whose body is a JSON-RPC message, or a stream of them.
type wireReply struct {
	t      *testing.T
	status int
	header http.Header
	body   io.ReadCloser
	events *sse.Reader
	doc    jsontext.Value
}

// do sends a request. The headers are pairs, and an empty value takes one out.
func (s *servedUpstream) do(t *testing.T, method, body string, headers ...string) *wireReply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	headers = append([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			request.Header.Del(headers[i])
		}
	}
	response, err := s.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	reply := &wireReply{t: t, status: response.StatusCode, header: response.Header, body: response.Body}
	if response.Header.Get("Content-Type") == "text/event-stream" {
		reply.events = sse.NewReader(response.Body, 1<<20)
	} else if reply.doc, err = io.ReadAll(response.Body); err != nil {
		t.Fatal(err)
	}
	return reply
}

const (
	noCapabilities = `{}`
	withForms      = `{"elicitation":{}}`
	withTasksOnly  = `{"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	withFormsTasks = `{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`
)

// requestAlone returns a request of 2026-07-28.
func requestAlone(method, params, capabilities string) string {
	meta := rawjson.Set(rawjson.Get([]byte(params), "_meta"), "io.modelcontextprotocol/protocolVersion", []byte(`"2026-07-28"`))
	meta = rawjson.Set(meta, "io.modelcontextprotocol/clientCapabilities", []byte(capabilities))
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":9007199254740993,"method":%q,"params":%s}`, method, rawjson.Set([]byte(params), "_meta", meta))
}

// post sends a request of 2026-07-28 with the headers that it needs.
func (s *servedUpstream) post(t *testing.T, method, params, capabilities string, headers ...string) *wireReply {
	t.Helper()
	name := rawjson.GetString([]byte(params), "name") + rawjson.GetString([]byte(params), "taskId") + rawjson.GetString([]byte(params), "uri")
	routing := []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method, "Mcp-Name", name}
	return s.do(t, http.MethodPost, requestAlone(method, params, capabilities), append(routing, headers...)...)
}

func (r *wireReply) next() *wireReply {
	r.t.Helper()
	event, err := r.events.Next()
	if err != nil {
		r.t.Fatalf("reading the stream: %v", err)
	}
	r.doc = event.Data
	return r
}

// at returns the value at a dotted path, without quotes.
func (r *wireReply) at(path string) string {
	return strings.Trim(string(rawjson.Get(r.doc, strings.Split(path, ".")...)), `"`)
}

// has checks pairs of a path and what its value contains.
func (r *wireReply) has(pairs ...string) *wireReply {
	r.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(r.at(pairs[i]), pairs[i+1]) {
			r.t.Fatalf("%s lacks %q in %s", pairs[i], pairs[i+1], r.doc)
		}
	}
	return r
}

func (r *wireReply) is(status int) *wireReply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("status %d, want %d: %s", r.status, status, r.doc)
	}
	return r
}

const echoCall = `{"name":"echo","arguments":{"message":"hi"}}`

func TestServedResultHasTheFormThatItsHostNamesFirst(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	const streamFirst = "text/event-stream, application/json"
	desk.post(t, "tools/call", echoCall, noCapabilities).has("result.content", "hi")
	desk.post(t, "tools/call", echoCall, noCapabilities, "Accept", streamFirst).next().has("result.content", "hi")
	desk.post(t, "no/method", `{}`, noCapabilities, "Accept", streamFirst).is(404).has("error.code", "-32601")
}

func TestServedRefusalsNameTheirCause(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{MaxRequestBytes: 4096, MaxDepth: 20})
	raw := func(body string, headers ...string) *wireReply { return desk.do(t, http.MethodPost, body, headers...) }

	raw(`{"jsonrpc":`).is(400).has("error.code", "-32700")
	raw(`{"id":1,"method":"ping"}`).is(400).has("error.code", "-32600", "error.message", "jsonrpc", "id", "1")
	raw(`{"jsonrpc":"2.0","id":null,"method":"ping"}`).is(400).has("error.code", "-32600")
	raw(`[]`).is(400).has("error.code", "-32600")
	raw(`{}`, "Content-Type", "text/plain").is(415)
	raw(`"`+strings.Repeat("x", 5000)+`"`).is(413).has("error.message", "4096")
	raw(strings.Repeat(`{"a":`, 30)+"1"+strings.Repeat("}", 30)).is(400).has("error.message", "20 levels")
	raw(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).is(400).has("error.code", "-32602", "error.message", "initialize")
	raw(strings.ReplaceAll(requestAlone("tools/list", `{}`, noCapabilities), "2026-07-28", "2099-01-01"), "Mcp-Protocol-Version", "2099-01-01").
		is(400).has("error.code", "-32022", "error.data.supported", "2026-07-28", "error.data.requested", "2099-01-01")
	desk.do(t, http.MethodGet, "").is(405)

	desk.post(t, "tools/list", `{}`, `null`).is(400).has("error.code", "-32602", "error.message", "clientCapabilities")
	desk.post(t, "tools/call", `{"name":"echo","arguments":[]}`, noCapabilities).has("error.code", "-32602", "error.message", "arguments")
	desk.post(t, "tools/call", `{}`, noCapabilities).has("error.code", "-32602", "error.message", "name")
	desk.post(t, "tools/list", `{"_meta":{"io.modelcontextprotocol/logLevel":"loud"}}`, noCapabilities).has("error.code", "-32602")
	for _, method := range []string{"initialize", "ping", "logging/setLevel", "prompts/list", "tasks/list", "nope"} {
		desk.post(t, method, `{}`, noCapabilities).is(404).has("error.code", "-32601")
	}
	if len(desk.requests) > 0 {
		t.Error("a refused request reached the agent")
	}
}

func TestServedHeadersMustMatchTheBody(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	close(desk.release)
	const call = `{"name":"typed","arguments":{"region":"Zürich"}}`
	const region = "=?base64?WsO8cmljaA==?="
	for _, wrong := range [][]string{
		{"Mcp-Protocol-Version", ""}, {"Mcp-Protocol-Version", "2025-11-25"},
		{"Mcp-Method", ""}, {"Mcp-Method", "Tools/Call"}, {"Mcp-Name", ""}, {"Mcp-Name", "echo"},
		{"Mcp-Param-Region", ""}, {"Mcp-Param-Region", "Bern"}, {"Mcp-Param-Region", "=?base64?!?="},
	} {
		desk.post(t, "tools/call", call, noCapabilities, append([]string{"Mcp-Param-Region", region}, wrong...)...).
			is(400).has("error.code", "-32020", "error.message", wrong[0])
	}
	desk.post(t, "tools/call", `{"name":"typed","arguments":{}}`, noCapabilities, "Mcp-Param-Region", "Bern").is(400)
	desk.post(t, "tools/call", call, noCapabilities, "Mcp-Param-Region", region, "Mcp-Name", "=?base64?dHlwZWQ=?=").is(200).has("result.structuredContent", "Zürich")
}

func TestFieldLargeIntegersReachHostsUnchanged(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	close(desk.release)
	const data = `{"z":1,"n":9007199254740993}`
	desk.post(t, "tools/call", `{"name":"typed","arguments":`+data+`}`, noCapabilities).
		has("id", "9007199254740993", "result.structuredContent", data, "result.resultType", "complete")
}

func TestServedCallCarriesHostAndTrace(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	desk.post(t, "tools/call", `{"name":"echo","arguments":{"message":"hi"},"_meta":{"baggage":"a=b","app/x":1,"progressToken":1}}`, withForms,
		"Traceparent", parent, "Test-Caller", "ann").has("result.content", "heard hi")
	got := awaitServed(t, desk.requests)
	if got.Trace.Parent != parent || got.Trace.Baggage != "a=b" || got.Caller.Name != "ann" ||
		string(got.Host.Meta) != `{"app/x":1}` || string(got.Host.Capabilities) != withForms {
		t.Errorf("the agent got %+v from %+v", got.Call, got.Host)
	}
}

func TestServedQuietCallGetsHeartbeats(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{Timing: sse.Timing{Heartbeat: 10 * time.Millisecond}})
	lines := bufio.NewScanner(desk.post(t, "tools/call", `{"name":"slow","arguments":{"message":"hi"}}`, noCapabilities).body)
	if !lines.Scan() || !strings.HasPrefix(lines.Text(), ":") {
		t.Fatalf("the stream began with %q", lines.Text())
	}
	close(desk.release)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "data:") {
		continue
	}
	if !strings.Contains(lines.Text(), "heard hi") {
		t.Errorf("the stream ended with %q", lines.Text())
	}
}

// answerAll returns inputResponses that give one response to each request.
func answerAll(requests, response string) string {
	var responses jsontext.Value
	for key := range rawjson.Members([]byte(requests)) {
		responses = rawjson.Set(responses, key, []byte(response))
	}
	return string(responses)
}

const answerOslo = `{"action":"accept","content":{"message":"Oslo"}}`

func TestServedRequestStateIsBound(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	asked := desk.post(t, "tools/call", `{"name":"twice","arguments":{"message":"hi","context_id":"c"}}`, withForms, "Test-Caller", "ann").
		has("result.resultType", "input_required")
	state := asked.at("result.requestState")
	retry := func(caller, tool, arguments, state string) *wireReply {
		return desk.post(t, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"requestState":%q,"inputResponses":%s}`,
			tool, arguments, state, answerAll(asked.at("result.inputRequests"), answerOslo)), withForms, "Test-Caller", caller)
	}
	const reordered = `{ "context_id": "c", "message": "hi" }`
	for _, refused := range []*wireReply{
		retry("bob", "twice", reordered, state), retry("ann", "ask", reordered, state),
		retry("ann", "twice", `{"message":"other"}`, state), retry("ann", "twice", reordered, state[1:]),
	} {
		refused.has("error.code", "-32602", "error.message", "requestState")
	}
	// Sent twice, the answer to the first question does not also answer the second.
	retry("ann", "twice", reordered, state).has("result.inputRequests", "Which day?")
	retry("ann", "twice", reordered, state).has("result.inputRequests", "Which day?")
	if len(desk.requests) != 2 {
		t.Errorf("the agent had %d turns", len(desk.requests))
	}
}

func TestServedStdioSurvivesBadLines(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{MaxRequestBytes: 100 << 10})
	input := "\n{oops\r\n\"" + strings.Repeat("x", 200<<10) + "\"\n" + `{"jsonrpc":"2.0","id":1,"method":"tools/list"}` + "\n" +
		requestAlone("tools/call", echoCall, noCapabilities)
	var output strings.Builder
	if err := desk.server.ServeStdio(t.Context(), "desk", strings.NewReader(input), &output); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(output.String()), "\n")
	for i, want := range []string{"-32700", "102400 bytes", "initialize", "heard hi"} {
		if len(lines) != 4 || !strings.Contains(lines[i], want) {
			t.Fatalf("line %d lacks %q:\n%s", i, want, &output)
		}
	}
}

func TestServedStdioRefusesACallPastALimitByItsID(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{MaxRequestBytes: 100 << 10})
	for _, text := range []string{`"` + strings.Repeat("x", 200<<10) + `"`, strings.Repeat("[", 300) + strings.Repeat("]", 300)} {
		input := `{"method":"tools/call","params":{"name":"echo","arguments":{"message":` + text + `}},"jsonrpc":"2.0","id":41}`
		var output strings.Builder
		if err := desk.server.ServeStdio(t.Context(), "desk", strings.NewReader(input), &output); err != nil {
			t.Fatal(err)
		}
		if got := output.String(); !strings.Contains(got, `"id":41,"error"`) || !strings.Contains(got, "the limit is") {
			t.Errorf("got %s", got)
		}
	}
}

func TestFieldStdioHostGetsOnlyUTF8(t *testing.T) {
	input := `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}` + "\n" +
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"echo","arguments":{"message":"caf` + "\xe9" + `"}}}`
	var output strings.Builder
	if err := serveDesk(t, mcpside.ServerOptions{}).server.ServeStdio(t.Context(), "desk", strings.NewReader(input), &output); err != nil {
		t.Fatal(err)
	}
	if got := output.String(); !strings.Contains(got, "caf\uFFFD") {
		t.Errorf("got %q", got)
	}
}
