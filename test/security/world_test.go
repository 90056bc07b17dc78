package security

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/app"
	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/outbound"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

// Every caller's token has this prefix, and every upstream is sent this key.
const (
	tokenPrefix = "token-of-"
	upstreamKey = "key-for-the-upstreams"
	audience    = "https://bridge.test"
)

func tokenOf(caller string) string { return tokenPrefix + caller }

// A world is a bridge with every rule in force, and what stands around it.
type world struct {
	*testkit.Bridge
	*testkit.Upstream
	issuer    *authtest.Issuer
	authority *authtest.Authority
	heard     *testkit.Log // every request that reached an upstream
}

// Each kind of upstream comes plain, held for its caller, and held for an operator.
const worldConfig = `
logFormat: json
tlsCert: {CERT}
tlsKey: {KEY}
tlsClientCa: {CA}
allowedHosts: [gateway.test]
allowedOrigins: ["https://app.test"]
limits: {requestSize: 256KiB, replySize: 128KiB, depth: 40}
oauth: {issuer: {ISSUER}, audience: "https://bridge.test", scopes: [use], operatorScope: operate, deny: ["*/echo"]}
x-rules: &rules
  headers: {X-Api-Key: key-for-the-upstreams}
  rename: {stream: flow, media: pictures, sign_in: enter}
  deny: [ask_twice, media, enter]
agents:
  agent: {url: {AGENT}, <<: *rules}
  agent-held: {url: {AGENT}, confirm: all}
  agent-guarded: {url: {AGENT}, confirm: all, approver: operator}
  agent-few: {url: {AGENT}, allow: [answer]}
mcpServers:
  server: {url: {SERVER}, <<: *rules}
  server-held: {url: {SERVER}, confirm: all}
  server-guarded: {url: {SERVER}, confirm: all, approver: operator}
  server-few: {url: {SERVER}, allow: [answer]}
callers:
  alice: {token: token-of-alice}
  bob: {token: token-of-bob}
  narrow: {token: token-of-narrow, allow: ["*/answer", "*/slow"]}
  barred: {token: token-of-barred, deny: ["*/flow", "*/resources_read"]}
  outsider: {token: token-of-outsider, deny: [agent, server]}
  admin: {token: token-of-admin, operator: true, deny: ["*/echo"]}
  job: {certificate: job.test}
  carol: {subject: carol, deny: ["*/flow"]}
`

func newWorld(t *testing.T) *world {
	w := &world{
		Upstream: &testkit.Upstream{Journal: testkit.NewJournal(t)},
		issuer:   authtest.NewIssuer(t), authority: authtest.NewAuthority(t), heard: testkit.NewLog(new(testing.B)),
	}
	own := w.authority.Issue("bridge")
	config := strings.NewReplacer(
		"{CERT}", own.CertFile, "{KEY}", own.KeyFile, "{CA}", w.authority.File, "{ISSUER}", w.issuer.URL,
		"{AGENT}", testkit.ServeHTTP(t, overheard(w.heard, plainAgent(w.Journal))),
		"{SERVER}", testkit.ServeHTTP(t, overheard(w.heard, serverWithNotes(w.Journal).Streamable())),
	).Replace(worldConfig)
	for _, d := range doorsTo("") {
		for caller, limit := range map[string]string{"hasty": "rate: 0.001, burst: 1", "single": "calls: 1", "waiter": "waiting: 1"} {
			config += fmt.Sprintf("  %[1]s: {token: %[2]s, %[3]s}\n", d.own(caller), tokenOf(d.own(caller)), limit)
		}
	}
	w.Bridge = testkit.StartWith(t, config, app.Options{Network: loopbackOnly(nil)})
	return w
}

// own names a caller whose limits only this door's tests use up.
func (d door) own(caller string) string {
	return caller + "-" + strings.ReplaceAll(d.String(), ".", "")
}

func (w *world) trust(shown ...tls.Certificate) *tls.Config {
	return &tls.Config{RootCAs: w.authority.Pool, Certificates: shown, ServerName: "bridge"}
}

func (w *world) jwt(claims authtest.Claims) string {
	all := authtest.Claims{"aud": audience, "scope": "use"}
	maps.Copy(all, claims)
	return w.issuer.Token(all)
}

// runs checks that a call through d reaches the upstream once.
func (w *world) runs(d door, skill string) reply {
	d.t.Helper()
	key := rand.Text()
	got := d.call(skill, key)
	w.ran(d, key, 1, got)
	return got
}

// stops checks that a call through d does not reach the upstream.
func (w *world) stops(d door, skill string) reply {
	d.t.Helper()
	key := rand.Text()
	got := d.call(skill, key)
	w.ran(d, key, 0, got)
	return got
}

func (w *world) ran(d door, key string, want int, got reply) {
	d.t.Helper()
	if times := w.Count(scenario.Started, key); times != want {
		d.t.Fatalf("the call ran %d times, not %d; its reply: %v", times, want, got)
	}
}

func plainAgent(journal scenario.Journal) http.Handler {
	return scenario.NewAgent(journal, scenario.AgentWire{Binding: agentcard.BindingJSONRPC, Version: a2a.Version})
}

// serverWithNotes is the scenario's server with one resource.
func serverWithNotes(journal scenario.Journal) *scenario.Server {
	server := scenario.NewServer(journal, scenario.Stateless)
	server.AddResource(&mcp.Resource{URI: "note://plan", Name: "plan"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "note://plan", Text: "the private plan"}}}, nil
	})
	return server
}

func overheard(into io.Writer, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		whole, _ := httputil.DumpRequest(r, true)
		_, _ = into.Write(whole)
		next.ServeHTTP(w, r)
	})
}

// loopbackOnly is a network in which names have made-up addresses, and nothing
// is dialled but the test's own listeners: on 127.0.0.1, or by way of routes.
func loopbackOnly(routes map[string]string) outbound.Network {
	names := map[string]string{"public.test": "93.184.216.1", "other.test": "93.184.216.2", "intranet.test": "10.1.2.3"}
	return outbound.Network{
		Resolve: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			addr, err := netip.ParseAddr(names[host])
			return []netip.Addr{addr}, err
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			host, _, _ := net.SplitHostPort(address)
			for name, number := range names {
				if route := routes[name]; route != "" && (host == name || host == number) {
					conn, err := new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(route, "http://"))
					if err != nil {
						return nil, err
					}
					return disguised{conn, &net.TCPAddr{IP: net.ParseIP(number), Port: 80}}, nil
				}
			}
			if host != "127.0.0.1" {
				return nil, errors.New("the test's network has no route to " + address)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
}

type disguised struct {
	net.Conn
	remote net.Addr
}

func (c disguised) RemoteAddr() net.Addr { return c.remote }

// stored returns all the bytes in a data directory.
func stored(t *testing.T, dir string) reply {
	var all bytes.Buffer
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path) // The store may have removed it since.
			all.Write(content)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return reply{Body: all.String()}
}
