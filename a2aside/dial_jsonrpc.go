package a2aside

import (
	"fmt"
	"net/http"
	"net/url"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
)

// rpcBinding is JSON-RPC over HTTP.
type rpcBinding struct {
	endpoint *url.URL
	tenant   string
	maxDepth int
}

func (b *rpcBinding) request(call *wireCall) (string, *url.URL, []byte) {
	w := rawjson.Writer{Bytes: make([]byte, 0, call.sizeHint())}
	beginRPCCall(&w, []byte(`"1"`), call, b.tenant) // HTTP pairs the response with it, not the id.
	w.EndObject()
	return http.MethodPost, b.endpoint, w.Bytes
}

func (b *rpcBinding) read(call *wireCall, doc []byte) (wireReply, error) {
	response, err := parseRPCResponse(doc, b.maxDepth)
	if err != nil {
		return wireReply{}, err
	}
	return readRPCResponse(call.op, &response)
}

// beginRPCCall writes a JSON-RPC request, and leaves it open.
func beginRPCCall(w *rawjson.Writer, id []byte, call *wireCall, tenant string) {
	jsonrpc.BeginCall(w, id, call.op.method(call.version))
	if call.version == version03 {
		call.writeParams(w, tenant, writeMessageV03)
	} else {
		call.writeParams(w, tenant, writeMessageV10)
	}
}

func parseRPCResponse(doc []byte, maxDepth int) (jsonrpc.Message, error) {
	response, problem := jsonrpc.Parse(doc, maxDepth)
	if problem == nil {
		return response, nil
	}
	// Only Check's own error tells a limit from bad JSON.
	if err := rawjson.Check(doc, maxDepth); err != nil {
		return response, unreadableReply(err)
	}
	return response, unreadableReply(fmt.Errorf("it is no JSON-RPC response: %s", problem.Message))
}

func readRPCResponse(op operation, response *jsonrpc.Message) (wireReply, error) {
	if response.Error != nil {
		return wireReply{}, errorFromRPC(response.Error)
	}
	return readResult(op, response.Result)
}
