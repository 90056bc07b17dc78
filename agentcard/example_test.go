package agentcard_test

import (
	"fmt"
	"log"
	"net/url"

	"mcp-a2a-bridge/agentcard"
)

func Example() {
	card, err := agentcard.Read([]byte(`{
		"name": "Travel",
		"url": "http://0.0.0.0:8000/rpc",
		"skills": [{"name": "Find flights"}]
	}`))
	if err != nil {
		log.Fatal(err)
	}
	endpoints, err := card.Endpoints(agentcard.Route{From: &url.URL{Scheme: "https", Host: "travel.example.com"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(card.Skills[0].ID)
	fmt.Println(endpoints[0].Repair)
	// Output:
	// find-flights
	// the card's endpoint http://0.0.0.0:8000/rpc is only known where the agent runs; using https://travel.example.com/rpc
}
