package mapping_test

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"reflect"
	"strings"
	"testing"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

const (
	latest = "2026-07-28"

	echoTool = `{"name":"echo","description":"Repeats the message that it is given.","inputSchema":{"type":"object","properties":{"message":{"type":"string"}},"required":["message"]}}`
	addTool  = `{"name":"add","description":"Adds two whole numbers.","inputSchema":{"type":"object","properties":{"a":{"type":"integer"},"b":{"type":"integer"}},"required":["a","b"]}}`
)

func raw(text string) jsontext.Value { return jsontext.Value(text) }

func serverCard(tools ...string) *agentcard.Card {
	values := make([]jsontext.Value, len(tools))
	for i, tool := range tools {
		values[i] = raw(tool)
	}
	return mapping.ServerCard("desk", &agentcard.Server{Info: raw(`{"name":"desk","version":"1"}`), Capabilities: raw(`{"tools":{}}`)}, values)
}

func toolFor(skill agentcard.Skill) *mapping.Tool {
	return mapping.Tools(&agentcard.Card{Name: "Travel", Skills: []agentcard.Skill{skill}}).List[0]
}

func typedSkill(input, output string) agentcard.Skill {
	skill := agentcard.Skill{ID: "quote", Input: &agentcard.Typed{MediaType: "application/vnd.rfq+json", Schema: raw(input)}}
	if output != "" {
		skill.Output = &agentcard.Typed{MediaType: "application/vnd.quote+json", Schema: raw(output)}
	}
	return skill
}

// parse reads A2A's JSON with one of the task package's readers.
func parse[T any](t testing.TB, read func(*rawjson.Reader) T, doc string) T {
	t.Helper()
	if err := rawjson.Check([]byte(doc), 0); err != nil {
		t.Fatalf("%s: %v", doc, err)
	}
	r := rawjson.NewReader([]byte(doc))
	value := read(r)
	if err := r.Err(); err != nil {
		t.Fatalf("%s: %v", doc, err)
	}
	return value
}

func written(write func(*rawjson.Writer)) string {
	var w rawjson.Writer
	write(&w)
	return string(w.Bytes)
}

func userSays(t testing.TB, parts string) *task.Message {
	t.Helper()
	return parse(t, task.ReadMessage, `{"role":"ROLE_USER","parts":[`+parts+`]}`)
}

func textPart(text string) string { return `{"text":` + string(rawjson.Quote(text)) + `}` }

func resultJSON(result *mapping.Result, revision string) jsontext.Value {
	return raw(written(func(w *rawjson.Writer) {
		w.BeginObject()
		result.WriteMembers(w, revision)
		w.EndObject()
	}))
}

// wantJSON compares two values, numbers by their digits and members in any order.
func wantJSON(t testing.TB, got []byte, want string) {
	t.Helper()
	decode := func(doc []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(doc))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil || !jsontext.Value(doc).IsValid() {
			t.Fatalf("%q is not JSON with unique names: %v", doc, err)
		}
		return value
	}
	if !reflect.DeepEqual(decode(got), decode([]byte(want))) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantText(t testing.TB, got string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if !strings.Contains(got, piece) {
			t.Errorf("%q is missing from: %s", piece, got)
		}
	}
}
