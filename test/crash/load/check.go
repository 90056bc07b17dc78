package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/task"
)

// What the bridge promises.
const (
	writeBehind = 200 * time.Millisecond
	takeover    = 30 * time.Second
)

// A Tally says what became of a load.
type Tally struct {
	Faults, Calls, Resends int
	// Tasks were given out. Each is Completed, Unknown or Unwritten.
	Tasks, Completed int
	Unknown          int // failed, saying that the outcome is unknown
	Unwritten        int // finished in their reply, just before a fault, and not stored
	// Resumed tasks were open during a fault, and completed. Of them, Answered
	// ones had their question answered after it.
	Resumed, Answered int

	OldestUnwritten, LongestOpen time.Duration
}

// Finish ends the load, and fails the test for each broken promise.
func (l *Load) Finish() Tally {
	l.t.Helper()
	l.stop()
	l.AwaitOpenTasks()
	stopped := make(chan struct{})
	go func() { l.running.Wait(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(testkit.Patience):
		l.AwaitOpenTasks()
		l.t.Fatal("a resent message was never accepted")
	}
	tally := Tally{Faults: len(l.faults), Calls: len(l.done)}
	for _, j := range l.done {
		tally.Resends += j.resent
		if err := errors.Join(j.wrong, l.checkRuns(j), l.checkTask(j, &tally)); err != nil {
			l.t.Errorf("%s: %v", j, err)
		}
	}
	l.t.Logf("%+v", tally)
	return tally
}

func (l *Load) checkRuns(j *job) error {
	for _, text := range append(j.answers, j.key) {
		if runs := l.ends.Runs(text); runs > 1 || runs == 0 && text == j.key && j.view.State == task.Completed {
			return fmt.Errorf("%q arrived %d times", text, runs)
		}
	}
	if j.view.State == task.Completed && strings.Count(j.view.Text, resultFor(j.key)) != 1 {
		return errors.New("that is not its result")
	}
	return nil
}

// nextFault returns the first fault after a time, and whether there was one.
func (l *Load) nextFault(after time.Time) (time.Time, bool) {
	i := slices.IndexFunc(l.faults, after.Before)
	if i < 0 {
		return time.Time{}, false
	}
	return l.faults[i], true
}

// checkTask compares what the caller saw with what is stored in the end.
func (l *Load) checkTask(j *job, tally *Tally) error {
	if j.view.ID == "" {
		return nil
	}
	tally.Tasks++
	ctx, cancel := context.WithTimeout(l.life, testkit.Patience)
	defer cancel()
	stored, err := l.client(j.upstream).Task(ctx, "GetTask", j.view.ID)
	if isNotFound(stored, err) && j.bornAtRest {
		// The caller may have read the reply only after the fault.
		fault, found := l.nextFault(j.given.Add(-readPatience))
		for ; found && fault.Before(j.given.Add(writeBehind)); fault, found = l.nextFault(fault) {
			tally.OldestUnwritten, err = max(tally.OldestUnwritten, fault.Sub(j.given)), nil
		}
		tally.Unwritten++
		return err
	}
	open := j.ended.Sub(j.given)
	tally.LongestOpen = max(tally.LongestOpen, open)
	switch {
	case err != nil:
		return err
	case stored.State != j.view.State:
		return fmt.Errorf("it is stored as %s %q", stored.State, stored.Text)
	case open > takeover:
		return fmt.Errorf("it was open for %s", open)
	case stored.State == task.Failed && saysUnknown(stored.Text):
		tally.Unknown++
		return nil
	case stored.State != task.Completed || stored.Text != resultFor(j.key):
		return fmt.Errorf("it ended as %q", stored.Text)
	}
	tally.Completed++
	if fault, found := l.nextFault(j.given); found && fault.Before(j.ended) {
		if tally.Resumed++; fault.Before(j.answeredAt) {
			tally.Answered++
		}
	}
	return nil
}

func saysUnknown(text string) bool {
	return strings.Contains(text, "outcome is unknown") || strings.Contains(text, "may or may not have run")
}

// Want fails the test unless a call gave a task in that state, which holds that text.
func Want(t testing.TB, view View, err error, state task.State, text string) {
	t.Helper()
	if err != nil || view.State != state || !strings.Contains(view.Text, text) {
		t.Fatalf("got %s %.200q and error %v, want %s %.200q", view.State, view.Text, err, state, text)
	}
}
