package mcpside_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

const (
	mirroredNote  = "note://today"
	mirroredState = "the server's own state"
)

func askName() sdk.InputRequestMap {
	return sdk.InputRequestMap{"name": &sdk.ElicitParams{
		Mode: "form", Message: "Who?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`),
	}}
}

func greetingFor(responses sdk.InputResponseMap, state string) *sdk.TextContent {
	answer, _ := responses["name"].(*sdk.ElicitResult)
	if answer == nil || state != mirroredState {
		return nil
	}
	name, _ := answer.Content["name"].(string)
	return &sdk.TextContent{Text: answer.Action + " " + name}
}

// newNotesServer returns an official SDK's server with some of everything.
func newNotesServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "notes", Version: "3"}, &sdk.ServerOptions{
		Instructions: "Keeps notes.",
		CompletionHandler: func(_ context.Context, request *sdk.CompleteRequest) (*sdk.CompleteResult, error) {
			return &sdk.CompleteResult{Completion: sdk.CompletionResultDetails{Values: []string{request.Params.Argument.Value + "da"}}}, nil
		},
		SubscribeHandler:   func(context.Context, *sdk.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *sdk.UnsubscribeRequest) error { return nil },
	})
	tool := func(name string, handler sdk.ToolHandler) {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, handler)
	}
	tool("notes.long", func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		//nolint:staticcheck // Logging is deprecated, but servers still log.
		for _, line := range []*sdk.LoggingMessageParams{{Level: "debug", Data: "too fine"}, {Level: "error", Data: "worth hearing"}} {
			_ = request.Session.Log(ctx, line)
		}
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: longAnswer}}}, nil
	})
	tool("echo", func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(request.Params.Arguments)}}}, nil
	})
	tool("refuse", func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: -31999, Message: "not today", Data: json.RawMessage(`{"why":1}`)}
	})
	tool("greet", func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if greeting := greetingFor(request.Params.InputResponses, request.Params.RequestState); greeting != nil {
			return &sdk.CallToolResult{Content: []sdk.Content{greeting}}, nil
		}
		return &sdk.CallToolResult{InputRequests: askName(), RequestState: mirroredState}, nil
	})
	server.AddPrompt(&sdk.Prompt{Name: "greet"}, func(_ context.Context, request *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
		if greeting := greetingFor(request.Params.InputResponses, request.Params.RequestState); greeting != nil {
			return &sdk.GetPromptResult{Messages: []*sdk.PromptMessage{{Role: "user", Content: greeting}}}, nil
		}
		return &sdk.GetPromptResult{InputRequests: askName(), RequestState: mirroredState}, nil
	})
	server.AddResource(&sdk.Resource{URI: mirroredNote, Name: "today"}, func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: mirroredNote, Text: "buy milk"}}}, nil
	})
	return server
}

func serveMirror(t *testing.T, server *sdk.Server) *servedUpstream {
	return serveUpstream(t, task.KindServer, dialNotes(t, server), mcpside.ServerOptions{InlineLimit: 100})
}

func dialNotes(t *testing.T, server *sdk.Server) *mcpside.Client {
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(web.Close)
	client := mcpside.NewClient(mcpside.ClientOptions{Name: "desk", URL: web.URL})
	t.Cleanup(func() { client.Close() })
	return client
}

func TestServedMirrorIsTheServersOwn(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		host := serveMirror(t, newNotesServer()).connect(t, kind, nil)
		if hello := host.InitializeResult(); hello.ServerInfo.Name != "notes" || hello.Instructions != "Keeps notes." || hello.Capabilities.Prompts == nil {
			t.Errorf("the mirror says %+v", hello)
		}
		if result := host.call("notes.long", nil).says(); result.text != longAnswer {
			t.Errorf("the result has %d bytes, want %d", len(result.text), len(longAnswer))
		}
		host.call("echo", toolArguments{"tool": "refuse"}).says(`{"tool":"refuse"}`)
		_, err := host.CallTool(t.Context(), &sdk.CallToolParams{Name: "refuse"})
		if got, _ := errors.AsType[*jsonrpc.Error](err); !reflect.DeepEqual(got, &jsonrpc.Error{Code: -31999, Message: "not today", Data: json.RawMessage(`{"why":1}`)}) {
			t.Errorf("the server's error became %v", err)
		}
		if list, err := host.ListResources(t.Context(), nil); err != nil || len(list.Resources) != 1 || list.Resources[0].URI != mirroredNote {
			t.Errorf("resources are %v, %v", list, err)
		}
		if read, err := host.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: mirroredNote}); err != nil || read.Contents[0].Text != "buy milk" {
			t.Errorf("the note is %v, %v", read, err)
		}
		completed, err := host.Complete(t.Context(), &sdk.CompleteParams{
			Ref: &sdk.CompleteReference{Type: "ref/prompt", Name: "greet"}, Argument: sdk.CompleteParamsArgument{Name: "name", Value: "A"},
		})
		if err != nil || completed.Completion.Values[0] != "Ada" {
			t.Errorf("the completion is %v, %v", completed, err)
		}
	})
}

func TestServedMirrorCarriesQuestions(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		mirror := serveMirror(t, newNotesServer())
		host := mirror.connect(t, kind, alwaysAnswering("accept", map[string]any{"name": "Ada"}))
		host.call("greet", nil).says("accept Ada")
		prompt, err := host.GetPrompt(t.Context(), &sdk.GetPromptParams{Name: "greet"})
		if err != nil || prompt.Messages[0].Content.(*sdk.TextContent).Text != "accept Ada" {
			t.Errorf("the prompt is %v, %v", prompt, err)
		}
		mirror.connect(t, kind, alwaysAnswering("decline", nil)).call("greet", nil).says("decline")
	})
}

func TestServedMirrorSealsAPromptsState(t *testing.T) {
	mirror := serveMirror(t, newNotesServer())
	state := mirror.post(t, "prompts/get", `{"name":"greet"}`, withForms).has("result.resultType", "input_required").at("result.requestState")
	retry := `{"name":"greet","inputResponses":{"name":{"action":"decline"}},"requestState":"` + state + `"}`
	mirror.post(t, "prompts/get", retry, withForms).has("result.messages", "decline")
	mirror.post(t, "prompts/get", retry, withForms, "Test-Caller", "bob").has("error.message", "requestState")
	mirror.post(t, "prompts/get", strings.Replace(retry, state, mirroredState, 1), withForms).has("error.message", "requestState")
	mirror.post(t, "prompts/get", `{"name":"greet"}`, noCapabilities).is(400).has("error.code", "-32021")
}

func TestServedMirrorLogsAtTheHostsLevel(t *testing.T) {
	mirror := serveMirror(t, newNotesServer())
	mirror.post(t, "tools/call", `{"name":"notes.long"}`, noCapabilities).has("result.resultType", "complete")
	mirror.post(t, "tools/call", `{"name":"notes.long","_meta":{"io.modelcontextprotocol/logLevel":"warning"}}`, noCapabilities).
		next().has("params.data", "worth hearing").next().has("result.resultType", "complete")

	session := mirror.initialize(t, "2025-11-25").session()
	mirror.do(t, http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":"debug"}}`, session...).has("result", "{}")
	mirror.do(t, http.MethodPost, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"notes.long"}}`, session...).
		next().has("params.data", "too fine")
}

func TestServedMirrorReportsResourceUpdates(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		server := newNotesServer()
		updated := make(chan struct{}, 100)
		host := serveMirror(t, server).connect(t, kind, &sdk.ClientOptions{
			ResourceUpdatedHandler: func(_ context.Context, request *sdk.ResourceUpdatedNotificationRequest) {
				if request.Params.URI == mirroredNote {
					updated <- struct{}{}
				}
			},
		})
		if err := host.Subscribe(t.Context(), &sdk.SubscribeParams{URI: mirroredNote}); err != nil {
			t.Fatal(err)
		}
		untilHeard(t, updated, func(int) {
			_ = server.ResourceUpdated(t.Context(), &sdk.ResourceUpdatedNotificationParams{URI: mirroredNote})
		})
	})
}

func TestServedMirrorReportsUpdatesOfAPartOfAResource(t *testing.T) {
	server := &scriptedServer{script: dialScript{
		"server/discover": func(r *scriptedRequest) {
			r.result(`{"supportedVersions":["2026-07-28"],"capabilities":{"resources":{"subscribe":true}}}`)
		},
		"subscriptions/listen": func(r *scriptedRequest) {
			r.stream(`data: {"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{}}` + "\n\n")
			for _, uri := range []string{"file:///notes-old", "file:///notes/a.md"} {
				r.stream(`data: {"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"` + uri + `"}}` + "\n\n")
			}
			<-r.http.Context().Done()
		},
	}}
	client := mcpside.NewClient(dialHandler(t, server))
	t.Cleanup(func() { client.Close() })
	stream := serveUpstream(t, task.KindServer, client, mcpside.ServerOptions{}).
		post(t, "subscriptions/listen", `{"notifications":{"resourceSubscriptions":["file:///notes"]}}`, withForms)
	stream.next().has("method", "acknowledged")
	stream.next().has("params.uri", "file:///notes/a.md")
}
