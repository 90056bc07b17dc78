package a2aside_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"mcp-a2a-bridge/a2aside"
	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

// A deskHub stands in for the bus.
type deskHub struct{ task.Hub }

func (deskHub) Card(context.Context, *task.Call) (*agentcard.Card, error) {
	return &agentcard.Card{Name: "Support desk", Skills: []agentcard.Skill{{ID: "search_tickets"}}}, nil
}

func ExampleServer() {
	server := a2aside.NewServer(deskHub{}, a2aside.ServerOptions{PublicURL: "https://bridge.example"})
	defer server.Close()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server.Serve(w, r, "desk", strings.TrimPrefix(r.URL.Path, "/a2a/desk"))
	})

	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/a2a/desk/.well-known/agent-card.json", nil))
	card, err := agentcard.Read(response.Body.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(card.Name, card.Skills[0].ID, card.Interfaces[0].URL)
	// Output: Support desk search_tickets https://bridge.example/a2a/desk
}
