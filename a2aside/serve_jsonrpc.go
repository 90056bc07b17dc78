package a2aside

import (
	"encoding/json/jsontext"
	"net/http"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// An rpcEnvelope answers the JSON-RPC request with an id.
type rpcEnvelope struct{ id jsontext.Value }

func (e *rpcEnvelope) begin(w *rawjson.Writer) { jsonrpc.BeginResult(w, e.id) }

func (e *rpcEnvelope) end(w *rawjson.Writer) { w.EndObject() }

// fail keeps to the status 200, since clients drop the body of any other,
// except where proxies and retrying clients need to see the refusal.
func (e *rpcEnvelope) fail(w *rawjson.Writer, failure *task.Error) int {
	f := faultOf(failure)
	jsonrpc.WriteError(w, e.id, f.rpcError(failure))
	if failure.Code == task.Overloaded || failure.Code == task.TooLarge && e.id == nil {
		return f.http
	}
	return http.StatusOK
}

func (s *Server) serveJSONRPC(w http.ResponseWriter, r *http.Request, upstream string) {
	reply := new(rpcEnvelope)
	x := exchange{server: s, response: w, request: r, envelope: reply, mediaType: "application/json"}
	body, err := x.readBody()
	if err != nil {
		x.fail(err)
		return
	}
	call, malformed := parseCall(body, s.options.MaxDepth)
	if malformed == nil && call.ID == nil {
		malformed = jsonrpc.Errorf(jsonrpc.InvalidRequest, `"id" is missing; every A2A call has an answer`)
	}
	if malformed != nil {
		var doc rawjson.Writer
		jsonrpc.WriteError(&doc, call.ID, malformed)
		x.respond(http.StatusOK, doc.Bytes)
		return
	}
	reply.id = call.ID
	in := newInbound(r, r.Header, upstream)
	err = in.readCall(&call, askedVersion(r))
	x.eventsOnly = in.version == version03 && in.op.streams()
	if err != nil {
		x.fail(err)
		return
	}
	x.run(in)
}

// parseCall reads a JSON-RPC request or notification.
func parseCall(doc []byte, maxDepth int) (jsonrpc.Message, *jsonrpc.Error) {
	call, malformed := jsonrpc.Parse(doc, maxDepth)
	if malformed == nil && call.IsResponse() {
		malformed = jsonrpc.Errorf(jsonrpc.InvalidRequest, `"method" is missing`)
	}
	return call, malformed
}

// readCall reads a call in the version asked for. The two versions share no
// method name, so where none is asked for, the name tells.
func (in *inbound) readCall(call *jsonrpc.Message, asked string) error {
	in.op, in.version = operationOf(call.Method)
	switch {
	case asked != "" && asked != version10 && asked != version03:
		return task.Errorf(task.VersionNotSupported, "A2A version %.20q is not served; use 1.0 or 0.3", asked)
	case in.op == "":
		return task.Errorf(task.MethodNotFound, "A2A has no method %.100q", call.Method)
	case asked != "" && asked != in.version:
		return task.Errorf(task.MethodNotFound, "A2A %s has no method %q; there it is %q", asked, call.Method, in.op.method(asked))
	}
	return in.readParams(call.Params)
}
