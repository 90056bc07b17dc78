// Package telemetry is what the bridge tells its operator: logs without secrets,
// Prometheus metrics, the dashboard's charts and OpenTelemetry traces.
package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"mcp-a2a-bridge/task"
)

// Options are all optional. Tracing is set by the standard OTEL_ variables.
type Options struct {
	// Catalog gives the upstreams' health, and the names that may be labels.
	Catalog func() *task.Catalog
	// Version is the bridge's, for traces.
	Version string
	Logger  *slog.Logger
}

// An Op is an operation on an upstream or its tasks. It is a label, so it is
// always a constant of ours.
type Op string

// The operations that do an upstream's work, and so appear in the charts.
const (
	OpSend  Op = "send"
	OpQuery Op = "query"
)

// OK is the outcome of an operation that has no task's state to report.
const OK = "ok"

// Telemetry measures calls. It runs no goroutine unless traces are exported.
type Telemetry struct {
	catalog func() *task.Catalog
	history history

	metrics, publicMetrics http.Handler

	provider *sdktrace.TracerProvider // nil with no exporter
	tracer   trace.Tracer

	mu       sync.RWMutex
	meters   map[meterKey]*meter
	refusals map[string]uint64
}

// New connects to nothing until there is a span to export.
func New(ctx context.Context, options Options) (*Telemetry, error) {
	t := &Telemetry{catalog: options.Catalog, meters: map[meterKey]*meter{}, refusals: map[string]uint64{}}
	if t.catalog == nil {
		t.catalog = func() *task.Catalog { return &task.Catalog{} }
	}
	t.metrics, t.publicMetrics = t.metricsHandler(true), t.metricsHandler(false)
	var err error
	if t.provider, err = newProvider(ctx, options.Version, cmp.Or(options.Logger, slog.New(slog.DiscardHandler))); err != nil {
		return nil, err
	}
	if t.provider != nil {
		t.tracer = t.provider.Tracer("mcp-a2a-bridge")
	}
	return t, nil
}

// Close sends the spans that are left, until ctx ends.
func (t *Telemetry) Close(ctx context.Context) error {
	if t.provider == nil {
		return nil
	}
	return t.provider.Shutdown(ctx)
}

// A Call is an operation under way. The zero Call measures nothing.
type Call struct {
	meter *meter
	start time.Time
	span  trace.Span
}

// Begin counts an operation where it comes in. When traces are exported, it
// starts a span under carried and writes that back as the new parent.
func (t *Telemetry) Begin(op Op, upstream, skill string, carried *task.Trace) Call {
	m := t.meterFor(op, upstream)
	m.inFlight.Add(1)
	return Call{meter: m, start: time.Now(), span: t.startSpan(trace.SpanKindServer, m.meterKey, skill, carried)}
}

// BeginWork is Begin at the worker that dials the upstream. It only traces: the
// call was counted where it came in.
func (t *Telemetry) BeginWork(op Op, upstream, skill string, carried *task.Trace) Call {
	return Call{span: t.startSpan(trace.SpanKindClient, meterKey{op, upstream}, skill, carried)}
}

// End is called once. The outcome is [OK], a [task.State] or a [task.Code].
func (c Call) End(outcome string) {
	if c.meter != nil {
		took := time.Since(c.start)
		c.meter.observe(outcome, took)
		if c.meter.history != nil {
			c.meter.history.record(c.start.Add(took), took, failed(outcome))
		}
	}
	if c.span != nil {
		endSpan(c.span, outcome)
	}
}

// failed tells an error from an answer, a question, or a caller's change of mind.
func failed(outcome string) bool {
	switch task.State(outcome) {
	case OK, task.Submitted, task.Working, task.InputRequired, task.AuthRequired, task.Completed, task.Canceled:
		return false
	default:
		return task.Code(outcome) != task.Abandoned
	}
}

// Refused counts a request that was turned away. The reason is a constant of ours.
func (t *Telemetry) Refused(reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusals[reason]++
}
