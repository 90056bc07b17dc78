package mapping

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/task"
)

// InputResponses reads the answer to a status that [InputStatus] made, and
// returns the keyed MCP results that it gives; nil if none. Unless that settles
// every request, again is the status to go back to: it asks those still open,
// and says what was wrong.
func InputResponses(pending task.Status, answer *task.Message) (responses jsontext.Value, again *task.Status) {
	in := pendingInquiry(pending)
	keyed, feedback := in.read(answer)
	given := membersOf(keyed)
	var settled rawjson.Builder
	var open []inputRequest
	for _, request := range in.requests {
		if given[request.key].Kind() == '{' {
			settled.Add(request.key, given[request.key])
		} else {
			open = append(open, request)
		}
	}
	if responses = settled.Finish(); open == nil {
		return responses, nil
	}
	if in.requests = open; responses != nil && in.tag.id != "" {
		in.tag.id = task.NewID() // It is another question now, with another schema.
	}
	status := in.status(feedback...)
	return responses, &status
}

// read returns the keyed responses in an answer, or why it has none.
func (in inquiry) read(answer *task.Message) (responses jsontext.Value, feedback []task.Part) {
	if carried := task.Ext(answer.Metadata, "inputResponses"); carried != nil {
		return carried, nil
	}
	forms, text := in.inMode(formMode), strings.TrimSpace(answer.Text())
	data, given, unambiguous := dataIn(answer)
	if data == nil {
		data = objectIn(text)
	}
	action := actionIn(forms, data, text)
	switch {
	case !unambiguous:
		return nil, explain("Send the answer as one data part.")
	case given.id != "" && given.id != in.tag.id && in.tag.id != "":
		return nil, explain("That answer is for another question. This one has the id %q.", in.tag.id)
	case action == decline || action == cancel:
		return respondToAll(append(forms, in.inMode(urlMode)...), action), nil
	case len(forms) == 0:
		return respondToAll(in.inMode(urlMode), accept), nil
	case in.tag.answerFrom != "" && given.answeredBy != byPerson:
		return nil, explain(`A person has to answer this. Send their answer as a %s part whose answered_by is "person".`, answerRole)
	case action == accept:
		if data = rawjson.Get(data, "content"); data == nil {
			data = emptyObject()
		}
	case data == nil:
		if data = contentFromText(forms[0].schema(), text); data == nil {
			return nil, explain(`Answer with JSON that fits the schema, or say "decline" or "cancel".`)
		}
		forms = forms[:1] // Plain text takes the forms in order.
	}
	return in.readForms(forms, data)
}

func (in inquiry) readForms(forms []inputRequest, data jsontext.Value) (responses jsontext.Value, feedback []task.Part) {
	// A schema that cannot be applied gives no problems: its server will judge.
	problems, _ := schema.New(combinedSchema(forms), schema.Limits{}).Check(data)
	if problems == nil && data.Kind() != '{' {
		problems = []schema.Problem{{Keyword: "/type", Message: "the answer must be an object"}}
	}
	if problems != nil {
		var errorsTag tag
		if in.tag.role != "" {
			errorsTag.role = errorsRole
		}
		return nil, append(explain("That answer does not fit: %s", problemsText(problems)), errorsTag.on(basicOutput(problems), jsonMediaType))
	}
	if len(forms) == 1 {
		data = rawjson.Set(nil, forms[0].key, data)
	}
	var accepted rawjson.Builder
	for key, content := range rawjson.Members(data) {
		accepted.Add(key, rawjson.Set(response(accept), "content", content))
	}
	return accepted.Finish(), nil
}

func explain(format string, args ...any) []task.Part {
	return []task.Part{task.TextPart(fmt.Sprintf(format, args...))}
}

func response(action string) jsontext.Value { return rawjson.Set(nil, "action", rawjson.Quote(action)) }

func respondToAll(requests []inputRequest, action string) jsontext.Value {
	var responses rawjson.Builder
	for _, request := range requests {
		responses.Add(request.key, response(action))
	}
	return responses.Finish()
}

// dataIn returns an answer's tagged part, or else its only data part, if it
// has either. With several to choose from, the answer is ambiguous.
func dataIn(answer *task.Message) (data jsontext.Value, given tag, unambiguous bool) {
	parts := slices.DeleteFunc(slices.Clone(answer.Parts), func(part task.Part) bool { return part.Data == nil })
	untagged := func(part task.Part) bool { return tagOf(&part).role != answerRole }
	if tagged := slices.DeleteFunc(slices.Clone(parts), untagged); len(tagged) > 0 {
		return tagged[0].Data, tagOf(&tagged[0]), len(tagged) == 1
	}
	if len(parts) > 0 {
		data = parts[0].Data
	}
	return data, tag{}, len(parts) <= 1
}

// actionIn returns the action that an answer names, in data shaped like MCP's
// own response or in a word; "" if it names none, or the form takes it as a value.
func actionIn(forms []inputRequest, data jsontext.Value, text string) string {
	var first jsontext.Value
	if len(forms) > 0 {
		first = forms[0].schema()
	}
	if data != nil {
		if rawjson.Get(first, "properties", "action") != nil {
			return ""
		}
		return rawjson.GetString(data, "action")
	}
	_, field := soleField(first)
	if choicesOf(field).named(text) != nil {
		return ""
	}
	if word := plainWord(text); word == decline || word == cancel {
		return word
	}
	kind := rawjson.GetString(field, "type")
	if yes, ok := yesOrNo(text); ok && !yes && kind != "boolean" && kind != "string" {
		return decline
	}
	return ""
}
