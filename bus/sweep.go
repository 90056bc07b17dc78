package bus

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"mcp-a2a-bridge/task"
)

// sweepAlways takes up the tasks that dead workers have left, and ends those
// that are past their deadline. Any bridge may; the first write wins.
func (b *Bus) sweepAlways() {
	ctx := b.life
	if b.index.awaitLoaded(ctx, ctx) != nil {
		return
	}
	for {
		b.sweep(ctx)
		b.pushes.sweep(ctx)
		if !pause(ctx, b.options.Timers.tick(), b.sweepNow) {
			return
		}
	}
}

// unattended returns the unfinished tasks that may need a sweep.
func (x *index) unattended(now int64) (heads []*head) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, h := range x.unfinished {
		if !h.State.Interrupted() || h.Deadline <= now {
			heads = append(heads, h)
		}
	}
	return heads
}

func (b *Bus) sweep(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	now, dead := time.Now().UnixNano(), map[nodeID]bool{}
	for _, h := range b.index.unattended(now) {
		if _, asked := dead[h.Owner]; !asked {
			dead[h.Owner] = b.members.dead(ctx, h.Owner)
		}
		if !dead[h.Owner] && (h.Owner != b.self || b.runOf(h.ID) != nil) {
			continue
		}
		// Whatever has to reach the upstream is left to a bridge that works for it.
		w, late := b.workerFor(h.Upstream), h.Deadline <= now
		if h.Resumable && w == nil {
			if r := b.catalog.current.Load().routes[h.Upstream]; !late || r != nil && len(r.workers) > 0 && h.Owner != b.self {
				continue
			}
		}
		group.Go(func() error {
			if err := b.attend(ctx, h, w, late); err != nil && !errors.Is(err, errFenced) && ctx.Err() == nil {
				b.logger.Warn("could not take up a task; trying again", "upstream", h.Upstream, "task", h.ID, "error", err)
			}
			return nil
		})
	}
	_ = group.Wait() // Each has logged its own error.
}

// attend acts on a task as it was at h. If it has changed since, the write fails.
func (b *Bus) attend(ctx context.Context, h *head, w *Worker, late bool) error {
	l, err := b.store.load(ctx, place{seq: h.seq})
	switch {
	case errors.Is(err, errEvicted):
		return b.forgetIfEvicted(ctx, h)
	case err != nil:
		return err
	case h.State.Interrupted():
		reason := task.NewMessage(task.RoleAgent, task.TextPart("The question was not answered in time, so the task was cancelled."))
		return b.endStored(ctx, l, task.Status{State: task.Canceled, Message: reason}, nil, false)
	case !h.Resumable:
		return b.endStored(ctx, l, task.FailedStatus(outcomeUnknown(h.Upstream)), nil, false)
	case late:
		return b.endStored(ctx, l, task.FailedStatus(timedOut(h.scope())), nil, false)
	}
	return w.takeOver(l)
}

// takeOver follows a task from its checkpoint. Its message is never sent again.
func (w *Worker) takeOver(l *taskLog) error {
	if w.enter(nil) != nil {
		return errFenced
	}
	b, r := w.bus, w.newRun()
	r.log, r.knownTo, r.heard = *l, 1, true
	r.log.head.Owner = b.self
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.register(r) != nil {
		w.leave()
		return errFenced
	}
	if err := r.log.commit(b.life, b.store); err != nil {
		r.discard()
		w.leave()
		return err
	}
	r.arm()
	b.crew.Start(r.drive)
	return nil
}
