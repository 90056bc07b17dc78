package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/gorilla/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"mcp-a2a-bridge/internal/rawjson"
)

const (
	exportedPath      = "/a2a/" + upstreamName
	socketSubprotocol = "a2a.v1"
	largestGRPC       = 64 << 20
)

func (r *rig) toolData() string {
	return `{"tool":"` + r.payload.tool + `","arguments":` + r.payload.args + `}`
}

// sendParams asks for no history, where the mark would come back unanswered.
func (r *rig) sendParams(returnImmediately bool) string {
	return fmt.Sprintf(`{"configuration":{"historyLength":0,"returnImmediately":%t},"message":{"messageId":%s,"role":"ROLE_USER","parts":[{"data":%s}]}}`,
		returnImmediately, idHole, r.toolData())
}

func (r *rig) a2aHeader() http.Header { return r.header("A2A-Version", "1.0") }

func sendMessage(r *rig) (call, error) {
	return r.posting(exportedPath, r.a2aHeader(), rpcRequest("SendMessage", r.sendParams(false))), nil
}

func streamMessage(r *rig) (call, error) {
	return r.posting(exportedPath, r.a2aHeader(), rpcRequest("SendStreamingMessage", r.sendParams(false))), nil
}

func sendOnREST(r *rig) (call, error) {
	return r.posting(exportedPath+"/message:send", r.a2aHeader(), r.sendParams(false)), nil
}

func sendMessageV03(r *rig) (call, error) {
	params := `{"configuration":{"historyLength":0,"blocking":true},"message":{"kind":"message","messageId":` + idHole +
		`,"role":"user","parts":[{"kind":"data","data":` + r.toolData() + `}]}}`
	return r.posting(exportedPath, r.header(), rpcRequest("message/send", params)), nil
}

// sendThenGet takes a task's id, and then asks for the task until it has ended.
func sendThenGet(r *rig) (call, error) {
	header := r.a2aHeader()
	send := r.posting(exportedPath, header, rpcRequest("SendMessage", r.sendParams(true)))
	return func(t ticket, reply *bytes.Buffer) (string, error) {
		_, err := send(t, reply)
		id := rawjson.Get(reply.Bytes(), "result", "task", "id")
		get := r.posting(exportedPath, header, rpcRequest("GetTask", `{"historyLength":0,"id":`+string(id)+`}`))
		for working := id != nil; working && err == nil; {
			reply.Reset()
			_, err = get(t, reply)
			state := rawjson.GetString(reply.Bytes(), "result", "status", "state")
			working = state == "TASK_STATE_SUBMITTED" || state == "TASK_STATE_WORKING"
		}
		return t.mark, err
	}, nil
}

func sendOnWebSocket(r *rig) (call, error) {
	dialer := websocket.Dialer{Subprotocols: []string{socketSubprotocol}, WriteBufferSize: 64 << 10}
	socket, _, err := dialer.Dial("ws://"+r.address+exportedPath+"/ws", r.a2aHeader()) //nolint:bodyclose // The dialler has read it into memory.
	if err != nil {
		return nil, err
	}
	r.atClose(func() { socket.Close() })
	write := func(message string) error { return socket.WriteMessage(websocket.TextMessage, []byte(message)) }
	return sharing(rpcRequest("SendMessage", r.sendParams(false)), write, func() ([]byte, error) {
		_, message, err := socket.ReadMessage()
		return message, err
	}), nil
}

// sendOnGRPC leaves both messages encoded, as the unknown fields of an Empty,
// or the caller would cost far more than the bridge.
func sendOnGRPC(r *rig) (call, error) {
	send := new(a2apb.SendMessageRequest)
	if err := protojson.Unmarshal([]byte(r.sendParams(false)), send); err != nil {
		return nil, err
	}
	send.Tenant = upstreamName
	encoded, err := proto.Marshal(send)
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient(r.address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestGRPC)))
	if err != nil {
		return nil, err
	}
	r.atClose(func() { conn.Close() })
	versioned := metadata.AppendToOutgoingContext(context.Background(), "a2a-version", "1.0")
	return func(t ticket, reply *bytes.Buffer) (string, error) {
		ctx, cancel := context.WithCancel(versioned)
		defer cancel()
		defer time.AfterFunc(patience, cancel).Stop() // A deadline would cross, and be the bridge's to keep.
		var request, response emptypb.Empty
		request.ProtoReflect().SetUnknown(bytes.Replace(encoded, []byte(markHole), []byte(t.mark), 1))
		err := conn.Invoke(ctx, a2apb.A2AService_SendMessage_FullMethodName, &request, &response)
		reply.Write(response.ProtoReflect().GetUnknown())
		return t.mark, err
	}, nil
}
