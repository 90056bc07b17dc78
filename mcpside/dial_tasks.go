package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"iter"
	"slices"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

const (
	// sessionTaskParams asks a 2025-11-25 server for a task that it keeps for a day.
	sessionTaskParams = `{"ttl":86400000}`

	shortestPoll = 20 * time.Millisecond
	// usualPoll is what polling slows down to when the server names no interval.
	usualPoll   = 2 * time.Second
	longestPoll = time.Minute
	// longestOutage is how long a task is polled for while its server is away.
	longestOutage = 2 * time.Minute
)

// Follow takes up a task that the server made. No other call can be found again.
func (c *Client) Follow(ctx context.Context, ref *task.Ref) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		t := &toolTurn{client: c, call: &ref.Call, yield: yield, updates: true}
		t.end(t.reattach(ctx, ref.Checkpoint))
	}
}

func (t *toolTurn) reattach(ctx context.Context, checkpoint jsontext.Value) error {
	if err := t.restore(ctx, checkpoint); err != nil {
		return err
	}
	if t.point.TaskID == "" {
		return mayHaveRun(t.client.errorf(task.Unavailable, "it made no task that could be followed"))
	}
	if held := t.client.release(t.point.Held); held != nil {
		held.exchange.close()
	}
	t.point.Held = ""
	if err := t.emit(task.Event{Task: &task.Task{Status: workingStatus("")}, MadeTask: true}); err != nil {
		return err
	}
	return t.followTask(ctx, nil)
}

// Cancel stops a call that waits at a question, or a task that the server made.
// A call in progress is cancelled by ending its context.
func (c *Client) Cancel(ctx context.Context, ref *task.Ref) (*task.Task, error) {
	if ref.Checkpoint == nil {
		return nil, nil
	}
	point, err := c.readCheckpoint(ref.Checkpoint)
	if err != nil {
		return nil, err
	}
	if held := c.release(point.Held); held != nil {
		defer held.dismiss()
	}
	if point.TaskID == "" {
		return nil, nil
	}
	_, err = c.ask(ctx, point.Session, taskRequest(methodTasksCancel, &ref.Call, point.TaskID))
	if err != nil && !isUnknownTask(err) { // One that is over or forgotten needs no cancelling.
		return nil, task.AsError(err)
	}
	return nil, nil
}

func isUnknownTask(err error) bool {
	refused := serverErrorOf(err)
	return refused != nil && refused.Code == jsonrpc.InvalidParams
}

// taskRequest returns a request about a task. Whatever the caller of the moment
// can do, it is the bridge that holds the task.
func taskRequest(method string, call *task.Call, taskID string) *serverRequest {
	if !call.HoldsTasks() {
		holder, host := *call, *call.Host
		extensions := rawjson.Set(rawjson.Get(host.Capabilities, "extensions"), task.TasksExtension, []byte(`{}`))
		host.Capabilities = rawjson.Set(host.Capabilities, "extensions", extensions)
		holder.Host, call = &host, &holder
	}
	return &serverRequest{method: method, call: call, params: paramsOf("taskId", taskID), taskID: taskID}
}

func workingStatus(words string) task.Status { return statusSaying(task.Working, words) }

func statusSaying(state task.State, words string) task.Status {
	status := task.Status{State: state, Timestamp: time.Now()}
	if words != "" {
		status.Message = task.NewMessage(task.RoleAgent, task.TextPart(words))
	}
	return status
}

// adopt follows a task that the server has just made.
func (t *toolTurn) adopt(ctx context.Context, created jsontext.Value, ofSession bool) error {
	id := rawjson.GetString(created, "taskId")
	if id == "" {
		return t.client.errorf(task.InvalidAgentResponse, "it made a task that has no id")
	}
	t.point = toolCheckpoint{Tool: t.point.Tool, Session: t.point.Session, TaskID: id, SessionTask: ofSession}
	status := workingStatus(rawjson.GetString(created, "statusMessage"))
	if err := t.save(task.Event{Task: &task.Task{Status: status}, MadeTask: true}); err != nil {
		return err
	}
	return t.followTask(ctx, created)
}

// updateTask passes on answers to a task of the extension, which takes them in part.
func (t *toolTurn) updateTask(ctx context.Context, responses jsontext.Value, again *task.Status) error {
	if responses != nil {
		request := taskRequest(methodTasksUpdate, t.call, t.point.TaskID)
		request.params = rawjson.Set(request.params, "inputResponses", responses)
		if _, err := t.client.ask(ctx, t.point.Session, request); err != nil {
			return err
		}
		for key := range rawjson.Members(responses) {
			t.point.Answered = append(t.point.Answered, key)
		}
	}
	if again != nil {
		return t.stopAt(*again)
	}
	if err := t.backAtWork(); err != nil {
		return err
	}
	return t.followTask(ctx, nil)
}

// followTask polls the server's task until it is at rest. last is how it was
// last seen, or nil.
func (t *toolTurn) followTask(ctx context.Context, last jsontext.Value) error {
	said := rawjson.GetString(last, "statusMessage")
	for pause := shortestPoll; ; pause = min(pause*3/2, usualPoll) {
		seen, err := t.poll(ctx)
		if err != nil {
			return err
		}
		if atRest, err := t.settle(ctx, seen); atRest {
			return err
		}
		if words := rawjson.GetString(seen, "statusMessage"); words != said && words != "" {
			said = words
			if err := t.emit(task.Event{Status: &task.StatusUpdate{Status: workingStatus(words)}}); err != nil {
				return err
			}
		}
		if !rest(ctx, pollInterval(seen, pause)) {
			return t.client.gaveUp(ctx)
		}
	}
}

func pollInterval(seen jsontext.Value, otherwise time.Duration) time.Duration {
	for _, name := range []string{"pollIntervalMs", "pollInterval"} {
		if ms := rawjson.NewReader(rawjson.Get(seen, name)).Int(); ms > 0 {
			return max(time.Duration(min(ms, longestPoll.Milliseconds()))*time.Millisecond, shortestPoll)
		}
	}
	return otherwise
}

// poll gets the task, and bears with a server that is away for a while.
func (t *toolTurn) poll(ctx context.Context) (jsontext.Value, error) {
	for since, pause := time.Now(), shortestPoll; ; pause = min(2*pause, 5*usualPoll) {
		seen, err := t.client.ask(ctx, t.point.Session, taskRequest(methodTasksGet, t.call, t.point.TaskID))
		code := task.CodeOf(err)
		away := code == task.Unavailable || code == task.OutcomeUnknown || code == task.Overloaded
		switch {
		case err == nil, ctx.Err() != nil:
			return seen, err
		case !away || time.Since(since) > longestOutage || t.client.ctx.Err() != nil:
			return nil, mayHaveRun(t.client.nothingRan("it has lost the task that it made", err))
		case !rest(ctx, max(pause, task.AsError(err).RetryAfter)):
			return nil, t.client.gaveUp(ctx)
		}
	}
}

// settle ends the turn if the task is at rest, and reports whether it was.
func (t *toolTurn) settle(ctx context.Context, seen jsontext.Value) (atRest bool, _ error) {
	status, words := rawjson.GetString(seen, "status"), rawjson.GetString(seen, "statusMessage")
	ended := func(state task.State) error {
		return t.emit(task.Event{Task: &task.Task{Status: statusSaying(state, words)}})
	}
	switch {
	case status == "working":
		return false, nil
	case status == "cancelled":
		return true, ended(task.Canceled)
	case t.point.SessionTask:
		return true, t.collect(ctx)
	case status == "completed":
		return true, t.finish(rawjson.Get(seen, "result"))
	case status == "failed":
		if failure := rawjson.NewReader(rawjson.Get(seen, "error")).Optional(); failure != nil {
			return true, mapping.ServerError(jsonrpc.ReadError(failure))
		}
		return true, ended(task.Failed)
	case status == "input_required":
		open := t.unanswered(rawjson.Get(seen, "inputRequests"))
		if open == nil {
			return false, nil
		}
		return true, t.stopAt(mapping.InputStatus(t.call, open))
	}
	return true, t.client.errorf(task.InvalidAgentResponse, "its task has the status %q, which the bridge does not know", status)
}

// unanswered returns those of a task's keyed requests that it has had no answer to, or nil.
func (t *toolTurn) unanswered(requests jsontext.Value) jsontext.Value {
	slices.Sort(t.point.Answered)
	var open rawjson.Builder
	for key, request := range rawjson.Members(requests) {
		if _, answered := slices.BinarySearch(t.point.Answered, key); !answered {
			open.Add(key, request)
		}
	}
	return open.Finish()
}

// collect asks for the result of a 2025-11-25 task, which also brings its questions.
func (t *toolTurn) collect(ctx context.Context) error {
	x, first, err := t.client.begin(ctx, t.point.Session, taskRequest(methodTasksResult, t.call, t.point.TaskID))
	if err != nil {
		return err
	}
	result, err := t.attend(ctx, x, first)
	if err != nil || result == nil {
		return err
	}
	return t.finish(result)
}
