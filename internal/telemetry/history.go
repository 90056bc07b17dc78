package telemetry

import (
	"math"
	"sync"
	"time"
)

const (
	// Step is the time that one Point covers.
	Step = 5 * time.Second

	historySteps = 180

	// Latencies are kept in buckets that grow by a quarter of an octave from
	// 10 µs to about 40 minutes, so a percentile is within 10%.
	shortestLatency  = 10 * time.Microsecond
	bucketsPerOctave = 4
	latencyBuckets   = 112
)

// A Point is one step of the dashboard's charts.
type Point struct {
	At       time.Time `json:"at"`       // its start
	Rate     float64   `json:"rate"`     // calls that ended, a second
	Failures float64   `json:"failures"` // those that failed, a second
	P50      float64   `json:"p50"`      // milliseconds; 0 with no calls
	P95      float64   `json:"p95"`
}

// A history is a ring of steps, each cleared when it is next written to.
type history struct {
	mu    sync.Mutex
	steps [historySteps + 1]step // and the one under way
}

type step struct {
	number          int64
	calls, failures uint32
	latencies       [latencyBuckets]uint32
}

func stepNumber(at time.Time) int64 { return at.UnixNano() / int64(Step) }

func (h *history) slot(number int64) *step { return &h.steps[uint64(number)%uint64(len(h.steps))] }

func (h *history) record(at time.Time, took time.Duration, failed bool) {
	number := stepNumber(at)
	octaves := math.Log2(float64(max(took, shortestLatency)) / float64(shortestLatency))
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.slot(number)
	if s.number != number {
		*s = step{number: number}
	}
	s.calls++
	if failed {
		s.failures++
	}
	s.latencies[min(int(octaves*bucketsPerOctave), latencyBuckets-1)]++
}

// History returns this bridge's sends and queries of the last 15 minutes, oldest
// first. The step under way is left out, since its rate is not yet known.
func (t *Telemetry) History() []Point {
	first := stepNumber(time.Now()) - historySteps
	points := make([]Point, historySteps)
	t.history.mu.Lock()
	defer t.history.mu.Unlock()
	for i := range points {
		number, point := first+int64(i), &points[i]
		point.At = time.Unix(0, number*int64(Step))
		if s := t.history.slot(number); s.number == number {
			point.Rate, point.Failures = float64(s.calls)/Step.Seconds(), float64(s.failures)/Step.Seconds()
			point.P50, point.P95 = s.percentile(.5), s.percentile(.95)
		}
	}
	return points
}

func (s *step) percentile(share float64) (milliseconds float64) {
	bucket, seen := 0, s.latencies[0]
	for float64(seen) < share*float64(s.calls) {
		bucket++
		seen += s.latencies[bucket]
	}
	return shortestLatency.Seconds() * 1000 * math.Exp2((float64(bucket)+.5)/bucketsPerOctave)
}
