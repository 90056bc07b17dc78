package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/gorilla/websocket"
	"google.golang.org/grpc"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
)

// A farAgent answers a message with a finished task, whose artifact has the
// message's parts.
type farAgent struct {
	binding string
	v03     bool
	streams bool // the parts come streamPieces times, each as a chunk
}

func (a farAgent) start(r *rig) (config string, err error) {
	var endpoint string
	switch a.binding {
	case agentcard.BindingGRPC:
		server := grpc.NewServer(grpc.MaxRecvMsgSize(largestGRPC))
		a2apb.RegisterA2AServiceServer(server, grpcAgent{})
		endpoint, err = r.serve(server.Serve)
	case agentcard.BindingWebSocket:
		endpoint, err = r.serveHTTP(http.HandlerFunc(a.serveSocket))
	default:
		endpoint, err = r.serveHTTP(http.HandlerFunc(a.serveCall))
	}
	if err != nil {
		return "", err
	}
	card := a.card(endpoint)
	address, err := r.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { jsonrpc.Respond(w, http.StatusOK, card) }))
	// The endpoint is named too, since it is not at the card's origin.
	return fmt.Sprintf("agents: {%s: {url: 'http://%s', endpoint: 'http://%s'}}", upstreamName, address, endpoint), err
}

func (a farAgent) card(endpoint string) []byte {
	version := "1.0"
	if a.v03 {
		version = "0.3"
	}
	return fmt.Appendf(nil, `{"name":"Far","description":"Gives back what it gets.","version":"1","capabilities":{"streaming":%t},`+
		`"supportedInterfaces":[{"url":"http://%s","protocolBinding":%q,"protocolVersion":%q}],"defaultInputModes":["text/plain","image/png"],`+
		`"defaultOutputModes":["text/plain","image/png"],"skills":[{"id":"echo","name":"Echo","description":"Gives it back.","tags":["bench"]}]}`,
		a.streams, endpoint, a.binding, version)
}

func (a farAgent) result(params []byte) []byte {
	id, parts := rand.Text(), rawjson.Get(params, "message", "parts")
	format := `{"task":{"id":%[1]q,"contextId":%[1]q,"status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"artifactId":"1","parts":%[2]s}]}}`
	if a.v03 {
		format = `{"kind":"task","id":%[1]q,"contextId":%[1]q,"status":{"state":"completed"},"artifacts":[{"artifactId":"1","parts":%[2]s}]}`
	}
	return fmt.Appendf(nil, format, id, []byte(parts))
}

func (a farAgent) serveCall(w http.ResponseWriter, r *http.Request) {
	body, err := jsonrpc.ReadBody(r.Body, r.ContentLength, jsonrpc.DefaultMaxReplyBytes)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case a.binding == agentcard.BindingREST:
		jsonrpc.Respond(w, http.StatusOK, a.result(body))
	case a.streams:
		streamChunks(w, readFarRequest(body))
	default:
		request := readFarRequest(body)
		jsonrpc.Respond(w, http.StatusOK, request.response(a.result(request.params)))
	}
}

func streamChunks(w http.ResponseWriter, request farRequest) {
	id, parts := rand.Text(), []byte(rawjson.Get(request.params, "message", "parts"))
	send := func(format string, args ...any) { sendEvent(w, request.response(fmt.Appendf(nil, format, args...))) }
	send(`{"task":{"id":%[1]q,"contextId":%[1]q,"status":{"state":"TASK_STATE_WORKING"}}}`, id)
	for i := range streamPieces {
		send(`{"artifactUpdate":{"taskId":%[1]q,"contextId":%[1]q,"append":%[2]t,"artifact":{"artifactId":"1","parts":%[3]s}}}`, id, i > 0, parts)
	}
	send(`{"statusUpdate":{"taskId":%[1]q,"contextId":%[1]q,"status":{"state":"TASK_STATE_COMPLETED"}}}`, id)
}

func (a farAgent) serveSocket(w http.ResponseWriter, r *http.Request) {
	socket, err := (&websocket.Upgrader{Subprotocols: []string{socketSubprotocol}}).Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has answered.
	}
	defer socket.Close()
	for err == nil {
		var message []byte
		if _, message, err = socket.ReadMessage(); err == nil {
			request := readFarRequest(message)
			err = socket.WriteMessage(websocket.TextMessage, request.response(a.result(request.params)))
		}
	}
}

type grpcAgent struct {
	a2apb.UnimplementedA2AServiceServer
}

func (grpcAgent) SendMessage(_ context.Context, request *a2apb.SendMessageRequest) (*a2apb.SendMessageResponse, error) {
	id := rand.Text()
	return &a2apb.SendMessageResponse{Payload: &a2apb.SendMessageResponse_Task{Task: &a2apb.Task{
		Id: id, ContextId: id, Status: &a2apb.TaskStatus{State: a2apb.TaskState_TASK_STATE_COMPLETED},
		Artifacts: []*a2apb.Artifact{{ArtifactId: "1", Parts: request.GetMessage().GetParts()}},
	}}}, nil
}

// A farRequest is JSON-RPC, taken on trust so that a far end costs little.
type farRequest struct {
	method     string
	id, params []byte
}

func readFarRequest(message []byte) farRequest {
	return farRequest{rawjson.GetString(message, "method"), rawjson.Get(message, "id"), rawjson.Get(message, "params")}
}

func (r farRequest) response(result []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, r.id, result)
}

func sendEvent(w http.ResponseWriter, message []byte) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\n", message)
	_ = http.NewResponseController(w).Flush() // The caller finds its reply short.
}
