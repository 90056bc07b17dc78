package a2aside

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v7"

	"mcp-a2a-bridge/internal/crew"
	"mcp-a2a-bridge/task"
)

// Polls start quickly, since most tasks are short, and thin out.
const (
	firstPollDelay   = 20 * time.Millisecond
	longestPollDelay = 2 * time.Second
	// unstoredPolls is how many polls may miss a task that its agent has only just named.
	unstoredPolls = 4
)

// Follow takes up the task that ref's checkpoint names.
func (c *Client) Follow(ctx context.Context, ref *task.Ref) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		mark := readTaskMark(ref.Checkpoint)
		t := turn{client: c, call: &ref.Call, yield: yield, mark: mark, given: mark, answeredAt: time.Now()}
		t.finish(ctx, t.follow(ctx, nil))
	}
}

// follow subscribes or polls until the turn is over. It never sends. cause is
// why the replies to the message stopped short, if they did.
func (t *turn) follow(ctx context.Context, cause error) error {
	switch {
	case t.over:
		return nil
	case isPastFollowing(cause):
		return cause
	case t.mark.TaskID == "":
		return cmp.Or[error](cause, task.Errorf(task.OutcomeUnknown, "it named no task to follow, so the outcome is unknown"))
	}
	ctx, stop := crew.Within(ctx, t.client.life)
	defer stop()
	pace := backoff.ExponentialBackOff{InitialInterval: firstPollDelay, MaxInterval: longestPollDelay, Multiplier: 1.5, RandomizationFactor: 0.1}
	// A task that was heard of a moment ago has no news yet.
	wait := t.named && cause == nil
	for heard, misses := time.Now(), 0; ; wait = true {
		if wait {
			select {
			case <-time.After(pace.NextBackOff()):
			case <-ctx.Done():
			}
		}
		err := t.look(ctx)
		switch code := task.CodeOf(err); {
		case t.over:
			return nil
		case ctx.Err() != nil:
			return task.Errorf(task.OutcomeUnknown, "its client was closed while the task ran")
		case err == nil:
			heard = time.Now()
		case isPastFollowing(err), code == task.InvalidAgentResponse:
			return err
		case code == task.TaskNotFound && misses < unstoredPolls:
			misses++
		case code == task.TaskNotFound, refusesStreaming(err), time.Since(heard) > t.client.options.Patience:
			return lostTrack(cause, err)
		}
	}
}

// isPastFollowing reports an error that asking again would only repeat.
func isPastFollowing(err error) bool { return task.CodeOf(err) == task.TooLarge }

// lostTrack is the error for a task that cannot be followed. If the agent
// itself ended the stream with an error, that says more.
func lostTrack(cause, err error) error {
	if cause != nil && !isOutOfReach(cause) {
		return cause
	}
	advice := ""
	if cause == nil && !isOutOfReach(err) {
		advice = `; if the agent cannot be polled, set "follow: block"`
	}
	return task.Errorf(task.OutcomeUnknown, "its task cannot be followed, so the outcome is unknown: %v%s", err, advice)
}

// look asks for the task, and if it is still running listens to it for as long
// as the agent allows. It fails only if neither brought anything.
func (t *turn) look(ctx context.Context) error {
	now, err := t.get(ctx)
	if err == nil {
		t.passChanges(now)
	}
	current := t.client.link.Load()
	if t.over || isPastFollowing(err) || isOutOfReach(err) || current == nil || !t.client.streams(current.card) {
		return err
	}
	// While the old question still shows there may be no stream to join yet.
	if err == nil && t.mark.Answered {
		return nil
	}
	call := &wireCall{op: opSubscribe, taskID: t.mark.TaskID}
	// An agent may say nothing to one that joins just as the task comes to rest.
	joining, cancel := context.WithTimeout(ctx, connectTimeout)
	opened := t.open(joining, call)
	cancel()
	if opened.err != nil {
		return err
	}
	if err := t.relay(ctx, opened, call); isPastFollowing(err) {
		return err
	}
	return nil
}

func (t *turn) get(ctx context.Context) (*task.Task, error) {
	now, err := t.client.askForTask(ctx, t.call, &wireCall{op: opGet, taskID: t.mark.TaskID})
	if err == nil {
		now.ID = t.mark.TaskID
	}
	return now, err
}

// passChanges yields what a poll has brought that is new: the whole task, or only its status.
func (t *turn) passChanges(now *task.Task) {
	whole := task.Event{Task: now}
	answered := t.isAnswered(whole)
	switch {
	case t.shown.status.State == "" || !answered && now.Status.State.AtRest():
		t.pass(whole)
		return
	case artifactBytes(now) != t.shown.artifactBytes:
		grown := *now
		// The status follows as an update of its own, since that is what counts as progress.
		if !answered {
			grown.Status = t.shown.status
		}
		t.pass(task.Event{Task: &grown})
	}
	if !t.over && !answered && statusStamp(now.Status) != statusStamp(t.shown.status) && now.Status.State != "" {
		t.pass(t.update(now.Status))
	}
}

// A shownTask is what a turn's caller has seen of the task.
type shownTask struct {
	status        task.Status
	artifactBytes int // of the last whole task
}

func (s *shownTask) update(e task.Event) {
	switch {
	case e.Task != nil:
		s.status, s.artifactBytes = e.Task.Status, artifactBytes(e.Task)
	case e.Status != nil:
		s.status = e.Status.Status
	case e.Message != nil:
		s.status.State = task.Completed
	}
}

func artifactBytes(t *task.Task) int { return (&task.Task{Artifacts: t.Artifacts}).Size() }
