package a2aside

import (
	"context"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A dialScene is one agent on one wire, followed in one way.
type dialScene struct {
	dialledWire
	agent  *sdkAgent
	client *Client
}

var dialScenarios = []struct {
	name     string
	followed bool // needs to hear of the task before it ends
	run      func(*testing.T, dialScene)
}{
	{"every kind of part", false, func(t *testing.T, s dialScene) {
		request := textRequest("echo")
		request.Message.Parts = append(request.Message.Parts,
			task.Part{Data: []byte(`{"data":{"seats":2}}`)}, task.Part{Data: []byte(`[1,"two"]`)},
			task.Part{Raw: task.Text(`"AAEC/w=="`), MediaType: "image/png"}, task.Part{URL: "https://files.invalid/a.pdf", MediaType: "application/pdf"})
		switch s.name {
		case "grpc": // a2a-go loses an array there,
			request.Message.Parts = slices.Delete(request.Message.Parts, 2, 3)
		case "rest-0.3", "grpc-0.3": // and here also wants a file's bytes in base64 twice.
			request.Message.Parts = slices.Delete(request.Message.Parts, 2, 4)
		}
		turn := foldTurn(s.client.Send(t.Context(), request), nil).want(t, task.Completed, "echo")
		var sent, got rawjson.Writer
		(&task.Artifact{Parts: request.Message.Parts}).Write(&sent)
		(&task.Artifact{Parts: turn.Artifacts[0].Parts}).Write(&got)
		if string(got.Bytes) != string(sent.Bytes) {
			t.Errorf("got  %s\nsent %s", got.Bytes, sent.Bytes)
		}
	}},
	{"what goes with a message", false, func(t *testing.T, s dialScene) {
		request := textRequest("echo")
		request.Skill, request.Message.ContextID = "echo", "talk-1"
		request.Extensions, request.Trace.Via = []string{"urn:example:geo"}, "hop-1"
		foldTurn(s.client.Send(t.Context(), request), nil).want(t, task.Completed, "echo")
		call, params := <-s.agent.started, s.agent.params.Load().ServiceParams()
		extensions, _ := params.Get("A2A-Extensions")
		via, _ := params.Get("Bridge-Via")
		if call.Message.ID != request.Message.ID || call.Message.Metadata["skillId"] != "echo" || call.ContextID != "talk-1" ||
			!slices.Equal(extensions, request.Extensions) || !slices.Equal(via, []string{"hop-1"}) {
			t.Errorf("the agent got %+v with extensions %q by way of %q", call.Message, extensions, via)
		}
	}},
	{"an image in the answer", false, func(t *testing.T, s dialScene) {
		if got := sendText(t, s.client, "draw").want(t, task.Completed, "").Artifacts[0].Parts[0]; got.Raw.String() != "iVBORw0K" || got.MediaType != "image/png" {
			t.Errorf("got %s of type %q", got.Raw, got.MediaType)
		}
	}},
	{"a bare message", false, func(t *testing.T, s dialScene) {
		if got := sendText(t, s.client, "message").want(t, task.Completed, "").Status.Message.Text(); got != "no task" {
			t.Errorf("got %q", got)
		}
	}},
	{"a failure", false, func(t *testing.T, s dialScene) {
		if got := sendText(t, s.client, "fail").want(t, task.Failed, "").Status.Message.Text(); got != "no seats" {
			t.Errorf("got %q", got)
		}
	}},
	{"a question twice", false, func(t *testing.T, s dialScene) {
		first := sendText(t, s.client, "ask").want(t, task.InputRequired, "")
		second := first.answer(t, s.client, "ask").want(t, task.InputRequired, "")
		last := second.answer(t, s.client, "Rome").want(t, task.Completed, "Rome")
		if second.Status.Message.ID == first.Status.Message.ID || last.ID != first.ID || s.agent.runs.Load() != 3 {
			t.Errorf("tasks %s and %s after %d runs; questions %s and %s", first.ID, last.ID, s.agent.runs.Load(), first.Status.Message.ID, second.Status.Message.ID)
		}
	}},
	{"a cancel", true, func(t *testing.T, s dialScene) {
		turn := foldTurn(s.client.Send(t.Context(), textRequest("hold")), func(e task.Event) bool { return !saysText(e, "holding") })
		stopped, err := s.client.Cancel(t.Context(), &task.Ref{Checkpoint: turn.checkpoint})
		if err != nil || stopped.Status.State != task.Canceled {
			t.Fatalf("got %+v, %v", stopped, err)
		}
	}},
	{"a caller that leaves before the task is named", true, func(t *testing.T, s dialScene) {
		ctx, leave := context.WithCancel(t.Context())
		go func() { <-s.agent.started; leave() }()
		wantDialError(t, foldTurn(s.client.Send(ctx, textRequest("late")), nil).err, task.Abandoned)
		s.agent.proceed <- struct{}{}
		<-s.agent.cancelled
	}},
	{"a connection that is cut", true, func(t *testing.T, s dialScene) {
		var once sync.Once
		foldTurn(s.client.Send(t.Context(), textRequest("hold")), func(e task.Event) bool {
			if saysText(e, "holding") {
				once.Do(func() { s.agent.cut(); close(s.agent.proceed) })
			}
			return true
		}).want(t, task.Completed, "one two")
		if runs := s.agent.runs.Load(); runs != 1 {
			t.Errorf("it ran %d times", runs)
		}
	}},
	{"another process that takes over", true, func(t *testing.T, s dialScene) {
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		left := foldTurn(s.client.Send(ctx, textRequest("hold")), func(e task.Event) bool {
			if saysText(e, "holding") {
				leave()
			}
			return true
		})
		wantDialError(t, left.err, task.Abandoned)
		other, seen := dialForTest(t, s.client.options), 0
		turn := foldTurn(other.Follow(t.Context(), &task.Ref{Checkpoint: left.checkpoint}), func(task.Event) bool {
			// A subscription starts with the whole task again.
			if seen++; seen == 1 && s.client.options.Follow == FollowPoll || seen == 2 && s.client.options.Follow == FollowAuto {
				close(s.agent.proceed)
			}
			return true
		}).want(t, task.Completed, "one two")
		if turn.events[0].Task == nil || len(s.agent.cancelled) > 0 {
			t.Errorf("it began with %+v, after %d cancels", turn.events[0], len(s.agent.cancelled))
		}
	}},
	{"a reply past the limit", false, func(t *testing.T, s dialScene) {
		options := s.client.options
		options.MaxReplyBytes = 4096
		client := dialForTest(t, options)
		wantDialError(t, sendText(t, client, strings.Repeat("x", 5000)).err, task.TooLarge, "4096")
		sendText(t, client, "small").want(t, task.Completed, "small")
	}},
}

func TestDialEveryWire(t *testing.T) {
	for _, w := range dialledWires {
		for name, mode := range map[string]FollowMode{"stream": FollowAuto, "poll": FollowPoll, "block": FollowBlock} {
			for _, scenario := range dialScenarios {
				if scenario.followed && mode == FollowBlock {
					continue
				}
				t.Run(w.name+"/"+name+"/"+scenario.name, func(t *testing.T) {
					t.Parallel()
					agent := startSDKAgent(t, w, w.version, "")
					scenario.run(t, dialScene{w, agent, dialForTest(t, ClientOptions{URL: agent.URL, Follow: mode})})
				})
			}
		}
	}
}

func forEachDialledWire(t *testing.T, run func(*testing.T, dialledWire)) {
	for _, w := range dialledWires {
		t.Run(w.name, func(t *testing.T) { t.Parallel(); run(t, w) })
	}
}

func TestDialReadsTheExtendedCardOnlyWithCredentials(t *testing.T) {
	forEachDialledWire(t, func(t *testing.T, w dialledWire) {
		agent := startSDKAgent(t, w, w.version, "")
		for skill, credentials := range map[string]bool{"echo": false, "secret": true} {
			card, err := dialForTest(t, ClientOptions{URL: agent.URL, HasCredentials: credentials}).Card(t.Context(), nil)
			if err != nil || card.Skill(skill) == nil || card.Reached.Binding != w.binding || card.Reached.Version != w.version {
				t.Errorf("with credentials %t: got %+v, %v", credentials, card, err)
			}
		}
	})
}

func TestDialSendsTheTenant(t *testing.T) {
	for _, w := range dialledWires[:4] {
		agent := startSDKAgent(t, w, w.version, "acme")
		sendText(t, dialForTest(t, ClientOptions{URL: agent.URL, Follow: FollowPoll}), "echo").want(t, task.Completed, "echo")
		if got := (<-agent.started).Tenant; got != "acme" {
			t.Errorf("%s: got tenant %q", w.name, got)
		}
	}
}

func TestDialTellsWhetherAMessageMayHaveArrived(t *testing.T) {
	forEachDialledWire(t, func(t *testing.T, w dialledWire) {
		agent := startSDKAgent(t, w, w.version, "")
		client := dialForTest(t, ClientOptions{URL: agent.URL})
		go func() { <-agent.started; agent.stop() }()
		wantDialError(t, sendText(t, client, "late").err, task.OutcomeUnknown, `agent "travel"`, "may have run")
		close(agent.proceed)
		agent.stop()
		wantDialError(t, sendText(t, client, "echo").err, task.Unavailable, "cannot reach")
	})
}

func TestDialFollowOfAForgottenTaskIsAnUnknownOutcome(t *testing.T) {
	forEachDialledWire(t, func(t *testing.T, w dialledWire) {
		client := dialForTest(t, ClientOptions{URL: startSDKAgent(t, w, w.version, "").URL})
		ref := &task.Ref{Checkpoint: []byte(`{"taskId":"gone"}`)}
		wantDialError(t, foldTurn(client.Follow(t.Context(), ref), nil).err, task.OutcomeUnknown)
		_, err := client.Cancel(t.Context(), ref)
		wantDialError(t, err, task.TaskNotFound)
	})
}

func TestDialHoldsEveryWireToTheDepthLimit(t *testing.T) {
	forEachDialledWire(t, func(t *testing.T, w dialledWire) {
		client := dialForTest(t, ClientOptions{URL: startSDKAgent(t, w, w.version, "").URL, MaxDepth: 20})
		request := textRequest("echo")
		request.Message.Parts = append(request.Message.Parts, task.Part{Data: []byte(strings.Repeat(`{"a":`, 21) + "1" + strings.Repeat("}", 21))})
		wantDialError(t, foldTurn(client.Send(t.Context(), request), nil).err, task.TooLarge, "20 levels")
	})
}

func TestFieldTheCardsVersionIsOnlyAHint(t *testing.T) {
	forEachDialledWire(t, func(t *testing.T, w dialledWire) {
		wrong := map[string]string{version10: "0.3.0", version03: "1.0"}[w.version]
		for _, stated := range []string{wrong, ""} {
			agent := startSDKAgent(t, w, stated, "")
			client := dialForTest(t, ClientOptions{URL: agent.URL})
			sendText(t, client, "echo").want(t, task.Completed, "echo")
			card, err := client.Card(t.Context(), nil)
			if err != nil || card.Reached.Version != w.version || agent.runs.Load() != 1 {
				t.Errorf("stated %q: reached by %+v after %d runs (%v)", stated, card.Reached, agent.runs.Load(), err)
			}
		}
	})
}

func TestFieldALargeIDIsRefusedBeforeGRPCRoundsIt(t *testing.T) {
	for _, w := range dialledWires {
		if w.binding != agentcard.BindingGRPC {
			continue
		}
		agent := startSDKAgent(t, w, w.version, "")
		request := textRequest("echo")
		request.Message.Parts = append(request.Message.Parts, task.Part{Data: []byte(`{"id":9007199254740993}`)})
		wantDialError(t, foldTurn(dialForTest(t, ClientOptions{URL: agent.URL}).Send(t.Context(), request), nil).err, task.InvalidParams, "9007199254740993")
		if agent.runs.Load() != 0 {
			t.Errorf("%s: the agent ran", w.name)
		}
	}
}

func TestDialCloseEndsCallsAndLeavesNoGoroutine(t *testing.T) {
	for _, w := range dialledWires[:4] {
		agent := startSDKAgent(t, w, w.version, "")
		client := dialForTest(t, ClientOptions{URL: agent.URL})
		turn := foldTurn(client.Send(t.Context(), textRequest("hold")), func(e task.Event) bool {
			if saysText(e, "holding") {
				client.Close()
			}
			return true
		})
		wantDialError(t, turn.err, task.OutcomeUnknown, "closed")
		wantDialError(t, sendText(t, client, "echo").err, task.Unavailable, "closed")
		if close(agent.proceed); len(agent.cancelled) > 0 {
			t.Errorf("%s: closing cancelled the task", w.name)
		}
	}
	// A goroutine that has done its work may take a moment more to return.
	ours := regexp.MustCompile(`\(\*crew\.Crew\)\.serve|\(\*wsClientConn\)\.read`)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		var stacks strings.Builder
		if err := pprof.Lookup("goroutine").WriteTo(&stacks, 1); err != nil {
			t.Fatal(err)
		}
		running := ours.FindString(stacks.String())
		if running == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s is still running", running)
		}
	}
}
