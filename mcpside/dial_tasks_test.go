package mcpside_test

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	mcpgoserver "github.com/mark3labs/mcp-go/server"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// taskServer makes a task of the extension for each call, and has get say how it stands.
func taskServer(t *testing.T, get func(nth int) string) *scriptedServer {
	return &scriptedServer{script: dialScript{
		"tools/call": func(r *scriptedRequest) { r.result(`{"resultType":"task","taskId":"t 1","status":"working"}`) },
		"tasks/get": func(r *scriptedRequest) {
			if name := r.http.Header.Get("Mcp-Name"); name != "t 1" {
				t.Errorf("Mcp-Name = %q", name)
			}
			switch state := get(r.nth); state {
			case "away":
				r.w.WriteHeader(http.StatusBadGateway)
			case "forgotten":
				r.refuse(http.StatusOK, jsonrpc.InvalidParams, "no such task")
			default:
				r.result(`{"resultType":"complete","taskId":"t 1","pollIntervalMs":1,` + state + `}`)
			}
		},
		"tasks/update": func(r *scriptedRequest) { r.result(`{}`) },
		"tasks/cancel": func(r *scriptedRequest) { r.result(`{}`) },
	}}
}

func inOrder(states ...string) func(int) string {
	return func(nth int) string { return states[min(nth, len(states))-1] }
}

const taskDone = `"status":"completed","result":{"content":[{"type":"text","text":"done"}]}`

func TestDialFollowsAServersTask(t *testing.T) {
	const halfway = `"status":"working","statusMessage":"halfway"`
	server := taskServer(t, inOrder(halfway, "away", halfway, taskDone))
	turn := dial(t, dialHandler(t, server)).call("work", `{}`).wantAnswer("done")
	if first := turn.events[0]; !first.MadeTask || first.Checkpoint == nil || !slices.Equal(turn.updates(), []string{"halfway"}) {
		t.Errorf("first event = %+v, updates = %q", first, turn.updates())
	}
}

func TestDialEndsOfAServersTask(t *testing.T) {
	end := func(state string) *dialTurn {
		return dial(t, dialHandler(t, taskServer(t, inOrder(state)))).call("work", `{}`)
	}
	end(`"status":"cancelled"`).wantState(task.Canceled)
	wantDialError(t, end("forgotten").err, task.OutcomeUnknown, "no such task")
	wantDialError(t, end(`"status":"pondering"`).err, task.InvalidAgentResponse, "pondering")
	if failure := task.AsError(end(`"status":"failed","error":{"code":-32050,"message":"no"}`).err); failure.MCP.Code != -32050 {
		t.Errorf("failure = %+v", failure)
	}
}

func TestDialTaskOutlivesItsFirstProcess(t *testing.T) {
	server := taskServer(t, inOrder(taskDone))
	options := dialHandler(t, server)
	made, stop := dial(t, options).firstEvent(toolRequest("work", `{}`))
	stop()

	other := dial(t, options)
	other.follow(made.Checkpoint).wantAnswer("done")
	if calls, cancels := server.count("tools/call"), server.count("tasks/cancel"); calls != 1 || cancels != 0 {
		t.Errorf("%d calls and %d cancels", calls, cancels)
	}
	if other.cancel(made.Checkpoint); server.count("tasks/cancel") != 1 {
		t.Error("Cancel did not reach the server")
	}
}

func TestDialAnswersATasksQuestionOnce(t *testing.T) {
	const asking = `"status":"input_required","inputRequests":{"k":{"method":"elicitation/create","params":` +
		`{"message":"Name?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"}}}}}}`
	server := taskServer(t, inOrder(asking, asking, taskDone)) // It is slow to show that it has the answer.
	var got atomic.Value
	server.script["tasks/update"] = func(r *scriptedRequest) {
		got.Store(rawjson.GetString(r.Params, "inputResponses", "k", "content", "name"))
		r.result(`{}`)
	}
	d := dial(t, dialHandler(t, server))
	if d.say(d.call("work", `{}`), "Ada").wantAnswer("done"); got.Load() != "Ada" {
		t.Errorf("the server got %v", got.Load())
	}
}

func TestDialTaskOfASession(t *testing.T) {
	handler := mcpgoserver.NewStreamableHTTPServer(newMCPGoServer())
	d := dial(t, dialHandler(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "server/discover" {
			http.Error(w, "too new", http.StatusBadRequest)
			return
		}
		handler.ServeHTTP(w, r)
	})))
	if turn := d.call("bake", `{}`).wantAnswer("baked"); !turn.events[0].MadeTask {
		t.Error("the tool was not called as a task")
	}
	made, stop := d.firstEvent(toolRequest("bake", `{"forever":true}`))
	stop()
	d.cancel(made.Checkpoint)
	d.follow(made.Checkpoint).wantState(task.Canceled)
}
