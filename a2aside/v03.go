package a2aside

import (
	"encoding/json/jsontext"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// The writers here give A2A 0.3's JSON, as its JSON-RPC binding has it.

// objectDataV03 returns a data part's data and metadata for version 0.3, where
// data has to be an object. Other values are wrapped as the official SDKs do.
func objectDataV03(p *task.Part) (data, metadata jsontext.Value) {
	if p.Data.Kind() == '{' {
		return p.Data, p.Metadata
	}
	return rawjson.Set(nil, "value", p.Data), rawjson.Set(p.Metadata, task.WrappedDataKey, []byte("true"))
}

func writePartsV03(w *rawjson.Writer, parts []task.Part) {
	w.Key("parts").BeginArray()
	for i := range parts {
		p := &parts[i]
		metadata := p.Metadata
		w.BeginObject()
		switch {
		case p.Text != nil:
			w.Key("kind").Str("text")
			w.Key("text").Raw(p.Text)
		case p.Data != nil:
			var data jsontext.Value
			data, metadata = objectDataV03(p)
			w.Key("kind").Str("data")
			w.Key("data").Raw(data)
		default:
			w.Key("kind").Str("file")
			writeFileV03(w.Key("file"), p, "bytes", "uri")
		}
		w.Member("metadata", metadata)
		w.EndObject()
	}
	w.EndArray()
}

// writeFileV03 takes the two names in which the bindings' files differ.
func writeFileV03(w *rawjson.Writer, p *task.Part, bytesKey, uriKey string) {
	w.BeginObject()
	w.Member(bytesKey, p.Raw)
	w.OptStr(uriKey, p.URL)
	w.OptStr("mimeType", p.MediaType)
	w.OptStr("name", p.Filename)
	w.EndObject()
}

func writeMessageV03(w *rawjson.Writer, m *task.Message) {
	role := task.RoleAgent
	if m.Role == task.RoleUser {
		role = task.RoleUser
	}
	w.BeginObject()
	w.Key("kind").Str("message")
	w.Key("role").Str(string(role))
	writePartsV03(w, m.Parts)
	writeMessageMembersV03(w, m)
	w.EndObject()
}

// writeMessageMembersV03 writes the members that all of 0.3's bindings spell alike.
func writeMessageMembersV03(w *rawjson.Writer, m *task.Message) {
	w.Key("messageId").Str(m.ID)
	w.OptStr("contextId", m.ContextID)
	w.OptStr("taskId", m.TaskID)
	w.Member("metadata", m.Metadata)
	w.OptStrings("extensions", m.Extensions)
	w.OptStrings("referenceTaskIds", m.ReferenceTaskIDs)
}

func writeArtifactV03(w *rawjson.Writer, a *task.Artifact) {
	w.BeginObject()
	w.Key("artifactId").Str(a.ID)
	w.OptStr("name", a.Name)
	w.OptStr("description", a.Description)
	writePartsV03(w, a.Parts)
	w.Member("metadata", a.Metadata)
	w.OptStrings("extensions", a.Extensions)
	w.EndObject()
}

func writeStatusV03(w *rawjson.Writer, s task.Status) {
	if s.State == "" {
		s.State = "unknown"
	}
	w.BeginObject()
	w.Key("state").Str(string(s.State))
	if s.Message != nil {
		writeMessageV03(w.Key("message"), s.Message)
	}
	if !s.Timestamp.IsZero() {
		task.WriteTime(w.Key("timestamp"), s.Timestamp)
	}
	w.EndObject()
}

func writeTaskV03(w *rawjson.Writer, t *task.Task) {
	w.BeginObject()
	w.Key("kind").Str("task")
	w.Key("id").Str(t.ID)
	w.Key("contextId").Str(t.ContextID)
	writeStatusV03(w.Key("status"), t.Status)
	if len(t.Artifacts) > 0 {
		w.Key("artifacts").BeginArray()
		for i := range t.Artifacts {
			writeArtifactV03(w, &t.Artifacts[i])
		}
		w.EndArray()
	}
	if len(t.History) > 0 {
		w.Key("history").BeginArray()
		for _, message := range t.History {
			writeMessageV03(w, message)
		}
		w.EndArray()
	}
	w.Member("metadata", t.Metadata)
	w.EndObject()
}

// writeEventV03 writes an event without a wrapper. A status update that brings
// its task to rest is marked final, which is how 0.3 ends a stream.
func writeEventV03(w *rawjson.Writer, e task.Event) {
	switch {
	case e.Task != nil:
		writeTaskV03(w, e.Task)
	case e.Message != nil:
		writeMessageV03(w, e.Message)
	case e.Status != nil:
		beginUpdateV03(w, "status-update", e)
		writeStatusV03(w.Key("status"), e.Status.Status)
		w.Key("final").Bool(e.State().AtRest())
		w.Member("metadata", e.Status.Metadata)
		w.EndObject()
	case e.Artifact != nil:
		beginUpdateV03(w, "artifact-update", e)
		writeArtifactV03(w.Key("artifact"), &e.Artifact.Artifact)
		w.OptBool("append", e.Artifact.Append)
		w.OptBool("lastChunk", e.Artifact.LastChunk)
		w.Member("metadata", e.Artifact.Metadata)
		w.EndObject()
	}
}

func beginUpdateV03(w *rawjson.Writer, kind string, e task.Event) {
	taskID, contextID := e.IDs()
	w.BeginObject()
	w.Key("kind").Str(kind)
	w.Key("taskId").Str(taskID)
	w.Key("contextId").Str(contextID)
}

// writePushConfigV03 writes a TaskPushNotificationConfig, credentials and all.
func writePushConfigV03(w *rawjson.Writer, config *task.PushConfig) {
	w.BeginObject()
	w.Key("taskId").Str(config.TaskID)
	w.Key("pushNotificationConfig").BeginObject()
	w.OptStr("id", config.ID)
	w.Key("url").Str(config.URL)
	w.OptStr("token", config.Token)
	if config.Scheme != "" {
		w.Key("authentication").BeginObject()
		w.Key("schemes").Strings([]string{config.Scheme})
		w.OptStr("credentials", config.Credentials)
		w.EndObject()
	}
	w.EndObject()
	w.EndObject()
}
