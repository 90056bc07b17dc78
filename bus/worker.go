package bus

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"mcp-a2a-bridge/task"
)

// A Worker takes one upstream's calls from the bus, and keeps it connected.
type Worker struct {
	bus          *Bus
	upstream     Upstream
	fingerprint  string
	subscription *nats.Subscription

	taking      context.Context // ends when the worker takes no more work
	stopTaking  context.CancelFunc
	life        context.Context // ends when it has drained
	end         context.CancelFunc
	storing     context.Context // ends when a drain can wait no longer for the store
	stopStoring context.CancelFunc

	health   atomic.Pointer[health]
	retryNow signal
	leaving  atomic.Bool

	mu    sync.Mutex
	calls int // in flight
	busy  int // calls, and replies still on their way
	idle  signal
}

// Work starts to work for an upstream, without waiting for it to answer. It
// replaces this bridge's worker of the same name, which should then be drained.
func (b *Bus) Work(upstream Upstream) (*Worker, error) {
	if upstream.Name == "" || kindOfMerged(upstream.Name) != "" || upstream.Agent == nil ||
		upstream.Kind != task.KindAgent && upstream.Kind != task.KindServer {
		return nil, fmt.Errorf("upstream %q needs a name of its own, a kind and an agent", upstream.Name)
	}
	upstream.Timeout = cmp.Or(upstream.Timeout, b.options.WorkDeadline)
	upstream.MaxCalls = cmp.Or(upstream.MaxCalls, b.options.MaxCalls)
	upstream.MaxWaiting = cmp.Or(upstream.MaxWaiting, b.options.MaxWaiting)
	mac := hmac.New(sha256.New, b.store.secret)
	mac.Write([]byte(upstream.Fingerprint))
	w := &Worker{bus: b, upstream: upstream, fingerprint: hex.EncodeToString(mac.Sum(nil)[:16]), retryNow: newSignal(), idle: newSignal()}
	w.life, w.end = context.WithCancel(b.life)
	w.storing, w.stopStoring = context.WithCancel(b.life)
	w.taking, w.stopTaking = context.WithCancel(w.life)
	w.health.Store(&health{next: make(chan struct{})})
	if err := w.enlist(); err != nil {
		w.end()
		w.stopStoring()
		return nil, err
	}
	b.crew.Start(w.stayConnected)
	return w, nil
}

func (w *Worker) enlist() (err error) {
	b, name := w.bus, w.upstream.Name
	ctx, cancel := context.WithTimeout(w.life, storePatience)
	defer cancel()
	// The name is checked again once it is announced, for two bridges that start at once.
	own := w.offer(w.health.Load())
	if err := b.members.checkName(ctx, own); err != nil {
		return err
	}
	replaced := b.catalog.ownWorker(name)
	b.catalog.change(func() { b.catalog.own[name] = w })
	if err = b.members.announce(ctx); err == nil {
		err = b.members.checkName(ctx, own)
	}
	if err == nil {
		b.mu.Lock()
		b.workers[name] = w
		b.mu.Unlock()
		w.subscription, err = b.conn.ChanQueueSubscribe(b.link.queueOf(name), "workers", b.link.inbox)
	}
	if err != nil {
		w.retire(false)
		if replaced != nil {
			b.catalog.change(func() { b.catalog.own[name] = replaced })
		}
		return err
	}
	if replaced != nil {
		replaced.retire(false)
	}
	return nil
}

// retire stops the worker taking work. If its whole bridge is leaving, the
// upstream stays in the catalog.
func (w *Worker) retire(leaving bool) {
	b, name := w.bus, w.upstream.Name
	w.mu.Lock()
	first := w.taking.Err() == nil
	w.stopTaking()
	w.mu.Unlock()
	if first && w.subscription != nil {
		_ = w.subscription.Drain() // It fails only once the connection is closed.
	}
	b.mu.Lock()
	if b.workers[name] == w {
		delete(b.workers, name)
	}
	b.mu.Unlock()
	w.leaving.Store(leaving)
	b.catalog.change(func() {
		if !leaving && b.catalog.own[name] == w {
			delete(b.catalog.own, name)
		}
	})
	b.members.changed.raise()
}

// Drain takes the upstream off this bridge, and lets its calls finish. Of those
// that still run when ctx ends, the kept ones with a checkpoint are left,
// uncancelled, for the next worker. The rest are stopped, and the error says so.
func (w *Worker) Drain(ctx context.Context) error { return w.drain(ctx, false) }

// drain hands tasks over early if the whole bridge is leaving, so that a long
// one does not hold up its exit.
func (w *Worker) drain(ctx context.Context, leaving bool) error {
	defer w.end()
	context.AfterFunc(ctx, func() { time.AfterFunc(storeTimeout, w.stopStoring) })
	w.retire(leaving)
	b := w.bus
	for ctx.Err() == nil && b.life.Err() == nil {
		if w.awaitIdle(ctx, b.options.Timers.Handover) {
			return nil
		}
		if leaving {
			w.handOver(false)
		}
	}
	stopped := w.handOver(true)
	w.end()
	if w.awaitIdle(b.life, b.options.Timers.Handover); stopped > 0 {
		return fmt.Errorf("%s %q: stopped %d calls that were still running when the time to drain was up", w.upstream.Kind, w.upstream.Name, stopped)
	}
	return nil
}

func (w *Worker) handOver(must bool) (stopped int32) {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	var count atomic.Int32
	for _, r := range w.bus.runsOf(w) {
		group.Go(func() error {
			if r.handOver(must) {
				count.Add(1)
			}
			return nil
		})
	}
	_ = group.Wait() // None returns an error.
	return count.Load()
}

func (w *Worker) awaitIdle(ctx context.Context, wait time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(w.bus.life, cancel)()
	for {
		w.mu.Lock()
		idle := w.busy == 0
		w.mu.Unlock()
		if idle {
			w.idle.raise() // Another drain may be waiting too.
			return true
		}
		if !pause(ctx, wait, w.idle) {
			return false
		}
	}
}

// errRetired is turned into a move: the call can go to another worker.
var errRetired = task.Errorf(task.Unavailable, "the worker has stopped")

// enter counts a call in; leave must follow. Without a reply it is a task that
// is taken over, which no limit refuses.
func (w *Worker) enter(rep *reply) error {
	w.mu.Lock()
	switch {
	case w.taking.Err() != nil:
		w.mu.Unlock()
		return errRetired
	case rep != nil && w.calls >= w.upstream.MaxCalls:
		w.mu.Unlock()
		return overloaded(time.Second, "%s %q already has %d calls in flight, which is its limit; try again shortly",
			w.upstream.Kind, w.upstream.Name, w.upstream.MaxCalls)
	}
	w.calls++
	if w.busy++; rep != nil {
		w.busy++
	}
	w.mu.Unlock()
	if rep != nil {
		rep.whenDone(func() { w.release(0, 1) })
	}
	return nil
}

func (w *Worker) leave() { w.release(1, 1) }

func (w *Worker) release(calls, busy int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls -= calls
	if w.busy -= busy; w.busy == 0 && w.taking.Err() != nil {
		w.idle.raise()
	}
}

func overloaded(retryAfter time.Duration, format string, args ...any) error {
	err := task.Errorf(task.Overloaded, format, args...)
	err.RetryAfter = retryAfter
	return err
}

func (b *Bus) workerFor(upstream string) *Worker {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.workers[upstream]
}

func (b *Bus) activeWorkers() []*Worker {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.workers))
}
