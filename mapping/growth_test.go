package mapping_test

import (
	"fmt"
	"strings"
	"testing"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
)

// The inputs here take a moment when the work grows in line with them, and many
// minutes when it grows with their square.
const many = 100_000

// numbered joins many copies of format, each filled with its number.
func numbered(format string) string {
	items := make([]string, many)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestManyPartsInBothArtifactAndLastMessage(t *testing.T) {
	finished := agentTask(t, "completed", numbered(`{"data":[%d]}`), `{"data":[7]},`+numbered(`{"text":"line %d"}`))
	if lines := strings.Count(resultOf(nil, finished).Text(), "\n") + 1; lines != 2*many {
		t.Errorf("the answer has %d lines, want %d", lines, 2*many)
	}
}

func TestManyKindsOfInputRequest(t *testing.T) {
	missing := mapping.MissingCapabilities(raw("{"+numbered(`"k%[1]d":{"method":"m%[1]d/do"}`)+"}"), raw(`{"m0":{}}`))
	if rawjson.Get(missing, "m0") != nil || rawjson.Get(missing, fmt.Sprint("m", many-1)) == nil {
		t.Errorf("missing: %.100s", missing)
	}
}

func TestManyChoicesOfMany(t *testing.T) {
	field := raw(`{"type":"array","items":{"enum":[` + numbered(`"c%d"`) + `]}}`)
	if got := mapping.FieldValue(field, numbered("C%d")); string(got) != "["+numbered(`"c%d"`)+"]" {
		t.Errorf("got %.100s", got)
	}
}

func TestManySkillsOfAWordyAgent(t *testing.T) {
	card := &agentcard.Card{Name: strings.Repeat("n", 1<<20), Description: strings.Repeat("word ", 1<<20)}
	for i := range 2000 {
		card.Skills = append(card.Skills, agentcard.Skill{ID: fmt.Sprint("s", i)})
	}
	if size := len(mapping.Tools(card).List[0].Definition); size > 4<<10 {
		t.Errorf("a tool takes %d bytes", size)
	}
}

func TestExampleOfALargeSchemaThatRefersToItself(t *testing.T) {
	input := `{"description":"` + strings.Repeat("x", 12<<20) + `","required":["a"],"properties":{"a":{"$ref":"#/b"}},"b":{"$ref":"#/b"}}`
	wantJSON(t, mapping.Example(raw(input)), `{"a":"example"}`)
}

func TestExampleOfManyDependentMembers(t *testing.T) {
	input := `{"required":[` + numbered(`"m%d"`) + `],"dependentRequired":{` + numbered(`"m%d":[]`) + `}}`
	wantText(t, string(mapping.Example(raw(input))), `{"m0":"example",`)
}
