package app

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"time"

	"mcp-a2a-bridge/a2aside"
	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/outbound"
	"mcp-a2a-bridge/internal/policy"
	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

// The functions here turn the config into each package's own options.

func authIsOn(cfg *config.Config) bool {
	return len(cfg.Callers) > 0 || cfg.OAuth != nil || cfg.TLSClientCA != ""
}

func frontRules(cfg *config.Config) policy.Rules {
	rules := policy.Rules{
		Callers: map[string]policy.CallerRules{},
		Others:  callerRules(cfg, config.Caller{}), Local: callerRules(cfg, config.Caller{}),
		SealContexts: authIsOn(cfg), AuditPayloads: cfg.AuditPayloads,
		Schemas: mapping.SchemaLimits{MaxBytes: int(cfg.Limits.SchemaSize), MaxTime: cfg.Limits.ValidationTime},
	}
	for name, caller := range cfg.Callers {
		rules.Callers[name] = callerRules(cfg, caller)
	}
	switch {
	case cfg.OAuth != nil:
		rules.Others = callerRules(cfg, config.Caller{Rules: cfg.OAuth.Rules})
	case cfg.TLSClientCA == "" || len(cfg.Callers) > 0:
		rules.Others.Allow = []string{} // None gets in, but for the moment that a reload takes.
	}
	return rules
}

func callerRules(cfg *config.Config, caller config.Caller) policy.CallerRules {
	rate := cmp.Or(caller.Rate, cfg.Limits.Rate)
	return policy.CallerRules{
		Allow: caller.Allow, Deny: caller.Deny, Calls: cmp.Or(caller.Calls, cfg.Limits.CallsPerCaller),
		Rate: rate, Burst: cmp.Or(caller.Burst, cfg.Limits.Burst, int(math.Ceil(rate))),
		Watches: 2 * cfg.Limits.SessionsPerCaller, // A session has two while it replaces one.
	}
}

func upstreamRules(upstream *config.Upstream) policy.UpstreamRules {
	rules := policy.UpstreamRules{
		Allow: upstream.Allow, Deny: upstream.Deny, Rename: upstream.Rename, Describe: upstream.Describe,
		WholeAgent: upstream.Tools == "agent",
		Confirm:    policy.Confirm{Tools: upstream.Confirm.Globs, ByOperator: upstream.Approver == "operator"},
	}
	switch upstream.Confirm.Mode {
	case "destructive":
		// An agent's tools are another bridge's, which has asked already if its operator wants that.
		rules.Confirm.Destructive = upstream.Kind == task.KindServer || rules.Confirm.ByOperator
	case "writes":
		rules.Confirm.Writes = true
	case "all":
		rules.Confirm.Tools = []string{"*"}
	}
	return rules
}

func tlsFiles(cfg *config.Config) auth.TLS {
	return auth.TLS{CertFile: cfg.TLSCert, KeyFile: cfg.TLSKey, ClientCAFile: cfg.TLSClientCA}
}

func (a *App) authOptions(cfg *config.Config) auth.Options {
	options := accessRules(cfg)
	options.Listen, options.ClientCertificates = a.port.listener.Addr().String(), a.port.tls.ClientCAFile != ""
	options.OperatorToken, options.Secret = a.port.operatorToken, a.bus.Secret()
	options.OnRefusal, options.Logger = func(r *http.Request, reason auth.Reason) { a.refused(reason, r) }, a.Logger
	return options
}

// accessRules are the part of the gate's options that the config alone decides.
func accessRules(cfg *config.Config) auth.Options {
	options := auth.Options{
		Listen: cfg.Listen, PublicURL: cfg.PublicURL, NoAuth: cfg.NoAuth,
		AllowedHosts: cfg.AllowedHosts, AllowedOrigins: cfg.AllowedOrigins,
		ClientCertificates: cfg.TLSClientCA != "", CallGrace: cfg.Wait + 10*time.Second,
	}
	for name, caller := range cfg.Callers {
		options.Callers = append(options.Callers, auth.Caller{
			Name: name, Token: caller.Token, Subject: caller.Subject, Certificate: caller.Certificate, Operator: caller.Operator,
		})
	}
	if issuer := cfg.OAuth; issuer != nil {
		options.OAuth = &auth.OAuth{Issuer: issuer.Issuer, Audience: issuer.Audience, Scopes: issuer.Scopes, JWKSURL: issuer.JWKSURL, OperatorScope: issuer.OperatorScope}
	}
	return options
}

func (a *App) a2aOptions(cfg *config.Config, webhooks *outbound.Webhooks) a2aside.ServerOptions {
	options := a2aside.ServerOptions{
		PublicURL: cfg.PublicURL, Private: a.port.gate.Enabled(), CheckWebhook: webhooks.Check,
		MaxRequestBytes: int64(cfg.Limits.RequestSize), MaxDepth: cfg.Limits.Depth,
		MaxSocketCalls: cfg.Limits.CallsPerCaller, WriteTimeout: cfg.Limits.SlowClient, Budget: &a.budget, Logger: a.Logger,
	}
	options.SecuritySchemes, options.SecurityRequirements = a.port.gate.CardSecurity()
	return options
}

func (a *App) mcpOptions(cfg *config.Config) mcpside.ServerOptions {
	return mcpside.ServerOptions{
		Wait: cfg.Wait, InlineLimit: int(cfg.InlineLimit), Retention: cfg.Retention, Sealer: a.sealer, OnRefusal: a.front.Refused,
		MaxRequestBytes: int64(cfg.Limits.RequestSize), MaxDepth: cfg.Limits.Depth, MaxSessions: cfg.Limits.SessionsPerCaller,
		Timing: sse.Timing{WriteTimeout: cfg.Limits.SlowClient}, Version: a.options.Version, Logger: a.Logger,
	}
}

func busOptions(cfg *config.Config) (options bus.Options, err error) {
	options = bus.Options{
		URL: cfg.NATS, CredentialsFile: cfg.NATSCredentials, Replicas: cfg.Store.Replicas, Prefix: cfg.NATSPrefix,
		Retention: cfg.Store.Retention, StoreSize: int64(cfg.Store.Size), WorkDeadline: cfg.WorkDeadline, AnswerDeadline: cfg.AnswerDeadline,
	}
	if files := (outbound.TLS{CAFile: cfg.NATSCA, CertFile: cfg.NATSCert, KeyFile: cfg.NATSKey}); files != (outbound.TLS{}) {
		if options.TLS, err = files.Config(); err != nil {
			return options, fmt.Errorf("NATS: %w", err)
		}
	}
	options.DataDir, err = cfg.DataDirectory()
	return options, err
}
