package mcpside_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

func TestServedAnswersAndFailures(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		host := serveDesk(t, mcpside.ServerOptions{}).connect(t, kind, nil)
		host.say("echo").says("heard hello", "context_id")
		host.say("fail").failsWith("no seats left")
		host.call("echo", toolArguments{"message": 5}).failsWith("message")
		if _, err := host.CallTool(t.Context(), &sdk.CallToolParams{Name: "nope"}); err == nil || !strings.Contains(err.Error(), `unknown tool "nope"`) {
			t.Errorf("an unknown tool gave %v", err)
		}
		host.say("echo").says("heard hello")
	})
}

func TestFieldAgentErrorIsAToolErrorForHosts(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		serveDesk(t, mcpside.ServerOptions{}).connect(t, kind, nil).say("broken").failsWith("the agent lost its notes")
	})
}

func TestServedProgress(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		progress := make(chan *sdk.ProgressNotificationParams, 10)
		host := serveDesk(t, mcpside.ServerOptions{}).connect(t, kind, &sdk.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, request *sdk.ProgressNotificationClientRequest) { progress <- request.Params },
		})
		host.callWith(&sdk.CallToolParams{Name: "steps", Arguments: toolArguments{"message": "go"}, Meta: sdk.Meta{"progressToken": "p"}}).says("heard go")
		first, second := awaitServed(t, progress), awaitServed(t, progress)
		if first.Message != "step one" || second.Message != "step two" || second.Progress <= first.Progress || first.ProgressToken != "p" {
			t.Errorf("progress was %+v, then %+v", first, second)
		}
	})
}

func TestServedCancelGoesUpstream(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		desk := serveDesk(t, mcpside.ServerOptions{})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		host := desk.connect(t, kind, &sdk.ClientOptions{
			ProgressNotificationHandler: func(context.Context, *sdk.ProgressNotificationClientRequest) { cancel() },
		})
		if _, err := host.CallTool(ctx, &sdk.CallToolParams{Name: "slow", Arguments: toolArguments{"message": "go"}, Meta: sdk.Meta{"progressToken": 1}}); err == nil {
			t.Fatal("the cancelled call has a result")
		}
		awaitServed(t, desk.stopped)
	})
}

func TestFieldHostsThatGiveUpGetAHandle(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		desk := serveDesk(t, mcpside.ServerOptions{Wait: briefWait})
		host := desk.connect(t, kind, nil)
		id := host.say("slow").says("still running", "Nothing has failed", "Do not repeat", "bridge_wait", "bridge_cancel").taskID()
		host.call("bridge_wait", toolArguments{"task_id": id}).says("still running", id)
		host.call("bridge_reply", toolArguments{"task_id": id, "message": "hm"}).failsWith("no open question", "bridge_wait")
		close(desk.release)
		host.waitFor(id).says("heard hello", "context_id")
		host.call("bridge_cancel", toolArguments{"task_id": id}).says("already over")
		if len(desk.requests) != 1 {
			t.Errorf("the agent was called %d times", len(desk.requests))
		}
	})
}

func TestServedHandleCancels(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{Wait: briefWait})
	host := desk.connect(t, hostKind{"http", "2026-07-28"}, nil)
	id := host.say("slow").taskID()
	host.call("bridge_cancel", toolArguments{"task_id": id}).says("cancelled")
	awaitServed(t, desk.stopped)
	host.waitFor(id).failsWith("cancel")
	host.call("bridge_wait", toolArguments{"task_id": "made-up"}).failsWith(`no task "made-up"`)
	host.call("bridge_wait", nil).failsWith("task_id")
}

func TestServedHandleUnderAnOutputSchema(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{Wait: briefWait})
	host := desk.connect(t, hostKind{"http", "2025-11-25"}, nil)
	id := host.call("typed", toolArguments{"n": 7}).failsWith("Nothing has failed").taskID()
	host.call("bridge_wait", toolArguments{"task_id": id}).says("still running")
	close(desk.release)
	if result := host.waitFor(id).says(`{"n":7}`); fmt.Sprint(result.StructuredContent) != "map[n:7]" {
		t.Errorf("structuredContent is %v", result.StructuredContent)
	}
}

func TestServedLongResultIsKeptWhole(t *testing.T) {
	const limit = 1001
	forEachHost(t, func(t *testing.T, kind hostKind) {
		host := serveDesk(t, mcpside.ServerOptions{InlineLimit: limit}).connect(t, kind, nil)
		first := host.say("long").says("bridge_read")
		var whole string
		for piece := first; ; {
			text := piece.Content[0].(*sdk.TextContent).Text
			if len(text) > limit || strings.ContainsRune(text, utf8.RuneError) {
				t.Fatalf("a piece has %d bytes: %q", len(text), text)
			}
			if whole += text; strings.Contains(piece.text, "End of the result") {
				break
			}
			piece.says(fmt.Sprintf(`"offset": %d`, len(whole)))
			piece = host.call("bridge_read", toolArguments{"task_id": first.taskID(), "offset": len(whole)})
		}
		if whole != longAnswer {
			t.Errorf("the pieces make %d bytes, want %d", len(whole), len(longAnswer))
		}
		host.call("bridge_read", toolArguments{"task_id": first.taskID(), "offset": 1 << 20}).failsWith("past the end")

		link := first.Content[slices.IndexFunc(first.Content, func(block sdk.Content) bool { _, is := block.(*sdk.ResourceLink); return is })]
		read, err := host.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: link.(*sdk.ResourceLink).URI})
		if err != nil || read.Contents[0].Text != longAnswer {
			t.Errorf("the link does not lead to the whole result: %v", err)
		}
	})
}

func TestServedListChangesAndPages(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		desk := serveDesk(t, mcpside.ServerOptions{})
		changed := make(chan struct{}, 100)
		host := desk.connect(t, kind, &sdk.ClientOptions{
			ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- struct{}{} },
		})
		var many []string
		for i := range 1200 {
			many = append(many, fmt.Sprint("more", i))
		}
		desk.addSkills(many...)
		untilHeard(t, changed, func(try int) { desk.addSkills(fmt.Sprint("later", try)) })

		page, err := host.ListTools(t.Context(), nil)
		if err != nil || page.NextCursor == "" {
			t.Fatalf("no second page: %v", err)
		}
		listed := map[string]int{}
		for tool, err := range host.Tools(t.Context(), nil) {
			if err != nil {
				t.Fatal(err)
			}
			listed[tool.Name]++
		}
		for _, name := range append(many, "echo", "bridge_wait", "bridge_reply", "bridge_cancel") {
			if listed[name] != 1 {
				t.Fatalf("%s is listed %d times", name, listed[name])
			}
		}
		if listed["bridge_read"] != 0 {
			t.Error("bridge_read is listed, though nothing is ever cut")
		}
		if _, err := host.ListTools(t.Context(), &sdk.ListToolsParams{Cursor: "?"}); err == nil {
			t.Error("a made-up cursor was accepted")
		}
	})
}

// untilHeard makes a change until a host hears of it, since the SDK does not
// say when it has begun to listen.
func untilHeard(t *testing.T, heard <-chan struct{}, change func(try int)) {
	t.Helper()
	for try := range 100 {
		change(try)
		select {
		case <-heard:
			return
		case <-time.After(2 * briefWait):
		}
	}
	t.Fatal("the host never heard of a change")
}

// A watchedHub says when a watch is in place.
type watchedHub struct {
	task.Hub
	inPlace func()
}

func (h watchedHub) Watch(ctx context.Context, watch *task.WatchRequest) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		for change, err := range h.Hub.Watch(ctx, watch) {
			if h.inPlace(); !yield(change, err) {
				return
			}
		}
	}
}

func TestServedHostHearsOfAnUpstreamsReturn(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		agent := newDeskAgent()
		agent.down.Store(true)
		changed := make(chan struct{}, 100)
		watching := make(chan struct{})
		hub := watchedHub{busWith(t, task.KindAgent, agent), sync.OnceFunc(func() { close(watching) })}
		host := serveHub(t, hub, "desk", mcpside.ServerOptions{}).connect(t, kind, &sdk.ClientOptions{
			ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- struct{}{} },
		})
		host.say("echo").failsWith("the desk is shut")
		awaitServed(t, watching)
		agent.down.Store(false)
		awaitServed(t, changed)
		host.say("echo").says("heard hello")
	})
}

func TestServedCardIsAResource(t *testing.T) {
	host := serveDesk(t, mcpside.ServerOptions{}).connect(t, hostKind{"http", "2026-07-28"}, nil)
	list, err := host.ListResources(t.Context(), nil)
	if err != nil || len(list.Resources) != 1 {
		t.Fatalf("got %v, %v", list, err)
	}
	read, err := host.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: list.Resources[0].URI})
	if err != nil {
		t.Fatal(err)
	}
	if card, err := agentcard.Read([]byte(read.Contents[0].Text)); err != nil || card.Name != "Desk" || card.Skill("echo") == nil {
		t.Errorf("the resource is not the card: %v\n%s", err, read.Contents[0].Text)
	}
	for _, uri := range []string{"bridge://cards/other", "bridge://results/none", "file:///x"} {
		if _, err := host.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: uri}); err == nil || !strings.Contains(err.Error(), "not found") {
			t.Errorf("reading %s gave %v", uri, err)
		}
	}
}

func TestServedResultsFitEachRevision(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	for revision, knowsAudio := range map[string]bool{"2024-11-05": false, "2025-03-26": true, "2025-06-18": true} {
		result := desk.connect(t, hostKind{"http", revision}, nil).say("audio")
		if _, isAudio := result.Content[0].(*sdk.AudioContent); isAudio != knowsAudio {
			t.Errorf("%s got a %T", revision, result.Content[0])
		}
	}
}

func TestServedToMCPGo(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	for _, revision := range []string{"2026-07-28", "2025-11-25"} {
		host, err := client.NewStreamableHttpClient(desk.url)
		if err != nil {
			t.Fatal(err)
		}
		defer host.Close()
		if err := host.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		hello, err := host.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{
			ProtocolVersion: revision, ClientInfo: mcp.Implementation{Name: "host", Version: "1"},
		}})
		if err != nil || hello.ProtocolVersion != revision {
			t.Fatalf("%s: got %v, %v", revision, hello, err)
		}
		result, err := host.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "echo", Arguments: toolArguments{"message": "hi"}}})
		if err != nil || mcp.GetTextFromContent(result.Content[0]) != "heard hi" {
			t.Errorf("%s: got %v, %v", revision, result, err)
		}
	}
}
