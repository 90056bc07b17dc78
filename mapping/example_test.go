package mapping_test

import (
	"encoding/json/jsontext"
	"fmt"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// A tool becomes a skill, a message becomes its call, and its result becomes a task.
func Example() {
	card := mapping.ServerCard("desk", &agentcard.Server{}, []jsontext.Value{jsontext.Value(
		`{"name":"search","inputSchema":{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}}`)})
	fmt.Println(card.Skills[0].Examples[0])

	call, _ := mapping.Resolve(card, task.NewMessage(task.RoleUser, task.TextPart("printer")), nil)
	fmt.Println(call.Skill.ID, call.Arguments)

	done, _ := mapping.ResultTask(call.Skill, jsontext.Value(`{"content":[{"type":"text","text":"2 tickets"}]}`))
	fmt.Println(done.Status.State, done.Artifacts[0].Parts[0].Text)
	// Output:
	// {"tool":"search","arguments":{"query":"example"}}
	// search {"query":"printer"}
	// completed 2 tickets
}
