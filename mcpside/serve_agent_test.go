package mcpside_test

import (
	"context"
	"encoding/json/jsontext"
	"iter"
	"strings"
	"sync/atomic"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A deskAgent is the upstream of these tests. Each of its skills behaves in one
// of the ways that agents do.
type deskAgent struct {
	card    atomic.Pointer[agentcard.Card]
	changes chan task.Change
	down    atomic.Bool

	release  chan struct{}      // closed to let the slow skills finish
	requests chan *task.Request // each turn, as it begins
	stopped  chan struct{}      // each cancel, however it came
}

func newDeskAgent() *deskAgent {
	card := &agentcard.Card{Name: "Desk", Description: "Answers.", Streaming: true}
	for _, id := range []string{"echo", "steps", "slow", "slowask", "ask", "twice", "person", "operator", "fail", "broken", "long", "audio"} {
		card.Skills = append(card.Skills, agentcard.Skill{ID: id, Name: id, Description: "Does " + id + "."})
	}
	schema := jsontext.Value(`{"type":"object","properties":{"n":{"type":"integer"},"region":{"type":"string","x-mcp-header":"Region"}}}`)
	card.Skills = append(card.Skills, agentcard.Skill{
		ID: "typed", Description: "Slowly gives its input back.",
		Input:      &agentcard.Typed{MediaType: "application/vnd.in+json", Schema: schema},
		Output:     &agentcard.Typed{MediaType: "application/vnd.out+json", Schema: schema},
		InputModes: []string{"application/vnd.in+json"}, OutputModes: []string{"application/vnd.out+json"},
	})
	agent := &deskAgent{
		changes: make(chan task.Change), release: make(chan struct{}),
		requests: make(chan *task.Request, 100), stopped: make(chan struct{}, 100),
	}
	agent.card.Store(card)
	return agent
}

// longAnswer has characters of one to four bytes, so that most cuts would split one.
var longAnswer = strings.Repeat("aé東😀", 400)

func (a *deskAgent) Card(context.Context, *task.Call) (*agentcard.Card, error) {
	if a.down.Load() {
		return nil, task.Errorf(task.Unavailable, "the desk is shut")
	}
	return a.card.Load(), nil
}

func (a *deskAgent) addSkills(ids ...string) {
	card := a.card.Load().Clone()
	for _, id := range ids {
		card.Skills = append(card.Skills, agentcard.Skill{ID: id, Description: "New."})
	}
	a.card.Store(card)
	a.changes <- task.Change{Card: true}
}

func (a *deskAgent) Watch(ctx context.Context, _ *task.WatchRequest) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		for change := (task.Change{}); yield(change, nil); {
			select {
			case change = <-a.changes:
			case <-ctx.Done():
				return
			}
		}
	}
}

func deskStatus(state task.State, text string) task.Event {
	status := task.Status{State: state, Message: task.NewMessage(task.RoleAgent, task.TextPart(text))}
	return task.Event{Status: &task.StatusUpdate{TaskID: "t", ContextID: "c", Status: status}, Checkpoint: jsontext.Value(`"t"`)}
}

func deskAnswer(parts ...task.Part) task.Event {
	return task.Event{Task: &task.Task{
		ID: "t", ContextID: "c", Status: task.Status{State: task.Completed}, Artifacts: []task.Artifact{{ID: "a", Parts: parts}},
	}}
}

func (a *deskAgent) Send(ctx context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	select {
	case a.requests <- request:
	default:
	}
	if request.Skill == "broken" {
		return task.Fail[task.Event](task.Errorf(task.TaskNotFound, "the agent lost its notes"))
	}
	return func(yield func(task.Event, error) bool) {
		switch request.Skill {
		case "steps":
			if !yield(deskStatus(task.Working, "step one"), nil) || !yield(deskStatus(task.Working, "step two"), nil) {
				return
			}
		case "slow", "slowask", "typed":
			if !yield(deskStatus(task.Working, "digging"), nil) {
				return
			}
			select {
			case <-a.release:
			case <-ctx.Done():
				yield(task.Event{}, task.AsError(ctx.Err()))
				return
			}
		}
		yield(lastDeskEvent(request), nil)
	}
}

func lastDeskEvent(request *task.Request) task.Event {
	asked := request.Pending.Message.Text()
	switch skill := request.Skill; {
	case asked == "" && (skill == "ask" || skill == "slowask" || skill == "twice"):
		return deskStatus(task.InputRequired, "Which city?")
	case asked == "Which city?" && skill == "twice":
		return deskStatus(task.InputRequired, "Which day?")
	case asked == "" && skill == "person":
		event := deskStatus(task.InputRequired, "Do you agree?")
		event.Status.Status.Message.Parts = append(event.Status.Status.Message.Parts, task.Part{
			Data:     jsontext.Value(`{"type":"object","properties":{"agree":{"type":"boolean"}},"required":["agree"]}`),
			Metadata: rawjson.Set(nil, agentcard.StructuredInputExtension, []byte(`{"type":"input_schema","answer_from":"person"}`)),
		})
		return event
	case asked == "" && skill == "operator":
		event := deskStatus(task.InputRequired, "May it run?")
		task.ForOperator(event.Status.Status.Message)
		return event
	case skill == "fail":
		return deskStatus(task.Failed, "no seats left")
	case skill == "long":
		return deskAnswer(task.TextPart(longAnswer))
	case skill == "audio":
		return deskAnswer(task.Part{Raw: rawjson.Quote("UklGRg=="), MediaType: "audio/wav"})
	case skill == "typed":
		return deskAnswer(task.Part{Data: request.Message.Parts[0].Data, MediaType: "application/vnd.out+json"})
	}
	return deskAnswer(task.TextPart("heard " + request.Message.Text()))
}

func (a *deskAgent) Follow(context.Context, *task.Ref) iter.Seq2[task.Event, error] {
	return task.Fail[task.Event](task.Errorf(task.OutcomeUnknown, "the desk keeps no tasks"))
}

func (a *deskAgent) Cancel(context.Context, *task.Ref) (*task.Task, error) {
	a.stopped <- struct{}{}
	return nil, nil
}

func (a *deskAgent) Query(context.Context, *task.Query) (jsontext.Value, error) {
	return nil, task.Errorf(task.UnsupportedOperation, "the desk is no MCP server")
}
