package mcpside

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/jsontext"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// A hostQuestion is the question at which a task has stopped.
type hostQuestion struct {
	*mapping.Question
	// id tells it from the task's other questions, so that an answer is never
	// given to one that its host did not see.
	id      string
	history []*task.Message // the task's, with the answers so far
}

func questionFor(stopped *task.Task) hostQuestion {
	question := mapping.QuestionOf(stopped.Status)
	sum := sha256.New()
	sum.Write([]byte(stopped.ID))
	if message := stopped.Status.Message; message != nil {
		sum.Write(rawjson.Quote(message.ID))
	}
	sum.Write(question.Requests)
	return hostQuestion{question, base64.RawURLEncoding.EncodeToString(sum.Sum(nil)[:16]), stopped.History}
}

// waitsForAnswer reports whether a task has a question for its caller.
func waitsForAnswer(status task.Status) bool {
	return status.State.Interrupted() && !status.AwaitsOperator()
}

// waitsAt reports whether run.task is stopped at the question with an id.
func (run *toolRun) waitsAt(id string) bool {
	return waitsForAnswer(run.task.Status) && questionFor(run.task).id == id
}

// canAsk reports whether the host can be given a question's own requests.
func (q *hostRequest) canAsk(question hostQuestion) bool {
	return question.Requests != nil && mapping.MissingCapabilities(question.Requests, q.host.Capabilities) == nil
}

// ask puts run.task's question to the host in the best way that the host has.
// Unless that writes the call's result, the run has moved on.
func (run *toolRun) ask(ctx context.Context, w *rawjson.Writer) (written bool, err error) {
	question := questionFor(run.task)
	switch {
	case run.dismissed || !run.canAsk(question):
		return true, run.write(w, run.questionResult(question))
	case run.session == nil:
		writeInputRequired(w, question.Requests, run.sealState(roundTrip{Task: run.task.ID, Question: question.id}))
		return true, nil
	}
	answered, err := run.askInSession(ctx, question)
	if err == nil && !answered {
		return true, run.write(w, run.handle(formOpenText(run.task.ID)))
	}
	return false, err
}

// questionResult shows a question to the model, after what came before it.
func (run *toolRun) questionResult(question hostQuestion) *mapping.Result {
	result, _ := run.result() // Only a finished task can hold a failure.
	result.AddText(questionText(run.task, question.Question, run.canAsk(question)))
	return result
}

func writeInputRequired(w *rawjson.Writer, requests jsontext.Value, state string) {
	w.Key("resultType").Str(resultInputRequired)
	w.Member("inputRequests", requests)
	w.OptStr("requestState", state)
}

// resume takes up the task of a call that comes back with answers. If the task
// has moved on, as when the call is sent twice, they are not given again.
func (run *toolRun) resume(ctx context.Context) error {
	state, err := run.openState()
	if err != nil {
		return err
	}
	if err := run.load(ctx, state.Task); err != nil {
		return err
	}
	if !run.waitsAt(state.Question) {
		return nil
	}
	return run.respond(ctx, run.responses)
}

// respond acts on a host's keyed responses to run.task's question.
func (run *toolRun) respond(ctx context.Context, responses jsontext.Value) error {
	question := mapping.QuestionOf(run.task.Status)
	message, outcome, err := question.Answer(responses)
	if err != nil && question.Carried {
		return mapping.RPCError(err)
	}
	if err != nil {
		return err // A person mistyped. As a tool's error, it says how to try again.
	}
	switch outcome {
	case mapping.Answered:
		return run.send(ctx, message)
	case mapping.Declined:
		run.declined = true
		return run.cancel(ctx)
	case mapping.Dismissed:
		run.dismissed = true
	}
	return nil
}
