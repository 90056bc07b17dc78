package bus

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
)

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

// A progress is a position that only grows, and can be waited for.
type progress struct {
	mu    sync.Mutex
	at    uint64
	moved chan struct{}
}

func (p *progress) advance(to uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.at = max(p.at, to); p.moved != nil {
		close(p.moved)
		p.moved = nil
	}
}

func (p *progress) position() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.at
}

func (p *progress) await(ctx context.Context, at uint64) error {
	for {
		p.mu.Lock()
		if p.at >= at {
			p.mu.Unlock()
			return nil
		}
		if p.moved == nil {
			p.moved = make(chan struct{})
		}
		moved := p.moved
		p.mu.Unlock()
		select {
		case <-moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
