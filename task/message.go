package task

import (
	"encoding/json/jsontext"
	"strings"
	"uuid"

	"mcp-a2a-bridge/internal/rawjson"
)

// Text is a JSON string as it was written. Its String method decodes it.
type Text = rawjson.Text

// Role says who sent a message.
type Role string

// The roles.
const (
	RoleUser  Role = "user"
	RoleAgent Role = "agent"
)

// A Message is one turn of a conversation.
type Message struct {
	ID, ContextID, TaskID string
	Role                  Role
	Parts                 []Part
	Metadata              jsontext.Value
	Extensions            []string
	ReferenceTaskIDs      []string
}

// A Part holds exactly one of Text, Raw, URL and Data.
type Part struct {
	Text Text
	Raw  Text // a file's bytes, in base64
	URL  string
	Data jsontext.Value

	Filename, MediaType string
	Metadata            jsontext.Value
}

// NewID returns an id that cannot be guessed.
func NewID() string { return uuid.New().String() }

// NewMessage returns a message with a new id.
func NewMessage(role Role, parts ...Part) *Message {
	return &Message{ID: NewID(), Role: role, Parts: parts}
}

// TextPart returns a part that holds text.
func TextPart(text string) Part { return Part{Text: rawjson.Quote(text)} }

// Text returns m's text parts, a line each; "" for a nil m.
func (m *Message) Text() string {
	if m == nil {
		return ""
	}
	var lines []string
	for i := range m.Parts {
		if !m.Parts[i].Text.Empty() {
			lines = append(lines, m.Parts[i].Text.String())
		}
	}
	return strings.Join(lines, "\n")
}

// Size estimates the bytes of m.
func (m *Message) Size() int { return sizeOf(m.Parts) + len(m.Metadata) }

func sizeOf(parts []Part) int {
	size := 0
	for i := range parts {
		p := &parts[i]
		size += len(p.Text) + len(p.Raw) + len(p.URL) + len(p.Data) + len(p.Metadata)
	}
	return size
}
