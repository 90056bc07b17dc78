package mcpside

import (
	"context"
	"errors"
	"time"

	"mcp-a2a-bridge/internal/crew"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

const (
	// shortestTurn is what a turn gets when the call's time is all but up.
	shortestTurn = 50 * time.Millisecond
	// cancelTime bounds the cancelling of a task whose host has gone.
	cancelTime = 10 * time.Second
)

// A toolRun takes a task as far as one tools/call can: to its end, to a
// question that the host has to come back with, or until time is up.
type toolRun struct {
	*hostRequest
	tool     *mapping.Tool // nil if the task's tool is no longer listed
	began    time.Time
	patience time.Duration
	progress mapping.Progress

	holdsTasks bool // the host takes an MCP task in place of a handle
	byHandle   bool // the request names the task, so the host has its id

	task     *task.Task
	kept     bool
	madeTask bool
	// declined and dismissed say how the host turned the task's question down.
	declined, dismissed bool
}

func (run *toolRun) timeLeft() time.Duration { return run.patience - time.Since(run.began) }

// send runs one turn: a new task's first, or the next of run.task.
func (run *toolRun) send(ctx context.Context, message *task.Message) error {
	request := &task.Request{Call: run.call, Message: message, Delivery: task.Delivery{
		Progress:      run.progressToken != nil || run.host.LogLevel != "",
		KeepAfter:     max(run.timeLeft(), shortestTurn),
		HangUpCancels: run.session == nil && !run.byHandle,
	}}
	if run.tool != nil {
		request.AcceptedOutputModes = run.tool.OutputModes()
	}
	if run.tool == nil || !run.tool.Mirror {
		request.KeepOver = run.server.options().InlineLimit
	}
	if run.task != nil {
		message.TaskID, message.ContextID = run.task.ID, run.task.ContextID
	} else if run.tool.Mirror {
		request.Arguments = run.arguments
	}
	if run.byHandle {
		// Cancelling the request only ends the wait. The task has a cancel of its own.
		waiting, stop := crew.Within(context.WithoutCancel(ctx), ctx)
		defer stop()
		ctx = waiting
	}
	for event, err := range run.server.hub.Send(ctx, request) {
		if err != nil {
			return err
		}
		run.kept = run.kept || event.Kept
		run.madeTask = run.madeTask || event.MadeTask
		switch {
		case event.Status != nil:
			run.report(event.Status)
		case event.Message != nil:
			run.task = new(task.Task)
			run.task.Apply(event)
			return nil
		case event.Task != nil && (run.kept || event.State().AtRest()):
			run.task = event.Task
			return nil
		}
	}
	return task.Errorf(task.OutcomeUnknown, "%q ended without an answer; it may have run", run.name)
}

// report passes on a working update as progress, or as a server's log message.
// A host that cannot be told still gets its result.
func (run *toolRun) report(update *task.StatusUpdate) {
	if update.Status.State.AtRest() {
		return
	}
	if params := run.progress.Params(update, run.progressToken); params != nil {
		_ = sendToHost(run.stream, nil, notifyProgress, params)
	}
	if run.host.LogLevel == "" {
		return
	}
	if params := mapping.LogParams(update, run.host.LogLevel); params != nil {
		_ = sendToHost(run.stream, nil, notifyLog, params)
	}
}

// needsHost reports whether a task is over, or waits for something from its host.
func needsHost(status task.Status) bool { return status.State.AtRest() && !status.AwaitsOperator() }

// follow watches run.task until it needs its host, or time is up.
func (run *toolRun) follow(ctx context.Context) error {
	following, stop := crew.Within(ctx, run.server.open)
	defer stop()
	defer time.AfterFunc(run.timeLeft(), stop).Stop()
	current := new(task.Task)
	for event, err := range run.server.hub.Follow(following, run.ref(run.task.ID)) {
		if err != nil && following.Err() == nil {
			return err
		}
		if err != nil {
			break
		}
		current.Apply(event)
		run.task = current
		if event.Status != nil {
			run.report(event.Status)
		}
		if needsHost(current.Status) {
			break
		}
	}
	return ctx.Err()
}

// carryOn takes the run on from a step that ended in err, and writes the result.
func (run *toolRun) carryOn(ctx context.Context, w *rawjson.Writer, err error) error {
	for followed := false; err == nil; {
		status := run.task.Status
		switch {
		case run.holdsTasks && run.madeTask && run.kept:
			return run.writeTaskCreated(w)
		case status.State.Terminal():
			return run.writeOutcome(w)
		case needsHost(status):
			var written bool
			if written, err = run.ask(ctx, w); written {
				return err
			}
			followed = false
		case !followed && run.timeLeft() > shortestTurn:
			followed, err = true, run.follow(ctx)
		case run.holdsTasks:
			return run.writeTaskCreated(w)
		default:
			return run.write(w, run.handle(workingText(run.task)))
		}
	}
	if ctx.Err() != nil {
		run.abandon(ctx)
	}
	return run.fail(w, err)
}

// abandon cancels a stored task whose host has gone without learning its id.
func (run *toolRun) abandon(ctx context.Context) {
	if run.task == nil || run.byHandle {
		return
	}
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), cancelTime)
	defer done()
	if err := run.cancel(ctx); err != nil {
		run.server.options().Logger.Warn("could not cancel a task whose host has gone", "task", run.task.ID, "error", err)
	}
}

// cancel stops run.task. It is no error if the task was over already.
func (run *toolRun) cancel(ctx context.Context) error {
	stopped, err := run.server.hub.Cancel(ctx, run.ref(run.task.ID))
	if task.CodeOf(err) == task.TaskNotCancelable {
		if current, getErr := run.server.hub.Get(ctx, run.ref(run.task.ID)); getErr == nil && current.Status.State.Terminal() {
			stopped, err = current, nil
		}
	}
	if err == nil {
		run.task = stopped
	}
	return err
}

// load makes a stored task the run's.
func (run *toolRun) load(ctx context.Context, id string) error {
	stored, err := run.server.hub.Get(ctx, run.ref(id))
	if err != nil {
		return err
	}
	run.task, run.kept = stored, true
	if run.tool == nil {
		run.tool = run.toolOf(ctx, stored)
	}
	return nil
}

// result returns what run.task has to show, cut to the inline limit.
func (run *toolRun) result() (*mapping.Result, *jsonrpc.Error) {
	result, failure := mapping.TaskResult(run.tool, run.task, run.kept)
	if failure != nil {
		return nil, failure
	}
	if run.byHandle && !run.task.Status.State.Terminal() {
		result.IsError = false // The bridge_ tools have no output schema to fall short of.
	}
	// Only what is stored can be cut, or the rest would be lost.
	if run.kept {
		if next, total, cut := result.Cut(run.server.options().InlineLimit); cut {
			result.AddText(restText(run.task.ID, next, total))
			result.AddLink(resultURI(run.task.ID), "whole result", "text/plain")
		}
	}
	return result, nil
}

func (run *toolRun) writeOutcome(w *rawjson.Writer) error {
	result, failure := run.result()
	if failure != nil {
		return failure
	}
	if run.declined && run.task.Status.State == task.Canceled {
		result.AddText(declinedText)
	}
	return run.write(w, result)
}

// handle returns a result that says only text of an unfinished task. Its
// artifacts so far would be shown again at the end.
func (run *toolRun) handle(text string) *mapping.Result {
	result, _ := mapping.TaskResult(run.tool, &task.Task{ID: run.task.ID, ContextID: run.task.ContextID, Status: run.task.Status}, true)
	result.IsError = result.IsError && !run.byHandle
	result.AddText(text)
	return result
}

func (run *toolRun) fail(w *rawjson.Writer, err error) error {
	if _, ours := errors.AsType[*jsonrpc.Error](err); ours {
		return err
	}
	run.noteRetry(err)
	result, failure := mapping.Failure(run.tool, err)
	if failure != nil {
		return failure
	}
	if run.task != nil && !run.task.Status.State.Terminal() {
		result.AddText(unfinishedText(run.task.ID))
	}
	return run.write(w, result)
}

func (run *toolRun) write(w *rawjson.Writer, result *mapping.Result) error {
	run.markComplete(w)
	result.WriteMembers(w, run.revision)
	return nil
}
