package bus_test

import (
	"context"
	"encoding/json/jsontext"
	"iter"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/goleak"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/task"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		loadUntilKilled(dir)
	}
	goleak.VerifyTestMain(m)
}

// patience bounds every wait. No test depends on anything taking less.
const patience = time.Minute

type emit = func(task.Event)

// A fakeAgent is an upstream whose turns are functions of the test's.
type fakeAgent struct {
	send   func(context.Context, *task.Request, emit) error
	follow func(context.Context, *task.Ref, emit) error
	cancel func(*task.Ref) (*task.Task, error)

	card     atomic.Pointer[agentcard.Card]
	down     atomic.Pointer[task.Error]
	changes  chan task.Change
	lost     chan error
	sends    atomic.Int32
	canceled chan *task.Ref
}

func newAgent(send func(context.Context, *task.Request, emit) error) *fakeAgent {
	a := &fakeAgent{send: send, changes: make(chan task.Change), lost: make(chan error), canceled: make(chan *task.Ref, 16)}
	a.card.Store(&agentcard.Card{Name: "Fake", Skills: []agentcard.Skill{
		{ID: "read", Tool: jsontext.Value(`{"name":"read"}`)},
		{ID: "wipe", Tool: jsontext.Value(`{"name":"wipe","annotations":{"destructiveHint":true}}`)},
	}})
	return a
}

func (a *fakeAgent) Card(context.Context, *task.Call) (*agentcard.Card, error) {
	if err := a.down.Load(); err != nil {
		return nil, err
	}
	return a.card.Load(), nil
}

func (a *fakeAgent) Watch(ctx context.Context, watch *task.WatchRequest) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		changes, lost := a.changes, a.lost
		if !yield(task.Change{}, nil) {
			return
		}
		for _, uri := range watch.Resources {
			if changes, lost = nil, nil; !yield(task.Change{Resource: uri}, nil) {
				return
			}
		}
		for {
			select {
			case change := <-changes:
				if !yield(change, nil) {
					return
				}
			case err := <-lost:
				yield(task.Change{}, err)
				return
			case <-ctx.Done():
				return
			}
		}
	}
}

func events(run func(emit) error) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		if err := run(func(e task.Event) { yield(e, nil) }); err != nil {
			yield(task.Event{}, task.AsError(err))
		}
	}
}

func (a *fakeAgent) Send(ctx context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	a.sends.Add(1)
	return events(func(emit emit) error { return a.send(ctx, request, emit) })
}

func (a *fakeAgent) Follow(ctx context.Context, ref *task.Ref) iter.Seq2[task.Event, error] {
	return events(func(emit emit) error { return a.follow(ctx, ref, emit) })
}

func (a *fakeAgent) Cancel(_ context.Context, ref *task.Ref) (*task.Task, error) {
	a.canceled <- ref
	if a.cancel != nil {
		return a.cancel(ref)
	}
	return nil, nil
}

func (a *fakeAgent) Query(_ context.Context, query *task.Query) (jsontext.Value, error) {
	if query.Method != "resources/read" {
		return nil, task.Errorf(task.MethodNotFound, "no %s", query.Method)
	}
	return query.Params, nil
}

func status(state task.State, text string) task.Event {
	update := &task.StatusUpdate{TaskID: "theirs", Status: task.Status{State: state}}
	if text != "" {
		update.Status.Message = task.NewMessage(task.RoleAgent, task.TextPart(text))
		update.Status.Message.TaskID = "theirs"
	}
	return task.Event{Status: update}
}

func chunk(parts ...task.Part) task.Event {
	return task.Event{Artifact: &task.ArtifactUpdate{TaskID: "theirs", Append: true, Artifact: task.Artifact{ID: "a", Parts: parts}}}
}

func checkpointed(e task.Event, checkpoint string) task.Event {
	e.Checkpoint = jsontext.Value(checkpoint)
	return e
}

func echo(_ context.Context, request *task.Request, emit emit) error {
	emit(task.Event{Task: &task.Task{
		ID: "theirs", Status: task.Status{State: task.Completed},
		Artifacts: []task.Artifact{{ID: "a", Parts: request.Message.Parts}},
	}})
	return nil
}

// askThenEcho asks one question, and gives the answer back.
func askThenEcho(ctx context.Context, request *task.Request, emit emit) error {
	if request.Checkpoint == nil {
		emit(checkpointed(status(task.InputRequired, "which?"), `"asked"`))
		return nil
	}
	return echo(ctx, request, emit)
}

// A gate holds an upstream's turn until the test lets it go on.
type gate struct {
	entered, open chan struct{}
	stopped       chan error // gets the cause, if the turn's context ends first
}

func newGate() *gate {
	return &gate{entered: make(chan struct{}, 64), open: make(chan struct{}), stopped: make(chan error, 64)}
}

func (g *gate) wait(ctx context.Context) error {
	g.entered <- struct{}{}
	select {
	case <-g.open:
		return nil
	case <-ctx.Done():
		g.stopped <- context.Cause(ctx)
		return ctx.Err()
	}
}

// then returns a turn that sends first, waits at the gate, and echoes.
func (g *gate) then(first ...task.Event) func(context.Context, *task.Request, emit) error {
	return func(ctx context.Context, request *task.Request, emit emit) error {
		for _, e := range first {
			emit(e)
		}
		if err := g.wait(ctx); err != nil {
			return err
		}
		return echo(ctx, request, emit)
	}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("waited in vain")
		panic("unreachable")
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// startNATS runs a server on loopback, with the usual max_payload of 1 MiB.
func startNATS(t testing.TB, options server.Options) *server.Server {
	t.Helper()
	options.Host, options.JetStream, options.NoSigs = "127.0.0.1", true, true
	if options.StoreDir == "" {
		options.Port, options.StoreDir = freePort(t), t.TempDir()
	}
	s := must(server.NewServer(&options))(t)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return s
}

func open(t testing.TB, options bus.Options) *bus.Bus {
	t.Helper()
	if options.URL == "" && options.DataDir == "" {
		options.DataDir = t.TempDir() + "/data"
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	b := must(bus.Open(t.Context(), options))(t)
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

// A rig is a front and the bridge that works behind it.
type rig struct{ front, back *bus.Bus }

// onEachBus runs a test on an embedded server, and on two bridges that share one.
func onEachBus(t *testing.T, options bus.Options, test func(*testing.T, rig)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		b := open(t, options)
		test(t, rig{b, b})
	})
	t.Run("shared", func(t *testing.T) {
		t.Parallel()
		shared := options
		shared.URL = startNATS(t, server.Options{}).ClientURL()
		test(t, rig{open(t, shared), open(t, shared)})
	})
}

// work has the rig work for an upstream named "up".
func (r rig) work(t testing.TB, kind task.Kind, agent task.Agent) *bus.Worker {
	t.Helper()
	w := must(r.back.Work(bus.Upstream{Name: "up", Kind: kind, Agent: agent}))(t)
	must(r.front.Card(t.Context(), &task.Call{Upstream: "up"}))(t)
	return w
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %.300v, want %.300v", what, any(got), any(want))
	}
}

func wantCode(t testing.TB, err error, want task.Code) task.Error {
	t.Helper()
	if task.CodeOf(err) != want {
		t.Fatalf("got the error %q (%v), want %q", task.CodeOf(err), err, want)
	}
	return *task.AsError(err)
}

var alice = task.Call{Upstream: "up", Skill: "read", Caller: task.Caller{Name: "alice"}}

func say(text string, delivery task.Delivery) *task.Request {
	return &task.Request{Call: alice, Delivery: delivery, Message: task.NewMessage(task.RoleUser, task.TextPart(text))}
}

func answer(to *task.Task, text string) *task.Request {
	request := say(text, task.Delivery{})
	request.Message.TaskID = to.ID
	return request
}

func ref(to *task.Task) *task.Ref { return &task.Ref{Call: alice, ID: to.ID} }

func collect(stream iter.Seq2[task.Event, error]) (all []task.Event, err error) {
	for e, err := range stream {
		if err != nil {
			return all, err
		}
		all = append(all, e)
	}
	return all, nil
}

// fold returns the task that a stream adds up to.
func fold(stream iter.Seq2[task.Event, error]) (*task.Task, error) {
	all, err := collect(stream)
	folded := new(task.Task)
	for _, e := range all {
		folded.Apply(e)
	}
	return folded, err
}

func run(t testing.TB, b *bus.Bus, request *task.Request) *task.Task {
	t.Helper()
	return must(fold(b.Send(t.Context(), request)))(t)
}

func refused(t testing.TB, b *bus.Bus, request *task.Request, want task.Code) task.Error {
	t.Helper()
	_, err := fold(b.Send(t.Context(), request))
	return wantCode(t, err, want)
}

// start returns a task as soon as it is kept, and hangs up.
func start(t testing.TB, b *bus.Bus, request *task.Request) *task.Task {
	t.Helper()
	request.KeepNow = true
	for e, err := range b.Send(t.Context(), request) {
		if err != nil || !e.Kept || e.Task == nil {
			t.Fatalf("the first event is %+v, %v; want the whole task, kept", e, err)
		}
		return e.Task
	}
	panic("no event")
}

type outcome struct {
	task *task.Task
	err  error
}

func inBackground(stream iter.Seq2[task.Event, error]) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		folded, err := fold(stream)
		done <- outcome{folded, err}
	}()
	return done
}

func finished(t testing.TB, from <-chan outcome) *task.Task {
	t.Helper()
	got := receive(t, from)
	return must(got.task, got.err)(t)
}

// awaitEnd follows a task until it is over.
func awaitEnd(t testing.TB, b *bus.Bus, of *task.Task) *task.Task {
	t.Helper()
	return finished(t, inBackground(b.Follow(t.Context(), ref(of))))
}

func textOf(t *task.Task) string {
	var text strings.Builder
	for _, artifact := range t.Artifacts {
		for _, part := range artifact.Parts {
			text.WriteString(part.Text.String())
		}
	}
	return text.String()
}

func historyOf(t *task.Task) string {
	var said []string
	for _, m := range t.History {
		said = append(said, m.Text())
	}
	return strings.Join(said, "|")
}

// quick timers are for tests that wait for a sweep or a lease.
var quick = bus.Timers{Lease: time.Second, RetryMin: time.Millisecond, RetryMax: 20 * time.Millisecond, Handover: 10 * time.Millisecond}
