// Scenario-server runs the scenario server on stdin and stdout.
//
//	scenario-server JOURNAL REVISION
package main

import (
	"context"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/testkit/scenario"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: scenario-server JOURNAL REVISION")
	}
	server := scenario.NewServer(scenario.Journal(os.Args[1]), os.Args[2])
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
