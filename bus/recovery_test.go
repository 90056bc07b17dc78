package bus_test

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/task"
)

// A valve is a TCP relay to a test's own server. Shut, it makes a bridge as
// silent as one that is paused, or whose machine has gone.
type valve struct {
	url  string
	flow sync.RWMutex
	once sync.Once
}

func newValve(t *testing.T, to *server.Server) *valve {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { listener.Close() })
	v, address := &valve{url: "nats://" + listener.Addr().String()}, to.Addr().String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if upstream, err := net.Dial("tcp", address); err != nil {
				client.Close()
			} else {
				go v.relay(client, upstream)
				go v.relay(upstream, client)
			}
		}
	}()
	return v
}

func (v *valve) relay(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(valveWriter{v, to}, from)
}

type valveWriter struct {
	*valve
	to io.Writer
}

func (w valveWriter) Write(data []byte) (int, error) {
	w.flow.RLock()
	defer w.flow.RUnlock()
	return w.to.Write(data)
}

func (v *valve) shut(t *testing.T) {
	v.flow.Lock()
	t.Cleanup(v.reopen)
}

func (v *valve) reopen() { v.once.Do(v.flow.Unlock) }

// byText is an upstream that leaves a checkpoint only for a message that asks for one.
func byText(g *gate) *fakeAgent {
	agent := newAgent(func(ctx context.Context, request *task.Request, emit emit) error {
		switch request.Message.Text() {
		case "resumable":
			return g.then(checkpointed(status(task.Working, ""), `7`))(ctx, request, emit)
		case "opaque":
			return g.then(status(task.Working, ""))(ctx, request, emit)
		case "ask":
			return askThenEcho(ctx, request, emit)
		}
		return echo(ctx, request, emit)
	})
	agent.follow = finishing
	return agent
}

func TestRestartLosesNothingAndRunsNothingTwice(t *testing.T) {
	t.Parallel()
	options, g := bus.Options{DataDir: t.TempDir()}, newGate()
	old := open(t, options)
	rig{old, old}.work(t, task.KindServer, byText(g))
	resumable, opaque := start(t, old, say("resumable", task.Delivery{})), start(t, old, say("opaque", task.Delivery{}))
	waiting := run(t, old, say("ask", task.Delivery{}))
	quick, cutOff, destructive := say("quick", task.Delivery{KeepFinished: true}), say("opaque", task.Delivery{KeepFinished: true}), say("opaque", task.Delivery{KeepFinished: true})
	destructive.Skill = "wipe"
	done := run(t, old, quick)
	blocked := []<-chan outcome{inBackground(old.Send(t.Context(), cutOff)), inBackground(old.Send(t.Context(), destructive))}
	for range 4 {
		receive(t, g.entered)
	}
	if err := old.Close(); err != nil {
		t.Fatal(err)
	}
	for _, call := range blocked {
		wantCode(t, receive(t, call).err, task.OutcomeUnknown)
	}

	b, agent := open(t, options), byText(g)
	rig{b, b}.work(t, task.KindServer, agent)
	equal(t, "secret", string(b.Secret()), string(old.Secret()))
	equal(t, "resumed text", textOf(awaitEnd(t, b, resumable)), "followed 7")
	equal(t, "failure", awaitEnd(t, b, opaque).Status.Err().Code, task.OutcomeUnknown)
	equal(t, "resent message's task", run(t, b, quick).ID, done.ID)
	equal(t, "failure", run(t, b, cutOff).Status.Err().Code, task.OutcomeUnknown)
	equal(t, "failure", run(t, b, destructive).Status.Err().Code, task.OutcomeUnknown)
	equal(t, "sends", agent.sends.Load(), 0)
	equal(t, "history", historyOf(run(t, b, answer(waiting, "this"))), "ask|which?|this")
}

func TestSecondBridgeTakesTheNextDirectory(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	first, second := open(t, bus.Options{DataDir: dir}), open(t, bus.Options{DataDir: dir})
	equal(t, "directories", first.DataDir()+" "+second.DataDir(), dir+" "+dir+"-2")
	if mode := must(os.Stat(dir))(t).Mode().Perm(); mode != 0o700 && filepath.Separator == '/' {
		t.Fatalf("the directory has mode %o", mode)
	}
}

func TestSilentWorkerIsTakenOverAndFenced(t *testing.T) {
	t.Parallel()
	nats, g := startNATS(t, server.Options{}), newGate()
	v := newValve(t, nats)
	front, paused := open(t, bus.Options{URL: nats.ClientURL(), Timers: quick}), open(t, bus.Options{URL: v.url, Timers: quick})
	stale := byText(g)
	rig{front, paused}.work(t, task.KindAgent, stale)
	first, stream := pulled(t, front.Send(t.Context(), say("resumable", task.Delivery{Stream: true})))
	opaque := start(t, front, say("opaque", task.Delivery{}))
	blocked := inBackground(front.Send(t.Context(), say("opaque", task.Delivery{})))
	for range 3 {
		receive(t, g.entered)
	}

	v.shut(t)
	heir := byText(g)
	rig{front, front}.work(t, task.KindAgent, heir)
	wantCode(t, receive(t, blocked).err, task.OutcomeUnknown)
	equal(t, "streamed text", textOf(must(fold(stream))(t)), "followed 7")
	equal(t, "failure", awaitEnd(t, front, opaque).Status.Err().Code, task.OutcomeUnknown)

	v.reopen()
	close(g.open)
	if err := paused.Drain(t.Context()); err != nil {
		t.Fatal(err)
	}
	equal(t, "text after the old worker's result", textOf(must(paused.Get(t.Context(), ref(first.Task)))(t)), "followed 7")
	equal(t, "state after it", must(front.Get(t.Context(), ref(opaque)))(t).Status.State, task.Failed)
	equal(t, "sends by the heir", heir.sends.Load(), 0)
	equal(t, "cancels by the old worker", len(stale.canceled), 0)
}

func TestCancelIsStoredWhenTheOwnerFallsSilentAfterItsUpstreamHasGone(t *testing.T) {
	t.Parallel()
	nats, g := startNATS(t, server.Options{}), newGate()
	v := newValve(t, nats)
	front, back := open(t, bus.Options{URL: nats.ClientURL(), Timers: quick}), open(t, bus.Options{URL: v.url, Timers: quick})
	w := rig{front, back}.work(t, task.KindAgent, byText(g))
	running := start(t, front, say("resumable", task.Delivery{}))
	drained := make(chan error)
	go func() { drained <- w.Drain(t.Context()) }()
	eventually(t, "the upstream has gone", func() bool { return len(front.Catalog().Upstreams) == 0 })

	v.shut(t)
	equal(t, "state", must(front.Cancel(t.Context(), ref(running)))(t).Status.State, task.Canceled)
	v.reopen()
	close(g.open)
	equal(t, "the drain's error", receive(t, drained), nil)
	equal(t, "state after the owner's result", must(back.Get(t.Context(), ref(running)))(t).Status.State, task.Canceled)
}

func TestCallOfASilentFrontIsCancelled(t *testing.T) {
	t.Parallel()
	nats, g := startNATS(t, server.Options{}), newGate()
	v := newValve(t, nats)
	r := rig{open(t, bus.Options{URL: v.url, Timers: quick}), open(t, bus.Options{URL: nats.ClientURL(), Timers: quick})}
	r.work(t, task.KindServer, newAgent(g.then()))
	call := inBackground(r.front.Send(t.Context(), say("go", task.Delivery{HangUpCancels: true})))
	receive(t, g.entered)
	v.shut(t)
	_ = receive(t, g.stopped)
	wantCode(t, receive(t, call).err, task.OutcomeUnknown)
}

func TestDrainLetsCallsFinishAndHandsKeptTasksOver(t *testing.T) {
	t.Parallel()
	timers := bus.Timers{Handover: time.Millisecond}
	options, g := bus.Options{URL: startNATS(t, server.Options{}).ClientURL(), Timers: timers}, newGate()
	r, leaving := rig{open(t, options), open(t, options)}, byText(g)
	r.work(t, task.KindAgent, leaving)
	_, stream := pulled(t, r.front.Send(t.Context(), say("resumable", task.Delivery{Stream: true})))
	blocked := inBackground(r.front.Send(t.Context(), say("opaque", task.Delivery{})))
	receive(t, g.entered)
	receive(t, g.entered)

	drained := make(chan error)
	go func() { drained <- r.back.Drain(t.Context()) }()
	_ = receive(t, g.stopped)
	refused(t, r.front, say("new", task.Delivery{}), task.Unavailable)
	rig{r.front, r.front}.work(t, task.KindAgent, byText(g))
	equal(t, "handed over", textOf(must(fold(stream))(t)), "followed 7")
	close(g.open)
	equal(t, "finished", textOf(finished(t, blocked)), "opaque")
	equal(t, "drain's error", receive(t, drained), nil)
	equal(t, "cancels", len(leaving.canceled), 0)
}

func TestDrainStopsWhatOutlastsIt(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		g := newGate()
		w := r.work(t, task.KindServer, byText(g))
		blocked := inBackground(r.front.Send(t.Context(), say("opaque", task.Delivery{})))
		receive(t, g.entered)
		over, cancel := context.WithCancel(t.Context())
		cancel()
		if err := w.Drain(over); err == nil || !strings.Contains(err.Error(), "stopped 1 calls") {
			t.Fatalf("Drain returned %v", err)
		}
		wantCode(t, receive(t, blocked).err, task.OutcomeUnknown)
	})
}

func TestReplacedWorkerFinishesItsCalls(t *testing.T) {
	onEachBus(t, bus.Options{Timers: bus.Timers{Handover: time.Millisecond}}, func(t *testing.T, r rig) {
		g := newGate()
		old := r.work(t, task.KindServer, byText(g))
		running := start(t, r.front, say("resumable", task.Delivery{}))
		next := newAgent(echo)
		must(r.back.Work(bus.Upstream{Name: "up", Kind: task.KindServer, Fingerprint: "changed", Agent: next}))(t)
		drained := make(chan error)
		go func() { drained <- old.Drain(t.Context()) }()
		run(t, r.front, say("new", task.Delivery{}))
		equal(t, "sends to the new upstream", next.sends.Load(), 1)
		close(g.open)
		equal(t, "text", textOf(awaitEnd(t, r.front, running)), "resumable")
		equal(t, "drain's error", receive(t, drained), nil)
		run(t, r.front, say("later", task.Delivery{}))
	})
}

func TestTasksOutliveARestartOfNATS(t *testing.T) {
	t.Parallel()
	nats, g := startNATS(t, server.Options{}), newGate()
	same := server.Options{Port: nats.Addr().(*net.TCPAddr).Port, StoreDir: filepath.Dir(nats.StoreDir())}
	options := bus.Options{URL: nats.ClientURL()}
	r := rig{open(t, options), open(t, options)}
	r.work(t, task.KindServer, byText(g))
	first, stream := pulled(t, r.front.Send(t.Context(), say("opaque", task.Delivery{Stream: true})))
	follower := inBackground(r.front.Follow(t.Context(), ref(first.Task)))

	nats.Shutdown()
	nats.WaitForShutdown()
	eventually(t, "the loss is seen", func() bool { return !r.front.Connected() })
	refused(t, r.front, say("new", task.Delivery{}), task.Unavailable)
	close(g.open)
	startNATS(t, same)
	equal(t, "streamed text", textOf(must(fold(stream))(t)), "opaque")
	equal(t, "followed text", textOf(finished(t, follower)), "opaque")
}

func TestPushesOfAGoneBridgeAreTakenOver(t *testing.T) {
	t.Parallel()
	options := bus.Options{URL: startNATS(t, server.Options{}).ClientURL(), Timers: quick}
	options.Push = func(context.Context, *task.PushConfig, task.Event) error { return io.ErrUnexpectedEOF }
	first, posts := open(t, options), make(chan post, 64)
	options.Push = func(_ context.Context, config *task.PushConfig, e task.Event) error {
		posts <- post{*config, e}
		return nil
	}
	r := rig{open(t, options), first}
	r.work(t, task.KindServer, newAgent(echo))
	request := say("go", task.Delivery{})
	request.Push = &task.PushConfig{URL: "hook"}
	done := run(t, r.front, request)
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	for config := range statesPosted(t, posts) {
		equal(t, "task", config.TaskID, done.ID)
	}
}
