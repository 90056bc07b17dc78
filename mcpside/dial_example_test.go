package mcpside_test

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"net/http/httptest"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

func ExampleClient() {
	type person struct {
		Name string `json:"name"`
	}
	greeter := sdk.NewServer(&sdk.Implementation{Name: "greeter"}, nil)
	sdk.AddTool(greeter, &sdk.Tool{Name: "greet"}, func(_ context.Context, _ *sdk.CallToolRequest, who person) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "Hello, " + who.Name}}}, nil, nil
	})
	server := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return greeter }, nil))
	defer server.Close()

	client := mcpside.NewClient(mcpside.ClientOptions{Name: "greeter", URL: server.URL})
	defer client.Close()
	request := &task.Request{Skill: "greet", Arguments: jsontext.Value(`{"name":"Ada"}`)}
	for event, err := range client.Send(context.Background(), request) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(event.State(), event.Task.Artifacts[0].Parts[0].Text)
	}
	// Output: completed Hello, Ada
}
