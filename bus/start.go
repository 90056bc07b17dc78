package bus

import (
	"errors"
	"strings"
	"time"

	"mcp-a2a-bridge/task"
)

// startRun does all that comes before a message goes upstream. It returns
// neither a run nor an error if the caller has left.
func (w *Worker) startRun(rep *reply, q *request, key claimKey) (_ *run, err error) {
	if err := w.awaitUp(rep); err != nil {
		return nil, err
	}
	references, err := w.agentReferences(q)
	if err != nil {
		return nil, err
	}
	r := w.newRun()
	if q.Message.TaskID != "" {
		err = r.loadLaterTurn(q)
	} else {
		err = r.beginTask(q)
	}
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := w.bus.register(r); err != nil {
		return nil, err
	}
	c := r.attach(rep, q)
	if c != nil && key != (claimKey{}) {
		err = r.stake(key)
	}
	if c != nil && err == nil {
		err = r.open(c, q, references)
	}
	if c == nil || err != nil {
		r.unstake()
		r.discard()
		return nil, err
	}
	return r, nil
}

func (r *run) beginTask(q *request) error {
	b, l, u := r.bus, &r.log, &r.worker.upstream
	l.begin(&q.Call, u.Kind, q.Message.ContextID)
	stored := q.Stream || q.KeepNow || q.KeepFinished || q.KeepAfter > 0 || q.Push != nil
	if err := b.admit(l.head.scope(), u.MaxWaiting, stored); err != nil {
		return err
	}
	if u.Kind == task.KindServer {
		l.nameContext()
	} else if l.task.Status.State, l.head.State = task.Submitted, task.Submitted; strings.HasPrefix(l.task.ContextID, standInPrefix) {
		l.agentContext = b.agentContextOf(&q.Call, l.task.ContextID)
	}
	return nil
}

func (r *run) loadLaterTurn(q *request) error {
	l, err := r.bus.loadWaiting(r.bus.life, &q.Request)
	if err != nil {
		return err
	}
	r.log, r.knownTo = *l, 1
	r.before = l
	l.task = *l.task.Snapshot()
	if l.head.Unstarted {
		r.log.head.Unstarted = false
		r.log.assign(&q.Call)
		return nil
	}
	if q.Skill == "" {
		q.Skill = l.task.Record.Skill
	}
	q.Checkpoint, q.Pending = l.checkpoint, l.task.Status
	if q.Caller.Name == l.head.Caller {
		r.log.call, r.log.restate = q.Call, true
	}
	return nil
}

// open stores what must be stored first, and makes the request for the upstream.
func (r *run) open(c *caller, q *request, references []string) error {
	b, l, w := r.bus, &r.log, r.worker
	if q.Push != nil {
		if _, err := b.pushes.set(b.life, l.head.ID, l.head.seq, q.Push); err != nil {
			return err
		}
		r.pushed = true
	}
	c.sent = l.say(q.Message)
	l.head.Owner, l.head.Deadline = b.self, time.Now().Add(w.upstream.Timeout).UnixNano()
	switch {
	case r.before != nil:
		// Of two answers at once, only one gets past this.
		l.setStatus(task.Status{State: task.Working}, nil)
		if err := l.commit(b.life, b.store); errors.Is(err, errFenced) {
			return notWaiting(l.task.ID)
		} else if err != nil {
			return err
		}
	case w.upstream.Kind == task.KindServer && (c.wantsTaskNow() || r.pushed):
		if err := l.commit(b.life, b.store); err != nil {
			return err
		}
		if c.wantsTaskNow() {
			r.tellWhole(c)
		}
	}
	r.armCaller(c)
	if r.pushed && !l.kept() {
		time.AfterFunc(b.options.Timers.FirstEvent, func() { r.locked(func() { r.keep() }) })
	}

	message := *q.Message
	message.TaskID, message.ReferenceTaskIDs = "", references
	if l.agentContext != "" {
		message.ContextID = l.agentContext
	} else if r.before != nil && !r.before.head.Unstarted && !strings.HasPrefix(l.task.ContextID, standInPrefix) {
		message.ContextID = l.task.ContextID
	}
	r.request = &q.Request
	r.request.Message, r.request.Push = &message, nil
	r.arm()
	return nil
}
