package mcpside_test

import (
	"context"
	"encoding/json/jsontext"
	"iter"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

// dialled is a Client, used as the bus's worker uses it.
type dialled struct {
	*mcpside.Client
	t   testing.TB
	ctx context.Context
}

func dial(t testing.TB, options mcpside.ClientOptions) *dialled {
	options.Name = "shop"
	client := mcpside.NewClient(options)
	t.Cleanup(func() { client.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &dialled{Client: client, t: t, ctx: ctx}
}

func (d *dialled) card() *agentcard.Card {
	d.t.Helper()
	card, err := d.Card(d.ctx, &task.Call{})
	if err != nil {
		d.t.Fatalf("Card: %v", err)
	}
	return card
}

// A dialTurn is all that one turn yielded.
type dialTurn struct {
	t          testing.TB
	call       task.Call
	task       task.Task
	events     []task.Event
	checkpoint jsontext.Value
	err        error
}

func (turn *dialTurn) read(events iter.Seq2[task.Event, error]) *dialTurn {
	for event, err := range events {
		if turn.err = err; err != nil {
			break
		}
		turn.events = append(turn.events, event)
		if turn.task.Apply(event); event.Checkpoint != nil {
			turn.checkpoint = event.Checkpoint
		}
	}
	return turn
}

func toolRequest(tool, arguments string) *task.Request {
	return &task.Request{Skill: tool, Arguments: jsontext.Value(arguments), Message: task.NewMessage(task.RoleUser)}
}

func hostToolRequest(tool, capabilities string) *task.Request {
	request := toolRequest(tool, `{}`)
	request.Host = &task.Host{Capabilities: jsontext.Value(capabilities)}
	return request
}

func (d *dialled) send(request *task.Request) *dialTurn {
	turn := &dialTurn{t: d.t, call: request.Call, checkpoint: request.Checkpoint}
	return turn.read(d.Send(d.ctx, request))
}

func (d *dialled) call(tool, arguments string) *dialTurn { return d.send(toolRequest(tool, arguments)) }

func (d *dialled) reply(to *dialTurn, message *task.Message) *dialTurn {
	d.t.Helper()
	if !to.task.Status.State.Interrupted() {
		d.t.Fatalf("nothing was asked: task is %q (%.200s), error %v", to.task.Status.State, to.text(), to.err)
	}
	return d.send(&task.Request{Call: to.call, Message: message, Checkpoint: to.checkpoint, Pending: to.task.Status})
}

func (d *dialled) say(to *dialTurn, text string) *dialTurn {
	d.t.Helper()
	return d.reply(to, task.NewMessage(task.RoleUser, task.TextPart(text)))
}

// respond answers the first request of a question with an MCP result.
func (d *dialled) respond(to *dialTurn, response string) *dialTurn {
	d.t.Helper()
	to.wantState(task.InputRequired)
	message := task.NewMessage(task.RoleUser)
	for key := range rawjson.Members(to.requests()) {
		message.Metadata = task.WithExt(nil, "inputResponses", rawjson.Set(nil, key, []byte(response)))
		break
	}
	return d.reply(to, message)
}

func (d *dialled) follow(checkpoint jsontext.Value) *dialTurn {
	return (&dialTurn{t: d.t, checkpoint: checkpoint}).read(d.Follow(d.ctx, &task.Ref{Checkpoint: checkpoint}))
}

func (d *dialled) cancel(checkpoint jsontext.Value) {
	d.t.Helper()
	if _, err := d.Cancel(d.ctx, &task.Ref{Checkpoint: checkpoint}); err != nil {
		d.t.Fatalf("Cancel: %v", err)
	}
}

// firstEvent starts a call, and leaves it running until stop is called.
func (d *dialled) firstEvent(request *task.Request) (_ task.Event, stop func()) {
	d.t.Helper()
	request.Progress = true
	next, stop := iter.Pull2(d.Send(d.ctx, request))
	d.t.Cleanup(stop)
	event, err, _ := next()
	if err != nil {
		d.t.Fatalf("Send: %v", err)
	}
	return event, stop
}

// watch returns once the watch is in place.
func (d *dialled) watch(resources ...string) (next func() (task.Change, error)) {
	d.t.Helper()
	pull, stop := iter.Pull2(d.Watch(d.ctx, &task.WatchRequest{Resources: resources}))
	d.t.Cleanup(stop)
	next = func() (task.Change, error) {
		d.t.Helper()
		change, err, ok := pull()
		if !ok {
			d.t.Fatal("the watch ended without an error")
		}
		return change, err
	}
	if first, err := next(); err != nil || first != (task.Change{}) {
		d.t.Fatalf("first change = %+v, %v; want an empty one", first, err)
	}
	return next
}

func (turn *dialTurn) requests() jsontext.Value {
	return task.Ext(turn.task.Status.Message.Metadata, "inputRequests")
}

func (turn *dialTurn) text() string {
	var all []string
	for _, artifact := range turn.task.Artifacts {
		all = append(all, (&task.Message{Parts: artifact.Parts}).Text())
	}
	if all == nil {
		return turn.task.Status.Message.Text()
	}
	return strings.Join(all, "\n")
}

func (turn *dialTurn) updates() (texts []string) {
	for _, event := range turn.events {
		if event.Status != nil {
			texts = append(texts, event.Status.Status.Message.Text())
		}
	}
	return texts
}

func (turn *dialTurn) wantState(state task.State) *dialTurn {
	turn.t.Helper()
	if turn.err != nil || turn.task.Status.State != state {
		turn.t.Fatalf("task is %q (%.200s), error %v; want %s", turn.task.Status.State, turn.text(), turn.err, state)
	}
	return turn
}

func (turn *dialTurn) wantAnswer(text string) *dialTurn {
	turn.t.Helper()
	if got := turn.wantState(task.Completed).text(); got != text {
		turn.t.Fatalf("answer = %.200q, want %.200q", got, text)
	}
	return turn
}

func wantDialError(t testing.TB, err error, code task.Code, words ...string) {
	t.Helper()
	if task.CodeOf(err) != code {
		t.Fatalf("error = %v (%s), want %s", err, task.CodeOf(err), code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("error %q does not say %q", err, word)
		}
	}
}
