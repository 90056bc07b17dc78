package mcpside

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/lines"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// lastAnswersTime is how long requests get once their host's input has ended:
// enough for a script that pipes one in, and little for a host that is quitting.
const lastAnswersTime = 5 * time.Second

// ServeStdio serves one host, a message to a line, until in ends, ctx does or
// out fails. Calls that are then unfinished, and whose host has no id for them,
// are cancelled. A read of in that is under way is left to return by itself.
func (s *Server) ServeStdio(ctx context.Context, upstream string, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	host := &stdioHost{server: s, out: out, broken: stop, call: task.Call{Upstream: upstream, Caller: task.CallerFrom(ctx)}}
	host.session = s.newSession(host.call)
	host.session.attach(host)

	err := host.serve(ctx, in)
	host.session.close()
	host.requests.Wait()
	return err
}

// A stdioHost is a host on stdio. Its one session also keeps track of requests
// in 2026-07-28, which it cancels in the same way.
type stdioHost struct {
	server   *Server
	call     task.Call
	session  *hostSession
	requests sync.WaitGroup
	broken   context.CancelCauseFunc

	mu  sync.Mutex
	out io.Writer
}

var errHostOutput = errors.New("writing to the host")

type hostLine struct {
	doc []byte
	err error
}

func (h *stdioHost) serve(ctx context.Context, in io.Reader) error {
	read := make(chan hostLine)
	go readHostLines(ctx, in, h.server.options().MaxRequestBytes, read)
	// The session ends the requests, so that they end as cancelled.
	lasting := context.WithoutCancel(ctx)
	for {
		select {
		case <-ctx.Done():
			if cause := context.Cause(ctx); errors.Is(cause, errHostOutput) {
				return cause
			}
			return nil
		case line := <-read:
			switch {
			case line.err == nil:
				h.receive(lasting, line.doc)
			case errors.Is(line.err, jsonrpc.ErrTooLarge):
				h.refuseUnreadable(line.doc, jsonrpc.Errorf(jsonrpc.InvalidRequest, "reading the request: %v", line.err))
			case errors.Is(line.err, io.EOF):
				h.awaitLastAnswers(ctx)
				return nil
			default:
				return fmt.Errorf("reading from the host: %w", line.err)
			}
		}
	}
}

func (h *stdioHost) awaitLastAnswers(ctx context.Context) {
	h.session.stopWaiting()
	ctx, done := context.WithTimeout(ctx, lastAnswersTime)
	defer done()
	go func() { h.requests.Wait(); done() }()
	<-ctx.Done()
}

func readHostLines(ctx context.Context, in io.Reader, limit int64, read chan<- hostLine) {
	for line, err := range lines.Read(in, limit) {
		if line.Cut {
			err = jsonrpc.TooLarge(limit)
		}
		select {
		case read <- hostLine{line.Text, err}:
		case <-ctx.Done():
			return
		}
	}
}

// receive takes in one line. It registers a request before it returns, so that
// a cancellation on the next line finds it.
func (h *stdioHost) receive(ctx context.Context, doc []byte) {
	if isBatch(doc) {
		respond := h.session.receiveBatch(ctx, doc, h.call, h)
		h.requests.Go(func() { h.respond(func(w *rawjson.Writer) { _ = respond(w) }) })
		return
	}
	message, failure := h.server.parse(doc)
	if failure != nil && message.ID == nil && failure.Code == jsonrpc.InvalidRequest {
		h.refuseUnreadable(doc, failure)
		return
	}
	if failure != nil {
		h.refuse(message.ID, failure)
		return
	}
	if !message.IsRequest() {
		h.session.take(&message)
		return
	}
	q := h.server.newRequest(&message, h.call, h)
	opening := q.method == methodInitialize || q.method == methodPing
	switch {
	case q.standsAlone() || !opening && !h.session.begun():
		if failure := q.admitAlone(); failure != nil {
			h.refuse(q.id, failure)
			return
		}
		respond := h.session.track(ctx, q)
		h.requests.Go(func() { h.respond(respond) })
	case q.method == methodInitialize:
		h.respond(h.session.receive(ctx, q)) // The next line needs the session begun.
		h.requests.Go(func() { h.session.watchOnce(ctx) })
	default:
		respond := h.session.receive(ctx, q)
		h.requests.Go(func() { h.respond(respond) })
	}
}

func (h *stdioHost) respond(write func(*rawjson.Writer)) {
	w := rawjson.Borrow()
	defer w.Release()
	if write(w); len(w.Bytes) > 0 {
		_ = h.send(w.Bytes) // It ends the host if it fails.
	}
}

func (h *stdioHost) refuse(id []byte, failure *jsonrpc.Error) {
	h.respond(func(w *rawjson.Writer) { jsonrpc.WriteError(w, id, failure) })
}

// refuseUnreadable refuses a line that is past a limit. Only the id tells a host
// which of its calls has failed; a lost answer to our question counts as an error.
func (h *stdioHost) refuseUnreadable(doc []byte, failure *jsonrpc.Error) {
	id, isCall := jsonrpc.Glimpse(doc)
	if !isCall {
		h.session.takeAnswer(&jsonrpc.Message{ID: id, Error: failure})
		id = nil
	}
	h.refuse(id, failure)
}

func (h *stdioHost) send(doc []byte) error {
	line := asLine(doc)
	h.mu.Lock()
	defer h.mu.Unlock()
	_, err := h.out.Write(line)
	if err != nil {
		h.broken(fmt.Errorf("%w: %w", errHostOutput, err))
	}
	return err
}
