// Package app puts the pieces together into a running bridge: the bus, the
// upstreams under their rules, and the two serving sides behind one port.
package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"mcp-a2a-bridge/a2aside"
	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/outbound"
	"mcp-a2a-bridge/internal/policy"
	"mcp-a2a-bridge/internal/seal"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

// Options are what a bridge gets from its process, and not from its config.
type Options struct {
	Version string
	// Log receives the log and the audit lines.
	Log io.Writer
	// Network makes the outgoing connections; the zero value is the machine's.
	Network outbound.Network
}

// An App is a running bridge. It serves nobody until [App.Listen] or
// [App.ServeStdio] is called, and must be closed.
type App struct {
	*Dialer
	bus      *bus.Bus
	dataDir  string
	sealer   *seal.Sealer
	front    *policy.Front
	mcp      *mcpside.Server
	live     atomic.Pointer[liveSettings]
	draining atomic.Bool
	opened   chan struct{} // closed once front is set, which deliveries need

	mu       sync.Mutex // guards the rest, and orders reloads
	workers  map[string]*worker
	observer func(*config.Config)
	port     *port // nil until Listen
	retiring sync.WaitGroup
}

// liveSettings are what a request reads, and a reload replaces as one.
type liveSettings struct {
	config   *config.Config
	webhooks *outbound.Webhooks
	a2a      *a2aside.Server // nil until Listen
}

// Start opens the bus and begins to reach the upstreams, without waiting for them.
func Start(ctx context.Context, cfg *config.Config, options Options) (*App, error) {
	a := &App{workers: map[string]*worker{}, opened: make(chan struct{})}
	var err error
	if a.Dialer, err = newDialer(ctx, cfg, options, a.catalog); err != nil {
		return nil, err
	}
	if err := a.openBus(ctx, cfg); err != nil {
		a.Dialer.Close(ctx)
		return nil, a.redactor.RedactError(err)
	}
	if err := a.Apply(cfg); err != nil {
		a.Close(ctx)
		return nil, err
	}
	close(a.opened)
	return a, nil
}

func (a *App) openBus(ctx context.Context, cfg *config.Config) error {
	options, err := busOptions(cfg)
	if err != nil {
		return err
	}
	options.Logger, options.Push, options.WaitingPerCaller = a.Logger, a.push, a.waitingLimit
	a.dataDir = options.DataDir
	if a.bus, err = bus.Open(ctx, options); err != nil {
		return err
	}
	a.sealer = seal.New(a.bus.Secret())
	id := sha256.Sum256(append([]byte("id"), a.bus.Secret()...))
	a.front = policy.NewFront(a.bus, frontRules(cfg), policy.FrontOptions{
		ID: hex.EncodeToString(id[:6]), Version: a.options.Version, Sealer: a.sealer, Audit: a.audit, Telemetry: a.telemetry,
	})
	a.mcp = mcpside.NewServer(a.front, a.mcpOptions(cfg))
	return nil
}

// Hub returns the bridge's upstreams and tasks, under the callers' rules.
func (a *App) Hub() task.Hub { return a.front }

// DataDir returns the directory that holds the operator's token and, without
// an outside NATS, the tasks.
func (a *App) DataDir() string { return cmp.Or(a.bus.DataDir(), a.dataDir) }

func (a *App) waitingLimit(caller string) int {
	cfg := a.live.Load().config
	return cmp.Or(cfg.Callers[caller].Waiting, cfg.Limits.WaitingPerCaller)
}

func (a *App) catalog() *task.Catalog { return a.bus.Catalog() }

func (a *App) push(ctx context.Context, target *task.PushConfig, event task.Event) error {
	select {
	case <-a.opened:
	case <-ctx.Done():
		return ctx.Err()
	}
	return a2aside.NewPusher(a.live.Load().webhooks.Client).Push(ctx, target, a.front.ForWebhook(target, event))
}

// ServeStdio serves one upstream, or [task.AllAgents], to the host that
// started this process, until its input or ctx ends.
func (a *App) ServeStdio(ctx context.Context, upstream string, in io.Reader, out io.Writer) error {
	return a.mcp.ServeStdio(ctx, upstream, in, out)
}

// Stop is [App.Close] within the drainTimeout now in force, even if ctx has ended.
func (a *App) Stop(ctx context.Context) {
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.live.Load().config.DrainTimeout)
	defer cancel()
	a.Close(draining)
}

// Close takes no new work, gives calls in flight until ctx ends to finish, and
// then stops everything. Stored tasks are taken up by the next bridge.
func (a *App) Close(ctx context.Context) {
	a.draining.Store(true)
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.bus.Drain(ctx); err != nil {
		a.Logger.Warn("stopping with calls in flight", "error", err)
	}
	a.mcp.Close()
	if a.port != nil {
		a.live.Load().a2a.Close() // And with it those of earlier configs.
		a.port.close(ctx)
	}
	for _, w := range a.workers {
		a.retire(ctx, w)
	}
	if err := a.bus.Close(); err != nil {
		a.Logger.Warn("closing the bus", "error", err)
	}
	a.retiring.Wait()
	a.Dialer.Close(ctx)
}

func (a *App) refused(reason auth.Reason, r *http.Request) {
	a.telemetry.Refused(string(reason))
	a.audit.Info("refused", "reason", reason, "caller", task.CallerFrom(r.Context()).Name, "from", r.RemoteAddr)
}
