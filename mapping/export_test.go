package mapping_test

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

func TestFieldBrokenToolIsLostAlone(t *testing.T) {
	card := serverCard(`{"name":"a","inputSchema":"object"}`, `{"name":"b","inputSchema":{"$ref":"#/gone"}}`, `{"inputSchema":{}}`, `5`,
		`{"name":"c","inputSchema":{"type":"array"}}`, echoTool, echoTool)
	if len(card.Skills) != 1 || card.Skills[0].ID != "echo" || len(card.Warnings) != 6 {
		t.Fatalf("skills %v, warnings %q", card.Skills, card.Warnings)
	}
	wantText(t, card.Warnings[1], `"b"`, "#/gone")
}

func TestMediaTypesDifferByServerAndCase(t *testing.T) {
	seen := map[string]bool{}
	for _, pair := range [][2]string{{"a", "b.c"}, {"a.b", "c"}, {"a", "B.c"}, {"a", "b_c"}, {"A", "b_c"}} {
		tool := fmt.Appendf(nil, `{"name":%q,"inputSchema":{}}`, pair[1])
		mediaType := strings.ToLower(mapping.ServerCard(pair[0], &agentcard.Server{}, []jsontext.Value{tool}).Skills[0].Input.MediaType)
		if seen[mediaType] {
			t.Errorf("%v shares %s", pair, mediaType)
		}
		seen[mediaType] = true
	}
}

func TestQuerySkills(t *testing.T) {
	server := &agentcard.Server{Capabilities: raw(`{"resources":{},"prompts":{}}`)}
	card := mapping.ServerCard("desk", server, []jsontext.Value{raw(`{"name":"resources_read","inputSchema":{}}`)})
	read := card.Skill("resources_read_")
	if len(card.Skills) != 6 || read == nil || read.Query != "resources/read" || len(mapping.Tools(card).List) != 1 {
		t.Fatalf("skills: %+v", card.Skills)
	}
	got, err := mapping.Resolve(card, userSays(t, textPart("ticket://7")), raw(`{"skillId":"resources_read_"}`))
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, got.Arguments, `{"uri":"ticket://7"}`)
	wantJSON(t, mapping.QueryParams(read, raw(`{"uri":"u","_meta":{},"requestState":"x"}`)), `{"uri":"u"}`)

	parts := mapping.QueryTask(read, raw(`{"contents":[{"uri":"file:///a.txt","text":"hi"},{"uri":"b","blob":"aGk="}]}`)).Artifacts[0].Parts
	if len(parts) != 2 || parts[0].Text.String() != "hi" || parts[0].Filename != "a.txt" || parts[1].Raw.String() != "aGk=" {
		t.Errorf("resource parts: %+v", parts)
	}
	parts = mapping.QueryTask(card.Skill("prompts_get"), raw(`{"messages":[{"role":"user","content":{"type":"text","text":"hi"}}]}`)).Artifacts[0].Parts
	wantJSON(t, raw(written(parts[0].Write)), `{"text":"hi","metadata":{"promptRole":"user"}}`)
	parts = mapping.QueryTask(card.Skill("prompts_list"), raw(`{"resultType":"complete","ttlMs":1,"prompts":[],"nextCursor":"n"}`)).Artifacts[0].Parts
	wantJSON(t, parts[0].Data, `{"prompts":[],"nextCursor":"n"}`)
}

func TestResultTask(t *testing.T) {
	skill := &serverCard(`{"name":"t","inputSchema":{},"outputSchema":{"type":"object"}}`).Skills[0]
	done, err := mapping.ResultTask(skill, raw(`{"resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":{}},"structuredContent":{"n":1},
		"content":[{"type":"text","text":"hi"},{"type":"image","data":"aGk=","mimeType":"image/png"}]}`))
	if err != nil || done.Status.State != task.Completed {
		t.Fatal(done, err)
	}
	wantJSON(t, raw(written(done.Artifacts[0].Write)), `{"artifactId":"mcp-result","parts":[{"text":"hi"},{"raw":"aGk=","mediaType":"image/png"},
		{"data":{"n":1},"mediaType":"application/vnd.mcp.desk.t.output.v1+json"}]}`)

	failed, _ := mapping.ResultTask(nil, raw(`{"isError":true,"content":[{"type":"text","text":"no such ticket"}]}`))
	if failed.Status.State != task.Failed || failed.Status.Message.Text() != "no such ticket" || failed.Status.Err() != nil {
		t.Errorf("a tool's error became %+v", failed.Status)
	}
	for _, malformed := range []string{`null`, `[]`, `{"content":"hi"}`} {
		if _, err := mapping.ResultTask(nil, raw(malformed)); task.CodeOf(err) != task.InvalidAgentResponse {
			t.Errorf("%s: %v", malformed, err)
		}
	}
}

func outcomeOf(got mapping.Resolution, err error) string {
	switch {
	case err != nil:
		return string(task.CodeOf(err))
	case got.Ask != nil:
		return "ask " + mapping.SkillID(got.Ask, nil)
	}
	return got.Skill.ID + " " + string(got.Arguments)
}

func TestResolve(t *testing.T) {
	const addType = `"mediaType":"application/VND.mcp.desk.add.input.v1+json; charset=utf-8"`
	two, one := serverCard(echoTool, addTool), serverCard(echoTool)
	optional := serverCard(`{"name":"purge","inputSchema":{"properties":{"tool":{"type":"string"}}}}`)
	for name, c := range map[string]struct {
		card                 *agentcard.Card
		skillID, parts, want string
	}{
		"skillId beats the media type":  {two, "echo", `{"data":{"a":1},` + addType + `}`, `echo {"a":1}`},
		"data cannot name another tool": {two, "echo", `{"data":{"tool":"add","arguments":{}}}`, `echo {"tool":"add","arguments":{}}`},
		"skillId with the example":      {two, "add", `{"data":{"tool":"add","arguments":{"a":1}}}`, `add {"a":1}`},
		"media type beats a call":       {two, "", `{"data":{"tool":"echo","arguments":{}}},{"data":{"a":1},` + addType + `}`, `add {"a":1}`},
		"call as data":                  {two, "", `{"text":"please"},{"data":{"arguments":{"b":2, "a":1},"tool":"add"}}`, `add {"b":2, "a":1}`},
		"arguments as a string":         {two, "", `{"data":{"tool":"add","arguments":"{\"a\":1}"}}`, `add {"a":1}`},
		"call without arguments":        {two, "", `{"data":{"tool":"add"}}`, `add {}`},
		"call as text":                  {two, "", textPart(` {"tool":"add","arguments":{"a":1}}`), `add {"a":1}`},
		"fenced call":                   {two, "", textPart("Here:\n```json\n{\"tool\":\"add\",\"arguments\":{\"a\":1}}\n```"), `add {"a":1}`},
		"text fills the single string":  {two, "echo", `{"text":"a\n\u00e9"}`, `echo {"message":"a\n\u00e9"}`},
		"arguments as text":             {two, "add", textPart(`{"a":1}`), `add {"a":1}`},
		"other JSON is only text":       {one, "", textPart(`{"a":1}`), `echo {"message":"{\"a\":1}"}`},
		"the only tool":                 {one, "", `{"data":{"message":"hi"}}`, `echo {"message":"hi"}`},
		"an argument named tool":        {optional, "", `{"data":{"tool":"hammer"}}`, `purge {"tool":"hammer"}`},
		"prose is never dropped":        {optional, "", textPart("only the old ones"), "ask purge"},
		"no guessing":                   {two, "", textPart("echo"), "ask "},
		"text for two numbers":          {two, "add", textPart("1 and 2"), "ask add"},
		"no tools":                      {serverCard(), "", textPart("hi"), "ask "},
		"unknown skillId":               {one, "add", textPart("hi"), "unknown-skill"},
		"denied name":                   {one, "", `{"data":{"tool":"add","a":1}}`, "unknown-skill"},
		"denied media type":             {one, "", `{"data":{"message":"x"},` + addType + `}`, "unknown-skill"},
		"two calls":                     {two, "", `{"data":{"tool":"add"}},{"data":{"tool":"echo"}}`, "invalid-params"},
		"two names":                     {two, "", `{"data":{"tool":"add","tool":"echo"}}`, "invalid-params"},
		"arguments beside the name":     {two, "", `{"data":{"tool":"add","a":1}}`, "invalid-params"},
		"arguments not an object":       {two, "add", `{"data":[1]}`, "invalid-params"},
		"a call with a typo":            {one, "", textPart(`{"tool":"echo","arguments":{]}`), "invalid-params"},
	} {
		if got := outcomeOf(mapping.Resolve(c.card, mapping.WithSkillID(userSays(t, c.parts), c.skillID), nil)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestResolveNext(t *testing.T) {
	card := serverCard(echoTool, addTool)
	for _, c := range []struct{ skillID, first, next, want string }{
		{"", textPart("hello"), textPart("`echo`"), `echo {"message":"hello"}`},
		{"", textPart("hello"), `{"data":{"tool":"echo"}}`, `echo {"message":"hello"}`},
		{"", `{"data":{"a":1,"b":2}}`, textPart("add"), `add {"a":1,"b":2}`},
		{"", textPart("hello"), textPart("add"), "ask add"},
		{"", textPart("hello"), textPart("the first one"), "ask "},
		{"add", textPart("1 and 2"), `{"data":{"a":1,"b":2}}`, `add {"a":1,"b":2}`},
		{"add", textPart("1 and 2"), `{"data":{"tool":"echo","arguments":{}}}`, `echo {}`},
	} {
		first := mapping.WithSkillID(userSays(t, c.first), c.skillID)
		asked, _ := mapping.Resolve(card, first, nil)
		waiting := &task.Task{Status: task.Status{State: task.InputRequired, Message: asked.Ask}, History: []*task.Message{first}}
		if got := outcomeOf(mapping.ResolveNext(card, waiting, userSays(t, c.next), nil)); got != c.want {
			t.Errorf("%s then %s: got %s, want %s", c.first, c.next, got, c.want)
		}
	}
}

func TestChoicesStayShort(t *testing.T) {
	tools := make([]string, 2000)
	for i := range tools {
		tools[i] = strings.Replace(addTool, "add", fmt.Sprint("add_", i), 1)
	}
	got, _ := mapping.Resolve(serverCard(tools...), userSays(t, textPart("hi")), nil)
	if wantText(t, got.Ask.Text(), "- add_0\n", " more", `{"tool":"add_0","arguments":{"a":1,"b":1}}`); len(got.Ask.Text()) > 8000 {
		t.Errorf("the question has %d bytes", len(got.Ask.Text()))
	}
}

func TestCheckArguments(t *testing.T) {
	card := serverCard(addTool, `{"name":"far","inputSchema":{"$ref":"urn:elsewhere"}}`)
	check := func(id, arguments string, limits mapping.SchemaLimits) error {
		return mapping.CheckArguments(card, card.Skill(id), raw(arguments), limits)
	}
	failure := task.AsError(check("add", `{"a":1,"b":"2"}`, mapping.SchemaLimits{}))
	if wantText(t, failure.Message, `"add"`, "/b", "want integer"); failure.Code != task.InvalidParams || failure.Field != "/b" {
		t.Errorf("got %+v", failure)
	}
	if err := check("add", `{"a":1,"b":2}`, mapping.SchemaLimits{MaxBytes: 10}); task.CodeOf(err) != task.TooLarge {
		t.Errorf("past the limit: %v", err)
	}
	if err := check("far", `{}`, mapping.SchemaLimits{}); err != nil {
		t.Errorf("a schema that only its server can apply: %v", err)
	}
}

func TestRenamedSkillStillWorks(t *testing.T) {
	original := serverCard(echoTool).Skills[0]
	card := &agentcard.Card{Server: &agentcard.Server{}, Skills: []agentcard.Skill{mapping.Described(mapping.Renamed(original, "desk__echo"), "New.")}}
	if got := outcomeOf(mapping.Resolve(card, userSays(t, textPart(card.Skills[0].Examples[0])), nil)); got != `desk__echo {"message":"example"}` {
		t.Errorf("its example gives %s", got)
	}
	wantText(t, string(mapping.Tools(card).Named("desk__echo").Definition), `"name":"desk__echo"`, `"description":"New."`)
	wantText(t, original.Examples[0], `"tool":"echo"`)
}

func TestHints(t *testing.T) {
	for annotations, want := range map[string]mapping.Hints{
		`{}`: {},
		`{"readOnlyHint":true,"destructiveHint":false}`: {ReadOnly: true},
		`{"readOnlyHint":true,"destructiveHint":true}`:  {Destructive: true},
	} {
		skill := agentcard.Skill{Tool: rawjson.Set(nil, "annotations", raw(annotations))}
		doubted := mapping.WithoutReadOnlyClaim(skill)
		if got := mapping.HintsOf(&skill); got != want || mapping.HintsOf(&doubted) != (mapping.Hints{Destructive: want.Destructive}) {
			t.Errorf("%s: got %+v, and %s when doubted", annotations, got, doubted.Tool)
		}
	}
}

func TestLint(t *testing.T) {
	if warnings := mapping.Lint(serverCard(echoTool, addTool)); warnings != nil {
		t.Errorf("good tools: %q", warnings)
	}
	tools := []string{`{"name":"a.b","description":"Does it.","inputSchema":{"anyOf":[{"$ref":"urn:x"}],"properties":{"l":{"type":"array"}}}}`}
	for i := range 128 {
		tools = append(tools, strings.Replace(addTool, "add", fmt.Sprint("add", i), 1))
	}
	wantText(t, strings.Join(mapping.Lint(serverCard(tools...)), "\n"), "129 tools", "cannot check", "root is not a plain object",
		"a $ref", "an array without items", "too little", `"rename"`, `"add1": its description is nearly that of "add0"`)
}
