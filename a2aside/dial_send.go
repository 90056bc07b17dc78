package a2aside

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/budget"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// namingGrace is how long an abandoned send waits to hear its task's id, which a cancel needs.
const namingGrace = 30 * time.Second

const skillIDKey = "skillId"

// Send sends a message once, and follows its task until that is at rest.
func (c *Client) Send(ctx context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		t := turn{client: c, call: &request.Call, mark: readTaskMark(request.Checkpoint), yield: yield}
		t.finish(ctx, t.send(ctx, request))
	}
}

func (t *turn) send(ctx context.Context, request *task.Request) error {
	current, err := t.client.connected(ctx)
	if err != nil {
		return err
	}
	if t.mark.State == task.AuthRequired {
		// The agent may have had its credentials by another way, and gone on.
		if now, err := t.get(ctx); err == nil && now.Status.State != task.AuthRequired {
			t.pass(task.Event{Task: now})
			return t.follow(ctx, nil)
		}
	}
	if t.mark.Answered = t.mark.State.Interrupted(); !t.mark.Answered {
		t.mark = taskMark{ContextID: t.mark.ContextID}
	}
	t.answeredAt = time.Now()

	call := t.outgoing(request, current.card)
	opened := t.open(ctx, call)
	sendPlainly := func() {
		call = t.outgoing(request, current.card)
		call.op = opSend
		opened = t.open(ctx, call)
	}
	if call.op == opStream && refusesStreaming(opened.err) {
		sendPlainly()
	}
	// a2a-go shows a question to polls a moment before it takes the answer.
	for _, wait := range []time.Duration{20 * time.Millisecond, 500 * time.Millisecond} {
		if t.mark.State != task.InputRequired || !refusesOperation(opened.err) || !t.stillAsksAfter(ctx, wait) {
			break
		}
		sendPlainly()
	}
	switch {
	case opened.err == nil:
		err = t.relay(ctx, opened, call)
	case t.mark.Answered && task.CodeOf(opened.err) == task.OutcomeUnknown:
		err = opened.err // The task will show whether the answer arrived.
	case t.mark.State == task.AuthRequired && refusesMessages(opened.err):
		// It waits for its credentials to come another way, and will go on by itself.
	default:
		return withUnknownRequirements(opened.err, current.card)
	}
	return t.follow(ctx, err)
}

// refusesStreaming reports that a card promised more than its agent can do. Nothing has run.
func refusesStreaming(err error) bool { return refusesDialect(err) || refusesOperation(err) }

// refusesOperation reports that the agent itself turned a call down unrun.
func refusesOperation(err error) bool {
	return task.CodeOf(err) == task.UnsupportedOperation && task.AsError(err).MCP == nil
}

// stillAsksAfter waits, and reports whether the task is then at the question being answered.
func (t *turn) stillAsksAfter(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
		return false
	}
	now, err := t.get(ctx)
	return err == nil && statusStamp(now.Status) == t.mark.Question
}

// refusesMessages reports the errors with which agents turn down any message to
// a task that is still at work, as opposed to finding fault with this one.
func refusesMessages(err error) bool {
	code := task.CodeOf(err)
	return (code == task.Internal || code == task.UnsupportedOperation) && task.AsError(err).MCP == nil
}

// streams reports whether to stream from an agent with this card.
func (c *Client) streams(card *agentcard.Card) bool {
	mode := c.options.Follow
	return mode == FollowStream || card.Streaming && mode != FollowPoll && mode != FollowBlock
}

// outgoing returns the call that carries a request. Its message names the skill
// that policy checked and no other, and a task only by the agent's own id.
func (t *turn) outgoing(request *task.Request, card *agentcard.Card) *wireCall {
	message := *request.Message
	message.Role = cmp.Or(message.Role, task.RoleUser)
	message.TaskID, message.ContextID = t.mark.TaskID, cmp.Or(t.mark.ContextID, message.ContextID)
	if request.Skill != "" {
		message.Metadata = rawjson.Set(message.Metadata, skillIDKey, rawjson.Quote(request.Skill))
	} else {
		message.Metadata = rawjson.Without(message.Metadata, skillIDKey)
	}
	if request.Arguments != nil {
		part := task.Part{Data: request.Arguments, MediaType: "application/json"}
		if skill := card.Skill(request.Skill); skill != nil && skill.Input != nil {
			part.MediaType = skill.Input.MediaType
		}
		message.Parts = []task.Part{part}
	}
	var host *task.Host
	if card.Server != nil {
		host = request.Host
	}
	call := &wireCall{
		op: opSend, message: &message, outputModes: request.AcceptedOutputModes,
		metadata: withHost(rawjson.Without(request.Metadata, skillIDKey), host),
		// Polls could not tell an undated question from the same one asked again.
		block: t.client.options.Follow == FollowBlock || t.mark.Answered && !t.mark.Dated,
	}
	if t.client.streams(card) {
		call.op = opStream
	}
	return call
}

// An opening is a call that has had its first reply, or has failed.
type opening struct {
	replies wireReplies
	first   wireReply
	err     error
	hangUp  context.CancelFunc
}

// open makes a call that can outlive ctx. It has to, twice over: to hear which
// task to cancel if the caller leaves before the agent has said, and to read a
// stream's end after the answer, so that the connection can be used again.
func (t *turn) open(ctx context.Context, call *wireCall) opening {
	if ctx.Err() != nil {
		return opening{err: ctx.Err()}
	}
	client, from, nameless := t.client, *t.call, t.mark.TaskID == ""
	callCtx, hangUp := context.WithCancel(budget.Carry(client.life, ctx))
	result := make(chan opening)
	started := client.background.Start(func() {
		opened := opening{hangUp: hangUp}
		opened.replies, opened.first, opened.err = client.begin(callCtx, &from, call)
		if opened.err != nil {
			hangUp()
		}
		select {
		case result <- opened:
		case <-ctx.Done():
			client.dismiss(opened, &from, nameless)
		}
	})
	if !started {
		hangUp()
		return opening{err: errClientClosed()}
	}
	select {
	case opened := <-result:
		if ctx.Err() == nil {
			return opened
		}
		if dismiss := func() { client.dismiss(opened, &from, nameless) }; !client.background.Start(dismiss) {
			dismiss()
		}
	case <-ctx.Done():
		// A blocking call names its task only at the end, so hanging up is all that can be said.
		if nameless && call.leaving.Load() && (call.op == opStream || !call.block) {
			grace := time.AfterFunc(namingGrace, hangUp)
			context.AfterFunc(callCtx, func() { grace.Stop() })
		} else {
			hangUp()
		}
	}
	return opening{err: ctx.Err()}
}

// dismiss ends a call that nobody waits for, and a task that nobody else can name.
func (c *Client) dismiss(opened opening, from *task.Call, nameless bool) {
	if opened.err != nil {
		return
	}
	if taskID, _ := opened.first.event.IDs(); nameless && !opened.first.event.State().Terminal() {
		c.cancelOrphan(from, taskID)
	}
	opened.hangUp()
	opened.replies.close()
}

// cancelOrphan cancels a task whose caller has gone, or has been told that it failed.
func (c *Client) cancelOrphan(from *task.Call, taskID string) {
	if taskID == "" {
		return
	}
	if _, err := c.askForTask(c.life, from, &wireCall{op: opCancel, taskID: taskID}); err != nil && task.CodeOf(err) != task.TaskNotCancelable {
		c.options.Logger.Warn("could not cancel an abandoned task", "agent", c.options.Name, "task", taskID, "error", err)
	}
}

// withUnknownRequirements adds to a refusal what may be its cause.
func withUnknownRequirements(err error, card *agentcard.Card) error {
	unknown := card.UnknownRequirements()
	if len(unknown) == 0 || isOutOfReach(err) {
		return err
	}
	failure := *task.AsError(err)
	failure.Message += fmt.Sprintf(" (its card requires %s, which the bridge does not speak)", strings.Join(unknown, " and "))
	return &failure
}
