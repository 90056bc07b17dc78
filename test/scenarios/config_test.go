package scenarios

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

// withKeys runs a test on an agent and on a server that have some more keys in their config.
func withKeys(t *testing.T, keys string, test func(*testing.T, *testkit.Upstream, *testkit.Bridge)) {
	t.Parallel()
	for section, far := range map[string]*testkit.Upstream{"agents": testkit.StartAgent(t), "mcpServers": testkit.StartServer(t, "http", newest)} {
		t.Run(section, func(t *testing.T) {
			test(t, far, testkit.Start(t, fmt.Sprintf("%s: {far: {%s, %s}}", section, far.Keys, keys)))
		})
	}
}

// ownTools returns the names of a host's tools, less the bridge's own.
func ownTools(host session) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(host.tools())), func(name string) bool { return strings.HasPrefix(name, "bridge_") })
}

func TestFieldAllowAndDenyFilterSkills(t *testing.T) {
	withKeys(t, `allow: ["a*", fail], deny: ["ask*", approve]`, func(t *testing.T, far *testkit.Upstream, bridge *testkit.Bridge) {
		host, client := hostAt(t, mcpURL(bridge, "far")), clientAt(t, bridge.URL()+"/a2a/far")
		same(t, ownTools(host), []string{"answer", "fail"})
		same(t, skillIDs(client.card), []string{"answer", "fail"})
		host.say(scenario.Answer, "allowed").says("answer to allowed")
		for _, hidden := range []string{scenario.Ask, scenario.Stream} {
			_, err := host.CallTool(t.Context(), &mcp.CallToolParams{Name: hidden, Arguments: arguments{"message": "hidden"}})
			wantRPCError(t, err, jsonrpc.CodeInvalidParams, hidden)
			if _, err := client.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: forSkill(hidden, text("hidden"))}); !errors.Is(err, a2a.ErrInvalidParams) {
				t.Errorf("calling %s gave %v", hidden, err)
			}
		}
		same(t, far.Count(scenario.Started, "hidden"), 0)
	})
}

func TestRenameAndDescribe(t *testing.T) {
	const keys = `allow: [ask_twice, stream], rename: {ask_twice: interview}, describe: {ask_twice: Meets a guest., stream: Counts to three.}`
	withKeys(t, keys, func(t *testing.T, _ *testkit.Upstream, bridge *testkit.Bridge) {
		host, client := hostAt(t, mcpURL(bridge, "far")), clientAt(t, bridge.URL()+"/a2a/far")
		same(t, ownTools(host), []string{"interview", "stream"})
		for name, description := range map[string]string{"interview": "Meets a guest.", "stream": "Counts to three."} {
			mentions(t, host.tools()[name].Description, description)
			mentions(t, skillOn(t, client.card, name).Description, description)
		}
		merged, callers := "far__interview", []caller{client, servedWires[0].connect(t, bridge, "far")}
		for _, caller := range callers {
			checked{t, caller.play(t.Context(), "interview", &user{key: "hi"})}.is("completed", "hello Ada of Oslo")
		}
		atMerged := servedWires[0].connect(t, bridge, "")
		if client.isServer() {
			atMerged = clientAt(t, bridge.URL())
			client.send(message(text(skillOn(t, client.card, "interview").Examples[0])), a2a.TaskStateInputRequired, "Your name?")
		}
		checked{t, atMerged.play(t.Context(), merged, &user{key: "hi"})}.is("completed", "hello Ada of Oslo")
	})
}

func TestTimeoutEndsACallAndCancelsItUpstream(t *testing.T) {
	withKeys(t, "timeout: 1500ms", func(t *testing.T, far *testkit.Upstream, bridge *testkit.Bridge) {
		t.Parallel()
		hostAt(t, mcpURL(bridge, "far")).say(scenario.Slow, "for ever").failsWith("did not finish", "timeout")
		far.Await(t, scenario.Cancelled, "for ever")
	})
}

func TestFieldOneToolForAWholeAgent(t *testing.T) {
	t.Parallel()
	host := hostAt(t, mcpURL(testkit.Start(t, agentOn(jsonRPC, ", tools: agent")(t).config), ""))
	same(t, ownTools(host), []string{"far__ask"})
	mentions(t, host.tools()["far__ask"].Description, "Plays scripts for tests.", "Plays the script stream.")
	// The agent has a skill of that name, and would ask a question if it were told it.
	host.say("far__ask", "anything").says("answer to anything")
}

func TestBindingAndEndpointChooseTheWire(t *testing.T) {
	t.Parallel()
	var lastPath atomic.Value
	agent := scenario.NewAgent(testkit.NewJournal(t), jsonRPC, rest, gRPC, webSocket)
	spy := testkit.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, ".well-known") {
			lastPath.Store(r.URL.Path)
		}
		agent.ServeHTTP(w, r)
	}))
	elsewhere := testkit.ServeHTTP(t, agent)
	for keys, path := range map[string]string{
		"url: '" + spy + "'":                                                             jsonRPC.Path(),
		"url: '" + spy + "', binding: rest":                                              rest.Path(),
		"url: '" + spy + "', binding: grpc":                                              "A2AService",
		"url: '" + spy + "', binding: websocket":                                         webSocket.Path(),
		"url: '" + elsewhere + "', endpoint: '" + spy + jsonRPC.Path() + "'":             jsonRPC.Path(),
		"url: '" + elsewhere + "', binding: grpc, endpoint: '" + spy + "'":               "A2AService",
		"url: '" + elsewhere + "', binding: rest, endpoint: '" + spy + rest.Path() + "'": rest.Path(),
	} {
		lastPath.Store("nothing, for " + keys)
		hostAt(t, mcpURL(testkit.Start(t, "agents: {far: {"+keys+"}}"), "")).say("far__answer", "hi").says("answer to hi")
		if got := lastPath.Load().(string); !strings.HasPrefix(got, "/") || !strings.Contains(got, path) {
			t.Errorf("with %s the call went to %s", keys, got)
		}
	}
}

func TestAChildIsReplacedOnlyIfItMustBe(t *testing.T) {
	t.Parallel()
	far := serverOn("stdio", newest)(t)
	bridge := testkit.Start(t, far.config)
	host := hostAt(t, mcpURL(bridge, "far"))
	pidWith := func(keys string) string {
		bridge.Reload(t, strings.Replace(far.config, "}}", keys+"}}", 1))
		return host.say(scenario.PID, "?").says().text
	}
	first := pidWith("")
	same(t, pidWith(", deny: [fail], timeout: 10m"), first)
	inFlight := host.begin(scenario.Slow, "in flight")
	far.Await(t, scenario.Started, "in flight")
	if pidWith(", env: {MODE: new}") == first {
		t.Error("the child with the old environment answered")
	}
	far.Release("in flight")
	same(t, <-inFlight, "finally in flight")
}

func TestAChangedUpstreamFinishesWhatItHasBegun(t *testing.T) {
	forEachUpstream(t, "agent jsonrpc$|server (stdio|http)", func(t *testing.T, far farEnd, bridge *testkit.Bridge) {
		host, client := listen(t, hostKind{goSDK, "http", inSessions, false}, bridge, "far"), clientAt(t, bridge.URL()+"/a2a/far")
		asking := client.send(forSkill(scenario.Ask, text("asked")), a2a.TaskStateInputRequired)
		inFlight := host.begin(scenario.Slow, "in flight")
		far.Await(t, scenario.Started, "in flight")

		bridge.Reload(t, strings.Replace(far.config, "}}", ", rename: {answer: reply}}}", 1))
		host.hearsOf("reply")
		host.say("reply", "new").says("answer to new")
		far.Release("in flight")
		mentions(t, <-inFlight, "finally in flight")
		client.send(replyTo(asking, text("Ada")), a2a.TaskStateCompleted, "hello Ada")
		same(t, far.Count(scenario.Started, "in flight")+far.Count(scenario.Started, "asked"), 2)
	})
}
