package bus

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"time"
	"uuid"

	"mcp-a2a-bridge/task"
)

// cancelTimeout bounds an upstream's Cancel.
const cancelTimeout = 10 * time.Second

// A halt is a reason to stop a turn.
type halt struct {
	failure  *task.Error // nil for a plain cancel
	metadata jsontext.Value
	askers   []*reply // the Cancel calls that wait for the outcome
}

func notCancelable(id string, state task.State) error {
	return task.Errorf(task.TaskNotCancelable, "task %s is already %s", id, state)
}

// Cancel stops a task, and returns it as it then stands.
func (b *Bus) Cancel(ctx context.Context, ref *task.Ref) (*task.Task, error) {
	at, err := b.locate(ctx, &ref.Call, ref.ID)
	if err != nil {
		return nil, err
	}
	if state := at.shelf.state; state.Terminal() {
		return nil, notCancelable(ref.ID, state)
	}
	q := &request{op: opCancel, Call: ref.Call, Metadata: ref.Metadata, taskID: ref.ID}
	err = errUndelivered
	if r := b.catalog.current.Load().routes[at.shelf.upstream]; r != nil {
		var c *call
		if c, _, err = b.reach(ctx, r, b.ownerOf(at), q); err == nil {
			c.close(0)
		}
	} else if owner := b.ownerOf(at); owner != 0 {
		_, err = b.askNode(ctx, owner, q)
	}
	if code := task.CodeOf(err); errors.Is(err, errUndelivered) || errors.Is(err, errLost) || code == task.Unavailable || code == task.OutcomeUnknown {
		// No worker can be reached. If one still runs the task, this fences it.
		err = b.cancelStored(ctx, q, nil)
	}
	if err != nil {
		return nil, task.AsError(err)
	}
	return b.Get(ctx, ref)
}

func (b *Bus) cancelQuietly(ref *task.Ref) {
	if _, err := b.Cancel(b.life, ref); err != nil {
		b.logger.Debug("could not cancel a task", "task", ref.ID, "error", err)
	}
}

// serveCancel trusts the front to have checked whose the task is.
func (b *Bus) serveCancel(rep *reply, q *request) error {
	id, err := uuid.Parse(q.taskID)
	if err != nil {
		return notFound(q.taskID)
	}
	for {
		if r := b.runOf(id); r != nil && r.locked(func() { r.interrupt(&halt{metadata: q.Metadata, askers: []*reply{rep}}) }) {
			return nil
		}
		var owner nodeID
		err := b.cancelStored(b.life, q, func(l *taskLog) bool {
			owner = l.head.Owner
			return !l.head.State.AtRest() && (owner != b.self && b.members.lives(owner) || b.runOf(id) != nil)
		})
		switch {
		case !errors.Is(err, errRunning):
			if err == nil {
				rep.stored(q.taskID)
			}
			return err
		case owner != b.self:
			rep.moved(owner)
			return nil
		}
	}
}

var errRunning = errors.New("a worker is running the task")

// cancelStored cancels a task that no run has, unless running says that one does.
func (b *Bus) cancelStored(ctx context.Context, q *request, running func(*taskLog) bool) error {
	for {
		l, err := b.load(ctx, &q.Call, q.taskID)
		switch {
		case err != nil:
			return err
		case l.head.State.Terminal():
			return notCancelable(q.taskID, l.head.State)
		case running != nil && running(l):
			return errRunning
		}
		if err := b.endStored(ctx, l, task.Status{State: task.Canceled}, q.Metadata, true); !errors.Is(err, errFenced) {
			return err
		}
	}
}

// endStored gives a task that no run has its last status, and tells its
// upstream if this bridge works for that. A cancel that somebody asked for goes
// upstream first, since the upstream may refuse it or know better.
func (b *Bus) endStored(ctx context.Context, l *taskLog, status task.Status, metadata jsontext.Value, asked bool) error {
	w, ref := b.catalog.ownWorker(l.head.Upstream), l.ref()
	ref.Metadata = metadata
	tell := w != nil && l.checkpoint != nil
	if tell && asked {
		outcome, err := w.cancel(ref)
		if err != nil {
			return err
		}
		if outcome != nil {
			status = outcome.Status
			for i := range outcome.Artifacts {
				if update, changed := changeOf(l.task.Artifacts, i, &outcome.Artifacts[i]); changed {
					update.TaskID, update.ContextID = l.task.ID, l.task.ContextID
					l.apply(task.Event{Artifact: &update})
				}
			}
		}
	}
	l.setStatus(status, nil)
	l.head.Deadline = 0
	err := l.commit(ctx, b.store)
	if err == nil && tell && !asked {
		_, _ = w.cancel(ref) // The task is over here, whatever the upstream says.
	}
	return err
}

// cancel cancels a task upstream. It returns the task if the upstream says how
// it ended, and an error only if the upstream refuses.
func (w *Worker) cancel(ref *task.Ref) (*task.Task, error) {
	ctx, cancel := context.WithTimeout(w.bus.life, cancelTimeout)
	defer cancel()
	outcome, err := w.upstream.Agent.Cancel(ctx, ref)
	switch {
	case task.CodeOf(err) == task.TaskNotCancelable:
		return nil, err
	case err != nil:
		w.bus.logger.Warn("a cancel did not reach its upstream", "upstream", w.upstream.Name, "task", ref.ID, "error", err)
	case outcome != nil && outcome.Status.State.Terminal():
		return outcome, nil
	}
	return nil, nil
}

// interrupt starts to stop the turn. The upstream is cancelled once its stream
// has ended, so that a checkpoint which was on its way is not missed.
func (r *run) interrupt(h *halt) {
	if r.halt != nil {
		r.halt.askers = append(r.halt.askers, h.askers...)
		return
	}
	r.halt = h
	r.stop(task.ErrCallerCanceled)
}

// cancelUpstream finishes what interrupt began, once the call upstream has
// ended. It reports whether the upstream refused, and the task goes on.
func (r *run) cancelUpstream(h *halt) (again bool) {
	var ref *task.Ref
	var outcome *task.Task
	var refusal error
	if r.locked(func() { ref = r.log.ref() }) && ref.Checkpoint != nil {
		ref.Metadata = h.metadata
		outcome, refusal = r.worker.cancel(ref)
	}
	r.locked(func() {
		switch {
		case h.failure != nil:
			r.fail(h.failure)
		case refusal != nil && r.log.kept() && time.Now().UnixNano() < r.log.head.Deadline:
			for _, rep := range h.askers {
				rep.fail(refusal)
			}
			r.halt, again = nil, true
			r.followNext()
		case outcome != nil:
			r.absorb(outcome, false)
		default:
			r.settle(task.Status{State: task.Canceled}, nil, false)
		}
	})
	return again
}

// handOver leaves a kept task that has a checkpoint for the next worker. If it
// must, it stops any other, and reports so.
func (r *run) handOver(must bool) (stopped bool) {
	r.locked(func() {
		l := &r.log
		switch {
		case r.halt != nil:
		case l.kept() && l.checkpoint != nil && (r.heard || r.request == nil || must):
			if l.head.Owner = 0; r.commit() {
				r.leave()
			}
		case must:
			r.interrupt(&halt{failure: outcomeUnknown(l.head.Upstream)})
			stopped = true
		}
	})
	return stopped
}
