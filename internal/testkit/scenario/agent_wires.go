package scenario

import (
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	grpc03 "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	grpc10 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"

	"mcp-a2a-bridge/agentcard"
)

// An AgentWire is a binding and a version of A2A.
type AgentWire struct {
	Binding string
	Version a2a.ProtocolVersion
}

// NewAgent returns an agent that plays the scripts as plain skills. Its card
// offers each wire given, in that order, at /BINDING-VERSION. gRPC needs HTTP/2.
func NewAgent(journal Journal, wires ...AgentWire) http.Handler {
	scripts := &executor{journal: journal}
	handler := a2asrv.NewHandler(scripts, a2asrv.WithLogger(slog.New(slog.DiscardHandler)), a2asrv.WithCallInterceptors(scripts))
	mux, rpc := http.NewServeMux(), grpc.NewServer(grpc.MaxRecvMsgSize(32<<20))
	mux.Handle("/", rpc)
	for _, wire := range wires {
		var api http.Handler
		switch wire {
		case AgentWire{agentcard.BindingJSONRPC, a2a.Version}:
			api = a2asrv.NewJSONRPCHandler(handler)
		case AgentWire{agentcard.BindingJSONRPC, a2av0.Version}:
			api = a2av0.NewJSONRPCHandler(handler)
		case AgentWire{agentcard.BindingREST, a2a.Version}:
			api = a2asrv.NewRESTHandler(handler)
		case AgentWire{agentcard.BindingREST, a2av0.Version}:
			api = a2av0.NewRESTHandler(handler)
		case AgentWire{agentcard.BindingWebSocket, a2a.Version}:
			api = WebSocketFront(a2asrv.NewJSONRPCHandler(handler), nil)
		case AgentWire{agentcard.BindingGRPC, a2a.Version}:
			grpc10.NewHandler(handler).RegisterWith(rpc)
			continue
		case AgentWire{agentcard.BindingGRPC, a2av0.Version}:
			grpc03.NewHandler(handler).RegisterWith(rpc)
			continue
		}
		mux.Handle(wire.Path(), api)
		mux.Handle(wire.Path()+"/", http.StripPrefix(wire.Path(), api))
	}
	mux.HandleFunc("/.well-known/agent-card.json", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(agentCard(r.Host, wires))
	})
	return mux
}

// Path is where an agent serves the wire.
func (w AgentWire) Path() string {
	name := map[string]string{
		agentcard.BindingJSONRPC: "jsonrpc", agentcard.BindingREST: "rest", agentcard.BindingGRPC: "grpc", agentcard.BindingWebSocket: "websocket",
	}[w.Binding]
	return "/" + name + "-" + string(w.Version)
}

func (w AgentWire) String() string { return w.Path()[1:] }

func agentCard(host string, wires []AgentWire) *a2a.AgentCard {
	card := &a2a.AgentCard{
		Name: "scenario", Description: "Plays scripts for tests.", Version: "1",
		DefaultInputModes: []string{"*/*"}, DefaultOutputModes: []string{"*/*"},
		Capabilities: a2a.AgentCapabilities{Streaming: true, Extensions: []a2a.AgentExtension{{URI: agentcard.StructuredInputExtension}}},
	}
	for _, wire := range wires {
		url := "http://" + host + wire.Path()
		switch wire.Binding {
		case agentcard.BindingGRPC:
			url = "http://" + host
		case agentcard.BindingWebSocket:
			url = "ws://" + host + wire.Path()
		}
		card.SupportedInterfaces = append(card.SupportedInterfaces,
			&a2a.AgentInterface{URL: url, ProtocolBinding: a2a.TransportProtocol(wire.Binding), ProtocolVersion: wire.Version})
	}
	for _, id := range slices.Sorted(maps.Keys(agentScripts)) {
		card.Skills = append(card.Skills, a2a.AgentSkill{ID: id, Name: id, Description: "Plays the script " + id + ".", Tags: []string{"test"}})
	}
	return card
}
