package bus

import (
	"context"
	"errors"
	"iter"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// Send runs one turn on one of the upstream's workers.
func (b *Bus) Send(ctx context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		if err := b.send(ctx, request, yield); err != nil {
			yield(task.Event{}, task.AsError(err))
		}
	}
}

// A turn is the front's side of one Send.
type turn struct {
	bus   *Bus
	q     request
	yield func(task.Event, error) bool

	storedID string // the task's id, once the caller has been told that it is kept
	hasTask  bool   // the caller has had the whole task
}

func (b *Bus) send(ctx context.Context, r *task.Request, yield func(task.Event, error) bool) error {
	if r.Message == nil {
		return &task.Error{Code: task.InvalidParams, Field: "message", Message: "there is no message to send"}
	}
	if r.Push != nil && b.options.Push == nil {
		return errNoPush
	}
	t := &turn{bus: b, q: request{op: opSend, Request: *r}, yield: yield}
	q := &t.q
	if q.Ask != nil {
		if asked, err := t.ask(ctx); asked || err != nil {
			return err
		}
	}
	var prefer nodeID
	if q.Message.TaskID != "" {
		at, err := b.locateForTurn(ctx, &q.Request)
		if err != nil {
			return err
		}
		if prefer = b.ownerOf(at); at.shelf.upstream != "" {
			q.Upstream = at.shelf.upstream
		}
	}
	route, err := b.routeTo(ctx, q.Upstream)
	if err != nil {
		return err
	}
	if prefer == 0 && mayBeResent(&q.Request, route.Kind) {
		// A resent message goes where the first went, whose claim is known there at once.
		prefer = route.pick(q.Message.ID)
	}
	c, first, err := b.reach(ctx, route, prefer, q)
	if err != nil {
		return err
	}
	id, err := t.relay(ctx, c, first)
	if id != "" {
		err = t.resume(ctx, id)
	}
	return callError(err, route.Name)
}

// relay yields what the worker sends. It returns the task's id if the rest of
// the turn has to be read from the store.
func (t *turn) relay(ctx context.Context, c *call, next item) (id string, err error) {
	defer func() { c.close(howLeft(ctx, t.storedID != "")) }()
	for ; err == nil; next, err = c.nextOrError(ctx) {
		if next.kind == itemStored {
			return rawjson.Text(next.value).String(), nil
		}
		e := readEvent(next.value, t.q.Message)
		if e.More = next.more; e.Kept && t.storedID == "" {
			t.storedID, _ = e.IDs()
		}
		t.hasTask = t.hasTask || e.Task != nil
		if !t.yield(e, nil) || e.State().AtRest() {
			return "", nil
		}
	}
	if errors.Is(err, errLost) {
		return t.storedID, err
	}
	return "", err
}

// resume finishes a turn from the store, which any worker may be writing.
func (t *turn) resume(ctx context.Context, id string) error {
	b, q := t.bus, &t.q
	defer func() {
		if howLeft(ctx, true) == hangUpCancels {
			b.crew.Start(func() { b.cancelQuietly(&task.Ref{Call: q.Call, ID: id}) })
		}
	}()
	l, err := b.load(ctx, &q.Call, id)
	if err != nil {
		return err
	}
	reading := true
	tell := func(e task.Event) bool {
		reading = t.yield(e, nil)
		return reading
	}
	// The wait for KeepAfter is not made again: the task is kept already.
	if !l.head.State.AtRest() && (q.Stream || !t.hasTask && (q.KeepNow || q.KeepAfter > 0)) && !tell(l.snapshot()) {
		return nil
	}
	told := false
	err = b.follow(ctx, l, task.State.AtRest, func(e task.Event) bool {
		if told = q.Stream; q.Stream || q.Progress && e.Status != nil && !e.State().AtRest() {
			return tell(e)
		}
		return true
	})
	if err == nil && reading && !told {
		tell(l.whole())
	}
	return err
}

// locateForTurn finds the task that a message continues. One that was begun on
// the merged card can be continued on any server.
func (b *Bus) locateForTurn(ctx context.Context, q *task.Request) (place, error) {
	at, err := b.locate(ctx, &task.Call{Caller: q.Caller}, q.Message.TaskID)
	if err == nil && !at.shelf.visibleTo(&q.Call) {
		if r := b.catalog.current.Load().routes[q.Upstream]; at.shelf.upstream != "" || r == nil || r.Kind != at.shelf.kind {
			err = notFound(q.Message.TaskID)
		}
	}
	return at, err
}

// loadWaiting loads the task that a message continues, if it can be continued.
func (b *Bus) loadWaiting(ctx context.Context, q *task.Request) (*taskLog, error) {
	at, err := b.locateForTurn(ctx, q)
	if err != nil {
		return nil, err
	}
	m := q.Message
	l, err := b.store.load(ctx, at)
	switch {
	case err != nil:
		return nil, readError(err, m.TaskID)
	case m.ContextID != "" && m.ContextID != l.task.ContextID:
		return nil, &task.Error{Code: task.InvalidParams, Field: "contextId", Message: "contextId is not that of task " + m.TaskID + "; leave it out, or give the task's own"}
	case l.head.State.Terminal():
		return nil, task.Errorf(task.UnsupportedOperation, "task %s is %s and takes no more messages; send one without a task id to start another", m.TaskID, l.head.State)
	case !l.head.State.Interrupted():
		return nil, notWaiting(m.TaskID)
	case q.Answers != "" && q.Answers != l.task.Status.Fingerprint():
		return nil, task.Errorf(task.UnsupportedOperation, "task %s has moved on to another question; read that one before answering", m.TaskID)
	}
	return l, nil
}

func notWaiting(id string) error {
	return task.Errorf(task.UnsupportedOperation, "task %s is working and waits for no answer; its question may have been answered already", id)
}

// ask leaves a task waiting at the request's own question, with no worker. It
// reports false for a task that has its tool, whose answer goes upstream.
func (t *turn) ask(ctx context.Context) (asked bool, err error) {
	b, q, l := t.bus, &t.q.Request, new(taskLog)
	if q.Message.TaskID != "" {
		if l, err = b.loadWaiting(ctx, q); err != nil || !l.head.Unstarted {
			return false, err
		}
	} else {
		kind := kindOfMerged(q.Upstream)
		if kind == "" {
			r, err := b.routeTo(ctx, q.Upstream)
			if err != nil {
				return false, err
			}
			kind = r.Kind
		}
		l.begin(&q.Call, kind, q.Message.ContextID)
		l.nameContext()
		l.head.Unstarted, l.task.Record.Skill = true, ""
		if err := b.admit(l.head.scope(), b.options.MaxWaiting, true); err != nil {
			return false, err
		}
	}
	if q.Push != nil {
		if _, err := b.pushes.set(ctx, l.head.ID, l.head.seq, q.Push); err != nil {
			return false, err
		}
	}
	l.say(q.Message)
	l.setStatus(task.Status{State: task.InputRequired, Message: q.Ask}, nil)
	l.head.Deadline = time.Now().Add(b.options.AnswerDeadline).UnixNano()
	if err := l.commit(ctx, b.store); errors.Is(err, errFenced) {
		return false, notWaiting(l.task.ID)
	} else if err != nil {
		return false, err
	}
	t.yield(l.whole(), nil)
	return true, nil
}
