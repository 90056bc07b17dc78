package bus_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/task"
)

func TestAnswerGoesUpstreamWithTheCheckpoint(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		turns := make(chan *task.Request, 2)
		r.work(t, task.KindServer, newAgent(func(ctx context.Context, request *task.Request, emit emit) error {
			turns <- request
			return askThenEcho(ctx, request, emit)
		}))
		waiting := run(t, r.front, say("go", task.Delivery{}))
		equal(t, "the question's task id", waiting.Status.Message.TaskID, waiting.ID)
		follower := inBackground(r.front.Follow(t.Context(), ref(waiting)))

		wrongContext := answer(waiting, "this")
		wrongContext.Message.ContextID = "another"
		refused(t, r.front, wrongContext, task.InvalidParams)

		reply := answer(waiting, "this")
		reply.Answers = "another question"
		refused(t, r.front, reply, task.UnsupportedOperation)

		reply.Answers = waiting.Status.Fingerprint()
		reply.Upstream, reply.Skill, reply.Caller = task.AllServers, "", task.Caller{Name: "admin", Operator: true}
		done := run(t, r.front, reply)
		equal(t, "history", historyOf(done), "go|which?|this")
		equal(t, "owner", done.Record.Caller, "alice")
		equal(t, "the follower's text", textOf(finished(t, follower)), "this")

		receive(t, turns)
		second := receive(t, turns)
		equal(t, "checkpoint", string(second.Checkpoint), `"asked"`)
		equal(t, "pending", second.Pending.Message.Text(), "which?")
		equal(t, "route", second.Upstream+"/"+second.Skill+"/"+second.Message.TaskID, "up/read/")

		refused(t, r.front, answer(waiting, "again"), task.UnsupportedOperation)
		_, err := r.front.Cancel(t.Context(), ref(done))
		wantCode(t, err, task.TaskNotCancelable)
	})
}

func TestOnlyOneOfManyAnswersRuns(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		agent := newAgent(askThenEcho)
		first := r.work(t, task.KindAgent, agent)
		waiting := run(t, r.front, say("go", task.Delivery{}))
		// With its owner gone, the answers are spread over both bridges.
		if err := first.Drain(t.Context()); err != nil {
			t.Fatal(err)
		}
		r.work(t, task.KindAgent, agent)
		rig{r.front, r.front}.work(t, task.KindAgent, agent)
		var answers []<-chan outcome
		for range 8 {
			answers = append(answers, inBackground(r.front.Send(t.Context(), answer(waiting, "this"))))
		}
		taken := 0
		for _, pending := range answers {
			if got := receive(t, pending); got.err == nil {
				taken++
			} else {
				wantCode(t, got.err, task.UnsupportedOperation)
			}
		}
		equal(t, "answers taken", taken, 1)
		equal(t, "sends", agent.sends.Load(), 2)
	})
}

func TestRefusedAnswerLeavesTheTaskWaiting(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		r.work(t, task.KindServer, newAgent(func(ctx context.Context, request *task.Request, emit emit) error {
			if code := task.Code(request.Message.Text()); request.Checkpoint != nil {
				return task.Errorf(code, "no")
			}
			return askThenEcho(ctx, request, emit)
		}))
		waiting := run(t, r.front, say("go", task.Delivery{}))
		for _, code := range []task.Code{task.InvalidParams, task.Unavailable, task.Forbidden} {
			reply := answer(waiting, string(code))
			reply.Stream = true
			refused(t, r.front, reply, code)
			refused(t, r.front, reply, code) // It did not run, so this is no resend.
		}
		stored := must(r.front.Get(t.Context(), ref(waiting)))(t)
		equal(t, "status", stored.Status.Fingerprint(), waiting.Status.Fingerprint())
		equal(t, "history", historyOf(stored), "go|which?")
		equal(t, "failure", run(t, r.front, answer(waiting, string(task.OutcomeUnknown))).Status.Err().Code, task.OutcomeUnknown)
	})
}

func TestAskNeedsNoWorker(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		ask := func(request *task.Request) *task.Task {
			request.Upstream, request.Skill = task.AllServers, ""
			request.Ask = task.NewMessage(task.RoleAgent, task.TextPart("tool?"))
			return run(t, r.front, request)
		}
		waiting, unwanted := ask(say("hi", task.Delivery{})), ask(say("hi", task.Delivery{}))
		equal(t, "record", waiting.Record.Upstream+waiting.Record.Skill, "")
		equal(t, "state", ask(answer(waiting, "eh")).Status.State, task.InputRequired)
		merged := &task.Ref{Upstream: task.AllServers, Caller: alice.Caller, ID: unwanted.ID}
		equal(t, "state", must(r.front.Cancel(t.Context(), merged))(t).Status.State, task.Canceled)

		r.work(t, task.KindServer, newAgent(echo))
		run(t, r.front, answer(waiting, "read"))
		stored := must(r.front.Get(t.Context(), ref(waiting)))(t)
		equal(t, "history", historyOf(stored), "hi|tool?|eh|tool?|read")
		equal(t, "record", stored.Record.Upstream+"/"+stored.Record.Skill, "up/read")
	})
}

func TestTaskIsItsCallersAlone(t *testing.T) {
	onEachBus(t, bus.Options{Push: func(context.Context, *task.PushConfig, task.Event) error { return nil }}, func(t *testing.T, r rig) {
		r.work(t, task.KindServer, newAgent(askThenEcho))
		must(r.back.Work(bus.Upstream{Name: "other", Kind: task.KindServer, Agent: newAgent(echo)}))(t)
		waiting, ctx := run(t, r.front, say("go", task.Delivery{})), t.Context()
		for _, call := range []task.Call{
			{Upstream: "up", Caller: task.Caller{Name: "bob"}},
			{Upstream: "up"},
			{Upstream: "other", Caller: alice.Caller},
			{Upstream: task.AllAgents, Caller: alice.Caller},
		} {
			theirs, reply := &task.Ref{Call: call, ID: waiting.ID}, answer(waiting, "x")
			reply.Call = call
			for _, err := range []error{
				errorOf(r.front.Get(ctx, theirs)), errorOf(r.front.Cancel(ctx, theirs)), errorOf(r.front.Timeline(ctx, theirs)),
				errorOf(fold(r.front.Follow(ctx, theirs))), errorOf(fold(r.front.Send(ctx, reply))),
				errorOf(r.front.SetPush(ctx, theirs, &task.PushConfig{})), errorOf(r.front.Pushes(ctx, theirs)), r.front.DeletePush(ctx, theirs, "p"),
			} {
				wantCode(t, err, task.TaskNotFound)
			}
			equal(t, "listed", must(r.front.List(ctx, &task.ListRequest{Call: call}))(t).Total, 0)
		}
		must(r.front.Get(ctx, &task.Ref{Caller: task.Caller{Operator: true}, ID: waiting.ID}))(t)
		wantCode(t, errorOf(r.front.Get(ctx, &task.Ref{Call: alice, ID: "*.>"})), task.TaskNotFound)
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestCancelEndsTheCallAndGoesUpstream(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		g := newGate()
		agent := newAgent(g.then(checkpointed(status(task.Working, ""), `"running"`)))
		r.work(t, task.KindAgent, agent)
		first, rest := pulled(t, r.front.Send(t.Context(), say("go", task.Delivery{Stream: true})))
		equal(t, "state", must(r.front.Cancel(t.Context(), ref(first.Task)))(t).Status.State, task.Canceled)
		equal(t, "cause", receive(t, g.stopped), task.ErrCallerCanceled)
		equal(t, "checkpoint", string(receive(t, agent.canceled).Checkpoint), `"running"`)
		equal(t, "the stream's last state", must(fold(rest))(t).Status.State, task.Canceled)
	})
}

func TestCancelOfAWaitingTaskGoesUpstream(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		agent := newAgent(askThenEcho)
		r.work(t, task.KindAgent, agent)
		waiting := run(t, r.front, say("go", task.Delivery{}))
		equal(t, "state", must(r.front.Cancel(t.Context(), ref(waiting)))(t).Status.State, task.Canceled)
		equal(t, "checkpoint", string(receive(t, agent.canceled).Checkpoint), `"asked"`)
	})
}

func TestTaskThatTheUpstreamWillNotCancelGoesOn(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		agent := newAgent(newGate().then(checkpointed(status(task.Working, ""), `1`)))
		agent.cancel = func(*task.Ref) (*task.Task, error) { return nil, task.Errorf(task.TaskNotCancelable, "too late") }
		agent.follow = finishing
		r.work(t, task.KindAgent, agent)
		running := start(t, r.front, say("go", task.Delivery{}))
		wantCode(t, errorOf(r.front.Cancel(t.Context(), ref(running))), task.TaskNotCancelable)
		equal(t, "text", textOf(awaitEnd(t, r.front, running)), "followed 1")
	})
}

func finishing(_ context.Context, ref *task.Ref, emit emit) error {
	emit(chunk(task.TextPart("followed " + string(ref.Checkpoint))))
	emit(status(task.Completed, ""))
	return nil
}

func TestCancelUsesACheckpointThatWasOnItsWay(t *testing.T) {
	t.Parallel()
	b, g := open(t, bus.Options{}), newGate()
	agent := newAgent(func(ctx context.Context, _ *task.Request, emit emit) error {
		err := g.wait(ctx)
		emit(checkpointed(status(task.Working, ""), `"late"`))
		return err
	})
	rig{b, b}.work(t, task.KindAgent, agent)
	ctx, cancel := context.WithCancelCause(t.Context())
	call := inBackground(b.Send(ctx, say("go", task.Delivery{})))
	receive(t, g.entered)
	cancel(task.ErrCallerCanceled)
	wantCode(t, receive(t, call).err, task.Abandoned)
	equal(t, "checkpoint", string(receive(t, agent.canceled).Checkpoint), `"late"`)
}

func TestHangUpCancelsOnlyWhatNobodyCanComeBackFor(t *testing.T) {
	for name, c := range map[string]struct {
		delivery task.Delivery
		cause    error
		rejoin   time.Duration
	}{
		"at once where that is a cancel": {task.Delivery{HangUpCancels: true}, nil, time.Hour},
		"at once with a cancel":          {task.Delivery{}, task.ErrCallerCanceled, time.Hour},
		"a kept task with a cancel":      {task.Delivery{KeepNow: true}, task.ErrCallerCanceled, time.Hour},
		"otherwise after a time":         {task.Delivery{KeepFinished: true}, nil, time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			onEachBus(t, bus.Options{Timers: bus.Timers{Rejoin: c.rejoin}}, func(t *testing.T, r rig) {
				g := newGate()
				r.work(t, task.KindServer, newAgent(g.then()))
				ctx, cancel := context.WithCancelCause(t.Context())
				call := inBackground(r.front.Send(ctx, say("go", c.delivery)))
				receive(t, g.entered)
				cancel(c.cause)
				wantCode(t, receive(t, call).err, task.Abandoned)
				_ = receive(t, g.stopped)
			})
		})
	}
	t.Run("never a task whose id is out", func(t *testing.T) {
		onEachBus(t, bus.Options{Timers: bus.Timers{Rejoin: time.Nanosecond}}, func(t *testing.T, r rig) {
			g := newGate()
			r.work(t, task.KindServer, newAgent(g.then()))
			running := start(t, r.front, say("go", task.Delivery{HangUpCancels: true}))
			must(r.front.List(t.Context(), &task.ListRequest{Call: alice}))(t) // It crosses behind the hang-up.
			close(g.open)
			equal(t, "state", awaitEnd(t, r.front, running).Status.State, task.Completed)
		})
	})
}

func TestDeadlinesEndTasks(t *testing.T) {
	onEachBus(t, bus.Options{AnswerDeadline: time.Millisecond, Timers: quick}, func(t *testing.T, r rig) {
		asker := newAgent(askThenEcho)
		r.work(t, task.KindAgent, asker)
		equal(t, "state", awaitEnd(t, r.front, run(t, r.front, say("go", task.Delivery{}))).Status.State, task.Canceled)
		receive(t, asker.canceled)

		slow := newAgent(newGate().then(checkpointed(status(task.Working, ""), `1`)))
		must(r.back.Work(bus.Upstream{Name: "up", Kind: task.KindAgent, Agent: slow, Timeout: 200 * time.Millisecond}))(t)
		refused(t, r.front, say("go", task.Delivery{}), task.Timeout)
		receive(t, slow.canceled)
		equal(t, "failure", run(t, r.front, say("go", task.Delivery{Stream: true})).Status.Err().Code, task.Timeout)
	})
}

func TestLimitsRefuseQuicklyAndLift(t *testing.T) {
	perCaller := func(caller string) int { return map[string]int{"alice": 1}[caller] }
	onEachBus(t, bus.Options{MaxCalls: 1, MaxWaiting: 2, WaitingPerCaller: perCaller}, func(t *testing.T, r rig) {
		g := newGate()
		r.work(t, task.KindServer, newAgent(func(ctx context.Context, request *task.Request, emit emit) error {
			return errors.Join(g.wait(ctx), askThenEcho(ctx, request, emit))
		}))
		as := func(caller string) *task.Request {
			request := say("go", task.Delivery{})
			request.Caller.Name = caller
			return request
		}
		first := inBackground(r.front.Send(t.Context(), as("alice")))
		receive(t, g.entered)
		if refused(t, r.front, as("bob"), task.Overloaded).RetryAfter == 0 {
			t.Fatal("no RetryAfter")
		}
		close(g.open)
		waiting := finished(t, first)
		refused(t, r.front, as("alice"), task.Overloaded)
		run(t, r.front, as("bob"))
		refused(t, r.front, as("carol"), task.Overloaded)
		run(t, r.front, answer(waiting, "this"))
		run(t, r.front, as("carol"))
	})
}
