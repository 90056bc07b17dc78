package a2aside

import (
	"net/http"
	"reflect"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

func TestAnotherBridgeRestoresEveryErrorExactly(t *testing.T) {
	crossings := map[string]func(*task.Error) *task.Error{
		"JSON-RPC":  func(e *task.Error) *task.Error { return errorFromRPC(faultOf(e).rpcError(e)) },
		"WebSocket": func(e *task.Error) *task.Error { return errorFromRPC(wsFaultOf(e).rpcError(e)) },
		"gRPC":      func(e *task.Error) *task.Error { return errorFromGRPC(errorToGRPC(e)) },
		"HTTP+JSON": func(e *task.Error) *task.Error {
			var w rawjson.Writer
			return errorFromHTTP(restEnvelope{}.fail(&w, e), nil, w.Bytes)
		},
		"JSON-RPC under a failing status": func(e *task.Error) *task.Error {
			var w rawjson.Writer
			new(rpcEnvelope).fail(&w, e)
			return errorFromHTTP(faultOf(e).http, nil, w.Bytes)
		},
	}
	for name, cross := range crossings {
		for _, f := range faults {
			for _, sent := range []*task.Error{
				{Code: f.code, Message: "bare"},
				{
					Code: f.code, Message: `"limit" is ∞`, Field: "/limit", RetryAfter: 1500 * time.Millisecond,
					Details: []byte(`{"z":1,"a":9007199254740993}`),
					MCP:     &jsonrpc.Error{Code: -32001, Message: "the server's own", Data: []byte(`[9007199254740993]`)},
				},
			} {
				if got := cross(sent); !reflect.DeepEqual(got, sent) {
					t.Errorf("%s: %#v became %#v", name, sent, got)
				}
			}
		}
	}
}

func TestErrorsOfOtherAgents(t *testing.T) {
	const notCancelable = `[{"@type":"example.com/Unknown","x":1},{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"TASK_NOT_CANCELABLE"}]`
	for _, c := range []struct {
		got     *task.Error
		code    task.Code
		message string
	}{
		{errorFromRPC(&jsonrpc.Error{Code: -32001, Message: "gone"}), task.TaskNotFound, "gone"},
		{errorFromRPC(&jsonrpc.Error{Code: -32000}), task.Internal, "JSON-RPC error -32000"},
		{errorFromRPC(&jsonrpc.Error{Code: -32602, Message: "bad", Data: []byte(`"a string"`)}), task.InvalidParams, "bad"},
		{errorFromHTTP(400, nil, []byte(`{"error":{"code":400,"message":"late","details":`+notCancelable+`}}`)), task.TaskNotCancelable, "late"},
		{errorFromHTTP(404, nil, []byte(`{"code":-32001,"message":"as 0.3 says it"}`)), task.TaskNotFound, "as 0.3 says it"},
		{errorFromHTTP(404, nil, []byte(`<html>`)), task.MethodNotFound, "HTTP 404 Not Found"},
		{errorFromHTTP(401, nil, []byte(`{"error":"invalid_token"}`)), task.Unauthenticated, "invalid_token"},
		{errorFromGRPC(status.Error(codes.NotFound, "gone")), task.TaskNotFound, "gone"},
		{errorFromGRPC(status.Error(codes.Unknown, "KeyError")), task.Internal, "KeyError"},
	} {
		if c.got.Code != c.code || c.got.Message != c.message {
			t.Errorf("got %s %q, want %s %q", c.got.Code, c.got.Message, c.code, c.message)
		}
	}
	if got := errorFromHTTP(429, http.Header{"Retry-After": {"7"}}, nil); got.Code != task.Overloaded || got.RetryAfter != 7*time.Second {
		t.Errorf("429 with Retry-After became %#v", got)
	}
}
