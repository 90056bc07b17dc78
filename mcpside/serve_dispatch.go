package mcpside

import (
	"context"
	"errors"
	"strings"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// answer writes the response to q. Every transport and revision ends here. It
// returns the error that the response holds, if it holds one.
func (q *hostRequest) answer(ctx context.Context, w *rawjson.Writer) *jsonrpc.Error {
	start := len(w.Bytes)
	jsonrpc.BeginResult(w, q.id)
	w.BeginObject()
	err := q.dispatch(ctx, w)
	if err == nil {
		w.EndObject()
		w.EndObject()
		return nil
	}
	failure, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		q.noteRetry(err)
		failure = mapping.RPCError(err)
	}
	w.Bytes = w.Bytes[:start]
	jsonrpc.WriteError(w, q.id, failure)
	return failure
}

// dispatch writes the members of q's result.
func (q *hostRequest) dispatch(ctx context.Context, w *rawjson.Writer) error {
	if q.malformed != nil {
		return q.malformed
	}
	if q.session != nil && strings.HasSuffix(q.method, "/list") {
		q.session.watchOnce(ctx) // Or a change just after the list was read could go untold.
	}
	switch q.method {
	case methodToolsCall:
		return q.callTool(ctx, w)
	case methodToolsList:
		return q.listTools(ctx, w)
	}
	if isQuery(q.method) {
		return q.query(ctx, w)
	}
	if q.session != nil {
		return q.dispatchInSession(ctx, w)
	}
	switch q.method {
	case methodDiscover:
		return q.discover(ctx, w)
	case methodListen:
		return q.listen(ctx, w)
	case methodTasksGet, methodTasksUpdate, methodTasksCancel:
		return q.serveTask(ctx, w)
	}
	return q.unknownMethod()
}

func (q *hostRequest) dispatchInSession(ctx context.Context, w *rawjson.Writer) error {
	switch q.method {
	case methodInitialize:
		return q.initialize(ctx, w)
	case methodPing:
		return nil
	case methodSetLevel:
		return q.session.setLogLevel(q.params)
	case methodResourcesSubscribe, methodResourcesUnsubscribe:
		return q.session.subscribe(ctx, rawjson.GetString(q.params, "uri"), q.method == methodResourcesSubscribe)
	}
	return q.unknownMethod()
}

func (q *hostRequest) unknownMethod() error {
	return jsonrpc.Errorf(jsonrpc.MethodNotFound, "this endpoint has no method %q in MCP %s", q.method, q.revision)
}

// needName refuses a request that lacks the tool, prompt, URI or task that it is about.
func (q *hostRequest) needName() error {
	if member := nameParam(q.method); member != "" && q.name == "" {
		return jsonrpc.Errorf(jsonrpc.InvalidParams, "%s needs the string %q", q.method, member)
	}
	return nil
}

func (q *hostRequest) noteRetry(err error) { q.retryAfter = task.AsError(err).RetryAfter }

// markComplete says that a result is final, in the revision that asks for that.
func (q *hostRequest) markComplete(w *rawjson.Writer) {
	if q.session == nil {
		w.Key("resultType").Str(resultComplete)
	}
}

// markCacheable is markComplete for what the bridge itself lists. That differs
// by caller, and can change whenever an upstream does.
func (q *hostRequest) markCacheable(w *rawjson.Writer) {
	if q.session == nil {
		q.markComplete(w)
		w.Key("ttlMs").Int(0)
		w.Key("cacheScope").Str("private")
	}
}
