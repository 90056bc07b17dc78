// Package load keeps bridges busy with every kind of caller and upstream while a
// test harms them, and then checks that no task was lost and nothing ran twice.
package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/testkit"
)

// Wait is the --wait with which bridges give hosts handles during a load.
const Wait = "150ms"

// A Load makes calls through whichever bridges are in its rotation.
type Load struct {
	t    testing.TB
	ends *Ends
	life context.Context

	stop    context.CancelFunc // starts no more jobs
	running sync.WaitGroup

	mu       sync.Mutex
	fronts   []string
	faults   []time.Time
	open     map[*job]time.Time // those with a task that is not over, and since when
	accepted int
	done     []*job
}

// Start begins a call at about each interval, while any bridge is in the rotation.
func Start(t testing.TB, ends *Ends, seed uint64, interval time.Duration) *Load {
	const mostAtOnce = 200
	l := &Load{t: t, ends: ends, life: t.Context(), open: map[*job]time.Time{}}
	var starting context.Context
	starting, l.stop = context.WithCancel(l.life)
	t.Cleanup(l.running.Wait)
	l.running.Go(func() {
		random, places, kinds := rand.New(rand.NewPCG(seed, 1)), make(chan struct{}, mostAtOnce), kinds()
		for n := 0; starting.Err() == nil && l.rest(interval); n++ {
			l.client("")
			places <- struct{}{}
			k := kinds[random.IntN(len(kinds))]
			j := &job{kind: k, key: fmt.Sprintf("%s %s by %s #%d.", k.upstream, k.skill, k.style, n)}
			l.running.Go(func() {
				l.run(j)
				<-places
			})
		}
	})
	return l
}

func (l *Load) run(j *job) {
	j.start(l)
	if j.view.ID != "" {
		l.locked(func() { l.accepted, l.open[j] = l.accepted+1, j.given })
		j.follow(l)
	}
	l.locked(func() {
		delete(l.open, j)
		l.done = append(l.done, j)
	})
}

func (l *Load) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// rest reports whether the test goes on.
func (l *Load) rest(wait time.Duration) bool {
	select {
	case <-time.After(wait):
	case <-l.life.Done():
	}
	return l.life.Err() == nil
}

// client waits for a bridge to be in the rotation, and picks any.
func (l *Load) client(upstream string) Client {
	for c := (Client{Upstream: upstream}); ; {
		l.locked(func() {
			if len(l.fronts) > 0 {
				c.URL = l.fronts[rand.IntN(len(l.fronts))]
			}
		})
		if c.URL != "" || !l.rest(10*time.Millisecond) {
			return c
		}
	}
}

// Add puts a bridge in the rotation.
func (l *Load) Add(url string) { l.locked(func() { l.fronts = append(l.fronts, url) }) }

// Fault notes that harm is about to be done, and takes a bridge, if one is
// given, out of the rotation.
func (l *Load) Fault(url string) {
	l.locked(func() {
		l.faults = append(l.faults, time.Now())
		l.fronts = slices.DeleteFunc(l.fronts, func(front string) bool { return front == url })
	})
}

// AwaitAccepted waits until callers have been given so many more tasks.
func (l *Load) AwaitAccepted(more int) {
	l.t.Helper()
	var had, has int
	l.locked(func() { had = l.accepted })
	testkit.Eventually(l.t, "more tasks to be accepted", func() bool {
		l.locked(func() { has = l.accepted })
		return has >= had+more
	})
}

// AwaitOpenTasks waits until each task that is open now is over.
func (l *Load) AwaitOpenTasks() {
	l.t.Helper()
	for now := time.Now(); l.rest(pollInterval); {
		var left []string
		l.locked(func() {
			for j, since := range l.open {
				if since.Before(now) {
					left = append(left, j.key)
				}
			}
		})
		if len(left) == 0 {
			return
		}
		if time.Since(now) > testkit.Patience {
			l.t.Fatalf("these tasks never ended:\n%s", strings.Join(left, "\n"))
		}
	}
}
