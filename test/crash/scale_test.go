//go:build linux

package crash

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"mcp-a2a-bridge/task"
	"mcp-a2a-bridge/test/crash/load"
)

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

func (s *station) peakMiB() float64 { return float64(s.proc("status", `VmHWM:\s*(\d+)`) >> 10) }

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

func (s *station) fill(n int, upstream, method, skill, more string) []string {
	ids := make([]string, n)
	s.cost(n, 32, func(i int) error {
		view, err := s.to(upstream).A2A(s.t.Context(), method, load.Message(task.NewID(), skill, "")+more, nil)
		ids[i] = view.ID
		return err
	})
	return ids
}

// BenchmarkWaitingTasks has 10,000 tasks wait at once, and then kills their bridge.
func BenchmarkWaitingTasks(b *testing.B) {
	for _, c := range []struct {
		upstream, skill, more string
		state                 task.State
	}{
		{load.Plain, load.Ask, "", task.InputRequired},
		{load.Streamed, load.Hold, load.AtOnce, task.Working},
	} {
		b.Run(string(c.state), func(b *testing.B) {
			for b.Loop() {
				s := newStation(b, "limits: {callsPerUpstream: 10000}")
				ids := s.fill(10_000, c.upstream, "SendMessage", c.skill, c.more)
				s.wants(c.state, "")(s.get(c.upstream, ids[0]))
				b.ReportMetric(s.peakMiB(), "peak-MiB")
				killed := time.Now()
				s.crash()
				if s.ends.Release(); c.state == task.Working {
					for _, id := range ids {
						s.wants(task.Completed, "answer to")(s.awaitEnd(c.upstream, id))
					}
				} else {
					s.wants(c.state, "")(s.get(c.upstream, ids[len(ids)-1]))
				}
				b.ReportMetric(time.Since(killed).Seconds(), "s-to-take-up")
				b.ReportMetric(s.peakMiB(), "peak-MiB-after-kill")
			}
		})
	}
}

// reportRatio gives a cost before and after something has grown.
func reportRatio(b *testing.B, what string, before, after time.Duration) {
	b.ReportMetric(float64(before.Microseconds()), what+"-µs")
	b.ReportMetric(float64(after)/float64(before), what+"-ratio")
}

// BenchmarkReads compares the CPU of a read with 100,000 tasks stored and with 1,000.
func BenchmarkReads(b *testing.B) {
	for name, method := range map[string]string{"behind": "SendMessage", "synced": "SendStreamingMessage"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s := newStation(b, "")
				var ids []string
				measure := func(stored int) (get, list time.Duration) {
					ids = append(ids, s.fill(stored-len(ids), load.Plain, method, load.Quick, "")...)
					get = s.cost(10_000, 4, func(i int) error { _, err := s.get(load.Plain, ids[i*7919%stored]); return err })
					list = s.cost(1000, 4, func(int) error { _, err := s.to(load.Plain).A2A(b.Context(), "ListTasks", "", nil); return err })
					return get, list
				}
				get, list := measure(1000)
				laterGet, laterList := measure(100_000)
				reportRatio(b, "GetTask", get, laterGet)
				reportRatio(b, "ListTasks", list, laterList)
				b.ReportMetric(s.peakMiB(), "peak-MiB")
			}
		})
	}
}
