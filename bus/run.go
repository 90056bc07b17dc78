package bus

import (
	"context"
	"errors"
	"iter"
	"runtime/debug"
	"slices"
	"sync"
	"time"
	"uuid"

	"github.com/cenkalti/backoff/v7"

	"mcp-a2a-bridge/task"
)

// A run is one turn of a task, at the worker that owns it. It lasts until the
// task is at rest, so a task that waits for an answer is only in the store.
type run struct {
	bus     *Bus
	worker  *Worker
	request *task.Request // nil once the upstream is followed rather than sent to

	mu   sync.Mutex // guards all below, and is held while the task is written
	log  taskLog
	ctx  context.Context // of the call upstream
	stop context.CancelCauseFunc
	over bool

	callers []*caller
	knownTo int // how many callers have been given the task's id

	before      *taskLog // on a later turn, the task as it waited
	claimed     bool
	claimSynced bool
	unkeepable  bool // the store has refused the task
	pushed      bool // a push config came with the message

	heard    bool               // the upstream has sent an event
	question *task.StatusUpdate // held until the upstream ends the turn
	halt     *halt              // why the turn is being stopped

	deadline, writeTimer, orphanTimer *time.Timer
}

func (w *Worker) newRun() *run {
	r := &run{bus: w.bus, worker: w}
	// With no parent to join and leave, a context costs little. Close ends each one.
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	return r
}

// register makes r the task's one run on this bridge. r must be locked.
func (b *Bus) register(r *run) error {
	for id := r.log.head.ID; ; {
		b.mu.Lock()
		other, closed := b.runs[id], b.life.Err() != nil
		if other == nil && !closed {
			b.runs[id] = r
		}
		b.mu.Unlock()
		switch {
		case closed:
			return errClosed
		case other == nil:
			return nil
		case other.locked(func() {}):
			return notWaiting(r.log.task.ID)
		}
	}
}

func (b *Bus) runOf(id uuid.UUID) *run {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.runs[id]
}

// runsOf returns a worker's runs; for nil, all.
func (b *Bus) runsOf(w *Worker) (runs []*run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.runs {
		if w == nil || r.worker == w {
			runs = append(runs, r)
		}
	}
	return runs
}

// locked calls do under the lock, and reports true, unless the run is over.
func (r *run) locked(do func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over {
		return false
	}
	do()
	return true
}

// arm sets the turn's deadline.
func (r *run) arm() {
	r.deadline = time.AfterFunc(time.Until(time.Unix(0, r.log.head.Deadline)), func() {
		r.locked(func() { r.interrupt(&halt{failure: timedOut(r.log.head.scope())}) })
	})
}

func timedOut(s scope) *task.Error {
	return task.Errorf(task.Timeout, "%s %q did not finish before the deadline, and the call was cancelled; raise its timeout if it needs longer", s.kind, s.upstream)
}

// discard takes the run off the bridge, with no word to its callers.
func (r *run) discard() {
	r.over = true
	stopTimer(r.deadline)
	stopTimer(r.writeTimer)
	stopTimer(r.orphanTimer)
	for _, c := range r.callers {
		stopTimer(c.timer)
	}
	r.bus.mu.Lock()
	delete(r.bus.runs, r.log.head.ID)
	r.bus.mu.Unlock()
}

// end ends the run, and has last give each caller its last item. The call's
// place is free before that, since the caller may come straight back.
func (r *run) end(last func(*caller)) {
	r.discard()
	r.worker.release(1, 0)
	for _, c := range r.callers {
		last(c)
	}
	if r.halt != nil {
		for _, rep := range r.halt.askers {
			rep.stored(r.log.task.ID)
		}
	}
}

// leave ends the run without ending the task, which is for the store to tell.
func (r *run) leave() {
	r.stop(errLeft)
	r.end(func(c *caller) {
		if r.log.kept() {
			c.reply.stored(r.log.task.ID)
		} else {
			c.reply.fail(outcomeUnknown(r.log.head.Upstream))
		}
	})
}

var errLeft = errors.New("the task is left to another worker")

// abandon is called as the bus closes.
func (r *run) abandon() { r.locked(r.leave) }

// drive calls the upstream until the run is over.
func (r *run) drive() {
	defer r.worker.release(0, 1)
	agent := r.worker.upstream.Agent
	var retry *backoff.ExponentialBackOff
	for {
		r.mu.Lock()
		ctx, stop, request := r.ctx, r.stop, r.request
		var ref *task.Ref
		if request == nil {
			ref = r.log.ref()
		}
		r.mu.Unlock()
		err := r.consume(func() iter.Seq2[task.Event, error] {
			if request != nil {
				return agent.Send(ctx, request)
			}
			return agent.Follow(ctx, ref)
		})
		stop(nil)
		if !r.conclude(err) {
			return
		}
		if retry == nil {
			retry = r.bus.options.Timers.backoff()
		}
		r.mu.Lock()
		ctx = r.ctx
		r.mu.Unlock()
		pause(ctx, retry.NextBackOff(), nil)
	}
}

// ref names the task to its upstream.
func (l *taskLog) ref() *task.Ref {
	return &task.Ref{Call: l.call, ID: l.task.ID, Checkpoint: l.checkpoint}
}

func (r *run) consume(events func() iter.Seq2[task.Event, error]) (err error) {
	defer func() {
		// One upstream's odd answer must not end every other's calls.
		if cause := recover(); cause != nil {
			r.bus.logger.Error("panic in a call", "upstream", r.worker.upstream.Name, "panic", cause, "stack", string(debug.Stack()))
			err = task.Errorf(task.Internal, "the bridge failed while calling %q; its log has the details", r.worker.upstream.Name)
		}
	}()
	for e, err := range events() {
		if err != nil {
			return err
		}
		var taking []*caller
		r.locked(func() {
			if r.observe(e); r.over && r.log.task.Size() > largeResult {
				taking = slices.Clone(r.callers)
			}
		})
		for _, c := range taking {
			c.reply.awaitTaken()
		}
	}
	return nil
}

// conclude acts on the end of the upstream's stream. It reports whether the
// task goes on, and has to be followed.
func (r *run) conclude(err error) (again bool) {
	var halted *halt
	r.locked(func() {
		switch code := task.CodeOf(err); {
		case r.halt != nil:
			halted = r.halt
		case r.question != nil:
			r.settle(r.question.Status, r.question.Metadata, false)
		case err == nil:
			r.fail(task.Errorf(task.InvalidAgentResponse, "%s %q ended its answer before the task was done", r.log.head.Kind, r.log.head.Upstream))
		case r.request == nil && (code == task.Unavailable || code == task.Overloaded):
			again = true
			r.followNext()
		default:
			r.fail(task.AsError(err))
		}
	})
	if halted != nil {
		return r.cancelUpstream(halted)
	}
	return again
}

func (r *run) followNext() {
	r.request = nil
	r.ctx, r.stop = context.WithCancelCause(context.Background())
}

// didNotRun reports whether an error says that the upstream refused the message.
func didNotRun(code task.Code) bool {
	switch code {
	case task.Unavailable, task.Overloaded, task.InvalidParams, task.InvalidRequest, task.MethodNotFound,
		task.Forbidden, task.Unauthenticated, task.UnknownSkill, task.UnsupportedOperation,
		task.ContentTypeNotSupported, task.ExtensionRequired, task.VersionNotSupported:
		return true
	}
	return false
}

// fail ends the turn with a protocol failure.
func (r *run) fail(failure *task.Error) {
	l := &r.log
	refused := !r.heard && r.request != nil && didNotRun(failure.Code)
	switch {
	case refused && r.before != nil:
		r.unstake()
		r.restore()
		if !r.commit() {
			return
		}
	case l.kept():
		r.settle(task.FailedStatus(failure), nil, false)
		return
	case refused:
		r.unstake()
	case r.claimed:
		// The call may have run, so a resent message has to find it.
		l.setStatus(task.FailedStatus(failure), nil)
		r.bus.journal.addFinished(l)
	}
	r.end(func(c *caller) { c.reply.fail(failure) })
}

// restore puts the task back as it was before an answer that did not run.
func (r *run) restore() {
	l, before := &r.log, r.before
	l.applyStatus(before.task.Status, nil)
	l.head.State, l.head.Changed = before.head.State, before.head.Changed
	l.task.History, l.task.Record, l.call = before.task.History, before.task.Record, before.call
	l.head.Upstream, l.head.Unstarted = before.head.Upstream, before.head.Unstarted
	l.head.Owner, l.head.Deadline = before.head.Owner, before.head.Deadline
	l.rewrite = true
}
