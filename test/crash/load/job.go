package load

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"mcp-a2a-bridge/task"
)

// A style is how a caller makes a call, and comes back to it.
type style string

const (
	blocks   style = "blocking call"
	returns  style = "returnImmediately"
	streams  style = "stream"
	handles  style = "host with handles"
	holdings style = "host with tasks"
)

type kind struct {
	style           style
	upstream, skill string
}

func kinds() []kind {
	return []kind{
		{returns, Streamed, Work}, {returns, Polled, Work}, {returns, Blocking, Work}, {returns, Streamed, Ask},
		{returns, Plain, Work}, {returns, Plain, Wipe}, {returns, Tasking, Wipe}, {returns, Child, Quick},
		{streams, Streamed, Work}, {streams, Polled, Ask}, {streams, Plain, Wipe}, {streams, Tasking, Work},
		{blocks, Streamed, Quick}, {blocks, Plain, Quick}, {blocks, Plain, Wipe}, {blocks, Plain, Ask}, {blocks, Tasking, Wipe}, {blocks, Child, Quick},
		{handles, Streamed, Work}, {handles, Polled, Ask}, {handles, Blocking, Work}, {handles, Plain, Work},
		{holdings, Tasking, Work},
	}
}

// A job is one call, seen through to its end whatever happens to the bridges.
type job struct {
	kind
	key     string
	answers []string // the texts of those sent

	view       View
	given      time.Time // when it learnt the task's id
	ended      time.Time
	bornAtRest bool // the reply that named the task had it finished
	answeredAt time.Time
	resent     int
	wrong      error
}

const (
	// A call waits long enough to hear from a bridge that has lost its worker.
	callPatience = 25 * time.Second
	// A read soon tries another bridge, since its own may be paused.
	readPatience = 3 * time.Second
	pollInterval = 200 * time.Millisecond
)

// start makes the call. After an error, only a destructive tool is promised not
// to run again if its message is resent.
func (j *job) start(l *Load) {
	for l.life.Err() == nil {
		view, err := j.call(l)
		if j.see(view); j.view.ID != "" || err == nil || j.skill != Wipe {
			return
		}
		j.resent++
		l.rest(pollInterval)
	}
}

func (j *job) call(l *Load) (View, error) {
	c := l.client(j.upstream)
	ctx, cancel := context.WithTimeout(l.life, callPatience)
	defer cancel()
	switch message := Message(j.key, j.skill, ""); j.style {
	case blocks:
		return c.A2A(ctx, "SendMessage", message, nil)
	case returns:
		return c.A2A(ctx, "SendMessage", message+AtOnce, nil)
	case streams:
		return c.A2A(ctx, "SendStreamingMessage", message, func(view View) {
			j.see(view)
			time.AfterFunc(readPatience, cancel)
		})
	case handles:
		return c.Tool(ctx, Bare, j.skill, fmt.Sprintf(`"message":%q`, j.key), "")
	}
	return c.Tool(ctx, Holds, j.skill, fmt.Sprintf(`"message":%q`, j.key), "")
}

func (j *job) see(view View) {
	switch {
	case view.State == "":
		return
	case j.view.ID == "":
		j.given, j.bornAtRest = time.Now(), view.State.Terminal()
	case view.ID == "":
		return // A host is told in a result that the store is away.
	case view.ID != j.view.ID:
		j.wrong = fmt.Errorf("a resent copy made task %s", view.ID)
		return
	}
	if j.view = view; view.State.Terminal() && j.ended.IsZero() {
		j.ended = time.Now()
	}
}

// follow reads the task, and answers its question, until it is over.
func (j *job) follow(l *Load) {
	for turn := 0; j.view.ID != "" && !j.view.State.Terminal() && j.wrong == nil && l.rest(pollInterval); turn++ {
		c := l.client(j.upstream)
		ctx, cancel := context.WithTimeout(l.life, readPatience)
		view, err := j.read(ctx, c, turn)
		if isNotFound(view, err) {
			j.wrong = errors.New("the task was lost")
		}
		// The answer waits a while, so that a restart may come first.
		if j.see(view); err == nil && view.State == task.InputRequired && turn >= 2 {
			j.answer(ctx, c)
		}
		cancel()
	}
}

func (j *job) read(ctx context.Context, c Client, turn int) (View, error) {
	switch id := j.view.ID; {
	case j.style == handles:
		return c.Tool(ctx, Bare, "bridge_wait", fmt.Sprintf(`"task_id":%q`, id), "")
	case j.style == holdings:
		return c.MCP(ctx, Holds, "tasks/get", id, fmt.Sprintf(`"taskId":%q`, id))
	case j.style == streams && turn%2 == 0 && j.skill != Ask:
		return c.Task(ctx, "SubscribeToTask", id)
	case j.style == returns && turn%2 == 0 && (j.upstream == Plain || j.upstream == Tasking || j.upstream == Child):
		j.resent++
		return c.A2A(ctx, "SendMessage", Message(j.key, j.skill, "")+AtOnce, nil)
	}
	return c.Task(ctx, "GetTask", j.view.ID)
}

// answer leaves it to the next read to say what came of it.
func (j *job) answer(ctx context.Context, c Client) {
	text := fmt.Sprintf("answer %d of %s", len(j.answers), j.key)
	j.answers, j.answeredAt = append(j.answers, text), time.Now()
	if j.style == handles {
		_, _ = c.Tool(ctx, Bare, "bridge_reply", fmt.Sprintf(`"task_id":%q,"message":%q`, j.view.ID, text), "")
	} else {
		_, _ = c.A2A(ctx, "SendMessage", Message(text, "", j.view.ID)+AtOnce, nil)
	}
}

func isNotFound(view View, err error) bool {
	return strings.Contains(fmt.Sprint(view.Text, err), "there is no task")
}

func (j *job) String() string {
	return fmt.Sprintf("%s, task %q, %s %q", j.key, j.view.ID, j.view.State, j.view.Text)
}
