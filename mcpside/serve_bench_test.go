package mcpside_test

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

// An instantHub answers at once, so that a benchmark times only the Server.
type instantHub struct {
	task.Hub
	card   *agentcard.Card
	answer task.Event
}

func (h instantHub) Card(context.Context, *task.Call) (*agentcard.Card, error) { return h.card, nil }

func (h instantHub) Send(context.Context, *task.Request) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) { yield(h.answer, nil) }
}

func BenchmarkServedSmallCall(b *testing.B) {
	text := strings.Repeat("word ", 40)
	server := mcpside.NewServer(instantHub{card: newDeskAgent().card.Load(), answer: deskAnswer(task.TextPart(text))}, mcpside.ServerOptions{})
	body := requestAlone("tools/call", `{"name":"echo","arguments":{"message":"`+text+`"}}`, noCapabilities)
	request := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(body))
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"echo"},
	}
	response := httptest.NewRecorder()
	b.ReportAllocs()
	for b.Loop() {
		response.Body.Reset()
		request.Body = io.NopCloser(strings.NewReader(body))
		server.Serve(response, request, "desk")
	}
	if !strings.Contains(response.Body.String(), text) {
		b.Fatal(response.Body)
	}
}
