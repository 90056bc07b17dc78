package a2aside

import (
	"context"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"mcp-a2a-bridge/internal/httperr"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/task"
)

// An envelope is what a JSON binding puts around results and errors.
type envelope interface {
	begin(w *rawjson.Writer)
	end(w *rawjson.Writer)
	// fail writes an error, and returns the HTTP status that goes with it.
	fail(w *rawjson.Writer, failure *task.Error) (status int)
}

// An exchange is one HTTP request and its response, on JSON-RPC or HTTP+JSON.
type exchange struct {
	server    *Server
	response  http.ResponseWriter
	request   *http.Request
	envelope  envelope
	mediaType string
	// eventsOnly is for version 0.3's streams, whose clients would take a plain
	// error for a stream without events.
	eventsOnly bool
}

// readBody returns the request's body, which has to be declared as JSON or not at all.
func (x *exchange) readBody() ([]byte, error) {
	if declared := x.request.Header.Get("Content-Type"); declared != "application/json" && declared != "" && x.request.ContentLength != 0 {
		if mediaType, _, _ := mime.ParseMediaType(declared); mediaType != "application/json" && !strings.HasSuffix(mediaType, "+json") {
			return nil, task.Errorf(task.ContentTypeNotSupported, "the request's Content-Type is %.100q; send application/json", declared)
		}
	}
	body, err := jsonrpc.ReadBody(x.request.Body, x.request.ContentLength, x.server.options.MaxRequestBytes)
	if task.CodeOf(err) == task.Internal {
		return nil, task.Errorf(task.InvalidRequest, "the request's body could not be read: %v", err)
	}
	return body, err
}

// run answers a call that has been read.
func (x *exchange) run(in *inbound) {
	ctx := x.request.Context()
	if activated := x.server.activated(ctx, in); activated != "" && in.version == version03 {
		x.response.Header().Set(headerExtensions03, activated)
	} else if activated != "" {
		x.response.Header().Set(headerExtensions, activated)
	}
	if in.op.streams() {
		x.stream(ctx, in)
		return
	}
	out, err := x.server.answer(ctx, in)
	if err != nil {
		x.fail(err)
		return
	}
	w := rawjson.Borrow()
	defer w.Release()
	x.envelope.begin(w)
	in.writeOutcome(w, &out)
	x.envelope.end(w)
	x.respond(http.StatusOK, w.Bytes)
}

// stream starts the event stream with its first event, so that a call that is
// refused gets an ordinary response and status.
func (x *exchange) stream(ctx context.Context, in *inbound) {
	w := rawjson.Borrow()
	defer w.Release()
	var events *sse.Writer
	defer func() {
		if events != nil {
			events.Close()
		}
	}()
	err := x.server.stream(ctx, in, func(e task.Event) error {
		if events == nil {
			events = x.startEvents()
		}
		w.Bytes = w.Bytes[:0]
		x.envelope.begin(w)
		in.writeEvent(w, e)
		x.envelope.end(w)
		if e.More {
			return events.Queue(w.Bytes)
		}
		return events.Send(w.Bytes)
	})
	switch {
	case err != nil && events == nil:
		x.fail(err)
	case err != nil:
		w.Bytes = w.Bytes[:0]
		x.envelope.fail(w, task.AsError(err))
		_ = events.Send(w.Bytes) // A client that has gone cannot be told.
	}
}

func (x *exchange) startEvents() *sse.Writer {
	return sse.Start(x.response, sse.Timing{Heartbeat: x.server.options.Heartbeat, WriteTimeout: x.server.options.WriteTimeout})
}

func (x *exchange) fail(err error) {
	failure := task.AsError(err)
	httperr.SetRetryAfter(x.response.Header(), failure.RetryAfter)
	var w rawjson.Writer
	status := x.envelope.fail(&w, failure)
	if !x.eventsOnly || status != http.StatusOK {
		x.respond(status, w.Bytes)
		return
	}
	events := x.startEvents()
	defer events.Close()
	_ = events.Send(w.Bytes) // A client that has gone cannot be told.
}

func (x *exchange) respond(status int, doc []byte) {
	// A smaller reply fits the socket's buffer, so no client can stall it.
	const buffered = 16 << 10
	if len(doc) > buffered {
		// Not every ResponseWriter has deadlines; such a one is written without.
		_ = http.NewResponseController(x.response).SetWriteDeadline(time.Now().Add(x.server.options.WriteTimeout))
	}
	header := x.response.Header()
	header["Content-Type"] = []string{x.mediaType}
	header["Content-Length"] = []string{strconv.Itoa(len(doc))}
	x.response.WriteHeader(status)
	_, _ = x.response.Write(doc) // A client that has gone cannot be told.
}
