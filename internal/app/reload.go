package app

import (
	"context"
	"errors"
	"slices"

	"mcp-a2a-bridge/a2aside"
	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/outbound"
)

// A worker is an upstream that this bridge works for.
type worker struct {
	settings *config.Upstream
	dialled  *Dialled
	work     *bus.Worker
}

// Follow applies each change to the config's files until ctx ends. A broken
// change is logged, and the bridge goes on as it was.
func (a *App) Follow(ctx context.Context, source *config.Source) {
	for cfg, err := range source.Watch(ctx, a.live.Load().config) {
		if err == nil {
			err = a.Apply(cfg)
		}
		if err != nil {
			a.Logger.Error("the config changed, but the old one stays in force", "error", err)
			continue
		}
		a.Logger.Info("applied the changed config")
	}
}

// Observe calls observer with the config in force, and with each later one,
// until Observe is called again. Nil only ends the last.
func (a *App) Observe(observer func(*config.Config)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.observer = observer; observer != nil {
		observer(a.live.Load().config)
	}
}

// Apply puts a config in force, or on an error nothing of it. Calls in flight
// finish under the old one.
func (a *App) Apply(cfg *config.Config) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.draining.Load() {
		return errors.New("the bridge is stopping")
	}
	old := a.live.Load()
	a.redactor.Add(cfg.Secrets()...)
	webhooks, err := outbound.NewWebhooks(cfg.AllowedNetworks, a.options.Network)
	if err != nil {
		return err
	}
	fresh, err := a.dialChanged(old, cfg)
	if err == nil && a.port != nil {
		err = a.port.gate.Update(a.authOptions(cfg))
	}
	if err != nil {
		for _, unused := range fresh {
			unused.dialled.Close()
		}
		return err
	}

	a.front.SetRules(frontRules(cfg))
	a.mcp.SetOptions(a.mcpOptions(cfg))
	a.publish(cfg, webhooks)
	for _, warning := range cfg.Warnings {
		a.Logger.Warn(warning)
	}
	if old != nil {
		for _, key := range fixedChanges(old.config, cfg) {
			a.Logger.Warn("this setting changes only with a restart", "setting", key)
		}
	}
	return errors.Join(a.configure(cfg), a.replaceWorkers(cfg, fresh))
}

// publish lets new requests see cfg.
func (a *App) publish(cfg *config.Config, webhooks *outbound.Webhooks) {
	live := &liveSettings{config: cfg, webhooks: webhooks}
	if a.port != nil {
		options := a.a2aOptions(cfg, webhooks)
		if earlier := a.live.Load().a2a; earlier != nil {
			live.a2a = earlier.WithOptions(options)
		} else {
			live.a2a = a2aside.NewServer(a.front, options)
		}
	}
	a.live.Store(live)
	if a.observer != nil {
		a.observer(cfg)
	}
}

// dialChanged prepares the upstreams that are new or different in cfg.
func (a *App) dialChanged(old *liveSettings, cfg *config.Config) ([]*worker, error) {
	sameTerms := old != nil && slices.Equal(old.config.AllowedNetworks, cfg.AllowedNetworks) && upstreamLimits(old.config) == upstreamLimits(cfg)
	var fresh []*worker
	for _, upstream := range cfg.Upstreams {
		if running := a.workers[upstream.Name]; running != nil && sameTerms && running.settings.DialsAs(upstream) {
			if !running.settings.Equal(upstream) {
				fresh = append(fresh, &worker{settings: upstream, dialled: a.underRules(running.dialled.connection, upstream)})
			}
			continue
		}
		dialled, err := a.Dial(cfg, upstream)
		if err != nil {
			return fresh, err
		}
		fresh = append(fresh, &worker{settings: upstream, dialled: dialled})
	}
	return fresh, nil
}

// upstreamLimits returns the limits that a worker takes when it starts.
func upstreamLimits(cfg *config.Config) config.Limits {
	all := cfg.Limits
	return config.Limits{
		ReplySize: all.ReplySize, Depth: all.Depth,
		CallsPerUpstream: all.CallsPerUpstream, WaitingPerUpstream: all.WaitingPerUpstream, SessionsPerUpstream: all.SessionsPerUpstream,
	}
}

func (a *App) replaceWorkers(cfg *config.Config, fresh []*worker) error {
	for name, w := range a.workers {
		if !slices.ContainsFunc(cfg.Upstreams, func(u *config.Upstream) bool { return u.Name == name }) {
			delete(a.workers, name)
			a.retire(context.Background(), w)
		}
	}
	var failures []error
	for _, w := range fresh {
		upstream := w.settings
		var err error
		w.work, err = a.bus.Work(bus.Upstream{
			Name: upstream.Name, Kind: upstream.Kind, Trusted: upstream.Trusted, Fingerprint: upstream.Fingerprint(), Agent: w.dialled,
			Timeout: upstream.Timeout, MaxCalls: cfg.Limits.CallsPerUpstream, MaxWaiting: cfg.Limits.WaitingPerUpstream,
		})
		if err != nil {
			w.dialled.Close()
			failures = append(failures, err)
			continue
		}
		if replaced := a.workers[upstream.Name]; replaced != nil {
			a.retire(context.Background(), replaced)
		}
		a.workers[upstream.Name] = w
	}
	return errors.Join(failures...)
}

// retire lets a worker's calls finish, for as long as ctx lasts, and closes it.
func (a *App) retire(ctx context.Context, w *worker) {
	a.retiring.Go(func() {
		_ = w.work.Drain(ctx) // Calls that are cut off fail with their own reason.
		w.dialled.Close()
	})
}

// fixedChanges names the changed settings that are read only at the start.
func fixedChanges(old, cfg *config.Config) []string {
	var keys []string
	for key, changed := range map[string]bool{
		"listen":    old.Listen != cfg.Listen,
		"dataDir":   old.DataDir != cfg.DataDir,
		"logFormat": old.LogFormat != cfg.LogFormat,
		"tls…":      tlsFiles(old) != tlsFiles(cfg),
		"nats…": old.NATS != cfg.NATS || old.NATSCredentials != cfg.NATSCredentials || old.NATSCA != cfg.NATSCA ||
			old.NATSCert != cfg.NATSCert || old.NATSKey != cfg.NATSKey || old.NATSReplicas != cfg.NATSReplicas || old.NATSPrefix != cfg.NATSPrefix,
		"retention":          old.Retention != cfg.Retention,
		"storeSize":          old.StoreSize != cfg.StoreSize,
		"workDeadline":       old.WorkDeadline != cfg.WorkDeadline,
		"answerDeadline":     old.AnswerDeadline != cfg.AnswerDeadline,
		"limits.connections": old.Limits.Connections != cfg.Limits.Connections,
		"limits.slowClient":  old.Limits.SlowClient != cfg.Limits.SlowClient,
	} {
		if changed {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
