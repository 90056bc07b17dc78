package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/sse"
)

// A port is the one listener that serves everything.
type port struct {
	listener      net.Listener
	server        *http.Server
	gate          *auth.Gate
	tls           auth.TLS
	operatorToken string
	stopped       chan error
}

// Listen binds the configured address and serves on it until the App is closed.
func (a *App) Listen() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	live := a.live.Load()
	listener, err := net.Listen("tcp", live.config.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	a.port = &port{listener: listener, tls: tlsFiles(live.config), stopped: make(chan error, 1)}
	if err := a.preparePort(live.config); err != nil {
		a.port = nil
		return errors.Join(err, listener.Close())
	}
	a.publish(live.config, live.webhooks)
	go func() { a.port.stopped <- a.port.server.Serve(a.port.listener) }()
	return nil
}

func (a *App) preparePort(cfg *config.Config) (err error) {
	p, limits := a.port, cfg.Limits
	if p.operatorToken, err = auth.OperatorToken(a.DataDir()); err != nil {
		return err
	}
	a.redactor.Add(p.operatorToken)
	if p.gate, err = auth.New(a.authOptions(cfg)); err != nil {
		return err
	}
	// A few more than the limit are let in, to be told that they are too many.
	const surplus = 64
	counted := &impatientListener{Listener: netutil.LimitListener(p.listener, limits.Connections+surplus), patience: limits.SlowClient}
	p.listener = counted
	if p.tls.CertFile != "" {
		secure, err := auth.ServerTLS(p.tls, a.Logger)
		if err != nil {
			return err
		}
		p.listener = tls.NewListener(p.listener, secure)
	}
	const idleTime, headerBytes = 2 * time.Minute, 64 << 10
	p.server = &http.Server{
		Handler: a.routes(), Protocols: new(http.Protocols),
		ReadTimeout: limits.SlowClient, IdleTimeout: idleTime, MaxHeaderBytes: headerBytes,
		HTTP2: &http.HTTP2Config{SendPingTimeout: sse.DefaultHeartbeat, WriteByteTimeout: limits.SlowClient},
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			if counted.open.Load() > int64(limits.Connections) {
				return context.WithValue(ctx, surplusKey{}, limits.Connections)
			}
			return ctx
		},
		ErrorLog: slog.NewLogLogger(a.Logger.Handler(), slog.LevelWarn),
	}
	p.server.Protocols.SetHTTP1(true)
	p.server.Protocols.SetHTTP2(true)
	p.server.Protocols.SetUnencryptedHTTP2(true) // For gRPC.
	return nil
}

// surplusKey marks the context of a connection that is past the limit, with that limit.
type surplusKey struct{}

// refuseSurplus answers a request on such a connection, and reports whether it was one.
func (a *App) refuseSurplus(w http.ResponseWriter, r *http.Request) bool {
	limit, surplus := r.Context().Value(surplusKey{}).(int)
	if surplus {
		w.Header().Set("Connection", "close")
		a.refuseBusy(w, r, fmt.Errorf("the bridge has %d connections open, which is its limit; nothing ran, so try again", limit))
	}
	return surplus
}

// URL returns where this machine reaches the bridge, once it listens.
func (a *App) URL() string {
	address, _ := a.port.listener.Addr().(*net.TCPAddr)
	host, scheme := address.IP.String(), "http"
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	if a.port.tls.CertFile != "" {
		scheme = "https"
	}
	return scheme + "://" + net.JoinHostPort(host, fmt.Sprint(address.Port))
}

// OperatorToken returns the token in the data directory, once the bridge listens.
func (a *App) OperatorToken() string { return a.port.operatorToken }

// Stopped yields the reason if the listener fails.
func (a *App) Stopped() <-chan error { return a.port.stopped }

// close lets replies that are being written finish. The calls have been drained
// by then, so what is still open after a moment is an idle stream.
func (p *port) close(ctx context.Context) {
	const replyTime = time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), replyTime)
	defer cancel()
	if p.server.Shutdown(ctx) != nil {
		_ = p.server.Close() // Its only error is the listener's, which Shutdown closed.
	}
}

// An impatientListener's connections give up on a client that stops reading a
// large reply, which would otherwise stay in memory for good.
type impatientListener struct {
	net.Listener
	patience time.Duration
	open     atomic.Int64
}

func (l *impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.open.Add(1)
	return &impatientConn{Conn: conn, listener: l}, nil
}

type impatientConn struct {
	net.Conn
	listener *impatientListener
	closed   atomic.Bool
}

func (c *impatientConn) Close() error {
	if !c.closed.Swap(true) {
		c.listener.open.Add(-1)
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
