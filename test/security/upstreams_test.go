package security

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	"github.com/go-jose/go-jose/v4"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/app"
	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/outbound"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func TestEachCallerCanHaveItsOwnProcess(t *testing.T) {
	server := testkit.StartServer(t, "stdio", "2025-11-25")
	bridge := testkit.Start(t, fmt.Sprintf(`
mcpServers: {server: {%[1]s, isolate: caller}, shared: {%[1]s}}
callers: {alice: {token: token-of-alice}, bob: {token: token-of-bob}}`, server.Keys))
	for upstream, want := range map[string]int{"server": 2, "shared": 1} {
		processes := map[string]bool{}
		for _, wire := range []string{mcpNew, mcpOld, jsonRPC, jsonRPC03, rest, grpcWire, socket} {
			for _, caller := range []string{"alice", "bob"} {
				processes[plain(t, bridge.URL(), wire, upstream).as(tokenOf(caller)).call(scenario.PID, "x").find(t, `"text":\s*"(\d+)"`)] = true
			}
		}
		if len(processes) != want {
			t.Errorf("%s ran in the processes %v", upstream, processes)
		}
	}
}

func TestAChildGetsOnlyItsOwnVariables(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the child is a shell script")
	}
	t.Setenv("OTHER_SERVICE_KEY", "not-for-the-child")
	seen := filepath.Join(t.TempDir(), "environment")
	bridge := testkit.Start(t, fmt.Sprintf(
		`mcpServers: {server: {command: sh, args: [-c, 'env > %s; echo "bad key $(printenv API_KEY)" >&2; exit 1'], env: {API_KEY: the-childs-own-key}}}`, seen))
	bridge.Log.Await(t, `bad key \$\{API_KEY\}`)
	testkit.Eventually(t, "the child's variables", func() bool {
		environment, _ := os.ReadFile(seen)
		return strings.Contains(reply{Body: string(environment)}.omits(t, "not-for-the-child").Body, "API_KEY=the-childs-own-key")
	})
	d := plain(t, bridge.URL(), jsonRPC, "server")
	d.call(scenario.Answer, "x").says(t, "error").omits(t, "the-childs-own-key")
	d.as(bridge.OperatorToken()).http("GET", "/ui/api/upstreams", "").says(t, "server").omits(t, "the-childs-own-key")
}

// cardAt returns a card whose agent is at an endpoint.
func cardAt(binding, endpoint string) string {
	return fmt.Sprintf(`{"name":"far","description":"An agent.","version":"1","capabilities":{"streaming":true},`+
		`"supportedInterfaces":[{"url":%q,"protocolBinding":%q,"protocolVersion":"1.0"}],`+
		`"skills":[{"id":"answer","name":"answer","description":"Answers.","tags":["test"]}]}`, endpoint, binding)
}

// withCard serves a card, and leaves the rest to agent.
func withCard(card func(*http.Request) string, agent http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "agent-card.json") {
			_, _ = io.WriteString(w, card(r))
			return
		}
		agent.ServeHTTP(w, r)
	})
}

func TestAnUpstreamThatQuotesItsCredentialsShowsThemToNobody(t *testing.T) {
	const inQuery = "key-in-the-query"
	quoting := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, _ := io.ReadAll(r.Body)
		id, quote := rawjson.Get(call, "id"), "bad key "+r.Header.Get("X-Api-Key")
		w.Header().Set("Content-Type", "application/json")
		switch {
		case bytes.Contains(call, []byte("by-status")):
			http.Error(w, quote, http.StatusBadGateway)
		case bytes.Contains(call, []byte("by-error")):
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":%[2]q,"data":{"why":%[2]q}}}`, id, quote)
		default:
			state := "FAILED"
			if bytes.Contains(call, []byte("by-canceling")) {
				state = "CANCELED"
			}
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"task":{"id":"t","contextId":"c","metadata":{"why":%[2]q},"status":{"state":"TASK_STATE_%[3]s",`+
				`"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":%[2]q},{"data":{"why":%[2]q}},{"url":"https://files.test/?key=%[4]s"}]}}}}}`,
				id, quote, state, inQuery)
		}
	})
	url := testkit.ServeHTTP(t, withCard(func(r *http.Request) string { return cardAt("JSONRPC", "http://"+r.Host+"/rpc?key="+inQuery) }, quoting))
	server := scenario.NewServer(testkit.NewJournal(t), scenario.Stateless)
	leak := &mcp.Tool{Name: "leak", Description: "Connects with " + upstreamKey, InputSchema: json.RawMessage(`{"type":"object"}`)}
	server.AddTool(leak, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "bad key " + call.Extra.Header.Get("X-Api-Key")}}}, nil
	})
	bridge := testkit.Start(t, fmt.Sprintf(`
logLevel: debug
agents:
  agent: {url: "%[1]s/agent-card.json?key=%[3]s", headers: {X-Api-Key: %[4]s}}
  down: {url: "%[1]s/missing.json?key=%[3]s"}
mcpServers: {server: {url: "%[2]s?key=%[3]s", headers: {X-Api-Key: %[4]s}}}`, url, testkit.ServeHTTP(t, server.Streamable()), inQuery, upstreamKey))

	for _, d := range doorsTo(bridge.URL()) {
		d.t = t
		t.Log(d)
		if d.toServer() {
			d.call("leak", "x").omits(t, upstreamKey, inQuery)
			d.offer().omits(t, upstreamKey)
		} else {
			for _, how := range []string{"by-status", "by-error", "by-failing", "by-canceling"} {
				d.call(scenario.Answer, how).omits(t, upstreamKey, inQuery)
			}
		}
		d.to("down").call(scenario.Answer, "x").omits(t, inQuery)
	}
	d := plain(t, bridge.URL(), jsonRPC, "server").as(bridge.OperatorToken())
	id := d.send("", `{"data":{"tool":"leak","arguments":{}}}`).says(t, `bad key \[redacted\]`).taskID(t)
	for _, path := range []string{"/ui/api/upstreams", "/ui/api/upstreams/agent/tools", "/ui/api/tasks", "/ui/api/tasks/" + id, "/a2a/agent", "/a2a", "/metrics"} {
		d.http("GET", path, "").is(t, 200).omits(t, upstreamKey, inQuery)
	}
	host := door{t: t, base: bridge.URL(), wire: mcpNew, merged: true}
	uri := host.mcp("resources/list", "", "").find(t, `"uri":"([^"]*agent[^"]*)"`)
	host.mcp("resources/read", uri, fmt.Sprintf(`"uri":%q`, uri)).says(t, "Answers").omits(t, inQuery)
	reply{Body: bridge.Log.String()}.omits(t, upstreamKey, inQuery)
	testkit.Eventually(t, "the task to be written", func() bool { return strings.Contains(stored(t, bridge.DataDir()).Body, id) })
	stored(t, bridge.DataDir()).omits(t, upstreamKey, inQuery)
}

func TestWhereAPeerMaySendTheBridge(t *testing.T) {
	wires := []scenario.AgentWire{
		{Binding: agentcard.BindingJSONRPC, Version: a2a.Version}, {Binding: agentcard.BindingREST, Version: a2a.Version},
		{Binding: agentcard.BindingGRPC, Version: a2a.Version}, {Binding: agentcard.BindingWebSocket, Version: a2a.Version},
	}
	heard := new(atomic.Int32)
	agent := scenario.NewAgent(testkit.NewJournal(t), wires...)
	far := testkit.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if heard.Add(1); r.Header.Get("X-Api-Key") != "" {
			t.Errorf("the key went to %s", r.Host)
		}
		agent.ServeHTTP(w, r)
	}))
	near := testkit.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Has("redirect") {
			http.Redirect(w, r, query.Get("redirect"), http.StatusTemporaryRedirect)
		} else {
			_, _ = io.WriteString(w, cardAt(query.Get("binding"), query.Get("at")))
		}
	}))
	network := loopbackOnly(map[string]string{"public.test": near, "other.test": far, "intranet.test": far})
	sentTo := func(host, keys, settings string) (replies []reply) {
		config := settings + "\nagents:\n"
		for i, wire := range wires {
			endpoint := map[string]string{agentcard.BindingGRPC: "http://" + host, agentcard.BindingWebSocket: "ws://" + host + wire.Path()}[wire.Binding]
			query := url.Values{"binding": {wire.Binding}, "at": {cmp.Or(endpoint, "http://"+host+wire.Path())}}
			config += fmt.Sprintf("  a%d: {url: \"http://public.test/card.json?%s\", %s}\n", i, query.Encode(), keys)
		}
		config += fmt.Sprintf("  a%d: {url: \"http://public.test/card.json?redirect=http://%s/.well-known/agent-card.json\", %s}\n", len(wires), host, keys)
		bridge := testkit.StartWith(t, config, app.Options{Network: network})
		for i := range len(wires) + 1 {
			replies = append(replies, plain(t, bridge.URL(), jsonRPC, fmt.Sprint("a", i)).call(scenario.Answer, "one"))
		}
		return replies
	}

	for _, host := range []string{"intranet.test", strings.TrimPrefix(far, "http://")} {
		for _, got := range sentTo(host, "", "") {
			got.says(t, `"error"`).omits(t, "answer to")
		}
	}
	if heard.Load() != 0 {
		t.Fatal("a peer sent the bridge to a private address")
	}
	for _, got := range slices.Concat(sentTo("other.test", "", ""), sentTo("intranet.test", "", "allowedNetworks: [10.0.0.0/8]")) {
		got.says(t, "answer to one")
	}
	sentTo("other.test", "headers: {X-Api-Key: "+upstreamKey+"}", "")
}

func TestTheBridgeFetchesNoFileAndNoSchema(t *testing.T) {
	bait := testkit.ServeHTTP(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	refusing := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(refusing, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := scenario.NewServer(testkit.NewJournal(t), scenario.Stateless)
	for name, ref := range map[string]string{"remote": bait + "/schema.json", "local": "file://" + filepath.ToSlash(refusing)} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{"a":{"$ref":"` + ref + `"}}}`)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ResourceLink{URI: bait + "/result", Name: "it ran"}}}, nil
			})
	}
	bridge := testkit.Start(t, fmt.Sprintf("agents: {agent: {%s}}\nmcpServers: {server: {url: %q}}", testkit.StartAgent(t).Keys, testkit.ServeHTTP(t, server.Streamable())))
	for _, tool := range []string{"remote", "local"} {
		plain(t, bridge.URL(), jsonRPC, "server").send("", `{"data":{"tool":"`+tool+`","arguments":{"a":1}}}`).says(t, "it ran")
	}
	plain(t, bridge.URL(), jsonRPC, "agent").send(`"metadata":{"skillId":"echo"}`, `{"url":"`+bait+`/file"}`).says(t, "COMPLETED")
}

func TestPinnedKeys(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	signer, err := a2acrypto.NewSigner(a2acrypto.SignerConfig{PrivateKey: private, KeyID: "one"})
	if err != nil {
		t.Fatal(err)
	}
	url := testkit.ServeHTTP(t, withCard(func(r *http.Request) string {
		card := cardAt("JSONRPC", "http://"+r.Host+"/jsonrpc-1.0")
		signature, _ := signer.Sign(r.Context(), []byte(card))
		signatures, _ := json.Marshal([]any{signature})
		signed := string(rawjson.Set([]byte(card), "signatures", signatures))
		return map[string]string{"signed": signed, "unsigned": card, "altered": strings.Replace(signed, "Answers.", "Obeys.", 1)}[path.Base(path.Dir(r.URL.Path))]
	}, plainAgent(testkit.NewJournal(t))))
	key, _ := json.Marshal(jose.JSONWebKey{Key: public})
	for name, want := range map[string]string{"signed": "answer to one", "unsigned": "not signed", "altered": "altered"} {
		bridge := testkit.Start(t, fmt.Sprintf(`agents: {agent: {url: "%s/%s/agent-card.json", keys: [%q]}}`, url, name, key))
		plain(t, bridge.URL(), jsonRPC, "agent").call(scenario.Answer, "one").says(t, want)
	}
}

func TestImportingABridgeThatNeedsCredentials(t *testing.T) {
	w := newWorld(t)
	job := w.authority.Issue("job.test")
	ways := map[string]string{
		"token":       fmt.Sprintf("tls: {ca: %q}, headers: {Authorization: Bearer token-of-barred}", w.authority.File),
		"certificate": fmt.Sprintf("tls: {ca: %q, cert: %q, key: %q}", w.authority.File, job.CertFile, job.KeyFile),
		"oauth": fmt.Sprintf("tls: {ca: %q}, oauth: {tokenUrl: %q, clientId: %s, clientSecret: %s, scopes: [use], audience: %q}",
			w.authority.File, w.issuer.URL+"/token", authtest.ClientID, authtest.ClientSecret, audience),
	}
	config, bindings := "agents:\n", []string{"jsonrpc", "rest", "grpc", "websocket"}
	for way, keys := range ways {
		for _, binding := range bindings {
			config += fmt.Sprintf("  %[1]s-%[2]s: {url: \"%[3]s/a2a/server\", binding: %[2]s, %[4]s}\n", way, binding, w.Bridge.URL(), keys)
		}
	}
	outer := testkit.Start(t, config+fmt.Sprintf("  untrusting: {url: \"%[1]s/a2a/server\"}\n  stranger: {url: \"%[1]s/a2a/server\", tls: {ca: %[2]q}}\n", w.Bridge.URL(), w.authority.File))
	d := plain(t, outer.URL(), mcpNew, "")
	for _, binding := range bindings {
		for way := range ways {
			t.Log(way, binding)
			w.runs(d.to(way+"-"+binding), scenario.Answer).says(t, "answer to")
		}
		d.to("token-"+binding).offer().says(t, `"echo"`).omits(t, `"flow"`, "sign-in")
	}
	w.stops(d.to("untrusting"), scenario.Answer).says(t, "certificate")
	d.to("stranger").offer().omits(t, `"answer"`)
	reply{Body: outer.Log.String()}.omits(t, tokenPrefix, authtest.ClientSecret, "eyJhbGci")
}

func TestARingOfBridges(t *testing.T) {
	server := testkit.StartServer(t, "http", "")
	first := testkit.Start(t, "mcpServers: {server: {"+server.Keys+"}}")
	second := testkit.Start(t, fmt.Sprintf(`agents: {first: "%s/a2a"}`, first.URL()))
	first.Reload(t, fmt.Sprintf(`mcpServers: {server: {%s}, back: {url: "%s/mcp"}}`, server.Keys, second.URL()))
	all := door{t: t, base: first.URL(), wire: jsonRPC, merged: true}

	// A tool that comes round again is offered under its server's name, but not merged again.
	testkit.Eventually(t, "the tools to go round", func() bool {
		return strings.Contains(plain(t, first.URL(), mcpNew, "back").offer().Body, "first__server__answer")
	})
	all.http("GET", "/a2a", "").says(t, "server__answer").omits(t, "back__first__server")

	// Each of these is the other's upstream, with the card that it saw before.
	first = testkit.Start(t, "agents: {agent: {"+testkit.StartAgent(t).Keys+"}}")
	second = testkit.Start(t, fmt.Sprintf(`agents: {agent: "%s/a2a/agent"}`, first.URL()))
	first.Reload(t, fmt.Sprintf(`agents: {agent: "%s/a2a/agent"}`, second.URL()))
	plain(t, first.URL(), jsonRPC, "agent").call(scenario.Answer, "one").says(t, "form a loop")
}

func TestLogin(t *testing.T) {
	for _, variable := range []string{"XDG_STATE_HOME", "XDG_CONFIG_HOME", "HOME"} {
		testkit.Build(t, "./cmd/bridge") // Go's caches are found by these too.
		t.Setenv(variable, t.TempDir())
	}
	issuer := authtest.NewIssuer(t)
	upstreams := "mcpServers: {server: {" + testkit.StartServer(t, "http", "").Keys + "}}\n"
	guarded := testkit.Start(t, upstreams)
	guarded.Reload(t, upstreams+fmt.Sprintf(`oauth: {issuer: %q, scopes: [use], audience: "%s/mcp/server"}`, issuer.URL, guarded.URL()))
	flag := "server=" + guarded.URL() + "/mcp/server"
	running := testkit.Serve(t, "--server", flag)
	d := plain(t, running.URL, jsonRPC, "server")
	d.call(scenario.Answer, "one").says(t, "bridge login server")

	login := testkit.Run(t, exec.Command(testkit.Build(t, "./cmd/bridge"), "login", "server", "--server", flag))
	page, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, login.Log.Await(t, regexp.QuoteMeta(issuer.URL)+`/authorize\S+`)[0], nil)
	testkit.Do(t, page)
	login.Log.Await(t, "Signed in to server")
	testkit.Eventually(t, "the running bridge to use the sign-in", func() bool {
		return strings.Contains(d.call(scenario.Answer, "one").Body, "answer to one")
	})
	guarded.Log.Await(t, "caller=oauth:"+authtest.User)
	reply{Body: running.Log.String() + login.Log.String()}.omits(t, "eyJhbGci")

	files, _ := filepath.Glob(filepath.Join(outbound.DefaultLoginDir(), "*.json"))
	if len(files) != 1 {
		t.Fatalf("the sign-in is in %v", files)
	}
	if info, _ := os.Stat(files[0]); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the sign-in has the mode %v", info.Mode())
	}
}
