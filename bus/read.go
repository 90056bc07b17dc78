package bus

import (
	"context"
	"errors"
	"iter"
	"time"
	"uuid"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// kindOfMerged returns the kind that a merged upstream stands for; "" for a real one.
func kindOfMerged(upstream string) task.Kind {
	switch upstream {
	case task.AllAgents:
		return task.KindAgent
	case task.AllServers:
		return task.KindServer
	}
	return ""
}

func (s scope) visibleTo(call *task.Call) bool {
	return (call.Caller.Operator || call.Caller.Name == s.caller) &&
		(call.Upstream == "" || call.Upstream == s.upstream || kindOfMerged(call.Upstream) == s.kind)
}

func notFound(id string) error {
	return task.Errorf(task.TaskNotFound, "there is no task %.80q; a finished task is kept only for a time", id)
}

// locate returns where the latest state of a task is, if the call may see it.
func (b *Bus) locate(ctx context.Context, call *task.Call, id string) (place, error) {
	key, err := uuid.Parse(id)
	if err != nil || key.String() != id {
		return place{}, notFound(id)
	}
	at, found := b.index.find(key)
	if !found || !at.shelf.state.Terminal() {
		if err := b.catchUp(ctx); err != nil {
			return place{}, err
		}
		at, found = b.index.find(key)
	}
	if !found {
		if err := b.catchUpAll(ctx); err != nil {
			return place{}, err
		}
		at, found = b.index.find(key)
	}
	if !found || !at.shelf.visibleTo(call) {
		return place{}, notFound(id)
	}
	return at, nil
}

func (b *Bus) load(ctx context.Context, call *task.Call, id string) (*taskLog, error) {
	at, err := b.locate(ctx, call, id)
	if err != nil {
		return nil, err
	}
	l, err := b.store.load(ctx, at)
	return l, readError(err, id)
}

func readError(err error, id string) error {
	if errors.Is(err, errEvicted) {
		return notFound(id)
	}
	return storeError(err)
}

// Get returns a stored task.
func (b *Bus) Get(ctx context.Context, ref *task.Ref) (*task.Task, error) {
	l, err := b.load(ctx, &ref.Call, ref.ID)
	if err != nil {
		return nil, err
	}
	return &l.task, nil
}

// outline returns the task without its artifacts and history, and without a
// hold on the bytes that they were read from.
func (l *taskLog) outline() *task.Task {
	t := l.task
	t.Artifacts, t.History = nil, nil
	return detached(&t)
}

// snapshot returns the task as an event that later records leave alone.
func (l *taskLog) snapshot() task.Event {
	e := l.whole()
	e.Task = e.Task.Snapshot()
	return e
}

// Follow yields the whole task, then its updates, until it is over.
func (b *Bus) Follow(ctx context.Context, ref *task.Ref) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		l, err := b.load(ctx, &ref.Call, ref.ID)
		if err == nil && yield(l.snapshot(), nil) {
			err = b.follow(ctx, l, task.State.Terminal, func(e task.Event) bool { return yield(e, nil) })
		}
		if err != nil {
			yield(task.Event{}, task.AsError(err))
		}
	}
}

// follow brings l up to date and yields each update, until its state is done.
// It reads only when yield has returned, so a reader that stalls holds nothing.
func (b *Bus) follow(ctx context.Context, l *taskLog, done func(task.State) bool, yield func(task.Event) bool) error {
	changed, stop := b.index.follow(l.head.ID)
	defer stop()
	for !done(l.head.State) {
		at, found := b.index.find(l.head.ID)
		switch {
		case !found:
			return notFound(l.task.ID)
		case at.seq <= l.head.seq:
			select {
			case <-changed:
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-b.life.Done():
				return errClosed
			}
		case at.bytes-l.head.Bytes > int64(b.options.MaxBacklog):
			latest, err := b.store.load(ctx, at)
			if err != nil {
				return readError(err, l.task.ID)
			}
			if *l = *latest; !yield(l.snapshot()) {
				return nil
			}
		default:
			records, err := b.store.readAfter(ctx, l.head.seq, at.seq)
			if err != nil {
				return readError(err, l.task.ID)
			}
			for _, r := range records {
				updates := l.replay(r)
				for i, update := range updates {
					if update.Event.More = i+1 < len(updates); !yield(update.Event) {
						return nil
					}
				}
				if done(l.head.State) {
					break
				}
			}
		}
	}
	return nil
}

// Timeline returns what has been stored of a task, oldest first.
func (b *Bus) Timeline(ctx context.Context, ref *task.Ref) ([]task.Step, error) {
	at, err := b.locate(ctx, &ref.Call, ref.ID)
	if err != nil {
		return nil, err
	}
	steps, err := b.stepsAfter(ctx, 0, at)
	return steps, readError(err, ref.ID)
}

// stepsAfter returns a task's updates between a record and a place. From the
// start, the first is the whole task as it was first stored.
func (b *Bus) stepsAfter(ctx context.Context, after uint64, at place) ([]task.Step, error) {
	if at.journalled != nil {
		l, err := b.store.load(ctx, at)
		if err != nil {
			return nil, err
		}
		return []task.Step{{At: time.Unix(0, at.changed), Event: l.whole()}}, nil
	}
	records, err := b.store.readAfter(ctx, after, at.seq)
	var l taskLog
	var steps []task.Step
	for _, r := range records {
		if steps = append(steps, l.replay(r)...); r.head.Previous == 0 {
			steps = append(steps, task.Step{At: time.Unix(0, r.head.Changed), Event: l.snapshot()})
		}
	}
	return steps, err
}

// Activity yields each stored task, without its artifacts and history, as its
// state changes.
func (b *Bus) Activity(ctx context.Context, call *task.Call) iter.Seq2[*task.Task, error] {
	return func(yield func(*task.Task, error) bool) {
		if err := b.index.awaitLoaded(ctx, b.life); err != nil {
			yield(nil, task.AsError(err))
			return
		}
		changes, stop := b.index.observe()
		defer stop()
		for {
			select {
			case at := <-changes:
				if !at.shelf.visibleTo(call) {
					continue
				}
				if l, err := b.store.load(ctx, at); err == nil && !yield(l.outline(), nil) {
					return
				}
			case <-ctx.Done():
				return
			case <-b.life.Done():
				yield(nil, errClosed)
				return
			}
		}
	}
}

// detached returns a copy that shares no bytes with t.
func detached(t *task.Task) *task.Task {
	var w rawjson.Writer
	t.Write(&w)
	own := task.ReadTask(rawjson.NewReader(w.Bytes))
	own.Record = t.Record
	return own
}
