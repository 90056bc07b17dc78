package a2aside

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"

	"mcp-a2a-bridge/internal/crew"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A servedSocket is one client's WebSocket. Its handler's goroutine reads, one
// more pings, and each call has its own.
type servedSocket struct {
	server   *Server
	conn     *websocket.Conn
	cork     *corkedConn
	request  *http.Request
	header   http.Header // the service parameters of the whole connection
	upstream string
	caller   string

	writing   sync.Mutex
	answering sync.WaitGroup // the calls that owe a last message

	mu       sync.Mutex
	calls    map[string]*socketCall // by id, as it was written
	lastUsed time.Time
	closing  bool // no call is admitted
}

type socketCall struct {
	id      jsontext.Value
	streams bool
	stop    context.CancelFunc
}

func (s *Server) serveWebSocket(w http.ResponseWriter, r *http.Request, upstream string) {
	err := requireVersion10(askedVersion(r))
	if !slices.Contains(websocket.Subprotocols(r), wsSubprotocol) {
		err = task.Errorf(task.InvalidRequest, "this path takes a WebSocket with the subprotocol %s", wsSubprotocol)
	}
	if err != nil {
		s.restExchange(w, r).fail(err)
		return
	}
	upgrader := websocket.Upgrader{
		Subprotocols:     []string{wsSubprotocol},
		HandshakeTimeout: s.options.WriteTimeout,
		CheckOrigin:      func(*http.Request) bool { return true }, // That was done in front of the Server.
	}
	cork := new(corkedConn)
	conn, err := upgrader.Upgrade(corkingResponse{w, cork}, r, nil)
	if err != nil {
		return // Upgrade has answered.
	}
	header := r.Header.Clone()
	if header[headerExtensions] == nil {
		header[headerExtensions] = r.URL.Query()["A2A-Extensions"] // A browser cannot set headers.
	}
	socket := &servedSocket{
		server: s, conn: conn, cork: cork, request: r, header: header, upstream: upstream, caller: task.CallerFrom(r.Context()).Name,
		calls: map[string]*socketCall{}, lastUsed: time.Now(),
	}
	socket.serve()
}

func (s *servedSocket) serve() {
	var running sync.WaitGroup
	defer running.Wait()
	defer s.conn.Close()
	ctx, cancel := crew.Within(s.request.Context(), s.server.open)
	defer cancel()

	heard := func(string) error {
		return s.conn.SetReadDeadline(time.Now().Add(s.server.options.Heartbeat + s.server.options.WriteTimeout))
	}
	s.conn.SetPongHandler(heard)
	s.conn.SetReadLimit(s.server.options.MaxRequestBytes)
	reading := make(chan struct{})
	defer close(reading)
	running.Go(func() { s.keepAlive(ctx, reading) })
	for heard("") == nil {
		kind, message, err := s.conn.NextReader()
		if err != nil {
			return
		}
		if kind != websocket.TextMessage {
			s.sayClose(websocket.CloseUnsupportedData, "send each call as a text message")
			return
		}
		counted := s.server.options.Budget.Request(s.caller, message)
		run, open := s.read(ctx, counted)
		if run != nil {
			running.Go(func() { run(counted) })
		} else if counted.Close(); !open {
			return
		}
	}
}

// read takes in one message. It returns what is left to do of a call, which
// closes held when it no longer needs the message, and whether to read on.
func (s *servedSocket) read(ctx context.Context, message io.Reader) (run func(held io.Closer), open bool) {
	switch doc, err := io.ReadAll(message); {
	case task.CodeOf(err) == task.Overloaded:
		if id := leadingID(doc); id != nil {
			s.sendFailure(id, err)
			return nil, true
		}
		s.sayClose(websocket.CloseTryAgainLater, "too many large requests are in flight")
	case err != nil:
	case !utf8.Valid(doc):
		s.sayClose(websocket.CloseInvalidFramePayloadData, "the message is not UTF-8")
	default:
		return s.receive(ctx, doc), true
	}
	return nil, false
}

// leadingID returns the id of a call of which only the start was read, or nil.
func leadingID(start []byte) jsontext.Value {
	var call struct {
		ID jsontext.Value `json:"id"`
	}
	_ = json.UnmarshalRead(bytes.NewReader(start), &call) // It keeps what came before the cut.
	return call.ID
}

func (s *servedSocket) receive(ctx context.Context, doc []byte) (run func(held io.Closer)) {
	message, malformed := parseCall(doc, s.server.options.MaxDepth)
	switch {
	case message.IsNotification():
		if message.Method == wsCancelStream {
			s.cancelStream(rawjson.Get(message.Params, "id"))
		}
		return nil
	case malformed != nil:
		s.sendError(message.ID, malformed)
		return nil
	}
	in, err := s.readCall(&message, rawjson.Get(doc, "serviceParams"))
	if err != nil {
		s.sendFailure(message.ID, err)
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	call := &socketCall{id: message.ID, streams: in.op.streams(), stop: stop}
	if refusal := s.admit(call); refusal != nil {
		stop()
		s.sendError(call.id, refusal)
		return nil
	}
	return func(held io.Closer) { s.run(ctx, call, in, held) }
}

func (s *servedSocket) readCall(message *jsonrpc.Message, serviceParams jsontext.Value) (*inbound, error) {
	header := s.header
	if serviceParams != nil {
		own := http.Header{}
		for name, value := range rawjson.Members(serviceParams) {
			if own.Values(name) != nil {
				return nil, task.Errorf(task.InvalidRequest, `"serviceParams" has %.100q twice`, strings.ToLower(name))
			}
			own.Set(name, rawjson.GetString(value))
		}
		if err := requireVersion10(minorVersion(own.Get(headerVersion))); err != nil {
			return nil, err
		}
		for name, values := range s.header {
			if own[name] == nil {
				own[name] = values
			}
		}
		header = own
	}
	in := newInbound(s.request, header, s.upstream)
	return in, in.readCall(message, version10)
}

func (s *servedSocket) admit(call *socketCall) (refusal *jsonrpc.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch limit := s.server.options.MaxSocketCalls; {
	case s.lapsed():
		return lapsedError()
	case s.closing:
		failure := task.Errorf(task.Unavailable, "this socket is closing, and the call has not run; connect again")
		return faultOf(failure).rpcError(failure)
	case s.calls[string(call.id)] != nil:
		return jsonrpc.Errorf(jsonrpc.InvalidRequest, `another call in flight on this socket has this "id"`)
	case len(s.calls) >= limit:
		failure := task.Errorf(task.Overloaded, "this socket has %d calls in flight, which is the limit; wait for one to end", limit)
		return socketError("WS_TOO_MANY_IN_FLIGHT", failure)
	}
	s.calls[string(call.id)] = call
	s.answering.Add(1)
	return nil
}

// socketError gives a failure one of the binding's own reasons.
func socketError(reason string, failure *task.Error) *jsonrpc.Error {
	f := faultOf(failure)
	f.reason = reason
	return f.rpcError(failure)
}

func (s *servedSocket) cancelStream(id jsontext.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call := s.calls[string(id)]; call != nil && call.streams {
		call.stop()
	}
}

// run frees the call's id and place before its last message goes out, so that
// a client that has heard it can use both again.
func (s *servedSocket) run(ctx context.Context, call *socketCall, in *inbound, held io.Closer) {
	defer s.answering.Done()
	defer call.stop()
	last := rawjson.Borrow()
	defer last.Release()
	err := s.answer(ctx, call, in, last)
	held.Close()

	s.mu.Lock()
	delete(s.calls, string(call.id))
	s.lastUsed = time.Now()
	s.mu.Unlock()

	switch {
	case (err != nil || call.streams) && s.lapsed():
		s.sendError(call.id, lapsedError())
	case err != nil:
		s.sendFailure(call.id, err)
	default:
		_ = s.send(last.Bytes, false) // A client that has gone cannot be told.
	}
}

// answer sends a stream's events, and leaves the call's last message in w.
func (s *servedSocket) answer(ctx context.Context, call *socketCall, in *inbound, w *rawjson.Writer) (err error) {
	defer s.server.contain(&err)
	if !call.streams {
		out, err := s.server.answer(ctx, in)
		if err == nil {
			jsonrpc.BeginResult(w, call.id)
			in.writeOutcome(w, &out)
			w.EndObject()
		}
		return err
	}
	err = s.server.stream(ctx, in, func(e task.Event) error {
		jsonrpc.BeginResult(w, call.id)
		in.writeEvent(w, e)
		w.EndObject()
		defer func() { w.Bytes = w.Bytes[:0] }()
		return cmp.Or(s.send(w.Bytes, e.More), ctx.Err())
	})
	if err != nil && ctx.Err() == nil {
		return err
	}
	jsonrpc.BeginCall(w, nil, wsStreamEnd)
	w.BeginObject()
	w.Key("id").Raw(call.id)
	w.EndObject()
	w.EndObject()
	return nil
}

func (s *servedSocket) sendFailure(id jsontext.Value, err error) {
	failure := task.AsError(err)
	s.sendError(id, wsFaultOf(failure).rpcError(failure))
}

func (s *servedSocket) sendError(id jsontext.Value, failure *jsonrpc.Error) {
	var w rawjson.Writer
	jsonrpc.WriteError(&w, id, failure)
	_ = s.send(w.Bytes, false) // A client that has gone cannot be told.
}

// send closes a socket that cannot be written to, which ends all its calls.
func (s *servedSocket) send(doc []byte, more bool) error {
	if !utf8.Valid(doc) {
		doc = bytes.ToValidUTF8(doc, []byte("\uFFFD")) // Or the client would have to drop the connection.
	}
	written, ok := s.server.options.Budget.Write(s.caller, int64(len(doc)))
	if !ok {
		s.conn.Close()
		return net.ErrClosed
	}
	defer written()
	s.writing.Lock()
	defer s.writing.Unlock()
	s.cork.more.Store(more)
	defer s.cork.more.Store(false)
	err := cmp.Or(s.conn.SetWriteDeadline(time.Now().Add(s.server.options.WriteTimeout)), s.conn.WriteMessage(websocket.TextMessage, doc))
	if err != nil {
		s.conn.Close()
	}
	return err
}
