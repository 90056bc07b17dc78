package mcpside_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

func taskParams(id string) string { return fmt.Sprintf(`{"taskId":%q}`, id) }

// startTask calls a slow skill as a host with tasks.
func (s *servedUpstream) startTask(t *testing.T, tool, capabilities string) string {
	t.Helper()
	return s.post(t, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":{"message":"hi"}}`, tool), capabilities).
		has("result.resultType", "task", "result.status", "working", "result.createdAt", "T").at("result.taskId")
}

// untilStatus listens to a task, and returns the first notification of a status.
func (s *servedUpstream) untilStatus(t *testing.T, id, status, capabilities string) *wireReply {
	t.Helper()
	stream := s.post(t, "subscriptions/listen", fmt.Sprintf(`{"notifications":{"taskIds":[%q]}}`, id), capabilities)
	defer stream.body.Close()
	for stream.next().at("params.status") != status {
		continue
	}
	return stream
}

func TestServedTaskLifecycle(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{Wait: briefWait})
	desk.post(t, "server/discover", `{}`, noCapabilities).has("result.capabilities.extensions", "tasks", "result.cacheScope", "private")
	id := desk.startTask(t, "slow", withTasksOnly)
	desk.post(t, "tasks/get", taskParams(id), withTasksOnly).has("result.status", "working", "result.resultType", "complete")

	stream := desk.post(t, "subscriptions/listen", fmt.Sprintf(`{"notifications":{"taskIds":[%q,"made-up"],"promptsListChanged":true}}`, id), withTasksOnly)
	if agreed := stream.next().has("method", "acknowledged", "params._meta", "9007199254740993").at("params.notifications"); agreed != fmt.Sprintf(`{"taskIds":[%q]}`, id) {
		t.Errorf("the bridge agreed to %s", agreed)
	}
	stream.next().has("method", "notifications/tasks", "params.status", "working")
	close(desk.release)
	for stream.next().at("params.status") == "working" {
		continue
	}
	stream.has("params.status", "completed", "params.result.content", "heard hi")

	desk.post(t, "tasks/cancel", taskParams(id), withTasksOnly).has("result.resultType", "complete")
	desk.post(t, "tasks/get", taskParams(id), withTasksOnly).has("result.status", "completed", "result.result.content", "heard hi")
	desk.server.Close()
	stream.next().has("result.resultType", "complete", "result._meta", "subscriptionId")
}

func TestServedTaskIsItsCallersAlone(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{Wait: briefWait})
	id := desk.startTask(t, "slow", withTasksOnly)
	for _, method := range []string{"tasks/get", "tasks/update", "tasks/cancel"} {
		desk.post(t, method, taskParams(id), withTasksOnly, "Test-Caller", "bob").has("error.code", "-32602")
		desk.post(t, method, taskParams(id), noCapabilities).is(400).has("error.code", "-32021", "error.data.requiredCapabilities", "tasks")
	}
	desk.post(t, "resources/read", `{"uri":"bridge://results/`+id+`"}`, noCapabilities, "Test-Caller", "bob").has("error.message", "not found")
	desk.post(t, "tasks/cancel", taskParams(id), withTasksOnly).has("result.resultType", "complete")
	awaitServed(t, desk.stopped)
	desk.untilStatus(t, id, "cancelled", withTasksOnly)
}

func TestServedTaskQuestions(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{Wait: briefWait})
	id := desk.startTask(t, "slowask", withFormsTasks)
	close(desk.release)
	update := func(responses string) {
		desk.post(t, "tasks/update", fmt.Sprintf(`{"taskId":%q,"inputResponses":%s}`, id, responses), withFormsTasks).has("result.resultType", "complete")
	}
	requests := desk.untilStatus(t, id, "input_required", withFormsTasks).has("params.inputRequests", "Which city?").at("params.inputRequests")
	update(`{"never asked":{}}`)
	desk.post(t, "tasks/get", taskParams(id), withFormsTasks).has("result.status", "input_required")

	// A host with no forms, or nobody to fill one in, leaves it to the model.
	desk.post(t, "tasks/get", taskParams(id), withTasksOnly).has("result.status", "completed", "result.result.content", "bridge_reply")
	update(answerAll(requests, `{"action":"cancel"}`))
	desk.post(t, "tasks/get", taskParams(id), withFormsTasks).has("result.status", "completed", "result.result.content", "Which city?")

	update(answerAll(requests, answerOslo))
	desk.untilStatus(t, id, "completed", withFormsTasks).has("params.result.content", "heard Oslo")
}

func TestServedTaskNeverReusesAServersKey(t *testing.T) {
	server, release := newNotesServer(), make(chan struct{})
	server.AddTool(&sdk.Tool{Name: "pair", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		<-release
		names := request.Params.RequestState
		if greeting := greetingFor(request.Params.InputResponses, mirroredState); greeting != nil && names != "" {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: names + ", " + greeting.Text}}}, nil
		} else if greeting != nil {
			names = greeting.Text
		}
		return &sdk.CallToolResult{InputRequests: askName(), RequestState: names}, nil
	})
	mirror := serveUpstream(t, task.KindServer, dialNotes(t, server), mcpside.ServerOptions{Wait: briefWait})
	id := mirror.startTask(t, "pair", withFormsTasks)
	close(release)
	answer := func(key, name string) {
		params := fmt.Sprintf(`{"taskId":%q,"inputResponses":{%q:{"action":"accept","content":{"name":%q}}}}`, id, key, name)
		mirror.post(t, "tasks/update", params, withFormsTasks).has("result.resultType", "complete")
	}
	mirror.untilStatus(t, id, "input_required", withFormsTasks).has("params.inputRequests.name", "Who?")
	answer("name", "Ada")
	mirror.untilStatus(t, id, "input_required", withFormsTasks).has("params.inputRequests.name~2", "Who?")
	answer("name", "Ada again")
	answer("name~2", "Grace")
	mirror.untilStatus(t, id, "completed", withFormsTasks).has("params.result.content", "accept Ada, accept Grace")
}
