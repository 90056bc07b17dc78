package mcpside

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"mcp-a2a-bridge/internal/httperr"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/sse"
)

var errNoStream = errors.New("the host has no event stream to send on")

// An httpReply is the response to one HTTP request. It is plain JSON unless
// something has to go first, a heartbeat falls due, or the host prefers a stream.
type httpReply struct {
	response   http.ResponseWriter
	request    *http.Request
	timing     sse.Timing
	retryAfter time.Duration
	quiet      *time.Timer

	mu     sync.Mutex
	events *sse.Writer
	whole  bool // too late to become a stream
}

// keepAlive has the reply become a stream if it stays quiet for a heartbeat.
func (reply *httpReply) keepAlive() {
	reply.quiet = time.AfterFunc(reply.timing.Heartbeat, func() { _ = reply.flush() })
}

// flush starts the stream now.
func (reply *httpReply) flush() error {
	events := reply.stream()
	if events == nil {
		return errNoStream
	}
	return events.Flush()
}

func (reply *httpReply) send(doc []byte) error {
	events := reply.stream()
	if events == nil {
		return errNoStream
	}
	return events.Send(doc)
}

// stream returns the reply as a stream; nil if it cannot be one.
func (reply *httpReply) stream() *sse.Writer {
	reply.mu.Lock()
	defer reply.mu.Unlock()
	if reply.events == nil && !reply.whole && acceptsEvents(reply.request.Header) {
		reply.events = sse.Start(reply.response, reply.timing)
	}
	return reply.events
}

func acceptsEvents(header http.Header) bool {
	accept := strings.ToLower(strings.Join(header["Accept"], ","))
	return accept == "" || strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "/*")
}

// prefersEvents reports whether a stream is the first form that the host names.
func prefersEvents(header http.Header) bool {
	return strings.HasPrefix(header.Get("Accept"), "text/event-stream")
}

// settle fixes the reply's form, and returns its stream if it is one.
func (reply *httpReply) settle() *sse.Writer {
	reply.mu.Lock()
	defer reply.mu.Unlock()
	reply.whole = true
	return reply.events
}

// finish sends the response, of which a cancelled request has none. The status
// is lost on a reply that has become a stream.
func (reply *httpReply) finish(status int, doc []byte) {
	// What a status or a header has to say cannot be said in a stream.
	if status == http.StatusOK && len(doc) > 0 && reply.retryAfter == 0 && prefersEvents(reply.request.Header) {
		reply.stream()
	}
	switch events := reply.settle(); {
	case events != nil && len(doc) > 0:
		_ = events.Queue(doc) // A host that has gone cannot be told.
	case events != nil:
	case len(doc) == 0:
		reply.response.WriteHeader(http.StatusAccepted)
	default:
		httperr.SetRetryAfter(reply.response.Header(), reply.retryAfter)
		jsonrpc.Respond(reply.response, status, doc)
	}
}

func (reply *httpReply) refuse(status int, id []byte, failure *jsonrpc.Error) {
	var w rawjson.Writer
	jsonrpc.WriteError(&w, id, failure)
	reply.finish(status, w.Bytes)
}

// close has to be called before the handler returns.
func (reply *httpReply) close() {
	if reply.quiet != nil {
		reply.quiet.Stop()
	}
	if events := reply.settle(); events != nil {
		events.Close()
	}
}
