package mcpside

import (
	"encoding/json/jsontext"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// agentCapabilities is what a caller that is no MCP host can do.
const agentCapabilities = `{"elicitation":{"form":{},"url":{}},"extensions":{"` + task.TasksExtension + `":{}}}`

// A serverRequest is a request, before it has an id or a revision.
type serverRequest struct {
	method string
	// call is whom it is for; nil for the bridge's own housekeeping.
	call *task.Call
	// params is an object without _meta, or nil.
	params jsontext.Value

	// tool and arguments are those of tools/call, which need not be scanned again.
	tool      string
	arguments jsontext.Value
	headers   []paramHeader

	progress bool   // asks for progress notifications
	taskID   string // the server's task that it waits for
}

// paramsOf returns an object with one member, a string.
func paramsOf(name, value string) jsontext.Value {
	return rawjson.Set(nil, name, rawjson.Quote(value))
}

// name returns what the Mcp-Name header says, if the method has one.
func (r *serverRequest) name() (string, bool) {
	if r.method == methodToolsCall {
		return r.tool, true
	}
	param := nameParam(r.method)
	return rawjson.GetString(r.params, param), param != ""
}

// repeatable reports whether no harm comes of the server seeing r twice.
func (r *serverRequest) repeatable() bool {
	return r.method != methodToolsCall && r.method != methodTasksUpdate
}

// encode returns the request as a line. Stateless requests say in _meta what
// others have said in initialize.
func (r *serverRequest) encode(id, clientInfo jsontext.Value, stateless bool) []byte {
	const envelope = 512
	w := rawjson.Writer{Bytes: make([]byte, 0, envelope)}
	jsonrpc.BeginCall(&w, id, r.method)
	w.BeginObject()
	r.writeMeta(&w, id, clientInfo, stateless)
	for name, value := range rawjson.Members(r.params) {
		w.Member(name, value)
	}
	if r.method == methodToolsCall {
		w.Key("name").Str(r.tool)
		w.Member("arguments", r.arguments)
	}
	w.EndObject()
	w.EndObject()
	return w.Bytes
}

func (r *serverRequest) writeMeta(w *rawjson.Writer, id, clientInfo jsontext.Value, stateless bool) {
	before := len(w.Bytes)
	w.Key("_meta").BeginObject()
	empty := len(w.Bytes)

	var host task.Host
	switch {
	case r.call == nil:
		host.Capabilities = jsontext.Value(agentCapabilities)
	case r.call.Host == nil:
		host.Capabilities = jsontext.Value(agentCapabilities)
		r.call.Trace.WriteMembers(w)
	default:
		host = *r.call.Host
		r.call.Trace.WriteMembers(w)
	}
	for name, value := range rawjson.Members(host.Meta) {
		if !isOurMeta(name) {
			w.Member(name, value)
		}
	}
	if r.progress {
		w.Key(metaProgressToken).Raw(id)
	}
	if stateless {
		if host.Capabilities.Kind() != '{' {
			host.Capabilities = jsontext.Value(`{}`)
		}
		w.Key(metaRevision).Str(revision20260728)
		w.Key(metaClientInfo).Raw(clientInfo)
		w.Key(metaCapabilities).Raw(host.Capabilities)
		w.OptStr(metaLogLevel, host.LogLevel)
	}
	if len(w.Bytes) == empty {
		w.Bytes = w.Bytes[:before]
		return
	}
	w.EndObject()
}

// isOurMeta reports whether a key of _meta is one that a caller may not set: a
// progress token, for one, would bring it the progress of another's call.
func isOurMeta(name string) bool {
	switch name {
	case metaProgressToken, metaRevision, metaClientInfo, metaCapabilities, metaLogLevel, metaSubscription, metaRelatedTask:
		return true
	}
	return new(task.Trace).ReadMember(name, rawjson.NewReader(nil))
}
