package a2aside

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/task"
)

func TestDialWebSocketCarriesEveryCallOnOneConnectionPastAStalledReader(t *testing.T) {
	flood := append(slices.Repeat([]string{scriptedChunk("x", true)}, 2000), scriptedEnd)
	backend, _ := dialScripted(t, scriptStream(flood...))
	front := startLoopbackSite(t, scenario.WebSocketFront(backend.Config.Handler, nil))
	client := dialForTest(t, ClientOptions{URL: backend.URL, Endpoint: "ws" + strings.TrimPrefix(front.URL, "http")})
	var others sync.Once
	foldTurn(client.Send(t.Context(), textRequest("stalls")), func(task.Event) bool {
		others.Do(func() {
			var calls sync.WaitGroup
			for range 4 {
				calls.Go(func() {
					if turn := sendText(t, client, "hi"); turn.err != nil || len(turn.text()) != 2000 {
						t.Errorf("got %d chunks and %v", len(turn.text()), turn.err)
					}
				})
			}
			calls.Wait()
		})
		return true
	}).want(t, task.Completed, strings.Repeat("x", 2000))
	if got := front.connections(); got != 1 {
		t.Errorf("it took %d connections", got)
	}
}

func TestDialWebSocketStopsAStreamWithoutCancellingItsTask(t *testing.T) {
	stopped := make(chan string, 1)
	backend, _ := dialScripted(t, scriptOpen(scriptStream(scriptedStart), nil))
	front := startLoopbackSite(t, scenario.WebSocketFront(backend.Config.Handler, stopped))
	client := dialForTest(t, ClientOptions{URL: backend.URL, Endpoint: "ws" + strings.TrimPrefix(front.URL, "http")})
	foldTurn(client.Send(t.Context(), textRequest("hi")), func(task.Event) bool { return false })
	if id := <-stopped; id != "1" {
		t.Errorf("it stopped stream %q", id)
	}
	backend.wantCalls(t, "SendStreamingMessage")
}
