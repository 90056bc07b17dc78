package task

import (
	"encoding/json/jsontext"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
)

// Ext returns a member of our extension's object in some metadata, or nil.
func Ext(metadata jsontext.Value, name string) jsontext.Value {
	return rawjson.Get(metadata, agentcard.MCPExtension, name)
}

// WithExt returns a copy of metadata with a member of our extension's object set.
func WithExt(metadata jsontext.Value, name string, value jsontext.Value) jsontext.Value {
	ours := rawjson.Set(rawjson.Get(metadata, agentcard.MCPExtension), name, value)
	return rawjson.Set(metadata, agentcard.MCPExtension, ours)
}

// FailedStatus ends a task with a protocol failure, which [Status.Err] gives back.
func FailedStatus(failure *Error) Status {
	var w rawjson.Writer
	failure.Write(&w)
	reason := NewMessage(RoleAgent, TextPart(failure.Message))
	reason.Metadata = WithExt(nil, "error", w.Bytes)
	return Status{State: Failed, Message: reason, Timestamp: time.Now()}
}

// Err returns the protocol failure that ended the task, or nil.
func (s Status) Err() *Error {
	if s.State != Failed || s.Message == nil {
		return nil
	}
	if failure := Ext(s.Message.Metadata, "error"); failure != nil {
		return ReadError(rawjson.NewReader(failure))
	}
	return nil
}

// ForOperator marks a question as one that only an operator can answer.
func ForOperator(question *Message) {
	question.Metadata = WithExt(question.Metadata, "approver", jsontext.Value(`"operator"`))
}

// AwaitsOperator reports whether the task waits for an operator's approval.
// Its caller has nothing to answer, and can only wait or cancel.
func (s Status) AwaitsOperator() bool {
	return s.State == InputRequired && s.Message != nil && string(Ext(s.Message.Metadata, "approver")) == `"operator"`
}
