package mapping

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// The words of MCP's input requests.
const (
	elicit = "elicitation/create"

	formMode = "form"
	urlMode  = "url"

	accept  = "accept"
	decline = "decline"
	cancel  = "cancel"
)

// An inputRequest is one of a server's keyed requests.
type inputRequest struct {
	key, method string
	mode        string // of an elicitation; "" for any other request
	raw, params jsontext.Value
}

func readRequests(keyed jsontext.Value) (requests []inputRequest) {
	for key, raw := range rawjson.Members(keyed) {
		request := inputRequest{key: key, method: rawjson.GetString(raw, "method"), raw: raw, params: rawjson.Get(raw, "params")}
		if request.method == elicit {
			if request.mode = formMode; rawjson.GetString(request.params, "mode") == urlMode {
				request.mode = urlMode
			}
		}
		requests = append(requests, request)
	}
	return requests
}

func (q *inputRequest) schema() jsontext.Value {
	if requested := rawjson.Get(q.params, "requestedSchema"); requested.Kind() == '{' {
		return requested
	}
	return jsontext.Value(`{"type":"object"}`)
}

// elicitation returns keyed requests that hold one elicitation.
func elicitation(key, mode, message, member string, value []byte) jsontext.Value {
	var w rawjson.Writer
	w.BeginObject()
	w.Name(key).BeginObject()
	w.Key("method").Str(elicit)
	w.Key("params").BeginObject()
	w.Key("mode").Str(mode)
	w.Key("message").Str(message)
	w.Member(member, value)
	w.EndObject()
	w.EndObject()
	w.EndObject()
	return w.Bytes
}

// MissingCapabilities returns the client capabilities that keyed requests need
// and capabilities lacks, as MCP's error for that lists them; nil if none.
func MissingCapabilities(requests, capabilities jsontext.Value) jsontext.Value {
	type need struct{ name, feature string }
	declared, seen := membersOf(capabilities), map[need]bool{}
	var names []string
	lacking := map[string]jsontext.Value{}
	for _, request := range readRequests(requests) {
		name, _, _ := strings.Cut(request.method, "/")
		feature := request.mode
		if name == "sampling" && rawjson.Get(request.params, "tools") != nil {
			feature = "tools"
		}
		if seen[need{name, feature}] {
			continue
		}
		seen[need{name, feature}] = true
		if feature == formMode && rawjson.Get(declared[name], urlMode) == nil {
			feature = "" // An elicitation capability that names no mode means forms.
		}
		if declared[name].Kind() == '{' && (feature == "" || rawjson.Get(declared[name], feature) != nil) {
			continue
		}
		if lacking[name] == nil {
			names, lacking[name] = append(names, name), emptyObject()
		}
		if feature != "" {
			lacking[name] = rawjson.Set(lacking[name], feature, emptyObject())
		}
	}
	var missing rawjson.Builder
	for _, name := range names {
		missing.Add(name, lacking[name])
	}
	return missing.Finish()
}

// An inquiry is the requests that a task waits on, as they are put to an A2A client.
type inquiry struct {
	requests []inputRequest
	tag      tag // of the schema part; zero for a client without structured input
}

// InputStatus returns the interrupted status that puts a server's keyed
// requests to a caller. An elicitation is meant for a person, which a caller
// that has activated structured input is told; any other may answer as it can.
func InputStatus(call *task.Call, requests jsontext.Value) task.Status {
	return newInquiry(call, requests, byPerson).status()
}

func newInquiry(call *task.Call, requests jsontext.Value, answerFrom string) inquiry {
	in := inquiry{requests: readRequests(requests)}
	if slices.Contains(call.Extensions, agentcard.StructuredInputExtension) {
		in.tag = tag{role: schemaRole, id: task.NewID(), answerFrom: answerFrom}
	}
	return in
}

func pendingInquiry(pending task.Status) (in inquiry) {
	if pending.Message != nil {
		in.requests = readRequests(task.Ext(pending.Message.Metadata, "inputRequests"))
	}
	if part := schemaPartIn(pending.Message); part != nil {
		in.tag = tagOf(part)
	}
	return in
}

func (in inquiry) inMode(mode string) []inputRequest {
	return slices.DeleteFunc(slices.Clone(in.requests), func(q inputRequest) bool { return q.mode != mode })
}

// status asks the requests, with feedback on an answer that was not taken.
func (in inquiry) status(feedback ...task.Part) task.Status {
	forms := in.inMode(formMode)
	question := task.NewMessage(task.RoleAgent, task.TextPart(in.text(len(forms) > 1)))
	state := task.InputRequired
	if len(forms) > 0 {
		question.Parts = append(question.Parts, in.tag.on(combinedSchema(forms), schemaMediaType))
	} else if len(in.inMode(urlMode)) > 0 {
		state = task.AuthRequired
	}
	question.Parts = append(question.Parts, feedback...)

	var keyed rawjson.Builder
	for _, request := range in.requests {
		keyed.Add(request.key, request.raw)
	}
	question.Metadata = task.WithExt(nil, "inputRequests", keyed.Finish())
	if question.Extensions = []string{agentcard.MCPExtension}; in.tag.role != "" && len(forms) > 0 {
		question.Extensions = append(question.Extensions, agentcard.StructuredInputExtension)
	}
	return statusNow(state, question)
}

func (in inquiry) text(withKeys bool) string {
	var lines []string
	for _, request := range in.requests {
		message := rawjson.GetString(request.params, "message")
		switch {
		case request.mode == urlMode:
			message += fmt.Sprintf("\nOpen %s and then send any message to go on.", rawjson.GetString(request.params, "url"))
		case request.mode == "":
			message = fmt.Sprintf("The tool asks for %s, which takes the extension %s to answer.", request.method, agentcard.MCPExtension)
		case withKeys:
			message = request.key + ": " + message
		}
		lines = append(lines, message)
	}
	return strings.Join(lines, "\n")
}

// combinedSchema returns the one schema that a question may have: a single
// form's own, or an object with an optional member for each form.
func combinedSchema(forms []inputRequest) jsontext.Value {
	if len(forms) == 1 {
		return forms[0].schema()
	}
	var properties rawjson.Builder
	for _, form := range forms {
		properties.Add(form.key, rawjson.Set(form.schema(), "$schema", nil)) // A form is flat, so it has no references to move.
	}
	return rawjson.Set([]byte(`{"type":"object","minProperties":1,"additionalProperties":false}`), "properties", properties.Finish())
}
