package a2aside

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A wsWire is the WebSocket binding: every call on one connection, which is
// dialled again when it has gone.
type wsWire struct {
	socketRoute
	life    context.Context // ends the connections
	end     context.CancelFunc
	readers sync.WaitGroup

	dialling chan struct{} // a lock on current that can be given up
	current  *wsClientConn
}

const wsReauthenticate = "ws/ReauthenticationRequired"

func newWSWire(ctx context.Context, route socketRoute) *wsWire {
	life, end := context.WithCancel(ctx)
	return &wsWire{socketRoute: route, life: life, end: end, dialling: make(chan struct{}, 1)}
}

func (w *wsWire) open(ctx context.Context, call *wireCall) (wireReplies, error) {
	var err error
	// A message that could not be written whole has not arrived, so a
	// connection that turns out to be dead costs the caller nothing.
	for range 2 {
		var replies *wsReplies
		if replies, err = w.register(ctx, call.op); err != nil {
			return nil, err
		}
		call.leaving.Store(true)
		if err = replies.conn.write(w.request(replies.id, call)); err == nil {
			return replies, nil
		}
		replies.conn.fail(err)
	}
	return nil, notReached(w.shown, err)
}

func (w *wsWire) request(id string, call *wireCall) []byte {
	doc := rawjson.Writer{Bytes: make([]byte, 0, call.sizeHint())}
	beginRPCCall(&doc, []byte(id), call, w.tenant)
	header := http.Header{}
	call.setHeaders(header)
	doc.Key("serviceParams").BeginObject()
	for name, values := range header {
		doc.Name(strings.ToLower(name)).Str(values[0])
	}
	doc.EndObject()
	doc.EndObject()
	return doc.Bytes
}

// register makes room for a call's replies on a live connection.
func (w *wsWire) register(ctx context.Context, op operation) (*wsReplies, error) {
	select {
	case w.dialling <- struct{}{}:
		defer func() { <-w.dialling }()
	case <-ctx.Done():
		return nil, notReached(w.shown, ctx.Err())
	}
	if w.current != nil {
		if replies := w.current.register(ctx, op); replies != nil {
			return replies, nil
		}
	}
	socket, err := w.connect(ctx)
	if err != nil {
		return nil, err
	}
	conn := &wsClientConn{wire: w, socket: socket, calls: map[string]*wsReplies{}}
	replies := conn.register(ctx, op)
	w.current = conn
	w.readers.Go(conn.read)
	return replies, nil
}

func (w *wsWire) connect(ctx context.Context) (*websocket.Conn, error) {
	if w.life.Err() != nil {
		return nil, errClientClosed()
	}
	header, err := w.credentialHeaders(ctx)
	if err != nil {
		return nil, err
	}
	header[headerVersion] = []string{version10}
	target := *w.endpoint
	target.Scheme, target.User = strings.Replace(target.Scheme, "http", "ws", 1), nil
	dialer := websocket.Dialer{NetDialContext: w.dial, TLSClientConfig: w.tls, HandshakeTimeout: connectTimeout, Subprotocols: []string{wsSubprotocol}}
	if w.tls != nil {
		dialer.TLSClientConfig = w.tls.Clone()
		dialer.TLSClientConfig.NextProtos = nil // The upgrade needs HTTP/1.1.
	}
	socket, response, err := dialer.DialContext(ctx, target.String(), header) //nolint:bodyclose // The dialler has read it into memory.
	switch {
	case err != nil && response != nil && response.StatusCode < http.StatusInternalServerError:
		return nil, httpRefusal(response, w.shown)
	case err != nil:
		return nil, notReached(w.shown, err)
	case socket.Subprotocol() != wsSubprotocol:
		socket.Close()
		return nil, notReached(w.shown, fmt.Errorf("it does not speak the subprotocol %s", wsSubprotocol))
	}
	return socket, nil
}

func (w *wsWire) close() {
	w.end()
	w.dialling <- struct{}{}
	defer func() { <-w.dialling }()
	w.readers.Wait()
}

// A wsClientConn is one connection and the calls in flight on it.
type wsClientConn struct {
	wire    *wsWire
	socket  *websocket.Conn
	writing sync.Mutex

	mu      sync.Mutex // also guards each call's queue
	calls   map[string]*wsReplies
	lastID  int
	retired bool // takes no more calls, and closes after the last
}

// register returns nil if the connection takes no more calls.
func (c *wsClientConn) register(ctx context.Context, op operation) *wsReplies {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retired {
		return nil
	}
	c.lastID++
	replies := &wsReplies{conn: c, id: `"` + strconv.Itoa(c.lastID) + `"`, op: op, gone: ctx.Done(), ready: make(chan struct{}, 1)}
	c.calls[replies.id] = replies
	return replies
}

func (c *wsClientConn) write(doc []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(requestTimeout)) // It only stores the time.
	return c.socket.WriteMessage(websocket.TextMessage, doc)
}

// read hands each message to its call, and never waits for one of them.
func (c *wsClientConn) read() {
	defer context.AfterFunc(c.wire.life, func() { c.socket.Close() })()
	for {
		_, message, err := c.socket.NextReader()
		var doc []byte
		if err == nil {
			// NextReader skips the rest of a long message, so only its own call fails.
			doc, err = io.ReadAll(io.LimitReader(message, c.wire.limits.bytes+1))
		}
		if err == nil {
			err = c.dispatch(doc)
		}
		if err != nil {
			c.fail(err)
			return
		}
	}
}

// dispatch returns an error for a failure that cannot be laid at one call's door.
func (c *wsClientConn) dispatch(doc []byte) error {
	var message jsonrpc.Message
	var problem error
	if limits := c.wire.limits; int64(len(doc)) > limits.bytes {
		problem = unreadableReply(jsonrpc.TooLarge(limits.bytes))
	} else {
		message, problem = parseRPCResponse(doc, limits.depth)
	}
	if problem != nil {
		message = jsonrpc.Message{ID: rawjson.Get(doc, "id")}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.calls[string(message.ID)]
	switch {
	case message.Method == wsStreamEnd:
		if call := c.calls[string(rawjson.Get(message.Params, "id"))]; call != nil {
			call.end(io.EOF)
		}
	case message.Method == wsReauthenticate:
		c.retired = true // The next connection gets fresh credentials.
		c.closeIfDone()
	case !message.IsResponse():
	case call != nil && problem != nil:
		call.end(problem)
	case call != nil:
		call.push(message)
	case isNullID(message.ID) && message.Error != nil:
		return message.Error
	case isNullID(message.ID):
		return problem
	}
	return nil
}

func isNullID(id jsontext.Value) bool { return id == nil || id.Kind() == 'n' }

func (c *wsClientConn) fail(err error) {
	c.socket.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
	for _, call := range c.calls {
		call.end(connectionLost(c.wire.shown, err))
	}
}

func (c *wsClientConn) closeIfDone() {
	if c.retired && len(c.calls) == 0 {
		c.socket.Close()
	}
}

// wsReplies queue one call's responses, so that a slow reader holds up no other.
type wsReplies struct {
	conn  *wsClientConn
	id    string // as JSON
	op    operation
	gone  <-chan struct{}
	ready chan struct{}

	queue  []jsonrpc.Message
	queued int64 // bytes
	err    error // what follows the queue
}

func (r *wsReplies) push(response jsonrpc.Message) {
	if r.err != nil {
		return
	}
	r.queued += int64(len(response.Result))
	if limit := r.conn.wire.limits.bytes; r.queued > limit {
		r.end(unreadableReply(jsonrpc.TooLarge(limit)))
		return
	}
	r.queue = append(r.queue, response)
	if response.Error != nil || !r.op.streams() {
		r.err = io.EOF
	}
	r.wake()
}

func (r *wsReplies) end(err error) {
	if r.err == nil {
		r.err = err
		r.wake()
	}
}

func (r *wsReplies) wake() {
	select {
	case r.ready <- struct{}{}:
	default:
	}
}

func (r *wsReplies) next() (wireReply, error) {
	for {
		response, found, err := r.pop()
		if found {
			reply, err := readRPCResponse(r.op, &response)
			reply.last = !r.op.streams()
			return reply, err
		}
		if err != nil {
			return wireReply{}, err
		}
		select {
		case <-r.ready:
		case <-r.gone:
			return wireReply{}, task.Errorf(task.OutcomeUnknown, "no reply came from %s, and the call may have run", r.conn.wire.shown)
		}
	}
}

func (r *wsReplies) pop() (response jsonrpc.Message, found bool, err error) {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	if len(r.queue) == 0 {
		return response, false, r.err
	}
	response, r.queue[0], r.queue = r.queue[0], jsonrpc.Message{}, r.queue[1:]
	r.queued -= int64(len(response.Result))
	return response, true, nil
}

func (r *wsReplies) close() {
	c := r.conn
	c.mu.Lock()
	delete(c.calls, r.id)
	running := r.op.streams() && !errors.Is(r.err, io.EOF)
	c.closeIfDone()
	c.mu.Unlock()
	if running {
		var doc rawjson.Writer
		jsonrpc.BeginCall(&doc, nil, wsCancelStream)
		doc.Raw(rawjson.Set(nil, "id", []byte(r.id)))
		doc.EndObject()
		_ = c.write(doc.Bytes) // Without the connection there is no stream to stop.
	}
}
