package bus

import (
	"context"
	"errors"
	"time"

	"mcp-a2a-bridge/task"
)

// serve answers one request from a front.
func (b *Bus) serve(rep *reply, f frame) {
	body, err := b.link.unpack(b.life, f, framePullRequest)
	if err != nil {
		rep.fail(task.Errorf(task.Unavailable, "the request did not cross the bus whole (%v); nothing ran, so try again", err))
		return
	}
	q, err := readRequest(body)
	if err == nil {
		err = b.route(rep, q)
	}
	if errors.Is(err, errRetired) {
		rep.moved(0)
	} else if err != nil {
		rep.fail(err)
	}
}

func (b *Bus) route(rep *reply, q *request) error {
	switch q.op {
	case opFlush:
		if err := b.journal.flush(b.life); err != nil {
			return err
		}
		rep.result(marshal(b.journal.written.Load()))
		return nil
	case opCard:
		w := b.catalog.ownWorker(q.Upstream)
		if w == nil {
			return task.Errorf(task.UnknownUpstream, "%q has been removed", q.Upstream)
		}
		rep.result(w.health.Load().cardJSON)
		return nil
	case opCancel:
		return b.serveCancel(rep, q)
	}
	w := b.workerFor(q.Upstream)
	switch {
	case w == nil:
		return errRetired
	case q.op == opSend:
		return w.serveSend(rep, q)
	case q.op == opQuery:
		return w.serveQuery(rep, q)
	case q.op == opWatch:
		w.serveWatch(rep, q)
		return nil
	}
	return task.Errorf(task.UnsupportedOperation, "this bridge has no operation %q; upgrade it", q.op)
}

func (w *Worker) serveQuery(rep *reply, q *request) error {
	if err := w.enter(rep); err != nil {
		return err
	}
	bounded, stop := context.WithTimeout(w.life, w.upstream.Timeout)
	defer stop()
	result, err := func() ([]byte, error) {
		defer w.leave()
		if err := w.awaitUp(rep); err != nil {
			return nil, err
		}
		ctx, _ := rep.context(bounded) // It ends with bounded, once the result has crossed.
		return w.upstream.Agent.Query(ctx, &task.Query{Call: q.Call, Method: q.method, Params: q.params})
	}()
	if err != nil {
		return err
	}
	if rep.result(result); len(result) > largeResult {
		rep.awaitTaken()
	}
	return nil
}

// serveSend runs a turn, or joins the run that its message has already had.
func (w *Worker) serveSend(rep *reply, q *request) error {
	b := w.bus
	var key claimKey
	if mayBeResent(&q.Request, w.upstream.Kind) {
		if err := b.learnClaims(q); err != nil {
			return err
		}
		if key = claimKeyOf(&q.Request); b.joinEarlier(rep, q, key) {
			return nil
		}
	}
	if err := w.enter(rep); err != nil {
		return err
	}
	for {
		r, err := w.startRun(rep, q, key)
		if r != nil {
			r.drive()
			return nil
		}
		if err != nil && key != (claimKey{}) && b.joinEarlier(rep, q, key) {
			err = nil // Its twin got in first, just now.
		} else if errors.Is(err, errClaimed) {
			continue // And did not run.
		}
		w.leave()
		if earlier, ok := errors.AsType[*claimedElsewhere](err); ok {
			b.joinStored(rep, q, earlier.claim)
			return nil
		}
		return err
	}
}

// admit refuses a new task that there may be no room for. Only a task that
// will be stored is refused for a full store.
func (b *Bus) admit(s scope, maxWaiting int, stored bool) error {
	x, o := b.index, &b.options
	x.mu.Lock()
	forUpstream, ofCaller, unfinished := x.waitingFor[s.upstream], x.waitingOf[s.caller], x.unfinishedBytes
	x.mu.Unlock()
	const retryAfter = 10 * time.Second
	switch failure := b.journal.failure.Load(); {
	case ofCaller > 0 && ofCaller >= o.maxWaitingOf(s.caller):
		return overloaded(retryAfter, "%d of your tasks wait for an answer, which is the limit; answer or cancel some", ofCaller)
	case forUpstream >= maxWaiting:
		return overloaded(retryAfter, "%d tasks of %s %q wait for an answer, which is its limit; try again later", forUpstream, s.kind, s.upstream)
	case !stored:
	case unfinished >= b.store.room.Load():
		return overloaded(retryAfter, "the task store is full of unfinished tasks; finish or cancel some, or raise its size")
	case b.store.diskFull.Load():
		return errDiskFull
	case failure != nil:
		return *failure
	}
	return nil
}
