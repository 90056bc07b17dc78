package task

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"iter"
	"time"

	"mcp-a2a-bridge/agentcard"
)

// An Agent is a dialled A2A agent, a dialled MCP server, the bus, or a policy
// around one of those. It is safe for concurrent use, its errors are [*Error],
// and a stream's error is its last item.
//
// A dialled upstream keeps nothing about a task that it can put in an
// [Event.Checkpoint], and its events bear the upstream's own ids. The bus gives
// each task an id of its own, and routes by [Call.Upstream].
type Agent interface {
	// Card describes the agent, connecting first if need be. The same pointer
	// comes back until the description changes.
	Card(ctx context.Context, call *Call) (*agentcard.Card, error)

	// Watch reports changes until ctx ends or the upstream is lost, which is an
	// error. Its first Change is empty, and says that the watch is in place.
	Watch(ctx context.Context, watch *WatchRequest) iter.Seq2[Change, error]

	// Send runs one turn, and ends once the task is at rest. An upstream is
	// followed to that point however it has to be, and never sent to twice.
	//
	// From the bus, a turn without [Delivery.Stream] ends with the whole task
	// or a bare message; a turn with it starts with one, and updates follow.
	//
	// When ctx ends, an upstream abandons the call, cancelling it only if it
	// has no checkpoint to come back to. The bus goes by [Delivery.HangUpCancels].
	Send(ctx context.Context, request *Request) iter.Seq2[Event, error]

	// Follow yields the whole task, then its updates. An upstream ends once the
	// task is at rest, and gives [OutcomeUnknown] if its checkpoint leads
	// nowhere. The bus goes on through questions until the task is over.
	Follow(ctx context.Context, ref *Ref) iter.Seq2[Event, error]

	// Cancel stops a task. The bus returns it as it then stands; an upstream may
	// return nil, which counts as cancelled.
	Cancel(ctx context.Context, ref *Ref) (*Task, error)

	// Query makes an MCP read that is not stored, and returns its raw result.
	Query(ctx context.Context, query *Query) (jsontext.Value, error)
}

// ErrCallerCanceled, as the cause that ends a Send's context, cancels the task
// at once, where a mere hang-up would leave it time to be joined.
var ErrCallerCanceled = errors.New("the caller cancelled the call")

// A Request is one turn: a new task, or with Message.TaskID the next message
// of one.
type Request struct {
	Call
	Delivery

	Message             *Message
	Metadata            jsontext.Value
	AcceptedOutputModes []string
	Push                *PushConfig // to be set on the task before it starts

	// Arguments is set, with Call.Skill, once the message has been resolved to
	// a tool. It usually points into one of the message's parts.
	Arguments jsontext.Value
	// Ask, set when no tool could be chosen, has the bus run nothing and leave
	// the task in input-required with this question.
	Ask *Message
	// Answers, if set, is the [Status.Fingerprint] of the question that Message
	// answers. The bus refuses the turn if the task waits at another by then.
	Answers string

	// Checkpoint and Pending are set by the bus for an upstream's later turns:
	// the task's latest checkpoint, and the status that Message answers.
	Checkpoint jsontext.Value
	Pending    Status
}

// Delivery says what the caller wants to hear, and when it needs the task
// stored. A task that stops at a question is always stored, and so is one that
// an MCP server made for a caller that can hold one.
type Delivery struct {
	// Stream asks for every update. Progress asks only for status updates.
	Stream, Progress bool

	// KeepNow stores the task before its first event, the whole task, is sent.
	KeepNow bool
	// KeepAfter stores a task that is still running after so long, and then
	// sends it whole. Zero means never.
	KeepAfter time.Duration
	// KeepOver stores a finished task, or a bare message as one, whose
	// [Task.Size] is above this. Zero means never.
	KeepOver int
	// KeepFinished says that the reply will name the task, so it is stored,
	// perhaps just behind, and that the caller may resend its message.
	KeepFinished bool

	// HangUpCancels cancels a task that is not yet kept as soon as the context
	// ends. Otherwise it gets some time, in which a resent message can join it.
	HangUpCancels bool
}

// A Ref names a task: by ID to the bus, by Checkpoint to an upstream.
type Ref struct {
	Call
	ID         string
	Checkpoint jsontext.Value
	Metadata   jsontext.Value // of a cancel
}

// A Query is an MCP request for resources, prompts or completions.
type Query struct {
	Call
	Method string
	Params jsontext.Value // without _meta, which is in Call.Host
}

// A WatchRequest asks for changes, and for updates of the resources named.
type WatchRequest struct {
	Call
	Resources []string
}

// A Change says what is no longer as it was.
type Change struct {
	Card      bool   `json:"card,omitzero"`      // the skills, or anything else on the card
	Prompts   bool   `json:"prompts,omitzero"`   // the list of prompts
	Resources bool   `json:"resources,omitzero"` // the list of resources
	Resource  string `json:"resource,omitzero"`  // the URI of one that was updated
}

// Fail returns a stream that holds only err.
func Fail[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		yield(none, err)
	}
}
