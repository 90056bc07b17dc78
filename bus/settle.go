package bus

import (
	"time"

	"mcp-a2a-bridge/task"
)

// A cohort is the upstreams of one kind that appeared lately. Agents and servers
// are judged apart, since a server often has a process to start.
type cohort struct {
	size, tried, up int
	slowest         time.Duration // of those that are up
	lastUp          time.Time
}

func (c *cohort) add(r *route) {
	if c.size++; r.tried() {
		c.tried++
	}
	if r.Up {
		c.up++
		c.slowest = max(c.slowest, r.Since.Sub(r.appeared))
		if r.Since.After(c.lastUp) {
			c.lastUp = r.Since
		}
	}
}

// timeLeft returns how much longer a member's first try is waited for. Once
// most of a crowd has answered, one that takes much longer probably hangs. A few
// upstreams say nothing about each other, so each of those gets its full time.
func (c *cohort) timeLeft(r *route, full time.Duration) time.Duration {
	const crowd, slowerBy = 5, 3
	spent := time.Since(r.appeared)
	if c.up < crowd || 4*c.tried < 3*c.size {
		return full - spent
	}
	grace := full / 5
	return min(full-spent, max(grace-spent, grace-time.Since(c.lastUp), slowerBy*c.slowest-spent))
}

// settle reports whether every upstream has had its first try, or its time for
// that. If not, it arranges to look again.
func (c *catalog) settle(routes map[string]*route) bool {
	full := c.bus.options.Timers.FirstTry
	cohorts := map[task.Kind]cohort{}
	for _, r := range routes {
		if time.Since(r.appeared) < full {
			peers := cohorts[r.Kind]
			peers.add(r)
			cohorts[r.Kind] = peers
		}
	}
	settled, soonest := true, full
	for _, r := range routes {
		if r.tried() || r.overdue {
			continue
		}
		peers := cohorts[r.Kind]
		left := peers.timeLeft(r, full)
		if r.overdue = left <= 0; !r.overdue {
			settled, soonest = false, min(soonest, left)
		}
	}
	stopTimer(c.settling)
	if !settled {
		c.settling = time.AfterFunc(soonest, func() { c.change(func() {}) })
	}
	return settled
}
