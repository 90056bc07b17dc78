package auth

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"mcp-a2a-bridge/task"
)

// ErrLapsed is the cause that ends a stream's context when its credentials
// expire or are taken out of the config.
var ErrLapsed = errors.New("the credentials that opened this stream are no longer valid")

// An admission is how a request got in.
type admission struct {
	settings *settings
	shown    credentials
	who      identity
}

// A watchedWriter ends a response that outlives its credentials. It starts to
// watch at the first flush or hijack, so a plain call pays for no timer, and is
// never cut off while it waits for its one answer.
type watchedWriter struct {
	http.ResponseWriter
	gate *Gate
	admission
	grace time.Duration

	ctx    context.Context
	cancel context.CancelCauseFunc
	once   sync.Once
}

func (g *Gate) serveAs(next http.Handler, w http.ResponseWriter, r *http.Request, admitted admission) {
	watched := &watchedWriter{ResponseWriter: w, gate: g, admission: admitted}
	if r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/mcp") && r.Header.Get("Mcp-Method") != "subscriptions/listen" {
		watched.grace = admitted.settings.CallGrace
	}
	watched.ctx, watched.cancel = context.WithCancelCause(r.Context())
	defer watched.cancel(nil)
	next.ServeHTTP(watched, r.WithContext(task.WithCaller(watched.ctx, admitted.who.Caller)))
}

func (w *watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watchedWriter) Flush() { _ = w.FlushError() }

func (w *watchedWriter) FlushError() error {
	w.once.Do(func() { go w.watch() })
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *watchedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	w.once.Do(func() { go w.watch() })
	// A handler that waits in Read sees no context. The second lets it say goodbye.
	context.AfterFunc(w.ctx, func() {
		if errors.Is(context.Cause(w.ctx), ErrLapsed) {
			time.AfterFunc(time.Second, func() { conn.Close() })
		}
	})
	return conn, buffered, nil
}

// watch ends with the request.
func (w *watchedWriter) watch() {
	w.awaitLapse()
	if w.ctx.Err() != nil {
		return
	}
	select {
	case <-w.ctx.Done():
	case <-time.After(w.grace):
		w.cancel(ErrLapsed)
	}
}

func (w *watchedWriter) awaitLapse() {
	var expired <-chan time.Time
	if !w.who.expiry.IsZero() {
		expired = time.After(time.Until(w.who.expiry))
	}
	for s := w.settings; ; {
		select {
		case <-w.ctx.Done():
			return
		case <-expired:
			return
		case <-s.replaced:
			s = w.gate.current.Load()
			if who, refused := s.identify(w.ctx, w.shown); who.Caller != w.who.Caller || refused != nil && s.enabled {
				return
			}
		}
	}
}
