package mcpside_test

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	mcpgoserver "github.com/mark3labs/mcp-go/server"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

func TestDialCard(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, wire dialWire, d *dialled) {
		card := d.card()
		if card.Reached.Binding != wire.transport || card.Reached.Version != wire.revision {
			t.Errorf("reached = %+v", card.Reached)
		}
		if card.Server.Instructions != "Mind your fingers." || rawjson.GetString(card.Server.Info, "version") != "1.2.3" {
			t.Errorf("server = %s", card.Server)
		}
		if card.Skill("await_cancel") == nil || card.Skill("whoami") == nil || len(card.Warnings) > 0 {
			t.Errorf("the first or the last page is missing from %d skills; warnings: %q", len(card.Skills), card.Warnings)
		}
		if d.card() != card {
			t.Error("an unchanged server has another card")
		}
	})
}

func TestDialEveryServerAndRevision(t *testing.T) {
	servers := map[string]mcpside.ClientOptions{
		"mcp-go on stdio": dialChild("mcp-go"),
		"mcp-go on HTTP":  dialHandler(t, mcpgoserver.NewStreamableHTTPServer(newMCPGoServer())),
		"JSON replies":    dialHandler(t, workshopHandler("2026-07-28", sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true})),
		"no session":      dialHandler(t, workshopHandler("2025-11-25", sdk.StreamableHTTPOptions{Stateless: true})),
		"2025-03-26":      dialWire{"http", "2025-03-26"}.options(t),
		"2024-11-05":      dialWire{"sse", "2024-11-05"}.options(t),
	}
	sse := dialHandler(t, mcpgoserver.NewSSEServer(newMCPGoServer()))
	sse.URL += "/sse"
	servers["mcp-go on SSE"] = sse
	for name, options := range servers {
		t.Run(name, func(t *testing.T) { dial(t, options).call("echo", `{"n":1}`).wantAnswer(`{"n":1}`) })
	}
}

func TestDialPayloadsCrossUnchanged(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
		const exact = `{"z":9007199254740993,"a":1.10}`
		if turn := d.call("echo", exact).wantAnswer(exact); len(turn.events) != 1 || turn.events[0].Task == nil {
			t.Errorf("a quick call gave %d events, want one whole task", len(turn.events))
		}
		large := `{"text":"` + strings.Repeat("x", 300_000) + `"}`
		d.call("echo", large).wantAnswer(large)
		if got := d.call("echo", "{\r\n\"a\":\n1}").wantState(task.Completed).text(); string(rawjson.Get([]byte(got), "a")) != "1" {
			t.Errorf("arguments on several lines arrived as %q", got)
		}
	})
}

func TestDialConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
		var callers sync.WaitGroup
		for n := range 32 {
			callers.Go(func() {
				arguments := fmt.Sprintf(`{"n":%d}`, n)
				if turn := d.call("echo", arguments); turn.text() != arguments {
					t.Errorf("call %d got %q, %v", n, turn.text(), turn.err)
				}
			})
		}
		callers.Wait()
	})
}

func TestDialFailures(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
		if text := d.call("fail", `{}`).wantState(task.Failed).text(); !strings.Contains(text, "the saw broke") {
			t.Errorf("a tool's own failure says %q", text)
		}
		refusal := task.AsError(d.call("refuse", `{}`).err).MCP
		if refusal == nil || refusal.Code != -32050 || string(refusal.Data) != `{"need":9007199254740993}` {
			t.Errorf("the server's error arrived as %+v", refusal)
		}
		wantDialError(t, d.call("plane", `{}`).err, task.UnknownSkill, `"plane"`)
	})
}

func TestDialProgressAndLogs(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
		request := toolRequest("progress", `{}`)
		if got := d.send(request).wantAnswer("done").updates(); got != nil {
			t.Errorf("updates that nobody asked for: %q", got)
		}
		request.Progress = true
		if got := d.send(request).wantAnswer("done").updates(); !slices.Equal(got, []string{"step 1", "step 2", "step 3"}) {
			t.Errorf("progress = %q", got)
		}
		for _, c := range []struct {
			level string
			lines int
		}{{"debug", 2}, {"warning", 1}} {
			request = hostToolRequest("log", `{}`)
			request.Host.LogLevel = c.level
			if got := d.send(request).wantAnswer("done").updates(); len(got) != c.lines {
				t.Errorf("log lines at %s = %q", c.level, got)
			}
		}
	})
}

func TestDialPassesMetaAndTrace(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
		request := hostToolRequest("meta", `{}`)
		request.Host.Meta = jsontext.Value(`{"example.com/tag":"blue","progressToken":1,"traceparent":"forged"}`)
		request.Trace = task.Trace{Parent: "00-abc-def-01", Via: "hop"}
		meta := []byte(d.send(request).wantState(task.Completed).text())
		for name, want := range map[string]string{
			"example.com/tag": `"blue"`, "traceparent": `"00-abc-def-01"`, "bridge/via": `"hop"`, "progressToken": "",
		} {
			if got := string(rawjson.Get(meta, name)); got != want {
				t.Errorf("_meta[%s] = %s, want %s", name, got, want)
			}
		}
	})
}

func TestDialCancelReachesTheTool(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
		ctx, cancel := context.WithCancel(d.ctx)
		defer cancel()
		request := toolRequest("hang", `{}`)
		request.Stream = true
		var last error
		for _, last = range d.Send(ctx, request) {
			cancel()
		}
		wantDialError(t, last, task.Abandoned)
		d.call("await_cancel", `{}`).wantAnswer("cancelled")

		_, stopReading := d.firstEvent(request)
		stopReading()
		d.call("await_cancel", `{}`).wantAnswer("cancelled")
	})
}

func TestDialQueries(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
		const shed = `{"uri":"plan://shed"}`
		result, err := d.Query(d.ctx, &task.Query{Method: "resources/read", Params: jsontext.Value(shed)})
		if err != nil || !strings.Contains(string(result), "four walls") {
			t.Errorf("resources/read = %s, %v", result, err)
		}
		_, err = d.Query(d.ctx, &task.Query{Method: "tools/call", Params: jsontext.Value(`{"name":"echo"}`)})
		wantDialError(t, err, task.MethodNotFound)

		var reader string
		for _, skill := range d.card().Skills {
			if skill.Query == "resources/read" {
				reader = skill.ID
			}
		}
		var written rawjson.Writer
		d.call(reader, shed).wantState(task.Completed).task.Write(&written)
		if !strings.Contains(string(written.Bytes), "four walls") {
			t.Errorf("the skill that reads resources gave %s", written.Bytes)
		}
	})
}

func TestDialWatch(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
		before := d.card()
		next := d.watch("plan://shed")
		d.call("touch", `{}`).wantAnswer("done")
		if change, err := next(); change.Resource != "plan://shed" {
			t.Fatalf("after an update: %+v, %v", change, err)
		}
		d.call("grow", `{}`).wantAnswer("done")
		if change, err := next(); !change.Card {
			t.Fatalf("after a new tool: %+v, %v", change, err)
		}
		if after := d.card(); after == before || after.Skill("grown") == nil {
			t.Error("the card lacks the new tool")
		}
		d.call("grow", `{}`).wantAnswer("done")
		if change, err := next(); !change.Card {
			t.Fatalf("after the same tool was announced again: %+v, %v", change, err)
		}
	})
}

func BenchmarkDialCall(b *testing.B) {
	echo := func(r *scriptedRequest) {
		r.result(`{"content":[],"structuredContent":` + string(rawjson.Get(r.Params, "arguments")) + `}`)
	}
	for _, size := range []int{10, 1 << 20} {
		arguments := `{"text":"` + strings.Repeat("x", size) + `"}`
		for transport, options := range map[string]mcpside.ClientOptions{
			"stdio": dialChild("plain"),
			"http":  dialHandler(b, &scriptedServer{script: dialScript{"tools/call": echo}}),
		} {
			b.Run(fmt.Sprint(transport, "/", size), func(b *testing.B) {
				d, request := dial(b, options), toolRequest("work", arguments)
				d.card()
				b.ReportAllocs()
				b.SetParallelism(8)
				b.ResetTimer()
				b.RunParallel(func(pb *testing.PB) {
					for pb.Next() {
						for _, err := range d.Send(d.ctx, request) {
							if err != nil {
								b.Error(err)
							}
						}
					}
				})
			})
		}
	}
}
