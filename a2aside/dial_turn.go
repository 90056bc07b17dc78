package a2aside

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"strconv"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A turn takes one task from a message, or a checkpoint, to its next rest.
// Only the task's state ends it: a stream's end, or its staying open, says nothing.
type turn struct {
	client *Client
	call   *task.Call
	yield  func(task.Event, error) bool

	mark       taskMark // as it stands
	given      taskMark // as last yielded
	answeredAt time.Time
	named      bool // the agent has said, in this turn, which task this is
	shown      shownTask
	aside      *task.Message // the last message that came outside any status
	received   int64         // bytes since the last whole task
	over       bool          // the task is at rest, or the caller has stopped listening
}

// A taskMark is a checkpoint: the agent's ids and, while the task waits for an
// answer, enough to know that question again.
type taskMark struct {
	TaskID, ContextID string
	State             task.State // set only while interrupted
	Question          string     // its statusStamp
	Dated             bool       // the question has a timestamp
	Answered          bool       // the agent may show it still, but it is not being asked
}

// CheckpointOf returns the checkpoint by which a [Client] takes up a task that
// is known only by the agent's id for it.
func CheckpointOf(taskID string) jsontext.Value { return (&taskMark{TaskID: taskID}).checkpoint() }

func readTaskMark(checkpoint jsontext.Value) taskMark {
	var m taskMark
	r := rawjson.NewReader(checkpoint)
	for name := range r.Object() {
		switch name {
		case "taskId":
			m.TaskID = r.Str()
		case "contextId":
			m.ContextID = r.Str()
		case "state":
			m.State = task.State(r.Str())
		case "question":
			m.Question = r.Str()
		case "dated":
			m.Dated = r.Bool()
		case "answered":
			m.Answered = r.Bool()
		}
	}
	return m
}

func (m *taskMark) checkpoint() jsontext.Value {
	w := rawjson.Writer{Bytes: make([]byte, 0, 128)}
	w.BeginObject()
	w.OptStr("taskId", m.TaskID)
	w.OptStr("contextId", m.ContextID)
	w.OptStr("state", string(m.State))
	w.OptStr("question", m.Question)
	w.OptBool("dated", m.Dated)
	w.OptBool("answered", m.Answered)
	w.EndObject()
	return w.Bytes
}

// statusStamp tells one status of a task from another, as far as the agent lets it.
func statusStamp(s task.Status) string {
	stamp := string(s.State)
	if !s.Timestamp.IsZero() {
		stamp += " " + strconv.FormatInt(s.Timestamp.UnixMicro(), 10)
	}
	if s.Message != nil {
		stamp += " " + cmp.Or(s.Message.ID, strconv.Itoa(len(s.Message.Text())))
	}
	return stamp
}

// finish gives the caller the turn's error, if it has one.
func (t *turn) finish(ctx context.Context, err error) {
	if err == nil || t.over {
		return
	}
	if code := task.CodeOf(err); ctx.Err() == nil && (code == task.TooLarge || code == task.InvalidAgentResponse) && t.named {
		client, from, taskID := t.client, *t.call, t.mark.TaskID
		client.background.Start(func() { client.cancelOrphan(&from, taskID) })
	}
	t.yield(task.Event{}, t.client.failure(ctx, err))
}

// relay passes on a call's replies until they end or the turn is over.
func (t *turn) relay(ctx context.Context, opened opening, call *wireCall) error {
	reply := opened.first
	if call.block && (call.op == opSend || reply.last) {
		t.mark.Answered = false // This reply comes after the work, so its question is a new one.
	}
	if !reply.last {
		defer context.AfterFunc(ctx, opened.hangUp)()
	}
	// A subscription that does not start with the whole task has skipped some of it.
	skipped := call.op == opSubscribe && reply.event.Task == nil
	var old task.Status // of the last reply, if that showed the answered question
	var err error
	for err == nil {
		if old = (task.Status{}); t.isAnswered(reply.event) {
			old = reply.event.Task.Status
		}
		if skipped && reply.event.State().AtRest() {
			if whole, err := t.get(ctx); err == nil && whole.Status.State.AtRest() {
				reply.event = task.Event{Task: whole}
			}
		}
		if err = t.count(&reply); err == nil {
			t.pass(reply.event)
		}
		if err != nil || t.over || reply.last {
			break
		}
		reply, err = opened.replies.next()
	}
	t.release(opened, err == nil && !reply.last && t.shown.status.State.AtRest())
	if !errors.Is(err, io.EOF) {
		return err
	}
	if old.State != "" && !t.mark.Dated && call.op == opStream {
		t.pass(t.update(old)) // The agent has done with our message, and this is its last word.
	}
	return nil
}

// release ends a call. One whose end is about to come is read to that end in
// the background, or its connection could not be used again.
func (t *turn) release(opened opening, ending bool) {
	hangUp := func() {
		opened.hangUp()
		opened.replies.close()
	}
	drain := func() {
		defer hangUp()
		defer time.AfterFunc(lingerTimeout, opened.hangUp).Stop()
		for err := error(nil); err == nil; {
			_, err = opened.replies.next()
		}
	}
	if !ending || !t.client.background.Start(drain) {
		hangUp()
	}
}

// count holds a stream as a whole to the limit on one reply.
func (t *turn) count(reply *wireReply) error {
	if whole := reply.event.Task; whole != nil && len(whole.Artifacts) > 0 {
		t.received = 0 // It replaces what came before.
	}
	if t.received += int64(reply.size); t.received > t.client.options.MaxReplyBytes {
		return unreadableReply(jsonrpc.TooLarge(t.client.options.MaxReplyBytes))
	}
	return nil
}

// isAnswered reports whether e is the task as it stood before our answer. Only
// a whole task can be: an update is news.
func (t *turn) isAnswered(e task.Event) bool {
	return t.mark.Answered && e.Task != nil && statusStamp(e.Task.Status) == t.mark.Question &&
		time.Since(t.answeredAt) < t.client.options.Patience
}

// pass yields an event that was just read, mended in place, with a checkpoint if that has changed.
func (t *turn) pass(e task.Event) {
	if e.Blank() {
		return
	}
	taskID, contextID := e.IDs()
	switch {
	case e.Message != nil && t.named:
		// Once there is a task, a message is something said on the way.
		t.aside = e.Message
		e = t.update(task.Status{State: task.Working, Message: e.Message})
	case !t.named && taskID != "":
		t.named, t.mark.TaskID, t.mark.ContextID = true, taskID, cmp.Or(contextID, t.mark.ContextID)
	case e.Artifact == nil && taskID != "" && taskID != t.mark.TaskID:
		return // The state of a task that the agent gave to another.
	}
	takeMadeTask(&e)
	switch {
	case t.isAnswered(e):
		e.Task.Status = task.Status{State: task.Working}
	case e.Task != nil:
		t.note(&e.Task.Status)
	case e.Status != nil:
		t.note(&e.Status.Status)
	}
	if t.shown.update(e); t.mark != t.given && t.mark.TaskID != "" && !e.State().Terminal() {
		e.Checkpoint, t.given = t.mark.checkpoint(), t.mark
	}
	t.over = !t.yield(e, nil) || e.State().AtRest()
}

func (t *turn) update(status task.Status) task.Event {
	return task.Event{Status: &task.StatusUpdate{TaskID: t.mark.TaskID, ContextID: t.mark.ContextID, Status: status}}
}

// note keeps the mark up with a status that is news.
func (t *turn) note(s *task.Status) {
	s.State = cmp.Or(s.State, task.Working)
	t.mark = taskMark{TaskID: t.mark.TaskID, ContextID: t.mark.ContextID}
	if s.State.Interrupted() {
		t.mark.State, t.mark.Question, t.mark.Dated = s.State, statusStamp(*s), !s.Timestamp.IsZero()
	}
	if s.State.AtRest() && s.Message == nil {
		s.Message = t.aside
	}
}
