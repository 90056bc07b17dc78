package scenario

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/gorilla/websocket"

	"mcp-a2a-bridge/internal/rawjson"
)

// a2a-go lacks the WebSocket binding. It carries the same objects as JSON-RPC,
// so this file lends a socket to the SDK's JSON-RPC handler and client.

const (
	subprotocol  = "a2a.v1"
	cancelStream = "ws/CancelStream"
	streamEnd    = "ws/StreamEnd"
)

// WebSocketFront serves a JSON-RPC handler over WebSocket. It reports the id of
// each cancelled stream on stopped, if that is set.
func WebSocketFront(rpc http.Handler, stopped chan<- string) http.Handler {
	upgrader := websocket.Upgrader{Subprotocols: []string{subprotocol}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := upgrader.Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer socket.Close()
		var writing sync.Mutex
		send := func(doc []byte) {
			writing.Lock()
			defer writing.Unlock()
			_ = socket.WriteMessage(websocket.TextMessage, doc)
		}
		for {
			_, doc, err := socket.ReadMessage()
			switch {
			case err != nil:
				return
			case rawjson.GetString(doc, "method") != cancelStream:
				go answerOverSocket(r.Context(), rpc, doc, send)
			case stopped != nil:
				stopped <- rawjson.GetString(doc, "params", "id")
			}
		}
	})
}

// socketReplies sends each SSE event that a handler flushes as one message.
type socketReplies struct {
	*httptest.ResponseRecorder
	send func([]byte)
}

func (s socketReplies) Flush() {
	for line := range bytes.Lines(s.Body.Next(s.Body.Len())) {
		if event, found := bytes.CutPrefix(line, []byte("data: ")); found {
			s.send(event)
		}
	}
}

func answerOverSocket(ctx context.Context, rpc http.Handler, call []byte, send func([]byte)) {
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(call))
	for name, value := range rawjson.Members(rawjson.Get(call, "serviceParams")) {
		request.Header.Set(name, rawjson.GetString(value))
	}
	id := rawjson.Get(call, "id")
	replies := socketReplies{httptest.NewRecorder(), func(doc []byte) { send(rawjson.Set(doc, "id", id)) }}
	rpc.ServeHTTP(replies, request)
	if replies.Header().Get("Content-Type") != "text/event-stream" {
		replies.send(replies.Body.Bytes())
		return
	}
	replies.Flush()
	send(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":{"id":%s}}`, streamEnd, id))
}

// WebSocketTunnel is an http.RoundTripper for a JSON-RPC client, which makes
// each call over a socket of its own.
type WebSocketTunnel struct{}

// RoundTrip sends the request's body as a message, and returns the replies as
// JSON or, for a streaming method, as SSE.
func (WebSocketTunnel) RoundTrip(r *http.Request) (*http.Response, error) {
	call, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	dialer := websocket.Dialer{Subprotocols: []string{subprotocol}}
	socket, handshake, err := dialer.DialContext(r.Context(), r.URL.String(), r.Header)
	if err != nil {
		return nil, err
	}
	handshake.Body.Close()
	body, sink := io.Pipe()
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: body}
	streams := strings.Contains(r.Header.Get("Accept"), "text/event-stream")
	if streams {
		response.Header.Set("Content-Type", "text/event-stream")
	}
	stop := context.AfterFunc(r.Context(), func() { socket.Close(); body.CloseWithError(r.Context().Err()) })
	go func() {
		defer stop()
		defer socket.Close()
		sink.CloseWithError(relayReplies(socket, call, streams, sink))
	}()
	return response, nil
}

func relayReplies(socket *websocket.Conn, call []byte, streams bool, sink io.Writer) error {
	if err := socket.WriteMessage(websocket.TextMessage, call); err != nil {
		return err
	}
	for {
		_, doc, err := socket.ReadMessage()
		switch {
		case err != nil || rawjson.GetString(doc, "method") == streamEnd:
			return err
		case !streams:
			_, err = sink.Write(doc)
			return err
		}
		if _, err = fmt.Fprintf(sink, "data: %s\n\n", doc); err != nil || rawjson.Get(doc, "error") != nil {
			return err
		}
	}
}
