package scenarios

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/task"
)

const (
	goSDK     = "go-sdk"
	mcpGo     = "mcp-go"
	withTasks = "tasks" // mcp-go's transport, with the tasks extension by hand
)

type hostKind struct {
	library, transport, revision string
	elicits                      bool
}

func (k hostKind) String() string {
	name := fmt.Sprint("host ", k.library, " ", k.transport, " ", k.revision)
	if !k.elicits {
		name += " no-forms"
	}
	return name
}

type arguments = map[string]any

// A host is an MCP client with a model that does what results tell it to.
type host struct {
	callTool func(ctx context.Context, name string, args arguments) (toolResult, error)
	user     atomic.Pointer[user]
}

func (k hostKind) connect(t *testing.T, bridge *testkit.Bridge, upstream string) caller {
	h := new(host)
	if k.library != goSDK {
		h.connectMCPGo(t, k, bridge, upstream)
		return h
	}
	options := &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
		h.notice(r.Params.ProgressToken, r.Params.Message)
	}}
	if k.elicits {
		options.ElicitationHandler = func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return h.fillIn(r.Params.Message, r.Params.RequestedSchema), nil
		}
	}
	session := k.open(t, bridge, upstream, options)
	h.callTool = func(ctx context.Context, name string, args arguments) (toolResult, error) {
		params := &mcp.CallToolParams{Name: name, Arguments: args}
		params.SetProgressToken(h.user.Load().key)
		return reread[toolResult](session.CallTool(ctx, params))
	}
	return h
}

// notice ignores what arrives late for an earlier call.
func (h *host) notice(token any, message string) {
	if u := h.user.Load(); token == u.key {
		u.sees(message)
	}
}

// fillIn answers a form that has one field.
func (h *host) fillIn(question string, schema any) *mcp.ElicitResult {
	answer, willing := h.user.Load().answer(question)
	if !willing {
		return &mcp.ElicitResult{Action: "decline"}
	}
	form, _ := reread[struct{ Properties map[string]any }](schema, nil)
	for field := range form.Properties {
		form.Properties[field] = answer
	}
	return &mcp.ElicitResult{Action: "accept", Content: form.Properties}
}

var taskIDInText = regexp.MustCompile(`"task_id": "([^"]+)"`)

func (h *host) play(ctx context.Context, script string, u *user) outcome {
	h.user.Store(u)
	result, err := h.callTool(ctx, script, arguments{"message": u.key})
	for err == nil {
		text := result.text()
		id := taskIDInText.FindStringSubmatch(text)
		if id == nil {
			break
		}
		next, args := "bridge_wait", arguments{"task_id": id[1]}
		if strings.Contains(text, "call bridge_reply") {
			if answer, willing := u.answer(text); willing {
				next, args["message"] = "bridge_reply", answer
			} else {
				next = "bridge_cancel"
			}
		} else if u.givesUp() {
			next = "bridge_cancel"
		}
		result, err = h.callTool(ctx, next, args)
	}
	return outcome{state: result.state(), text: result.text(), err: err}
}

type toolResult struct {
	Content []struct{ Text string }
	IsError bool
}

func (r toolResult) text() string {
	var texts []string
	for _, block := range r.Content {
		texts = append(texts, block.Text)
	}
	return strings.Join(texts, "\n")
}

// state reads a result as a model would, which sees no _meta.
func (r toolResult) state() task.State {
	switch {
	case strings.Contains(r.text(), "cancelled"):
		return task.Canceled
	case r.IsError:
		return task.Failed
	}
	return task.Completed
}

// reread turns one library's value into another type, by way of JSON.
func reread[T any](value any, err error) (read T, _ error) {
	if err != nil {
		return read, err
	}
	doc, err := json.Marshal(value)
	if err != nil {
		return read, err
	}
	return read, json.Unmarshal(doc, &read)
}

// mcpURL returns where a bridge serves an upstream, or with "" every agent.
func mcpURL(bridge *testkit.Bridge, upstream string) string {
	return strings.TrimSuffix(bridge.URL()+"/mcp/"+upstream, "/")
}

// pipesTo has a bridge serve stdio, and returns the host's ends.
func pipesTo(t *testing.T, bridge *testkit.Bridge, upstream string) (io.ReadCloser, io.WriteCloser) {
	in, toBridge := io.Pipe()
	fromBridge, out := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		out.CloseWithError(bridge.ServeStdio(t.Context(), cmp.Or(upstream, task.AllAgents), in, out))
	}()
	t.Cleanup(func() { toBridge.Close(); fromBridge.Close(); <-ended })
	return fromBridge, toBridge
}

// A session is the official SDK's client, for tests that look at its results.
type session struct {
	*mcp.ClientSession
	t testing.TB
}

func (k hostKind) open(t *testing.T, bridge *testkit.Bridge, upstream string, options *mcp.ClientOptions, receiving ...mcp.Middleware) session {
	t.Helper()
	if k.transport == "http" {
		return openSession(t, overHTTP(mcpURL(bridge, upstream)), k.revision, options, receiving...)
	}
	reader, writer := pipesTo(t, bridge, upstream)
	return openSession(t, &mcp.IOTransport{Reader: reader, Writer: writer, MaxLineLength: 64 << 20}, k.revision, options, receiving...)
}

func overHTTP(url string) mcp.Transport {
	return &mcp.StreamableClientTransport{Endpoint: url, MaxEventSize: 64 << 20}
}

// hostAt connects the most common kind of host.
func hostAt(t testing.TB, url string) session { return openSession(t, overHTTP(url), newest, nil) }

func openSession(t testing.TB, transport mcp.Transport, revision string, options *mcp.ClientOptions, receiving ...mcp.Middleware) session {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, options)
	client.AddReceivingMiddleware(receiving...)
	opened, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { opened.Close() })
	if got := opened.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("the host speaks %s, want %s", got, revision)
	}
	return session{opened, t}
}

// forEachHost runs a test on each transport, with sessions and without.
func forEachHost(t *testing.T, test func(*testing.T, hostKind)) {
	for _, kind := range servedWires {
		if kind, isHost := kind.(hostKind); isHost {
			t.Run(kind.transport+" "+kind.revision, func(t *testing.T) { test(t, kind) })
		}
	}
}

// A called is a tool's result, with its text blocks joined.
type called struct {
	*mcp.CallToolResult
	t    testing.TB
	text string
}

func (s session) call(name string, args any) called {
	s.t.Helper()
	result, err := s.CallTool(s.t.Context(), &mcp.CallToolParams{Name: name, Arguments: args})
	plain, err := reread[toolResult](result, err)
	if err != nil {
		s.t.Fatalf("calling %s: %v", name, err)
	}
	return called{result, s.t, plain.text()}
}

func (s session) say(name, message string) called {
	s.t.Helper()
	return s.call(name, arguments{"message": message})
}

// begin makes a call in the background, and delivers its text or its error.
func (s session) begin(name, message string) <-chan string {
	ended := make(chan string, 1)
	go func() {
		result, err := reread[toolResult](s.CallTool(s.t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments{"message": message}}))
		if err != nil {
			ended <- err.Error()
			return
		}
		ended <- result.text()
	}()
	return ended
}

func (s session) tools() map[string]*mcp.Tool {
	s.t.Helper()
	tools := map[string]*mcp.Tool{}
	for tool, err := range s.Tools(s.t.Context(), nil) {
		if err != nil {
			s.t.Fatal(err)
		}
		tools[tool.Name] = tool
	}
	return tools
}

func (c called) says(words ...string) called {
	c.t.Helper()
	if c.IsError {
		c.t.Fatalf("the call failed: %.2000s", c.text)
	}
	mentions(c.t, c.text, words...)
	return c
}

func (c called) failsWith(words ...string) called {
	c.t.Helper()
	if !c.IsError {
		c.t.Fatalf("the call did not fail: %.2000s", c.text)
	}
	mentions(c.t, c.text, words...)
	return c
}

// find returns the first group of a pattern in the text.
func (c called) find(pattern *regexp.Regexp) string {
	c.t.Helper()
	found := pattern.FindStringSubmatch(c.text)
	if found == nil {
		c.t.Fatalf("nothing matches %s in %.2000q", pattern, c.text)
	}
	return found[1]
}

func mentions(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%.200q is missing from %.3000s", word, text)
		}
	}
}
