package mapping

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/task"
)

// A Resolution is a skill with its arguments, or else the question to ask.
type Resolution struct {
	Skill     *agentcard.Skill
	Arguments jsontext.Value // points into the message where it can
	Ask       *task.Message
}

// Resolve finds the tool that a message calls. The first of these chooses it:
// metadata.skillId; a part with the skill's media type; a data part
// {"tool", "arguments"}; the same JSON in a text part; the card having one tool.
// It never guesses: if none of them does, or the arguments are missing, it asks.
func Resolve(card *agentcard.Card, message *task.Message, requestMetadata jsontext.Value) (Resolution, error) {
	return ResolveNext(card, &task.Task{}, message, requestMetadata)
}

// ResolveNext is [Resolve] for the next message of a task that waits at its
// question. A tool's bare name now chooses it too, and what the caller said
// before can supply the arguments.
func ResolveNext(card *agentcard.Card, waiting *task.Task, message *task.Message, requestMetadata jsontext.Value) (Resolution, error) {
	m := menuOf(card)
	named, err := m.named(message, requestMetadata)
	if err != nil {
		return Resolution{}, err
	}
	if question := waiting.Status.Message; question != nil {
		if bare := m.byID[strings.Trim(message.Text(), " \t\r\n`\"'.")]; bare != nil && (named.entry == nil || named.entry == bare) {
			named = choice{entry: bare, nameOnly: true}
		} else if named.entry == nil {
			named.entry = m.byID[SkillID(question, nil)]
		}
	}
	if named.entry == nil {
		if named.entry = m.onlyTool; named.entry == nil {
			return Resolution{Ask: task.NewMessage(task.RoleAgent, task.TextPart(m.choices()))}, nil
		}
	}

	arguments := named.arguments
	if arguments == nil && !named.nameOnly {
		if arguments, err = named.entry.argumentsIn(message); err != nil {
			return Resolution{}, err
		}
	}
	if arguments == nil {
		arguments = named.entry.argumentsBefore(waiting.History, message)
	}
	if arguments == nil && named.nameOnly && (waiting.Status.Message == nil || len(named.entry.form().required) == 0) {
		arguments = emptyObject()
	}
	switch arguments = schema.Unquoted(arguments); {
	case arguments == nil:
		return Resolution{Ask: named.entry.askForArguments()}, nil
	case arguments.Kind() != '{':
		return Resolution{}, wrongCall("arguments", "the arguments of %q must be a JSON object", named.entry.skill.ID)
	}
	return Resolution{Skill: named.entry.skill, Arguments: arguments}, nil
}

// A choice is the skill that a message names, if any.
type choice struct {
	entry     *menuEntry
	arguments jsontext.Value // if they came with the name
	nameOnly  bool           // the message holds no arguments
}

func (m *menu) named(message *task.Message, requestMetadata jsontext.Value) (choice, error) {
	if id := SkillID(message, requestMetadata); id != "" {
		entry, err := m.lookUp(id)
		return choice{entry: entry}, err
	}
	for _, find := range [...]func(*menu, *task.Part) (choice, error){(*menu).typedPart, (*menu).dataCall, (*menu).textCall} {
		var found choice
		for i := range message.Parts {
			next, err := find(m, &message.Parts[i])
			switch {
			case err != nil:
				return choice{}, err
			case next.entry != nil && found.entry != nil:
				return choice{}, wrongCall("parts", "the message holds more than one tool call; send each in a message of its own")
			case next.entry != nil:
				found = next
			}
		}
		if found.entry != nil {
			return found, nil
		}
	}
	return choice{}, nil
}

func (m *menu) typedPart(part *task.Part) (choice, error) {
	mediaType := essence(part.MediaType)
	entry := m.byMediaType[mediaType]
	if entry == nil && strings.HasPrefix(mediaType, mediaTypePrefix) && strings.HasSuffix(mediaType, ".input.v1+json") {
		return choice{}, task.Errorf(task.UnknownSkill, "no tool takes %.200q; see the skills on the agent card", part.MediaType)
	}
	return choice{entry: entry, arguments: part.Data}, nil
}

func (m *menu) dataCall(part *task.Part) (choice, error) { return m.call(part.Data) }

func (m *menu) textCall(part *task.Part) (choice, error) {
	if !bytes.Contains(part.Text, []byte(`tool\`)) { // The closing quote is escaped.
		return choice{}, nil
	}
	text := part.Text.String()
	object := objectIn(text)
	if object == nil && strings.HasPrefix(unfenced(text), "{") && strings.Contains(text, `"arguments"`) {
		return choice{}, wrongCall("parts", "the text looks like a tool call, but is %v", rawjson.Check([]byte(unfenced(text)), 0))
	}
	return m.call(object)
}

// call reads {"tool": …, "arguments": …}.
func (m *menu) call(object jsontext.Value) (choice, error) {
	c := readCall(object)
	if c.tool == "" || c.arguments == nil && m.onlyTool != nil && m.onlyTool.form().hasToolProperty {
		return choice{}, nil
	}
	entry, err := m.lookUp(c.tool)
	switch {
	case err != nil:
		return choice{}, err
	case c.repeated != "":
		return choice{}, wrongCall(c.repeated, "the call has %q more than once", c.repeated)
	case c.arguments == nil && c.other != "":
		return choice{}, wrongCall(c.other, `the call has %.100q beside "tool", and no "arguments"; a tool's arguments go in an object of that name`, c.other)
	}
	return choice{entry: entry, arguments: c.arguments, nameOnly: c.arguments == nil}, nil
}

type writtenCall struct {
	tool            string
	arguments       jsontext.Value
	other, repeated string // names of members
}

func readCall(object jsontext.Value) (c writtenCall) {
	if object.Kind() != '{' {
		return c
	}
	r := rawjson.NewReader(object)
	for name := range r.Object() {
		switch {
		case name == "tool" && c.tool != "", name == "arguments" && c.arguments != nil:
			c.repeated = name
		case name == "tool":
			c.tool = r.Str()
		case name == "arguments":
			c.arguments = r.Optional()
		default:
			c.other = name
		}
	}
	return c
}

// argumentsIn finds the arguments in a message for a tool that is already
// chosen, so nothing in them can name another. It returns nil if there are none.
func (e *menuEntry) argumentsIn(message *task.Message) (jsontext.Value, error) {
	var (
		data  jsontext.Value
		count int
		texts []task.Text
		files bool
	)
	for i := range message.Parts {
		switch part := &message.Parts[i]; {
		case part.Data != nil && e.skill.Input != nil && essence(part.MediaType) == essence(e.skill.Input.MediaType):
			return part.Data, nil
		case part.Data != nil:
			data, count = part.Data, count+1
		case part.Text == nil:
			files = true
		case !part.Text.Empty():
			texts = append(texts, task.Text(`"\n"`), part.Text)
		}
	}
	form := e.form()
	switch {
	case count > 1:
		return nil, wrongCall("parts", "the message has %d data parts; send the arguments of %q as one", count, e.skill.ID)
	case count == 1:
		return e.unwrapped(data), nil
	case files:
		return nil, nil
	case texts == nil && len(form.required) == 0:
		return emptyObject(), nil
	case texts == nil:
		return nil, nil
	}
	text := rawjson.Join(texts[1:]...)
	// The text is still escaped, so this skips spaces and the letters of \n, \t and \r.
	if start := bytes.TrimLeft(text[1:], ` \ntr`); start[0] == '{' || start[0] == '`' {
		if object := e.unwrapped(objectIn(text.String())); object != nil && (form.textMember == "" || rawjson.Get(object, form.textMember) != nil) {
			return object, nil
		}
	}
	switch {
	case form.textMember != "":
		return rawjson.Set(nil, form.textMember, text), nil
	case form.ignoresText:
		return emptyObject(), nil
	}
	return nil, nil
}

// unwrapped returns the arguments of a whole call of this very tool, as a
// client sends it that copies the example and names the skill as well.
func (e *menuEntry) unwrapped(data jsontext.Value) jsontext.Value {
	if c := readCall(data); c.tool == e.skill.ID && c.arguments != nil && c.other == "" && c.repeated == "" && !e.form().hasToolProperty {
		return c.arguments
	}
	return data
}

// argumentsBefore finds the arguments in the message that began a task, or returns nil.
func (e *menuEntry) argumentsBefore(history []*task.Message, current *task.Message) jsontext.Value {
	first := slices.IndexFunc(history, func(m *task.Message) bool { return m.Role == task.RoleUser && m != current })
	if first < 0 {
		return nil
	}
	arguments, _ := e.argumentsIn(history[first]) // What was unclear then is asked for now.
	return arguments
}

// objectIn returns the JSON object that is the whole of text, or of its one
// fenced block; nil if there is none.
func objectIn(text string) jsontext.Value {
	if object := jsontext.Value(unfenced(text)); object.Kind() == '{' && rawjson.Check(object, 0) == nil {
		return object
	}
	return nil
}

func unfenced(text string) string {
	const fence = "```"
	text = strings.TrimSpace(text)
	start, end := strings.Index(text, fence), strings.LastIndex(text, fence)
	if strings.HasPrefix(text, "{") || end < start+len(fence) {
		return text
	}
	language := func(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
	return strings.TrimSpace(strings.TrimLeftFunc(text[start+len(fence):end], language))
}

func wrongCall(field, format string, args ...any) *task.Error {
	return &task.Error{Code: task.InvalidParams, Field: field, Message: fmt.Sprintf(format, args...)}
}
