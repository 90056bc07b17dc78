package mapping_test

import (
	"testing"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

const (
	urlRequest      = `{"method":"elicitation/create","params":{"mode":"url","message":"Sign in","url":"https://example.com/in"}}`
	samplingRequest = `{"method":"sampling/createMessage","params":{"maxTokens":9007199254740993}}`
)

func formRequest(field string) string {
	return `{"method":"elicitation/create","params":{"message":"Well?","requestedSchema":{"type":"object","properties":{"v":` + field + `},"required":["v"]}}}`
}

func structuredCall() *task.Call {
	return &task.Call{Extensions: []string{agentcard.StructuredInputExtension}}
}

func taggedPart(data, tag string) string {
	return `{"data":` + data + `,"metadata":{"` + agentcard.StructuredInputExtension + `":{` + tag + `}}}`
}

func tagOn(part task.Part, member string) string {
	return rawjson.GetString(part.Metadata, agentcard.StructuredInputExtension, member)
}

func TestPlainAnswersToAServer(t *testing.T) {
	const text, number, flag = `{"type":"string"}`, `{"type":"integer"}`, `{"type":"boolean"}`
	accepted := func(value string) string { return `{"action":"accept","content":{"v":` + value + `}}` }
	for _, c := range []struct{ field, parts, want string }{
		{text, textPart("no"), accepted(`"no"`)},
		{text, textPart("Cancel."), `{"action":"cancel"}`},
		{text, textPart(`{"v":"x"}`), accepted(`"x"`)},
		{text, `{"data":{"action":"decline"}}`, `{"action":"decline"}`},
		{text, `{"data":` + accepted(`"x"`) + `}`, accepted(`"x"`)},
		{number, textPart(" 9007199254740993 "), accepted("9007199254740993")},
		{number, `{"text":"here"},{"data":{"v":1}}`, accepted("1")},
		{number, textPart("no"), `{"action":"decline"}`},
		{flag, textPart("Yes!"), accepted("true")},
		{flag, textPart("no"), accepted("false")},
		{`{"type":"string","enum":["keep","cancel"]}`, textPart("CANCEL"), accepted(`"cancel"`)},
		{`{"type":"array","items":{"anyOf":[{"const":"r","title":"Red"},{"const":"g","title":"Green"}]}}`, textPart("red, g"), accepted(`["r","g"]`)},
		{number, textPart("many"), ""},
		{flag, textPart("yes, but not today"), ""},
		{number, `{"data":{"v":1}},{"data":{"v":2}}`, ""},
	} {
		responses, again := mapping.InputResponses(mapping.InputStatus(&task.Call{}, raw(`{"k":`+formRequest(c.field)+`}`)), userSays(t, c.parts))
		if (again != nil) != (c.want == "") || (responses == nil) != (c.want == "") {
			t.Errorf("%s for %s: responses %s, again %+v", c.parts, c.field, responses, again)
		} else if c.want != "" {
			wantJSON(t, responses, `{"k":`+c.want+`}`)
		}
	}
}

func TestValidationLoop(t *testing.T) {
	pending := mapping.InputStatus(structuredCall(), raw(`{"k":`+formRequest(`{"type":"integer"}`)+`}`))
	id := tagOn(pending.Message.Parts[1], "id")
	if id == "" || tagOn(pending.Message.Parts[1], "type") != "input_schema" || tagOn(pending.Message.Parts[1], "answer_from") != "person" {
		t.Fatalf("the question is %s", written(pending.Write))
	}
	answer := func(data, id, by string) string {
		return taggedPart(data, `"type":"structured_input","id":"`+id+`","answered_by":"`+by+`"`)
	}
	for parts, feedback := range map[string]string{
		answer(`{"v":1}`, "old", "person"): "another question",
		answer(`{"v":1}`, id, "agent"):     "A person has to",
		`{"data":{"v":1}}`:                 "A person has to",
		answer(`{"v":"x"}`, id, "person"):  `"keywordLocation":"/properties/v/type","instanceLocation":"/v"`,
	} {
		responses, again := mapping.InputResponses(pending, userSays(t, parts))
		if responses != nil || again == nil || tagOn(again.Message.Parts[1], "id") != id || tagOn(again.Message.Parts[1], "answer_from") != "person" {
			t.Fatalf("%s gave %s, %+v", parts, responses, again)
		}
		wantText(t, written(again.Write), feedback)
		pending = *again
	}
	responses, _ := mapping.InputResponses(pending, userSays(t, answer(`{"v":1}`, id, "person")))
	wantJSON(t, responses, `{"k":{"action":"accept","content":{"v":1}}}`)
}

func TestSeveralRequestsAreAnsweredInPart(t *testing.T) {
	form := formRequest(`{"type":"string"}`)
	pending := mapping.InputStatus(&task.Call{}, raw(`{"a":`+form+`,"b":`+form+`,"c":`+form+`,"u":`+urlRequest+`}`))
	for _, step := range []struct {
		parts, want string
		next        task.State
	}{
		{`{"data":{"b":{"v":"2"}}}`, `{"b":{"action":"accept","content":{"v":"2"}}}`, task.InputRequired},
		{textPart("1"), `{"a":{"action":"accept","content":{"v":"1"}}}`, task.InputRequired},
		{textPart("3"), `{"c":{"action":"accept","content":{"v":"3"}}}`, task.AuthRequired},
		{textPart("done"), `{"u":{"action":"accept"}}`, ""},
	} {
		responses, again := mapping.InputResponses(pending, userSays(t, step.parts))
		if pending = (task.Status{}); again != nil {
			pending = *again
		}
		if wantJSON(t, responses, step.want); pending.State != step.next {
			t.Fatalf("after %s the state is %q", step.parts, pending.State)
		}
	}
}

func TestAServersRequestsCrossTwoBridges(t *testing.T) {
	requests := `{"f":` + formRequest(`{"type":"string"}`) + `,"s":` + samplingRequest + `,"r":{"method":"roots/list"}}`
	pending := parse(t, task.ReadStatus, written(mapping.InputStatus(structuredCall(), raw(requests)).Write))
	question := mapping.QuestionOf(pending)
	if !question.Carried || !question.PersonOnly || string(question.Requests) != requests {
		t.Fatalf("got %+v", question)
	}
	const some = `{"f":{"action":"cancel"},"s":{"model":"m"}}`
	message, outcome, err := question.Answer(rawjson.Set(raw(some), "stray", raw(`{}`)))
	if err != nil || outcome != mapping.Answered {
		t.Fatal(outcome, err)
	}
	responses, again := mapping.InputResponses(pending, parse(t, task.ReadMessage, written(message.Write)))
	wantJSON(t, responses, some)
	wantJSON(t, mapping.QuestionOf(*again).Requests, `{"r":{"method":"roots/list"}}`)
}

func TestMissingCapabilities(t *testing.T) {
	form := formRequest("{}")
	for _, c := range [][3]string{
		{form, `{"elicitation":{}}`, ""},
		{form, `{"elicitation":{"form":{},"url":{}}}`, ""},
		{form, `{}`, `{"elicitation":{}}`},
		{form, `{"elicitation":{"url":{}}}`, `{"elicitation":{"form":{}}}`},
		{urlRequest, `{"elicitation":{}}`, `{"elicitation":{"url":{}}}`},
		{samplingRequest, `{"roots":{}}`, `{"sampling":{}}`},
	} {
		if got := string(mapping.MissingCapabilities(raw(`{"k":`+c[0]+`}`), raw(c[1]))); got != c[2] {
			t.Errorf("%s with %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func agentAsks(t *testing.T, state, parts string) *mapping.Question {
	t.Helper()
	return mapping.QuestionOf(agentTask(t, state, "", parts).Status)
}

func accept(t *testing.T, question *mapping.Question, content string) []task.Part {
	t.Helper()
	message, _, err := question.Answer(raw(`{"answer":{"action":"accept","content":` + content + `}}`))
	if err != nil {
		t.Fatal(err)
	}
	return message.Parts
}

func TestFieldOnlyDeclineCancelsAPlainQuestion(t *testing.T) {
	question := agentAsks(t, "input-required", textPart("Which day?"))
	wantText(t, string(question.Requests), `"message":"Which day?"`, `"required":["message"]`)
	for responses, want := range map[string]mapping.Outcome{
		`{"answer":{"action":"cancel"}}`: mapping.Dismissed, `{"answer":{"action":"decline"}}`: mapping.Declined, `{"other":{}}`: mapping.Unanswered,
	} {
		if _, got, err := question.Answer(raw(responses)); got != want || err != nil {
			t.Errorf("%s: got %v, %v", responses, got, err)
		}
	}
	wantJSON(t, raw(written(accept(t, question, `{"message":"Monday"}`)[0].Write)), `{"text":"Monday"}`)
	if reply, err := question.Reply(rawjson.Quote("Monday"), raw(`{}`)); err != nil || len(reply.Parts) != 1 || reply.Text() != "Monday" {
		t.Errorf("reply: %+v, %v", reply, err)
	}
}

func TestAnAgentsSchemaBecomesAForm(t *testing.T) {
	const flat = `{"type":"object","properties":{"ok":{"type":"boolean"}},"required":["ok"]}`
	question := agentAsks(t, "input-required", textPart("Deploy?")+","+taggedPart(flat, `"type":"input_schema","id":"d1","answer_from":"person"`))
	wantJSON(t, rawjson.Get(question.Requests, "answer", "params", "requestedSchema"), flat)
	if part := accept(t, question, `{"ok":true}`)[0]; string(part.Data) != `{"ok":true}` || tagOn(part, "id") != "d1" || tagOn(part, "answered_by") != "person" {
		t.Errorf("the answer is %s", written(part.Write))
	}
	if _, err := question.Reply(nil, raw(`{"ok":true}`)); task.CodeOf(err) != task.Forbidden {
		t.Errorf("a model answered for a person: %v", err)
	}

	question = agentAsks(t, "input-required", taggedPart(`{"type":"object","properties":{"to":{"type":"object"}}}`, `"type":"input_schema"`))
	wantText(t, string(question.Requests), `"required":["json"]`)
	wantJSON(t, accept(t, question, `{"json":"{\"to\":{\"n\":9007199254740993}}"}`)[0].Data, `{"to":{"n":9007199254740993}}`)
	if _, _, err := question.Answer(raw(`{"answer":{"action":"accept","content":{"json":"{oops"}}}`)); task.CodeOf(err) != task.InvalidParams {
		t.Errorf("broken JSON: %v", err)
	}
	if reply, err := question.Reply(nil, raw(`"{\"to\":{}}"`)); err != nil || string(reply.Parts[0].Data) != `{"to":{}}` || tagOn(reply.Parts[0], "answered_by") != "agent" {
		t.Errorf("reply: %+v, %v", reply, err)
	}
}

func TestAuthRequiredIsNeverAForm(t *testing.T) {
	for parts, want := range map[string]string{
		textPart("Sign in (at https://example.com/in?a=1&b=2)."):                             "https://example.com/in?a=1&b=2",
		`{"data":{"auth_uri":"https:\/\/example.com\/in?a\u0026b"}}`:                         "https://example.com/in?a&b",
		`{"url":"javascript:alert(1)"}`:                                                      "",
		taggedPart(`{"properties":{"password":{"type":"string"}}}`, `"type":"input_schema"`): "",
	} {
		requests := agentAsks(t, "auth-required", parts).Requests
		if rawjson.GetString(requests, "answer", "params", "url") != want || (requests == nil) != (want == "") {
			t.Errorf("%s: got %s", parts, requests)
		}
	}
}

func TestConfirmation(t *testing.T) {
	pending := mapping.Confirmation(structuredCall(), "delete", raw("{\"path\":\"a\u202eb\"}"))
	wantText(t, pending.Message.Text(), `"delete"`, `{"path":"a\u202eb"}`)
	elicited := func(response string) *task.Message {
		message, _, _ := mapping.QuestionOf(pending).Answer(raw(`{"confirm":` + response + `}`))
		return message
	}
	for want, answers := range map[string][]*task.Message{
		"yes": {userSays(t, textPart("Yes")), userSays(t, `{"data":{"approved":true}}`), elicited(`{"action":"accept","content":{"approved":true}}`)},
		"no": {userSays(t, textPart("no")), userSays(t, textPart("cancel")), elicited(`{"action":"cancel"}`),
			elicited(`{"action":"decline","content":{"approved":true}}`), userSays(t, taggedPart(`{"approved":false}`, `"type":"structured_input"`))},
		"again": {userSays(t, textPart("yes, if it is safe")), userSays(t, `{"data":{"approved":"yes"}}`), elicited(`{"action":"accept"}`),
			userSays(t, `{"data":{"approved":false,"approved":true}}`), userSays(t, taggedPart(`{"approved":true}`, `"type":"structured_input","id":"old"`))},
	} {
		for _, answer := range answers {
			if approved, again := mapping.Confirmed(pending, answer); approved != (want == "yes") || (again != nil) != (want == "again") {
				t.Errorf("%s: approved %v, again %v; want %s", written(answer.Write), approved, again, want)
			}
		}
	}
}
