// Package crew owns goroutines, and uses them again: growing a new one's stack
// would be a quarter of a small call's cost.
package crew

import (
	"sync"
	"sync/atomic"
)

const maxIdle = 128

// A Crew runs jobs, each at once, until it is stopped.
type Crew struct {
	jobs    chan func()
	idle    atomic.Int32
	running sync.WaitGroup

	mu      sync.RWMutex
	stopped bool
}

// New returns a Crew, which must be stopped.
func New() *Crew { return &Crew{jobs: make(chan func())} }

// Start runs job in the background, and reports false if it is too late for that.
func (c *Crew) Start(job func()) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.stopped {
		return false
	}
	select {
	case c.jobs <- job:
	default:
		c.running.Go(func() { c.work(job) })
	}
	return true
}

func (c *Crew) work(job func()) {
	for job != nil {
		job()
		if job = nil; c.idle.Add(1) <= maxIdle {
			job = <-c.jobs
		}
		c.idle.Add(-1)
	}
}

// Stop waits for every job that has been started.
func (c *Crew) Stop() {
	c.mu.Lock()
	if !c.stopped {
		c.stopped = true
		close(c.jobs)
	}
	c.mu.Unlock()
	c.running.Wait()
}
