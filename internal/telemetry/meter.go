package telemetry

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/task"
)

// Callers choose upstream names and peers choose error codes, so both are bounded.
const (
	unknownUpstream = "*unknown"
	otherOutcome    = "other"
	maxOutcomes     = 40
)

// durationBounds, in seconds, reach from a local tool to an agent that takes minutes.
var durationBounds = [...]float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}

type meterKey struct {
	op       Op
	upstream string
}

// A meter counts one operation on one upstream.
type meter struct {
	meterKey
	history  *history // nil for an operation that is not charted
	inFlight atomic.Int64

	mu    sync.Mutex
	tally tally
}

// A tally is the calls that have ended.
type tally struct {
	outcomes  map[string]uint64
	durations [len(durationBounds) + 1]uint64
	seconds   float64
}

func (t *Telemetry) meterFor(op Op, upstream string) *meter {
	key := meterKey{op, upstream}
	t.mu.RLock()
	m := t.meters[key]
	t.mu.RUnlock()
	if m != nil {
		return m
	}
	known := upstream == "" || upstream == task.AllAgents || upstream == task.AllServers ||
		slices.ContainsFunc(t.catalog().Upstreams, func(u *task.Upstream) bool { return u.Name == upstream })
	if key.upstream = unknownUpstream; known {
		key.upstream = strings.Clone(upstream) // it may point into a request
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if m = t.meters[key]; m == nil {
		m = &meter{meterKey: key, tally: tally{outcomes: map[string]uint64{}}}
		if op == OpSend || op == OpQuery {
			m.history = &t.history
		}
		t.meters[key] = m
	}
	return m
}

func (m *meter) observe(outcome string, took time.Duration) {
	m.inFlight.Add(-1)
	bucket, _ := slices.BinarySearch(durationBounds[:], took.Seconds())
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tally.outcomes[outcome] == 0 && (len(m.tally.outcomes) >= maxOutcomes || !isWord(outcome)) {
		outcome = otherOutcome
	}
	m.tally.outcomes[outcome]++
	m.tally.durations[bucket]++
	m.tally.seconds += took.Seconds()
}

func isWord(text string) bool {
	return text != "" && len(text) <= 32 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz-_") == ""
}

// A reading is the sum of some meters.
type reading struct {
	tally
	inFlight int64
}

// read returns the meters by operation and, if named, by upstream.
func (t *Telemetry) read(named bool) (map[meterKey]*reading, map[string]uint64) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	readings := map[meterKey]*reading{}
	for key, m := range t.meters {
		if !named {
			key.upstream = ""
		}
		if readings[key] == nil {
			readings[key] = &reading{outcomes: map[string]uint64{}}
		}
		readings[key].add(m)
	}
	return readings, maps.Clone(t.refusals)
}

func (r *reading) add(m *meter) {
	r.inFlight += m.inFlight.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	for outcome, count := range m.tally.outcomes {
		r.outcomes[outcome] += count
	}
	for bucket, count := range m.tally.durations {
		r.durations[bucket] += count
	}
	r.seconds += m.tally.seconds
}
