package bus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// A crew owns the bus's goroutines. One that has done its job waits for the
// next, so that a call does not pay for growing a new stack.
type crew struct {
	ctx    context.Context // ends when the bus closes
	cancel context.CancelFunc

	jobs    chan func()
	idle    atomic.Int32
	running sync.WaitGroup

	mu      sync.RWMutex
	stopped bool
}

const maxIdleCrew = 128

func newCrew() *crew {
	c := &crew{jobs: make(chan func())}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// start runs job in the background, unless the crew has stopped.
func (c *crew) start(job func()) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.stopped {
		return
	}
	select {
	case c.jobs <- job:
	default:
		c.running.Go(func() { c.work(job) })
	}
}

func (c *crew) work(job func()) {
	for job != nil {
		job()
		if job = nil; c.idle.Add(1) <= maxIdleCrew {
			job = <-c.jobs
		}
		c.idle.Add(-1)
	}
}

// stop ends the context and waits for every job.
func (c *crew) stop() {
	c.cancel()
	c.mu.Lock()
	c.stopped = true
	close(c.jobs)
	c.mu.Unlock()
	c.running.Wait()
}

// A signal wakes one loop. Raising it twice is raising it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// pause waits for a time, or until early is ready. It reports whether ctx lives.
func pause(ctx context.Context, wait time.Duration, early <-chan struct{}) bool {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (t Timers) backoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: t.RetryMin, MaxInterval: t.RetryMax, Multiplier: 2, RandomizationFactor: 0.2}
}

func stopTimer(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}
