package a2aside

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"mcp-a2a-bridge/internal/httperr"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A fault is how one kind of failure is written on each binding.
type fault struct {
	code   task.Code
	reason string // of its google.rpc.ErrorInfo
	rpc    int64
	http   int
	grpc   codes.Code
}

// rpcServerError is JSON-RPC's code for a failure that A2A has none for.
const rpcServerError = -32000

// faults is read both ways. Where several rows share a form, the first is
// what that form means when it comes from an agent that is not a bridge.
var faults = [...]fault{
	{task.Internal, "INTERNAL_ERROR", jsonrpc.InternalError, 500, codes.Internal},
	{task.InvalidParams, "INVALID_PARAMS", jsonrpc.InvalidParams, 400, codes.InvalidArgument},
	{task.InvalidRequest, "INVALID_REQUEST", jsonrpc.InvalidRequest, 400, codes.InvalidArgument},
	{task.MethodNotFound, "METHOD_NOT_FOUND", jsonrpc.MethodNotFound, 404, codes.Unimplemented},

	{task.TaskNotFound, "TASK_NOT_FOUND", -32001, 404, codes.NotFound},
	{task.UnsupportedOperation, "UNSUPPORTED_OPERATION", -32004, 400, codes.FailedPrecondition},
	{task.TaskNotCancelable, "TASK_NOT_CANCELABLE", -32002, 400, codes.FailedPrecondition},
	{task.PushNotSupported, "PUSH_NOTIFICATION_NOT_SUPPORTED", -32003, 400, codes.FailedPrecondition},
	{task.ContentTypeNotSupported, "CONTENT_TYPE_NOT_SUPPORTED", -32005, 400, codes.InvalidArgument},
	{task.InvalidAgentResponse, "INVALID_AGENT_RESPONSE", -32006, 500, codes.Internal},
	{task.ExtendedCardNotConfigured, "EXTENDED_AGENT_CARD_NOT_CONFIGURED", -32007, 400, codes.FailedPrecondition},
	{task.ExtensionRequired, "EXTENSION_SUPPORT_REQUIRED", -32008, 400, codes.FailedPrecondition},
	{task.VersionNotSupported, "VERSION_NOT_SUPPORTED", -32009, 400, codes.FailedPrecondition},

	{task.UnknownSkill, "INVALID_PARAMS", jsonrpc.InvalidParams, 400, codes.InvalidArgument},
	{task.UnknownUpstream, "UNKNOWN_AGENT", rpcServerError, 404, codes.NotFound},
	{task.Unauthenticated, "UNAUTHENTICATED", rpcServerError, 401, codes.Unauthenticated},
	{task.Forbidden, "UNAUTHORIZED", rpcServerError, 403, codes.PermissionDenied},
	{task.Overloaded, "RATE_LIMITED", rpcServerError, 429, codes.ResourceExhausted},
	{task.TooLarge, "TOO_LARGE", jsonrpc.InvalidRequest, 413, codes.ResourceExhausted},
	{task.Unavailable, "UNAVAILABLE", jsonrpc.InternalError, 503, codes.Unavailable},
	{task.Timeout, "TIMEOUT", jsonrpc.InternalError, 504, codes.DeadlineExceeded},
	{task.Abandoned, "ABANDONED", jsonrpc.InternalError, 499, codes.Canceled},
	{task.OutcomeUnknown, "OUTCOME_UNKNOWN", jsonrpc.InternalError, 502, codes.Unknown},
}

// findFault returns the first fault that matches, or else the internal error.
func findFault(matches func(fault) bool) (fault, bool) {
	for _, f := range faults {
		if matches(f) {
			return f, true
		}
	}
	return faults[0], false
}

func faultOf(failure *task.Error) fault {
	f, _ := findFault(func(f fault) bool { return f.code == failure.Code })
	return f
}

// wsFaultOf gives the failures that the WebSocket binding has its own words for.
func wsFaultOf(failure *task.Error) fault {
	f := faultOf(failure)
	switch failure.Code {
	case task.Forbidden:
		f.reason = "WS_PERMISSION_DENIED"
	case task.Overloaded:
		f.reason = "WS_RATE_LIMITED"
	}
	return f
}

const (
	errorDomain = "a2a-protocol.org"

	// These keys of an ErrorInfo's metadata let another bridge restore the
	// failure. The last two hold JSON as text, so that gRPC cannot round it.
	keyBridgeCode = "bridgeCode"
	keyAgentData  = "agentData"
	keyMCPError   = "mcpError"
)

// status returns the failure as a google.rpc.Status, whose details every
// binding carries.
func (f fault) status(failure *task.Error) *status.Status {
	info := &errdetails.ErrorInfo{Reason: f.reason, Domain: errorDomain, Metadata: map[string]string{keyBridgeCode: string(failure.Code)}}
	if failure.Details != nil {
		info.Metadata[keyAgentData] = validUTF8(string(failure.Details))
	}
	if failure.MCP != nil {
		var w rawjson.Writer
		failure.MCP.Write(&w)
		info.Metadata[keyMCPError] = validUTF8(string(w.Bytes))
	}
	message := validUTF8(failure.Message)
	// WithDetails fails only on the code OK and on invalid UTF-8.
	s, _ := status.New(f.grpc, message).WithDetails(info)
	if failure.Field != "" {
		violation := &errdetails.BadRequest_FieldViolation{Field: validUTF8(failure.Field), Description: message}
		s, _ = s.WithDetails(&errdetails.BadRequest{FieldViolations: []*errdetails.BadRequest_FieldViolation{violation}})
	}
	if failure.RetryAfter > 0 {
		s, _ = s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(failure.RetryAfter)})
	}
	return s
}

func validUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// detailsJSON leaves out a detail whose type is not linked in.
func detailsJSON(s *status.Status) jsontext.Value {
	var w rawjson.Writer
	w.BeginArray()
	for _, detail := range s.Proto().GetDetails() {
		if doc, err := protojson.Marshal(detail); err == nil {
			w.Raw(doc)
		}
	}
	w.EndArray()
	details := jsontext.Value(w.Bytes)
	_ = details.Compact() // It was valid as protojson wrote it.
	return details
}

func (f fault) rpcError(failure *task.Error) *jsonrpc.Error {
	return &jsonrpc.Error{Code: f.rpc, Message: failure.Message, Data: detailsJSON(f.status(failure))}
}

// writeREST writes the body of an HTTP+JSON error.
func (f fault) writeREST(w *rawjson.Writer, failure *task.Error) {
	w.BeginObject()
	w.Key("error").BeginObject()
	w.Key("code").Int(int64(f.http))
	w.Key("status").Str(code.Code(f.grpc).String())
	w.Key("message").Str(failure.Message)
	w.Key("details").Raw(detailsJSON(f.status(failure)))
	w.EndObject()
	w.EndObject()
}

func errorToGRPC(err error) error {
	if err == nil {
		return nil
	}
	failure := task.AsError(err)
	return faultOf(failure).status(failure).Err()
}

// errorFromRPC reads the error of a JSON-RPC or WebSocket response.
func errorFromRPC(e *jsonrpc.Error) *task.Error {
	// An agent may mean anything by the one code that JSON-RPC leaves to it.
	f, _ := findFault(func(f fault) bool { return f.rpc == e.Code && e.Code != rpcServerError })
	switch e.Code {
	case jsonrpc.ParseError:
		f.code = task.InvalidRequest
	case -31401: // a2a-go's own two codes
		f.code = task.Unauthenticated
	case -31403:
		f.code = task.Forbidden
	}
	return restoreError(f.code, cmp.Or(e.Message, fmt.Sprintf("JSON-RPC error %d", e.Code)), e.Data)
}

// errorFromHTTP reads a response whose status is not a success. Its body may
// be an HTTP+JSON error of either version, a JSON-RPC error, or anything else.
func errorFromHTTP(statusCode int, header http.Header, body []byte) *task.Error {
	if rawjson.Check(body, 0) != nil {
		body = nil
	}
	if inner := rawjson.Get(body, "error"); inner.Kind() == '{' {
		body = inner
	}
	f, _ := findFault(func(f fault) bool { return f.http == statusCode })
	switch statusCode {
	case http.StatusMethodNotAllowed, http.StatusNotImplemented:
		f.code = task.MethodNotFound
	case http.StatusUnsupportedMediaType:
		f.code = task.ContentTypeNotSupported
	}
	message := cmp.Or(rawjson.GetString(body, "message"), rawjson.GetString(body, "detail"), rawjson.GetString(body, "error"),
		strings.TrimSpace(fmt.Sprintf("HTTP %d %s", statusCode, http.StatusText(statusCode))))

	failure := restoreError(f.code, message, rawjson.Get(body, "details"))
	if rpcCode := rawjson.NewReader(rawjson.Get(body, "code")).Int(); rpcCode < 0 {
		failure = errorFromRPC(&jsonrpc.Error{Code: rpcCode, Message: message, Data: rawjson.Get(body, "data")})
		if failure.Code == task.Internal {
			failure.Code = f.code
		}
	}
	failure.RetryAfter = cmp.Or(failure.RetryAfter, httperr.RetryAfter(header))
	return failure
}

// errorFromGRPC reads the error of a gRPC call. The codes Unavailable and
// Canceled may also be the transport's own, which only the caller can tell.
func errorFromGRPC(err error) *task.Error {
	s, ok := status.FromError(err)
	if !ok {
		return task.AsError(err)
	}
	// Unknown is what an uncaught exception becomes.
	f, _ := findFault(func(f fault) bool { return f.grpc == s.Code() && s.Code() != codes.Unknown })
	var details jsontext.Value
	if len(s.Proto().GetDetails()) > 0 {
		details = detailsJSON(s)
	}
	return restoreError(f.code, cmp.Or(s.Message(), s.Code().String()), details)
}

// restoreError refines what a binding's own code says by the details.
func restoreError(kind task.Code, message string, details jsontext.Value) *task.Error {
	failure := &task.Error{Code: kind, Message: message}
	if details.Kind() != 'n' {
		failure.Details = details
	}
	for doc := range rawjson.Elements(details) {
		var packed anypb.Any
		if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(doc, &packed) != nil {
			continue
		}
		switch detail, _ := packed.UnmarshalNew(); detail := detail.(type) {
		case *errdetails.ErrorInfo:
			restoreInfo(failure, detail)
		case *errdetails.RetryInfo:
			failure.RetryAfter = detail.GetRetryDelay().AsDuration()
		case *errdetails.BadRequest:
			if violations := detail.GetFieldViolations(); len(violations) > 0 {
				failure.Field = violations[0].GetField()
			}
		}
	}
	return failure
}

func restoreInfo(failure *task.Error, info *errdetails.ErrorInfo) {
	if f, ours := findFault(func(f fault) bool { return string(f.code) == info.Metadata[keyBridgeCode] }); ours {
		failure.Code = f.code
		failure.Details = checkedJSON(info.Metadata[keyAgentData])
		failure.MCP = jsonrpc.ReadError(checkedJSON(info.Metadata[keyMCPError]))
		return
	}
	switch info.Reason {
	case "WS_UNAUTHENTICATED", "WS_CREDENTIALS_EXPIRED":
		failure.Code = task.Unauthenticated
	case "WS_PERMISSION_DENIED":
		failure.Code = task.Forbidden
	case "WS_RATE_LIMITED", "WS_TOO_MANY_IN_FLIGHT":
		failure.Code = task.Overloaded
	default:
		if f, known := findFault(func(f fault) bool { return f.reason == info.Reason }); known && f.code != task.Internal {
			failure.Code = f.code
		}
	}
}

func checkedJSON(text string) jsontext.Value {
	if doc := []byte(text); rawjson.Check(doc, 0) == nil {
		return doc
	}
	return nil
}
