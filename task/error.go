package task

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
)

// A Code is the kind of a failure. Each wire turns it into its own form.
type Code string

// The codes. They are stored, so their spelling is fixed.
const (
	Internal       Code = "internal"
	InvalidRequest Code = "invalid-request"
	InvalidParams  Code = "invalid-params"
	MethodNotFound Code = "method-not-found"

	TaskNotFound              Code = "task-not-found"
	TaskNotCancelable         Code = "task-not-cancelable"
	PushNotSupported          Code = "push-not-supported"
	UnsupportedOperation      Code = "unsupported-operation"
	ContentTypeNotSupported   Code = "content-type-not-supported"
	InvalidAgentResponse      Code = "invalid-agent-response"
	ExtendedCardNotConfigured Code = "extended-card-not-configured"
	ExtensionRequired         Code = "extension-required"
	VersionNotSupported       Code = "version-not-supported"

	UnknownUpstream Code = "unknown-upstream"
	UnknownSkill    Code = "unknown-skill" // also one that the caller may not use
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	TooLarge        Code = "too-large"
	Overloaded      Code = "overloaded"  // past a limit; nothing ran
	Unavailable     Code = "unavailable" // the upstream or the bus is down; nothing ran
	Timeout         Code = "timeout"
	Abandoned       Code = "abandoned"       // the caller stopped waiting
	OutcomeUnknown  Code = "outcome-unknown" // the call may have run
)

// An Error is a protocol failure. A tool's or an agent's own failure is not
// one: that is a task in the state [Failed].
type Error struct {
	Code    Code
	Message string
	// Field is the JSON Pointer or name of the parameter at fault.
	Field      string
	RetryAfter time.Duration
	// Details is an A2A agent's error data, as it wrote it.
	Details jsontext.Value
	// MCP is the error that an MCP server gave, to be given to a host as it is.
	MCP *jsonrpc.Error
}

// Errorf returns an Error with a message for people.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// AsError returns err as an Error, giving it a code if it has none.
func AsError(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	failure := &Error{Code: Internal, Message: err.Error()}
	if field, ok := errors.AsType[*rawjson.FieldError](err); ok {
		failure.Code, failure.Field = InvalidParams, field.Field
	}
	switch {
	case errors.Is(err, jsonrpc.ErrTooLarge), errors.Is(err, rawjson.ErrTooDeep):
		failure.Code = TooLarge
	case errors.Is(err, context.DeadlineExceeded):
		failure.Code = Timeout
	case errors.Is(err, context.Canceled), errors.Is(err, ErrCallerCanceled):
		failure.Code = Abandoned
	}
	return failure
}

// CodeOf returns err's code; "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return AsError(err).Code
}

// Write writes e in the form that the bus and our extension carry.
func (e *Error) Write(w *rawjson.Writer) {
	w.BeginObject()
	w.Key("code").Str(string(e.Code))
	w.Key("message").Str(e.Message)
	w.OptStr("field", e.Field)
	w.OptInt("retryAfterMs", e.RetryAfter.Milliseconds())
	w.Member("details", e.Details)
	if e.MCP != nil {
		e.MCP.Write(w.Key("mcp"))
	}
	w.EndObject()
}

// ReadError reads what [Error.Write] wrote.
func ReadError(r *rawjson.Reader) *Error {
	e := &Error{Code: Internal}
	for name := range r.Object() {
		switch name {
		case "code":
			e.Code = Code(r.Str())
		case "message":
			e.Message = r.Str()
		case "field":
			e.Field = r.Str()
		case "retryAfterMs":
			e.RetryAfter = time.Duration(r.Int()) * time.Millisecond
		case "details":
			e.Details = r.Optional()
		case "mcp":
			e.MCP = jsonrpc.ReadError(r.Optional())
		}
	}
	return e
}
