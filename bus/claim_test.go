package bus_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/task"
)

func TestResentMessageJoinsItsFirstTask(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		g := newGate()
		agent := newAgent(g.then())
		r.work(t, task.KindServer, agent)
		rig{r.front, r.front}.work(t, task.KindServer, agent)
		awaitWorkers(t, r, agent)
		request := say("once", task.Delivery{KeepFinished: true})

		ctx, hangUp := context.WithCancel(t.Context())
		gone := inBackground(r.front.Send(ctx, request))
		receive(t, g.entered)
		hangUp()
		receive(t, gone)
		streamed := *request
		streamed.Stream = true
		joined, rest := pulled(t, r.back.Send(t.Context(), &streamed))
		close(g.open)
		equal(t, "text", textOf(must(fold(rest))(t)), "once")
		equal(t, "id once finished", run(t, r.front, request).ID, joined.Task.ID)
		equal(t, "sends", agent.sends.Load(), 1)

		otherCaller, otherParts, notResendable := *request, *request, *request
		otherCaller.Caller.Name, notResendable.KeepFinished = "bob", false
		otherParts.Message = &task.Message{ID: request.Message.ID, Role: task.RoleUser, Parts: []task.Part{task.TextPart("twice")}}
		for _, other := range []*task.Request{&otherCaller, &otherParts, &notResendable} {
			run(t, r.front, other)
		}
		equal(t, "sends", agent.sends.Load(), 4)
	})
}

// awaitWorkers waits until both bridges know that both work for the upstream.
// Offers reach a bridge in order, so a later upstream's card shows that they have.
func awaitWorkers(t *testing.T, r rig, agent task.Agent) {
	for name, pair := range map[string]rig{"from-back": r, "from-front": {r.back, r.front}} {
		eventually(t, "the upstream is up", func() bool {
			return errorOf(pair.back.Query(t.Context(), &task.Query{Call: alice, Method: "resources/read"})) == nil
		})
		must(pair.back.Work(bus.Upstream{Name: name, Kind: task.KindServer, Agent: agent}))(t)
		must(pair.front.Card(t.Context(), &task.Call{Upstream: name}))(t)
	}
}

func TestDestructiveToolRunsOnceForCopiesSentAtOnce(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		agent := newAgent(echo)
		r.work(t, task.KindServer, agent)
		rig{r.front, r.front}.work(t, task.KindServer, agent)
		request := say("once", task.Delivery{KeepFinished: true})
		request.Skill = "wipe"
		var copies []<-chan outcome
		for range 4 {
			copies = append(copies, inBackground(r.front.Send(t.Context(), request)), inBackground(r.back.Send(t.Context(), request)))
		}
		id := finished(t, copies[0]).ID
		for _, pending := range copies[1:] {
			equal(t, "id", finished(t, pending).ID, id)
		}
		equal(t, "sends", agent.sends.Load(), 1)
	})
}

func TestMessageThatDidNotRunMayBeSentAgain(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		failures := make(chan error, 2)
		failures <- task.Errorf(task.Unavailable, "down")
		failures <- task.Errorf(task.OutcomeUnknown, "lost")
		agent := newAgent(func(context.Context, *task.Request, emit) error { return <-failures })
		r.work(t, task.KindServer, agent)
		request := say("go", task.Delivery{KeepFinished: true})
		request.Skill = "wipe"
		refused(t, r.front, request, task.Unavailable)
		refused(t, r.front, request, task.OutcomeUnknown)
		equal(t, "the joined task's failure", run(t, r.front, request).Status.Err().Code, task.OutcomeUnknown)
		equal(t, "sends", agent.sends.Load(), 2)
	})
}

func TestMessageIsNotRunAgainWhenItsTaskHasBeenEvicted(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]bus.Options{"embedded": {DataDir: t.TempDir()}, "shared": {URL: startNATS(t, server.Options{}).ClientURL()}} {
		t.Run(name, func(t *testing.T) {
			options.StoreSize, options.Timers = 1<<20, quick
			b, agent := open(t, options), newAgent(echo)
			rig{b, b}.work(t, task.KindServer, agent)
			first := say("once", task.Delivery{KeepFinished: true})
			// The second is evicted in a later round, so by then the first one's claim is stored.
			for _, request := range []*task.Request{first, say("later", first.Delivery)} {
				done := run(t, b, request)
				run(t, b, say(strings.Repeat("x", 400<<10), first.Delivery))
				eventually(t, "it is out of the index", func() bool {
					return must(b.List(t.Context(), &task.ListRequest{Call: alice, ContextID: done.ContextID}))(t).Total == 0
				})
			}
			for range 2 {
				if err := refused(t, b, first, task.OutcomeUnknown); !strings.Contains(err.Message, "no longer stored") {
					t.Fatal(err.Message)
				}
				equal(t, "closing's error", b.Close(), nil)
				b = open(t, options)
				rig{b, b}.work(t, task.KindServer, agent)
			}
			equal(t, "sends", agent.sends.Load(), 4)
		})
	}
}

func TestMessageIsNewOnceItsWindowIsOver(t *testing.T) {
	timers := quick
	timers.ResendWindow = time.Second
	onEachBus(t, bus.Options{Retention: 100 * time.Millisecond, Timers: timers}, func(t *testing.T, r rig) {
		agent := newAgent(echo)
		r.work(t, task.KindServer, agent)
		request := say("again", task.Delivery{KeepFinished: true})
		eventually(t, "it has run twice", func() bool {
			_, _ = fold(r.front.Send(t.Context(), request))
			return agent.sends.Load() == 2
		})
	})
}
