package crew

import (
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
)

func TestJobsRunAtOnceAndStopWaitsForThem(t *testing.T) {
	defer goleak.VerifyNone(t)
	const jobs = 2 * maxIdle
	c := New()
	var started sync.WaitGroup
	var finished atomic.Int32
	started.Add(jobs)
	for range jobs {
		c.Start(func() {
			started.Done()
			started.Wait()
			finished.Add(1)
		})
	}
	c.Stop()
	if finished.Load() != jobs || c.Start(func() {}) {
		t.Errorf("%d of %d jobs finished, or one started after Stop", finished.Load(), jobs)
	}
}
