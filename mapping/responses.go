package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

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
	given, feedback := in.read(answer)
	var open []inputRequest
	for _, request := range in.requests {
		if response := rawjson.Get(given, request.key); response.Kind() == '{' {
			responses = rawjson.Set(responses, request.key, response)
		} else {
			open = append(open, request)
		}
	}
	if open == nil {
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
	data, given, clear := dataIn(answer)
	if data == nil {
		data = objectIn(text)
	}
	action := actionIn(forms, data, text)
	switch {
	case !clear:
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
	for key, content := range rawjson.Members(data) {
		responses = rawjson.Set(responses, key, rawjson.Set(response(accept), "content", content))
	}
	return responses, nil
}

func explain(format string, args ...any) []task.Part {
	return []task.Part{task.TextPart(fmt.Sprintf(format, args...))}
}

func response(action string) jsontext.Value { return rawjson.Set(nil, "action", rawjson.Quote(action)) }

func respondToAll(requests []inputRequest, action string) (responses jsontext.Value) {
	for _, request := range requests {
		responses = rawjson.Set(responses, request.key, response(action))
	}
	return responses
}

// dataIn returns an answer's tagged part, or else its only data part, if it
// has either. It is not clear if there are several to choose from.
func dataIn(answer *task.Message) (data jsontext.Value, given tag, clear bool) {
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
	if choiceNamed(field, text) != nil {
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

// soleField returns the field that plain text fills: a form's only one, or its only required one.
func soleField(form jsontext.Value) (name string, field jsontext.Value) {
	outline := schema.OutlineOf(form)
	names := outline.Required
	if len(names) == 0 {
		names = outline.Properties
	}
	if len(names) != 1 {
		return "", nil
	}
	return names[0], rawjson.Get(form, "properties", names[0])
}

// contentFromText reads plain text as the content of a form, or returns nil.
func contentFromText(form jsontext.Value, text string) jsontext.Value {
	name, field := soleField(form)
	yes, isYesOrNo := yesOrNo(text)
	value := jsontext.Value(rawjson.Quote(text))
	switch kind := rawjson.GetString(field, "type"); {
	case name == "" && yes:
		return emptyObject()
	case name == "" || text == "":
		return nil
	case choiceNamed(field, text) != nil:
		value = choiceNamed(field, text)
	case kind == "boolean" && isYesOrNo:
		value = fmt.Append(nil, yes)
	case (kind == "integer" || kind == "number" || kind == "array") && rawjson.Check([]byte(text), 0) == nil:
		value = jsontext.Value(text)
	case kind == "array":
		value = choicesNamed(rawjson.Get(field, "items"), text)
	}
	return rawjson.Set(nil, name, value)
}

// choiceNamed returns the one of a field's choices that text names, by value
// or title and in any case; nil if there is none.
func choiceNamed(field jsontext.Value, text string) (found jsontext.Value) {
	consider := func(value jsontext.Value, title string) {
		spelt := rawjson.GetString(value)
		if text != "" && (spelt == text || found == nil && (strings.EqualFold(spelt, text) || strings.EqualFold(title, text))) {
			found = value
		}
	}
	for value := range rawjson.Elements(rawjson.Get(field, "enum")) {
		consider(value, "")
	}
	for _, union := range []string{"oneOf", "anyOf"} {
		for option := range rawjson.Elements(rawjson.Get(field, union)) {
			consider(rawjson.Get(option, "const"), rawjson.GetString(option, "title"))
		}
	}
	return found
}

// choicesNamed reads a list that is separated by commas.
func choicesNamed(item jsontext.Value, text string) jsontext.Value {
	var w rawjson.Writer
	w.BeginArray()
	for name := range strings.SplitSeq(text, ",") {
		if value := choiceNamed(item, strings.TrimSpace(name)); value != nil {
			w.Raw(value)
		} else {
			w.Str(strings.TrimSpace(name))
		}
	}
	w.EndArray()
	return w.Bytes
}

func plainWord(text string) string { return strings.ToLower(strings.Trim(text, " \t\r\n.!\"'")) }

// yesOrNo reads a text that is nothing but a yes or a no. "Yes, but…" is neither.
func yesOrNo(text string) (yes, ok bool) {
	switch plainWord(text) {
	case "yes", "y", "true", "ok", "okay", "approve", "approved", "confirm", "confirmed", accept:
		return true, true
	case "no", "n", "false", "deny", "denied", "reject":
		return false, true
	}
	return false, false
}
