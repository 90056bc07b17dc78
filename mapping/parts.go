package mapping

import (
	"encoding/json/jsontext"
	"path"
	"strings"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

const (
	// resultArtifactID marks an artifact as a whole MCP result, a part for each block.
	resultArtifactID = "mcp-result"
	// noBlock marks the part that fills an artifact which would have none.
	noBlock = "false"
	// protocolMetaPrefix starts the _meta keys that belong to one connection.
	protocolMetaPrefix = "io.modelcontextprotocol/"
)

func statusNow(state task.State, message *task.Message) task.Status {
	return task.Status{State: state, Message: message, Timestamp: time.Now()}
}

// ResultTask returns the finished task for the result of tools/call: completed,
// or failed if the result is an error. Skill may be nil.
func ResultTask(skill *agentcard.Skill, result jsontext.Value) (*task.Task, error) {
	var (
		parts            []task.Part
		structured, rest jsontext.Value
		failed           bool
	)
	r := rawjson.NewReader(result)
	if r.Kind() != '{' {
		r.Fail("must be an object")
	}
	var others rawjson.Builder
	for name := range r.Object() {
		switch kind := r.Kind(); {
		case name == "resultType":
		case name == "content":
			for range r.Array() {
				parts = append(parts, readPart(r))
			}
		case name == "structuredContent" && kind != 'n':
			structured = r.Raw()
		case name == "isError" && kind == 't':
			failed = true
		case name == "_meta":
			others.Add(name, ownMeta(r.Raw()))
		default:
			others.Add(name, r.Raw())
		}
	}
	if err := r.Err(); err != nil {
		return nil, task.Errorf(task.InvalidAgentResponse, "the tool's result cannot be read: %v", err)
	}
	if kept := others.Finish(); kept != nil {
		rest = task.WithExt(nil, "result", kept)
	}

	status := statusNow(task.Completed, nil)
	if failed {
		status = statusNow(task.Failed, reasonIn(parts))
	}
	if structured != nil {
		data := task.Part{Data: structured, MediaType: jsonMediaType}
		if skill != nil && skill.Output != nil && !failed {
			data.MediaType = skill.Output.MediaType
		}
		parts = append(parts, data)
	}
	if parts == nil {
		parts = []task.Part{withBlock(task.TextPart(""), jsontext.Value(noBlock))}
	}
	return &task.Task{Status: status, Artifacts: []task.Artifact{{ID: resultArtifactID, Parts: parts, Metadata: rest}}}, nil
}

// ownMeta returns a server's _meta without the keys that each hop writes for
// itself; nil if that leaves none of them.
func ownMeta(meta jsontext.Value) jsontext.Value {
	var own rawjson.Builder
	for name, value := range rawjson.Members(meta) {
		if !strings.HasPrefix(name, protocolMetaPrefix) && name != taskMetaKey {
			own.Add(name, value)
		}
	}
	return own.Finish()
}

func reasonIn(parts []task.Part) *task.Message {
	reason := task.NewMessage(task.RoleAgent)
	for i := range parts {
		if !parts[i].Text.Empty() {
			reason.Parts = append(reason.Parts, task.Part{Text: parts[i].Text})
		}
	}
	if reason.Parts == nil {
		reason.Parts = []task.Part{task.TextPart("The tool failed, and gave no reason.")}
	}
	return reason
}

// readPart reads a content block as a part. Unless the part says it all, its
// metadata keeps the block without the payload.
func readPart(r *rawjson.Reader) task.Part {
	var (
		kind, mediaType, uri, name string
		text, data                 task.Text
		resource                   jsontext.Value
		count                      int
	)
	if r.Kind() != '{' {
		return withBlock(task.Part{Data: r.Raw(), MediaType: jsonMediaType}, emptyObject())
	}
	start := *r
	for member := range r.Object() {
		count++
		if member == "resource" {
			resource = r.Raw()
		} else if r.Kind() == '"' {
			switch member {
			case "type":
				kind = r.Str()
			case "text":
				text = r.Text()
			case "data":
				data = r.Text()
			case "mimeType":
				mediaType = r.Str()
			case "uri":
				uri = r.Str()
			case "name":
				name = r.Str()
			}
		}
	}
	switch {
	case kind == textBlock && text != nil && count == 2:
		return task.Part{Text: text}
	case kind == textBlock && text != nil:
		return withBlock(task.Part{Text: text}, rawjson.Without(start.Raw(), "text"))
	case (kind == imageBlock || kind == audioBlock) && data != nil:
		part := task.Part{Raw: data, MediaType: mediaType}
		if count == 3 && blockKindFor(mediaType) == kind {
			return part
		}
		return withBlock(part, rawjson.Without(start.Raw(), "data"))
	case kind == linkBlock && uri != "":
		return withBlock(task.Part{URL: uri, Filename: name, MediaType: mediaType}, start.Raw())
	case kind == resourceBlock:
		if part, member := resourcePart(resource); member != "" {
			return withBlock(part, rawjson.Set(start.Raw(), "resource", rawjson.Set(resource, member, nil)))
		}
	}
	return withBlock(task.Part{Data: start.Raw(), MediaType: jsonMediaType}, emptyObject())
}

// resourcePart returns a resource's contents as a part, and the member that held them.
func resourcePart(resource jsontext.Value) (part task.Part, member string) {
	part.MediaType = rawjson.GetString(resource, "mimeType")
	if uri := rawjson.GetString(resource, "uri"); uri != "" {
		part.Filename = path.Base(uri)
	}
	if text := rawjson.Get(resource, "text"); text.Kind() == '"' {
		part.Text, member = task.Text(text), "text"
	} else if blob := rawjson.Get(resource, "blob"); blob.Kind() == '"' {
		part.Raw, member = task.Text(blob), "blob"
	}
	return part, member
}

func withBlock(part task.Part, block jsontext.Value) task.Part {
	part.Metadata = task.WithExt(nil, "block", block)
	return part
}
