package app

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/a2aside"
	"mcp-a2a-bridge/internal/budget"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/outbound"
	"mcp-a2a-bridge/internal/policy"
	"mcp-a2a-bridge/internal/telemetry"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

// A Dialer reaches upstreams, with the logs and measures that go with that.
// Alone it serves commands that need no bus.
type Dialer struct {
	Logger    *slog.Logger
	options   Options
	level     slog.LevelVar
	audit     *slog.Logger
	redactor  telemetry.Redactor
	budget    budget.Budget
	telemetry *telemetry.Telemetry
}

// NewDialer returns a Dialer, which must be closed.
func NewDialer(ctx context.Context, cfg *config.Config, options Options) (*Dialer, error) {
	return newDialer(ctx, cfg, options, nil)
}

func newDialer(ctx context.Context, cfg *config.Config, options Options, catalog func() *task.Catalog) (*Dialer, error) {
	d := &Dialer{options: options}
	if err := d.configure(cfg); err != nil {
		return nil, err
	}
	var err error
	d.Logger, err = telemetry.NewLogger(options.Log, telemetry.LogOptions{Format: cfg.LogFormat, Level: &d.level, Redactor: &d.redactor})
	if err != nil {
		return nil, err
	}
	d.audit = d.Logger.With("audit", true)
	d.telemetry, err = telemetry.New(ctx, telemetry.Options{Catalog: catalog, Version: options.Version, Logger: d.Logger})
	return d, err
}

func (d *Dialer) configure(cfg *config.Config) error {
	d.redactor.Set(cfg.Secrets()...)
	d.budget.SetLimit(int64(cfg.Limits.BufferedBytes))
	return d.level.UnmarshalText([]byte(cfg.LogLevel))
}

// Close sends the traces that are left.
func (d *Dialer) Close(ctx context.Context) {
	const flushTime = 3 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
	defer cancel()
	if err := d.telemetry.Close(ctx); err != nil {
		d.Logger.Warn("some traces were not sent", "error", err)
	}
}

// A Dialled is an upstream under its own rules. It connects when first used.
type Dialled struct {
	*policy.Upstream
	connection *connection
}

// A connection is the client of an upstream. A reload that changes only the
// rules shares it, so that a server keeps its state and its open questions.
type connection struct {
	agent       task.Agent
	closeClient func()
	link        *outbound.Upstream // nil for a child process
	users       atomic.Int32
}

// Close ends the upstream's connections or its process, unless they are still shared.
func (d *Dialled) Close() {
	c := d.connection
	if c.users.Add(-1) > 0 {
		return
	}
	c.closeClient()
	if c.link != nil {
		c.link.Close()
	}
}

// Dial prepares one of cfg's upstreams.
func (d *Dialer) Dial(cfg *config.Config, upstream *config.Upstream) (*Dialled, error) {
	c := new(connection)
	if upstream.Command == "" {
		var err error
		if c.link, err = d.Link(cfg, upstream); err != nil {
			return nil, err
		}
	}
	if upstream.Kind == task.KindAgent {
		client := a2aside.NewClient(d.agentOptions(cfg, upstream, c.link))
		c.agent, c.closeClient = client, client.Close
	} else {
		client := mcpside.NewClient(d.serverOptions(cfg, upstream, c.link))
		c.agent, c.closeClient = client, func() { _ = client.Close() } // It logs what goes wrong.
	}
	c.agent = &countedAgent{Agent: c.agent, name: upstream.Name, budget: &d.budget}
	return d.underRules(c, upstream), nil
}

func (d *Dialer) underRules(c *connection, upstream *config.Upstream) *Dialled {
	c.users.Add(1)
	return &Dialled{connection: c, Upstream: policy.NewUpstream(c.agent, upstreamRules(upstream), policy.UpstreamOptions{
		Name: upstream.Name, Kind: upstream.Kind, Redactor: &d.redactor, Audit: d.audit, Telemetry: d.telemetry,
	})}
}

// Link returns the means to reach an upstream that has a URL, and to sign in to it.
func (d *Dialer) Link(cfg *config.Config, upstream *config.Upstream) (*outbound.Upstream, error) {
	options := outbound.Options{
		Name: upstream.Name, URL: upstream.URL, Endpoint: upstream.Endpoint, Headers: upstream.Headers,
		TLS:   outbound.TLS{CAFile: upstream.TLS.CA, CertFile: upstream.TLS.Cert, KeyFile: upstream.TLS.Key},
		Allow: cfg.AllowedNetworks, Network: d.options.Network, OnToken: d.redactor.Add,
	}
	if client := upstream.OAuth; client != nil {
		options.OAuth = outbound.OAuth{
			ClientID: client.ClientID, ClientSecret: client.ClientSecret, Scopes: client.Scopes, TokenURL: client.TokenURL,
			Resource: client.Resource, Audience: client.Audience, Issuer: client.Issuer, CallbackPort: client.CallbackPort,
		}
	}
	if upstream.Kind == task.KindServer {
		options.LoginDir = outbound.DefaultLoginDir()
	}
	link, err := outbound.New(options)
	if err != nil {
		return nil, d.redactor.RedactError(fmt.Errorf("%s %q: %w", upstream.Kind, upstream.Name, err))
	}
	d.redactor.Add(link.Secrets()...)
	return link, nil
}

func (d *Dialer) agentOptions(cfg *config.Config, agent *config.Upstream, link *outbound.Upstream) a2aside.ClientOptions {
	return a2aside.ClientOptions{
		Name: agent.Name, URL: agent.URL, Endpoint: agent.Endpoint, Binding: agent.Binding, Keys: agent.Keys, Follow: a2aside.FollowMode(agent.Follow),
		HTTPClient: countedClient(link.Client), DialContext: link.DialContext, TLS: link.TLS,
		Credentials: link.Credentials, HasCredentials: link.HasCredentials(),
		MaxReplyBytes: int64(cfg.Limits.ReplySize), MaxDepth: cfg.Limits.Depth, Logger: d.Logger,
	}
}

func (d *Dialer) serverOptions(cfg *config.Config, server *config.Upstream, link *outbound.Upstream) mcpside.ClientOptions {
	options := mcpside.ClientOptions{
		Name: server.Name, Command: server.Command, Args: server.Args, Env: server.Env, Dir: server.Cwd,
		Isolate: server.Isolate == "caller", MaxReplyBytes: int64(cfg.Limits.ReplySize), MaxDepth: cfg.Limits.Depth,
		MaxSessions: cfg.Limits.SessionsPerUpstream, Version: d.options.Version, Log: d.Logger,
	}
	if link != nil {
		options.URL, options.Transport, options.HTTP = server.URL, server.Type, countedClient(link.Client)
	}
	return options
}
