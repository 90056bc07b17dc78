package mapping

import (
	"encoding/base64"
	"encoding/json/jsontext"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/task"
)

// skillIDKey is the member of a message's metadata that names a skill.
const skillIDKey = "skillId"

// Message returns the message for a call of the tool.
func (t *Tool) Message(arguments jsontext.Value) (*task.Message, error) {
	if kind := arguments.Kind(); kind == 0 || kind == 'n' {
		arguments = emptyObject()
	}
	if !t.Mirror {
		arguments = schema.Unquoted(arguments)
	}
	message := task.NewMessage(task.RoleUser)
	message.Metadata = rawjson.Set(nil, skillIDKey, rawjson.Quote(t.SkillID))
	var problem error
	switch {
	case arguments.Kind() != '{':
		problem = &rawjson.FieldError{Field: "arguments", Problem: "must be an object"}
	case t.typed:
		problem = t.fillTyped(message, arguments)
	default:
		problem = t.fillPlain(message, arguments)
	}
	if problem != nil {
		failure := task.AsError(problem)
		failure.Message = "wrong arguments for " + t.Name + ": " + failure.Message
		return nil, failure
	}
	return message, nil
}

// OutputModes returns the media types to ask the agent for; nil for any.
func (t *Tool) OutputModes() []string {
	if t.outputMode == "" {
		return nil
	}
	return []string{t.outputMode, textMediaType}
}

func (t *Tool) fillTyped(message *task.Message, data jsontext.Value) error {
	if t.wrapped {
		if data = rawjson.Get(data, wrapperMember); data == nil {
			return &rawjson.FieldError{Field: wrapperMember, Problem: "is required"}
		}
	}
	if !t.Mirror {
		data = t.input.Coerce(data)
	}
	message.Parts = []task.Part{{Data: data, MediaType: t.inputMode}}
	message.Extensions = []string{agentcard.SchemasExtension}
	return nil
}

func (t *Tool) fillPlain(message *task.Message, arguments jsontext.Value) error {
	var (
		text        task.Text
		data, files jsontext.Value
	)
	r := rawjson.NewReader(arguments)
	for name := range r.Object() {
		switch name {
		case "message":
			text = r.Text()
		case "data":
			data = r.Optional()
		case "files":
			files = r.Optional()
		case "context_id":
			message.ContextID = r.Str()
		}
	}
	if err := r.Err(); err != nil {
		return err
	}
	if text == nil {
		return &rawjson.FieldError{Field: "message", Problem: "is required: say what the agent should do"}
	}
	message.Parts = []task.Part{{Text: text}}
	if t.input != nil && data != nil {
		data = t.input.Coerce(data)
	} else {
		data = schema.Unquoted(data)
	}
	if !blank(data) {
		if t.input == nil && data.Kind() != '{' && data.Kind() != '[' {
			return &rawjson.FieldError{Field: "data", Problem: "must be an object"}
		}
		message.Parts = append(message.Parts, task.Part{Data: data, MediaType: jsonMediaType})
	}
	if !blank(files) {
		if err := attach(message, schema.Unquoted(files)); err != nil {
			return err
		}
	}
	if text.Empty() && len(message.Parts) > 1 {
		message.Parts = message.Parts[1:]
	}
	return nil
}

// blank reports whether a model only filled an optional argument with an empty
// value, which an agent that takes just text would refuse.
func blank(value jsontext.Value) bool {
	return value == nil || string(value) == "null" || string(value) == `""` || string(value) == "{}" || string(value) == "[]"
}

func attach(message *task.Message, files jsontext.Value) error {
	if files.Kind() != '[' {
		return &rawjson.FieldError{Field: "files", Problem: "must be an array"}
	}
	for file := range rawjson.Elements(files) {
		part, err := filePart(schema.Unquoted(file))
		if err != nil {
			return &rawjson.FieldError{Field: "files", Problem: "has an entry in which " + err.Error()}
		}
		message.Parts = append(message.Parts, part)
	}
	return nil
}

// filePart reads an entry of files. It also takes the names that MCP and A2A
// have for the same things, since models know those.
func filePart(file jsontext.Value) (part task.Part, err error) {
	r := rawjson.NewReader(file)
	for name := range r.Object() {
		switch name {
		case "name", "filename":
			part.Filename = r.Str()
		case "media_type", "mediaType", "mime_type", "mimeType":
			part.MediaType = r.Str()
		case "url", "uri":
			part.URL = r.Str()
		case "base64", "bytes", "raw", "data", "blob":
			if encoded := r.Text(); !encoded.Empty() {
				part.Raw = encoded
			}
		}
	}
	part = withPlainBytes(part)
	switch {
	case r.Err() != nil:
		return part, r.Err()
	case (part.Raw == nil) == (part.URL == ""):
		return part, &rawjson.FieldError{Field: "url", Problem: `or "base64" is required, and not both`}
	case part.Raw != nil:
		if _, err := base64.StdEncoding.AppendDecode(nil, part.Raw[1:len(part.Raw)-1]); err != nil {
			return part, &rawjson.FieldError{Field: "base64", Problem: "is not base64"}
		}
	}
	return part, nil
}

// SkillID returns the skill that a message's metadata names, or else the request's.
func SkillID(message *task.Message, requestMetadata jsontext.Value) string {
	if id := rawjson.GetString(message.Metadata, skillIDKey); id != "" {
		return id
	}
	return rawjson.GetString(requestMetadata, skillIDKey)
}

// WithSkillID returns a copy of message that names another skill, or none for "".
func WithSkillID(message *task.Message, id string) *task.Message {
	addressed := *message
	if id == "" {
		addressed.Metadata = rawjson.Without(message.Metadata, skillIDKey)
	} else {
		addressed.Metadata = rawjson.Set(message.Metadata, skillIDKey, rawjson.Quote(id))
	}
	return &addressed
}
