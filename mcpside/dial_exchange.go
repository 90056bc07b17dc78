package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"strconv"
	"sync"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// mailboxBytes is how much may wait for a slow caller. Past it, notifications
// are dropped, since the reader of a shared stream must never wait.
const mailboxBytes = 8 << 20

// A serverMessage is a response, a notification or a request from a server.
type serverMessage = jsonrpc.Message

// An exchange is a request in flight, with a mailbox for what the server says
// about it. One goroutine at a time reads it, and must close it.
type exchange struct {
	conn    *serverConn
	request *serverRequest
	id      int64
	// hangUp is set by a transport that has a stream for each request.
	hangUp context.CancelFunc

	mu      sync.Mutex
	mailbox []serverMessage
	waiting int  // bytes in the mailbox
	ended   bool // by a response or an error
	err     error
	wake    chan struct{}
}

func (x *exchange) rawID() jsontext.Value { return strconv.AppendInt(nil, x.id, 10) }

func weightOf(m *serverMessage) int {
	const overhead = 128
	return overhead + len(m.Params)
}

// deliver reports whether there was room for m.
func (x *exchange) deliver(m serverMessage) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ended || x.waiting > mailboxBytes && !m.IsResponse() {
		return false
	}
	x.mailbox, x.waiting, x.ended = append(x.mailbox, m), x.waiting+weightOf(&m), m.IsResponse()
	x.signal()
	return true
}

// fail ends an exchange that has had no response.
func (x *exchange) fail(err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.ended {
		x.ended, x.err = true, err
		x.signal()
	}
}

func (x *exchange) signal() {
	select {
	case x.wake <- struct{}{}:
	default:
	}
}

func (x *exchange) hasEnded() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.ended
}

// take returns the next message or the error, if there is one yet.
func (x *exchange) take() (m serverMessage, ok bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.mailbox) == 0 {
		return m, x.err != nil, x.err
	}
	m, x.mailbox[0] = x.mailbox[0], serverMessage{}
	x.mailbox, x.waiting = x.mailbox[1:], x.waiting-weightOf(&m)
	return m, true, nil
}

// next waits for a message. The response is the last.
func (x *exchange) next(ctx context.Context) (serverMessage, error) {
	for {
		if m, ok, err := x.take(); ok {
			return m, err
		}
		select {
		case <-x.wake:
		case <-ctx.Done():
			return serverMessage{}, x.conn.client.gaveUp(ctx)
		}
	}
}

// result waits for the response, for a caller that can answer no question.
func (x *exchange) result(ctx context.Context) (jsontext.Value, error) {
	first, err := x.next(ctx)
	if err != nil {
		return nil, err
	}
	return x.resultFrom(ctx, first)
}

func (x *exchange) resultFrom(ctx context.Context, m serverMessage) (jsontext.Value, error) {
	for !m.IsResponse() {
		if m.IsRequest() {
			x.conn.refuse(m.ID, jsonrpc.Errorf(jsonrpc.InvalidRequest, "nobody can be asked during %s", x.request.method))
		}
		var err error
		if m, err = x.next(ctx); err != nil {
			return nil, err
		}
	}
	if x.request.call == nil { // Several of the bridge's own requests have an empty result.
		rawjson.MendEmptyObject(m.Result)
	}
	switch {
	case m.Error != nil:
		return nil, mapping.ServerError(m.Error)
	case m.Result.Kind() != '{':
		return nil, x.conn.client.errorf(task.InvalidAgentResponse, "its result for %s is not a JSON object", x.request.method)
	}
	return m.Result, nil
}

// close cancels the request unless it has ended.
func (x *exchange) close() {
	x.mu.Lock()
	running, unread := !x.ended, x.mailbox
	x.ended, x.mailbox = true, nil
	x.mu.Unlock()

	x.conn.forget(x, running)
	for _, m := range unread {
		if m.IsRequest() {
			x.conn.refuse(m.ID, errCallOver())
		}
	}
	if !running {
		return
	}
	if x.hangUp != nil {
		x.hangUp()
	}
	// Where there are no sessions, hanging up is the cancellation; and the
	// opening requests cannot be cancelled at all.
	hungUp := x.hangUp != nil && x.conn.stateless
	if !hungUp && x.request.method != methodInitialize && x.request.method != methodDiscover {
		x.conn.postLater(notificationOf(notifyCancelled, rawjson.Set(nil, "requestId", x.rawID())))
	}
}

func errCallOver() *jsonrpc.Error {
	return jsonrpc.Errorf(jsonrpc.InvalidRequest, "the call that this request belongs to is over")
}
