package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"sync"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// maxSessionRequests is how many requests a session may have under way, and so
// how long a batch may be.
const maxSessionRequests = 4096

// A hostSession is what the revisions before 2026-07-28 keep between requests.
type hostSession struct {
	server *Server
	id     string
	call   task.Call
	use    sessionUse
	watch  sessionWatch

	// open ends when the host can be told or asked no more: with the session,
	// the server, or the host's input. Calls under way may still finish.
	open        context.Context
	stopWaiting context.CancelFunc

	mu           sync.Mutex
	closed       bool
	revision     string
	capabilities jsontext.Value
	logLevel     string
	running      map[string]context.CancelCauseFunc // by the host's request id
	asked        map[string]*sessionAsk             // by our request id
	lastAsked    int64
	late         map[string]*lateQuestion // by task id
}

func (s *Server) newSession(call task.Call) *hostSession {
	session := &hostSession{
		server: s, id: task.NewID(), call: task.Call{Upstream: call.Upstream, Caller: call.Caller},
		running: map[string]context.CancelCauseFunc{}, asked: map[string]*sessionAsk{}, late: map[string]*lateQuestion{},
	}
	session.open, session.stopWaiting = context.WithCancel(s.open)
	return session
}

func (session *hostSession) begin(revision string, capabilities jsontext.Value) {
	session.mu.Lock()
	defer session.mu.Unlock()
	session.revision, session.capabilities = revision, capabilities
}

func (session *hostSession) begun() bool {
	session.mu.Lock()
	defer session.mu.Unlock()
	return session.revision != ""
}

// close cancels all that the session has under way.
func (session *hostSession) close() {
	session.mu.Lock()
	defer session.mu.Unlock()
	session.closed = true
	for _, cancel := range session.running {
		cancel(task.ErrCallerCanceled)
	}
	session.stopWaiting()
}

func (session *hostSession) setLogLevel(params jsontext.Value) error {
	r := rawjson.NewReader(rawjson.Get(params, "level"))
	level := readLogLevel(r)
	if level == "" || r.Err() != nil {
		return jsonrpc.Errorf(jsonrpc.InvalidParams, `"level" must be a log level, such as "debug" or "error"`)
	}
	session.mu.Lock()
	defer session.mu.Unlock()
	session.logLevel = level
	return nil
}

// receive is track for a request that speaks in the session's revision.
func (session *hostSession) receive(ctx context.Context, q *hostRequest) func(*rawjson.Writer) {
	session.mu.Lock()
	q.session, q.revision = session, session.revision
	q.host.Capabilities, q.host.LogLevel = session.capabilities, session.logLevel
	session.mu.Unlock()
	return session.track(ctx, q)
}

// track makes a request cancellable by its id. The function that it returns has
// to be called, and writes the response; nothing if the request was cancelled.
func (session *hostSession) track(ctx context.Context, q *hostRequest) func(*rawjson.Writer) {
	session.mu.Lock()
	defer session.mu.Unlock()
	key := requestKey(q.id)
	var refusal *jsonrpc.Error
	switch {
	case session.closed:
		refusal = jsonrpc.Errorf(jsonrpc.InvalidRequest, "the session has ended; initialize a new one")
	case session.running[key] != nil:
		refusal = jsonrpc.Errorf(jsonrpc.InvalidRequest, "request %s is still under way; give each request an id of its own", q.id)
	case len(session.running) >= maxSessionRequests:
		refusal = jsonrpc.Errorf(jsonrpc.InternalError, "%d requests are under way, which is the limit; try again when one has ended", maxSessionRequests)
		q.retryAfter = time.Second
	}
	if refusal != nil {
		return func(w *rawjson.Writer) { jsonrpc.WriteError(w, q.id, refusal) }
	}
	ctx, cancel := context.WithCancelCause(ctx)
	session.running[key] = cancel
	return func(w *rawjson.Writer) {
		start := len(w.Bytes)
		_ = q.answer(ctx, w) // Only 2026-07-28 on HTTP has statuses for errors.
		if errors.Is(context.Cause(ctx), task.ErrCallerCanceled) {
			w.Bytes = w.Bytes[:start]
		}
		cancel(nil)
		session.mu.Lock()
		defer session.mu.Unlock()
		delete(session.running, key)
	}
}

// requestKey is the same for an id however its string is escaped.
func requestKey(id jsontext.Value) string {
	if id.Kind() == '"' {
		return `"` + rawjson.Text(id).String()
	}
	return string(id)
}

// take acts on a notification or a response.
func (session *hostSession) take(message *jsonrpc.Message) {
	switch {
	case message.IsResponse():
		session.takeAnswer(message)
	case message.Method == notifyCancelled:
		session.mu.Lock()
		defer session.mu.Unlock()
		if cancel := session.running[requestKey(rawjson.Get(message.Params, "requestId"))]; cancel != nil {
			cancel(task.ErrCallerCanceled)
		}
	}
}
