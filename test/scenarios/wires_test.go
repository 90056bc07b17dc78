package scenarios

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

var exhaustive = flag.Bool("exhaustive", false, "Try every kind of host, and not only every serving wire, with every upstream.")

const (
	newest     = scenario.Stateless
	inSessions = "2025-11-25"
)

var (
	jsonRPC   = scenario.AgentWire{Binding: agentcard.BindingJSONRPC, Version: a2a.Version}
	rest      = scenario.AgentWire{Binding: agentcard.BindingREST, Version: a2a.Version}
	gRPC      = scenario.AgentWire{Binding: agentcard.BindingGRPC, Version: a2a.Version}
	webSocket = scenario.AgentWire{Binding: agentcard.BindingWebSocket, Version: a2a.Version}
	jsonRPC03 = scenario.AgentWire{Binding: agentcard.BindingJSONRPC, Version: a2av0.Version}
	rest03    = scenario.AgentWire{Binding: agentcard.BindingREST, Version: a2av0.Version}
	gRPC03    = scenario.AgentWire{Binding: agentcard.BindingGRPC, Version: a2av0.Version}
)

// A farEnd is an upstream, and its entry in a config under the name "far".
type farEnd struct {
	*testkit.Upstream
	config string
	// takesDecline is true of a server. A2A has no word for it, so an agent's task is cancelled.
	takesDecline bool
	stateless    bool
	polled       bool // so only some of its progress is seen
}

type dialledWire struct {
	name string
	// usual wires meet every kind of host.
	usual bool
	start func(*testing.T) farEnd
}

func agentOn(wire scenario.AgentWire, keys string) func(*testing.T) farEnd {
	return func(t *testing.T) farEnd {
		agent := testkit.StartAgent(t, wire)
		return farEnd{Upstream: agent, config: "agents: {far: {" + agent.Keys + keys + "}}\n", polled: strings.Contains(keys, "poll")}
	}
}

func serverOn(transport, revision string) func(*testing.T) farEnd {
	return func(t *testing.T) farEnd {
		server := testkit.StartServer(t, transport, revision)
		return farEnd{Upstream: server, config: "mcpServers: {far: {" + server.Keys + "}}\n", takesDecline: true, stateless: revision == newest}
	}
}

// throughBridge has another bridge export the server, to be imported as an agent.
func throughBridge(binding string, start func(*testing.T) farEnd) func(*testing.T) farEnd {
	return func(t *testing.T) farEnd {
		far := start(t)
		far.config = fmt.Sprintf("agents: {far: {url: '%s/a2a/far', binding: %s}}\n", testkit.Start(t, far.config).URL(), binding)
		return far
	}
}

var dialledWires = []dialledWire{
	{"agent jsonrpc", true, agentOn(jsonRPC, "")},
	{"agent rest", false, agentOn(rest, "")},
	{"agent grpc", false, agentOn(gRPC, "")},
	{"agent websocket", false, agentOn(webSocket, "")},
	{"agent jsonrpc-0.3", false, agentOn(jsonRPC03, "")},
	{"agent rest-0.3", false, agentOn(rest03, "")},
	{"agent grpc-0.3", false, agentOn(gRPC03, "")},
	{"polled agent", false, agentOn(jsonRPC, ", follow: poll")},
	{"server stdio", false, serverOn("stdio", newest)},
	{"server stdio-old", false, serverOn("stdio", inSessions)},
	{"server http", true, serverOn("http", newest)},
	{"server http-old", false, serverOn("http", inSessions)},
	{"server sse", false, serverOn("sse", "2025-06-18")},
	{"chain jsonrpc", true, throughBridge("jsonrpc", serverOn("http", newest))},
	{"chain rest", false, throughBridge("rest", serverOn("http", inSessions))},
	{"chain grpc", false, throughBridge("grpc", serverOn("stdio", newest))},
	{"chain websocket", false, throughBridge("websocket", serverOn("stdio", inSessions))},
}

// A callerKind connects to an upstream of a bridge.
type callerKind interface {
	fmt.Stringer
	connect(t *testing.T, bridge *testkit.Bridge, upstream string) caller
}

// servedWires has one caller for each wire that the bridge serves.
var servedWires = []callerKind{
	hostKind{goSDK, "http", newest, true},
	hostKind{goSDK, "stdio", newest, true},
	hostKind{goSDK, "http", inSessions, true},
	hostKind{goSDK, "stdio", inSessions, true},
	clientKind{jsonRPC},
	clientKind{rest},
	clientKind{gRPC},
	clientKind{webSocket},
	clientKind{jsonRPC03},
}

var otherHosts = []callerKind{
	hostKind{withTasks, "http", newest, true},
	hostKind{withTasks, "stdio", newest, true},
	hostKind{withTasks, "http", newest, false},
	hostKind{goSDK, "http", newest, false},
	hostKind{goSDK, "stdio", newest, false},
	hostKind{goSDK, "http", inSessions, false},
	hostKind{goSDK, "stdio", inSessions, false},
	hostKind{goSDK, "http", "2025-06-18", true},
	hostKind{goSDK, "http", "2025-03-26", false},
	hostKind{goSDK, "stdio", "2024-11-05", false},
	hostKind{mcpGo, "http", newest, true},
	hostKind{mcpGo, "stdio", newest, true},
	hostKind{mcpGo, "http", inSessions, true},
	hostKind{mcpGo, "stdio", inSessions, true},
}

func TestScenarios(t *testing.T) { playEverywhere(t, playAll) }

// playEverywhere runs a test on every dialled wire at once: such tests mostly
// wait, and t.Parallel would allow only a few.
func playEverywhere(t *testing.T, test func(*testing.T, dialledWire)) {
	var rows sync.WaitGroup
	for _, wire := range dialledWires {
		rows.Go(func() { t.Run(wire.name, func(t *testing.T) { test(t, wire) }) })
	}
	rows.Wait()
}

// playAll runs one call at a time: an older server's question names no call.
func playAll(t *testing.T, wire dialledWire) {
	far := wire.start(t)
	bridges := map[bool]*testkit.Bridge{false: testkit.Start(t, far.config), true: testkit.Start(t, far.config+"wait: 60ms")}
	kinds := servedWires
	if wire.usual || *exhaustive {
		kinds = append(kinds[:len(kinds):len(kinds)], otherHosts...)
	}
	for _, kind := range kinds {
		t.Run(kind.String(), func(t *testing.T) {
			callers := map[bool]caller{false: kind.connect(t, bridges[false], "far"), true: kind.connect(t, bridges[true], "far")}
			host, isHost := kind.(hostKind)
			for _, row := range scenarios {
				t.Run(row.name, func(t *testing.T) {
					s := &stage{t: t, caller: callers[row.hurried], far: far, canDecline: !isHost || host.elicits}
					s.key = strings.TrimPrefix(t.Name(), "TestScenarios/")
					row.play(s)
					s.ranOnce()
				})
			}
		})
	}
}
