package auth_test

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"mcp-a2a-bridge/internal/auth"
)

func TestTheOperatorsTokenFile(t *testing.T) {
	dir := t.TempDir()
	if _, err := auth.ReadOperatorToken(dir); err == nil {
		t.Error("read a token that is not there")
	}
	token, err := auth.OperatorToken(dir)
	again, _ := auth.OperatorToken(dir)
	read, _ := auth.ReadOperatorToken(dir)
	if err != nil || len(token) < 26 || again != token || read != token {
		t.Fatalf("got %q, %q, %q, %v", token, again, read, err)
	}
	if info, err := os.Stat(filepath.Join(dir, auth.OperatorTokenFile)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
	for _, named := range [][]auth.Caller{nil, callers} {
		handler := newGate(t, auth.Options{Callers: named, OperatorToken: token}).RequireOperator(whoami)
		want(t, ask(handler, "GET /ui/tasks", bearer(token)), 200, "{local:operator true}")
		want(t, ask(handler, "GET /ui/tasks"), 401, auth.OperatorTokenFile)
	}
}

func TestDashboardSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := auth.Options{Callers: callers, Secret: []byte("shared")}
		gate := newGate(t, options)
		session, dashboard := http.HandlerFunc(gate.ServeSession), gate.RequireOperator(whoami)

		want(t, ask(session, "POST /ui/session"), 401, "")
		want(t, ask(session, "POST /ui/session", bearer("planner-token")), 403, "not an operator")
		set, err := http.ParseSetCookie(ask(session, "POST /ui/session", bearer("admin-token")).Header().Get("Set-Cookie"))
		if err != nil || !set.HttpOnly || set.SameSite != http.SameSiteStrictMode || set.Path != "/ui" {
			t.Fatalf("got %v, %v", set, err)
		}
		cookie := "Cookie: " + set.Name + "=" + set.Value

		want(t, ask(dashboard, "POST /ui/approve", cookie, "Sec-Fetch-Site: same-origin"), 200, "{admin true}")
		want(t, ask(newGate(t, options).RequireOperator(whoami), "GET /ui", cookie), 200, "{admin true}")
		want(t, ask(dashboard, "POST /ui/approve", cookie, "Sec-Fetch-Site: same-site"), 403, "own page")
		want(t, ask(dashboard, "POST /ui/approve", cookie, "Origin: http://127.0.0.1:3000"), 403, "own page")
		want(t, ask(dashboard, "GET /ui", cookie+"A"), 401, "")
		want(t, ask(dashboard, "GET /uix", cookie), 401, "")
		want(t, ask(gate.Require(whoami), "POST /mcp", cookie), 401, "")
		want(t, ask(gate.Require(whoami), "POST /mcp", bearer(set.Value)), 401, "")
		want(t, ask(newGate(t, auth.Options{Callers: callers[:1], Secret: options.Secret}).RequireOperator(whoami), "GET /ui", cookie), 401, "")

		if out, err := http.ParseSetCookie(ask(session, "DELETE /ui/session", cookie).Header().Get("Set-Cookie")); err != nil || out.MaxAge >= 0 {
			t.Errorf("signing out set %v, %v", out, err)
		}
		want(t, ask(gate.RequireOperator(streamFor(24*time.Hour)), "GET /ui/events", cookie), 200, auth.ErrLapsed.Error())
		time.Sleep(time.Second)
		want(t, ask(dashboard, "GET /ui", cookie), 401, "")
	})
}
