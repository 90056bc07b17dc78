package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

// tourAsHost uses the agent as an MCP host would.
func tourAsHost(ctx context.Context, tell *narrator, url string) error {
	tell.chapter("1. An MCP host uses an A2A agent as a tool", "mcp-go's client ─MCP→ bridge ─NATS→ bridge ─A2A→ "+AgentName)
	host, err := connectHost(ctx, tell, url+"/mcp")
	if err != nil {
		return err
	}
	defer host.Close()

	tell.paragraph()
	tell.sent("tools/list", url+"/mcp")
	listed, err := host.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		return err
	}
	for _, tool := range listed.Tools {
		if strings.HasPrefix(tool.Name, AgentName) {
			tell.offered("tool", tool.Name, tool.Description)
		}
	}

	const tool, message = AgentName + "__redeliver", "Please deliver parcel PX-204 again."
	tell.paragraph()
	tell.sent("tools/call", fmt.Sprintf("%s %q", tool, message))
	result, err := host.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{
		Name: tool, Arguments: map[string]string{"message": message}, Meta: &mcp.Meta{ProgressToken: "tour"},
	}})
	if err != nil {
		return err
	}
	if len(result.Content) == 0 {
		return errors.New("the result is empty")
	}
	answer := mcp.GetTextFromContent(result.Content[0])
	if result.IsError {
		return errors.New(answer)
	}
	tell.received("result", answer)
	return nil
}

func connectHost(ctx context.Context, tell *narrator, url string) (*client.Client, error) {
	wire, err := transport.NewStreamableHTTP(url)
	if err != nil {
		return nil, err
	}
	host := client.NewClient(wire, client.WithElicitationHandler(customer{tell}))
	host.OnNotification(func(notification mcp.JSONRPCNotification) {
		if notification.Method == "notifications/progress" {
			tell.received("progress", fmt.Sprint(notification.Params.AdditionalFields["message"]))
		}
	})
	if err = host.Start(ctx); err == nil {
		_, err = host.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "tour", Version: "1.0.0"}}})
	}
	if err != nil {
		host.Close()
		return nil, err
	}
	return host, nil
}

// A customer stands in for the person to whom a host shows a question.
type customer struct{ tell *narrator }

func (c customer) Elicit(_ context.Context, request mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	const day = "Friday"
	c.tell.received("question", request.Params.Message)
	c.tell.sent("answer", day)
	return &mcp.ElicitationResult{ElicitationResponse: mcp.ElicitationResponse{
		Action: mcp.ElicitationResponseActionAccept, Content: map[string]string{"message": day},
	}}, nil
}
