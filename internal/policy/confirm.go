package policy

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// Confirm says which calls pause until someone approves them. A tool's
// annotations are claims: they can add a confirmation, and lift one only under
// Writes.
type Confirm struct {
	Destructive bool     // tools that say they are destructive
	Writes      bool     // tools that don't say they are read-only
	Tools       []string // globs
	ByOperator  bool     // only an operator may approve
}

// Confirms reports whether a call of a skill on u's card waits for approval.
func (u *Upstream) Confirms(card *agentcard.Card, skillID string) bool {
	rule := u.rules.Confirm
	skill := card.Skill(skillID)
	if skill == nil {
		// An agent picks for itself what a message without a skill runs.
		return rule.Writes || u.confirm != nil
	}
	if skill.Query != "" && u.options.Kind == task.KindServer {
		// Hosts read these without a task, so they can only be denied. On an agent's card it is only a claim.
		return false
	}
	hints := mapping.HintsOf(skill)
	return (rule.Destructive || rule.Writes) && hints.Destructive ||
		rule.Writes && !hints.ReadOnly ||
		u.confirm.matchAny(skillID, cmp.Or(skill.Origin.SkillID, skillID))
}

// A held call is a checkpoint that holds the whole request, so that what runs
// is what was shown, whichever worker gets the answer.
const heldPrefix = `{"held":1,`

func isHeld(checkpoint jsontext.Value) bool { return bytes.HasPrefix(checkpoint, []byte(heldPrefix)) }

// hold returns the event that pauses a call.
func (u *Upstream) hold(request *task.Request) task.Event {
	shown := request.Arguments
	if shown == nil {
		var message rawjson.Writer
		request.Message.Write(&message)
		shown = rawjson.Get(message.Bytes, "parts")
	}
	name := u.options.Name
	if request.Skill != "" {
		name += "/" + request.Skill
	}
	u.auditDecision("held", request, request.Caller)
	return u.ask(mapping.Confirmation(&request.Call, name, shown), writeHeld(request))
}

func (u *Upstream) ask(question task.Status, checkpoint jsontext.Value) task.Event {
	if u.rules.Confirm.ByOperator {
		task.ForOperator(question.Message)
	}
	return task.Event{Status: &task.StatusUpdate{Status: question}, Checkpoint: checkpoint}
}

// checkApprover refuses a caller's answer to a question that is an operator's.
// That includes the questions of a bridge upstream, which may take this one's
// credentials for an operator's.
func (u *Upstream) checkApprover(answer *task.Request) error {
	forOperator := answer.Pending.AwaitsOperator() || u.rules.Confirm.ByOperator && isHeld(answer.Checkpoint)
	if !forOperator || answer.Caller.Operator {
		return nil
	}
	u.auditDecision("refused", answer, answer.Caller)
	return task.Errorf(task.Forbidden,
		"only an operator can approve this call to %q, with `bridge tasks approve` or the dashboard", u.options.Name)
}

// decide reads the answer to a held call. It returns that call if it was
// approved, or else the event that ends the turn.
func (u *Upstream) decide(answer *task.Request) (*task.Request, task.Event) {
	held := readHeld(answer.Checkpoint)
	approved, again := mapping.Confirmed(answer.Pending, answer.Message)
	switch {
	case again != nil:
		return nil, u.ask(*again, nil)
	case !approved:
		u.auditDecision("denied", held, answer.Caller)
		reason := task.NewMessage(task.RoleAgent, task.TextPart("The call was not approved, so it did not run."))
		return nil, task.Event{Status: &task.StatusUpdate{
			Status: task.Status{State: task.Rejected, Message: reason, Timestamp: time.Now()},
		}}
	}
	u.auditDecision("approved", held, answer.Caller)
	held.Upstream, held.Trace, held.Delivery = answer.Upstream, answer.Trace, answer.Delivery
	return held, task.Event{}
}

func (u *Upstream) auditDecision(decision string, call *task.Request, by task.Caller) {
	u.options.Audit.Info("confirmation", "decision", decision, "by", by.Name,
		"caller", call.Caller.Name, "upstream", u.options.Name, "skill", call.Skill)
}

func writeHeld(request *task.Request) jsontext.Value {
	w := &rawjson.Writer{Bytes: []byte(heldPrefix)}
	w.Bytes = append(w.Bytes, `"caller":`...)
	w.Str(request.Caller.Name)
	w.OptStr("skill", request.Skill)
	w.Member("arguments", request.Arguments)
	request.Message.Write(w.Key("message"))
	w.Member("metadata", request.Metadata)
	w.OptStrings("outputModes", request.AcceptedOutputModes)
	w.OptStrings("extensions", request.Extensions)
	if request.Host != nil {
		request.Host.Write(w.Key("host"))
	}
	w.EndObject()
	return w.Bytes
}

func readHeld(checkpoint jsontext.Value) *task.Request {
	request := new(task.Request)
	r := rawjson.NewReader(checkpoint)
	for name := range r.Object() {
		switch name {
		case "caller":
			request.Caller.Name = r.Str()
		case "skill":
			request.Skill = r.Str()
		case "arguments":
			request.Arguments = r.Raw()
		case "message":
			request.Message = task.ReadMessage(r)
		case "metadata":
			request.Metadata = r.Raw()
		case "outputModes":
			request.AcceptedOutputModes = r.Strings()
		case "extensions":
			request.Extensions = r.Strings()
		case "host":
			request.Host = task.ReadHost(r)
		}
	}
	return request
}
