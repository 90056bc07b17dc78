package a2aside

import (
	"sync"
	"time"
)

// runners are a client's goroutines. One that has finished waits a moment for
// more work: growing a new one's stack would be a quarter of a small call's cost.
type runners struct {
	idle    chan func()
	stopped chan struct{}

	starting sync.Mutex // keeps a start from crossing stop
	all      sync.WaitGroup
}

func newRunners() *runners { return &runners{idle: make(chan func()), stopped: make(chan struct{})} }

// run starts work at once, and reports false if it is too late for that.
func (r *runners) run(work func()) bool {
	select {
	case r.idle <- work:
		return true
	default:
	}
	r.starting.Lock()
	defer r.starting.Unlock()
	if r.isStopped() {
		return false
	}
	r.all.Go(func() { r.serve(work) })
	return true
}

func (r *runners) serve(work func()) {
	const longestWait = 100 * time.Millisecond
	bored := time.NewTimer(longestWait)
	defer bored.Stop()
	for {
		work()
		bored.Reset(longestWait)
		select {
		case work = <-r.idle:
		case <-bored.C:
			return
		case <-r.stopped:
			return
		}
	}
}

func (r *runners) isStopped() bool {
	select {
	case <-r.stopped:
		return true
	default:
		return false
	}
}

// stop waits for the work that has been started.
func (r *runners) stop() {
	r.starting.Lock()
	if !r.isStopped() {
		close(r.stopped)
	}
	r.starting.Unlock()
	r.all.Wait()
}
