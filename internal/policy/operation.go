package policy

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/telemetry"
	"mcp-a2a-bridge/task"
)

const opWatch telemetry.Op = "watch"

// An operation is one use of the front, from its admission to its audit line.
type operation struct {
	front    *Front
	rules    *compiledRules
	permit   *permit
	counted  *int // by the meter
	contexts contexts
	measured telemetry.Call
	started  bool

	name    telemetry.Op
	routed  *task.Call // where routing leaves the real upstream and skill
	began   time.Time
	taskID  string
	method  string
	message *task.Message
	state   task.State
	failure *task.Error
}

// begin holds a caller to its limits. The operation must be ended, refused or not.
func (f *Front) begin(name telemetry.Op, call *task.Call) (*operation, error) {
	return f.beginAs(aCall, name, call)
}

func (f *Front) beginAs(kind use, name telemetry.Op, call *task.Call) (*operation, error) {
	rules := f.rules.Load()
	op := &operation{
		front: f, rules: rules, permit: rules.permitOf(call.Caller), contexts: f.contextsOf(rules, call.Caller.Name),
		name: name, routed: call, began: time.Now(),
	}
	var err error
	op.counted, err = f.meter.admit(call.Caller.Name, &op.permit.rules, kind, op.began)
	return op, err
}

func (f *Front) contextsOf(rules *compiledRules, caller string) contexts {
	if !rules.SealContexts {
		return contexts{}
	}
	return contexts{sealer: f.options.Sealer, caller: caller}
}

// do runs an operation that has one result.
func do[T any](f *Front, name telemetry.Op, call *task.Call, taskID string, run func(*operation) (T, error)) (T, error) {
	op, err := f.begin(name, call)
	defer op.end()
	op.taskID = taskID
	var result T
	if err == nil {
		result, err = run(op)
	}
	return result, op.fail(err)
}

// start begins measuring, now that the upstream is known. It makes the call's
// trace a child of the new span, so the call must be the operation's own copy.
func (op *operation) start() {
	op.measure(&op.routed.Trace)
}

func (op *operation) measure(trace *task.Trace) {
	op.measured, op.started = op.front.options.Telemetry.Begin(op.name, op.routed.Upstream, op.routed.Skill, trace), true
}

// fail notes an error, if there is one, and returns it.
func (op *operation) fail(err error) error {
	if err == nil {
		return nil
	}
	op.failure = task.AsError(err)
	return op.failure
}

// show returns a task as the caller may see it.
func (op *operation) show(t *task.Task) *task.Task {
	if t != nil {
		op.state = t.Status.State
	}
	return op.contexts.sealTask(t)
}

func (op *operation) relay(events iter.Seq2[task.Event, error], yield func(task.Event, error) bool) {
	for event, err := range events {
		if state := event.State(); state != "" {
			op.state = state
			if taskID, _ := event.IDs(); taskID != "" {
				op.taskID = taskID
			}
		}
		if !yield(op.contexts.sealEvent(event), op.fail(err)) {
			return
		}
	}
}

func (op *operation) end() {
	if op.counted != nil {
		op.front.meter.release(op.counted)
	}
	outcome := telemetry.OK
	if op.failure != nil {
		outcome = string(op.failure.Code)
	} else if op.state != "" {
		outcome = string(op.state)
	}
	if !op.started {
		trace := op.routed.Trace
		op.measure(&trace)
	}
	op.measured.End(outcome)
	op.audit(outcome)
}

// audit writes the line for a call or a refusal. A read that succeeds is only
// worth a debug line, since clients poll.
func (op *operation) audit(outcome string) {
	level := slog.LevelInfo
	switch op.name {
	case "get", "list", "timeline", "get-push", "follow", opWatch:
		if op.failure == nil {
			level = slog.LevelDebug
		}
	}
	handler := op.front.options.Audit.Handler()
	if !handler.Enabled(context.Background(), level) {
		return
	}
	// Not through the Logger, which would look up a source line for each call.
	now := time.Now()
	line := slog.NewRecord(now, level, string(op.name), 0)
	add := func(key, value string) {
		if value != "" {
			line.AddAttrs(slog.String(key, value))
		}
	}
	add("caller", op.routed.Caller.Name)
	add("upstream", clip(op.routed.Upstream))
	add("skill", clip(op.routed.Skill))
	add("method", clip(op.method))
	add("task", clip(op.taskID))
	add("outcome", outcome)
	line.AddAttrs(slog.Duration("took", now.Sub(op.began).Round(time.Microsecond)))
	if op.failure != nil && (op.rules.AuditPayloads || !mayQuotePayload(op.failure)) {
		add("error", clip(op.failure.Message))
	}
	if op.rules.AuditPayloads && op.message != nil {
		var payload rawjson.Writer
		op.message.Write(&payload)
		add("payload", string(payload.Bytes))
	}
	_ = handler.Handle(context.Background(), line) // There is nowhere to report a failed log.
}

func mayQuotePayload(failure *task.Error) bool {
	return failure.Code == task.InvalidParams || failure.MCP != nil
}

// clip keeps a caller from filling the log with one long name.
func clip(text string) string {
	const longest = 512
	if len(text) > longest {
		return text[:longest] + "…"
	}
	return text
}
