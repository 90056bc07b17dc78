package a2aside

import (
	"context"
	"errors"
	"time"

	"github.com/gorilla/websocket"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/task"
)

const (
	// socketIdleTimeout closes a WebSocket that has had no call for so long.
	socketIdleTimeout = 5 * time.Minute
	// socketCloseTimeout is how long a client has to answer a close.
	socketCloseTimeout = time.Second
	// socketCloseLapsed is the binding's close code for credentials that have run
	// out, which is the one cause that authentication ends a request's context with.
	socketCloseLapsed = 4001
	lapsedAdvice      = "the credentials are no longer valid; connect again with new ones"
)

// keepAlive pings, and closes the socket once it is idle or the server closes,
// after each call's last message.
func (s *servedSocket) keepAlive(ctx context.Context, reading <-chan struct{}) {
	ticker := time.NewTicker(s.server.options.Heartbeat)
	defer ticker.Stop()
	for ctx.Err() == nil && !s.idle() {
		select {
		case <-ctx.Done():
		case <-ticker.C:
			// A ping that fails gets no pong, which ends the reading.
			_ = s.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(s.server.options.WriteTimeout))
		}
	}
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.answering.Wait()
	if s.lapsed() {
		s.sayClose(socketCloseLapsed, lapsedAdvice)
	} else {
		s.sayClose(websocket.CloseGoingAway, "connect again, and subscribe to the tasks that are still running")
	}
	select {
	case <-reading:
	case <-time.After(socketCloseTimeout):
		s.conn.Close()
	}
}

// lapsed reports that the connection's credentials have expired or been revoked.
func (s *servedSocket) lapsed() bool {
	cause := context.Cause(s.request.Context())
	return cause != nil && !errors.Is(cause, context.Canceled)
}

func lapsedError() *jsonrpc.Error {
	return socketError("WS_CREDENTIALS_EXPIRED", task.Errorf(task.Unauthenticated, lapsedAdvice))
}

func (s *servedSocket) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.calls) == 0 && time.Since(s.lastUsed) > socketIdleTimeout
}

func (s *servedSocket) sayClose(code int, reason string) {
	// The socket is closed whether or not the client hears why.
	_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, reason), time.Now().Add(socketCloseTimeout))
}
