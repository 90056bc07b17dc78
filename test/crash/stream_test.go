//go:build linux

package crash

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/task"
	"mcp-a2a-bridge/test/crash/load"
)

// chatter returns the config of an agent that streams as many chunks as its
// message says, once started is closed. The SDK's would copy its task for each.
func chatter(t testing.TB, chunk string, started <-chan struct{}) string {
	return "\n  chatter: " + testkit.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Params struct {
				Message struct{ Parts []struct{ Text string } }
			}
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			fmt.Fprintf(w, `{"name":"chatter","description":"Chatters.","version":"1","capabilities":{"streaming":true},"skills":[],`+
				`"supportedInterfaces":[{"url":"http://%s","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`, r.Host)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		send := func(kind, members string) {
			fmt.Fprintf(w, "data: {\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{%q:{\"contextId\":\"c\",%s}}}\n\n", request.ID, kind, members)
		}
		send("task", `"id":"t","status":{"state":"TASK_STATE_WORKING"}`)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-started:
		case <-r.Context().Done():
		}
		n, _ := strconv.Atoi(request.Params.Message.Parts[0].Text)
		for i := range n {
			send("artifactUpdate", fmt.Sprintf(`"taskId":"t","append":%t,"artifact":{"artifactId":"a","parts":[{"text":%q}]}`, i > 0, chunk))
		}
		send("statusUpdate", `"taskId":"t","status":{"state":"TASK_STATE_COMPLETED"}`)
	}))
}

func newChatterStation(t testing.TB, chunk string, started <-chan struct{}) *station {
	return newStation(t, "", "--config", load.File(t, "agents:"+chatter(t, chunk, started)))
}

// BenchmarkChunks compares the CPU of 100,000 chunks with that of 10,000.
func BenchmarkChunks(b *testing.B) {
	const chunk = "token "
	started := make(chan struct{})
	close(started)
	s := newChatterStation(b, chunk, started)
	for b.Loop() {
		for _, method := range []string{"SendStreamingMessage", "SendMessage"} {
			measure := func(chunks, times int) time.Duration {
				return s.cost(times, 1, func(int) error {
					view, err := s.to("chatter").A2A(b.Context(), method, load.Message(strconv.Itoa(chunks), "", ""), nil)
					if err == nil && view.Text != strings.Repeat(chunk, chunks) {
						err = fmt.Errorf("%d chunks gave %d bytes", chunks, len(view.Text))
					}
					return err
				})
			}
			reportRatio(b, method, measure(10_000, 50), measure(100_000, 5))
		}
	}
}

func TestStalledReaderHoldsUpNobody(t *testing.T) {
	t.Parallel()
	readBesideAnother(t, true)
}

// BenchmarkStalledReader compares a stream's time beside a stalled reader with
// its time beside one that keeps up.
func BenchmarkStalledReader(b *testing.B) {
	for b.Loop() {
		var keepingUp, stalled time.Duration
		const times = 5
		for range times {
			keepingUp += readBesideAnother(b, false) / times
			stalled += readBesideAnother(b, true) / times
		}
		reportRatio(b, "stream", keepingUp, stalled)
	}
}

// readBesideAnother returns how long a second reader takes over a stream. That
// is far larger than the sockets' buffers, so a first reader that stalls still
// does when the second has had it all.
func readBesideAnother(t testing.TB, stalls bool) time.Duration {
	const chunks = 2000
	chunk, started := strings.Repeat("x", 10_000), make(chan struct{})
	s := newChatterStation(t, chunk, started)
	ids, first := make(chan string, 1), make(chan error, 1)
	stall, wake := context.WithCancel(t.Context())
	defer wake()
	if !stalls {
		wake()
	}
	go func() {
		var named sync.Once
		view, err := s.to("chatter").A2A(t.Context(), "SendStreamingMessage", load.Message(strconv.Itoa(chunks), "", ""), func(view load.View) {
			named.Do(func() { ids <- view.ID })
			<-stall.Done()
		})
		if err == nil && len(view.Text) != chunks*len(chunk) {
			err = fmt.Errorf("the first reader got %d bytes in the end", len(view.Text))
		}
		first <- err
	}()
	id, start, began := <-ids, sync.OnceFunc(func() { close(started) }), time.Now()
	view, err := s.to("chatter").A2A(t.Context(), "SubscribeToTask", fmt.Sprintf(`"id":%q`, id), func(load.View) { start() })
	took := time.Since(began)
	s.wants(task.Completed, strings.Repeat(chunk, chunks))(view, err)
	s.wants(task.Completed, "answer to other")(s.send(load.Plain, load.Message("other", load.Quick, "")))
	wake()
	if err := <-first; err != nil {
		t.Error(err)
	}
	return took
}
