package auth_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gorilla/websocket"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/auth/authtest"
)

// streamFor streams for so long, and then says how it ended.
func streamFor(length time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		select {
		case <-r.Context().Done():
			_, _ = io.WriteString(w, context.Cause(r.Context()).Error())
		case <-time.After(length):
			_, _ = io.WriteString(w, "finished")
		}
	})
}

func TestStreamsEndWithTheirToken(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	expiry := time.Now().Add(time.Hour)
	token := bearer(goodToken(issuer, authtest.Claims{"exp": expiry.Unix()}))

	lapsed := auth.ErrLapsed.Error()
	blocking := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Hour)
		if r.Context().Err() == nil {
			_, _ = io.WriteString(w, "finished")
		}
	})
	for _, row := range []struct {
		line, header string
		handler      http.Handler
		text         string
	}{
		{"POST /a2a", "", streamFor(5 * time.Second), "finished"},
		{"POST /a2a", "", streamFor(30 * time.Second), lapsed},
		{"POST /a2a", "", blocking, "finished"},
		{"GET /mcp", "", streamFor(30 * time.Second), lapsed},
		{"POST /mcp", "Mcp-Method: subscriptions/listen", streamFor(30 * time.Second), lapsed},
		{"POST /mcp", "Mcp-Method: tools/call", streamFor(30 * time.Second), "finished"},
		{"POST /mcp", "Mcp-Method: tools/call", streamFor(time.Hour), lapsed},
	} {
		synctest.Test(t, func(t *testing.T) {
			gate := newGate(t, oauthOptions(issuer))
			time.Sleep(time.Until(expiry) - 10*time.Second)
			want(t, ask(gate.Require(row.handler), row.line, token, row.header), 200, row.text)
			time.Sleep(time.Minute)
			want(t, ask(gate.Require(whoami), row.line, token), 401, "expired")
		})
	}
}

func TestAWithdrawnKeyIsForgotten(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	var old [3]string
	for i := range old {
		old[i] = bearer(goodToken(issuer, nil))
	}
	now := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now))
		handler := newGate(t, oauthOptions(issuer)).Require(whoami)
		want(t, ask(handler, "POST /mcp", old[0]), 200, "")
		issuer.RotateKey()

		issuer.SetDown(true)
		time.Sleep(20 * time.Minute)
		want(t, ask(handler, "POST /mcp", old[1]), 200, "")
		issuer.SetDown(false)
		time.Sleep(20 * time.Minute)
		want(t, ask(handler, "POST /mcp", old[2]), 401, "not a valid")
	})
}

func TestAReloadEndsOnlyTheStreamsOfCallersThatLeft(t *testing.T) {
	gate := newGate(t, auth.Options{Callers: callers})
	server := httptest.NewServer(gate.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer conn.Close()
		for err == nil {
			var message []byte
			if _, message, err = conn.ReadMessage(); err == nil {
				err = conn.WriteMessage(websocket.TextMessage, message)
			}
		}
	})))
	defer server.Close()
	connect := func(token string) *websocket.Conn {
		conn, response, err := websocket.DefaultDialer.Dial(strings.Replace(server.URL, "http", "ws", 1), http.Header{"Authorization": {"Bearer " + token}})
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	leaves, stays := connect("planner-token"), connect("admin-token")

	if err := gate.Update(auth.Options{Callers: callers[1:]}); err != nil {
		t.Fatal(err)
	}
	if _, _, err := leaves.ReadMessage(); err == nil {
		t.Error("the socket of the caller that left got a message")
	}
	if err := stays.WriteMessage(websocket.TextMessage, []byte("hello")); err != nil {
		t.Fatal(err)
	}
	if _, message, err := stays.ReadMessage(); string(message) != "hello" {
		t.Errorf("the caller that stayed got %q, %v", message, err)
	}
}
