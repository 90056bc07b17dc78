package mcpside_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"mcp-a2a-bridge/mcpside"
)

const sessionPing = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

func (s *servedUpstream) initialize(t *testing.T, revision string, headers ...string) *wireReply {
	t.Helper()
	return s.do(t, http.MethodPost, fmt.Sprintf(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":`+
		`{"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"host","version":"1"}}}`, revision, withTasksOnly), headers...)
}

// session returns the header that names the session which r began.
func (r *wireReply) session() []string {
	return []string{"Mcp-Session-Id", r.is(200).header.Get("Mcp-Session-Id")}
}

func TestServedSessionLifecycle(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{Wait: briefWait})
	session := desk.initialize(t, "1999-01-01").has("result.protocolVersion", "2025-11-25").session()
	desk.do(t, http.MethodPost, `{"jsonrpc":"2.0","method":"notifications/initialized"}`, session...).is(202)
	desk.do(t, http.MethodPost, sessionPing, session...).is(200).has("result", "{}")
	desk.do(t, http.MethodPost, sessionPing, append(session, "Mcp-Protocol-Version", "soon")...).is(400)
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		desk.do(t, method, sessionPing, append(session, "Test-Caller", "bob")...).is(404)
	}
	// The tasks extension is not of this revision, whatever the host declared.
	desk.do(t, http.MethodPost, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"slow","arguments":{"message":"hi"}}}`, session...).
		has("result.content", "bridge_wait")
	if awaitServed(t, desk.requests).HoldsTasks() {
		t.Error("the upstream was told that the host holds tasks")
	}

	stream := desk.do(t, http.MethodGet, "", session...).is(200)
	desk.addSkills("new")
	stream.next().has("method", "notifications/tools/list_changed")
	stream.body.Close()
	stream = desk.do(t, http.MethodGet, "", session...).is(200)
	desk.addSkills("newer")
	stream.next().has("method", "notifications/tools/list_changed")
	desk.do(t, http.MethodDelete, "", session...).is(204)
	if _, err := io.ReadAll(stream.body); err != nil {
		t.Errorf("the stream did not end cleanly: %v", err)
	}
	desk.do(t, http.MethodPost, sessionPing, session...).is(404)
}

func TestServedRefusedGETLeavesTheStream(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	session := desk.initialize(t, "2025-11-25").session()
	stream := desk.do(t, http.MethodGet, "", session...).is(200)
	desk.do(t, http.MethodGet, "", append(session, "Accept", "application/json")...).is(406)
	desk.addSkills("new")
	defer time.AfterFunc(20*time.Second, func() { stream.body.Close() }).Stop()
	stream.next().has("method", "notifications/tools/list_changed")
}

func TestServedChangeBetweenAListAndTheStreamIsTold(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	session := desk.initialize(t, "2025-11-25").session()
	desk.do(t, http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, session...).is(200)
	before := desk.hub.Catalog()
	desk.addSkills("new")
	awaitServed(t, before.Stale)
	stream := desk.do(t, http.MethodGet, "", session...).is(200)
	defer time.AfterFunc(20*time.Second, func() { stream.body.Close() }).Stop()
	stream.next().has("method", "notifications/tools/list_changed")
}

func TestServedOlderStreamGoesOnWhenTheNewerCloses(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	session := desk.initialize(t, "2025-11-25").session()
	older := desk.do(t, http.MethodGet, "", session...).is(200)
	desk.do(t, http.MethodGet, "", session...).is(200).body.Close()
	defer time.AfterFunc(20*time.Second, func() { older.body.Close() }).Stop()

	// The bridge learns of the close a little later, so one change may not do.
	ctx, stop := context.WithCancel(t.Context())
	var changing sync.WaitGroup
	defer changing.Wait()
	defer stop()
	changing.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			desk.addSkills(fmt.Sprint("new", i))
			time.Sleep(10 * time.Millisecond)
		}
	})
	older.next().has("method", "notifications/tools/list_changed")
	stop()
	changing.Wait()

	// The older stream might have been dead, so a new one is told too.
	newest := desk.do(t, http.MethodGet, "", session...).is(200)
	defer time.AfterFunc(20*time.Second, func() { newest.body.Close() }).Stop()
	newest.next().has("method", "notifications/tools/list_changed")
}

func TestServedSessionsAreCapped(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{MaxSessions: 1})
	idle := desk.initialize(t, "2025-11-25").session()
	busy := desk.initialize(t, "2025-11-25").session()
	desk.do(t, http.MethodPost, sessionPing, idle...).is(404)

	desk.do(t, http.MethodGet, "", busy...).is(200)
	if refusal := desk.initialize(t, "2025-11-25").is(429); refusal.header.Get("Retry-After") == "" {
		t.Error("the refusal does not say when to come back")
	}
	desk.initialize(t, "2025-11-25", "Test-Caller", "bob").is(200)
	desk.do(t, http.MethodPost, sessionPing, busy...).is(200)
}

func TestServedIdleSessionIsSwept(t *testing.T) {
	const idle = 10 * time.Millisecond
	desk := serveDesk(t, mcpside.ServerOptions{SessionIdle: idle})
	session := desk.initialize(t, "2025-11-25").session()
	// Looking counts as use, so each look leaves it alone for longer.
	for pause := idle; desk.do(t, http.MethodPost, sessionPing, session...).status != http.StatusNotFound; pause *= 2 {
		if pause > 10*time.Second {
			t.Fatal("the session was never swept")
		}
		time.Sleep(pause)
	}
}

func TestServedBatches(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	const notice = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	const batch = `[` + sessionPing + `,` + notice + `,7]`
	session := desk.initialize(t, "2025-03-26").session()
	const want = `[{"jsonrpc":"2.0","id":1,"result":{}},` +
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"a JSON-RPC message must be one object"}}]`
	if got := desk.do(t, http.MethodPost, batch, session...).is(200).doc; string(got) != want {
		t.Errorf("got %s", got)
	}
	desk.do(t, http.MethodPost, `[`+notice+`]`, session...).is(202)
	desk.do(t, http.MethodPost, `[]`, session...).is(400)
	desk.do(t, http.MethodPost, batch, desk.initialize(t, "2025-06-18").session()...).is(400).has("error.message", "batches")
}
