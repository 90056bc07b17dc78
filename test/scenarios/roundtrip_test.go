package scenarios

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

// A view is all that a host can see of a server, apart from _meta and the
// bridge's own tools.
type view struct {
	Tools               map[string]*mcp.Tool
	Results             map[string]*mcp.CallToolResult
	Refusal             *jsonrpc.Error
	Progress, Questions []string
	Resource            []*mcp.ResourceContents
	Prompt              []*mcp.PromptMessage
}

func startWholeServer(t *testing.T, revision string) string {
	server := scenario.NewServer(testkit.NewJournal(t), revision)
	server.AddTool(&mcp.Tool{
		Name: "a_name_that_is_longer_than_any_that_an_agent_would_get", Title: "Refuse", InputSchema: json.RawMessage(`{"type":"object"}`),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
	}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: -32050, Message: "out of nails", Data: json.RawMessage(`{"need":3}`)}
	})
	server.AddResource(&mcp.Resource{URI: "plan://shed", Name: "shed"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "plan://shed", Text: "four walls"}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "greet"}, func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Greet " + r.Params.Arguments["who"]}}}}, nil
	})
	return testkit.ServeHTTP(t, server.Streamable())
}

func lookAt(t *testing.T, url, revision string) string {
	var u user
	options := &mcp.ClientOptions{
		Capabilities: formsAndLinks(),
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			r.Params.Meta = nil
			u.sees(asJSON(r.Params))
		},
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			if u.answer(asJSON([]any{r.Params.Mode == "url", r.Params.URL, strings.ToUpper(r.Params.Message), r.Params.RequestedSchema})); r.Params.Mode == "url" {
				return &mcp.ElicitResult{Action: "accept"}, nil
			}
			return &mcp.ElicitResult{Action: "accept", Content: arguments{"name": "Ada", "town": "Ada"}}, nil
		},
	}
	host := openSession(t, overHTTP(url), revision, options)
	seen := view{Tools: host.tools(), Results: map[string]*mcp.CallToolResult{}}
	maps.DeleteFunc(seen.Tools, func(name string, _ *mcp.Tool) bool { return strings.HasPrefix(name, "bridge_") })
	for _, script := range []string{scenario.Stream, scenario.AskTwice, scenario.SignIn, scenario.Fail, scenario.Media, scenario.Long, scenario.Echo} {
		params := &mcp.CallToolParams{Name: script, Arguments: arguments{"message": "hi"}}
		params.SetProgressToken("mine")
		result, err := host.CallTool(t.Context(), params)
		if err != nil {
			t.Fatalf("%s: %v", script, err)
		}
		result.Meta, seen.Results[script] = nil, result
	}
	_, err := host.CallTool(t.Context(), &mcp.CallToolParams{Name: "a_name_that_is_longer_than_any_that_an_agent_would_get"})
	if !errors.As(err, &seen.Refusal) {
		t.Fatalf("got %v, want the server's error", err)
	}
	resource, err := host.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "plan://shed"})
	prompt, promptErr := host.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "greet", Arguments: map[string]string{"who": "Ada"}})
	if err != nil || promptErr != nil {
		t.Fatal(err, promptErr)
	}
	seen.Resource, seen.Prompt = resource.Contents, prompt.Messages
	testkit.Eventually(t, "progress", func() bool { seen.Questions, seen.Progress = u.memory(); return len(seen.Progress) >= 3 })
	return strings.ReplaceAll(asJSON(seen), scenario.LongText(), "THE LONG TEXT")
}

func asJSON(value any) string {
	doc, err := json.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(doc)
}

func TestAServerIsItselfThroughTwoBridges(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{newest, inSessions} {
		url := startWholeServer(t, revision)
		want := lookAt(t, url, revision)
		exporter := testkit.Start(t, "mcpServers: {far: {url: '"+url+"', confirm: none}}")
		for _, binding := range []string{"jsonrpc", "rest", "grpc", "websocket"} {
			t.Run(revision+" "+binding, func(t *testing.T) {
				importer := testkit.Start(t, "agents: {far: {url: '"+exporter.URL()+"/a2a/far', binding: "+binding+"}}")
				if got := lookAt(t, mcpURL(importer, "far"), revision); got != want {
					t.Errorf("got  %s\nwant %s", got, want)
				}
			})
		}
	}
}
