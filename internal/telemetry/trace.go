package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"mcp-a2a-bridge/task"
)

// maxAttribute bounds text that a caller chose.
const maxAttribute = 200

// otlpSetting returns the variable for traces, or else the one for all signals.
func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// newProvider returns nil unless the environment asks for traces. The SDK reads
// the rest itself: headers, certificates, sampling and batching.
func newProvider(ctx context.Context, version string, logger *slog.Logger) (*sdktrace.TracerProvider, error) {
	wanted := os.Getenv("OTEL_TRACES_EXPORTER")
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || wanted == "none" || wanted == "" && otlpSetting("ENDPOINT") == "" {
		return nil, nil
	}
	// These variables are often set for a whole cluster, so they never stop the bridge.
	if wanted != "" && !strings.Contains(wanted, "otlp") || otlpSetting("PROTOCOL") == "grpc" {
		logger.Warn("traces are off: the bridge exports only OTLP over HTTP; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf " +
			"and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://COLLECTOR:4318/v1/traces")
		return nil, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("setting up the OTLP exporter: %w", err)
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "bridge"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		logger.Warn("some of OTEL_RESOURCE_ATTRIBUTES cannot be read", "error", err)
	}
	return sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(loggingExporter{exporter, logger})), nil
}

// A loggingExporter reports to our log, where the SDK would print past the redactor.
type loggingExporter struct {
	sdktrace.SpanExporter
	logger *slog.Logger
}

func (e loggingExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.logger.Warn("spans were not exported", "spans", len(spans), "error", err)
	}
	return nil
}

// startSpan returns nil, and leaves carried alone, when traces are not exported.
func (t *Telemetry) startSpan(kind trace.SpanKind, key meterKey, skill string, carried *task.Trace) trace.Span {
	if t.tracer == nil {
		return nil
	}
	var w3c propagation.TraceContext
	parent := w3c.Extract(context.Background(), propagation.MapCarrier{"traceparent": carried.Parent, "tracestate": carried.State})
	ctx, span := t.tracer.Start(parent, strings.TrimSpace(string(key.op)+" "+key.upstream), trace.WithSpanKind(kind), trace.WithAttributes(
		attribute.String("bridge.op", string(key.op)),
		attribute.String("bridge.upstream", key.upstream),
		attribute.String("bridge.skill", bounded(skill)),
	))
	onward := propagation.MapCarrier{}
	w3c.Inject(ctx, onward)
	carried.Parent, carried.State = onward["traceparent"], onward["tracestate"]
	return span
}

func endSpan(span trace.Span, outcome string) {
	span.SetAttributes(attribute.String("bridge.outcome", bounded(outcome)))
	if failed(outcome) {
		span.SetStatus(codes.Error, bounded(outcome))
	}
	span.End()
}

// bounded also mends UTF-8, without which a whole batch fails to encode.
func bounded(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxAttribute)], ""))
}
