package a2aside

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/task"
)

// An instantHub finishes each task at once, which leaves the Server's own cost.
type instantHub struct{ task.Hub }

func (instantHub) Send(_ context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		yield(task.Event{Task: &task.Task{
			ID: "task", ContextID: "context", Status: task.Status{State: task.Completed, Timestamp: time.Unix(1e9, 0)},
			Artifacts: []task.Artifact{{ID: "artifact", Parts: request.Message.Parts}},
		}}, nil)
	}
}

func BenchmarkServeSmallSend(b *testing.B) {
	const params = `{"configuration":{"historyLength":0},"message":{"messageId":"m","role":"ROLE_USER",` +
		`"parts":[{"data":{"tool":"search","arguments":{"query":"late orders","limit":5}}}]}}`
	server := NewServer(instantHub{}, ServerOptions{})
	defer server.Close()
	for _, c := range []struct{ name, path, body string }{
		{"JSON-RPC", "", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":` + params + `}`},
		{"JSON-RPC 0.3", "", `{"jsonrpc":"2.0","id":1,"method":"message/send","params":` + params + `}`},
		{"HTTP+JSON", "/message:send", params},
	} {
		b.Run(c.name, func(b *testing.B) {
			body := strings.NewReader(c.body)
			request, response := httptest.NewRequest(http.MethodPost, "/a2a", body), httptest.NewRecorder()
			request.Body = io.NopCloser(body)
			b.ReportAllocs()
			for b.Loop() {
				body.Reset(c.body)
				response.Body.Reset()
				server.Serve(response, request, task.AllServers, c.path)
			}
			if !strings.Contains(response.Body.String(), "late orders") {
				b.Fatal(response.Body)
			}
		})
	}
}
