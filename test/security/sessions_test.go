package security

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

const aliceAndBob = "\ncallers: {alice: {token: token-of-alice}, bob: {token: token-of-bob}}"

func TestOneSessionTooManyEndsTheCallersLongestIdle(t *testing.T) {
	bridge := testkit.Start(t, "limits: {sessionsPerCaller: 1}\nagents: {agent: {"+testkit.StartAgent(t).Keys+"}}"+aliceAndBob)
	d := plain(t, bridge.URL(), mcpOld, "agent")
	bob, _ := d.as(tokenOf("bob")).inSession()
	first, _ := d.as(tokenOf("alice")).inSession()
	second, _ := d.as(tokenOf("alice")).inSession()
	first.call(scenario.Answer, "one").is(t, http.StatusNotFound)
	second.call(scenario.Answer, "two").says(t, "answer to two")
	bob.call(scenario.Answer, "three").says(t, "answer to three")
}

func TestSessionsThatListenDoNotUseUpCalls(t *testing.T) {
	bridge := testkit.Start(t, "limits: {callsPerCaller: 1}\nagents: {agent: {"+testkit.StartAgent(t).Keys+"}}")
	d := plain(t, bridge.URL(), mcpOld, "agent")
	for range 3 {
		session, _ := d.inSession()
		session.http(http.MethodPost, d.path(), `{"jsonrpc":"2.0","method":"notifications/initialized"}`).is(t, http.StatusAccepted)
		stream, err := session.with("Accept", "text/event-stream").open(http.MethodGet, d.path(), nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { stream.Body.Close() })
		session.call(scenario.Answer, "one").says(t, "answer to one")
	}
}

func TestASessionKeepsLittleOfItsInitialize(t *testing.T) {
	bridge := testkit.Start(t, "agents: {agent: {"+testkit.StartAgent(t).Keys+"}}")
	d := plain(t, bridge.URL(), mcpOld, "agent")
	params := fmt.Sprintf(`{"protocolVersion":"2025-11-25","capabilities":{"experimental":{"x":%q}}}`, strings.Repeat("x", 17<<10))
	d.http(http.MethodPost, d.path(), request("initialize", params)).says(t, "16384 bytes at most")
}

func TestAServerHasOnlySoManyProcessesForSingleCallers(t *testing.T) {
	server := testkit.StartServer(t, "stdio", "2025-11-25")
	bridge := testkit.Start(t, "limits: {sessionsPerUpstream: 1}\nmcpServers: {server: {"+server.Keys+", isolate: caller}}"+aliceAndBob)
	d := plain(t, bridge.URL(), jsonRPC, "server")
	d.as(tokenOf("alice")).call(scenario.Answer, "one").says(t, "answer to one")
	overloaded(t, d, d.as(tokenOf("bob")).call(scenario.Answer, "two"), "sessionsPerUpstream")
	d.as(tokenOf("alice")).call(scenario.Answer, "three").says(t, "answer to three")
}
