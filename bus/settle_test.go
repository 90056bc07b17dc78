package bus

import (
	"testing"
	"testing/synctest"
	"time"

	"mcp-a2a-bridge/task"
)

func TestHowLongAStragglerIsWaitedFor(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		up, dead, silent int
		took, want       time.Duration
	}{
		"alone":                        {silent: 1, want: 5000 * ms},
		"beside a few":                 {up: 4, silent: 1, took: 10 * ms, want: 5000 * ms},
		"beside the dead":              {dead: 20, silent: 1, took: 10 * ms, want: 5000 * ms},
		"while many are silent":        {up: 60, silent: 40, took: 10 * ms, want: 5000 * ms},
		"in a quick crowd":             {up: 90, dead: 5, silent: 5, took: 10 * ms, want: 1010 * ms},
		"in a slow crowd":              {up: 90, silent: 10, took: 900 * ms, want: 2700 * ms},
		"in a crowd that is very slow": {up: 90, silent: 10, took: 3000 * ms, want: 5000 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			time.Sleep(c.took)
			var peers cohort
			straggler := &route{Upstream: &task.Upstream{}, appeared: began}
			for member, count := range map[*route]int{
				{Upstream: &task.Upstream{Up: true, Since: time.Now()}, appeared: began}: c.up,
				{Upstream: &task.Upstream{Problem: "refused"}, appeared: began}:          c.dead,
				straggler: c.silent,
			} {
				for range count {
					peers.add(member)
				}
			}
			if got := c.took + peers.timeLeft(straggler, 5*time.Second); got != c.want {
				t.Errorf("%s: it gets %v, want %v", name, got, c.want)
			}
		})
	}
}
