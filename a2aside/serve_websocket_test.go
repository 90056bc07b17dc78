package a2aside

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
)

type deskSocket struct {
	*websocket.Conn
	t *testing.T
}

func (d *servedDesk) socket(t *testing.T) deskSocket {
	t.Helper()
	at, _ := url.Parse("ws" + strings.TrimPrefix(d.url, "http") + "/ws?A2A-Version=1.0")
	conn, err := dialServedSocket(t.Context(), at, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return deskSocket{conn, t}
}

func (s deskSocket) say(doc string) {
	if err := s.WriteMessage(websocket.TextMessage, []byte(doc)); err != nil {
		s.t.Fatal(err)
	}
}

// hear returns the next message that has some text in it.
func (s deskSocket) hear(text string) []byte {
	s.t.Helper()
	_ = s.SetReadDeadline(time.Now().Add(time.Minute))
	for {
		_, doc, err := s.ReadMessage()
		if err != nil {
			s.t.Fatalf("waiting for %s: %v", text, err)
		}
		if strings.Contains(string(doc), text) {
			return doc
		}
	}
}

func TestSocketMultiplexesAndCancelsStreams(t *testing.T) {
	desk := serveDesk(t, ServerOptions{MaxSocketCalls: 2})
	socket := desk.socket(t)
	socket.say(deskCall(`"a"`, "SendStreamingMessage", deskSend(`{"text":"wait"}`)))
	ref := `{"id":` + string(rawjson.Get(socket.hear(`"task"`), "result", "task", "id")) + `}`

	socket.say(deskCall(`"a"`, "GetTask", ref))
	socket.hear(`"id":"a","error":{"code":-32600`)
	socket.say(`{"jsonrpc"`)
	socket.hear(`"id":null,"error":{"code":-32700`)
	socket.say(deskCall("2", "SubscribeToTask", ref))
	socket.hear(`"id":2,"result":{"task"`)
	socket.say(deskCall("3", "GetTask", ref))
	socket.hear("WS_TOO_MANY_IN_FLIGHT")

	socket.say(`{"jsonrpc":"2.0","method":"ws/CancelStream","params":{"id":"a"}}`)
	socket.hear(`"method":"ws/StreamEnd","params":{"id":"a"}`)
	desk.release <- struct{}{}
	if done := socket.hear("TASK_STATE_COMPLETED"); string(rawjson.Get(done, "id")) != "2" {
		t.Errorf("the cancelled stream went on: %s", done)
	}
	socket.hear(`"method":"ws/StreamEnd","params":{"id":2}`)
}

func TestSocketTakesServiceParams(t *testing.T) {
	socket := serveDesk(t, ServerOptions{}).socket(t)
	for params, want := range map[string]string{
		`{"a2a-extensions":"` + agentcard.StructuredInputExtension + `"}`: "input_schema",
		`{"A2A-Version":"0.3"}`:                     "-32009",
		`{"a2a-version":"1.0","A2A-VERSION":"1.0"}`: "-32600",
	} {
		socket.say(deskCall("1", "SendMessage", deskSend(`{"text":"ask"}`)+`,"serviceParams":`+params))
		if doc := socket.hear(""); !strings.Contains(string(doc), want) {
			t.Errorf("%s gave %s", params, doc)
		}
	}
}

func TestSocketClosesWithItsReason(t *testing.T) {
	desk := serveDesk(t, ServerOptions{MaxRequestBytes: 100, Heartbeat: 5 * time.Millisecond})
	for _, c := range []struct {
		code  int
		cause func(deskSocket)
	}{
		{websocket.CloseUnsupportedData, func(s deskSocket) { _ = s.WriteMessage(websocket.BinaryMessage, []byte("{}")) }},
		{websocket.CloseInvalidFramePayloadData, func(s deskSocket) { s.say("\xff") }},
		{websocket.CloseMessageTooBig, func(s deskSocket) { s.say(strings.Repeat(" ", 101)) }},
		{websocket.CloseGoingAway, func(s deskSocket) { s.SetPingHandler(func(string) error { desk.server.Close(); return nil }) }},
	} {
		socket := desk.socket(t)
		socket.SetPingHandler(func(string) error { return nil })
		c.cause(socket)
		if _, _, err := socket.ReadMessage(); !websocket.IsCloseError(err, c.code) {
			t.Errorf("got %v, want the close code %d", err, c.code)
		}
	}
}

func TestSocketClosesWhenItsCredentialsLapse(t *testing.T) {
	server := NewServer(openDeskBus(t, newDeskAgent()), ServerOptions{})
	defer server.Close()
	admitted, lapse := context.WithCancelCause(t.Context())
	port := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server.Serve(w, r.WithContext(admitted), "desk", "/ws")
	}))
	defer port.Close()
	socket := (&servedDesk{url: port.URL}).socket(t)
	socket.say(deskCall("1", "SendStreamingMessage", deskSend(`{"text":"wait"}`)))
	socket.hear("TASK_STATE_WORKING")
	lapse(errors.New("the token has expired"))
	if doc := socket.hear(`"id":1,"error":{"code":-32000`); !strings.Contains(string(doc), "WS_CREDENTIALS_EXPIRED") {
		t.Errorf("the stream ended with %s", doc)
	}
	if _, _, err := socket.ReadMessage(); !websocket.IsCloseError(err, 4001) {
		t.Errorf("got %v, want the close code 4001", err)
	}
}

func TestSocketEndsItsStreamsBeforeItCloses(t *testing.T) {
	desk := serveDesk(t, ServerOptions{})
	socket := desk.socket(t)
	socket.say(deskCall("1", "SendStreamingMessage", deskSend(`{"text":"wait"}`)))
	socket.hear("TASK_STATE_WORKING")
	desk.server.Close()
	socket.hear(`"method":"ws/StreamEnd","params":{"id":1}`)
	if _, _, err := socket.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseGoingAway) {
		t.Errorf("got %v, want the close code 1001", err)
	}
}
