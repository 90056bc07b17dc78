package security

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func challenges(t *testing.T, got reply, status int, problem string) {
	t.Helper()
	challenge := reply{Body: got.is(t, status).Header.Get("WWW-Authenticate")}
	challenge.says(t, "^Bearer ", problem, `resource_metadata="https://[^"]+/.well-known/oauth-protected-resource/`)
}

func checkTokens(t *testing.T, w *world, d door) {
	w.runs(d, scenario.Answer).says(t, "answer to")
	challenges(t, w.stops(d.as("token-of-nobody"), scenario.Answer), 401, "invalid_token")
	d.header = nil
	challenges(t, w.stops(d, scenario.Answer), 401, "")
	d.offer().is(t, 401)
}

func checkAccessTokens(t *testing.T, w *world, d door) {
	w.runs(d.as(w.jwt(nil)), scenario.Answer)
	good := strings.Split(w.jwt(nil), ".")
	for _, token := range []string{
		w.jwt(authtest.Claims{"exp": time.Now().Add(-time.Hour).Unix()}),
		w.jwt(authtest.Claims{"exp": nil}),
		w.jwt(authtest.Claims{"aud": "https://other.test"}),
		w.jwt(authtest.Claims{"iss": "https://other.test"}),
		good[0] + "." + strings.Split(w.jwt(authtest.Claims{"sub": "carol"}), ".")[1] + "." + good[2],
		"eyJhbGciOiJub25lIn0." + good[1] + ".", // {"alg":"none"}
	} {
		challenges(t, w.stops(d.as(token), scenario.Answer), 401, "invalid_token")
	}
	challenges(t, w.stops(d.as(w.jwt(authtest.Claims{"scope": "other"})), scenario.Answer), 403, "insufficient_scope")

	// An unlisted subject has the rules under oauth, and a listed one has its own.
	carol := d.as(w.jwt(authtest.Claims{"sub": "carol"}))
	w.stops(d.as(w.jwt(nil)), scenario.Echo).says(t, unknown)
	w.stops(carol, "flow").says(t, unknown)
	w.runs(carol, scenario.Echo)
	w.stops(d.as(w.jwt(authtest.Claims{"sub": "alice"})), scenario.Echo).says(t, unknown)
}

func checkCertificates(t *testing.T, w *world, d door) {
	d.header = nil
	d.tls = w.trust(w.authority.Issue("job.test").Certificate)
	w.runs(d, scenario.Answer)
	d.tls = w.trust(w.authority.Issue("alice").Certificate)
	w.stops(d, scenario.Answer).is(t, 401).says(t, "not that of a listed caller")
	w.runs(d.as(tokenOf("bob")), scenario.Answer) // As behind a proxy that has a certificate.
	d.tls = w.trust(authtest.NewAuthority(t).Issue("job.test").Certificate)
	w.stops(d, scenario.Answer).is(t, 0)
	d.base = strings.Replace(d.base, "https", "http", 1)
	w.stops(d.as(tokenOf("alice")), scenario.Answer)
}

func checkSite(t *testing.T, w *world, d door) {
	w.stops(d.with("Host", "rebound.test"), scenario.Answer).is(t, 403).says(t, "allowedHosts")
	w.stops(d.with("Origin", "https://page.test"), scenario.Answer).is(t, 403).says(t, "allowedOrigins")
	w.stops(d.with("Origin", "null"), scenario.Answer).is(t, 403)
	w.runs(d.with("Host", "gateway.test").with("Origin", "https://app.test"), scenario.Answer)
}

// plain returns a door without TLS, for tests that need only one.
func plain(t testing.TB, base, wire, upstream string) door {
	return door{t: t, base: base, wire: wire, upstream: upstream}
}

func TestOperatorsPages(t *testing.T) {
	w := newWorld(t)
	stranger := door{t: t, base: w.Bridge.URL(), tls: w.trust()}
	w.runs(door{t: t, base: w.Bridge.URL(), tls: w.trust(), wire: jsonRPC, upstream: "agent-few"}.as(tokenOf("alice")), scenario.Answer)
	operators := []string{tokenOf("admin"), w.OperatorToken(), w.jwt(authtest.Claims{"scope": "use operate"})}
	for _, path := range []string{"/ui/api/status", "/ui/api/upstreams", "/ui/api/tasks", "/ui/api/hosts", "/debug/pprof/", "/debug/pprof/heap"} {
		stranger.http("GET", path, "").is(t, 401)
		stranger.as(tokenOf("alice")).http("GET", path, "").is(t, 403)
		stranger.as(w.jwt(nil)).http("GET", path, "").is(t, 403)
		for _, token := range operators {
			stranger.as(token).http("GET", path, "").is(t, 200).omits(t, upstreamKey, tokenPrefix, w.OperatorToken())
		}
	}
	stranger.as(operators[0]).http("GET", "/debug/pprof/cmdline", "").is(t, 404)
	stranger.as(tokenOf("alice")).http("POST", "/ui/session", "").is(t, 403)

	stranger.as(operators[0]).http("GET", "/metrics", "").says(t, "agent-few")
	stranger.http("GET", "/metrics", "").is(t, 200).omits(t, "agent-few", "alice")
	stranger.as(tokenOf("alice")).http("GET", "/metrics", "").omits(t, "agent-few")
	for _, probe := range []string{"/healthz", "/readyz"} {
		stranger.with("Host", "pod.test").http("GET", probe, "").is(t, 200).omits(t, "agent")
	}
	stranger.http("GET", "/.well-known/oauth-protected-resource/mcp", "").says(t, w.issuer.URL)
	for _, reason := range []string{"no-credentials", "not-operator"} {
		w.Log.Await(t, `"refused","audit":true,"reason":"`+reason+`".*"from":"127.0.0.1:`)
	}
}

func TestWithAuthOffTheDashboardStillNeedsTheOperator(t *testing.T) {
	bridge := testkit.Start(t, "agents: {agent: {"+testkit.StartAgent(t).Keys+"}}")
	anyone := plain(t, bridge.URL(), "", "")
	for _, path := range []string{"/ui/api/tasks", "/debug/pprof/heap"} {
		anyone.http("GET", path, "").is(t, 401)
		anyone.as(bridge.OperatorToken()).http("GET", path, "").is(t, 200)
	}
}

func TestAnAuthorityAloneAdmitsAllThatItSigned(t *testing.T) {
	authority, agent := authtest.NewAuthority(t), testkit.StartAgent(t)
	own := authority.Issue("bridge")
	bridge := testkit.Start(t, fmt.Sprintf("{tlsCert: %q, tlsKey: %q, tlsClientCa: %q, agents: {agent: {%s}}}", own.CertFile, own.KeyFile, authority.File, agent.Keys))
	d := plain(t, bridge.URL(), jsonRPC, "agent")
	d.tls = &tls.Config{RootCAs: authority.Pool}
	d.call(scenario.Answer, "one").is(t, 401)
	d.tls.Certificates = []tls.Certificate{authority.Issue("anyone").Certificate}
	d.call(scenario.Answer, "one").says(t, "answer to one")
	bridge.Log.Await(t, "caller=cert:anyone")
}

func TestAReloadEndsTheSocketsOfThoseWhoNoLongerPass(t *testing.T) {
	upstreams := "agents: {agent: {" + testkit.StartAgent(t).Keys + "}}\n"
	for name, before := range map[string]string{"auth is switched on": "", "the caller is removed": "callers: {alice: {token: token-of-alice}}"} {
		t.Run(name, func(t *testing.T) {
			bridge := testkit.Start(t, upstreams+before)
			conn, _ := plain(t, bridge.URL(), socket, "agent").as(tokenOf("alice")).dial()
			defer conn.Close()
			exchange(conn, request("ListTasks", `{}`)).says(t, `"result"`)
			bridge.Reload(t, upstreams+"callers: {bob: {token: token-of-bob}}")
			_ = conn.SetReadDeadline(time.Now().Add(testkit.Patience))
			if _, _, err := conn.ReadMessage(); !websocket.IsCloseError(err, 4001) {
				t.Errorf("the socket ended with %v", err)
			}
		})
	}
}
