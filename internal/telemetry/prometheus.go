package telemetry

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics serves every metric, by upstream, with those of the Go runtime and
// the process. None says anything of callers.
func (t *Telemetry) Metrics() http.Handler { return t.metrics }

// PublicMetrics serves what a stranger may see: totals, with no upstream's name.
func (t *Telemetry) PublicMetrics() http.Handler { return t.publicMetrics }

// metricsHandler registers nothing until the first scrape.
func (t *Telemetry) metricsHandler(named bool) http.Handler {
	handler := sync.OnceValue(func() http.Handler {
		registry := prometheus.NewRegistry()
		registry.MustRegister(collector{t, named})
		if named {
			registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		}
		return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8, DisableCompression: true})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) })
}

// A collector describes nothing in advance, since its metrics appear with the first call.
type collector struct {
	*Telemetry
	named bool
}

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c.collectCalls(out, c.named)
	c.collectHealth(out, c.named)
}

func (t *Telemetry) collectCalls(out chan<- prometheus.Metric, named bool) {
	labels := func(op, upstream string, more ...string) []string {
		if named {
			more = append(more, upstream)
		}
		return append(more, op)
	}
	calls := prometheus.NewDesc("bridge_calls_total", "Calls that have ended.", labels("op", "upstream", "outcome"), nil)
	duration := prometheus.NewDesc("bridge_call_duration_seconds", "How long calls took.", labels("op", "upstream"), nil)
	inFlight := prometheus.NewDesc("bridge_calls_in_flight", "Calls under way.", labels("op", "upstream"), nil)
	refused := prometheus.NewDesc("bridge_refusals_total", "Requests that were turned away.", []string{"reason"}, nil)

	readings, refusals := t.read(named)
	for key, r := range readings {
		op := string(key.op)
		for outcome, count := range r.outcomes {
			out <- prometheus.MustNewConstMetric(calls, prometheus.CounterValue, float64(count), labels(op, key.upstream, outcome)...)
		}
		var count uint64
		buckets := map[float64]uint64{}
		for i, bound := range durationBounds {
			count += r.durations[i]
			buckets[bound] = count
		}
		count += r.durations[len(durationBounds)]
		out <- prometheus.MustNewConstHistogram(duration, count, r.seconds, buckets, labels(op, key.upstream)...)
		out <- prometheus.MustNewConstMetric(inFlight, prometheus.GaugeValue, float64(r.inFlight), labels(op, key.upstream)...)
	}
	for reason, count := range refusals {
		out <- prometheus.MustNewConstMetric(refused, prometheus.CounterValue, float64(count), reason)
	}
}

func (t *Telemetry) collectHealth(out chan<- prometheus.Metric, named bool) {
	each := prometheus.NewDesc("bridge_upstream_up", "1 if the upstream can be reached, else 0.", []string{"upstream", "kind"}, nil)
	total := prometheus.NewDesc("bridge_upstreams", "Upstreams that are up, and down.", []string{"state"}, nil)

	upstreams := t.catalog().Upstreams
	var allUp float64
	for _, upstream := range upstreams {
		var up float64
		if upstream.Up {
			up = 1
		}
		allUp += up
		if named {
			out <- prometheus.MustNewConstMetric(each, prometheus.GaugeValue, up, upstream.Name, string(upstream.Kind))
		}
	}
	out <- prometheus.MustNewConstMetric(total, prometheus.GaugeValue, allUp, "up")
	out <- prometheus.MustNewConstMetric(total, prometheus.GaugeValue, float64(len(upstreams))-allUp, "down")
}
