package bus

import (
	"slices"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A caller is a Send that waits on a run: the one that began it, or a resent copy.
type caller struct {
	task.Delivery
	reply      *reply
	holdsTasks bool
	sent       *task.Message // its message in the history, which is not sent back
	timer      *time.Timer

	hasTask bool // it has been sent the whole task, and so its id
	behind  bool // it has missed updates, and is owed the whole task again
}

func (c *caller) wantsTaskNow() bool { return c.KeepNow || c.Stream }

func (c *caller) send(e task.Event, last bool) (waiting int) {
	return c.reply.add(itemEvent, last, func(w *rawjson.Writer) { writeEvent(w, e, c.sent) })
}

// attach adds a caller; nil if it has left already.
func (r *run) attach(rep *reply, q *request) *caller {
	c := &caller{Delivery: q.Delivery, reply: rep, holdsTasks: q.HoldsTasks()}
	if _, here := rep.whenHungUp(func(how hangUp) { r.locked(func() { r.detach(c, how) }) }); !here {
		return nil
	}
	r.callers = append(r.callers, c)
	stopTimer(r.orphanTimer)
	return c
}

// armCaller has the task kept and sent to c when its time comes.
func (r *run) armCaller(c *caller) {
	wait := c.KeepAfter
	if c.wantsTaskNow() {
		wait = r.bus.options.Timers.FirstEvent
	}
	if wait > 0 && !c.hasTask {
		c.timer = time.AfterFunc(wait, func() {
			r.locked(func() {
				if !c.hasTask && slices.Contains(r.callers, c) && r.keep() {
					r.tellWhole(c)
				}
			})
		})
	}
}

// join adds the caller of a resent message, unless the run is over.
func (r *run) join(rep *reply, q *request) bool {
	return r.locked(func() {
		if c := r.attach(rep, q); c != nil {
			r.announce()
			r.armCaller(c)
		}
	})
}

// announce sends the whole task to each caller that should have it by now.
func (r *run) announce() {
	if r.over {
		return
	}
	// One who answers a task that the server made holds it already, and waits to see what the answer does.
	justMade := r.log.head.MadeTask && (r.before == nil || !r.before.head.MadeTask)
	for _, c := range r.callers {
		if !c.hasTask && (c.wantsTaskNow() || justMade && c.holdsTasks) && r.keep() {
			r.tellWhole(c)
		}
	}
	if r.pushed {
		r.keep()
	}
}

func (r *run) tellWhole(c *caller) {
	if !c.hasTask {
		r.knownTo++
	}
	c.hasTask, c.behind = true, false
	c.send(r.log.whole(), false)
}

// tell passes an update, already applied, to the callers that want it.
func (r *run) tell(e task.Event) {
	e.Kept, e.MadeTask = r.log.kept(), r.log.head.MadeTask
	for _, c := range r.callers {
		switch wanted := c.Stream && c.hasTask || !c.Stream && c.Progress && e.Status != nil; {
		case !wanted:
		case c.behind && c.reply.waiting() > 0:
		case c.behind && c.Stream:
			r.tellWhole(c)
		default:
			c.behind = c.send(e, false) > r.bus.options.MaxBacklog
		}
	}
}

func (r *run) detach(c *caller, how hangUp) {
	stopTimer(c.timer)
	r.callers = slices.DeleteFunc(r.callers, func(other *caller) bool { return other == c })
	if c.hasTask && how&hangUpUnaware != 0 {
		r.knownTo--
	}
	switch {
	case how&hangUpCancels != 0:
		r.interrupt(&halt{})
	case r.knownTo > 0 || len(r.callers) > 0 || r.pushed:
	case c.HangUpCancels:
		r.interrupt(&halt{})
	default:
		r.orphanTimer = time.AfterFunc(r.bus.options.Timers.Rejoin, func() {
			r.locked(func() {
				if r.knownTo == 0 && len(r.callers) == 0 {
					r.interrupt(&halt{})
				}
			})
		})
	}
}
