package mcpside

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/budget"
	"mcp-a2a-bridge/internal/httpcall"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/task"
)

// A streamableTransport speaks Streamable HTTP, with or without a session.
type streamableTransport struct {
	conn     *serverConn
	endpoint serverEndpoint
	session  atomic.Pointer[string]
	revision atomic.Pointer[string] // set once initialize has been answered
}

func (c *Client) dialStreamable(key sessionKey, endpoint serverEndpoint) *serverConn {
	conn := c.newConn(key)
	conn.transport = &streamableTransport{conn: conn, endpoint: endpoint}
	conn.reached = agentcard.Reached{Binding: TransportHTTP, Endpoint: endpoint.String()}
	return conn
}

func (t *streamableTransport) header(accept string) http.Header {
	header := make(http.Header, 8)
	header["Accept"] = []string{accept}
	if session := t.session.Load(); session != nil {
		header[headerSession] = []string{*session}
	}
	if revision := t.revision.Load(); revision != nil {
		header[headerRevision] = []string{*revision}
	}
	return header
}

func (t *streamableTransport) postHeader() http.Header {
	header := t.header(mediaJSON + ", " + mediaEvents)
	header["Content-Type"] = []string{mediaJSON}
	return header
}

func (t *streamableTransport) requestHeader(r *serverRequest) http.Header {
	header := t.postHeader()
	if r.call != nil {
		r.call.Trace.SetHeaders(header)
	}
	if r.repeatable() {
		header["Idempotency-Key"] = nil // Never sent: it lets net/http retry on a dead idle connection.
	}
	if !t.conn.stateless && r.method != methodDiscover {
		return header
	}
	delete(header, headerSession)
	header[headerRevision] = []string{revision20260728}
	header[headerMethod] = []string{r.method}
	if name, ok := r.name(); ok {
		header[headerName] = []string{encodeHeader(name)}
	}
	for _, param := range r.headers {
		if text, ok := param.text(r.arguments); ok {
			header.Set(param.name(), encodeHeader(text))
		}
	}
	return header
}

// request gives the POST a life of its own, since a call that has asked a
// question outlives its first turn. Without sessions nothing can arrive before
// the response does, so the caller's goroutine waits for it.
func (t *streamableTransport) request(ctx context.Context, x *exchange, doc []byte) {
	client, header := t.conn.client, t.requestHeader(x.request)
	life, hangUp := context.WithCancel(budget.Carry(client.ctx, ctx))
	x.hangUp = hangUp
	background := func(work func()) {
		if !client.spawn(&client.work, work) {
			hangUp()
			work() // It fails at once, and cleans up.
		}
	}
	if !t.conn.stateless || x.request.method == methodListen {
		background(func() {
			defer hangUp()
			if stream := t.roundTrip(life, x, header, doc); stream != nil { //nolint:bodyclose // readAnswer closes it.
				t.readAnswer(life, x, stream)
			}
		})
		return
	}
	stop := context.AfterFunc(ctx, func() {
		x.fail(client.gaveUp(ctx))
		hangUp()
	})
	stream := t.roundTrip(life, x, header, doc)
	stop()
	if stream == nil {
		hangUp()
		return
	}
	background(func() {
		defer hangUp()
		t.readAnswer(life, x, stream)
	})
}

// roundTrip posts a request, and either ends its exchange or returns the event
// stream that will.
func (t *streamableTransport) roundTrip(ctx context.Context, x *exchange, header http.Header, doc []byte) *http.Response {
	client := t.conn.client
	response, err := t.endpoint.do(ctx, http.MethodPost, header, doc)
	if err != nil {
		if x.request.call != nil && ctx.Err() == nil {
			t.conn.doubt()
		}
		if client.ctx.Err() != nil {
			err = mayHaveRun(client.errClosed())
		}
		x.fail(err)
		return nil
	}
	if session := response.Header.Get(headerSession); session != "" && x.request.method == methodInitialize {
		t.session.Store(&session)
	}
	if succeeded(response) && httpcall.IsEventStream(response) {
		return response
	}
	defer response.Body.Close()
	if !succeeded(response) {
		t.refused(x, t.endpoint.refusal(response))
		return nil
	}
	body, err := jsonrpc.ReadBody(response.Body, response.ContentLength, client.options.MaxReplyBytes)
	switch {
	case errors.Is(err, jsonrpc.ErrTooLarge):
		x.fail(client.badReply(err))
	case err != nil:
		x.fail(mayHaveRun(client.errorf(task.Unavailable, "its reply broke off: %v", err)))
	default:
		if problem := t.conn.receive(body, x); problem != nil {
			x.fail(client.badReply(problem))
		} else if !x.hasEnded() {
			x.fail(client.badReply(errors.New("it does not answer the request")))
		}
	}
	return nil
}

func (t *streamableTransport) refused(x *exchange, refusal *serverRefusal) {
	switch {
	case t.isStale(refusal):
		t.conn.loseStale(x)
	case refusal.rpc != nil && x.request.method != methodInitialize:
		x.deliver(serverMessage{Error: refusal.rpc})
	default:
		x.fail(refusal)
	}
}

// isStale also knows a server that has moved on to a revision without sessions.
func (t *streamableTransport) isStale(refusal *serverRefusal) bool {
	switch {
	case t.revision.Load() == nil:
		return false
	case refusal.status == http.StatusNotFound:
		return t.session.Load() != nil && (refusal.rpc == nil || refusal.rpc.Code != jsonrpc.MethodNotFound)
	case refusal.status != http.StatusBadRequest:
		return false
	case refusal.rpc != nil && refusal.rpc.Code == codeUnsupportedRevision:
		return true
	case refusal.rpc != nil && refusal.rpc.Code == jsonrpc.InvalidParams:
		return false // The session that it names is an argument.
	}
	body := bytes.ToLower(refusal.body)
	return bytes.Contains(body, []byte("session")) || bytes.Contains(body, []byte("not initialized"))
}

func (t *streamableTransport) post(ctx context.Context, doc []byte) error {
	return t.endpoint.submit(ctx, t.postHeader(), doc)
}

// close leaves requests in flight alone: each has a stream, and an answer, of its own.
func (t *streamableTransport) close() {
	if t.session.Load() == nil || t.conn.isStale() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	if response, err := t.endpoint.do(ctx, http.MethodDelete, t.header(mediaJSON), nil); err == nil {
		response.Body.Close()
	}
}
