// Package demo is what `bridge demo` runs: a sample MCP server, a sample A2A
// agent, and a tour that calls each from the other protocol. All of it is built
// on the protocols' own libraries, and none of it knows the bridge's code.
package demo

import (
	"net"
	"net/http"
	"time"
)

// The names under which the tour expects the samples on the bridge.
const (
	AgentName  = "courier"
	ServerName = "desk"
)

// Samples are the agent and the server, on a free loopback port.
type Samples struct {
	AgentURL, ServerURL string
	server              *http.Server
}

// StartSamples serves the samples until they are closed.
func StartSamples() (*Samples, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	base := "http://" + listener.Addr().String()
	routes := http.NewServeMux()
	routes.Handle("/mcp", deskHandler())
	routes.Handle("/", courierHandler(base))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	return &Samples{AgentURL: base, ServerURL: base + "/mcp", server: server}, nil
}

// Close stops the samples.
func (s *Samples) Close() { s.server.Close() }
