package mcpside_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	mcpgo "github.com/mark3labs/mcp-go/mcp"
	mcpgoserver "github.com/mark3labs/mcp-go/server"
	sdkrpc "github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/mcpside"
)

// dialRole is the variable that makes the test binary a server.
const dialRole = "DIALLED_SERVER"

func TestMain(m *testing.M) {
	switch role := os.Getenv(dialRole); role {
	case "":
		os.Exit(m.Run())
	case "go-sdk":
		_ = newWorkshop(os.Getenv("REVISION")).Run(context.Background(), &sdk.StdioTransport{})
	case "mcp-go":
		_ = mcpgoserver.ServeStdio(newMCPGoServer())
	default:
		runOddChild(role)
	}
}

func dialChild(role string, env ...string) mcpside.ClientOptions {
	// The race detector otherwise sleeps for a second at exit.
	options := mcpside.ClientOptions{Command: os.Args[0], Env: map[string]string{dialRole: role, "GORACE": "atexit_sleep_ms=0"}}
	for i := 0; i < len(env); i += 2 {
		options.Env[env[i]] = env[i+1]
	}
	return options
}

func dialHandler(t testing.TB, handler http.Handler) mcpside.ClientOptions {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	t.Cleanup(transport.CloseIdleConnections)
	return mcpside.ClientOptions{URL: server.URL, HTTP: &http.Client{Transport: transport}}
}

func workshopHandler(revision string, options sdk.StreamableHTTPOptions) http.Handler {
	server := newWorkshop(revision)
	options.MaxRequestBodyBytes, options.PropagateRequestCancellation = 32<<20, true
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &options)
}

// A dialWire is the workshop behind one transport and revision.
type dialWire struct {
	transport, revision string
}

func (w dialWire) options(t testing.TB) mcpside.ClientOptions {
	switch w.transport {
	case mcpside.TransportStdio:
		return dialChild("go-sdk", "REVISION", w.revision)
	case mcpside.TransportSSE:
		server := newWorkshop(w.revision)
		return dialHandler(t, sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return server }, nil))
	}
	return dialHandler(t, workshopHandler(w.revision, sdk.StreamableHTTPOptions{Stateless: w.stateless()}))
}

func (w dialWire) stateless() bool { return w.revision == "2026-07-28" }

func forEachDialWire(t *testing.T, test func(*testing.T, dialWire, *dialled)) {
	for _, wire := range []dialWire{
		{"stdio", "2026-07-28"}, {"stdio", "2025-11-25"}, {"http", "2026-07-28"}, {"http", "2025-11-25"}, {"sse", "2025-06-18"},
	} {
		t.Run(wire.transport+"/"+wire.revision, func(t *testing.T) {
			t.Parallel()
			test(t, wire, dial(t, wire.options(t)))
		})
	}
}

func workshopText(format string, args ...any) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprintf(format, args...)}}}
}

func workshopForm(field, kind string) *sdk.ElicitParams {
	schema := fmt.Sprintf(`{"type":"object","properties":{%q:{"type":%q}},"required":[%[1]q]}`, field, kind)
	return &sdk.ElicitParams{Message: "Your " + field + "?", RequestedSchema: json.RawMessage(schema)}
}

// newWorkshop returns a server on the official SDK that speaks one revision.
func newWorkshop(revision string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "workshop", Version: "1.2.3"}, &sdk.ServerOptions{
		Instructions: "Mind your fingers.", PageSize: 4, SupportedProtocolVersions: []string{revision},
		SubscribeHandler:   func(context.Context, *sdk.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *sdk.UnsubscribeRequest) error { return nil },
	})
	type request = *sdk.CallToolRequest
	add := func(name string, run func(context.Context, request) *sdk.CallToolResult) {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(ctx context.Context, r request) (*sdk.CallToolResult, error) {
				if result := run(ctx, r); result != nil {
					return result, nil
				}
				return nil, &sdkrpc.Error{Code: -32050, Message: "out of nails", Data: json.RawMessage(`{"need":9007199254740993}`)}
			})
	}
	echo := func(_ context.Context, r request) *sdk.CallToolResult { return workshopText("%s", r.Params.Arguments) }
	add("echo", echo)
	add("refuse", func(context.Context, request) *sdk.CallToolResult { return nil })
	add("fail", func(context.Context, request) *sdk.CallToolResult {
		result := workshopText("the saw broke")
		result.IsError = true
		return result
	})
	add("meta", func(_ context.Context, r request) *sdk.CallToolResult {
		meta, _ := json.Marshal(r.Params.Meta)
		return workshopText("%s", meta)
	})
	add("whoami", func(_ context.Context, r request) *sdk.CallToolResult {
		return workshopText("%d %s", os.Getpid(), r.Session.ID())
	})
	add("progress", func(ctx context.Context, r request) *sdk.CallToolResult {
		for step := 1; step <= 3 && r.Params.GetProgressToken() != nil; step++ {
			_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
				ProgressToken: r.Params.GetProgressToken(), Progress: float64(step), Message: "step " + strconv.Itoa(step),
			})
		}
		return workshopText("done")
	})
	add("log", func(ctx context.Context, r request) *sdk.CallToolResult {
		for _, level := range []sdk.LoggingLevel{"debug", "error"} { //nolint:staticcheck // Servers still log.
			_ = r.Session.Log(ctx, &sdk.LoggingMessageParams{Level: level, Data: "at " + level}) //nolint:staticcheck // As above.
		}
		return workshopText("done")
	})

	cancelled := make(chan struct{}, 8)
	add("hang", func(ctx context.Context, r request) *sdk.CallToolResult {
		_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Message: "hanging"})
		<-ctx.Done()
		cancelled <- struct{}{}
		return workshopText("too late")
	})
	add("await_cancel", func(ctx context.Context, _ request) *sdk.CallToolResult {
		select {
		case <-cancelled:
		case <-ctx.Done():
		}
		return workshopText("cancelled")
	})
	add("exit", func(context.Context, request) *sdk.CallToolResult {
		fmt.Fprintln(os.Stderr, "panic: the roof fell in")
		os.Exit(3)
		return nil
	})

	var finished atomic.Int32
	add("interview", func(_ context.Context, r request) *sdk.CallToolResult {
		answer, _ := r.Params.InputResponses["q"].(*sdk.ElicitResult)
		switch {
		case answer == nil:
			return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"q": workshopForm("name", "string")}}
		case answer.Action != "accept":
			return workshopText("%s", answer.Action)
		}
		return workshopText("hello %v, run %d of %s", answer.Content["name"], finished.Add(1), r.Params.Arguments)
	})
	add("two_at_once", func(_ context.Context, r request) *sdk.CallToolResult {
		name, _ := r.Params.InputResponses["name"].(*sdk.ElicitResult)
		age, _ := r.Params.InputResponses["age"].(*sdk.ElicitResult)
		if name == nil || age == nil {
			return &sdk.CallToolResult{RequestState: "asked", InputRequests: sdk.InputRequestMap{
				"name": workshopForm("name", "string"), "age": workshopForm("age", "integer"),
			}}
		}
		return workshopText("%v is %v, %s", name.Content["name"], age.Content["age"], r.Params.RequestState)
	})
	add("sample", func(_ context.Context, r request) *sdk.CallToolResult {
		if r.ClientCapabilities().Sampling == nil { //nolint:staticcheck // Servers still sample.
			return workshopText("no model")
		}
		if answer := r.Params.InputResponses["s"]; answer != nil {
			sampled, _ := json.Marshal(answer)
			return workshopText("%s", sampled)
		}
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"s": &sdk.CreateMessageParams{MaxTokens: 5}}} //nolint:staticcheck // As above.
	})
	add("has_roots", func(_ context.Context, r request) *sdk.CallToolResult {
		return workshopText("%t", r.ClientCapabilities().RootsV2 != nil) //nolint:staticcheck // As above.
	})

	add("grow", func(context.Context, request) *sdk.CallToolResult {
		add("grown", echo)
		return workshopText("done")
	})
	add("touch", func(ctx context.Context, _ request) *sdk.CallToolResult {
		_ = server.ResourceUpdated(ctx, &sdk.ResourceUpdatedNotificationParams{URI: "plan://shed"})
		return workshopText("done")
	})
	server.AddResource(&sdk.Resource{URI: "plan://shed", Name: "shed"}, func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: "plan://shed", Text: "four walls"}}}, nil
	})
	return server
}

// newMCPGoServer returns a server on mcp-go, which has the tasks of 2025-11-25.
func newMCPGoServer() *mcpgoserver.MCPServer {
	server := mcpgoserver.NewMCPServer("other", "1", mcpgoserver.WithTaskCapabilities(true, true, true))
	server.AddTool(mcpgo.NewTool("echo"), func(_ context.Context, r mcpgo.CallToolRequest) (*mcpgo.CallToolResult, error) {
		return mcpgo.NewToolResultText(string(r.Params.RawArguments)), nil
	})
	server.AddTool(mcpgo.NewTool("bake", mcpgo.WithTaskSupport(mcpgo.TaskSupportRequired)),
		func(ctx context.Context, r mcpgo.CallToolRequest) (*mcpgo.CallToolResult, error) {
			if r.GetBool("forever", false) {
				<-ctx.Done()
				return nil, errors.New("interrupted")
			}
			return mcpgo.NewToolResultText("baked"), nil
		})
	return server
}
