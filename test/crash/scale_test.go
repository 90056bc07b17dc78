//go:build linux

package crash

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/task"
	"mcp-a2a-bridge/test/crash/load"
)

var scale = flag.Bool("scale", false, "run the TestScale tests, which take minutes")

func needScale(t *testing.T) {
	if !*scale {
		t.Skip("needs -scale")
	}
}

// proc returns a submatch of one of the bridge's files in /proc, as numbers.
func (s *station) proc(file, pattern string) (sum int) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.Process.Process.Pid, file))
	if err != nil {
		s.t.Fatal(err)
	}
	for _, number := range regexp.MustCompile(pattern).FindStringSubmatch(string(text))[1:] {
		n, _ := strconv.Atoi(number) // The pattern admits only digits.
		sum += n
	}
	return sum
}

func (s *station) peakMiB() int { return s.proc("status", `VmHWM:\s*(\d+)`) >> 10 }

// cost returns the bridge's CPU time for each of n calls.
func (s *station) cost(n, callers int, call func(i int) error) time.Duration {
	s.t.Helper()
	const tick, userAndSystem = 10 * time.Millisecond, `\)(?: \S+){11} (\d+) (\d+)`
	before := s.proc("stat", userAndSystem)
	group, ctx := errgroup.WithContext(s.t.Context())
	group.SetLimit(callers)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return call(i) })
	}
	if err := group.Wait(); err != nil {
		s.t.Fatal(err)
	}
	return time.Duration(s.proc("stat", userAndSystem)-before) * tick / time.Duration(n)
}

func (s *station) fill(n int, upstream, skill, more string) []string {
	ids := make([]string, n)
	s.cost(n, 32, func(i int) error {
		view, err := s.send(upstream, load.Message(task.NewID(), skill, "")+more)
		ids[i] = view.ID
		return err
	})
	return ids
}

func TestScaleOfWaitingTasks(t *testing.T) {
	needScale(t)
	for _, c := range []struct {
		upstream, skill, more string
		state                 task.State
	}{
		{load.Plain, load.Ask, "", task.InputRequired},
		{load.Streamed, load.Hold, load.AtOnce, task.Working},
	} {
		t.Run(string(c.state), func(t *testing.T) {
			s := newStation(t, "limits: {callsPerUpstream: 10000}\nlogLevel: warn")
			ids := s.fill(10_000, c.upstream, c.skill, c.more)
			s.wants(c.state, "")(s.get(c.upstream, ids[0]))
			before, killed := s.peakMiB(), time.Now()
			s.crash()
			if s.ends.Release(); c.state == task.Working {
				for _, id := range ids {
					s.wants(task.Completed, "answer to")(s.awaitEnd(c.upstream, id))
				}
			} else {
				s.wants(c.state, "")(s.get(c.upstream, ids[len(ids)-1]))
			}
			t.Logf("peak RSS %d MiB; after a kill, %d MiB and %s to take them up", before, s.peakMiB(), time.Since(killed).Round(time.Millisecond))
			if max(before, s.peakMiB()) >= 500 {
				t.Error("that is not under 500 MiB")
			}
		})
	}
}

func wantRatio(t *testing.T, what string, small, large time.Duration, most float64) {
	t.Helper()
	ratio := float64(large) / float64(small)
	if t.Logf("%s: %s, then %s of CPU: %.2fx", what, small, large, ratio); ratio > most {
		t.Errorf("that is over %gx", most)
	}
}

func TestScaleOfReads(t *testing.T) {
	needScale(t)
	s := newStation(t, "logLevel: warn")
	var ids []string
	measure := func(stored int) (get, list time.Duration) {
		ids = append(ids, s.fill(stored-len(ids), load.Plain, load.Quick, "")...)
		get = s.cost(10_000, 4, func(i int) error { _, err := s.get(load.Plain, ids[i*7919%stored]); return err })
		list = s.cost(2000, 4, func(int) error { _, err := s.to(load.Plain).A2A(t.Context(), "ListTasks", "", nil); return err })
		return get, list
	}
	get, list := measure(1000)
	laterGet, laterList := measure(100_000)
	wantRatio(t, "GetTask with 1,000 and 100,000 stored", get, laterGet, 2)
	wantRatio(t, "ListTasks", list, laterList, 2)
	t.Logf("peak RSS %d MiB", s.peakMiB())
}

// chatter returns the config of an agent that streams as many chunks as its
// message says, once started is closed. The SDK's would copy its task for each.
func chatter(t *testing.T, chunk string, started <-chan struct{}) string {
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

func newChatterStation(t *testing.T, chunk string, started <-chan struct{}) *station {
	return newStation(t, "", "--config", load.File(t, "agents:"+chatter(t, chunk, started)))
}

func TestScaleOfChunks(t *testing.T) {
	needScale(t)
	const chunk = "token "
	started := make(chan struct{})
	close(started)
	s := newChatterStation(t, chunk, started)
	for _, method := range []string{"SendStreamingMessage", "SendMessage"} {
		measure := func(chunks, times int) time.Duration {
			return s.cost(times, 1, func(int) error {
				view, err := s.to("chatter").A2A(t.Context(), method, load.Message(strconv.Itoa(chunks), "", ""), nil)
				if err == nil && view.Text != strings.Repeat(chunk, chunks) {
					err = fmt.Errorf("%d chunks gave %d bytes", chunks, len(view.Text))
				}
				return err
			})
		}
		// Ten times, and a margin for the garbage collector and for noise.
		wantRatio(t, method+" with 10,000 and 100,000 chunks", measure(10_000, 50), measure(100_000, 5), 13)
	}
}

// The stream is far larger than the sockets' buffers, so its first reader is
// still stalled when the second has had it all.
func TestStalledReaderHoldsUpNobody(t *testing.T) {
	t.Parallel()
	const chunks = 2000
	chunk, started := strings.Repeat("x", 10_000), make(chan struct{})
	s := newChatterStation(t, chunk, started)
	ids, stalled := make(chan string, 1), make(chan error, 1)
	stall, wake := context.WithCancel(t.Context())
	defer wake()
	go func() {
		view, err := s.to("chatter").A2A(t.Context(), "SendStreamingMessage", load.Message(strconv.Itoa(chunks), "", ""), func(view load.View) {
			if stall.Err() == nil {
				ids <- view.ID
				<-stall.Done()
			}
		})
		if err == nil && len(view.Text) != chunks*len(chunk) {
			err = fmt.Errorf("the stalled reader got %d bytes in the end", len(view.Text))
		}
		stalled <- err
	}()
	start := sync.OnceFunc(func() { close(started) })
	s.wants(task.Completed, strings.Repeat(chunk, chunks))(s.to("chatter").A2A(t.Context(), "SubscribeToTask", fmt.Sprintf(`"id":%q`, <-ids), func(load.View) { start() }))
	s.wants(task.Completed, "answer to other")(s.send(load.Plain, load.Message("other", load.Quick, "")))
	wake()
	if err := <-stalled; err != nil {
		t.Error(err)
	}
}
