package bus

import (
	"encoding/json/jsontext"
	"errors"
	"time"

	"mcp-a2a-bridge/task"
)

// commit syncs what has changed. If it cannot, the run is over, and the task is
// another worker's or will be taken up again.
func (r *run) commit() bool {
	ctx, began := r.worker.storing, time.Now()
	err := r.log.commit(ctx, r.bus.store)
	// An outage or a full disk, however long it lasts, is no reason to lose a result.
	for err != nil && !errors.Is(err, errFenced) && time.Since(began) < r.worker.upstream.Timeout && pause(ctx, r.bus.options.Timers.tick(), nil) {
		err = r.log.commit(ctx, r.bus.store)
	}
	if err == nil {
		return true
	}
	if !errors.Is(err, errFenced) && r.bus.life.Err() == nil {
		r.bus.logger.Error("could not store a task", "upstream", r.log.head.Upstream, "task", r.log.task.ID, "error", err)
	}
	r.leave()
	return false
}

// commitSoon has progress and chunks written in batches.
func (r *run) commitSoon() {
	const batch = 512 << 10
	switch unwritten := len(r.log.steps.Bytes); {
	case r.over || unwritten == 0:
	case unwritten > batch:
		r.commit()
	case r.writeTimer == nil:
		r.writeTimer = time.AfterFunc(r.bus.options.Timers.WriteBehind, func() {
			r.locked(func() {
				if r.writeTimer = nil; len(r.log.steps.Bytes) > 0 {
					r.commit()
				}
			})
		})
	}
}

// keep stores a running task if it is not yet stored, and reports whether it
// now is. If the store refuses, the call goes on, but its id is not given out.
func (r *run) keep() bool {
	l := &r.log
	if l.kept() || r.unkeepable {
		return l.kept()
	}
	if l.nameContext(); !r.heard {
		l.setStatus(task.Status{State: task.Working}, nil)
	}
	if err := l.commit(r.bus.life, r.bus.store); err != nil {
		r.bus.logger.Error("could not store a task; its caller has to wait for the end", "upstream", l.head.Upstream, "error", err)
		r.unkeepable = true
	}
	return l.kept()
}

// settle ends the turn with the task at rest. If bare, the upstream's whole
// answer was the status's message.
func (r *run) settle(status task.Status, metadata jsontext.Value, bare bool) {
	b, l := r.bus, &r.log
	wasKept := l.kept()
	last := l.setStatus(status, metadata)
	l.nameContext()
	if l.head.Deadline = 0; status.State.Interrupted() {
		wait := b.options.AnswerDeadline
		if len(r.callers) == 0 && r.knownTo == 0 && !r.claimed && !r.pushed {
			wait = b.options.Timers.Rejoin // Nobody knows of the question.
		}
		l.head.Deadline = time.Now().Add(wait).UnixNano()
	}

	synced, named := wasKept || r.pushed || status.State.Interrupted(), false
	for _, c := range r.callers {
		synced = synced || c.KeepOver > 0 && l.task.Size() > c.KeepOver || l.head.MadeTask && c.holdsTasks
		named = named || c.KeepFinished || c.wantsTaskNow()
	}
	bare = bare && !synced && !r.claimed
	stored := synced || r.claimed || named && !bare
	switch {
	case wasKept:
		if !r.commit() {
			return
		}
	case synced:
		if err := l.commit(b.life, b.store); err != nil && status.State.Interrupted() {
			r.end(func(c *caller) {
				c.reply.fail(task.Errorf(task.OutcomeUnknown, "%q asked a question, but %v", l.head.Upstream, err))
			})
			return
		}
		stored = l.kept()
	case stored:
		b.journal.addFinished(l)
	}

	r.end(func(c *caller) {
		e := l.whole()
		if bare {
			answer := *l.task.Status.Message
			answer.TaskID, e = "", task.Event{Message: &answer}
		} else if c.Stream && c.hasTask && !c.behind {
			e = task.Event{Status: last.Status, MadeTask: l.head.MadeTask}
		}
		e.Kept = stored
		c.send(e, true)
	})
}
