package bus_test

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/task"
)

// watching starts a watch, and returns a function that waits for its next change.
func watching(t *testing.T, b *bus.Bus, request task.WatchRequest) func() (task.Change, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	next, stop := iter.Pull2(b.Watch(ctx, &request))
	t.Cleanup(func() { cancel(); stop() })
	change := func() (task.Change, error) {
		change, err, ok := next()
		if !ok {
			t.Fatal("the watch ended")
		}
		return change, err
	}
	equal(t, "first change", must(change())(t), task.Change{})
	return change
}

func TestChangesReachEveryBridge(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		agent := newAgent(echo)
		r.work(t, task.KindServer, agent)
		next := watching(t, r.front, task.WatchRequest{Call: alice, Resources: []string{"a://b"}})
		merged := watching(t, r.front, task.WatchRequest{Upstream: task.AllServers})
		equal(t, "change", must(next())(t), task.Change{Resource: "a://b"})
		agent.changes <- task.Change{Prompts: true}
		equal(t, "change", must(next())(t), task.Change{Prompts: true})
		equal(t, "merged change", must(merged())(t), task.Change{Prompts: true})
		before := r.front.Catalog()
		equal(t, "an unchanged catalog", r.front.Catalog(), before)

		large := &agentcard.Card{Name: "Large"}
		schema := jsontext.Value(`{"z":9007199254740993,"a":"` + strings.Repeat("x", 1000) + `"}`)
		for i := range 2000 {
			large.Skills = append(large.Skills, agentcard.Skill{ID: fmt.Sprint("tool", i), Tool: schema})
		}
		agent.card.Store(large)
		agent.changes <- task.Change{Card: true}
		equal(t, "change", must(next())(t), task.Change{Card: true})
		equal(t, "merged change", must(merged())(t), task.Change{Card: true})
		receive(t, before.Stale)
		equal(t, "the last tool", string(must(r.front.Card(t.Context(), &alice))(t).Skill("tool1999").Tool), string(schema))

		agent.changes <- task.Change{Card: true}
		equal(t, "a change that the card does not show", must(next())(t), task.Change{Card: true})
	})
}

// The worker's bridge renews its lease all the while, so the entry that first
// names an upstream is replaced before the front's watch may have brought it.
func TestUpstreamIsKnownToEveryBridgeOnceWorkReturns(t *testing.T) {
	t.Parallel()
	shared := bus.Options{URL: startNATS(t, server.Options{}).ClientURL()}
	front, back := open(t, shared), open(t, shared)
	for i := range 200 {
		name := fmt.Sprint("up", i)
		w := must(back.Work(bus.Upstream{Name: name, Kind: task.KindAgent, Agent: newAgent(echo)}))(t)
		must(front.Card(t.Context(), &task.Call{Upstream: name}))(t)
		equal(t, "the drain's error", w.Drain(t.Context()), nil)
	}
}

func TestNameIsNotCalledUnknownWhileNATSCannotBeAsked(t *testing.T) {
	t.Parallel()
	s := startNATS(t, server.Options{})
	b := open(t, bus.Options{URL: s.ClientURL()})
	refused(t, b, say("go", task.Delivery{}), task.UnknownUpstream)
	s.Shutdown()
	refused(t, b, say("go", task.Delivery{}), task.Unavailable)
}

func TestDownUpstreamKeepsItsCardAndComesBack(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		agent := newAgent(echo)
		r.work(t, task.KindServer, agent)
		card, next := must(r.front.Card(t.Context(), &alice))(t), watching(t, r.front, task.WatchRequest{Call: alice})

		agent.changes <- task.Change{Prompts: true} // The worker is then past its reading of the card, and watching.
		must(next())(t)

		cause := task.Errorf(task.Unavailable, "it exited")
		agent.down.Store(cause)
		agent.lost <- cause
		wantCode(t, errorOf(next()), task.Unavailable)
		equal(t, "problem", r.front.Catalog().Upstreams[0].Problem, "it exited")
		equal(t, "card", must(r.front.Card(t.Context(), &alice))(t), card)
		equal(t, "refusal", refused(t, r.front, say("x", task.Delivery{}), task.Unavailable).Message, `server "up" is unavailable: it exited`)
		equal(t, "sends", agent.sends.Load(), 0)

		agent.down.Store(nil)
		eventually(t, "it is up", func() bool { return r.front.Catalog().Upstreams[0].Up })
		run(t, r.front, say("x", task.Delivery{}))
	})
}

// A coldAgent has no card until it is warm. With no channel, it hangs.
type coldAgent struct {
	task.Agent
	warm <-chan struct{}
}

func (s coldAgent) Card(ctx context.Context, call *task.Call) (*agentcard.Card, error) {
	select {
	case <-s.warm:
		return s.Agent.Card(ctx, call)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestFieldACallerWaitsOutItsServersColdStart(t *testing.T) {
	onEachBus(t, bus.Options{Timers: bus.Timers{FirstTry: 50 * time.Millisecond}}, func(t *testing.T, r rig) {
		warm, read := make(chan struct{}), make(chan error, 1)
		must(r.back.Work(bus.Upstream{Name: "up", Kind: task.KindServer, Agent: coldAgent{newAgent(echo), warm}}))(t)
		go func() { read <- errorOf(r.front.Card(t.Context(), &alice)) }()
		eventually(t, "the others have stopped waiting", func() bool { c := r.front.Catalog(); return len(c.Upstreams) == 1 && c.Settled })
		close(warm)
		if err := receive(t, read); err != nil {
			t.Fatal(err)
		}
	})
}

func TestHangingUpstreamHoldsUpNoOther(t *testing.T) {
	onEachBus(t, bus.Options{Timers: bus.Timers{FirstTry: 300 * time.Millisecond}}, func(t *testing.T, r rig) {
		w := must(r.back.Work(bus.Upstream{Name: "hangs", Kind: task.KindAgent, Agent: coldAgent{}}))(t)
		must(r.back.Work(bus.Upstream{Name: "up", Kind: task.KindServer, Agent: newAgent(echo)}))(t)
		run(t, r.front, say("x", task.Delivery{}))
		wantCode(t, errorOf(r.front.Card(t.Context(), &task.Call{Upstream: "hangs"})), task.Unavailable)
		eventually(t, "the catalog has settled", func() bool { return r.front.Catalog().Settled })
		if err := w.Drain(t.Context()); err != nil {
			t.Fatal(err)
		}
		eventually(t, "it is withdrawn", func() bool { return len(r.front.Catalog().Upstreams) == 1 })
	})
}

func TestCallsAvoidAWorkerWhoseUpstreamIsDown(t *testing.T) {
	t.Parallel()
	options := bus.Options{URL: startNATS(t, server.Options{}).ClientURL()}
	r, broken := rig{open(t, options), open(t, options)}, newAgent(echo)
	r.work(t, task.KindAgent, newAgent(echo))
	broken.down.Store(task.Errorf(task.Unavailable, "no route"))
	rig{r.front, r.front}.work(t, task.KindAgent, broken)
	for range 20 {
		run(t, r.front, say("x", task.Delivery{}))
	}
}

func TestOneNameForTwoUpstreamsIsRefused(t *testing.T) {
	t.Parallel()
	options := bus.Options{URL: startNATS(t, server.Options{}).ClientURL()}
	first, second := open(t, options), open(t, options)
	upstream := bus.Upstream{Name: "up", Kind: task.KindServer, Fingerprint: "one", Agent: newAgent(echo)}
	must(first.Work(upstream))(t)
	upstream.Fingerprint = "another"
	if _, err := second.Work(upstream); err == nil || !strings.Contains(err.Error(), "different upstream") {
		t.Fatalf("Work returned %v", err)
	}
	run(t, second, say("x", task.Delivery{}))

	options.Prefix = "bridge.team" // Its subjects would lie among the default's.
	if _, err := bus.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "use letters") {
		t.Fatalf("Open returned %v", err)
	}
	options.Prefix = "other-team"
	apart := open(t, options)
	equal(t, "upstreams under another prefix", len(apart.Catalog().Upstreams), 0)
	must(apart.Work(upstream))(t)

	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "it is down", func() bool { all := second.Catalog().Upstreams; return len(all) == 1 && !all[0].Up })
	refused(t, second, say("x", task.Delivery{}), task.Unavailable)
	must(second.Work(upstream))(t)
	run(t, second, say("x", task.Delivery{}))
}

func TestOpenSaysWhatIsWrongWithoutTheSecret(t *testing.T) {
	t.Parallel()
	address := startNATS(t, server.Options{Authorization: "right"}).Addr().String()
	open(t, bus.Options{URL: "nats://right@" + address})
	for want, options := range map[string]bus.Options{
		"Authorization Violation": {URL: "nats://hunter2@" + address},
		"URL is not valid":        {URL: "nats://user:hunter2%zz@" + address},
		"no servers available":    {URL: fmt.Sprint("nats://hunter2@127.0.0.1:", freePort(t)), Timers: bus.Timers{Connect: time.Millisecond}},
		"NATS prefix":             {URL: address, Prefix: "a.>"},
		"replicas":                {URL: "nats://right@" + address, Replicas: 3, Prefix: "three"},
		"data directory":          {},
	} {
		if _, err := bus.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error with %q and no secret", err, want)
		}
	}
}

func TestDocumentedPermissionsAreEnough(t *testing.T) {
	t.Parallel()
	user := &server.User{Username: "bridge", Password: "secret", Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: []string{"bridge.>", "$JS.API.>", "$JS.FC.>", "$KV.>"}},
		Subscribe: &server.SubjectPermission{Allow: []string{"bridge.>"}},
	}}
	options := bus.Options{URL: "nats://bridge:secret@" + startNATS(t, server.Options{Users: []*server.User{user}}).Addr().String()}
	r := rig{open(t, options), open(t, options)}
	r.work(t, task.KindServer, newAgent(askThenEcho))
	request := say(strings.Repeat("x", 2<<20), task.Delivery{KeepFinished: true})
	request.Skill = "wipe"
	equal(t, "text", textOf(run(t, r.front, answer(run(t, r.front, request), "this"))), "this")
}
