package telemetry_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"mcp-a2a-bridge/internal/telemetry"
	"mcp-a2a-bridge/task"
)

const (
	traceID  = "4bf92f3577b34da6a3ce929d0e0e4736"
	hostSpan = "00f067aa0ba902b7"
)

var incoming = task.Trace{Parent: "00-" + traceID + "-" + hostSpan + "-01", State: "vendor=1", Baggage: "a=b", Via: "one"}

// start exports traces to the endpoint, if there is one.
func start(t testing.TB, endpoint string) *telemetry.Telemetry {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
	for _, name := range []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_TRACES_EXPORTER"} {
		t.Setenv(name, "")
	}
	catalog := &task.Catalog{Upstreams: []*task.Upstream{{Name: "files", Kind: task.KindServer, Up: true}, {Name: "travel", Kind: task.KindAgent}}}
	measured, err := telemetry.New(context.Background(), telemetry.Options{Catalog: func() *task.Catalog { return catalog }})
	if err != nil {
		t.Fatal(err)
	}
	return measured
}

func scrape(t *testing.T, handler http.Handler, lines ...string) string {
	t.Helper()
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, line := range lines {
		if !strings.Contains(answer.Body.String(), "\n"+line+"\n") {
			t.Errorf("no %s in:\n%s", line, answer.Body)
		}
	}
	return answer.Body.String()
}

func TestScrapesAtOnceAreLimited(t *testing.T) {
	t.Setenv("OTEL_SDK_DISABLED", "true")
	synctest.Test(t, func(t *testing.T) {
		measured, err := telemetry.New(t.Context(), telemetry.Options{Catalog: func() *task.Catalog {
			time.Sleep(time.Second)
			return &task.Catalog{}
		}})
		if err != nil {
			t.Fatal(err)
		}
		var scrapes sync.WaitGroup
		defer scrapes.Wait()
		for range 8 {
			scrapes.Go(func() { scrape(t, measured.PublicMetrics(), `bridge_upstreams{state="up"} 0`) })
			synctest.Wait()
		}
		if got := scrape(t, measured.PublicMetrics()); !strings.Contains(got, "Limit of concurrent requests") {
			t.Errorf("the ninth scrape got:\n%s", got)
		}
	})
}

func TestMetrics(t *testing.T) {
	measured := start(t, "")
	synctest.Test(t, func(*testing.T) {
		for _, upstream := range []string{"files", "files", "travel"} {
			call := measured.Begin(telemetry.OpSend, upstream, "read", &task.Trace{})
			time.Sleep(20 * time.Millisecond)
			call.End(string(task.Completed))
		}
	})
	measured.Begin(telemetry.OpSend, "files", "read", &task.Trace{})
	measured.BeginWork(telemetry.OpSend, "files", "read", &task.Trace{}).End(string(task.Completed))
	measured.Refused("origin")

	scrape(t, measured.Metrics(),
		`bridge_calls_total{op="send",outcome="completed",upstream="files"} 2`,
		`bridge_call_duration_seconds_bucket{op="send",upstream="files",le="0.01"} 0`,
		`bridge_call_duration_seconds_bucket{op="send",upstream="files",le="0.025"} 2`,
		`bridge_call_duration_seconds_sum{op="send",upstream="files"} 0.04`,
		`bridge_calls_in_flight{op="send",upstream="files"} 1`,
		`bridge_upstream_up{kind="server",upstream="files"} 1`,
		`bridge_upstream_up{kind="agent",upstream="travel"} 0`,
		`bridge_refusals_total{reason="origin"} 1`)
	public := scrape(t, measured.PublicMetrics(), `bridge_calls_total{op="send",outcome="completed"} 3`, `bridge_upstreams{state="down"} 1`)
	for _, private := range []string{"files", "travel", "go_info"} {
		if strings.Contains(public, private) {
			t.Errorf("a stranger sees %s", private)
		}
	}
}

func TestLabelsAreBounded(t *testing.T) {
	measured := start(t, "")
	measured.Begin(telemetry.OpSend, "\xff", "", &task.Trace{}).End("\xff")
	for i := range 400 {
		word := "x" + string(rune('a'+i/20)) + string(rune('a'+i%20))
		measured.Begin(telemetry.OpSend, word, "", &task.Trace{}).End(word)
	}
	got := scrape(t, measured.Metrics(), `bridge_call_duration_seconds_count{op="send",upstream="*unknown"} 401`)
	if series := strings.Count(got, "bridge_calls_total{"); series > 50 {
		t.Errorf("%d series", series)
	}
}

func TestHistory(t *testing.T) {
	measured := start(t, "")
	synctest.Test(t, func(t *testing.T) {
		run := func(op telemetry.Op, took time.Duration, outcome string) {
			call := measured.Begin(op, "files", "", &task.Trace{})
			time.Sleep(took)
			call.End(outcome)
		}
		last := func() telemetry.Point {
			points := measured.History()
			return points[len(points)-1]
		}
		for range 9 {
			run(telemetry.OpSend, 10*time.Millisecond, string(task.InputRequired))
		}
		run(telemetry.OpQuery, time.Second, string(task.Timeout))
		run("list", 0, telemetry.OK)
		time.Sleep(telemetry.Step)
		if p := last(); p.Rate != 2 || p.Failures != .2 || math.Abs(p.P50-10) > 1 || math.Abs(p.P95-1000) > 100 {
			t.Errorf("got %+v", p)
		}
		for range 400 { // more than twice round the ring
			run(telemetry.OpSend, 0, telemetry.OK)
			time.Sleep(telemetry.Step)
		}
		if p := last(); p.Rate != .2 {
			t.Errorf("got %+v", p)
		}
		time.Sleep(time.Hour)
		for _, p := range measured.History() {
			if p.Rate != 0 {
				t.Fatalf("an hour later: %+v", p)
			}
		}
	})
}

func TestWithNoExporterTheTracePassesForFree(t *testing.T) {
	measured, carried := start(t, ""), incoming
	allocations := testing.AllocsPerRun(100, func() {
		call := measured.Begin(telemetry.OpSend, "files", "read", &carried)
		measured.BeginWork(telemetry.OpSend, "files", "read", &carried).End(telemetry.OK)
		call.End(telemetry.OK)
	})
	if carried != incoming || allocations > 0 {
		t.Errorf("got %+v with %v allocations", carried, allocations)
	}
}

func TestOneTraceFromHostToUpstream(t *testing.T) {
	exports := make(chan *tracepb.ResourceSpans, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		var request collectorpb.ExportTraceServiceRequest
		if err := proto.Unmarshal(content, &request); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("X-Key") != "key" {
			t.Errorf("%s with %v: %v", r.URL, r.Header, err)
			return
		}
		exports <- request.ResourceSpans[0]
	}))
	defer receiver.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=key")
	t.Setenv("OTEL_SERVICE_NAME", "my-sidecar")
	measured, carried, fresh := start(t, receiver.URL), incoming, task.Trace{Parent: "nonsense"}

	front := measured.Begin(telemetry.OpSend, "files", "read\xff", &carried)
	measured.BeginWork(telemetry.OpSend, "files", "read", &carried).End(string(task.Failed))
	front.End(string(task.Completed))
	measured.Begin(telemetry.OpQuery, "files", "", &fresh).End(telemetry.OK)
	if err := measured.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	close(exports)
	var spans []*tracepb.Span
	for export := range exports {
		if !strings.Contains(export.Resource.String(), "my-sidecar") {
			t.Errorf("the resource is %v", export.Resource)
		}
		spans = append(spans, export.ScopeSpans[0].Spans...)
	}
	if len(spans) != 3 {
		t.Fatalf("got %v", spans)
	}
	work, served, root := spans[0], spans[1], spans[2]
	header := func(span *tracepb.Span) string { return fmt.Sprintf("00-%x-%x-01", span.TraceId, span.SpanId) }
	parent := func(span *tracepb.Span) string { return fmt.Sprintf("00-%x-%x-01", span.TraceId, span.ParentSpanId) }
	onward := incoming
	onward.Parent = header(work)
	if parent(served) != incoming.Parent || parent(work) != header(served) || carried != onward {
		t.Errorf("the chain is broken: %v, then %v, then %+v", served, work, carried)
	}
	if served.Name != "send files" || served.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR || work.Status.GetCode() != tracepb.Status_STATUS_CODE_ERROR {
		t.Errorf("got %v and %v", served, work)
	}
	if len(root.ParentSpanId) != 0 || !strings.HasPrefix(fresh.Parent, strings.TrimSuffix(header(root), "1")) {
		t.Errorf("a call with no usable trace got %v, and passes on %+v", root, fresh)
	}
}

func BenchmarkCall(b *testing.B) {
	measured, carried := start(b, ""), incoming
	for b.Loop() {
		measured.Begin(telemetry.OpSend, "files", "read", &carried).End(telemetry.OK)
	}
}
