//go:build unix

package bus_test

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/task"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail for this process.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// inParallel shares n operations among some callers.
func inParallel(callers, n int, do func()) {
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			for i := caller; i < n; i += callers {
				do()
			}
		})
	}
	group.Wait()
}

// measure reports the CPU of the whole process: front, NATS and worker.
func measure(b *testing.B, callers int, do func()) {
	b.ReportAllocs()
	b.ResetTimer()
	began := cpuTime()
	inParallel(callers, b.N, do)
	b.ReportMetric(float64((cpuTime()-began).Nanoseconds())/1e3/float64(b.N), "cpu-µs/op")
}

func sendAll(b *testing.B, to *bus.Bus, request *task.Request) {
	for _, err := range to.Send(context.Background(), request) {
		if err != nil {
			b.Error(err)
		}
	}
}

func embeddedRig(b *testing.B, kind task.Kind, agent task.Agent) *bus.Bus {
	hub := open(b, bus.Options{})
	rig{hub, hub}.work(b, kind, agent)
	return hub
}

func BenchmarkCall(b *testing.B) {
	for _, c := range []struct {
		name          string
		size, callers int
		delivery      task.Delivery
		outside       bool
	}{
		{"small/plain", 100, 16, task.Delivery{KeepAfter: time.Minute, HangUpCancels: true}, false},
		{"small/alone", 100, 1, task.Delivery{KeepAfter: time.Minute, HangUpCancels: true}, false},
		{"small/journalled", 100, 16, task.Delivery{KeepFinished: true}, false},
		{"small/synced", 100, 16, task.Delivery{Stream: true}, false},
		{"small/outside", 100, 16, task.Delivery{}, true},
		{"1MiB", 1 << 20, 4, task.Delivery{}, false},
		{"1MiB/journalled", 1 << 20, 4, task.Delivery{KeepFinished: true}, false},
		{"1MiB/outside", 1 << 20, 4, task.Delivery{}, true},
		{"64MiB", 64 << 20, 1, task.Delivery{}, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			var options bus.Options
			if c.outside {
				options.URL = startNATS(b, server.Options{}).ClientURL()
			}
			hub := open(b, options)
			rig{hub, hub}.work(b, task.KindServer, newAgent(echo))
			part := task.TextPart(string(bytes.Repeat([]byte("x"), c.size)))
			measure(b, c.callers, func() {
				sendAll(b, hub, &task.Request{Call: alice, Delivery: c.delivery, Message: task.NewMessage(task.RoleUser, part)})
			})
		})
	}
}

func BenchmarkChunks(b *testing.B) {
	for _, stream := range []bool{false, true} {
		for _, chunks := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("stream=%t/%d", stream, chunks), func(b *testing.B) {
				token := chunk(task.TextPart("token "))
				hub := embeddedRig(b, task.KindAgent, newAgent(func(_ context.Context, _ *task.Request, emit emit) error {
					for range chunks {
						emit(token)
					}
					emit(status(task.Completed, ""))
					return nil
				}))
				measure(b, 1, func() { sendAll(b, hub, say("go", task.Delivery{Stream: stream})) })
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for _, stored := range []int{1000, 100_000} {
		hub := embeddedRig(b, task.KindServer, newAgent(echo))
		var middle *task.Task
		for range 2 {
			middle = run(b, hub, say("one of many", task.Delivery{KeepFinished: true}))
			inParallel(16, stored/2, func() { sendAll(b, hub, say("one of many", task.Delivery{KeepFinished: true})) })
		}
		b.Run(fmt.Sprintf("Get/%d", stored), func(b *testing.B) {
			measure(b, 1, func() { must(hub.Get(b.Context(), ref(middle)))(b) })
		})
		b.Run(fmt.Sprintf("List/%d", stored), func(b *testing.B) {
			measure(b, 1, func() { must(hub.List(b.Context(), &task.ListRequest{Call: alice}))(b) })
		})
	}
}

func BenchmarkWaitingTasks(b *testing.B) {
	for b.Loop() {
		hub := embeddedRig(b, task.KindServer, newAgent(askThenEcho))
		inParallel(16, 10_000, func() { sendAll(b, hub, say("wait", task.Delivery{})) })
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapInuse+memory.StackInuse)/(1<<20), "MiB/10000")
		if err := hub.Close(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkOpen(b *testing.B) {
	for b.Loop() {
		hub := open(b, bus.Options{})
		b.StopTimer()
		if err := hub.Close(); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	}
}
