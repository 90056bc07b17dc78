package scenarios

import (
	"net/http"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.uber.org/goleak"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

// The test is not parallel, so no other starts goroutines meanwhile.
func TestAClosedBridgeLeavesNoGoroutines(t *testing.T) {
	before := goleak.IgnoreCurrent()
	playEverywhere(t, func(t *testing.T, wire dialledWire) {
		far := wire.start(t)
		bridge := testkit.Start(t, far.config+"wait: 60ms")
		for _, kind := range servedWires {
			s := &stage{t: t, caller: kind.connect(t, bridge, "far"), far: far}
			s.key = kind.String()
			s.run(scenario.Ask).is("completed", "hello Ada")
		}
		// What is left open is the bridge's to end.
		host := listen(t, hostKind{goSDK, "stdio", inSessions, false}, bridge, "far")
		clientAt(t, bridge.URL()+"/a2a/far").send(forSkill(scenario.Ask, text("unanswered")), a2a.TaskStateInputRequired)
		host.say(scenario.Slow, "unfinished").says("still running")
		t.Cleanup(func() { far.Release("unfinished") })
	})
	http.DefaultClient.CloseIdleConnections()
	var leaks error
	defer func() {
		if leaks != nil {
			t.Error(leaks)
		}
	}()
	testkit.Eventually(t, "every goroutine to end", func() bool { leaks = goleak.Find(before); return leaks == nil })
}
