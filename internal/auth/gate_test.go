package auth_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/task"
)

const (
	local   = "127.0.0.1:8700"
	exposed = "0.0.0.0:8700"
)

var callers = []auth.Caller{{Name: "planner", Token: "planner-token"}, {Name: "admin", Token: "admin-token", Operator: true}}

var whoami = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, task.CallerFrom(r.Context())) })

func newGate(t testing.TB, options auth.Options) *auth.Gate {
	t.Helper()
	gate, err := auth.New(options)
	if err != nil {
		t.Fatal(err)
	}
	return gate
}

// ask sends "METHOD /path" to a handler, with headers written "Name: value".
func ask(handler http.Handler, line string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, "http://"+local+path, nil)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else if name != "" {
			request.Header.Add(name, value)
		}
	}
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, request)
	return answer
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func want(t *testing.T, answer *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if answer.Code != status || !strings.Contains(answer.Body.String(), text) {
		t.Errorf("got %d %s, want %d with %q", answer.Code, answer.Body, status, text)
	}
}

func TestHostAndOrigin(t *testing.T) {
	for _, row := range []struct {
		options          auth.Options
		allowed, refused []string
	}{{
		auth.Options{Listen: local},
		[]string{"Host: localhost:8700", "Host: [::1]:1", "Host: LOCALHOST.", "Origin: http://localhost:6274"},
		[]string{"Host: other.test", "Host: localhost.other.test", "Host: 10.0.0.1", "Origin: null", "Origin: ", "Origin: http://localhost.other.test"},
	}, {
		auth.Options{Listen: local, Callers: callers, PublicURL: "https://Bridge.test:443/base/"},
		[]string{"Host: bridge.test", "Origin: https://bridge.test"},
		[]string{"Host: other.test", "Origin: http://bridge.test", "Origin: https://bridge.test:8443"},
	}, {
		auth.Options{Listen: local, AllowedHosts: []string{"*.corp.test", "one.test:80"}, AllowedOrigins: []string{"https://*.app.test/"}},
		[]string{"Host: a.corp.test:8700", "Host: one.test:80", "Origin: https://a.app.test"},
		[]string{"Host: notcorp.test", "Host: one.test:81", "Origin: https://a.app.test.other.test", "Origin: http://a.app.test"},
	}, {
		auth.Options{Listen: exposed, NoAuth: true},
		[]string{"Host: 10.0.0.1:8700"},
		[]string{"Host: other.test", "Origin: http://10.0.0.2"},
	}, {
		auth.Options{Listen: exposed, Callers: callers},
		[]string{"Host: any.test"},
		[]string{"Origin: https://other.test"},
	}, {
		auth.Options{Listen: exposed, Callers: callers, AllowedHosts: []string{"one.test"}},
		[]string{"Host: one.test"},
		[]string{"Host: any.test"},
	}} {
		handler := newGate(t, row.options).CheckSite(whoami)
		for status, headers := range map[int][]string{http.StatusOK: row.allowed, http.StatusForbidden: row.refused} {
			for _, header := range headers {
				if got := ask(handler, "POST /mcp", header); got.Code != status {
					t.Errorf("%q on %s: got %d, want %d", header, row.options.Listen, got.Code, status)
				}
			}
		}
	}
}

func TestPreflightNeedsNoToken(t *testing.T) {
	gate := newGate(t, auth.Options{Callers: callers, AllowedOrigins: []string{"https://app.test"}})
	handler := gate.CheckSite(gate.Require(whoami))
	const origin, method = "Origin: https://app.test", "Access-Control-Request-Method: POST"

	answer := ask(handler, "OPTIONS /mcp", origin, method, "Access-Control-Request-Headers: authorization")
	want(t, answer, http.StatusNoContent, "")
	if h := answer.Header(); h.Get("Access-Control-Allow-Origin") != "https://app.test" || h.Get("Access-Control-Allow-Headers") != "authorization" {
		t.Errorf("got %v", h)
	}
	want(t, ask(handler, "OPTIONS /mcp", "Origin: https://other.test", method), http.StatusForbidden, "allowedOrigins")
	if h := ask(handler, "POST /mcp", origin).Header(); !strings.Contains(h.Get("Access-Control-Expose-Headers"), "WWW-Authenticate") {
		t.Errorf("a page cannot read the challenge: %v", h)
	}
}

func TestNamedCallers(t *testing.T) {
	var reasons []auth.Reason
	gate := newGate(t, auth.Options{Callers: callers, OperatorToken: "file-token", OnRefusal: func(_ *http.Request, reason auth.Reason) {
		reasons = append(reasons, reason)
	}})
	require := gate.Require(whoami)
	want(t, ask(require, "POST /mcp", "Authorization: bearer  planner-token"), http.StatusOK, "{planner false}")
	want(t, ask(require, "POST /mcp", bearer("admin-token")), http.StatusOK, "{admin true}")
	want(t, ask(require, "POST /mcp", bearer("file-token")), http.StatusOK, "{local:operator true}")
	for _, header := range []string{"", bearer(""), bearer("planner-toke"), "Authorization: Basic planner-token"} {
		answer := ask(require, "POST /mcp?access_token=planner-token", header)
		want(t, answer, http.StatusUnauthorized, "UNAUTHENTICATED")
		if !strings.HasPrefix(answer.Header().Get("WWW-Authenticate"), "Bearer ") {
			t.Errorf("no challenge for %q", header)
		}
		want(t, ask(gate.Identify(whoami), "GET /metrics", header), http.StatusOK, "{ false}")
	}
	want(t, ask(gate.Identify(whoami), "GET /metrics", bearer("planner-token")), http.StatusOK, "{planner false}")
	if got := fmt.Sprint(reasons); got != "[no-credentials no-credentials invalid-token no-credentials]" {
		t.Errorf("told of %s", got)
	}
}

func TestAuthOffAllocatesNothing(t *testing.T) {
	gate := newGate(t, auth.Options{Listen: local, OperatorToken: "file-token"})
	want(t, ask(gate.Require(whoami), "POST /mcp", bearer("anything")), http.StatusOK, "{ false}")
	want(t, ask(gate.Require(whoami), "POST /mcp", bearer("file-token")), http.StatusOK, "{local:operator true}")

	handler := gate.CheckSite(gate.Require(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	for _, host := range []string{local, "localhost:8700"} {
		request, answer := httptest.NewRequest(http.MethodPost, "http://"+host+"/mcp", nil), httptest.NewRecorder()
		if allocations := testing.AllocsPerRun(100, func() { handler.ServeHTTP(answer, request) }); allocations > 0 {
			t.Errorf("%v allocations for %s", allocations, host)
		}
	}
}

func TestBadOptionsAreRefusedAndTheOldOnesStay(t *testing.T) {
	gate := newGate(t, auth.Options{Listen: exposed, Callers: callers})
	one := func(caller auth.Caller) auth.Options {
		return auth.Options{Callers: append([]auth.Caller{caller}, callers...), OperatorToken: "file-token"}
	}
	for _, row := range []struct {
		text    string
		options auth.Options
	}{
		{"--no-auth", auth.Options{Listen: exposed, OperatorToken: "file-token"}},
		{"--no-auth", auth.Options{Listen: ":8700"}},
		{"--no-auth", auth.Options{Listen: "[::]:8700"}},
		{"audience", auth.Options{Listen: exposed, OAuth: &auth.OAuth{Issuer: "https://issuer.test"}}},
		{"issuer", auth.Options{OAuth: &auth.OAuth{Issuer: "issuer.test"}}},
		{"public URL", auth.Options{PublicURL: "bridge.test"}},
		{"allowedHosts", auth.Options{AllowedHosts: []string{"https://bridge.test"}}},
		{"allowedOrigins", auth.Options{AllowedOrigins: []string{"app.test"}}},
		{"colon", one(auth.Caller{Name: "oauth:ann", Token: "t"})},
		{"no token", one(auth.Caller{Name: "ann", Token: " "})},
		{"same token", one(auth.Caller{Name: "ann", Token: "admin-token"})},
		{"same token", one(auth.Caller{Name: "ann", Token: "file-token"})},
		{"oauth is not", one(auth.Caller{Name: "ann", Subject: "ann"})},
		{"client CA", one(auth.Caller{Name: "ann", Certificate: "ann"})},
	} {
		if err := gate.Update(row.options); err == nil || !strings.Contains(err.Error(), row.text) || strings.Contains(err.Error(), "-token") {
			t.Errorf("got %v, want a word on %s", err, row.text)
		}
	}
	want(t, ask(gate.Require(whoami), "POST /mcp", bearer("planner-token")), http.StatusOK, "planner")
}

func TestTheOfficialSDKReadsOurSecuritySchemes(t *testing.T) {
	if schemes, requirements := newGate(t, auth.Options{}).CardSecurity(); schemes != nil || requirements != nil {
		t.Errorf("with auth off: %s %s", schemes, requirements)
	}
	schemes, requirements := newGate(t, auth.Options{
		Callers: callers, ClientCertificates: true, OAuth: &auth.OAuth{Issuer: "https://issuer.test/", Scopes: []string{"tools"}},
	}).CardSecurity()
	var card a2a.AgentCard
	if err := json.Unmarshal(fmt.Appendf(nil, `{"securitySchemes":%s,"securityRequirements":%s}`, schemes, requirements), &card); err != nil {
		t.Fatal(err)
	}
	token, _ := card.SecuritySchemes["bearer"].(a2a.HTTPAuthSecurityScheme)
	openID, _ := card.SecuritySchemes["oauth"].(a2a.OpenIDConnectSecurityScheme)
	_, mutual := card.SecuritySchemes["mtls"].(a2a.MutualTLSSecurityScheme)
	if token.Scheme != "Bearer" || openID.OpenIDConnectURL != "https://issuer.test/.well-known/openid-configuration" || !mutual {
		t.Errorf("got %+v", card.SecuritySchemes)
	}
	if got := fmt.Sprint(card.SecurityRequirements); got != "[map[bearer:[]] map[oauth:[tools]] map[mtls:[]]]" {
		t.Errorf("got %s", got)
	}
}
