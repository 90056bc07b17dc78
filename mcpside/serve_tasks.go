package mcpside

import (
	"cmp"
	"context"
	"maps"
	"strconv"
	"sync"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

const (
	hostPollInterval = time.Second
	// updateTime is how long tasks/update waits to see what its answers do, so
	// that the next poll shows it.
	updateTime = time.Second
	// stopAgainTime is how long a task that has part of its answers may take to
	// stop again for the rest.
	stopAgainTime = 5 * time.Second
)

func (q *hostRequest) needTasks() error {
	if q.call.HoldsTasks() {
		return nil
	}
	return missingCapability(withTasks(nil, true))
}

// serveTask serves the methods of MCP's tasks extension.
func (q *hostRequest) serveTask(ctx context.Context, w *rawjson.Writer) error {
	if err := cmp.Or(q.needTasks(), q.needName()); err != nil {
		return err
	}
	stored, err := q.server.hub.Get(ctx, q.ref(q.name))
	if err != nil {
		return err
	}
	q.markComplete(w)
	run := &toolRun{hostRequest: q, task: stored, kept: true, byHandle: true, began: time.Now(), patience: stopAgainTime}
	switch {
	case q.method == methodTasksGet:
		q.writeDetailedTask(ctx, w, stored)
	case q.method == methodTasksUpdate:
		return run.update(ctx)
	case !stored.Status.State.Terminal():
		// Cancelling is only a request, so an agent's refusal is no error here.
		if err := run.cancel(ctx); task.CodeOf(err) != task.TaskNotCancelable {
			return err
		}
	}
	return nil
}

func (run *toolRun) update(ctx context.Context) error {
	if run.responses == nil {
		return jsonrpc.Errorf(jsonrpc.InvalidParams, `%s needs the object "inputResponses"`, methodTasksUpdate)
	}
	run.progressToken, run.host.LogLevel = nil, "" // Tasks have neither progress nor logs.
	run.tool = run.toolOf(ctx, run.task)
	// Another update may be passing on other keys. A host gives each answer only
	// once, so this one waits for its turn.
	for {
		if !run.task.Status.State.AtRest() {
			if err := run.follow(ctx); err != nil {
				return err
			}
		}
		if !waitsForAnswer(run.task.Status) {
			return nil
		}
		question := questionFor(run.task)
		err := run.respondInTask(ctx, question)
		if task.CodeOf(err) != task.UnsupportedOperation || run.load(ctx, run.task.ID) != nil || run.waitsAt(question.id) {
			return err
		}
	}
}

// respondInTask gives a question those of the update's responses that are for it.
func (run *toolRun) respondInTask(ctx context.Context, question hostQuestion) error {
	var responses rawjson.Builder
	given := maps.Collect(rawjson.Members(run.responses))
	run.began, run.patience = time.Now(), updateTime
	for key := range rawjson.Members(question.Requests) {
		response := given[question.keyInTask(key)]
		if responses.Add(key, response); response == nil {
			run.patience = stopAgainTime
		}
	}
	err := run.respond(ctx, responses.Finish())
	if run.dismissed {
		run.server.dismissed.add(question.id)
	}
	return err
}

// keyInTask returns a request's key as a task shows it. Hosts answer each key
// only once in a task's life, so each of an agent's questions needs its own, and
// so does a server's request whose key was answered in an earlier round.
func (question hostQuestion) keyInTask(key string) string {
	if !question.Carried {
		return key + "-" + question.id
	}
	round := 1
	for _, said := range question.history {
		if rawjson.Get(task.Ext(said.Metadata, "inputResponses"), key) != nil {
			round++
		}
	}
	if round == 1 {
		return key
	}
	return key + "~" + strconv.Itoa(round)
}

// writeTaskCreated answers tools/call with a task, whose details tasks/get has.
func (run *toolRun) writeTaskCreated(w *rawjson.Writer) error {
	w.Key("resultType").Str(resultTask)
	run.writeTask(w, run.task, "working")
	return nil
}

// writeDetailedTask writes a task with its question, result or error.
func (q *hostRequest) writeDetailedTask(ctx context.Context, w *rawjson.Writer, stored *task.Task) {
	if stored.Status.State == task.Canceled {
		q.writeTask(w, stored, "cancelled")
		return
	}
	if !needsHost(stored.Status) {
		q.writeTask(w, stored, "working")
		return
	}
	run := &toolRun{hostRequest: q, tool: q.toolOf(ctx, stored), task: stored, kept: true}
	result, failure := run.result()
	if failure != nil {
		q.writeTask(w, stored, "failed")
		failure.Write(w.Key("error"))
		return
	}
	if waitsForAnswer(stored.Status) {
		question := questionFor(stored)
		if q.canAsk(question) && !q.server.dismissed.has(question.id) {
			q.writeTask(w, stored, "input_required")
			w.Key("inputRequests").BeginObject()
			for key, request := range rawjson.Members(question.Requests) {
				w.Member(question.keyInTask(key), request)
			}
			w.EndObject()
			return
		}
		// The host will not ask a person, so its call ends with the question.
		result = run.questionResult(question)
	}
	q.writeTask(w, stored, "completed")
	w.Key("result").BeginObject()
	_ = run.write(w, result) // It cannot fail.
	w.EndObject()
}

func (q *hostRequest) writeTask(w *rawjson.Writer, stored *task.Task, status string) {
	updated := cmp.Or(stored.Status.Timestamp, stored.Record.Created, time.Now())
	created := cmp.Or(stored.Record.Created, updated)
	if updated.Before(created) {
		updated = created // An agent's clock is not ours.
	}
	w.Key("taskId").Str(stored.ID)
	w.Key("status").Str(status)
	switch {
	case stored.Status.AwaitsOperator():
		w.Key("statusMessage").Str("Waiting for an operator's approval.")
	case status != "completed":
		w.OptStr("statusMessage", statusText(stored.Status))
	}
	w.Key("createdAt").Str(created.UTC().Format(time.RFC3339Nano))
	w.Key("lastUpdatedAt").Str(updated.UTC().Format(time.RFC3339Nano))
	w.Key("ttlMs").Int((updated.Sub(created) + q.server.options().Retention).Milliseconds())
	w.Key("pollIntervalMs").Int(hostPollInterval.Milliseconds())
}

// dismissedQuestions remembers the latest questions that hosts answered with
// "cancel" in tasks/update, for the poll that follows. The zero value is ready.
type dismissedQuestions struct {
	mu              sync.Mutex
	recent, earlier map[string]bool
}

func (d *dismissedQuestions) add(id string) {
	const generation = 4096
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.recent == nil || len(d.recent) == generation {
		d.recent, d.earlier = map[string]bool{}, d.recent
	}
	d.recent[id] = true
}

func (d *dismissedQuestions) has(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.recent[id] || d.earlier[id]
}
