package mcpside_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

func (d *dialled) callAs(caller, tool string) *dialTurn {
	request := toolRequest(tool, `{}`)
	request.Caller.Name = caller
	return d.send(request)
}

func TestDialIsolatesCallers(t *testing.T) {
	for _, wire := range []dialWire{{"stdio", "2026-07-28"}, {"http", "2025-11-25"}} {
		options := wire.options(t)
		whoami := func(d *dialled, caller string) string {
			return d.callAs(caller, "whoami").wantState(task.Completed).text()
		}
		if shared := dial(t, options); whoami(shared, "ann") != whoami(shared, "bob") {
			t.Errorf("%v: callers are apart without being asked to be", wire)
		}
		options.Isolate, options.MaxSessions = true, 2
		d := dial(t, options)
		ann, bob := whoami(d, "ann"), whoami(d, "bob")
		wantDialError(t, d.callAs("cy", "whoami").err, task.Overloaded, "limit")
		if again := whoami(d, "ann"); ann == bob || again != ann {
			t.Errorf("%v: ann is in %q, then in %q; bob is in %q", wire, ann, again, bob)
		}
	}
}

func TestDialEndsAnUnusedSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan string, 2)
		server := httptest.NewTestServer(t, &scriptedServer{script: dialScript{
			"initialize":      welcomeSession,
			"tools/call":      func(r *scriptedRequest) { r.result(scriptedText("done")) },
			http.MethodDelete: func(r *scriptedRequest) { ended <- r.http.Header.Get("Mcp-Session-Id") },
		}})
		d := dial(t, mcpside.ClientOptions{URL: "http://shop.test", HTTP: server.Client(), Isolate: true, IdleTimeout: time.Second})
		d.callAs("ann", "work").wantAnswer("done")
		if session := <-ended; session != "s2" {
			t.Errorf("session %s was ended, want the caller's", session)
		}
		if d.Close(); len(ended) != 1 {
			t.Error("Close left the shared session open")
		}
	})
}

func TestDialCloseLeavesNothingRunning(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Run("wires", func(t *testing.T) {
		forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
			next := d.watch("plan://shed")
			d.call("interview", `{}`).wantState(task.InputRequired)
			d.Close()
			_, err := next()
			wantDialError(t, err, task.Unavailable)
			wantDialError(t, d.call("echo", `{}`).err, task.Unavailable, "closed")
		})
	})
}
