package app

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/budget"
	"mcp-a2a-bridge/internal/httperr"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// limitBodies refuses a large request while memory is short, gives one that
// keeps arriving the time that it needs, and counts the reply.
func (a *App) limitBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		limits, caller := &a.live.Load().config.Limits, task.CallerFrom(r.Context()).Name
		w = &countedResponse{ResponseWriter: w, app: a, request: r, caller: caller}
		if r.ContentLength >= 0 && r.ContentLength <= budget.Small {
			next.ServeHTTP(w, r)
			return
		}
		defer discardUnread(w, r)
		if r.ContentLength > int64(limits.RequestSize) {
			next.ServeHTTP(w, r) // Each wire refuses one that is too large in its own way.
			return
		}
		body := a.budget.Request(caller, &patientBody{source: closeUnlessRead(w, r), response: w, patience: limits.SlowClient})
		defer body.Close()
		counted := *r
		size, content := r.ContentLength, io.Reader(body)
		if httperr.IsGRPC(r) {
			size, content = firstMessageSize(body, int64(limits.RequestSize))
		}
		counted.Body = struct {
			io.Reader
			io.Closer
		}{content, r.Body}
		if err := body.Reserve(size); err != nil {
			a.refuseBusy(w, r, err)
			return
		}
		next.ServeHTTP(w, &counted)
	})
}

// discardUnread reads on after a whole response, until the read deadline. Many
// clients read only when they have sent everything, and closing on unread bytes
// resets the connection, so they would never see why they were refused.
func discardUnread(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 1 && w.Header().Get("Content-Length") != "" && http.NewResponseController(w).Flush() == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

// closeUnlessRead returns r's body. If that comes in chunks, a response that
// begins before its end says "Connection: close". Otherwise net/http would try to
// save the connection, give up, and close the body before [discardUnread] has it.
func closeUnlessRead(w http.ResponseWriter, r *http.Request) io.Reader {
	if r.ProtoMajor != 1 || r.ContentLength >= 0 || w.Header().Get("Connection") == "close" {
		return r.Body
	}
	w.Header().Set("Connection", "close")
	return &chunkedBody{source: r.Body, reply: w.Header()}
}

// A chunkedBody lets the connection stay open once it has been read to the end.
type chunkedBody struct {
	source io.Reader
	reply  http.Header
}

func (b *chunkedBody) Read(into []byte) (int, error) {
	n, err := b.source.Read(into)
	if err == io.EOF {
		b.reply.Del("Connection")
	}
	return n, err
}

// firstMessageSize reads the length that a gRPC request begins with, since gRPC
// would take a later refusal for a broken connection. It is 0 if past limit.
func firstMessageSize(body io.Reader, limit int64) (int64, io.Reader) {
	var prefix [5]byte
	n, _ := io.ReadFull(body, prefix[:]) // gRPC meets the same error.
	size := int64(binary.BigEndian.Uint32(prefix[1:])) + int64(n)
	if size > limit {
		size = 0
	}
	return size, io.MultiReader(bytes.NewReader(prefix[:n]), body)
}

// refuseBusy answers a request that has not been read.
func (a *App) refuseBusy(w http.ResponseWriter, r *http.Request, reason error) {
	a.refused(auth.Reason(task.Overloaded), r)
	httperr.SetRetryAfter(w.Header(), time.Second)
	if httperr.IsGRPC(r) {
		httperr.RefuseGRPC(w, codes.ResourceExhausted, reason.Error())
		return
	}
	var refusal rawjson.Writer
	jsonrpc.WriteError(&refusal, nil, jsonrpc.Errorf(jsonrpc.InternalError, "%v", reason))
	jsonrpc.Respond(w, http.StatusTooManyRequests, refusal.Bytes)
}

// A patientBody puts off the read deadline for as long as it makes progress.
type patientBody struct {
	source   io.Reader
	response http.ResponseWriter
	patience time.Duration
	progress int
}

func (b *patientBody) Read(into []byte) (int, error) {
	const leastProgress = 256 << 10
	n, err := b.source.Read(into)
	// Not after the last byte: the server then watches the connection for a hang-up, with no deadline.
	if b.progress += n; err == nil && b.progress >= leastProgress {
		b.progress = 0
		_ = http.NewResponseController(b.response).SetReadDeadline(time.Now().Add(b.patience)) // Else the first deadline stands.
	}
	return n, err
}

// unreadReplies is why a connection is cut whose caller has left too much unread.
const unreadReplies auth.Reason = "unread-replies"

var errUnreadReplies = errors.New("the caller has left too many large replies unread")

// A countedResponse counts each large write until the client has taken it.
type countedResponse struct {
	http.ResponseWriter
	app     *App
	request *http.Request
	caller  string
	cut     bool
}

func (w *countedResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *countedResponse) Write(data []byte) (int, error) {
	if w.cut {
		return 0, errUnreadReplies
	}
	done, ok := w.app.budget.Write(w.caller, int64(len(data)))
	if w.cut = !ok; w.cut {
		// The call has run, so a status that invites a retry would be wrong.
		w.app.refused(unreadReplies, w.request)
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Unix(1, 0)) // That ends the response.
		return 0, errUnreadReplies
	}
	defer done()
	return w.ResponseWriter.Write(data)
}
