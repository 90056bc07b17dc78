package task

import (
	"encoding/json/jsontext"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
)

// The readers here take A2A's JSON in every spelling: version 1.0, ProtoJSON's
// snake_case names and numbered enums, and version 0.3 on JSON-RPC and on REST.
// They report wrong types to r, and leave it to the caller to require fields.

// ParseState returns the state of any version's name for it, or "".
func ParseState(name string) State {
	switch name {
	case "TASK_STATE_SUBMITTED", "submitted", "1":
		return Submitted
	case "TASK_STATE_WORKING", "working", "2":
		return Working
	case "TASK_STATE_COMPLETED", "completed", "3":
		return Completed
	case "TASK_STATE_FAILED", "failed", "4":
		return Failed
	case "TASK_STATE_CANCELED", "TASK_STATE_CANCELLED", "canceled", "cancelled", "5":
		return Canceled
	case "TASK_STATE_INPUT_REQUIRED", "input-required", "input_required", "6":
		return InputRequired
	case "TASK_STATE_REJECTED", "rejected", "7":
		return Rejected
	case "TASK_STATE_AUTH_REQUIRED", "auth-required", "auth_required", "8":
		return AuthRequired
	}
	return ""
}

// ReadEnum returns an enum's name, or its number as text.
func ReadEnum(r *rawjson.Reader) string {
	if r.Kind() == '0' {
		return string(r.Raw())
	}
	return r.Str()
}

func readRole(r *rawjson.Reader) Role {
	switch ReadEnum(r) {
	case "ROLE_USER", "user", "1":
		return RoleUser
	case "ROLE_AGENT", "agent", "2":
		return RoleAgent
	}
	return ""
}

// readTime takes a time without a zone, as Python writes it, for UTC. One that
// cannot be read is left out: it is no reason to lose an answer.
func readTime(r *rawjson.Reader) time.Time {
	text := rawjson.NewReader(r.Raw()).Str()
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		at, _ = time.Parse(time.RFC3339Nano, text+"Z")
	}
	if year := at.UTC().Year(); year < 1970 || year > 9999 {
		return time.Time{} // Unset, or more than can be written again.
	}
	return at
}

// readMetadata passes over metadata that is no object, as PHP's empty one is not,
// if it is in an answer: the work is done, and could not be had again.
func readMetadata(r *rawjson.Reader, inAnswer bool) jsontext.Value {
	if inAnswer && r.Kind() != '{' {
		return nil
	}
	return r.RawObject()
}

// ReadMessage reads a message that a caller sent; nil for null.
func ReadMessage(r *rawjson.Reader) *Message { return readMessage(r, false) }

func readMessage(r *rawjson.Reader, inAnswer bool) *Message {
	if r.Kind() == 'n' {
		r.Raw()
		return nil
	}
	m := new(Message)
	for name := range r.Object() {
		switch name {
		case "messageId", "message_id":
			m.ID = r.Str()
		case "contextId", "context_id":
			m.ContextID = r.Str()
		case "taskId", "task_id":
			m.TaskID = r.Str()
		case "role":
			m.Role = readRole(r)
		case "parts", "content":
			m.Parts = readParts(r, inAnswer)
		case "metadata":
			m.Metadata = readMetadata(r, inAnswer)
		case "extensions":
			m.Extensions = r.Strings()
		case "referenceTaskIds", "reference_task_ids":
			m.ReferenceTaskIDs = r.Strings()
		}
	}
	return m
}

func (a *Artifact) read(r *rawjson.Reader) {
	for name := range r.Object() {
		switch name {
		case "artifactId", "artifact_id":
			a.ID = r.Str()
		case "name":
			a.Name = r.Str()
		case "description":
			a.Description = r.Str()
		case "parts":
			a.Parts = readParts(r, true)
		case "metadata":
			a.Metadata = readMetadata(r, true)
		case "extensions":
			a.Extensions = r.Strings()
		}
	}
}

// ReadStatus reads a status. A state that A2A does not have is left empty.
func ReadStatus(r *rawjson.Reader) Status {
	var s Status
	for name := range r.Object() {
		switch name {
		case "state":
			s.State = ParseState(ReadEnum(r))
		case "message", "update":
			s.Message = readMessage(r, true)
		case "timestamp":
			s.Timestamp = readTime(r)
		}
	}
	return s
}

// ReadTask reads a task.
func ReadTask(r *rawjson.Reader) *Task {
	t := new(Task)
	for name := range r.Object() {
		switch name {
		case "id":
			t.ID = r.Str()
		case "contextId", "context_id":
			t.ContextID = r.Str()
		case "status":
			t.Status = ReadStatus(r)
		case "artifacts":
			for i := range r.Array() {
				t.Artifacts = append(t.Artifacts, Artifact{})
				t.Artifacts[i].read(r)
			}
		case "history":
			for range r.Array() {
				if message := readMessage(r, true); message != nil {
					t.History = append(t.History, message)
				}
			}
		case "metadata":
			t.Metadata = readMetadata(r, true)
		}
	}
	return t
}

// ReadEvent reads a StreamResponse or a SendMessageResponse. Version 0.3's
// JSON-RPC does not wrap them: see [ReadBareEvent].
func ReadEvent(r *rawjson.Reader) Event {
	var e Event
	for name := range r.Object() {
		if r.Kind() == 'n' {
			continue
		}
		switch name {
		case "task":
			e.Task = ReadTask(r)
		case "message", "msg":
			e.Message = readMessage(r, true)
		case "statusUpdate", "status_update":
			e.Status = readStatusUpdate(r)
		case "artifactUpdate", "artifact_update":
			e.Artifact = readArtifactUpdate(r)
		}
	}
	return e
}

// ReadBareEvent reads an event that has no wrapper, by its "kind" or, where
// that is missing, its members. The event is empty if doc is none.
func ReadBareEvent(doc []byte) (Event, error) {
	var e Event
	r := rawjson.NewReader(doc)
	switch bareKind(doc) {
	case "artifact-update":
		e.Artifact = readArtifactUpdate(r)
	case "task":
		e.Task = ReadTask(r)
	case "status-update":
		e.Status = readStatusUpdate(r)
	case "message":
		e.Message = readMessage(r, true)
	}
	return e, r.Err()
}

func bareKind(doc []byte) string {
	var guess string
	var hasID bool
	for name, value := range rawjson.Members(doc) {
		if value.Kind() == 'n' {
			continue
		}
		switch name {
		case "kind":
			return rawjson.GetString(value)
		case "id":
			hasID = true
		case "artifact":
			guess = "artifact-update"
		case "status":
			guess = "status-update"
		case "parts":
			guess = "message"
		}
	}
	if guess == "status-update" && hasID {
		return "task"
	}
	return guess
}

func readStatusUpdate(r *rawjson.Reader) *StatusUpdate {
	u := new(StatusUpdate)
	for name := range r.Object() {
		switch name {
		case "taskId", "task_id":
			u.TaskID = r.Str()
		case "contextId", "context_id":
			u.ContextID = r.Str()
		case "status":
			u.Status = ReadStatus(r)
		case "metadata":
			u.Metadata = readMetadata(r, true)
		}
	}
	return u
}

func readArtifactUpdate(r *rawjson.Reader) *ArtifactUpdate {
	u := new(ArtifactUpdate)
	for name := range r.Object() {
		switch name {
		case "taskId", "task_id":
			u.TaskID = r.Str()
		case "contextId", "context_id":
			u.ContextID = r.Str()
		case "artifact":
			u.Artifact.read(r)
		case "append":
			u.Append = r.Bool()
		case "lastChunk", "last_chunk":
			u.LastChunk = r.Bool()
		case "metadata":
			u.Metadata = readMetadata(r, true)
		}
	}
	return u
}
