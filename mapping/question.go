package mapping

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"net/url"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/task"
)

// A Question is an interrupted task, as it is put to an MCP host.
type Question struct {
	// Requests are keyed input requests; nil if no elicitation can ask this.
	Requests jsontext.Value
	// Text is the question for a model to read.
	Text string
	// Carried says that Requests are an MCP server's own.
	Carried bool
	// PersonOnly says that a model may not answer.
	PersonOnly bool

	form   formKind
	schema jsontext.Value
	tag    tag
}

// A formKind says how an agent's question was made into an elicitation.
type formKind int

const (
	messageForm formKind = iota // one string field, for plain words
	ownForm                     // the agent's schema
	jsonForm                    // one string field, for JSON that fits the agent's schema
	linkForm                    // no form, but a URL to open
)

const (
	questionKey  = "answer"
	messageField = "message"
	jsonField    = "json"
)

// QuestionOf reads an interrupted status. The same status gives the same question.
func QuestionOf(status task.Status) *Question {
	q := &Question{}
	asked := cmp.Or(status.Message, &task.Message{})
	schemaPart := schemaPartIn(asked)
	if schemaPart != nil {
		q.schema, q.tag = schemaPart.Data, tagOf(schemaPart)
		q.PersonOnly = q.tag.answerFrom != "" // An unknown value forbids a model's answer too.
	}
	words := wordsOf(asked, schemaPart)
	if q.tag.askedBy != "" {
		words = fmt.Sprintf("The agent says that it passes this on from %q.\n%s", q.tag.askedBy, words)
	}
	switch carried := pendingInquiry(status); {
	case len(carried.requests) > 0 && (status.State != task.AuthRequired || len(carried.inMode(formMode)) == 0):
		q.Requests, q.Carried = task.Ext(asked.Metadata, "inputRequests"), true
	case status.State == task.AuthRequired: // Credentials must not pass through a form.
		words = cmp.Or(words, "The agent needs you to sign in or give it access.")
		if q.form = linkForm; linkIn(words) != "" {
			q.Requests = elicitation(questionKey, urlMode, words, "url", rawjson.Quote(linkIn(words)))
		}
	default:
		words = cmp.Or(words, "The agent needs more input.")
		q.Requests = elicitation(questionKey, formMode, words, "requestedSchema", q.chooseForm())
	}
	if q.Text = words; q.schema != nil && q.form != linkForm {
		q.Text += "\nThe answer is data that fits this JSON Schema: " + string(q.schema)
	}
	return q
}

// wordsOf returns all of a question but its schema as text.
func wordsOf(asked *task.Message, schemaPart *task.Part) string {
	var lines []string
	for i := range asked.Parts {
		switch part := &asked.Parts[i]; {
		case part == schemaPart:
		case part.Data != nil:
			lines = append(lines, string(part.Data))
		case part.URL != "":
			lines = append(lines, part.URL)
		case part.Raw != nil:
			lines = append(lines, fmt.Sprintf("(The agent attached the file %q, which cannot be shown here.)", part.Filename))
		case !part.Text.Empty():
			lines = append(lines, part.Text.String())
		}
	}
	return strings.Join(lines, "\n")
}

// linkIn returns the first web address in text, or "".
func linkIn(text string) string {
	text = strings.NewReplacer(`\/`, "/", `\u0026`, "&").Replace(text) // It may be inside JSON.
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c <= ' ' || strings.ContainsRune("\"'`<>()", c) }) {
		word = strings.TrimRight(word, ".,;:!")
		if link, err := url.Parse(word); err == nil && link.Host != "" && (link.Scheme == "https" || link.Scheme == "http") {
			return word
		}
	}
	return ""
}

func (q *Question) chooseForm() jsontext.Value {
	if q.schema == nil {
		return stringForm(messageField, "Your answer", "")
	}
	if flat := flatForm(q.schema); flat != nil {
		q.form = ownForm
		return flat
	}
	q.form = jsonForm
	return stringForm(jsonField, "Your answer, as JSON", fmt.Sprintf("For example %s. It has to fit this JSON Schema: %s", schema.Example(q.schema), q.schema))
}

// An Outcome is what a host did with a question.
type Outcome int

// The outcomes.
const (
	Answered   Outcome = iota // there is a message to send
	Declined                  // the task is to be cancelled
	Dismissed                 // nobody chose; the question is still open
	Unanswered                // no response was for this question
)

// Answer reads a host's keyed responses. Responses to a server's own requests
// all go to that server, a decline or a cancel too, and may be only some.
func (q *Question) Answer(responses jsontext.Value) (*task.Message, Outcome, error) {
	if q.Carried {
		return q.carry(responses)
	}
	given := rawjson.Get(responses, questionKey)
	if given == nil {
		return nil, Unanswered, nil
	}
	switch rawjson.GetString(given, "action") {
	case decline:
		return nil, Declined, nil
	case cancel:
		return nil, Dismissed, nil
	case accept:
		message, err := q.accepted(rawjson.Get(given, "content"))
		if err != nil {
			return nil, Unanswered, err
		}
		return message, Answered, nil
	}
	return nil, Unanswered, wrongCall("action", `the response's "action" must be accept, decline or cancel`)
}

func (q *Question) carry(responses jsontext.Value) (*task.Message, Outcome, error) {
	var settled rawjson.Builder
	byKey := membersOf(responses)
	for _, request := range readRequests(q.Requests) {
		given := byKey[request.key]
		if given != nil && given.Kind() != '{' {
			return nil, Unanswered, wrongCall("inputResponses", "the response to %q must be an object", request.key)
		}
		settled.Add(request.key, given)
	}
	asked := settled.Finish()
	if asked == nil {
		return nil, Unanswered, nil
	}
	message := task.NewMessage(task.RoleUser, task.TextPart("The answers are in this message's metadata."))
	message.Metadata, message.Extensions = task.WithExt(nil, "inputResponses", asked), []string{agentcard.MCPExtension}
	return message, Answered, nil
}

func (q *Question) accepted(content jsontext.Value) (*task.Message, error) {
	switch q.form {
	case linkForm:
		return q.message(rawjson.Quote("I have opened the link. Please go on."), nil, byPerson), nil
	case ownForm:
		if content.Kind() != '{' {
			content = emptyObject()
		}
		return q.message(nil, content, byPerson), nil
	case jsonForm:
		data := jsontext.Value(strings.TrimSpace(rawjson.GetString(content, jsonField)))
		if err := rawjson.Check(data, 0); err != nil {
			if schema.OutlineOf(q.schema).Type() != "string" {
				return nil, wrongCall(jsonField, "the answer's field %q is %v", jsonField, err)
			}
			data = jsontext.Value(rawjson.Quote(string(data)))
		}
		return q.message(nil, data, byPerson), nil
	}
	text := rawjson.Get(content, messageField)
	if text.Kind() != '"' {
		return nil, wrongCall(messageField, "the answer needs the string %q", messageField)
	}
	return q.message(task.Text(text), nil, byPerson), nil
}

// Reply returns a model's answer, which may lack either its words or its data.
func (q *Question) Reply(message task.Text, data jsontext.Value) (*task.Message, error) {
	if blank(data) && (!message.Empty() || q.schema == nil) {
		data = nil
	}
	switch {
	case q.PersonOnly:
		return nil, task.Errorf(task.Forbidden, "only a person may answer this question, through a host that shows it to them; it stays open until then, or until it is cancelled")
	case message.Empty() && data == nil:
		return nil, wrongCall(messageField, `an answer needs "message" or "data"`)
	case q.schema != nil && data != nil:
		data = schema.New(q.schema, schema.Limits{}).Coerce(data)
	default:
		data = schema.Unquoted(data)
	}
	return q.message(message, data, byAgent), nil
}

func (q *Question) message(text task.Text, data jsontext.Value, answeredBy string) *task.Message {
	message := task.NewMessage(task.RoleUser)
	if !text.Empty() || data == nil {
		message.Parts = append(message.Parts, task.Part{Text: text})
	}
	if data == nil {
		return message
	}
	var answer tag
	if q.tag.role == schemaRole {
		answer = tag{role: answerRole, id: q.tag.id, answeredBy: answeredBy}
		message.Extensions = []string{agentcard.StructuredInputExtension}
	}
	message.Parts = append(message.Parts, answer.on(data, jsonMediaType))
	return message
}
