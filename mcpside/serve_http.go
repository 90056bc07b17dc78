package mcpside

import (
	"context"
	"net/http"
	"strings"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// cancelNoticeTime is how long a session's request outlives its connection.
// Hosts that cancel hang up first and say why just after, and only the notice
// cancels a call at once.
const cancelNoticeTime = 2 * time.Second

// Serve serves one request of Streamable HTTP, for the upstream named.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, upstream string) {
	reply := &httpReply{response: w, request: r, timing: s.options().Timing}
	defer reply.close()
	call := task.Call{Upstream: upstream, Caller: task.CallerFrom(r.Context()), Trace: task.TraceFrom(r.Header)}
	switch hasSession := r.Header[headerSession] != nil; {
	case r.Method == http.MethodPost:
		s.servePost(reply, call)
	case r.Method == http.MethodGet && hasSession:
		s.withSession(reply, call, nil, func(session *hostSession) { session.streamTo(r.Context(), reply) })
	case r.Method == http.MethodDelete && hasSession:
		s.withSession(reply, call, nil, func(session *hostSession) {
			s.sessions.end(session)
			w.WriteHeader(http.StatusNoContent)
		})
	default:
		w.Header().Set("Allow", http.MethodPost)
		reply.refuse(http.StatusMethodNotAllowed, nil, jsonrpc.Errorf(jsonrpc.InvalidRequest,
			"this is an MCP endpoint on Streamable HTTP: POST a JSON-RPC message to it"))
	}
}

func (s *Server) servePost(reply *httpReply, call task.Call) {
	r := reply.request
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	if !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		reply.refuse(http.StatusUnsupportedMediaType, nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "Content-Type must be application/json"))
		return
	}
	doc, err := jsonrpc.ReadBody(r.Body, r.ContentLength, s.options().MaxRequestBytes)
	if err != nil {
		status := http.StatusBadRequest
		switch failure := task.AsError(err); failure.Code {
		case task.TooLarge:
			status = http.StatusRequestEntityTooLarge
		case task.Overloaded:
			status, reply.retryAfter = http.StatusTooManyRequests, max(failure.RetryAfter, time.Second)
		}
		reply.refuse(status, nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "reading the request: %v", err))
		return
	}
	hasSession := r.Header[headerSession] != nil
	if isBatch(doc) && hasSession {
		s.withSession(reply, call, nil, func(session *hostSession) {
			reply.deliver(func(ctx context.Context, w *rawjson.Writer) *jsonrpc.Error {
				return session.receiveBatch(ctx, doc, call, reply)(w)
			})
		})
		return
	}
	message, failure := s.parse(doc)
	if failure != nil {
		reply.refuse(http.StatusBadRequest, message.ID, failure)
		return
	}
	switch {
	case message.IsRequest():
		s.serveRequest(reply, s.newRequest(&message, call, reply))
	case hasSession:
		s.withSession(reply, call, nil, func(session *hostSession) {
			session.take(&message)
			reply.response.WriteHeader(http.StatusAccepted)
		})
	case message.IsResponse():
		reply.refuse(http.StatusBadRequest, nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "a response needs the %s header", headerSession))
	default:
		reply.response.WriteHeader(http.StatusAccepted)
	}
}

func (s *Server) serveRequest(reply *httpReply, q *hostRequest) {
	q.header = reply.request.Header
	switch alone := q.standsAlone(); {
	case !alone && q.method == methodInitialize:
		s.serveInitialize(reply, q)
	case !alone && q.header[headerSession] != nil:
		s.withSession(reply, q.call, q.id, func(session *hostSession) {
			reply.deliver(func(ctx context.Context, w *rawjson.Writer) *jsonrpc.Error {
				session.receive(ctx, q)(w)
				reply.retryAfter = q.retryAfter
				return nil
			})
		})
	default:
		if failure := q.admitAlone(); failure != nil {
			reply.refuse(http.StatusBadRequest, q.id, failure)
			return
		}
		w := rawjson.Borrow()
		defer w.Release()
		reply.keepAlive()
		failure := q.answer(reply.request.Context(), w)
		reply.retryAfter = q.retryAfter
		reply.finish(statusAlone(failure, q.retryAfter), w.Bytes)
	}
}

// statusAlone returns the HTTP status of a response in 2026-07-28.
func statusAlone(failure *jsonrpc.Error, retryAfter time.Duration) int {
	if failure == nil {
		return http.StatusOK
	}
	switch failure.Code {
	case jsonrpc.MethodNotFound:
		return http.StatusNotFound
	case codeHeaderMismatch, codeMissingCapability, codeUnsupportedRevision:
		return http.StatusBadRequest
	}
	if retryAfter > 0 {
		return http.StatusTooManyRequests
	}
	return http.StatusOK
}

func (s *Server) serveInitialize(reply *httpReply, q *hostRequest) {
	q.session = s.newSession(q.call)
	w := rawjson.Borrow()
	defer w.Release()
	if q.answer(reply.request.Context(), w) != nil {
		q.session.close()
		reply.finish(http.StatusOK, w.Bytes)
		return
	}
	if !s.sessions.add(q.session) {
		q.session.close()
		reply.retryAfter = time.Second
		reply.refuse(http.StatusTooManyRequests, q.id, jsonrpc.Errorf(jsonrpc.InternalError,
			"this caller has %d sessions in use, which is the limit; end one, or try again later", s.options().MaxSessions))
		return
	}
	reply.response.Header().Set(headerSession, q.session.id)
	reply.finish(http.StatusOK, w.Bytes)
}

// withSession runs use with the request's session, which is not idle meanwhile.
func (s *Server) withSession(reply *httpReply, call task.Call, id []byte, use func(*hostSession)) {
	header := reply.request.Header
	if revision := header.Get(headerRevision); revision != "" && !isSessionRevision(revision) {
		reply.refuse(http.StatusBadRequest, id, jsonrpc.Errorf(jsonrpc.InvalidRequest,
			"%s is %q, which is no revision with sessions; send the one that initialize returned", headerRevision, revision))
		return
	}
	session := s.sessions.acquire(header.Get(headerSession), &call)
	if session == nil {
		reply.refuse(http.StatusNotFound, id, jsonrpc.Errorf(jsonrpc.InvalidRequest, "session not found; initialize a new one"))
		return
	}
	defer s.sessions.release(session)
	use(session)
}

// deliver answers a POST of a session, whose connection only carries it.
func (reply *httpReply) deliver(respond func(context.Context, *rawjson.Writer) *jsonrpc.Error) {
	connection := reply.request.Context()
	ctx, cancel := context.WithCancel(context.WithoutCancel(connection))
	defer cancel()
	defer context.AfterFunc(connection, func() { time.AfterFunc(cancelNoticeTime, cancel) })()

	w := rawjson.Borrow()
	defer w.Release()
	reply.keepAlive()
	status := http.StatusOK
	if respond(ctx, w) != nil {
		status = http.StatusBadRequest
	}
	reply.finish(status, w.Bytes)
}
