package a2aside

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"mcp-a2a-bridge/task"
)

// cannedAgent answers without a network, so that only the client is timed.
type cannedAgent struct{ contentType, body string }

func (a cannedAgent) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet {
		a = cannedAgent{"application/json", scriptedCard}
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {a.contentType}},
		Body: io.NopCloser(strings.NewReader(a.body)), ContentLength: int64(len(a.body)),
	}, nil
}

func BenchmarkDial(b *testing.B) {
	text := strings.Repeat("x", 200)
	event := func(result string) string { return "data: " + scriptedResult(result) + "\n\n" }
	chunks := strings.Join(slices.Repeat([]string{event(scriptedChunk(text, true))}, 100), "")
	for name, agent := range map[string]cannedAgent{
		"small":      {"application/json", scriptedResult(strings.Replace(scriptedWhole, "whole", text, 1))},
		"100 chunks": {mediaTypeSSE, event(scriptedStart) + chunks + event(scriptedEnd)},
	} {
		b.Run(name, func(b *testing.B) {
			client := NewClient(ClientOptions{URL: "http://canned.test", HTTPClient: &http.Client{Transport: agent}})
			defer client.Close()
			request := &task.Request{Skill: "echo", Message: textRequest(text).Message}
			b.ReportAllocs()
			for b.Loop() {
				for _, err := range client.Send(b.Context(), request) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
