package mcpside_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

func TestDialChildThatExits(t *testing.T) {
	d := dial(t, dialWire{"stdio", "2026-07-28"}.options(t))
	card, next := d.card(), d.watch()
	wantDialError(t, d.call("exit", `{}`).err, task.OutcomeUnknown, "exit status 3", "the roof fell in")
	_, err := next()
	wantDialError(t, err, task.Unavailable, "the roof fell in")
	if d.card() != card {
		t.Error("the same server, started again, has another card")
	}
	d.call("echo", `{}`).wantAnswer(`{}`)
}

func TestDialServerThatGoesAway(t *testing.T) {
	for _, revision := range []string{"2026-07-28", "2025-11-25"} {
		server := httptest.NewServer(workshopHandler(revision, sdk.StreamableHTTPOptions{Stateless: revision == "2026-07-28"}))
		d := dial(t, mcpside.ClientOptions{URL: server.URL + "?key=hunter2", HTTP: server.Client()})
		next := d.watch()
		server.Listener.Close()
		server.CloseClientConnections()
		_, err := next()
		wantDialError(t, err, task.Unavailable, server.URL)
		server.Client().CloseIdleConnections()
		err = d.call("echo", `{}`).err
		if wantDialError(t, err, task.Unavailable, "cannot reach"); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows the URL's query: %v", err)
		}
		server.Close()
	}
}

func TestDialSaysWhyItCannotConnect(t *testing.T) {
	status := func(code int) mcpside.ClientOptions {
		return dialHandler(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }))
	}
	elsewhere := dialHandler(t, &scriptedServer{script: dialScript{http.MethodGet: func(r *scriptedRequest) {
		r.stream("event: endpoint\ndata: http://elsewhere.invalid/messages\n\n")
	}}})
	elsewhere.Transport = mcpside.TransportSSE
	mute := dialHandler(t, &scriptedServer{script: dialScript{"initialize": func(r *scriptedRequest) { <-r.http.Context().Done() }}})
	mute.StartTimeout = 50 * time.Millisecond

	for words, options := range map[string]mcpside.ClientOptions{
		"bridge login shop": status(http.StatusUnauthorized),
		"check the URL":     status(http.StatusNotFound),
		"not on the PATH":   {Command: "no-such-program-anywhere"},
		"http:// or https":  {URL: "localhost:3000"},
		"its own origin":    elsewhere,
		"did not answer":    mute,
		`"2019-01-01"`: dialHandler(t, &scriptedServer{script: dialScript{
			"initialize": func(r *scriptedRequest) { r.result(scriptedWelcome("2019-01-01")) },
		}}),
	} {
		_, err := dial(t, options).Card(t.Context(), &task.Call{})
		wantDialError(t, err, task.Unavailable, `server "shop"`, words)
	}
}

func TestDialSendsACallOnlyOnce(t *testing.T) {
	status := func(code int) func(*scriptedRequest) { return func(r *scriptedRequest) { r.w.WriteHeader(code) } }
	for name, c := range map[string]struct {
		play func(*scriptedRequest)
		want task.Code
	}{
		"connection dropped": {func(*scriptedRequest) { panic(http.ErrAbortHandler) }, task.OutcomeUnknown},
		"stream cut":         {func(r *scriptedRequest) { r.stream(": soon\n\n") }, task.OutcomeUnknown},
		"gateway timeout":    {status(http.StatusGatewayTimeout), task.OutcomeUnknown},
		"unavailable":        {status(http.StatusServiceUnavailable), task.Unavailable},
		"too many":           {status(http.StatusTooManyRequests), task.Overloaded},
		"a web page":         {func(r *scriptedRequest) { fmt.Fprint(r.w, "<html>") }, task.InvalidAgentResponse},
		"null result":        {func(r *scriptedRequest) { r.result("null") }, task.InvalidAgentResponse},
		"unknown result":     {func(r *scriptedRequest) { r.result(`{"resultType":"later"}`) }, task.InvalidAgentResponse},
	} {
		t.Run(name, func(t *testing.T) {
			server := &scriptedServer{script: dialScript{"tools/call": c.play}}
			wantDialError(t, dial(t, dialHandler(t, server)).call("work", `{}`).err, c.want)
			if calls := server.count("tools/call"); calls != 1 {
				t.Errorf("the call was sent %d times", calls)
			}
		})
	}
}

func TestDialResumesAStream(t *testing.T) {
	ids := make(chan []byte, 1)
	server := &scriptedServer{script: dialScript{
		"initialize": welcomeSession,
		"tools/call": func(r *scriptedRequest) {
			ids <- r.ID
			r.stream("id: e1\nretry: 1\ndata:\n\n")
		},
		http.MethodGet: func(r *scriptedRequest) {
			if r.http.Header.Get("Last-Event-ID") == "e1" {
				r.stream("data: " + scriptedResponse(<-ids, scriptedText("resumed")) + "\n\n")
			}
		},
	}}
	dial(t, dialHandler(t, server)).call("work", `{}`).wantAnswer("resumed")
}

func TestDialLimitsCostOnlyTheirCall(t *testing.T) {
	for name, options := range map[string]mcpside.ClientOptions{
		"stdio": dialChild("plain"),
		"JSON":  dialHandler(t, &scriptedServer{script: dialScript{"tools/call": func(r *scriptedRequest) { r.result(oddResult(r.Params)) }}}),
		"SSE": dialHandler(t, &scriptedServer{script: dialScript{"tools/call": func(r *scriptedRequest) {
			r.stream("data: " + scriptedResponse(r.ID, oddResult(r.Params)) + "\n\n")
		}}}),
	} {
		t.Run(name, func(t *testing.T) {
			options.MaxReplyBytes, options.MaxDepth = 100_000, 20
			d := dial(t, options)
			wantDialError(t, d.call("work", `{"size":500000}`).err, task.TooLarge, "100000 bytes")
			wantDialError(t, d.call("work", `{"depth":30}`).err, task.InvalidAgentResponse, "20 levels")
			d.call("work", `{}`).wantAnswer("worked")
		})
	}
}

func TestDialHeadersFollowTheToolsDefinition(t *testing.T) {
	server := &scriptedServer{script: dialScript{
		"tools/list": func(r *scriptedRequest) {
			annotation := ""
			if r.nth > 1 {
				annotation = `,"x-mcp-header":"Town"`
			}
			r.result(`{"tools":[{"name":"wörk","inputSchema":{"type":"object","properties":{"town":{"type":"string"` + annotation + `}}}}]}`)
		},
		"tools/call": func(r *scriptedRequest) {
			header := r.http.Header
			if header.Get("Mcp-Param-Town") == "" {
				r.refuse(http.StatusBadRequest, -32020, "a header is missing")
				return
			}
			r.result(scriptedText(fmt.Sprint(header["Mcp-Name"], header["Mcp-Param-Town"], header["Traceparent"], header["Idempotency-Key"])))
		},
	}}
	request := toolRequest("wörk", `{"town":"a\nb"}`)
	request.Trace.Parent = "00-1"
	dial(t, dialHandler(t, server)).send(request).wantAnswer("[=?base64?d8O2cms=?=] [=?base64?YQpi?=] [00-1] []")
}

func TestDialListsToolsAgainWhenNothingIsAnnounced(t *testing.T) {
	server := &scriptedServer{script: dialScript{"tools/list": func(r *scriptedRequest) {
		r.result(fmt.Sprintf(`{"tools":[{"name":"t%d","inputSchema":{"type":"object"}}]}`, r.nth/3))
	}}}
	options := dialHandler(t, server)
	options.Refresh = 5 * time.Millisecond
	if change, err := dial(t, options).watch()(); !change.Card || server.count("tools/list") != 3 {
		t.Errorf("change = %+v, %v after %d lists; the third is the first that differs", change, err, server.count("tools/list"))
	}
}

func TestDialServerWithoutTools(t *testing.T) {
	server := &scriptedServer{script: dialScript{
		"server/discover": func(r *scriptedRequest) {
			r.result(`{"supportedVersions":["2026-07-28"],"capabilities":{"prompts":{}}}`)
		},
		"tools/list": func(r *scriptedRequest) { r.refuse(http.StatusNotFound, jsonrpc.MethodNotFound, "no") },
	}}
	if card := dial(t, dialHandler(t, server)).card(); rawjson.Get(card.Server.Capabilities, "prompts") == nil {
		t.Errorf("server = %s", card.Server)
	}
}

func TestDialCardDoesNotWaitForAWatchsList(t *testing.T) {
	listing := make(chan struct{})
	server := &scriptedServer{script: dialScript{"tools/list": func(r *scriptedRequest) {
		if r.nth == 2 {
			close(listing)
			<-r.http.Context().Done()
		}
		r.result(`{"tools":[` + scriptedTool + `]}`)
	}}}
	options := dialHandler(t, server)
	options.Refresh = time.Millisecond
	d := dial(t, options)
	card := d.card()
	ctx, stop := context.WithCancel(d.ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() {
		for _, err := range d.Watch(ctx, &task.WatchRequest{}) {
			if err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	if <-listing; d.card() != card {
		t.Error("the card has changed")
	}
}
