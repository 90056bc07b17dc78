package mcpside

import (
	"cmp"
	"encoding/json/jsontext"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A hostStream carries what a host is sent besides the response to its request.
type hostStream interface {
	// send may change doc, and does not keep it.
	send(doc []byte) error
}

// A hostRequest is one request of a host, on any transport and in any revision.
type hostRequest struct {
	server *Server
	stream hostStream
	header http.Header // nil on stdio

	id     jsontext.Value
	method string
	params jsontext.Value
	// malformed is why params could not be read, if they could not.
	malformed *jsonrpc.Error

	name          string // the member that nameParam gives
	arguments     jsontext.Value
	cursor        string
	responses     jsontext.Value
	state         string
	progressToken jsontext.Value

	revision string
	session  *hostSession // nil in 2026-07-28
	call     task.Call
	host     task.Host

	// retryAfter is set by a refusal that time will lift.
	retryAfter time.Duration
}

// parse reads a host's message. MCP, unlike JSON-RPC, has no request with a null id.
func (s *Server) parse(doc []byte) (jsonrpc.Message, *jsonrpc.Error) {
	message, failure := jsonrpc.Parse(doc, s.options().MaxDepth)
	if failure == nil && message.IsRequest() && message.ID.Kind() == 'n' {
		failure = jsonrpc.Errorf(jsonrpc.InvalidRequest, `"id" must not be null`)
	}
	return message, failure
}

// newRequest reads, in one pass, the parameters that several methods share.
func (s *Server) newRequest(message *jsonrpc.Message, call task.Call, stream hostStream) *hostRequest {
	q := &hostRequest{server: s, stream: stream, id: message.ID, method: message.Method, params: message.Params, call: call}
	q.call.Host = &q.host
	named := nameParam(q.method)
	r := rawjson.NewReader(q.params)
	for member := range r.Object() {
		switch member {
		case "_meta":
			q.readMeta(r)
		case "arguments":
			q.arguments = r.RawObject()
		case "cursor":
			q.cursor = r.Str()
		case "inputResponses":
			q.responses = r.RawObject()
		case "requestState":
			q.state = r.Str()
		default:
			if member == named && named != "" {
				q.name = r.Str()
			}
		}
	}
	if err := r.Err(); err != nil {
		q.malformed = jsonrpc.Errorf(jsonrpc.InvalidParams, "invalid params: %v", err)
	}
	return q
}

func (q *hostRequest) readMeta(r *rawjson.Reader) {
	var others rawjson.Builder
	for key := range r.Object() {
		switch key {
		case metaRevision:
			q.revision = r.Str()
		case metaCapabilities:
			q.host.Capabilities = r.RawObject()
		case metaLogLevel:
			q.host.LogLevel = readLogLevel(r)
		case metaProgressToken:
			q.progressToken = r.Optional()
		default:
			if strings.HasPrefix(key, "io.modelcontextprotocol/") || q.call.Trace.ReadMember(key, r) {
				continue
			}
			others.Add(key, r.Raw())
		}
	}
	q.host.Meta = others.Finish()
}

func readLogLevel(r *rawjson.Reader) string {
	level := r.Str()
	if level != "" && !mcp.LoggingLevel(level).ShouldSendTo(mcp.LoggingLevelDebug) {
		r.Fail("must be debug, info, notice, warning, error, critical, alert or emergency")
	}
	return level
}

// standsAlone reports whether the request is in the style of 2026-07-28, where
// each names its own revision and none belongs to a session.
func (q *hostRequest) standsAlone() bool {
	return q.revision != "" && !isSessionRevision(q.revision)
}

// admitAlone checks a request that has no session to speak for it.
func (q *hostRequest) admitAlone() *jsonrpc.Error {
	if q.revision == "" {
		return cmp.Or(q.malformed, jsonrpc.Errorf(jsonrpc.InvalidParams,
			"params._meta lacks %q; a host of an earlier revision has to begin with initialize", metaRevision))
	}
	if mismatch := q.checkHeader(headerRevision, q.revision); mismatch != nil {
		return mismatch
	}
	if q.revision != revision20260728 {
		return unsupportedRevision(q.revision)
	}
	if q.host.Capabilities == nil {
		return jsonrpc.Errorf(jsonrpc.InvalidParams, "params._meta lacks the object %q", metaCapabilities)
	}
	return q.checkRoutingHeaders()
}

func unsupportedRevision(requested string) *jsonrpc.Error {
	var data rawjson.Writer
	data.BeginObject()
	data.Key("supported").Strings([]string{revision20260728})
	data.Key("requested").Str(requested)
	data.EndObject()
	failure := jsonrpc.Errorf(codeUnsupportedRevision, "protocol version %q is not supported here; use %s", requested, revision20260728)
	failure.Data = data.Bytes
	return failure
}

func missingCapability(required jsontext.Value) *jsonrpc.Error {
	failure := jsonrpc.Errorf(codeMissingCapability, "this request needs the client capabilities %s", required)
	failure.Data = rawjson.Set(nil, "requiredCapabilities", required)
	return failure
}

// ref names a stored task on behalf of the request's caller.
func (q *hostRequest) ref(id string) *task.Ref { return &task.Ref{Call: q.call, ID: id} }

// sendToHost sends a request, or with a nil id a notification.
func sendToHost(stream hostStream, id jsontext.Value, method string, params jsontext.Value) error {
	w := rawjson.Borrow()
	defer w.Release()
	jsonrpc.BeginCall(w, id, method)
	if params == nil {
		params = jsontext.Value("{}")
	}
	w.Raw(params)
	w.EndObject()
	return stream.send(w.Bytes)
}
