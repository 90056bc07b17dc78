package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
)

// connections is a listener that limits how many are open, and gives up on a
// client that stops reading a large reply.
type connections struct {
	net.Listener
	patience time.Duration
	places   chan struct{}
	// full says that the latest connection found no place. Only the goroutine
	// that accepts uses it.
	full bool
}

func limitConnections(listener net.Listener, limit int, patience time.Duration) *connections {
	// Of the memory limit, each gets what it takes with a small call in flight, and as much again.
	const bytesEach = 96 << 10
	limit = int(max(1, min(int64(limit), debug.SetMemoryLimit(-1)/bytesEach)))
	// A few more than the limit are let in, to be told that they are too many.
	const surplus = 64
	return &connections{Listener: netutil.LimitListener(listener, limit+surplus), patience: patience, places: make(chan struct{}, limit)}
}

// Accept lets a crowd queue for as long as places keep coming free.
func (l *connections) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	const longestWait = time.Second
	select {
	case l.places <- struct{}{}:
		l.full = false
	default:
		if !l.full {
			select {
			case l.places <- struct{}{}:
			case <-time.After(longestWait):
				l.full = true
			}
		}
	}
	conn := &impatientConn{Conn: accepted, listener: l}
	conn.placed.Store(!l.full)
	return conn, nil
}

type surplusKey struct{}

// markSurplus is the server's ConnContext, which it calls right after Accept.
func (l *connections) markSurplus(ctx context.Context, _ net.Conn) context.Context {
	if l.full {
		return context.WithValue(ctx, surplusKey{}, true)
	}
	return ctx
}

// admitConnection refuses a request on a connection that found no place. Near
// the limit none is kept alive, so that one crowd cannot sit on every place.
func (a *App) admitConnection(w http.ResponseWriter, r *http.Request) bool {
	places, surplus := a.port.connections.places, r.Context().Value(surplusKey{}) != nil
	if surplus || len(places) > cap(places)*3/4 {
		w.Header().Set("Connection", "close")
	}
	if surplus {
		a.refuseBusy(w, r, fmt.Errorf("the bridge has %d connections open, which is its limit; nothing ran, so try again", cap(places)))
	}
	return !surplus
}

type impatientConn struct {
	net.Conn
	listener *connections
	placed   atomic.Bool
}

func (c *impatientConn) Close() error {
	if c.placed.Swap(false) {
		<-c.listener.places
	}
	return c.Conn.Close()
}

func (c *impatientConn) Write(data []byte) (written int, err error) {
	// A deadline on every small reply would cost more than a stalled one holds.
	const small, leastProgress = 8 << 10, 64 << 10
	if len(data) < small {
		return c.Conn.Write(data)
	}
	defer func() { _ = c.SetWriteDeadline(time.Time{}) }()
	for {
		if err := c.SetWriteDeadline(time.Now().Add(c.listener.patience)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(data[written:])
		if written += n; !errors.Is(err, os.ErrDeadlineExceeded) || n < leastProgress {
			return written, err
		}
	}
}
