// Package scenarios uses a real bridge as hosts and A2A clients do, with the
// official SDKs at both ends.
package scenarios

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/task"
)

// scenarios is the one table, for both directions and every wire.
var scenarios = []struct {
	name string
	// hurried says that the bridge should hand out a task id almost at once.
	hurried bool
	play    func(*stage)
}{
	{"answer", false, func(s *stage) {
		s.run(scenario.Answer).is(task.Completed, "answer to "+s.key)
	}},
	{"stream", false, func(s *stage) {
		s.run(scenario.Stream).is(task.Completed, "one two three")
		if !s.far.polled {
			s.sawProgress("step 1", "step 2", "step 3")
		}
	}},
	{"question", false, func(s *stage) {
		s.run(scenario.Ask).is(task.Completed, "hello Ada")
		s.wasAsked("name")
	}},
	{"question twice", false, func(s *stage) {
		s.run(scenario.AskTwice).is(task.Completed, "hello Ada of Oslo")
		s.wasAsked("name", "town")
	}},
	{"decline", false, func(s *stage) {
		s.declines = true
		if got := s.run(scenario.Ask); s.far.takesDecline && s.canDecline {
			got.is(task.Completed, "the question was declined")
			s.far.Await(s.t, scenario.Declined, s.key)
		} else {
			got.is(task.Canceled, "")
			s.hearsOfCancelAtQuestion()
		}
		s.wasAsked("name")
	}},
	{"failure", false, func(s *stage) {
		s.run(scenario.Fail).is(task.Failed, "no luck for "+s.key)
	}},
	{"slow", true, func(s *stage) {
		s.withHandle = s.release
		s.run(scenario.Slow).is(task.Completed, "finally "+s.key)
	}},
	{"slow, then a question", true, func(s *stage) {
		s.withHandle = s.release
		s.run(scenario.SlowAsk).is(task.Completed, "hello Ada")
		s.wasAsked("name")
	}},
	{"cancel", true, func(s *stage) {
		s.withHandle = func() (giveUp bool) {
			s.far.Await(s.t, scenario.Started, s.key)
			return true
		}
		s.run(scenario.Slow).is(task.Canceled, "")
		s.far.Await(s.t, scenario.Cancelled, s.key)
	}},
	{"hang-up", false, func(s *stage) {
		ctx, hangUp := context.WithCancel(s.t.Context())
		defer hangUp()
		ended := make(chan outcome, 1)
		go func() { ended <- s.caller.play(ctx, scenario.Slow, &s.user) }()
		s.sawProgress("working")
		hangUp()
		// To a host, hanging up is cancelling. An A2A client has the task's id, and may come back.
		if got, client := <-ended, asClient(s.caller); client != nil {
			s.withHandle = s.release
			checked{s.t, client.comeBack(s.t.Context(), got.taskID, &s.user)}.is(task.Completed, "finally "+s.key)
		} else {
			s.far.Await(s.t, scenario.Cancelled, s.key)
		}
	}},
}

// A caller is a host or an A2A client, connected to one upstream.
type caller interface {
	// play calls a script and sees it through, as a model and its user would.
	play(ctx context.Context, script string, u *user) outcome
}

// An outcome is how a call ended.
type outcome struct {
	state  task.State
	text   string
	taskID string
	err    error
}

// A user stands behind a caller for one call.
type user struct {
	key      string
	declines bool
	// withHandle runs when the caller holds the id of a task that still works.
	withHandle func() (giveUp bool)

	mu              sync.Mutex
	asked, progress []string
}

// answer returns the answer to a question, or false to decline it.
func (u *user) answer(question string) (string, bool) {
	topic, answer := "name", "Ada"
	switch {
	case strings.Contains(question, "Your town?"):
		topic, answer = "town", "Oslo"
	case !strings.Contains(question, "Your name?"):
		topic = question
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.asked = append(u.asked, topic)
	const patience = 5 // A question that keeps coming back must not hang the test.
	return answer, !u.declines && len(u.asked) < patience
}

func (u *user) givesUp() bool { return u.withHandle != nil && u.withHandle() }

func (u *user) sees(progress string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.progress = append(u.progress, progress)
}

func (u *user) memory() (asked, progress []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.asked), slices.Clone(u.progress)
}

// A stage is one scenario between one caller and one upstream.
type stage struct {
	user
	t      *testing.T
	caller caller
	far    farEnd
	// canDecline is false of a host without forms, which can only cancel the task.
	canDecline bool
}

// hearsOfCancelAtQuestion waits for the far end to stop. A server that asks by
// round trips has no call open, and so nothing to stop. Any other has both its
// call and its question cancelled, and may hear of either first.
func (s *stage) hearsOfCancelAtQuestion() {
	testkit.Eventually(s.t, "the cancel to arrive", func() bool {
		return s.far.stateless || s.far.Count(scenario.Cancelled, s.key)+s.far.Count(scenario.Dismissed, s.key) > 0
	})
}

func (s *stage) run(script string) checked {
	ctx, cancel := context.WithTimeout(s.t.Context(), testkit.Patience)
	defer cancel()
	return checked{s.t, s.caller.play(ctx, script, &s.user)}
}

func (s *stage) release() (giveUp bool) {
	s.far.Release(s.key)
	return false
}

// sawProgress waits, since SDKs hand on notifications from another goroutine.
func (s *stage) sawProgress(want ...string) {
	s.t.Helper()
	var got []string
	testkit.Eventually(s.t, "progress", func() bool { _, got = s.memory(); return len(got) >= len(want) })
	if !slices.Equal(got, want) {
		s.t.Errorf("progress was %q, want %q", got, want)
	}
}

func (s *stage) wasAsked(want ...string) {
	s.t.Helper()
	if got, _ := s.memory(); !slices.Equal(got, want) {
		s.t.Errorf("the user was asked %q, want %q", got, want)
	}
}

// ranOnce holds after every scenario.
func (s *stage) ranOnce() {
	s.t.Helper()
	if runs := s.far.Count(scenario.Started, s.key); runs != 1 {
		s.t.Errorf("the call arrived %d times", runs)
	}
	if ends := s.far.Count(scenario.Finished, s.key) + s.far.Count(scenario.Cancelled, s.key); ends > 1 {
		s.t.Errorf("the call ended %d times", ends)
	}
}

type checked struct {
	t *testing.T
	outcome
}

func (c checked) is(state task.State, text string) {
	c.t.Helper()
	if c.err != nil || c.state != state || !strings.Contains(c.text, text) || text != "" && strings.Count(c.text, text) > 1 {
		c.t.Fatalf("got %q with %q and error %v; want %q, saying %q once", c.state, c.text, c.err, state, text)
	}
}
