package app_test

import (
	"sync"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

func TestStopGoesByTheReloadedDrainTimeout(t *testing.T) {
	server := testkit.StartServer(t, "http", "")
	yaml := "mcpServers: {far: {" + server.Keys + "}}\ndrainTimeout: "
	bridge := testkit.Start(t, yaml+"1h")
	bridge.Reload(t, yaml+"0s")

	var calling sync.WaitGroup
	t.Cleanup(calling.Wait)
	calling.Go(func() {
		message := mapping.WithSkillID(task.NewMessage(task.RoleUser, task.TextPart("held")), scenario.Slow)
		for _, err := range bridge.Hub().Send(t.Context(), &task.Request{Upstream: "far", Message: message}) {
			if err != nil {
				return
			}
		}
	})
	server.Await(t, scenario.Started, "held")

	go bridge.Stop(t.Context())
	bridge.Log.Await(t, "stopping with calls in flight")
}
