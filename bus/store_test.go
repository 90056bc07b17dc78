package bus_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/task"
)

func TestListFiltersAndPages(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		r.work(t, task.KindServer, byText(nil))
		var all []*task.Task
		for i := range 30 {
			request := say([]string{"journalled", "synced", "ask"}[i%3], task.Delivery{KeepFinished: true, Stream: i%3 == 1})
			request.Message.ContextID = "context " + strconv.Itoa(i%2)
			all = append(all, run(t, r.front, request))
		}
		all = append(slices.Delete(slices.Clone(all), 2, 3), run(t, r.front, answer(all[2], "this")))
		slices.Reverse(all)
		since := all[9].Status.Timestamp
		for name, c := range map[string]struct {
			list task.ListRequest
			want func(*task.Task) bool
		}{
			"all":     {task.ListRequest{Whole: true}, func(*task.Task) bool { return true }},
			"state":   {task.ListRequest{State: task.InputRequired}, func(t *task.Task) bool { return t.Status.State == task.InputRequired }},
			"context": {task.ListRequest{ContextID: "context 1"}, func(t *task.Task) bool { return t.ContextID == "context 1" }},
			"time":    {task.ListRequest{ChangedAfter: since}, func(t *task.Task) bool { return !t.Status.Timestamp.Before(since) }},
		} {
			var want, got []string
			for _, each := range all {
				if c.want(each) {
					want = append(want, each.ID)
				}
			}
			c.list.Call, c.list.PageSize = alice, 4
			for more := true; more; more = c.list.PageToken != "" {
				page := must(r.front.List(t.Context(), &c.list))(t)
				equal(t, name+": total", page.Total, len(want))
				for _, listed := range page.Tasks {
					equal(t, name+": has history", listed.History != nil, c.list.Whole)
					got = append(got, listed.ID)
				}
				c.list.PageToken = page.NextPageToken
			}
			equal(t, name+": ids", strings.Join(got, " "), strings.Join(want, " "))
		}
		wantCode(t, errorOf(r.front.List(t.Context(), &task.ListRequest{Call: alice, PageToken: "junk"})), task.InvalidParams)
	})
}

func TestActivityShowsChangesOfState(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		r.work(t, task.KindServer, newAgent(askThenEcho))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		seen := make(chan *task.Task, 1024)
		go func() {
			for changed, err := range r.front.Activity(ctx, &task.Call{Caller: task.Caller{Operator: true}}) {
				if err != nil {
					return
				}
				seen <- changed
			}
		}()
		eventually(t, "the watch is in place", func() bool { run(t, r.front, say("go", task.Delivery{})); return len(seen) > 0 })
		done := run(t, r.front, answer(run(t, r.front, say("go", task.Delivery{})), "this"))
		var states []string
		for len(states) < 3 {
			if changed := receive(t, seen); changed.ID == done.ID && changed.History == nil && changed.Record.Caller == "alice" {
				states = append(states, string(changed.Status.State))
			}
		}
		equal(t, "states", strings.Join(states, " "), "input-required working completed")
	})
}

func TestLongLogIsReadFromItsLatestWholeRecord(t *testing.T) {
	t.Parallel()
	const turns = 40
	b := open(t, bus.Options{})
	rig{b, b}.work(t, task.KindAgent, newAgent(func(_ context.Context, request *task.Request, emit emit) error {
		emit(chunk(request.Message.Parts...))
		emit(checkpointed(status(task.InputRequired, "more?"), `1`))
		return nil
	}))
	waiting := run(t, b, say("0,", task.Delivery{}))
	for i := 1; i < turns; i++ {
		run(t, b, answer(waiting, strconv.Itoa(i)+","))
	}
	stored := must(b.Get(t.Context(), ref(waiting)))(t)
	equal(t, "text", textOf(stored), countTo(turns))
	equal(t, "history", len(stored.History), 2*turns)
	equal(t, "steps", len(must(b.Timeline(t.Context(), ref(waiting)))(t)), 1+3*(turns-1))
}

func gone(t *testing.T, b *bus.Bus, stored *task.Task) func() bool {
	return func() bool { return task.CodeOf(errorOf(b.Get(t.Context(), ref(stored)))) == task.TaskNotFound }
}

func TestOnlyFinishedTasksAgeOut(t *testing.T) {
	onEachBus(t, bus.Options{Retention: 200 * time.Millisecond, Timers: quick}, func(t *testing.T, r rig) {
		r.work(t, task.KindServer, byText(nil))
		waiting := run(t, r.front, say("ask", task.Delivery{}))
		for _, delivery := range []task.Delivery{{KeepFinished: true}, {Stream: true}} {
			eventually(t, "the task is gone", gone(t, r.front, run(t, r.front, say("x", delivery))))
		}
		eventually(t, "only one is listed", func() bool { return must(r.front.List(t.Context(), &task.ListRequest{Call: alice}))(t).Total == 1 })
		equal(t, "history", historyOf(run(t, r.front, answer(waiting, "this"))), "ask|which?|this")
	})
}

func jetStreamOf(t *testing.T, url string) jetstream.JetStream {
	conn := must(nats.Connect(url))(t)
	t.Cleanup(conn.Close)
	return must(jetstream.New(conn))(t)
}

func TestFullStoreEvictsFinishedTasksAndThenRefusesNewOnes(t *testing.T) {
	t.Parallel()
	const size = 2 << 20
	url := startNATS(t, server.Options{}).ClientURL()
	b, js := open(t, bus.Options{URL: url, StoreSize: size, Timers: quick}), jetStreamOf(t, url)
	rig{b, b}.work(t, task.KindServer, byText(nil))
	large := func(text string, delivery task.Delivery) *task.Request {
		request := say(text, delivery)
		request.Message.Metadata = []byte(`{"pad":"` + strings.Repeat("x", 200<<10) + `"}`)
		return request
	}
	waiting := []*task.Task{run(t, b, large("ask", task.Delivery{}))}
	for _, delivery := range []task.Delivery{{KeepFinished: true}, {Stream: true}} {
		oldest, newest := run(t, b, large("x", delivery)), new(task.Task)
		for range 12 {
			newest = run(t, b, large("x", delivery))
		}
		eventually(t, "the oldest is gone", gone(t, b, oldest))
		must(b.Get(t.Context(), ref(newest)))(t)
	}
	eventually(t, "the stream has shrunk", func() bool {
		return must(js.Stream(t.Context(), "bridge_tasks"))(t).CachedInfo().State.Bytes <= size/2
	})

	for range 5 {
		waiting = append(waiting, run(t, b, large("ask", task.Delivery{})))
	}
	refused(t, b, large("ask", task.Delivery{KeepFinished: true}), task.Overloaded)
	for _, each := range waiting {
		equal(t, "history", historyOf(run(t, b, answer(each, "this"))), "ask|which?|this")
	}
	run(t, b, large("ask", task.Delivery{KeepFinished: true}))
}

func TestNewerStoreIsRefused(t *testing.T) {
	t.Parallel()
	options := bus.Options{URL: startNATS(t, server.Options{}).ClientURL()}
	must(jetStreamOf(t, options.URL).CreateStream(t.Context(), jetstream.StreamConfig{Name: "bridge_tasks", Metadata: map[string]string{"bridge_format": "2"}}))(t)
	if _, err := bus.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), `has format "2"`) {
		t.Fatalf("Open returned %v", err)
	}
}

type post struct {
	config task.PushConfig
	event  task.Event
}

// statesPosted waits for a task's last post, and returns the states up to it.
func statesPosted(t *testing.T, posts <-chan post) iter.Seq2[task.PushConfig, task.State] {
	return func(yield func(task.PushConfig, task.State) bool) {
		for {
			if got := receive(t, posts); !yield(got.config, got.event.State()) || got.event.State().Terminal() {
				return
			}
		}
	}
}

func TestPushIsRetriedInOrderAndDeadWebhookHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	posts, failures := make(chan post, 64), make(chan error, 2)
	failures <- errors.New("503")
	failures <- errors.New("503")
	options := bus.Options{URL: startNATS(t, server.Options{}).ClientURL(), Timers: bus.Timers{RetryMin: time.Millisecond}}
	options.Push = func(_ context.Context, config *task.PushConfig, e task.Event) error {
		if config.URL == "dead" {
			return errors.New("refused")
		}
		select {
		case err := <-failures:
			return err
		default:
			posts <- post{*config, e}
			return nil
		}
	}
	r, ctx := rig{open(t, options), open(t, options)}, t.Context()
	r.work(t, task.KindAgent, newAgent(askThenEcho))
	request := say("go", task.Delivery{})
	request.Push = &task.PushConfig{ID: "b", URL: "alive", Token: "token", Caller: "alice"}
	waiting := run(t, r.front, request)
	must(r.front.SetPush(ctx, ref(waiting), &task.PushConfig{ID: "a", URL: "dead"}))(t)
	deleted := must(r.front.SetPush(ctx, ref(waiting), &task.PushConfig{URL: "deleted"}))(t)
	if err := errors.Join(r.front.DeletePush(ctx, ref(waiting), deleted.ID), r.front.DeletePush(ctx, ref(waiting), "none")); err != nil {
		t.Fatal(err)
	}
	configs := must(r.back.Pushes(ctx, ref(waiting)))(t)
	equal(t, "configs", strconv.Itoa(len(configs))+configs[0].ID+configs[1].ID, "2ab")

	run(t, r.front, answer(waiting, "this"))
	var states []string
	for config, state := range statesPosted(t, posts) {
		equal(t, "config", config, task.PushConfig{ID: "b", TaskID: waiting.ID, URL: "alive", Token: "token", Caller: "alice"})
		states = append(states, string(state))
	}
	equal(t, "states", strings.Join(states, ","), "input-required,working,,completed")
}

func TestPushOutlivesARestartAndItsSecretsAreSealed(t *testing.T) {
	t.Parallel()
	options := bus.Options{DataDir: t.TempDir()}
	options.Push = func(context.Context, *task.PushConfig, task.Event) error { return errors.New("down") }
	old := open(t, options)
	rig{old, old}.work(t, task.KindServer, newAgent(echo))
	request := say("plainly stored", task.Delivery{})
	request.Push = &task.PushConfig{URL: "hook", Credentials: "hunter2"}
	run(t, old, request)
	if err := old.Close(); err != nil {
		t.Fatal(err)
	}
	var stored []byte
	if err := filepath.WalkDir(options.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			stored = append(stored, must(os.ReadFile(path))(t)...)
		}
		return err
	}); err != nil || !bytes.Contains(stored, []byte("plainly stored")) || bytes.Contains(stored, []byte("hunter2")) {
		t.Fatalf("the store must hold the task and not the secret (%v)", err)
	}

	posts := make(chan post, 64)
	options.Push = func(_ context.Context, config *task.PushConfig, e task.Event) error {
		posts <- post{*config, e}
		return nil
	}
	open(t, options)
	for config := range statesPosted(t, posts) {
		equal(t, "credentials", config.Credentials, "hunter2")
	}
}

func TestOldLogsAndTheirPushConfigsLeaveTheStreams(t *testing.T) {
	t.Parallel()
	options := bus.Options{URL: startNATS(t, server.Options{}).ClientURL(), Retention: 1500 * time.Millisecond, Timers: bus.Timers{Lease: 600 * time.Millisecond}}
	options.Push = func(context.Context, *task.PushConfig, task.Event) error { return nil }
	b, js := open(t, options), jetStreamOf(t, options.URL)
	rig{b, b}.work(t, task.KindServer, byText(nil))
	var waiting *task.Task
	for i := range 10 {
		request := say("x", task.Delivery{Stream: true})
		request.Push = &task.PushConfig{URL: "hook"}
		if run(t, b, request); i == 5 {
			waiting = run(t, b, say("ask", task.Delivery{}))
		}
	}
	for _, name := range []string{"bridge_tasks", "KV_bridge_state"} { // The question stays, and the secret.
		eventually(t, name+" has one message", func() bool { return must(js.Stream(t.Context(), name))(t).CachedInfo().State.Msgs == 1 })
	}
	equal(t, "history", historyOf(run(t, b, answer(waiting, "this"))), "ask|which?|this")
}

func TestTaskWhoseLogHasGoneIsForgotten(t *testing.T) {
	t.Parallel()
	options := bus.Options{URL: startNATS(t, server.Options{}).ClientURL(), AnswerDeadline: time.Second, Timers: quick}
	b := open(t, options)
	rig{b, b}.work(t, task.KindServer, newAgent(askThenEcho))
	run(t, b, say("go", task.Delivery{}))
	if err := must(jetStreamOf(t, options.URL).Stream(t.Context(), "bridge_tasks"))(t).Purge(t.Context()); err != nil {
		t.Fatal(err)
	}
	eventually(t, "it is not counted", func() bool { return must(b.List(t.Context(), &task.ListRequest{Call: alice}))(t).Total == 0 })
}
