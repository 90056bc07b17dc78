package mapping_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

func TestFieldNamesAreShortUniqueAndStable(t *testing.T) {
	long := "travel__" + strings.Repeat("x", 60)
	ids := []string{"a_b", "a.b", "a b", "c.d", "", "予約", "検索", "bridge_wait", "bridge", "bridge.", long + "1", long + "2", mapping.ToolNames([]string{long + "1"})[0]}
	names := mapping.ToolNames(ids)
	valid, seen := regexp.MustCompile(`^[A-Za-z0-9_-]{1,40}$`), map[string]bool{}
	for i, name := range names {
		if !valid.MatchString(name) || seen[name] || strings.HasPrefix(name, "bridge_") {
			t.Errorf("%q became %q", ids[i], name)
		}
		seen[name] = true
	}
	if names[0] != "a_b" || names[3] != "c_d" || !strings.HasPrefix(names[11], "travel__") {
		t.Errorf("names changed more than they had to: %q", names)
	}
	slices.Reverse(ids)
	slices.Reverse(names)
	if reordered := mapping.ToolNames(ids); !slices.Equal(reordered, names) {
		t.Errorf("got %q after reordering, want %q", reordered, names)
	}
}

func TestMergedTool(t *testing.T) {
	set := mapping.Tools(&agentcard.Card{Skills: []agentcard.Skill{{
		ID: "travel__book", Name: "Book", Description: "Books a flight.", Examples: []string{"Fly me to Oslo"},
		Tool:   raw(`{"title":"Booking","annotations":{"destructiveHint":true},"_meta":{"hop":1}}`),
		Origin: agentcard.Origin{Upstream: "travel", Agent: "Travel Desk", SkillID: "book"},
	}}})
	tool := set.Named("travel__book")
	if tool == nil || tool != set.ForSkill("travel__book") || tool != set.ForRecord(task.Record{Upstream: "travel", Skill: "book"}) {
		t.Fatalf("look-ups disagree on %+v", set.List)
	}
	wantText(t, string(tool.Definition), "Books a flight.", "Travel Desk", "Fly me to Oslo", `"title":"Booking"`, `"destructiveHint":true`, `"_meta":{"hop":1}`)
}

func TestFieldOwnSchemasUseNothingThatHostsRefuse(t *testing.T) {
	for subschema := range schema.All(rawjson.Get(toolFor(agentcard.Skill{ID: "ask"}).Definition, "inputSchema")) {
		kind := rawjson.GetString(subschema, "type")
		if kind == "" || kind == "array" && rawjson.Get(subschema, "items") == nil || rawjson.Get(subschema, "anyOf") != nil {
			t.Errorf("hosts refuse %s", subschema)
		}
	}
}

func sentParts(t *testing.T, tool *mapping.Tool, arguments string) []byte {
	t.Helper()
	message, err := tool.Message(raw(arguments))
	if err != nil {
		t.Fatal(err)
	}
	return rawjson.Get(raw(written(message.Write)), "parts")
}

func TestFieldTypedRootIsAPlainObject(t *testing.T) {
	const object = `{"type":"object","x-unknown":9007199254740993,"properties":{"z":{},"a":{}}}`
	plain := toolFor(typedSkill(object, object))
	if string(rawjson.Get(plain.Definition, "inputSchema")) != object || string(rawjson.Get(plain.Definition, "outputSchema")) != object {
		t.Errorf("plain schemas changed: %s", plain.Definition)
	}
	wrapped := toolFor(typedSkill(`{"anyOf":[{"$ref":"#/$defs/n"},{"type":"array","items":{"$ref":"#"}}],"$defs":{"n":{"type":"integer"}}}`, `{"type":"array"}`))
	wantJSON(t, rawjson.Get(wrapped.Definition, "inputSchema"), `{"type":"object","required":["input"],"$defs":{"n":{"type":"integer"}},
		"properties":{"input":{"anyOf":[{"$ref":"#/$defs/n"},{"type":"array","items":{"$ref":"#/properties/input"}}]}}}`)
	wantJSON(t, sentParts(t, wrapped, `{"input":[1]}`), `[{"data":[1],"mediaType":"application/vnd.rfq+json"}]`)
	if wrapped.HasOutputSchema || rawjson.Get(wrapped.Definition, "outputSchema") != nil {
		t.Errorf("an array was promised: %s", wrapped.Definition)
	}
}

func TestFieldSkillsOwnSchemaIsThatOfData(t *testing.T) {
	const own = `{"type":"object","properties":{"n":{"type":"integer"}}}`
	wantJSON(t, rawjson.Get(toolFor(agentcard.Skill{ID: "s", DataSchema: raw(own)}).Definition, "inputSchema", "properties", "data"), own)
}

func TestFieldStringifiedObjectsAndWholeFloats(t *testing.T) {
	const input = `{"type":"object","properties":{"n":{"type":"integer"},"o":{"type":"object"}}}`
	const arguments = `{"n":5.0,"o":"{\"id\":9007199254740993}"}`
	wantText(t, string(sentParts(t, toolFor(typedSkill(input, "")), arguments)), `{"n":5,"o":{"id":9007199254740993}}`)
	wantText(t, string(sentParts(t, toolFor(agentcard.Skill{ID: "s"}), `{"message":"m","data":"{\"a\":1}"}`)), `"data":{"a":1}`)
	wantText(t, string(sentParts(t, mapping.Tools(serverCard(`{"name":"t","inputSchema":` + input + `}`)).List[0], arguments)), arguments)
}

func TestPlainMessage(t *testing.T) {
	tool := toolFor(agentcard.Skill{ID: "book.flight"})
	message, err := tool.Message(raw(`{"message":"hi","context_id":"c1","data":{},"files":null}`))
	if err != nil || message.ContextID != "c1" || mapping.SkillID(message, nil) != "book.flight" || len(message.Parts) != 1 {
		t.Fatalf("got %+v, %v", message, err)
	}
	wantJSON(t, sentParts(t, tool, `{"message":"","files":[{"name":"a.png","media_type":"image/png","base64":"-_8"},{"url":"https://example.com/b"},{"url":"data:text/plain;base64,aGk="}]}`),
		`[{"raw":"+/8=","filename":"a.png","mediaType":"image/png"},{"url":"https://example.com/b"},{"raw":"aGk=","mediaType":"text/plain"}]`)
	for arguments, field := range map[string]string{
		`{}`: "message", `{"message":5}`: "message", `[]`: "arguments", `{"message":"m","data":"words"}`: "data", `{"message":"m","data":7}`: "data",
		`{"message":"m","files":{"url":"u"}}`: "files", `{"message":"m","files":[{}]}`: "files", `{"message":"m","files":[{"base64":"not base64!"}]}`: "files",
	} {
		if _, err := tool.Message(raw(arguments)); task.CodeOf(err) != task.InvalidParams || task.AsError(err).Field != field {
			t.Errorf("%s: got %v, want an error for %s", arguments, err, field)
		}
	}
}

func TestProgress(t *testing.T) {
	var progress mapping.Progress
	token := raw(`7`)
	wantJSON(t, progress.Params(mapping.ProgressUpdate(raw(`{"progressToken":"theirs","progress":2.50,"total":10}`)), token), `{"progressToken":7,"progress":2.50,"total":10}`)
	working := &task.StatusUpdate{Status: task.Status{State: task.Working, Message: task.NewMessage(task.RoleAgent, task.TextPart("Searching"))}}
	wantJSON(t, progress.Params(working, token), `{"progressToken":7,"progress":3,"message":"Searching"}`)

	const line = `{"level":"warning","data":{"n":9007199254740993}}`
	logged := mapping.LogUpdate(raw(line))
	wantJSON(t, mapping.LogParams(logged, "info"), line)
	if mapping.LogParams(logged, "error") != nil || mapping.LogParams(working, "") != nil || progress.Params(logged, token) != nil || progress.Params(working, nil) != nil {
		t.Error("a notification was made that nobody asked for")
	}
}

func TestFieldNullsAndQuotedScalarsInArguments(t *testing.T) {
	tool := toolFor(typedSkill(`{"type":"object","required":["must"],"properties":{"must":{"type":"string"},"may":{"type":"string"},
		"nullable":{"anyOf":[{"type":"string"},{"type":"null"}]},"n":{"type":"integer"},"b":{"type":"boolean"},"s":{"type":["string","integer"]}}}`, ""))
	for given, sent := range map[string]string{
		`{"must":null,"may":null,"nullable":null,"free":null}`: `{"must":null,"nullable":null,"free":null}`,
		`{"n":"9007199254740993","b":"true","s":"5"}`:          `{"n":9007199254740993,"b":true,"s":"5"}`,
		`{"n":"007","b":"1"}`:                                  `{"n":"007","b":"1"}`,
	} {
		wantText(t, string(sentParts(t, tool, given)), `"data":`+sent)
	}
}
