package mcpside_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

// A servedUpstream is an upstream on a real bus, behind a Server.
type servedUpstream struct {
	*deskAgent // nil for a mirror
	hub        task.Hub
	name       string
	server     *mcpside.Server
	url        string
	// Any test's server that closes also closes the default client's idle
	// connections, which fails a response with no body that is just arriving.
	client *http.Client
}

// briefWait has a call that does not end by itself return its handle soon.
const briefWait = 100 * time.Millisecond

func serveDesk(t testing.TB, options mcpside.ServerOptions) *servedUpstream {
	agent := newDeskAgent()
	served := serveUpstream(t, task.KindAgent, agent, options)
	served.deskAgent = agent
	return served
}

// serveUpstream serves agent under the name "desk".
func serveUpstream(t testing.TB, kind task.Kind, agent task.Agent, options mcpside.ServerOptions) *servedUpstream {
	t.Helper()
	return serveHub(t, busWith(t, kind, agent), "desk", options)
}

// busWith returns a bus that has tried agent once.
func busWith(t testing.TB, kind task.Kind, agent task.Agent) *bus.Bus {
	t.Helper()
	hub, err := bus.Open(t.Context(), bus.Options{DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { hub.Close() })
	if _, err := hub.Work(bus.Upstream{Name: "desk", Kind: kind, Agent: agent}); err != nil {
		t.Fatal(err)
	}
	for catalog := hub.Catalog(); len(catalog.Upstreams) == 0 || !catalog.Upstreams[0].Up && catalog.Upstreams[0].Problem == ""; catalog = hub.Catalog() {
		awaitServed(t, catalog.Stale)
	}
	return hub
}

// serveHub serves one of a hub's upstreams. The header Test-Caller names the caller.
func serveHub(t testing.TB, hub task.Hub, upstream string, options mcpside.ServerOptions) *servedUpstream {
	server := mcpside.NewServer(hub, options)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller := task.Caller{Name: r.Header.Get("Test-Caller")}
		server.Serve(w, r.WithContext(task.WithCaller(r.Context(), caller)), upstream)
	}))
	t.Cleanup(func() { server.Close(); web.Close() })
	return &servedUpstream{hub: hub, name: upstream, server: server, url: web.URL, client: web.Client()}
}

func awaitServed[T any](t testing.TB, events <-chan T) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(20 * time.Second):
		t.Fatal("the event never came")
		panic("unreachable")
	}
}

// stdio starts ServeStdio, and returns the host's ends of its pipes.
func (s *servedUpstream) stdio(t testing.TB) (io.ReadCloser, io.WriteCloser) {
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- s.server.ServeStdio(t.Context(), s.name, in, out)
		out.Close()
	}()
	t.Cleanup(func() {
		toServer.Close()
		fromServer.Close()
		if err := awaitServed(t, ended); err != nil && !errors.Is(err, io.ErrClosedPipe) {
			t.Error(err)
		}
	})
	return fromServer, toServer
}

type hostKind struct{ transport, revision string }

// forEachHost runs a test for each transport, with sessions and without.
func forEachHost(t *testing.T, test func(*testing.T, hostKind)) {
	for _, kind := range []hostKind{{"http", "2026-07-28"}, {"stdio", "2026-07-28"}, {"http", "2025-11-25"}, {"stdio", "2025-11-25"}} {
		t.Run(kind.transport+" "+kind.revision, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// An sdkHost is the official SDK's client.
type sdkHost struct {
	*sdk.ClientSession
	t *testing.T
}

func (s *servedUpstream) connect(t *testing.T, kind hostKind, options *sdk.ClientOptions) sdkHost {
	t.Helper()
	var transport sdk.Transport = &sdk.StreamableClientTransport{Endpoint: s.url, HTTPClient: s.client}
	if kind.transport == "stdio" {
		reader, writer := s.stdio(t)
		transport = &sdk.IOTransport{Reader: reader, Writer: writer}
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "host", Version: "1"}, options)
	session, err := client.Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: kind.revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != kind.revision {
		t.Fatalf("the host speaks %s, want %s", got, kind.revision)
	}
	return sdkHost{session, t}
}

type toolArguments = map[string]any

// A hostResult is a tool's result, with its text blocks joined.
type hostResult struct {
	*sdk.CallToolResult
	t    *testing.T
	text string
}

func (h sdkHost) call(name string, arguments toolArguments) hostResult {
	h.t.Helper()
	return h.callWith(&sdk.CallToolParams{Name: name, Arguments: arguments})
}

func (h sdkHost) callWith(params *sdk.CallToolParams) hostResult {
	h.t.Helper()
	result, err := h.CallTool(h.t.Context(), params)
	if err != nil {
		h.t.Fatalf("calling %s: %v", params.Name, err)
	}
	var texts []string
	for _, block := range result.Content {
		if text, ok := block.(*sdk.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	return hostResult{result, h.t, strings.Join(texts, "\n")}
}

func (h sdkHost) say(tool string) hostResult {
	h.t.Helper()
	return h.call(tool, toolArguments{"message": "hello"})
}

// waitFor calls bridge_wait as a model would: for as long as it is told to.
func (h sdkHost) waitFor(taskID string) hostResult {
	h.t.Helper()
	for range 200 {
		if result := h.call("bridge_wait", toolArguments{"task_id": taskID}); !strings.Contains(result.text, "as often as it takes") {
			return result
		}
	}
	h.t.Fatal("the task never ended")
	return hostResult{}
}

func (r hostResult) says(wanted ...string) hostResult {
	r.t.Helper()
	return r.check(false, wanted)
}

func (r hostResult) failsWith(wanted ...string) hostResult {
	r.t.Helper()
	return r.check(true, wanted)
}

func (r hostResult) check(isError bool, wanted []string) hostResult {
	r.t.Helper()
	if r.IsError != isError {
		r.t.Fatalf("isError is %v in %q", r.IsError, r.text)
	}
	for _, want := range wanted {
		if !strings.Contains(r.text, want) {
			r.t.Fatalf("%q lacks %q", r.text, want)
		}
	}
	return r
}

// taskID finds the id where a model would: in the text.
func (r hostResult) taskID() string {
	r.t.Helper()
	found := regexp.MustCompile(`"task_id": "([^"]+)"`).FindStringSubmatch(r.text)
	if found == nil {
		r.t.Fatalf("no task_id in %q", r.text)
	}
	return found[1]
}

// answering returns the options of a host whose user answers every form.
func answering(answer func(context.Context, *sdk.ElicitParams) *sdk.ElicitResult) *sdk.ClientOptions {
	return &sdk.ClientOptions{ElicitationHandler: func(ctx context.Context, request *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		return answer(ctx, request.Params), nil
	}}
}

func alwaysAnswering(action string, content map[string]any) *sdk.ClientOptions {
	return answering(func(context.Context, *sdk.ElicitParams) *sdk.ElicitResult {
		return &sdk.ElicitResult{Action: action, Content: content}
	})
}
