package bus_test

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/task"
)

func TestRequestReachesTheUpstreamWhole(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		got := make(chan task.Request, 1)
		r.work(t, task.KindServer, newAgent(func(ctx context.Context, request *task.Request, emit emit) error {
			got <- *request
			return echo(ctx, request, emit)
		}))
		data := jsontext.Value(`{"tool":"read","arguments":{"z":9007199254740993,"a":1}}`)
		request := say("", task.Delivery{Progress: true, KeepAfter: time.Hour, KeepOver: 1 << 20, HangUpCancels: true})
		request.Message.Parts = append(request.Message.Parts, task.Part{Data: data})
		request.Metadata, request.AcceptedOutputModes, request.Extensions = jsontext.Value(`{"k":1}`), []string{"text/plain"}, []string{"urn:x"}
		request.Host = &task.Host{Capabilities: jsontext.Value(`{"elicitation":{}}`), Meta: jsontext.Value(`{"m":2}`), LogLevel: "debug"}
		request.Trace = task.Trace{Parent: "00-1-2-01", State: "s", Baggage: "b", Via: "v"}
		for _, request.Arguments = range []jsontext.Value{data[27 : len(data)-1], jsontext.Value(`{"elsewhere":true}`)} {
			all := must(collect(r.front.Send(t.Context(), request)))(t)
			if arrived := receive(t, got); !reflect.DeepEqual(&arrived, request) {
				t.Fatalf("arrived as\n%+v, want\n%+v", arrived, *request)
			}
			equal(t, "events", len(all), 1)
			done := all[0].Task
			equal(t, "kept", all[0].Kept, false)
			equal(t, "data", string(done.Artifacts[0].Parts[1].Data), string(data))
			equal(t, "the history's task id", done.History[0].TaskID, done.ID)
			equal(t, "skill", done.Record.Skill, "read")
			if done.ID == "theirs" || done.ContextID == "" || done.Status.Timestamp.IsZero() {
				t.Fatalf("the task lacks the bus's ids or a time: %+v", done)
			}
			_, err := r.front.Get(t.Context(), ref(done))
			wantCode(t, err, task.TaskNotFound)
		}
	})
}

func TestFinishedTaskCanBeReadStraightAfterItsReply(t *testing.T) {
	onEachBus(t, bus.Options{Timers: bus.Timers{WriteBehind: time.Hour}}, func(t *testing.T, r rig) {
		r.work(t, task.KindServer, newAgent(echo))
		for i := range 20 {
			done := run(t, r.front, say(strconv.Itoa(i), task.Delivery{KeepFinished: true}))
			if stored := must(r.front.Get(t.Context(), ref(done)))(t); !reflect.DeepEqual(stored, done) {
				t.Fatalf("stored as\n%+v, want\n%+v", stored, done)
			}
		}
	})
}

func TestLargePayloadsCrossAndAreStored(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		r.work(t, task.KindServer, newAgent(echo))
		for _, size := range []int{100 << 10, 9 << 20} {
			text := append(append([]byte{'"'}, bytes.Repeat([]byte("0123456789abcde"), size/15)...), '"')
			for _, delivery := range []task.Delivery{{KeepFinished: true}, {KeepOver: 1}, {Stream: true}} {
				request := say("", delivery)
				request.Message.Parts[0].Text = text
				done := run(t, r.front, request)
				for _, got := range []*task.Task{done, must(r.front.Get(t.Context(), ref(done)))(t)} {
					if !bytes.Equal(got.Artifacts[0].Parts[0].Text, text) || !bytes.Equal(got.History[0].Parts[0].Text, text) {
						t.Fatalf("%d bytes changed with %+v", size, delivery)
					}
				}
			}
		}
	})
}

func TestBareMessageStaysOneUnlessItHasToBeKept(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		r.work(t, task.KindAgent, newAgent(func(_ context.Context, _ *task.Request, emit emit) error {
			reply := task.NewMessage(task.RoleAgent, task.TextPart("hello there"))
			reply.ContextID = "their-context"
			emit(task.Event{Message: reply})
			return nil
		}))
		for _, delivery := range []task.Delivery{{}, {KeepFinished: true}, {KeepNow: true}, {Stream: true}} {
			all := must(collect(r.front.Send(t.Context(), say("hi", delivery))))(t)
			if len(all) != 1 || all[0].Message.Text() != "hello there" || all[0].Message.ContextID != "their-context" || all[0].Kept {
				t.Fatalf("with %+v got %+v", delivery, all)
			}
		}
		kept := run(t, r.front, say("hi", task.Delivery{KeepOver: 3}))
		equal(t, "stored answer", must(r.front.Get(t.Context(), ref(kept)))(t).Status.Message.Text(), "hello there")
	})
}

func TestUpstreamErrorIsReturnedOrFailsTheKeptTask(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		failure := &task.Error{Code: task.InvalidParams, Message: "no", Field: "/a", MCP: &jsonrpc.Error{Code: -32602, Message: "no"}}
		r.work(t, task.KindServer, newAgent(func(_ context.Context, request *task.Request, _ emit) error {
			if request.Message.Text() == "panic" {
				panic("a bug")
			}
			return failure
		}))
		if got := refused(t, r.front, say("", task.Delivery{}), task.InvalidParams); !reflect.DeepEqual(&got, failure) {
			t.Fatalf("got %+v", got)
		}
		failed := run(t, r.front, say("", task.Delivery{Stream: true}))
		equal(t, "field", must(r.front.Get(t.Context(), ref(failed)))(t).Status.Err().Field, "/a")
		refused(t, r.front, say("panic", task.Delivery{}), task.Internal)
		unknown := say("", task.Delivery{})
		unknown.Upstream = "a.*.>"
		refused(t, r.front, unknown, task.UnknownUpstream)
	})
}

// counting sends n numbered chunks once the gate opens, and says when it is done.
func counting(g *gate, n int, done chan<- struct{}) *fakeAgent {
	return newAgent(func(ctx context.Context, _ *task.Request, emit emit) error {
		emit(status(task.Working, "starting"))
		if err := g.wait(ctx); err != nil {
			return err
		}
		for i := range n {
			emit(chunk(task.TextPart(strconv.Itoa(i) + ",")))
		}
		emit(status(task.Completed, ""))
		close(done)
		return nil
	})
}

func countTo(n int) string {
	var all strings.Builder
	for i := range n {
		fmt.Fprint(&all, i, ",")
	}
	return all.String()
}

// pulled starts a stream, and returns its first event and the rest.
func pulled(t *testing.T, stream iter.Seq2[task.Event, error]) (task.Event, iter.Seq2[task.Event, error]) {
	next, stop := iter.Pull2(stream)
	t.Cleanup(stop)
	first, err, _ := next()
	return must(first, err)(t), func(yield func(task.Event, error) bool) {
		for e, err, ok := next(); ok && yield(e, err); e, err, ok = next() {
		}
	}
}

func TestStreamAndFollowersGetEveryChunkOnce(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		const n = 10_000
		g := newGate()
		r.work(t, task.KindAgent, counting(g, n, make(chan struct{})))
		first, stream := pulled(t, r.front.Send(t.Context(), say("count", task.Delivery{Stream: true})))
		_, early := pulled(t, r.front.Follow(t.Context(), ref(first.Task)))
		close(g.open)
		late := inBackground(r.front.Follow(t.Context(), ref(first.Task)))
		for name, updates := range map[string]iter.Seq2[task.Event, error]{"stream": stream, "follower": early} {
			var text strings.Builder
			all := must(collect(updates))(t)
			for _, e := range all {
				if id, _ := e.IDs(); e.Task != nil || id != first.Task.ID || !e.Kept {
					t.Fatalf("the %s got %+v", name, e)
				} else if e.Artifact != nil {
					text.WriteString(e.Artifact.Artifact.Parts[0].Text.String())
				}
			}
			equal(t, name+"'s text", text.String(), countTo(n))
			equal(t, name+"'s last state", all[len(all)-1].State(), task.Completed)
		}
		equal(t, "late follower's text", textOf(finished(t, late)), countTo(n))
		equal(t, "stored text", textOf(must(r.front.Get(t.Context(), ref(first.Task)))(t)), countTo(n))
	})
}

func TestStalledReaderHoldsUpNobodyAndCatchesUpFromASnapshot(t *testing.T) {
	onEachBus(t, bus.Options{MaxBacklog: 4 << 10}, func(t *testing.T, r rig) {
		const n = 2000
		g, done := newGate(), make(chan struct{})
		r.work(t, task.KindAgent, counting(g, n, done))
		first, stream := pulled(t, r.front.Send(t.Context(), say("count", task.Delivery{Stream: true})))
		_, follower := pulled(t, r.front.Follow(t.Context(), ref(first.Task)))
		close(g.open)
		receive(t, done)
		awaitEnd(t, r.front, first.Task)
		for _, rest := range []iter.Seq2[task.Event, error]{stream, follower} {
			all := must(collect(rest))(t)
			if len(all) > n/10 {
				t.Fatalf("%d events were held for a stalled reader", len(all))
			}
			equal(t, "text", textOf(all[len(all)-1].Task), countTo(n))
		}
	})
}

func TestProgressComesWithoutChunksAndTheTaskAfterKeepAfter(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		g := newGate()
		r.work(t, task.KindServer, newAgent(g.then(chunk(task.TextPart("x")), status(task.Working, "half"))))
		var sawProgress, sawHandle bool
		var last task.Event
		for e, err := range r.front.Send(t.Context(), say("slow", task.Delivery{Progress: true, KeepAfter: time.Millisecond})) {
			switch last = must(e, err)(t); {
			case e.Artifact != nil:
				t.Fatal("got a chunk")
			case e.Status != nil:
				sawProgress = e.Status.Status.Message.Text() == "half"
			case e.State() == task.Working:
				sawHandle = e.Kept
				equal(t, "stored state", must(r.front.Get(t.Context(), ref(e.Task)))(t).Status.State, task.Working)
			}
			if sawProgress && sawHandle && !e.State().AtRest() {
				close(g.open)
			}
		}
		equal(t, "result", textOf(last.Task), "slow")
	})
}

func TestServersOwnTaskIsKeptForACallerThatCanHoldOne(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		made := checkpointed(status(task.Working, ""), `1`)
		made.MadeTask = true
		g := newGate()
		r.work(t, task.KindServer, newAgent(g.then(made)))
		first, rest := pulled(t, r.front.Send(t.Context(), say("x", task.Delivery{})))
		followed, _ := pulled(t, r.front.Follow(t.Context(), ref(first.Task)))
		equal(t, "kept and made", first.Kept && first.MadeTask && followed.MadeTask, true)
		close(g.open)
		must(collect(rest))(t)

		plain := say("x", task.Delivery{})
		plain.Host = &task.Host{}
		if all := must(collect(r.front.Send(t.Context(), plain)))(t); len(all) != 1 || all[0].Kept {
			t.Fatalf("a host without tasks got %+v", all)
		}
	})
}

func TestPolledSnapshotsBecomeUpdates(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		r.work(t, task.KindAgent, newAgent(func(_ context.Context, request *task.Request, emit emit) error {
			var parts []task.Part
			history := []*task.Message{request.Message, task.NewMessage(task.RoleAgent, task.TextPart("noted"))}
			for _, state := range []task.State{task.Submitted, task.Working, task.Completed} {
				parts = append(parts, task.TextPart(string(state[:1])))
				emit(task.Event{Task: &task.Task{Status: task.Status{State: state}, History: history, Artifacts: []task.Artifact{{ID: "a", Parts: parts}}}})
			}
			return nil
		}))
		all := must(collect(r.front.Send(t.Context(), say("go", task.Delivery{Stream: true}))))(t)
		equal(t, "events", len(all), 5)
		stored := must(r.front.Get(t.Context(), ref(all[0].Task)))(t)
		equal(t, "text", textOf(stored), "swc")
		equal(t, "history", historyOf(stored), "go|noted")
		equal(t, "steps", len(must(r.front.Timeline(t.Context(), ref(stored)))(t)), 5)
	})
}

func TestStandInContextLeadsToTheAgentsOwn(t *testing.T) {
	onEachBus(t, bus.Options{Timers: bus.Timers{FirstEvent: time.Millisecond}}, func(t *testing.T, r rig) {
		g, contexts := newGate(), make(chan string, 3)
		r.work(t, task.KindAgent, newAgent(func(ctx context.Context, request *task.Request, emit emit) error {
			contexts <- request.Message.ContextID
			err := g.wait(ctx)
			done := status(task.Completed, "")
			done.Status.ContextID = "their-context"
			emit(done)
			return err
		}))
		first := start(t, r.front, say("one", task.Delivery{}))
		close(g.open)
		equal(t, "context at the end", awaitEnd(t, r.front, first).ContextID, first.ContextID)
		second := say("two", task.Delivery{})
		second.Message.ContextID = first.ContextID
		equal(t, "second task's context", run(t, r.front, second).ContextID, first.ContextID)
		equal(t, "contexts upstream", receive(t, contexts)+"|"+receive(t, contexts), "|their-context")
	})
}

func TestQueryCrosses(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		r.work(t, task.KindServer, newAgent(echo))
		query := &task.Query{Call: alice, Method: "resources/read", Params: jsontext.Value(`{"uri":"a://b"}`)}
		equal(t, "result", string(must(r.front.Query(t.Context(), query))(t)), `{"uri":"a://b"}`)
		query.Method = "other"
		_, err := r.front.Query(t.Context(), query)
		wantCode(t, err, task.MethodNotFound)
	})
}

func TestStreamHearsThatTheServerMadeATask(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		made := task.Event{Task: &task.Task{Status: task.Status{State: task.Working}}, MadeTask: true}
		r.work(t, task.KindServer, newAgent(func(ctx context.Context, request *task.Request, emit emit) error {
			emit(made)
			return echo(ctx, request, emit)
		}))
		all := must(collect(r.front.Send(t.Context(), say("x", task.Delivery{Stream: true}))))(t)
		if all[0].MadeTask || !all[1].MadeTask || all[1].State() != task.Working {
			t.Fatalf("the stream had %+v", all)
		}
	})
}

func TestAnswerToAServersTaskWaitsForItsNextStop(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		r.work(t, task.KindServer, newAgent(func(_ context.Context, _ *task.Request, emit emit) error {
			made := checkpointed(status(task.Working, ""), `1`)
			made.MadeTask = true
			emit(made)
			emit(status(task.InputRequired, "and?"))
			return nil
		}))
		first := must(collect(r.front.Send(t.Context(), say("x", task.Delivery{}))))(t)
		answer := say("y", task.Delivery{})
		answer.Message.TaskID = first[0].Task.ID
		if all := must(collect(r.front.Send(t.Context(), answer)))(t); all[0].State() != task.InputRequired {
			t.Fatalf("the answer got %+v", all)
		}
	})
}
