package a2aside

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/task"
)

// A farHub is the inside of another bridge, which exports one MCP server.
type farHub struct {
	task.Hub
	card    atomic.Pointer[agentcard.Card]
	sent    chan *task.Request
	watched chan []string
	changes chan task.Change
}

func (h *farHub) Card(context.Context, *task.Call) (*agentcard.Card, error) {
	return h.card.Load(), nil
}

func (h *farHub) Catalog() *task.Catalog {
	return &task.Catalog{Settled: true, Upstreams: []*task.Upstream{{Name: "desk", Kind: task.KindServer, Card: h.card.Load(), Up: true}}}
}

func (h *farHub) Send(_ context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		h.sent <- request
		_ = yield(task.Event{Task: &task.Task{ID: "t1", ContextID: "c1", Status: task.Status{State: task.Working}}, MadeTask: true, Kept: true}, nil) &&
			yield(task.Event{Status: &task.StatusUpdate{TaskID: "t1", ContextID: "c1", Status: task.Status{State: task.Completed}}}, nil)
	}
}

func (h *farHub) Query(_ context.Context, query *task.Query) (jsontext.Value, error) {
	if query.Method != "resources/read" {
		return nil, &task.Error{Code: task.MethodNotFound, Message: "no prompts", MCP: jsonrpc.Errorf(jsonrpc.MethodNotFound, "no prompts")}
	}
	return fmt.Appendf(nil, `{"level":%q,"params":%s}`, query.Host.LogLevel, query.Params), nil
}

func (h *farHub) Watch(ctx context.Context, watch *task.WatchRequest) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		h.watched <- watch.Resources
		for change := (task.Change{}); yield(change, nil); {
			select {
			case change = <-h.changes:
			case <-ctx.Done():
				return
			}
		}
	}
}

func forEachBindingToABridge(t *testing.T, run func(*testing.T, *farHub, *loopbackSite, *Client)) {
	for _, w := range dialledWires[:4] {
		t.Run(w.name, func(t *testing.T) {
			hub := &farHub{sent: make(chan *task.Request, 1), watched: make(chan []string, 1), changes: make(chan task.Change, 1)}
			hub.card.Store(&agentcard.Card{Name: "desk", Server: &agentcard.Server{Instructions: "be brief"}, Skills: []agentcard.Skill{{
				ID: "search", Input: &agentcard.Typed{MediaType: "application/vnd.desk.search+json", Schema: []byte(`{"type":"object"}`)},
			}}})
			server := NewServer(hub, ServerOptions{})
			t.Cleanup(server.Close)
			site := startLoopbackSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if rest, found := strings.CutPrefix(r.URL.Path, "/a2a/desk"); found {
					server.Serve(w, r, "desk", rest)
				} else {
					server.ServeGRPC(w, r)
				}
			}))
			run(t, hub, site, dialForTest(t, ClientOptions{URL: site.URL + "/a2a/desk", Binding: w.binding}))
		})
	}
}

func TestExtensionCarriesAChosenToolAndItsHost(t *testing.T) {
	forEachBindingToABridge(t, func(t *testing.T, hub *farHub, _ *loopbackSite, client *Client) {
		request := textRequest(`{"tool":"wipe","arguments":{}}`)
		request.Skill, request.Arguments = "search", []byte(`{"q":"printer"}`)
		request.Host = &task.Host{Capabilities: []byte(`{"elicitation":{}}`), LogLevel: "info"}
		turn := foldTurn(client.Send(t.Context(), request), nil).want(t, task.Completed, "")
		if !turn.events[0].MadeTask || turn.Metadata != nil {
			t.Errorf("it began with %+v, and has metadata %s", turn.events[0], turn.Metadata)
		}
		far := <-hub.sent
		parts := far.Message.Parts
		if len(parts) != 1 || string(parts[0].Data) != `{"q":"printer"}` || parts[0].MediaType != "application/vnd.desk.search+json" || string(far.Message.Metadata) != `{"skillId":"search"}` {
			t.Errorf("the far bridge got %+v", far.Message)
		}
		if string(far.Host.Capabilities) != `{"elicitation":{}}` || far.Host.LogLevel != "info" || far.Metadata != nil ||
			!slices.Equal(far.Extensions, []string{agentcard.MCPExtension, agentcard.SchemasExtension}) {
			t.Errorf("the far bridge got host %+v, metadata %s and extensions %q", far.Host, far.Metadata, far.Extensions)
		}
	})
}

func TestExtensionCarriesQueriesAndTheirErrors(t *testing.T) {
	forEachBindingToABridge(t, func(t *testing.T, _ *farHub, _ *loopbackSite, client *Client) {
		query := &task.Query{Host: &task.Host{LogLevel: "info"}, Method: "resources/read", Params: []byte(`{"uri":"ticket://1"}`)}
		if result, err := client.Query(t.Context(), query); err != nil || string(result) != `{"level":"info","params":{"uri":"ticket://1"}}` {
			t.Errorf("got %s, %v", result, err)
		}
		_, err := client.Query(t.Context(), &task.Query{Method: "prompts/list"})
		wantDialError(t, err, task.MethodNotFound)
		if mcp := task.AsError(err).MCP; mcp == nil || mcp.Code != jsonrpc.MethodNotFound || mcp.Message != "no prompts" {
			t.Errorf("got %+v", mcp)
		}
	})
	agent, client := dialScripted(t)
	_, err := client.Query(t.Context(), &task.Query{Method: "resources/list"})
	wantDialError(t, err, task.MethodNotFound, "not an MCP server")
	agent.wantCalls(t)
}

func TestExtensionCarriesAWatch(t *testing.T) {
	forEachBindingToABridge(t, func(t *testing.T, hub *farHub, site *loopbackSite, client *Client) {
		next, stop := iter.Pull2(client.Watch(t.Context(), &task.WatchRequest{Resources: []string{"ticket://1"}}))
		defer stop()
		wantChange := func(want task.Change) {
			t.Helper()
			if got, err, _ := next(); got != want || err != nil {
				t.Fatalf("got %+v, %v; want %+v", got, err, want)
			}
		}
		wantChange(task.Change{})
		if got := <-hub.watched; !slices.Equal(got, []string{"ticket://1"}) {
			t.Errorf("it watches %q", got)
		}
		hub.changes <- task.Change{Resource: "ticket://1", Prompts: true}
		wantChange(task.Change{Resource: "ticket://1", Prompts: true})

		renamed := hub.card.Load().Clone()
		renamed.Name = "new desk"
		hub.card.Store(renamed)
		hub.changes <- task.Change{Card: true}
		wantChange(task.Change{Card: true})
		if card, _ := client.Card(t.Context(), nil); card.Name != "new desk" {
			t.Errorf("the card is still that of %q", card.Name)
		}

		site.stop()
		_, err, _ := next()
		wantDialError(t, err, task.Unavailable)
	})
}
