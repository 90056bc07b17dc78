//go:build outside

// Package browser tests the dashboard in Chromium. With SCREENSHOTS set to a
// directory, it leaves a picture of each view there.
package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

const orderForm = `{"type":"object","required":["account","size"],"properties":{
	"account":{"type":"integer","title":"Account"},
	"size":{"type":"string","title":"Size","oneOf":[{"const":"s","title":"Small"},{"const":"l","title":"Large"}]},
	"extras":{"type":"array","title":"Extras","items":{"type":"string","enum":["lid","straw"]}},
	"urgent":{"type":"boolean","title":"Urgent","description":"It costs more."},
	"note":{"type":"string","title":"Note"}}}`

// order asks for a field of each kind. It has markup wherever a peer can put text.
func order(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if call.Params.InputResponses == nil {
		question := &mcp.ElicitParams{Message: "<img src=x> What will it be?", RequestedSchema: json.RawMessage(orderForm)}
		return &mcp.CallToolResult{RequestState: "asked", InputRequests: mcp.InputRequestMap{"order": question}}, nil
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "<img src=x> ordered"}}}, nil
}

func TestDashboard(t *testing.T) {
	chromium, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("%v; install it, or set CHROMIUM to its path", err)
	}
	journal := testkit.NewJournal(t)
	server := scenario.NewServer(journal, scenario.Stateless)
	server.AddTool(&mcp.Tool{Name: "order", Description: "<img src=x> Takes an order.", InputSchema: json.RawMessage(`{"type":"object"}`)}, order)
	bridge := testkit.Start(t, fmt.Sprintf(`
agents: {helper: {%s}}
mcpServers:
  desk: {url: %q, confirm: [echo], approver: operator, deny: [exit, misspelt]}
  gone: {command: ./no-such-program}`, testkit.StartAgent(t).Keys, testkit.ServeHTTP(t, server.Streamable())))

	command := testkit.Outside(t, "node", filepath.Join(testkit.Root(), "test", "browser", "dashboard.mjs"))
	command.Env = append(command.Env, "CHROMIUM="+chromium, "BRIDGE_URL="+bridge.URL(), "BRIDGE_TOKEN="+bridge.OperatorToken())
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if approved, denied := journal.Count(scenario.Started, "approved"), journal.Count(scenario.Started, "denied"); approved != 1 || denied != 0 {
		t.Errorf("the approved call ran %d times, and the denied one %d", approved, denied)
	}
}
