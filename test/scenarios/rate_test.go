package scenarios

import (
	"testing"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func TestListingAndWatchingToolsLeavesACallersRateUnspent(t *testing.T) {
	t.Parallel()
	forEachHost(t, func(t *testing.T, kind hostKind) {
		bridge := testkit.Start(t, "limits: {rate: 0.001}\n"+agentOn(jsonRPC, "")(t).config)
		host := kind.open(t, bridge, "far", nil)
		host.tools()
		host.say(scenario.Answer, "first").says("answer to first")
		host.say(scenario.Answer, "second").failsWith("calls a second")
	})
}
