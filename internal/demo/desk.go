package demo

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

type ticket struct{ id, status, subject, body string }

func (t ticket) String() string { return fmt.Sprintf("ticket://%s [%s] %s", t.id, t.status, t.subject) }

// A desk holds a shop's support tickets.
type desk struct {
	mu      sync.Mutex
	tickets []ticket
}

// deskHandler serves an MCP server with a tool that reads, a tool that says it
// is destructive, and a resource.
func deskHandler() http.Handler {
	d := &desk{tickets: []ticket{
		{"1041", "closed", "Wrong size delivered", "The boots were a 41, not a 43. We sent another pair."},
		{"1042", "open", "Missed my parcel", "Nobody was home when PX-204 came. Can it come again?"},
		{"1043", "open", "Invoice shows the old address", "Please send the March invoice again, to the new office."},
		{"1044", "open", "Parcel arrived wet", "The box of PX-311 was soaked, but the books are fine."},
	}}
	tools := server.NewMCPServer("Support desk", "1.0.0")
	tools.AddTool(mcp.NewTool("search_tickets",
		mcp.WithDescription("Finds the support tickets that mention some text."),
		mcp.WithString("query", mcp.Required(), mcp.Description("The text to look for, such as parcel.")),
		mcp.WithReadOnlyHintAnnotation(true), mcp.WithDestructiveHintAnnotation(false),
	), d.search)
	tools.AddTool(mcp.NewTool("close_ticket",
		mcp.WithDescription("Closes a support ticket for good."),
		mcp.WithString("id", mcp.Required(), mcp.Description("The ticket's number, such as 1042.")),
		mcp.WithDestructiveHintAnnotation(true),
	), d.close)
	tools.AddResourceTemplate(mcp.NewResourceTemplate("ticket://{id}", "Ticket",
		mcp.WithTemplateDescription("One support ticket, in full."), mcp.WithTemplateMIMEType("text/plain"),
	), d.read)
	return server.NewStreamableHTTPServer(tools)
}

func (d *desk) search(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	query, err := request.RequireString("query")
	if err != nil {
		return mcp.NewToolResultErrorFromErr("wrong arguments", err), nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	var found []string
	for _, t := range d.tickets {
		if strings.Contains(strings.ToLower(t.subject+"\n"+t.body), strings.ToLower(query)) {
			found = append(found, t.String())
		}
	}
	if found == nil {
		return mcp.NewToolResultText(fmt.Sprintf("No ticket mentions %q.", query)), nil
	}
	return mcp.NewToolResultText(strings.Join(found, "\n")), nil
}

func (d *desk) close(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t, err := d.find(request.GetString("id", ""))
	if err != nil {
		return mcp.NewToolResultErrorFromErr("nothing was closed", err), nil
	}
	t.status = "closed"
	return mcp.NewToolResultText(t.String()), nil
}

func (d *desk) read(_ context.Context, request mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t, err := d.find(strings.TrimPrefix(request.Params.URI, "ticket://"))
	if err != nil {
		return nil, err
	}
	return []mcp.ResourceContents{mcp.TextResourceContents{URI: request.Params.URI, MIMEType: "text/plain", Text: t.subject + "\n" + t.body}}, nil
}

func (d *desk) find(id string) (*ticket, error) {
	at := slices.IndexFunc(d.tickets, func(t ticket) bool { return t.id == id })
	if at < 0 {
		return nil, fmt.Errorf("there is no ticket %q", id)
	}
	return &d.tickets[at], nil
}
