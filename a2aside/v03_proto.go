package a2aside

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"slices"
	"strings"

	pb03 "github.com/a2aproject/a2a-go/a2apb"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/types/known/structpb"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// Version 0.3 has a second shape, its protobuf, which gRPC carries as it is
// and REST as JSON. The bridge only dials those, so it writes messages and
// reads events.

func writeRESTMessageV03(w *rawjson.Writer, m *task.Message) {
	w.BeginObject()
	w.Key("role").Str(m.Role.ProtoName())
	w.Key("content").BeginArray()
	for i := range m.Parts {
		p := &m.Parts[i]
		metadata := p.Metadata
		w.BeginObject()
		switch {
		case p.Text != nil:
			w.Key("text").Raw(p.Text)
		case p.Data != nil:
			var data jsontext.Value
			data, metadata = objectDataV03(p)
			w.Key("data").BeginObject()
			w.Key("data").Raw(data)
			w.EndObject()
		default:
			writeFileV03(w.Key("file"), p, "fileWithBytes", "fileWithUri")
		}
		w.Member("metadata", metadata)
		w.EndObject()
	}
	w.EndArray()
	writeMessageMembersV03(w, m)
	w.EndObject()
}

// mendRESTPartV03 takes a data part's object out of the DataPart around it. The
// task package cannot: elsewhere a lone member "data" is the agent's own.
func mendRESTPartV03(p *task.Part) {
	var inner jsontext.Value
	for name, value := range rawjson.Members(p.Data) {
		if name != "data" || value.Kind() != '{' {
			return
		}
		inner = value
	}
	if inner != nil {
		p.Data = inner
	}
	mendProtoPartV03(p)
}

// mendProtoPartV03 unwraps data, and undoes the second round of base64 that the
// Go SDK gives a file. That can only be told for a format that is never text.
func mendProtoPartV03(p *task.Part) {
	p.UnwrapData()
	family, _, _ := strings.Cut(p.MediaType, "/")
	if p.Raw == nil || family != "image" && family != "audio" && family != "video" && p.MediaType != "application/pdf" {
		return
	}
	content, _ := base64.StdEncoding.DecodeString(p.Raw.String()) // What is not base64 fails below too.
	if file, err := base64.StdEncoding.AppendDecode(nil, content); err == nil && len(file) > 0 {
		p.Raw = rawjson.Quote(string(content))
	}
}

// eachPart lets change alter the parts of an event that was just read.
func eachPart(e *task.Event, change func(*task.Part)) {
	each := func(parts []task.Part) {
		for i := range parts {
			change(&parts[i])
		}
	}
	messages := []*task.Message{e.Message}
	switch {
	case e.Artifact != nil:
		each(e.Artifact.Artifact.Parts)
	case e.Status != nil:
		messages = append(messages, e.Status.Status.Message)
	case e.Task != nil:
		messages = append(append(messages, e.Task.Status.Message), e.Task.History...)
		for i := range e.Task.Artifacts {
			each(e.Task.Artifacts[i].Parts)
		}
	}
	for _, message := range messages {
		if message != nil {
			each(message.Parts)
		}
	}
}

// Protobuf goes by way of version 1.0's, whose conversions guard the numbers.
// The two versions number their roles and states alike.

func messageToProtoV03(m *task.Message) (*pb03.Message, error) {
	wrapped := *m
	wrapped.Parts = slices.Clone(m.Parts)
	for i := range wrapped.Parts {
		if p := &wrapped.Parts[i]; p.Data != nil {
			p.Data, p.Metadata = objectDataV03(p)
		}
	}
	message, err := messageToProto(&wrapped)
	if err != nil {
		return nil, err
	}
	return &pb03.Message{
		MessageId: message.MessageId, ContextId: message.ContextId, TaskId: message.TaskId,
		Role: pb03.Role(message.Role), Parts: convertAll(message.Parts, partToV03), Metadata: message.Metadata,
		Extensions: message.Extensions, ReferenceTaskIds: message.ReferenceTaskIds,
	}, nil
}

func partToV03(p *a2apb.Part) *pb03.Part {
	file := &pb03.FilePart{MimeType: p.MediaType, Name: p.Filename}
	part := &pb03.Part{Part: &pb03.Part_File{File: file}, Metadata: p.Metadata}
	switch content := p.Content.(type) {
	case *a2apb.Part_Text:
		part.Part = &pb03.Part_Text{Text: content.Text}
	case *a2apb.Part_Data:
		part.Part = &pb03.Part_Data{Data: &pb03.DataPart{Data: content.Data.GetStructValue()}}
	case *a2apb.Part_Raw:
		file.File = &pb03.FilePart_FileWithBytes{FileWithBytes: content.Raw}
	case *a2apb.Part_Url:
		file.File = &pb03.FilePart_FileWithUri{FileWithUri: content.Url}
	}
	return part
}

func (c *fromProto) eventV03(response *pb03.StreamResponse) task.Event {
	var lifted a2apb.StreamResponse
	switch payload := response.Payload.(type) {
	case *pb03.StreamResponse_Task:
		t := payload.Task
		lifted.Payload = &a2apb.StreamResponse_Task{Task: &a2apb.Task{
			Id: t.GetId(), ContextId: t.GetContextId(), Status: statusFromV03(t.GetStatus()), Metadata: t.GetMetadata(),
			Artifacts: convertAll(t.GetArtifacts(), artifactFromV03), History: convertAll(t.GetHistory(), messageFromV03),
		}}
	case *pb03.StreamResponse_Msg:
		lifted.Payload = &a2apb.StreamResponse_Message{Message: messageFromV03(payload.Msg)}
	case *pb03.StreamResponse_StatusUpdate:
		u := payload.StatusUpdate
		lifted.Payload = &a2apb.StreamResponse_StatusUpdate{StatusUpdate: &a2apb.TaskStatusUpdateEvent{
			TaskId: u.GetTaskId(), ContextId: u.GetContextId(), Status: statusFromV03(u.GetStatus()), Metadata: u.GetMetadata(),
		}}
	case *pb03.StreamResponse_ArtifactUpdate:
		u := payload.ArtifactUpdate
		lifted.Payload = &a2apb.StreamResponse_ArtifactUpdate{ArtifactUpdate: &a2apb.TaskArtifactUpdateEvent{
			TaskId: u.GetTaskId(), ContextId: u.GetContextId(), Artifact: artifactFromV03(u.GetArtifact()),
			Append: u.GetAppend(), LastChunk: u.GetLastChunk(), Metadata: u.GetMetadata(),
		}}
	default:
		return task.Event{}
	}
	event := c.event(&lifted)
	eachPart(&event, mendProtoPartV03)
	return event
}

func statusFromV03(s *pb03.TaskStatus) *a2apb.TaskStatus {
	return &a2apb.TaskStatus{State: a2apb.TaskState(s.GetState()), Message: messageFromV03(s.GetUpdate()), Timestamp: s.GetTimestamp()}
}

func artifactFromV03(a *pb03.Artifact) *a2apb.Artifact {
	return &a2apb.Artifact{
		ArtifactId: a.GetArtifactId(), Name: a.GetName(), Description: a.GetDescription(),
		Parts: convertAll(a.GetParts(), partFromV03), Metadata: a.GetMetadata(), Extensions: a.GetExtensions(),
	}
}

func messageFromV03(m *pb03.Message) *a2apb.Message {
	if m == nil {
		return nil
	}
	return &a2apb.Message{
		MessageId: m.MessageId, ContextId: m.ContextId, TaskId: m.TaskId,
		Role: a2apb.Role(m.Role), Parts: convertAll(m.Parts, partFromV03), Metadata: m.Metadata,
		Extensions: m.Extensions, ReferenceTaskIds: m.ReferenceTaskIds,
	}
}

func partFromV03(p *pb03.Part) *a2apb.Part {
	file := p.GetFile()
	part := &a2apb.Part{Metadata: p.Metadata, MediaType: file.GetMimeType(), Filename: file.GetName()}
	switch {
	case p.GetData() != nil:
		part.Content = &a2apb.Part_Data{Data: structpb.NewStructValue(&structpb.Struct{Fields: p.GetData().GetData().GetFields()})}
	case file.GetFileWithUri() != "":
		part.Content = &a2apb.Part_Url{Url: file.GetFileWithUri()}
	case file != nil:
		part.Content = &a2apb.Part_Raw{Raw: file.GetFileWithBytes()}
	default:
		part.Content = &a2apb.Part_Text{Text: p.GetText()}
	}
	return part
}
