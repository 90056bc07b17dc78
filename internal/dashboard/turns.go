package dashboard

import (
	"context"
	"encoding/json/jsontext"
	"net/http"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// patience is how long a turn may take before the reply shows it still at work.
const patience = time.Second

// A Question is what a task waits for.
type Question struct {
	// ID has to come back with the answer, which counts for no other question.
	ID          string `json:"id"`
	Text        string `json:"text"`
	ForOperator bool   `json:"forOperator,omitzero"`
	// Arguments, whole, are set when the question is whether to run a call.
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// Requests are MCP's keyed input requests, if the question can be put so.
	Requests jsontext.Value `json:"requests,omitzero"`
}

func questionOf(status task.Status) *Question {
	if !status.State.Interrupted() {
		return nil
	}
	question := &Question{ID: status.Fingerprint(), ForOperator: status.AwaitsOperator(), Arguments: mapping.ArgumentsToConfirm(status)}
	if question.Arguments != nil {
		question.Text = "Run this call?"
		return question
	}
	asked := mapping.QuestionOf(status)
	question.Text, question.Requests = excerpt(asked.Text, longText), asked.Requests
	return question
}

// An answer holds one of Approve, Responses and Text.
type answer struct {
	Question  string         `json:"question"`
	Approve   *bool          `json:"approve,omitzero"`
	Responses jsontext.Value `json:"responses,omitzero"` // keyed as [Question.Requests]
	Text      string         `json:"text,omitzero"`
}

func (s *server) answer(r *http.Request) (Summary, error) {
	var given answer
	if err := s.decode(r, &given); err != nil {
		return Summary{}, err
	}
	t, err := s.Hub.Get(r.Context(), refOf(r))
	switch {
	case err != nil:
		return Summary{}, err
	case !t.Status.State.Interrupted():
		return Summary{}, task.Errorf(task.UnsupportedOperation, "task %s is %s and waits for no answer", t.ID, t.Status.State)
	case given.Question != t.Status.Fingerprint():
		return Summary{}, task.Errorf(task.UnsupportedOperation, "task %s waits at another question than the one answered; read it again", t.ID)
	}
	message, err := given.message(t.Status)
	if err != nil {
		return Summary{}, err
	} else if message == nil {
		return s.cancel(r)
	}
	message.TaskID = t.ID
	return s.send(r.Context(), &task.Request{Call: callOf(r, ""), Message: message, Answers: given.Question})
}

// message returns nil for an agent's question that is declined, which ends its task.
func (a *answer) message(pending task.Status) (*task.Message, error) {
	switch question := mapping.QuestionOf(pending); {
	case a.Approve != nil && mapping.ArgumentsToConfirm(pending) == nil:
		return nil, task.Errorf(task.UnsupportedOperation, "the task waits for an answer to a question, not for an approval")
	case a.Approve != nil && *a.Approve:
		return task.NewMessage(task.RoleUser, task.TextPart("yes")), nil
	case a.Approve != nil:
		return task.NewMessage(task.RoleUser, task.TextPart("no")), nil
	case a.Responses == nil:
		return question.Reply(rawjson.Quote(a.Text), nil)
	default:
		message, outcome, err := question.Answer(a.Responses)
		if err == nil && outcome != mapping.Answered && outcome != mapping.Declined {
			err = task.Errorf(task.InvalidParams, "none of the responses answers the task's question")
		}
		return message, err
	}
}

// call starts a task in the operator's name.
func (s *server) call(r *http.Request) (Summary, error) {
	var given struct {
		Skill     string         `json:"skill"`
		Arguments jsontext.Value `json:"arguments"`
	}
	if err := s.decode(r, &given); err != nil {
		return Summary{}, err
	}
	request := &task.Request{Call: callOf(r, r.PathValue("name"))}
	card, err := s.Hub.Card(r.Context(), &request.Call)
	if err != nil {
		return Summary{}, err
	}
	switch tool := mapping.Tools(card).ForSkill(given.Skill); {
	case tool != nil:
		if request.Message, err = tool.Message(given.Arguments); err != nil {
			return Summary{}, err
		}
		request.AcceptedOutputModes = tool.OutputModes()
	case card.Skill(given.Skill) == nil:
		return Summary{}, task.Errorf(task.UnknownSkill, "%q has no tool or skill %.80q", request.Upstream, given.Skill)
	case given.Arguments.Kind() != '{':
		return Summary{}, task.Errorf(task.InvalidParams, "the arguments must be an object")
	default: // It reads resources or prompts, so it is a skill but no tool.
		request.Message = mapping.WithSkillID(task.NewMessage(task.RoleUser, task.Part{Data: given.Arguments}), given.Skill)
	}
	request.Skill, request.KeepNow = given.Skill, true
	return s.send(r.Context(), request)
}

// send runs a turn until its task is stored, and leaves it to go on.
func (s *server) send(ctx context.Context, request *task.Request) (Summary, error) {
	request.KeepAfter = patience
	for event, err := range s.Hub.Send(ctx, request) {
		if err != nil {
			return Summary{}, err
		}
		if event.Task != nil {
			return summarize(event.Task), nil
		}
	}
	return Summary{}, task.Errorf(task.OutcomeUnknown, "the call ended without a task; it may have run")
}
