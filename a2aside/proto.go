package a2aside

import (
	"encoding/base64"
	"encoding/json/jsontext"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// The SDK's own conversions round numbers and drop data that is not an object,
// so the bridge has these. What cannot cross is an error with the code
// [task.InvalidParams].

func messageToProto(m *task.Message) (*a2apb.Message, error) { return convert((*toProto).message, m) }

func taskToProto(t *task.Task) (*a2apb.Task, error) { return convert((*toProto).task, t) }

func eventToProto(e task.Event) (*a2apb.StreamResponse, error) { return convert((*toProto).event, e) }

func structToProto(object jsontext.Value) (*structpb.Struct, error) {
	return convert((*toProto).object, object)
}

// A conversion keeps its first failure, so that its steps read as plain copies.
type conversion struct {
	err error
	// maxDepth limits the nesting of values from protobuf; zero means the default.
	depth, maxDepth int
}

func (c *conversion) fail(format string, args ...any) {
	if c.err == nil {
		c.err = task.Errorf(task.InvalidParams, format, args...)
	}
}

type (
	toProto   struct{ conversion }
	fromProto struct{ conversion }
)

func convert[C toProto | fromProto, In, Out any](step func(*C, In) Out, in In) (Out, error) {
	var c C
	out := step(&c, in)
	return out, struct{ conversion }(c).err
}

func convertAll[In, Out any](all []In, step func(In) Out) []Out {
	if len(all) == 0 {
		return nil
	}
	converted := make([]Out, len(all))
	for i := range all {
		converted[i] = step(all[i])
	}
	return converted
}

func (c *toProto) part(p task.Part) *a2apb.Part {
	part := &a2apb.Part{Filename: p.Filename, MediaType: p.MediaType, Metadata: c.object(p.Metadata)}
	switch {
	case p.Text != nil:
		part.Content = &a2apb.Part_Text{Text: p.Text.String()}
	case p.Raw != nil:
		var file wrapperspb.BytesValue // ProtoJSON allows four spellings of base64.
		if protojson.Unmarshal(p.Raw, &file) != nil {
			c.fail(`the "raw" of a part is not base64`)
		}
		part.Content = &a2apb.Part_Raw{Raw: file.GetValue()}
	case p.Data != nil:
		part.Content = &a2apb.Part_Data{Data: c.value(p.Data)}
	default:
		part.Content = &a2apb.Part_Url{Url: p.URL}
	}
	return part
}

func (c *toProto) message(m *task.Message) *a2apb.Message {
	if m == nil {
		return nil
	}
	return &a2apb.Message{
		MessageId: m.ID, ContextId: m.ContextID, TaskId: m.TaskID,
		Role:  a2apb.Role(a2apb.Role_value[m.Role.ProtoName()]),
		Parts: convertAll(m.Parts, c.part), Metadata: c.object(m.Metadata),
		Extensions: m.Extensions, ReferenceTaskIds: m.ReferenceTaskIDs,
	}
}

func (c *toProto) artifact(a task.Artifact) *a2apb.Artifact {
	return &a2apb.Artifact{
		ArtifactId: a.ID, Name: a.Name, Description: a.Description,
		Parts: convertAll(a.Parts, c.part), Metadata: c.object(a.Metadata), Extensions: a.Extensions,
	}
}

func (c *toProto) status(s task.Status) *a2apb.TaskStatus {
	status := &a2apb.TaskStatus{State: a2apb.TaskState(a2apb.TaskState_value[s.State.ProtoName()]), Message: c.message(s.Message)}
	if !s.Timestamp.IsZero() {
		status.Timestamp = timestamppb.New(s.Timestamp)
	}
	return status
}

func (c *toProto) task(t *task.Task) *a2apb.Task {
	return &a2apb.Task{
		Id: t.ID, ContextId: t.ContextID, Status: c.status(t.Status), Metadata: c.object(t.Metadata),
		Artifacts: convertAll(t.Artifacts, c.artifact), History: convertAll(t.History, c.message),
	}
}

func (c *toProto) event(e task.Event) *a2apb.StreamResponse {
	response := new(a2apb.StreamResponse)
	switch taskID, contextID := e.IDs(); {
	case e.Task != nil:
		response.Payload = &a2apb.StreamResponse_Task{Task: c.task(e.Task)}
	case e.Message != nil:
		response.Payload = &a2apb.StreamResponse_Message{Message: c.message(e.Message)}
	case e.Status != nil:
		response.Payload = &a2apb.StreamResponse_StatusUpdate{StatusUpdate: &a2apb.TaskStatusUpdateEvent{
			TaskId: taskID, ContextId: contextID, Status: c.status(e.Status.Status), Metadata: c.object(e.Status.Metadata),
		}}
	case e.Artifact != nil:
		response.Payload = &a2apb.StreamResponse_ArtifactUpdate{ArtifactUpdate: &a2apb.TaskArtifactUpdateEvent{
			TaskId: taskID, ContextId: contextID, Artifact: c.artifact(e.Artifact.Artifact),
			Append: e.Artifact.Append, LastChunk: e.Artifact.LastChunk, Metadata: c.object(e.Artifact.Metadata),
		}}
	}
	return response
}

func (c *fromProto) part(p *a2apb.Part) task.Part {
	part := task.Part{Filename: p.GetFilename(), MediaType: p.GetMediaType(), Metadata: c.object(p.GetMetadata())}
	switch content := p.GetContent().(type) {
	case *a2apb.Part_Text:
		part.Text = rawjson.Quote(content.Text)
	case *a2apb.Part_Raw:
		quoted := append(make([]byte, 0, base64.StdEncoding.EncodedLen(len(content.Raw))+2), '"')
		part.Raw = append(base64.StdEncoding.AppendEncode(quoted, content.Raw), '"')
	case *a2apb.Part_Url:
		part.URL = content.Url
	case *a2apb.Part_Data:
		part.Data = c.value(content.Data)
	default:
		c.fail("each part needs one of text, raw, url and data")
	}
	return part
}

func (c *fromProto) message(m *a2apb.Message) *task.Message {
	if m == nil {
		return nil
	}
	message := &task.Message{
		ID: m.MessageId, ContextID: m.ContextId, TaskID: m.TaskId,
		Parts: convertAll(m.Parts, c.part), Metadata: c.object(m.Metadata),
		Extensions: m.Extensions, ReferenceTaskIDs: m.ReferenceTaskIds,
	}
	switch m.Role {
	case a2apb.Role_ROLE_USER:
		message.Role = task.RoleUser
	case a2apb.Role_ROLE_AGENT:
		message.Role = task.RoleAgent
	}
	return message
}

func (c *fromProto) artifact(a *a2apb.Artifact) task.Artifact {
	return task.Artifact{
		ID: a.GetArtifactId(), Name: a.GetName(), Description: a.GetDescription(),
		Parts: convertAll(a.GetParts(), c.part), Metadata: c.object(a.GetMetadata()), Extensions: a.GetExtensions(),
	}
}

func (c *fromProto) status(s *a2apb.TaskStatus) task.Status {
	status := task.Status{State: task.ParseState(a2apb.TaskState_name[int32(s.GetState())]), Message: c.message(s.GetMessage())}
	if s.GetTimestamp().IsValid() {
		status.Timestamp = s.Timestamp.AsTime()
	}
	return status
}

func (c *fromProto) task(t *a2apb.Task) *task.Task {
	if t == nil {
		return nil
	}
	return &task.Task{
		ID: t.Id, ContextID: t.ContextId, Status: c.status(t.Status), Metadata: c.object(t.Metadata),
		Artifacts: convertAll(t.Artifacts, c.artifact), History: convertAll(t.History, c.message),
	}
}

func (c *fromProto) event(response *a2apb.StreamResponse) task.Event {
	e := task.Event{Task: c.task(response.GetTask()), Message: c.message(response.GetMessage())}
	if u := response.GetStatusUpdate(); u != nil {
		e.Status = &task.StatusUpdate{TaskID: u.TaskId, ContextID: u.ContextId, Status: c.status(u.Status), Metadata: c.object(u.Metadata)}
	}
	if u := response.GetArtifactUpdate(); u != nil {
		e.Artifact = &task.ArtifactUpdate{
			TaskID: u.TaskId, ContextID: u.ContextId, Artifact: c.artifact(u.Artifact),
			Append: u.Append, LastChunk: u.LastChunk, Metadata: c.object(u.Metadata),
		}
	}
	return e
}
