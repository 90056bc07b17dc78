package bus_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/task"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "bus")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	hub, err := bus.Open(ctx, bus.Options{DataDir: dir})
	if err != nil {
		log.Fatal(err)
	}
	defer hub.Close()

	// Any task.Agent will do: a dialled A2A agent, a dialled MCP server, or your own.
	if _, err := hub.Work(bus.Upstream{Name: "echo", Kind: task.KindAgent, Agent: newAgent(echo)}); err != nil {
		log.Fatal(err)
	}
	for event, err := range hub.Send(ctx, &task.Request{
		Upstream: "echo",
		Message:  task.NewMessage(task.RoleUser, task.TextPart("hello")),
	}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(event.State(), event.Task.Artifacts[0].Parts[0].Text)
	}
	// Output: completed hello
}
