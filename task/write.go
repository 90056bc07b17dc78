package task

import (
	"time"

	"mcp-a2a-bridge/internal/rawjson"
)

// The writers here give A2A 1.0's JSON, which the bus and the store use too.

// ProtoName returns the state's name in A2A 1.0.
func (s State) ProtoName() string {
	switch s {
	case Submitted:
		return "TASK_STATE_SUBMITTED"
	case Working:
		return "TASK_STATE_WORKING"
	case InputRequired:
		return "TASK_STATE_INPUT_REQUIRED"
	case AuthRequired:
		return "TASK_STATE_AUTH_REQUIRED"
	case Completed:
		return "TASK_STATE_COMPLETED"
	case Failed:
		return "TASK_STATE_FAILED"
	case Canceled:
		return "TASK_STATE_CANCELED"
	case Rejected:
		return "TASK_STATE_REJECTED"
	}
	return "TASK_STATE_UNSPECIFIED"
}

// ProtoName returns the role's name in A2A 1.0.
func (r Role) ProtoName() string {
	if r == RoleUser {
		return "ROLE_USER"
	}
	return "ROLE_AGENT"
}

// WriteTime writes a time as A2A does: in UTC, to the millisecond.
func WriteTime(w *rawjson.Writer, at time.Time) {
	// Only this layout has a fast path in package time, so the fraction is added after.
	var room [32]byte
	seconds, milli := at.UTC().AppendFormat(append(room[:0], '"'), time.RFC3339), at.Nanosecond()/1e6
	w.Raw(append(seconds[:len(seconds)-len("Z")], '.', '0'+byte(milli/100), '0'+byte(milli/10%10), '0'+byte(milli%10), 'Z', '"'))
}

// Write writes the part.
func (p *Part) Write(w *rawjson.Writer) {
	w.BeginObject()
	switch {
	case p.Text != nil:
		w.Key("text").Raw(p.Text)
	case p.Raw != nil:
		w.Key("raw").Raw(p.Raw)
	case p.Data != nil:
		w.Key("data").Raw(p.Data)
	default:
		w.Key("url").Str(p.URL)
	}
	w.OptStr("filename", p.Filename)
	w.OptStr("mediaType", p.MediaType)
	w.Member("metadata", p.Metadata)
	w.EndObject()
}

func writeParts(w *rawjson.Writer, parts []Part) {
	w.Key("parts").BeginArray()
	for i := range parts {
		parts[i].Write(w)
	}
	w.EndArray()
}

// Write writes the message.
func (m *Message) Write(w *rawjson.Writer) {
	w.BeginObject()
	w.Key("messageId").Str(m.ID)
	w.OptStr("contextId", m.ContextID)
	w.OptStr("taskId", m.TaskID)
	w.Key("role").Str(m.Role.ProtoName())
	writeParts(w, m.Parts)
	w.Member("metadata", m.Metadata)
	w.OptStrings("extensions", m.Extensions)
	w.OptStrings("referenceTaskIds", m.ReferenceTaskIDs)
	w.EndObject()
}

// Write writes the artifact.
func (a *Artifact) Write(w *rawjson.Writer) {
	w.BeginObject()
	w.Key("artifactId").Str(a.ID)
	w.OptStr("name", a.Name)
	w.OptStr("description", a.Description)
	writeParts(w, a.Parts)
	w.Member("metadata", a.Metadata)
	w.OptStrings("extensions", a.Extensions)
	w.EndObject()
}

// Write writes the status.
func (s Status) Write(w *rawjson.Writer) {
	w.BeginObject()
	w.Key("state").Str(s.State.ProtoName())
	if s.Message != nil {
		s.Message.Write(w.Key("message"))
	}
	if !s.Timestamp.IsZero() {
		WriteTime(w.Key("timestamp"), s.Timestamp)
	}
	w.EndObject()
}

// Write writes the task, without its record.
func (t *Task) Write(w *rawjson.Writer) {
	w.BeginObject()
	w.Key("id").Str(t.ID)
	w.OptStr("contextId", t.ContextID)
	t.Status.Write(w.Key("status"))
	if len(t.Artifacts) > 0 {
		w.Key("artifacts").BeginArray()
		for i := range t.Artifacts {
			t.Artifacts[i].Write(w)
		}
		w.EndArray()
	}
	if len(t.History) > 0 {
		w.Key("history").BeginArray()
		for _, message := range t.History {
			message.Write(w)
		}
		w.EndArray()
	}
	w.Member("metadata", t.Metadata)
	w.EndObject()
}

// Write writes the event as a StreamResponse, without the bridge's own fields.
func (e Event) Write(w *rawjson.Writer) {
	w.BeginObject()
	switch {
	case e.Task != nil:
		e.Task.Write(w.Key("task"))
	case e.Message != nil:
		e.Message.Write(w.Key("message"))
	case e.Status != nil:
		beginUpdate(w.Key("statusUpdate"), e)
		e.Status.Status.Write(w.Key("status"))
		w.Member("metadata", e.Status.Metadata)
		w.EndObject()
	case e.Artifact != nil:
		beginUpdate(w.Key("artifactUpdate"), e)
		e.Artifact.Artifact.Write(w.Key("artifact"))
		w.OptBool("append", e.Artifact.Append)
		w.OptBool("lastChunk", e.Artifact.LastChunk)
		w.Member("metadata", e.Artifact.Metadata)
		w.EndObject()
	}
	w.EndObject()
}

func beginUpdate(w *rawjson.Writer, e Event) {
	taskID, contextID := e.IDs()
	w.BeginObject()
	w.Key("taskId").Str(taskID)
	w.Key("contextId").Str(contextID)
}
