package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// The bridge's own tools, with which a model comes back to a task.
const (
	toolWait   = "bridge_wait"
	toolReply  = "bridge_reply"
	toolCancel = "bridge_cancel"
	toolRead   = "bridge_read"
)

func isBridgeTool(name string) bool {
	return name == toolWait || name == toolReply || name == toolCancel || name == toolRead
}

// writeBridgeTools lists them, but for any that a mirrored bridge lists itself.
func (q *hostRequest) writeBridgeTools(w *rawjson.Writer, card *agentcard.Card) {
	write := func(name, definition string) {
		if mapping.Tools(card).Named(name) == nil {
			w.Raw([]byte(definition))
		}
	}
	write(toolWait, waitDefinition)
	write(toolReply, replyDefinition)
	write(toolCancel, cancelDefinition)
	if card.Server == nil && q.server.options().InlineLimit > 0 {
		write(toolRead, readDefinition)
	}
}

type handleArguments struct {
	taskID  string
	message task.Text
	data    jsontext.Value
	offset  int
}

func readHandleArguments(arguments jsontext.Value) (handleArguments, error) {
	var read handleArguments
	r := rawjson.NewReader(arguments)
	for member := range r.Object() {
		switch member {
		case "task_id":
			read.taskID = strings.TrimSpace(r.Str())
		case "message":
			read.message = r.Text()
		case "data":
			read.data = r.Optional()
		case "offset":
			if read.offset = int(r.Int()); read.offset < 0 {
				r.Fail("must not be negative")
			}
		}
	}
	if r.Err() == nil && read.taskID == "" {
		return read, task.Errorf(task.InvalidParams, `"task_id" is required: give the one from the earlier result`)
	}
	return read, r.Err()
}

// callBridgeTool serves a bridge_ tool. It reports false if the task is not ours
// and the upstream, a bridge itself, has a tool of that name.
func (run *toolRun) callBridgeTool(ctx context.Context, w *rawjson.Writer) (done bool, err error) {
	arguments, err := readHandleArguments(run.arguments)
	if err == nil {
		err = run.load(ctx, arguments.taskID)
	}
	if task.CodeOf(err) == task.TaskNotFound {
		if card, cardErr := run.server.hub.Card(ctx, &run.call); cardErr == nil && mapping.Tools(card).Named(run.name) != nil {
			return false, nil
		}
		err = task.Errorf(task.TaskNotFound, "there is no task %q; check the task_id, and if it is right the task has expired", arguments.taskID)
	}
	run.byHandle = true
	switch {
	case err != nil:
		return true, run.fail(w, err)
	case run.name == toolCancel:
		return true, run.cancelByHandle(ctx, w)
	case run.name == toolRead:
		return true, run.readByHandle(w, arguments.offset)
	case run.state != "":
		err = run.resume(ctx)
	case run.name == toolReply:
		err = run.replyByHandle(ctx, arguments)
	}
	return true, run.carryOn(ctx, w, err)
}

func (run *toolRun) replyByHandle(ctx context.Context, arguments handleArguments) error {
	switch status := run.task.Status; {
	case status.AwaitsOperator():
		return task.Errorf(task.Forbidden, "only an operator of the bridge can approve this task")
	case status.State.Terminal():
		return task.Errorf(task.InvalidParams, "the task is over (%s), so it takes no reply; %s shows its result", status.State, toolWait)
	case !status.State.Interrupted():
		return task.Errorf(task.InvalidParams, "the task has no open question")
	}
	message, err := mapping.QuestionOf(run.task.Status).Reply(arguments.message, arguments.data)
	if err != nil {
		return err
	}
	run.withdrawQuestion()
	return run.send(ctx, message)
}

// withdrawQuestion closes a form that the host still shows for run.task.
func (run *toolRun) withdrawQuestion() {
	if run.session == nil {
		return
	}
	if late := run.session.lateQuestion(run.task.ID); late != nil {
		late.withdraw()
	}
}

func (run *toolRun) cancelByHandle(ctx context.Context, w *rawjson.Writer) error {
	if !run.task.Status.State.Terminal() {
		if err := run.cancel(ctx); err != nil {
			return run.fail(w, err)
		}
	}
	run.withdrawQuestion()
	return run.write(w, mapping.TextResult(cancelledText(run.task)))
}

func (run *toolRun) readByHandle(w *rawjson.Writer, offset int) error {
	text, err := run.wholeText()
	if err == nil && offset > len(text) {
		err = task.Errorf(task.InvalidParams, `"offset" is past the end of the result, which has %d bytes`, len(text))
	}
	if err != nil {
		return run.fail(w, err)
	}
	piece, next := mapping.Excerpt(text, offset, run.server.options().InlineLimit)
	result := mapping.TextResult(piece)
	switch {
	case next < len(text):
		result.AddText(restText(run.task.ID, next, len(text)))
	case run.task.Status.State.Terminal():
		result.AddText(endText)
	default:
		result.AddText(unfinishedText(run.task.ID))
	}
	return run.write(w, result)
}

// wholeText returns the uncut text of run.task's result.
func (run *toolRun) wholeText() (string, error) {
	result, failure := mapping.TaskResult(run.tool, run.task, true)
	if failure != nil {
		return "", failure
	}
	return result.Text(), nil
}
