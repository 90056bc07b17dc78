package policy

import (
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

// CallerRules say what one caller may use, and how much. Globs match
// UPSTREAM/SKILL; one without a slash covers whole upstreams.
type CallerRules struct {
	Allow, Deny []string
	// Calls limits operations and streams in flight; Rate, those begun in a
	// second, with bursts of Burst. Zero means no limit.
	Calls int
	Rate  float64
	Burst int
}

// A permit is compiled [CallerRules], which many callers may share.
type permit struct {
	rules     CallerRules
	skills    filter
	upstreams filter // those in which some skill could be permitted
	merged    [2]atomic.Pointer[mergedCard]
}

func newPermit(rules CallerRules) *permit {
	p := &permit{rules: rules, skills: newFilter(overSkills(rules.Allow), overSkills(rules.Deny))}
	var someAllowed, allDenied []string
	if rules.Allow != nil {
		someAllowed = []string{}
	}
	for _, pattern := range overSkills(rules.Allow) {
		upstream, _, _ := strings.Cut(pattern, "/")
		someAllowed = append(someAllowed, upstream)
	}
	for _, pattern := range overSkills(rules.Deny) {
		if upstream, skill, _ := strings.Cut(pattern, "/"); skill == "*" {
			allDenied = append(allDenied, upstream)
		}
	}
	p.upstreams = newFilter(someAllowed, allDenied)
	return p
}

func overSkills(patterns []string) []string {
	if patterns == nil {
		return nil
	}
	whole := make([]string, len(patterns))
	for i, pattern := range patterns {
		if whole[i] = pattern; !strings.Contains(pattern, "/") {
			whole[i] += "/*"
		}
	}
	return whole
}

type viewKey struct {
	permit   *permit
	upstream string
}

func (p *permit) view(upstream string, card *agentcard.Card) *view {
	return agentcard.Derive(card, viewKey{p, upstream}, func(card *agentcard.Card) *view {
		return newView(card, func(skill *agentcard.Skill) bool {
			return p.skills.permitsAll() || p.skills.permits(upstream+"/"+skill.ID)
		})
	})
}

// usage is what one caller has in flight and has lately begun.
type usage struct {
	calls   int
	limiter *rate.Limiter
}

// A meter holds callers to their limits.
type meter struct {
	mu      sync.Mutex
	callers map[string]*usage
	sweepAt int
}

// admit counts one more call, or refuses it. The caller must call release.
func (m *meter) admit(caller string, rules *CallerRules, now time.Time) (*usage, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	used := m.usageOf(caller, now)
	if rules.Calls > 0 && used.calls >= rules.Calls {
		return nil, overloaded(time.Second, "this caller already has %d calls in flight, which is its limit", rules.Calls)
	}
	if rules.Rate > 0 {
		limit, burst := rate.Limit(rules.Rate), max(rules.Burst, 1)
		if used.limiter == nil || used.limiter.Limit() != limit || used.limiter.Burst() != burst {
			used.limiter = rate.NewLimiter(limit, burst)
		}
		if !used.limiter.AllowN(now, 1) {
			wait := time.Duration(math.Ceil(1/rules.Rate)) * time.Second
			return nil, overloaded(wait, "this caller is past its limit of %g calls a second", rules.Rate)
		}
	}
	used.calls++
	return used, nil
}

func (m *meter) release(used *usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	used.calls--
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
			if used.calls > 0 || used.limiter != nil && used.limiter.TokensAt(now) < float64(used.limiter.Burst()) {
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
