package policy

import (
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"mcp-a2a-bridge/task"
)

// usage is what one caller has in flight and has lately begun.
type usage struct {
	calls, watches int
	limiter        *rate.Limiter
}

// A meter holds callers to their limits.
type meter struct {
	mu      sync.Mutex
	callers map[string]*usage
	sweepAt int
}

// A use says which of a caller's limits hold.
type use int

const (
	aCall use = iota
	aResourceWatch
	aListWatch // never reaches an upstream, so like a list it is outside the rate
)

// admit counts one more call or watch, or refuses it. The count that it returns must be released.
func (m *meter) admit(caller string, rules *CallerRules, kind use, now time.Time) (*int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	used := m.usageOf(caller, now)
	count, most, what := &used.calls, rules.Calls, "calls in flight"
	if kind != aCall {
		count, most, what = &used.watches, rules.Watches, "watches for changes"
	}
	if most > 0 && *count >= most {
		return nil, overloaded(time.Second, "this caller already has %d %s, which is its limit", most, what)
	}
	if rules.Rate > 0 && kind != aListWatch {
		limit, burst := rate.Limit(rules.Rate), max(rules.Burst, 1)
		if used.limiter == nil || used.limiter.Limit() != limit || used.limiter.Burst() != burst {
			used.limiter = rate.NewLimiter(limit, burst)
		}
		if !used.limiter.AllowN(now, 1) {
			wait := time.Duration(math.Ceil(1/rules.Rate)) * time.Second
			return nil, overloaded(wait, "this caller is past its limit of %g calls a second", rules.Rate)
		}
	}
	*count++
	return count, nil
}

func (m *meter) release(count *int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*count--
}

// usageOf forgets idle callers whenever their number has doubled, since an
// OAuth issuer can bring any number of them.
func (m *meter) usageOf(caller string, now time.Time) *usage {
	if used, ok := m.callers[caller]; ok {
		return used
	}
	if len(m.callers) >= m.sweepAt {
		busy := map[string]*usage{}
		for name, used := range m.callers {
			if used.calls+used.watches > 0 || used.limiter != nil && used.limiter.TokensAt(now) < float64(used.limiter.Burst()) {
				busy[name] = used
			}
		}
		const fewest = 1024
		m.callers, m.sweepAt = busy, max(fewest, 2*len(busy))
	}
	m.callers[caller] = new(usage)
	return m.callers[caller]
}

func overloaded(retryAfter time.Duration, format string, args ...any) error {
	refusal := task.Errorf(task.Overloaded, format+"; nothing ran, so try again", args...)
	refusal.RetryAfter = retryAfter
	return refusal
}
