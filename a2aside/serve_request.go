package a2aside

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"slices"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// The sizes of a page, as A2A sets them.
const (
	defaultPageSize = 50
	maxPageSize     = 100
)

// An inbound is a client's call of any operation, as a binding has read it.
type inbound struct {
	op      operation
	version string
	http    *http.Request // that it came in, or that opened its socket

	// Request holds the call, and for a send its message and configuration.
	// Its Push is also the config to set, and its Metadata that of a cancel.
	task.Request
	returnImmediately bool
	historyLength     optionalCount

	taskID, pushID string

	pageSize  optionalCount
	pageToken string

	// The filters of a list of tasks.
	contextID        string
	state            string // as the client spelt it
	changedAfter     time.Time
	includeArtifacts bool
}

// An optionalCount tells a zero from a number that was left out.
type optionalCount struct {
	n   int64
	set bool
}

func readCount(r *rawjson.Reader) optionalCount {
	set := r.Kind() != 'n'
	return optionalCount{r.Int(), set}
}

// newInbound begins a call, whose service parameters are in header.
func newInbound(r *http.Request, header http.Header, upstream string) *inbound {
	in := &inbound{version: version10, http: r}
	in.Call = task.Call{
		Upstream:   upstream,
		Caller:     task.CallerFrom(r.Context()),
		Extensions: splitList(slices.Concat(header[headerExtensions], header[headerExtensions03])),
		Trace:      task.TraceFrom(header),
	}
	return in
}

// askedVersion returns the version that a request names; "" if it names none.
func askedVersion(r *http.Request) string {
	if values := r.Header[headerVersion]; len(values) > 0 || r.URL.RawQuery == "" {
		return minorVersion(cmp.Or(values...))
	}
	return minorVersion(r.URL.Query().Get("A2A-Version"))
}

// requireVersion10 checks the version on a binding that has no other. A request
// that names none has got this far by 1.0's names, and is taken at its word.
func requireVersion10(asked string) error {
	if asked == "" || asked == version10 {
		return nil
	}
	return task.Errorf(task.VersionNotSupported, "A2A version %.20q is not served on this interface; use 1.0, or 0.3 on JSON-RPC", asked)
}

func invalidField(field, format string, args ...any) *task.Error {
	return &task.Error{Code: task.InvalidParams, Field: field, Message: fmt.Sprintf("%q ", field) + fmt.Sprintf(format, args...)}
}

// readParams reads the operation's parameters in either version's spelling.
func (in *inbound) readParams(params jsontext.Value) error {
	r := rawjson.NewReader(params)
	if params != nil && r.Kind() != '{' {
		return task.Errorf(task.InvalidParams, "the parameters of %s must be a JSON object", in.op.method(in.version))
	}
	if in.op == opSetPush {
		in.Push = readPushConfig(r)
		in.taskID = in.Push.TaskID
		return r.Err()
	}
	// Version 1.0 gives the name "id" to a push config, and 0.3 to its task.
	id := &in.taskID
	if in.version == version10 && (in.op == opGetPush || in.op == opDeletePush) {
		id = &in.pushID
	}
	for name := range r.Object() {
		switch name {
		case "message":
			in.Message = task.ReadMessage(r)
		case "configuration":
			in.readConfiguration(r)
		case "metadata":
			in.Metadata = r.RawObject()
		case "id":
			*id = r.Str()
		case "taskId", "task_id":
			in.taskID = r.Str()
		case "pushNotificationConfigId":
			in.pushID = r.Str()
		case "historyLength", "history_length":
			in.historyLength = readCount(r)
		case "pageSize", "page_size":
			in.pageSize = readCount(r)
		case "pageToken", "page_token":
			in.pageToken = r.Str()
		case "contextId", "context_id":
			in.contextID = r.Str()
		case "status":
			in.state = task.ReadEnum(r)
		case "statusTimestampAfter", "status_timestamp_after":
			in.changedAfter = readTimestamp(r)
		case "includeArtifacts", "include_artifacts":
			in.includeArtifacts = r.Bool()
		}
	}
	return r.Err()
}

func (in *inbound) readConfiguration(r *rawjson.Reader) {
	for name := range r.Object() {
		if r.Kind() == 'n' {
			continue
		}
		switch name {
		case "acceptedOutputModes", "accepted_output_modes":
			in.AcceptedOutputModes = r.Strings()
		case "historyLength", "history_length":
			in.historyLength = readCount(r)
		case "returnImmediately", "return_immediately":
			in.returnImmediately = r.Bool()
		case "blocking":
			in.returnImmediately = !r.Bool()
		case "taskPushNotificationConfig", "task_push_notification_config", "pushNotificationConfig":
			in.Push = readPushConfig(r)
		}
	}
}

func readTimestamp(r *rawjson.Reader) time.Time {
	text := r.Str()
	at, err := time.Parse(time.RFC3339Nano, text)
	if text != "" && err != nil {
		r.Fail("must be a time such as 2026-01-31T10:30:00Z")
	}
	return at
}

// validate checks what A2A requires of the parameters, whatever the binding.
func (in *inbound) validate() error {
	if in.historyLength.n < 0 {
		return invalidField("historyLength", "must not be negative")
	}
	switch in.op {
	case opSend, opStream:
		return validateMessage(in.Message)
	case opList:
		return in.validateList()
	case opGet, opCancel, opSubscribe:
		return required("id", in.taskID)
	case opSetPush:
		return required("taskId", in.taskID)
	case opGetPush, opListPushes, opDeletePush:
		return in.validatePushIDs()
	}
	return nil
}

func required(field, value string) error {
	if value == "" {
		return invalidField(field, "is required")
	}
	return nil
}

func validateMessage(m *task.Message) error {
	switch {
	case m == nil:
		return invalidField("message", "is required")
	case m.Role == "":
		return invalidField("message.role", `must be "ROLE_USER", or "user" in version 0.3`)
	case len(m.Parts) == 0:
		return invalidField("message.parts", "must have at least one part")
	}
	return required("message.messageId", m.ID)
}

func (in *inbound) validateList() error {
	switch unfiltered := in.state == "" || in.state == "0" || in.state == "TASK_STATE_UNSPECIFIED"; {
	case in.pageSize.set && (in.pageSize.n < 1 || in.pageSize.n > maxPageSize):
		return invalidField("pageSize", "must be from 1 to %d", maxPageSize)
	case !unfiltered && task.ParseState(in.state) == "":
		return invalidField("status", "must be a task state, such as %s", task.Working.ProtoName())
	}
	return nil
}

func (in *inbound) validatePushIDs() error {
	taskField, pushField := "taskId", "id"
	if in.version == version03 {
		taskField, pushField = "id", "pushNotificationConfigId"
	}
	switch {
	case in.taskID == "":
		return required(taskField, in.taskID)
	case in.pageSize.n < 0:
		return invalidField("pageSize", "must not be negative")
	case in.op == opListPushes, in.op == opGetPush && in.version == version03:
		return nil
	}
	return required(pushField, in.pushID)
}

func (in *inbound) ref() *task.Ref {
	return &task.Ref{Call: in.Call, ID: in.taskID, Metadata: in.Metadata}
}
