package mcpside_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

func TestServedQuestionsBecomeForms(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		desk := serveDesk(t, mcpside.ServerOptions{})
		host := desk.connect(t, kind, answering(func(_ context.Context, form *sdk.ElicitParams) *sdk.ElicitResult {
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"message": "re: " + form.Message}}
		}))
		host.say("ask").says("heard re: Which city?")
		host.say("twice").says("heard re: Which day?")
		if len(desk.requests) != 2+3 {
			t.Errorf("the agent had %d turns", len(desk.requests))
		}
	})
}

func TestServedDeclineCancels(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		desk := serveDesk(t, mcpside.ServerOptions{})
		desk.connect(t, kind, alwaysAnswering("decline", nil)).say("ask").failsWith("declined")
		awaitServed(t, desk.stopped)
	})
}

func TestFieldUnattendedHostGetsTheQuestionAsAResult(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		desk := serveDesk(t, mcpside.ServerOptions{})
		for _, options := range []*sdk.ClientOptions{alwaysAnswering("cancel", nil), nil} {
			host := desk.connect(t, kind, options)
			id := host.say("twice").says("Which city?", "bridge_reply").taskID()
			host.call("bridge_wait", toolArguments{"task_id": id}).says("Which city?")
			host.call("bridge_reply", toolArguments{"task_id": id, "message": "Oslo"}).says("Which day?", id)
			host.call("bridge_reply", toolArguments{"task_id": id, "message": "Monday"}).says("heard Monday")
			host.call("bridge_reply", toolArguments{"task_id": id, "message": "Tuesday"}).failsWith("over")
		}
		if len(desk.stopped) > 0 {
			t.Error("a task was cancelled")
		}
	})
}

func TestServedModelCannotAnswerForAPerson(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	kind := hostKind{"http", "2026-07-28"}
	model := desk.connect(t, kind, nil)
	id := model.say("person").says("Do you agree?", "Only a person").taskID()
	model.call("bridge_reply", toolArguments{"task_id": id, "message": "yes", "data": toolArguments{"agree": true}}).failsWith("person")
	if len(desk.requests) != 1 {
		t.Fatal("the model's answer reached the agent")
	}
	desk.connect(t, kind, alwaysAnswering("accept", map[string]any{"agree": true})).waitFor(id).says("heard")
}

func TestServedOperatorApproval(t *testing.T) {
	forEachHost(t, func(t *testing.T, kind hostKind) {
		desk := serveDesk(t, mcpside.ServerOptions{Wait: briefWait})
		host := desk.connect(t, kind, answering(func(context.Context, *sdk.ElicitParams) *sdk.ElicitResult {
			t.Error("the host was asked for an operator's approval")
			return &sdk.ElicitResult{Action: "cancel"}
		}))
		id := host.say("operator").taskID()
		for !strings.Contains(host.call("bridge_wait", toolArguments{"task_id": id}).says("Nothing has failed").text, "operator") {
			continue
		}
		host.call("bridge_reply", toolArguments{"task_id": id, "message": "yes"}).failsWith("only an operator")

		approval := task.NewMessage(task.RoleUser, task.TextPart("approved"))
		approval.TaskID = id
		for _, err := range desk.hub.Send(t.Context(), &task.Request{Upstream: "desk", Caller: task.Caller{Operator: true}, Message: approval}) {
			if err != nil {
				t.Fatal(err)
			}
		}
		host.waitFor(id).says("heard approved")
	})
}

// untilFormOpen calls a tool, and waits until its form is open and its handle given.
func (h sdkHost) untilFormOpen(tool string) (taskID string) {
	h.t.Helper()
	result := h.say(tool)
	for !strings.Contains(result.text, "not answered yet") {
		result = h.call("bridge_wait", toolArguments{"task_id": result.taskID()})
	}
	return result.taskID()
}

func TestServedSlowUserIsAskedOnceAndHeard(t *testing.T) {
	for _, transport := range []string{"http", "stdio"} {
		desk := serveDesk(t, mcpside.ServerOptions{Wait: briefWait})
		var forms atomic.Int32
		filledIn := make(chan struct{})
		host := desk.connect(t, hostKind{transport, "2025-11-25"}, answering(func(context.Context, *sdk.ElicitParams) *sdk.ElicitResult {
			forms.Add(1)
			<-filledIn
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"message": "Oslo"}}
		}))
		id := host.untilFormOpen("ask")
		host.call("bridge_wait", toolArguments{"task_id": id}).says("not answered yet")
		awaitServed(t, desk.requests)

		close(filledIn)
		if answer := awaitServed(t, desk.requests); answer.Message.Text() != "Oslo" {
			t.Errorf("with no call waiting, the agent heard %q", answer.Message.Text())
		}
		host.waitFor(id).says("heard Oslo")
		if forms.Load() != 1 {
			t.Errorf("the user saw %d forms", forms.Load())
		}
	}
}

// A laggingHub runs a function once, between reading a task and returning it.
type laggingHub struct {
	task.Hub
	meanwhile chan func()
}

func (h laggingHub) Get(ctx context.Context, ref *task.Ref) (*task.Task, error) {
	stored, err := h.Hub.Get(ctx, ref)
	select {
	case run := <-h.meanwhile:
		run()
	default:
	}
	return stored, err
}

func TestServedUserIsNotAskedAgainByAWaitThatCrossesTheAnswer(t *testing.T) {
	agent := newDeskAgent()
	hub := laggingHub{busWith(t, task.KindAgent, agent), make(chan func(), 1)}
	var forms atomic.Int32
	filledIn := make(chan struct{})
	host := serveHub(t, hub, "desk", mcpside.ServerOptions{Wait: briefWait}).connect(t, hostKind{"stdio", "2025-11-25"},
		answering(func(context.Context, *sdk.ElicitParams) *sdk.ElicitResult {
			forms.Add(1)
			<-filledIn
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"message": "Oslo"}}
		}))
	id := host.untilFormOpen("ask")
	awaitServed(t, agent.requests)

	read, answered, crossing := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	hub.meanwhile <- func() { close(read); <-answered }
	go func() {
		_, err := host.CallTool(t.Context(), &sdk.CallToolParams{Name: "bridge_wait", Arguments: toolArguments{"task_id": id}})
		crossing <- err
	}()
	awaitServed(t, read)
	close(filledIn)
	awaitServed(t, agent.requests)
	host.waitFor(id).says("heard Oslo")
	close(answered)
	if err := awaitServed(t, crossing); err != nil || forms.Load() != 1 {
		t.Errorf("the user saw %d forms, and the wait ended with %v", forms.Load(), err)
	}
}

func TestServedCancelClosesTheForm(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{Wait: briefWait})
	shown, closed := make(chan struct{}), make(chan struct{})
	host := desk.connect(t, hostKind{"stdio", "2025-11-25"}, answering(func(ctx context.Context, _ *sdk.ElicitParams) *sdk.ElicitResult {
		close(shown)
		<-ctx.Done()
		close(closed)
		return &sdk.ElicitResult{Action: "cancel"}
	}))
	id := host.untilFormOpen("ask")
	awaitServed(t, shown) // The SDK never shows a form that is withdrawn while it is queued.
	host.call("bridge_cancel", toolArguments{"task_id": id}).says("cancelled")
	awaitServed(t, closed)
}

func TestServedCancelDuringAQuestionLeavesNoOrphan(t *testing.T) {
	desk := serveDesk(t, mcpside.ServerOptions{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	host := desk.connect(t, hostKind{"stdio", "2025-11-25"}, answering(func(asking context.Context, _ *sdk.ElicitParams) *sdk.ElicitResult {
		cancel()
		<-asking.Done()
		return &sdk.ElicitResult{Action: "cancel"}
	}))
	if _, err := host.CallTool(ctx, &sdk.CallToolParams{Name: "ask", Arguments: toolArguments{"message": "go"}}); err == nil {
		t.Fatal("the cancelled call has a result")
	}
	awaitServed(t, desk.stopped)
}
