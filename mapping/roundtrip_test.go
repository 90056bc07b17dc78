package mapping_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"mime"
	"strings"
	"testing"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// object joins the members that must be there and some of the others, shuffled.
func (g generator) object(members []string, optional ...string) string {
	for _, member := range optional {
		if g.IntN(3) == 0 {
			members = append(members, member)
		}
	}
	g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, g.pick(",", ", ")) + "}"
}

func (g generator) text() string {
	return g.pick(`""`, `"plain"`, `"line\nend \"quoted\" \\"`, `"東京 \ud83d\ude00"`, `"{\"tool\":\"other\"}"`, `"\u003cb\u003e"`)
}

func (g generator) value(depth int) string {
	switch n := g.IntN(5); {
	case depth > 0 && n < 2:
		return g.object(nil, `"z":`+g.value(depth-1), `"tool":`+g.value(depth-1), `"":`+g.value(depth-1), `"a\"b":`+g.value(depth-1))
	case depth > 0 && n == 2:
		return "[" + g.value(depth-1) + "," + g.value(depth-1) + "]"
	}
	return g.pick("9007199254740993", "1e400", "-0.10", "null", "true", g.text())
}

func (g generator) property(depth int) string {
	if depth > 0 && g.IntN(3) == 0 {
		return g.pick(`{"type":"array","minItems":2,"items":`+g.property(depth-1)+`}`, `{"anyOf":[`+g.property(depth-1)+`,{"type":"null"}]}`, g.objectSchema(depth-1))
	}
	return g.pick(`{"type":"string","pattern":"^(?!x)"}`, `{"type":"string","pattern":"^T-\\d{3}$"}`, `{"type":"integer","minimum":9007199254740993}`,
		`{"enum":["b","a"]}`, `{"$ref":"#/$defs/shared"}`, `{"type":["boolean","null"]}`, `true`)
}

func (g generator) objectSchema(depth int, more ...string) string {
	properties := g.object([]string{`"z":` + g.property(depth)}, `"a":`+g.property(depth), `"tool":`+g.property(depth))
	return g.object(append(more, `"type":"object"`, `"properties":`+properties), `"required":["z"]`, `"additionalProperties":false`, `"x-unknown":`+g.value(2))
}

func (g generator) tool(index int) string {
	const definitions = `"$defs":{"shared":{"type":"number"}}`
	name := g.pick("get", "Get", "a.b", "a/b", "bridge_wait", "工具", strings.Repeat("long", 30)) + strings.Repeat("_", index)
	return g.object([]string{fmt.Sprintf(`"name":%q`, name), `"inputSchema":` + g.objectSchema(2, definitions)},
		`"description":`+g.text(), `"title":`+g.text(), `"outputSchema":`+g.objectSchema(1, definitions), `"_meta":{"k":`+g.value(2)+`}`,
		`"annotations":{"readOnlyHint":true,"x":1}`, `"icons":[{"src":"data:,"}]`, `"future":`+g.value(2))
}

func (g generator) block() string {
	mediaType := `"mimeType":` + g.pick(`"image/png"`, `"audio/wav"`, `"image/svg+xml"`, `"text/plain"`, `""`)
	var members []string
	switch g.IntN(8) {
	case 0, 1:
		members = []string{`"type":"text"`, `"text":` + g.text()}
	case 2, 3:
		members = []string{`"type":` + g.pick(`"image"`, `"audio"`), `"data":` + g.pick(`"aGk="`, `""`, `"a\/8="`, `"aGk"`), mediaType}
	case 4:
		resource := g.object([]string{`"uri":"file:///a/b"`, g.pick(`"text":`+g.text(), `"blob":"aGk="`, `"text":5`)}, mediaType, `"_meta":{"r":1}`)
		members = []string{`"type":"resource"`, `"resource":` + resource}
	case 5:
		members = []string{`"type":"resource_link"`, `"uri":` + g.pick(`"ticket://1"`, `""`), `"name":` + g.text(), `"size":9007199254740993`}
	case 6:
		members = []string{`"type":` + g.pick(`"video"`, `"text"`, `7`), `"text":` + g.value(1)}
	default:
		return g.value(1)
	}
	return g.object(members, `"annotations":{"priority":0.50}`, g.pick(`"_meta":{"k":[]}`, `"future":null`))
}

func (g generator) result() (result string) {
	blocks := make([]string, g.IntN(4))
	for i := range blocks {
		blocks[i] = g.block()
	}
	return g.object([]string{`"content":[` + strings.Join(blocks, ",") + `]`},
		`"structuredContent":`+g.value(3), `"isError":`+g.pick("true", "false"), `"_meta":{"k":`+g.value(2)+`}`, `"future":`+g.value(2))
}

func TestImportUndoesExport(t *testing.T) {
	for seed := range uint64(150) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		tools := make([]string, 1+g.IntN(4))
		for i := range tools {
			tools[i] = g.tool(i)
		}
		exported := serverCard(tools...)
		imported, err := agentcard.Read(exported.Write())
		if err != nil {
			t.Fatal(err)
		}
		mirror := mapping.Tools(imported).List
		if len(mirror) != len(tools) {
			t.Fatalf("seed %d: %d of %d tools came back: %v", seed, len(mirror), len(tools), exported.Warnings)
		}
		for i, tool := range mirror {
			if string(tool.Definition) != tools[i] {
				t.Errorf("got  %s\nwant %s", tool.Definition, tools[i])
			}
			checkSkill(t, exported, &exported.Skills[i])
			checkCall(t, exported, tool, g.object(nil, `"z":`+g.value(3), `"tool":"other"`, `"arguments":{}`))
			for range 4 {
				checkResult(t, &exported.Skills[i], tool, g.result())
			}
		}
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func checkSkill(t *testing.T, card *agentcard.Card, skill *agentcard.Skill) {
	if parsed, _, err := mime.ParseMediaType(skill.Input.MediaType); err != nil || len(parsed) > len("application/")+127 {
		t.Errorf("the media type %q is not valid: %v", skill.Input.MediaType, err)
	}
	got, err := mapping.Resolve(card, userSays(t, textPart(skill.Examples[0])), nil)
	if err == nil {
		err = mapping.CheckArguments(card, skill, got.Arguments, mapping.SchemaLimits{})
	}
	if err != nil || got.Skill != skill {
		t.Errorf("the example %s does not work for %s: %v", skill.Examples[0], skill.Tool, err)
	}
}

func checkCall(t *testing.T, exported *agentcard.Card, tool *mapping.Tool, arguments string) {
	message, err := tool.Message(raw(arguments))
	if err != nil {
		t.Fatal(err)
	}
	got, err := mapping.Resolve(exported, parse(t, task.ReadMessage, written(message.Write)), nil)
	if err != nil || got.Skill.ID != tool.Name || string(got.Arguments) != arguments {
		t.Errorf("%s(%s) arrived as %+v, %v", tool.Name, arguments, got, err)
	}
}

func checkResult(t *testing.T, skill *agentcard.Skill, tool *mapping.Tool, original string) {
	finished, err := mapping.ResultTask(skill, raw(original))
	if err != nil {
		t.Fatal(err)
	}
	var arrived task.Task
	arrived.Apply(task.Event{Task: parse(t, task.ReadTask, written(finished.Write))})
	result, _ := mapping.TaskResult(tool, &arrived, false)
	if _, _, cut := result.Cut(1); cut {
		t.Error("a mirror's result was cut")
	}
	got := resultJSON(result, latest)
	got = rawjson.Set(got, "_meta", rawjson.Without(rawjson.Get(got, "_meta"), "bridge/task"))
	wantJSON(t, got, original)
	if structured := rawjson.Get(raw(original), "structuredContent"); !bytes.Equal(rawjson.Get(got, "structuredContent"), structured) {
		t.Errorf("structuredContent %s changed its bytes in %s", structured, got)
	}
}
