package mapping

import (
	"encoding/json/jsontext"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/task"
)

// The words of A2A's structured-input extension.
const (
	schemaMediaType = "application/schema+json"

	schemaRole = "input_schema"
	answerRole = "structured_input"
	errorsRole = "validation_error"

	byPerson = "person"
	byAgent  = "agent"
)

// A tag is a part's metadata under that extension. The zero tag is none.
type tag struct{ role, id, answerFrom, answeredBy, askedBy string }

func tagOf(part *task.Part) tag {
	object := rawjson.Get(part.Metadata, agentcard.StructuredInputExtension)
	member := func(name string) string { return rawjson.GetString(object, name) }
	return tag{member("type"), member("id"), member("answer_from"), member("answered_by"), member("asked_by")}
}

// on returns a data part that bears the tag.
func (t tag) on(data jsontext.Value, mediaType string) task.Part {
	part := task.Part{Data: data, MediaType: mediaType}
	if t.role == "" {
		return part
	}
	var w rawjson.Writer
	w.BeginObject()
	w.Key("type").Str(t.role)
	w.OptStr("id", t.id)
	w.OptStr("answer_from", t.answerFrom)
	w.OptStr("answered_by", t.answeredBy)
	w.EndObject()
	part.Metadata = rawjson.Set(nil, agentcard.StructuredInputExtension, w.Bytes)
	return part
}

// schemaPartIn returns the part that holds a question's schema, or nil.
func schemaPartIn(question *task.Message) (found *task.Part) {
	if question == nil {
		return nil
	}
	for i := range question.Parts {
		switch part := &question.Parts[i]; {
		case part.Data == nil:
		case tagOf(part).role == schemaRole:
			return part
		case essence(part.MediaType) == schemaMediaType:
			found = part
		}
	}
	return found
}

// basicOutput returns problems in JSON Schema's Basic output format.
func basicOutput(problems []schema.Problem) jsontext.Value {
	var w rawjson.Writer
	w.BeginObject()
	w.Key("valid").Bool(false)
	w.Key("errors").BeginArray()
	for _, problem := range problems {
		w.BeginObject()
		w.Key("keywordLocation").Str(problem.Keyword)
		w.Key("instanceLocation").Str(problem.Pointer)
		w.Key("error").Str(problem.String())
		w.EndObject()
	}
	w.EndArray()
	w.EndObject()
	return w.Bytes
}
