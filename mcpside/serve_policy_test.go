package mcpside_test

import (
	"fmt"
	"log/slog"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/policy"
	"mcp-a2a-bridge/internal/telemetry"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

// These tests have policy between the Server and the bus, as the bridge does.

func hostTelemetry(t *testing.T) *telemetry.Telemetry {
	measured, err := telemetry.New(t.Context(), telemetry.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return measured
}

func behindPolicy(t *testing.T, hub task.Hub) task.Hub {
	return policy.NewFront(hub, policy.Rules{}, policy.FrontOptions{ID: "test", Audit: slog.New(slog.DiscardHandler), Telemetry: hostTelemetry(t)})
}

func TestServedMergedAgents(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		agent := newDeskAgent()
		merged := serveHub(t, behindPolicy(t, busWith(t, task.KindAgent, agent)), task.AllAgents, mcpside.ServerOptions{Wait: briefWait})
		host := merged.connect(t, kind, nil)

		id := host.call("desk__typed", toolArguments{"n": 7}).failsWith("Nothing has failed").taskID()
		close(agent.release)
		if result := host.waitFor(id); fmt.Sprint(result.StructuredContent) != "map[n:7]" {
			t.Errorf("got %q, and as structuredContent %v", result.text, result.StructuredContent)
		}

		merged.server.SetOptions(mcpside.ServerOptions{})
		id = host.say("desk__ask").says("Which city?").taskID()
		host.call("bridge_reply", toolArguments{"task_id": id, "message": "Oslo"}).says("heard Oslo")
		merged.connect(t, kind, alwaysAnswering("accept", map[string]any{"message": "Rome"})).say("desk__twice").says("heard Rome")

		if list, err := host.ListResources(t.Context(), nil); err != nil || len(list.Resources) != 1 {
			t.Errorf("the resources are %v, %v", list, err)
		}
		if _, err := host.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "bridge://cards/desk"}); err != nil {
			t.Error(err)
		}
	})
}

func TestServedConfirmationCannotBeAnsweredAhead(t *testing.T) {
	guarded := policy.NewUpstream(dialNotes(t, newNotesServer()), policy.UpstreamRules{Confirm: policy.Confirm{Tools: []string{"echo"}}},
		policy.UpstreamOptions{Name: "desk", Audit: slog.New(slog.DiscardHandler), Telemetry: hostTelemetry(t), Redactor: new(telemetry.Redactor)})
	mirror := serveHub(t, behindPolicy(t, busWith(t, task.KindServer, guarded)), "desk", mcpside.ServerOptions{})
	const call = `{"name":"echo","arguments":{"n":1}%s}`
	asked := mirror.post(t, "tools/call", fmt.Sprintf(call, ""), withForms).has("result.resultType", "input_required")
	yes := `,"inputResponses":` + answerAll(asked.at("result.inputRequests"), `{"action":"accept","content":{"approved":true}}`)

	mirror.post(t, "tools/call", fmt.Sprintf(call, yes), withForms).has("result.resultType", "input_required")
	mirror.post(t, "tools/call", fmt.Sprintf(call, yes+`,"requestState":"`+asked.at("result.requestState")+`"`), withForms).
		has("result.content", `{\"n\":1}`)
}
