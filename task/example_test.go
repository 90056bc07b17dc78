package task_test

import (
	"fmt"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// Events are folded into a task as they come. Payloads cross as they were written.
func Example() {
	var answer task.Task
	for _, event := range []string{
		`{"task": {"id": "t1", "status": {"state": "TASK_STATE_WORKING"}}}`,
		`{"artifactUpdate": {"artifact": {"artifactId": "a", "parts": [{"text": "Order"}]}}}`,
		`{"artifactUpdate": {"append": true, "artifact": {"artifactId": "a", "parts": [{"data": {"id":9007199254740993}}]}}}`,
		`{"statusUpdate": {"status": {"state": "TASK_STATE_COMPLETED"}}}`,
	} {
		answer.Apply(task.ReadEvent(rawjson.NewReader([]byte(event))))
	}
	parts := answer.Artifacts[0].Parts
	fmt.Println(answer.ID, answer.Status.State, parts[0].Text, parts[1].Data)
	// Output: t1 completed Order {"id":9007199254740993}
}
