package mcpside_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

func TestFieldServerWithBannersAndFloods(t *testing.T) {
	dial(t, dialChild("noisy")).call("work", `{}`).wantAnswer("worked")
}

// A server that starts later than the probe's patience looks silent at first.
func TestFieldServerWithAColdStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options  mcpside.ClientOptions
		revision string
	}{
		"new":  {dialChild("go-sdk", "REVISION", "2026-07-28"), "2026-07-28"},
		"old":  {dialChild("go-sdk", "REVISION", "2025-11-25"), "2025-11-25"},
		"both": {dialChild("mcp-go"), "2026-07-28"},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.ProbeTimeout = time.Nanosecond
			d := dial(t, c.options)
			impatient, cancel := context.WithCancel(d.ctx)
			cancel()
			_, err := d.Card(impatient, &task.Call{})
			wantDialError(t, err, task.Abandoned)
			if d.call("echo", `{}`).wantAnswer(`{}`); d.card().Reached.Version != c.revision {
				t.Errorf("reached = %+v", d.card().Reached)
			}
		})
	}
}

func TestFieldOldServerMeetsDiscover(t *testing.T) {
	t.Parallel()
	for _, habit := range []string{"refuses", "silent", "exits"} {
		t.Run(habit, func(t *testing.T) {
			options := dialChild(habit)
			options.ProbeTimeout = 100 * time.Millisecond
			d := dial(t, options)
			if d.call("work", `{}`).wantAnswer("worked"); d.card().Reached.Version != "2024-11-05" {
				t.Errorf("reached = %+v", d.card().Reached)
			}
		})
	}
}

func TestFieldStaleSession(t *testing.T) {
	for name, refuse := range map[string]func(*scriptedRequest){
		"404": func(r *scriptedRequest) { r.w.WriteHeader(http.StatusNotFound) },
		"400": func(r *scriptedRequest) { r.refuse(http.StatusBadRequest, -32000, "No valid session ID provided") },
	} {
		t.Run(name, func(t *testing.T) {
			var always atomic.Bool
			server := &scriptedServer{script: dialScript{"initialize": welcomeSession, "tools/call": func(r *scriptedRequest) {
				if session := r.http.Header.Get("Mcp-Session-Id"); session == "s1" || always.Load() {
					refuse(r)
				} else {
					r.result(scriptedText(session))
				}
			}}}
			d := dial(t, dialHandler(t, server))
			next := d.watch()
			d.call("work", `{}`).wantAnswer("s2")
			if _, err := next(); err != nil {
				t.Errorf("the watch did not move to the new session: %v", err)
			}
			always.Store(true)
			wantDialError(t, d.call("work", `{}`).err, task.Unavailable, "sticky")
			if calls := server.count("tools/call"); calls != 4 {
				t.Errorf("two calls were sent %d times, want twice each", calls)
			}
		})
	}
}

func TestFieldCursorNeverEnds(t *testing.T) {
	server := &scriptedServer{script: dialScript{"tools/list": func(r *scriptedRequest) {
		r.result(fmt.Sprintf(`{"tools":[{"name":"t%d","inputSchema":{"type":"object"}}],"nextCursor":"c%d"}`, min(r.nth, 3), r.nth))
	}}}
	if card := dial(t, dialHandler(t, server)).card(); len(card.Skills) != 3 || len(card.Warnings) != 1 {
		t.Errorf("%d skills, warnings %q", len(card.Skills), card.Warnings)
	}
}

func TestFieldOneBrokenTool(t *testing.T) {
	server := &scriptedServer{script: dialScript{"tools/list": func(r *scriptedRequest) {
		r.result(`{"tools":[{"name":"bent","inputSchema":"yes"},` + scriptedTool +
			`,{"name":"spaced","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"A B"}}}}]}`)
	}}}
	card := dial(t, dialHandler(t, server)).card()
	warnings := strings.Join(card.Warnings, "\n")
	if len(card.Skills) != 1 || !strings.Contains(warnings, "bent") || !strings.Contains(warnings, "spaced") {
		t.Errorf("%d skills, warnings %q", len(card.Skills), warnings)
	}
}

func TestFieldServerRedirectsToASlash(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/mcp/", workshopHandler("2026-07-28", sdk.StreamableHTTPOptions{Stateless: true}))
	mux.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	options := dialHandler(t, mux)
	options.URL += "/mcp"
	dial(t, options).call("echo", `{"n":1}`).wantAnswer(`{"n":1}`)
}

func TestFieldServerSendsBatches(t *testing.T) {
	for name, answer := range map[string]func(r *scriptedRequest, batch string){
		"as JSON":     func(r *scriptedRequest, batch string) { jsonrpc.Respond(r.w, http.StatusOK, []byte(batch)) },
		"as an event": func(r *scriptedRequest, batch string) { r.stream("data: " + batch + "\n\n") },
	} {
		t.Run(name, func(t *testing.T) {
			server := &scriptedServer{script: dialScript{
				"initialize": func(r *scriptedRequest) { r.result(scriptedWelcome("2025-03-26")) },
				"tools/call": func(r *scriptedRequest) {
					answer(r, `[{"jsonrpc":"2.0","method":"notifications/message","params":{}},`+scriptedResponse(r.ID, scriptedText("done"))+`]`)
				},
			}}
			dial(t, dialHandler(t, server)).call("work", `{}`).wantAnswer("done")
		})
	}
}

func TestFieldServerWritesEmptyObjectsAsArrays(t *testing.T) {
	server := &scriptedServer{script: dialScript{
		"initialize": func(r *scriptedRequest) {
			r.result(`{"protocolVersion":"2025-06-18","capabilities":{"tools":[],"resources":{"subscribe":true}}}`)
		},
		"tools/list": func(r *scriptedRequest) {
			r.result(`{"tools":[{"name":"work","inputSchema":{"properties":{"a":{"properties":[ ],"default":[]}},"required":[]}}]}`)
		},
		"resources/subscribe": func(r *scriptedRequest) { r.result(`[]`) },
	}}
	d := dial(t, dialHandler(t, server))
	card := d.card()
	const want = `{"name":"work","inputSchema":{"properties":{"a":{"properties":{ },"default":[]}},"required":[]}}`
	if skill := card.Skill("work"); skill == nil || string(skill.Tool) != want || !strings.Contains(string(card.Server.Capabilities), `"tools":{}`) {
		t.Errorf("skill %+v, capabilities %s, warnings %q", skill, card.Server.Capabilities, card.Warnings)
	}
	d.watch("file:///a")
}

func TestFieldServerAnnouncesAChangeWithEachList(t *testing.T) {
	server := &scriptedServer{script: dialScript{"initialize": welcomeSession, "tools/list": func(r *scriptedRequest) {
		r.stream(`data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}` + "\n\ndata: " +
			scriptedResponse(r.ID, `{"tools":[`+scriptedTool+`]}`) + "\n\n")
	}}}
	began := time.Now()
	next := dial(t, dialHandler(t, server)).watch()
	for range 11 {
		if _, err := next(); err != nil {
			t.Fatal(err)
		}
	}
	// A slow machine only raises the allowance: the first list, a burst, and one a second.
	if lists, allowed := server.count("tools/list"), 11+int(time.Since(began)/time.Second); lists > allowed {
		t.Errorf("the tools were listed %d times, want at most %d", lists, allowed)
	}
}

func TestFieldAStreamThatProxiesCutAnnouncesNoChange(t *testing.T) {
	relisted := make(chan struct{})
	server := &scriptedServer{script: dialScript{
		"initialize": welcomeSession,
		"tools/list": func(r *scriptedRequest) {
			if r.result(`{"tools":[` + scriptedTool + `]}`); r.nth == 3 {
				close(relisted)
			}
		},
		http.MethodGet: func(r *scriptedRequest) {
			select {
			case <-relisted:
				r.stream(`data: {"jsonrpc":"2.0","method":"notifications/prompts/list_changed"}` + "\n\n")
			default:
				r.stream("retry: 10\n\n")
			}
		},
	}}
	if change, err := dial(t, dialHandler(t, server)).watch()(); err != nil || change != (task.Change{Prompts: true}) {
		t.Errorf("the first change is %+v, %v; want only that of the prompts", change, err)
	}
}
