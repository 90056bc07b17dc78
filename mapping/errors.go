package mapping

import (
	"fmt"
	"math"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/task"
)

// resourceNotFound is MCP's code for that before revision 2026-07-28.
const resourceNotFound = -32002

// ServerError returns an MCP server's error as ours, keeping the original.
// Codes outside JSON-RPC's own mean other things in A2A, so they do not carry over.
func ServerError(failure *jsonrpc.Error) *task.Error {
	coded := &task.Error{Code: task.Internal, Message: failure.Message, MCP: failure}
	switch failure.Code {
	case jsonrpc.InvalidParams, resourceNotFound:
		coded.Code = task.InvalidParams
	case jsonrpc.MethodNotFound:
		coded.Code = task.UnsupportedOperation
	}
	return coded
}

// Failure returns how a host hears of a failed tools/call. An unknown tool is
// a JSON-RPC error, and so is a server's own error on a mirror or for a nil
// tool. Anything else is a result with the reason, which a model can read and
// act on. Exactly one of the two results is nil.
func Failure(tool *Tool, err error) (*Result, *jsonrpc.Error) {
	failure := task.AsError(err)
	if failure.MCP != nil && (tool == nil || tool.Mirror) || failure.Code == task.UnknownSkill || failure.Code == task.UnknownUpstream {
		return nil, RPCError(failure)
	}
	reason := failure.Message
	if failure.RetryAfter > 0 {
		reason += fmt.Sprintf(" (try again in %.0f s)", math.Ceil(failure.RetryAfter.Seconds()))
	}
	result := TextResult(reason)
	result.IsError = true
	return result, nil
}

// RPCError returns err as MCP's error: a server's own if it was one, and
// otherwise with one of JSON-RPC's codes, never an agent's.
func RPCError(err error) *jsonrpc.Error {
	failure := task.AsError(err)
	if failure.MCP != nil {
		return failure.MCP
	}
	code := int64(jsonrpc.InternalError)
	switch failure.Code {
	case task.InvalidParams, task.UnknownSkill, task.UnknownUpstream, task.TaskNotFound, task.TaskNotCancelable, task.ContentTypeNotSupported:
		code = jsonrpc.InvalidParams
	case task.MethodNotFound, task.UnsupportedOperation:
		code = jsonrpc.MethodNotFound
	case task.InvalidRequest, task.TooLarge, task.Forbidden, task.Unauthenticated:
		code = jsonrpc.InvalidRequest
	}
	return &jsonrpc.Error{Code: code, Message: failure.Message}
}
