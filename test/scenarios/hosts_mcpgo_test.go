package scenarios

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	mcpgo "github.com/mark3labs/mcp-go/mcp"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/testkit"
)

func (h *host) connectMCPGo(t *testing.T, kind hostKind, bridge *testkit.Bridge, upstream string) {
	wire := mcpGoTransport(t, kind.transport, bridge, upstream)
	notice := func(n mcpgo.JSONRPCNotification) {
		if n.Method == "notifications/progress" {
			h.notice(n.Params.AdditionalFields["progressToken"], fmt.Sprint(n.Params.AdditionalFields["message"]))
		}
	}
	if kind.library == withTasks {
		wire.SetNotificationHandler(notice)
		h.callTool = (&taskHost{host: h, rawHost: newRawHost(t, wire, kind.elicits)}).callTool
		return
	}
	session := client.NewClient(wire, client.WithProtocolVersion(kind.revision), client.WithElicitationHandler(h))
	session.OnNotification(notice)
	if err := session.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	opened, err := session.Initialize(t.Context(), mcpgo.InitializeRequest{Params: mcpgo.InitializeParams{
		ProtocolVersion: kind.revision, ClientInfo: mcpgo.Implementation{Name: "host", Version: "1"},
	}})
	if err != nil || opened.ProtocolVersion != kind.revision {
		t.Fatalf("the host got %+v and error %v, want %s", opened, err, kind.revision)
	}
	h.callTool = func(ctx context.Context, name string, args arguments) (toolResult, error) {
		params := mcpgo.CallToolParams{Name: name, Arguments: args, Meta: &mcpgo.Meta{ProgressToken: h.user.Load().key}}
		result, err := session.CallTool(ctx, mcpgo.CallToolRequest{Params: params})
		if ctx.Err() != nil && kind.transport == "http" && kind.revision != newest {
			// mcp-go only drops the connection, which in a session cancels nothing. Ending the session does.
			session.Close()
		}
		return reread[toolResult](result, err)
	}
}

// Elicit is how mcp-go asks the user.
func (h *host) Elicit(_ context.Context, r mcpgo.ElicitationRequest) (*mcpgo.ElicitationResult, error) {
	return reread[*mcpgo.ElicitationResult](h.fillIn(r.Params.Message, r.Params.RequestedSchema), nil)
}

func mcpGoTransport(t *testing.T, name string, bridge *testkit.Bridge, upstream string) (wire transport.Interface) {
	if name == "stdio" {
		reader, writer := pipesTo(t, bridge, upstream)
		wire = transport.NewIO(reader, writer, io.NopCloser(strings.NewReader("")))
	} else {
		var err error
		if wire, err = transport.NewStreamableHTTP(mcpURL(bridge, upstream), transport.WithHTTPBasicClient(&http.Client{Transport: lateAnswers{}})); err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { wire.Close() })
	return wire
}

// lateAnswers lets an answer outlive the call that brought its question. mcp-go
// drops it once that call has returned a handle, which a hurried bridge does at once.
type lateAnswers struct{}

func (lateAnswers) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.GetBody != nil {
		body, _ := r.GetBody() // It is in memory.
		if sent, _ := io.ReadAll(body); rawjson.Get(sent, "result") != nil {
			r = r.WithContext(context.WithoutCancel(r.Context()))
		}
	}
	return http.DefaultTransport.RoundTrip(r)
}

// A rawHost speaks 2026-07-28 over mcp-go's transports, which keep JSON as it is.
type rawHost struct {
	wire         transport.Interface
	capabilities arguments
	lastID       atomic.Int64
}

func newRawHost(t *testing.T, wire transport.Interface, elicits bool) *rawHost {
	if err := wire.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	capabilities := arguments{"extensions": arguments{"io.modelcontextprotocol/tasks": arguments{}}}
	if elicits {
		capabilities["elicitation"] = arguments{}
	}
	return &rawHost{wire: wire, capabilities: capabilities}
}

func (h *rawHost) request(ctx context.Context, method string, params arguments, progressToken any) (json.RawMessage, error) {
	meta := arguments{"io.modelcontextprotocol/protocolVersion": newest, "io.modelcontextprotocol/clientCapabilities": h.capabilities}
	if params["_meta"] = meta; progressToken != nil {
		meta["progressToken"] = progressToken
	}
	header := http.Header{"Mcp-Protocol-Version": {newest}, "Mcp-Method": {method}}
	for _, member := range []string{"name", "taskId"} {
		if name, found := params[member].(string); found {
			header.Set("Mcp-Name", name)
		}
	}
	id := mcpgo.NewRequestId(h.lastID.Add(1))
	response, err := h.wire.SendRequest(ctx, transport.JSONRPCRequest{JSONRPC: "2.0", ID: id, Method: method, Params: params, Header: header})
	if _, onStdio := h.wire.(*transport.Stdio); onStdio && ctx.Err() != nil {
		return nil, h.wire.SendNotification(context.WithoutCancel(ctx), mcpgo.JSONRPCNotification{JSONRPC: "2.0", Notification: mcpgo.Notification{
			Method: "notifications/cancelled", Params: mcpgo.NotificationParams{AdditionalFields: arguments{"requestId": id}},
		}})
	}
	if err != nil {
		return nil, err
	}
	if response.Error != nil {
		return nil, fmt.Errorf("error %d: %s", response.Error.Code, response.Error.Message)
	}
	return response.Result, nil
}

// A taskHost has MCP's tasks extension, which neither Go SDK speaks.
type taskHost struct {
	*host
	*rawHost
}

type taskReply struct {
	toolResult
	ResultType, RequestState, TaskID, Status string
	InputRequests                            map[string]struct{ Params mcpgo.ElicitationParams }
	Result                                   toolResult
}

func (h *taskHost) responses(reply taskReply) arguments {
	responses := arguments{}
	for key, request := range reply.InputRequests {
		responses[key] = h.fillIn(request.Params.Message, request.Params.RequestedSchema)
	}
	return responses
}

func (h *taskHost) callTool(ctx context.Context, name string, args arguments) (toolResult, error) {
	for params := (arguments{"name": name, "arguments": args}); ; {
		reply, err := reread[taskReply](h.request(ctx, "tools/call", params, h.user.Load().key))
		switch {
		case err == nil && reply.ResultType == "input_required":
			params["inputResponses"], params["requestState"] = h.responses(reply), reply.RequestState
		case err == nil && reply.ResultType == "task":
			return h.poll(ctx, reply.TaskID)
		case !strings.HasPrefix(name, "bridge_") && strings.Contains(reply.text(), "still running"):
			return toolResult{}, fmt.Errorf("a host with tasks got a handle: %s", reply.text())
		default:
			return reply.toolResult, err
		}
	}
}

func (h *taskHost) poll(ctx context.Context, id string) (toolResult, error) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		reply, err := reread[taskReply](h.request(ctx, "tasks/get", arguments{"taskId": id}, nil))
		switch {
		case err != nil || reply.Status == "completed":
			return reply.Result, err
		case reply.Status == "input_required":
			_, err = h.request(ctx, "tasks/update", arguments{"taskId": id, "inputResponses": h.responses(reply)}, nil)
		case reply.Status != "working":
			return toolResult{IsError: true, Content: []struct{ Text string }{{reply.Status}}}, nil
		case h.user.Load().givesUp():
			_, err = h.request(ctx, "tasks/cancel", arguments{"taskId": id}, nil)
		}
		if err != nil {
			return toolResult{}, err
		}
	}
}
