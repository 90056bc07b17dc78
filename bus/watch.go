package bus

import (
	"context"
	"iter"
	"slices"
	"sync"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A watcher gathers changes for one Watch. Repeats are merged, so a slow
// reader holds little.
type watcher struct {
	upstream string
	wake     signal

	mu        sync.Mutex
	lists     task.Change
	resources []string
	err       error
}

func (w *watcher) covers(u *task.Upstream) bool {
	return w.upstream == u.Name || kindOfMerged(w.upstream) == u.Kind
}

func (w *watcher) tell(change task.Change, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lists.Card = w.lists.Card || change.Card
	w.lists.Prompts = w.lists.Prompts || change.Prompts
	w.lists.Resources = w.lists.Resources || change.Resources
	if change.Resource != "" && !slices.Contains(w.resources, change.Resource) {
		w.resources = append(w.resources, change.Resource)
	}
	if w.err == nil {
		w.err = err
	}
	w.wake.raise()
}

func (w *watcher) take() (changes []task.Change, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lists != (task.Change{}) {
		changes = append(changes, w.lists)
	}
	for _, uri := range w.resources {
		changes = append(changes, task.Change{Resource: uri})
	}
	w.lists, w.resources = task.Change{}, nil
	return changes, w.err
}

// Watch reports an upstream's changes until ctx ends or the upstream is lost.
// A watch on a merged name covers every upstream of that kind, and outlasts them.
func (b *Bus) Watch(ctx context.Context, watch *task.WatchRequest) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		w := &watcher{upstream: watch.Upstream, wake: newSignal()}
		if kindOfMerged(watch.Upstream) == "" {
			_, _ = b.triedRoute(ctx, watch.Upstream) // Its first card is no change. Errors are met again below.
		}
		defer b.catalog.addWatcher(w)()
		err := b.startWatch(ctx, watch, w)
		for changes := []task.Change{{}}; err == nil; {
			for _, change := range changes {
				if !yield(change, nil) {
					return
				}
			}
			select {
			case <-w.wake:
				changes, err = w.take()
			case <-ctx.Done():
				return
			case <-b.life.Done():
				err = errClosed
			}
		}
		if ctx.Err() == nil {
			yield(task.Change{}, task.AsError(err))
		}
	}
}

// startWatch has a worker watch the resources named. Other changes reach every
// bridge unasked.
func (b *Bus) startWatch(ctx context.Context, watch *task.WatchRequest, w *watcher) error {
	if kindOfMerged(watch.Upstream) != "" {
		return nil
	}
	r, err := b.routeTo(ctx, watch.Upstream)
	switch {
	case err != nil:
		return err
	case !r.Up && r.tried():
		return unavailable(r.Kind, r.Name, r.Problem)
	case len(watch.Resources) == 0:
		return nil
	}
	c, _, err := b.reach(ctx, r, 0, &request{op: opWatch, Call: watch.Call, resources: watch.Resources})
	if err != nil {
		return err
	}
	b.crew.Start(func() {
		defer c.close(0)
		for {
			next, err := c.nextOrError(ctx)
			if err != nil {
				w.tell(task.Change{}, callError(err, r.Name))
				return
			}
			w.tell(task.Change{Resource: rawjson.Text(next.value).String()}, nil)
		}
	})
	return nil
}

func (w *Worker) serveWatch(rep *reply, q *request) {
	ctx, cancel := rep.context(w.taking)
	defer cancel()
	first := true
	for change, err := range w.upstream.Agent.Watch(ctx, &task.WatchRequest{Call: q.Call, Resources: q.resources}) {
		if err != nil && ctx.Err() == nil {
			rep.fail(err)
		}
		if err == nil && (first || change.Resource != "") {
			rep.add(itemValue, false, func(w *rawjson.Writer) { w.Str(change.Resource) })
		}
		first = false
	}
	rep.fail(unavailable(w.upstream.Kind, w.upstream.Name, "the watch has ended"))
}

func (c *catalog) addWatcher(w *watcher) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchers[w] = struct{}{}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watchers, w)
	}
}

// tellWatchers is called under the lock, once the next view can be read.
func (c *catalog) tellWatchers(old, next *view) {
	for w := range c.watchers {
		for name, r := range next.routes {
			was := old.routes[name]
			switch {
			case !w.covers(r.Upstream):
			case w.upstream == name && was != nil && was.Up && !r.Up && r.tried():
				w.tell(task.Change{}, unavailable(r.Kind, name, r.Problem))
			case r.Card != nil && (was == nil || was.Card != r.Card):
				w.tell(task.Change{Card: true}, nil)
			}
		}
		for name, was := range old.routes {
			if next.routes[name] == nil && w.upstream == name {
				w.tell(task.Change{}, unavailable(was.Kind, name, "it has been removed"))
			} else if next.routes[name] == nil && w.covers(was.Upstream) {
				w.tell(task.Change{Card: true}, nil)
			}
		}
	}
}

type upstreamChange struct {
	Upstream string      `json:"upstream"`
	Change   task.Change `json:"change"`
}

// broadcastChange tells every bridge of a change that the catalogue does not show.
func (b *Bus) broadcastChange(upstream string, change task.Change) {
	f := frame{kind: frameChange, from: b.self}
	b.link.publish(b.link.subjectOf(0), append(f.header(), marshal(upstreamChange{upstream, change})...))
}

func (c *catalog) hearChange(body []byte) {
	var heard upstreamChange
	if unmarshal(body, &heard) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.current.Load().routes[heard.Upstream]
	for w := range c.watchers {
		if r != nil && w.covers(r.Upstream) {
			w.tell(heard.Change, nil)
		}
	}
}
