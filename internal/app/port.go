package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/sse"
)

// A port is the one listener that serves everything.
type port struct {
	listener      net.Listener
	connections   *connections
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
	p.connections = limitConnections(p.listener, limits.Connections, limits.SlowClient)
	p.listener = p.connections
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
		HTTP2:       &http.HTTP2Config{SendPingTimeout: sse.DefaultHeartbeat, WriteByteTimeout: limits.SlowClient},
		ConnContext: p.connections.markSurplus,
		ErrorLog:    slog.NewLogLogger(a.Logger.Handler(), slog.LevelWarn),
	}
	p.server.Protocols.SetHTTP1(true)
	p.server.Protocols.SetHTTP2(true)
	p.server.Protocols.SetUnencryptedHTTP2(true) // For gRPC.
	return nil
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
