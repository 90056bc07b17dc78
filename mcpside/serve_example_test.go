package mcpside_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

// An agent on the bus, called as a tool by an MCP host.
func ExampleServer() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "bridge")
	check(err)
	defer os.RemoveAll(dir)
	hub, err := bus.Open(ctx, bus.Options{DataDir: dir})
	check(err)
	defer hub.Close()
	_, err = hub.Work(bus.Upstream{Name: "desk", Kind: task.KindAgent, Agent: newDeskAgent()})
	check(err)

	server := mcpside.NewServer(hub, mcpside.ServerOptions{})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { server.Serve(w, r, "desk") }))
	defer web.Close()
	defer server.Close()

	host, err := sdk.NewClient(&sdk.Implementation{Name: "host"}, nil).Connect(ctx, &sdk.StreamableClientTransport{Endpoint: web.URL}, nil)
	check(err)
	defer host.Close()
	result, err := host.CallTool(ctx, &sdk.CallToolParams{Name: "echo", Arguments: map[string]string{"message": "hello"}})
	check(err)
	fmt.Println(result.Content[0].(*sdk.TextContent).Text)
	// Output: heard hello
}
