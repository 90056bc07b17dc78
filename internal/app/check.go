package app

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/policy"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// A Report says what a config's upstreams become.
type Report struct {
	OK        bool       `json:"ok"`
	Problem   string     `json:"problem,omitzero"` // with the config itself
	Upstreams []*Finding `json:"upstreams"`
	Warnings  []string   `json:"warnings"`
}

// A Finding is what one try of an upstream showed.
type Finding struct {
	Name     string    `json:"name"`
	Kind     task.Kind `json:"kind"`
	Problem  string    `json:"problem,omitzero"`
	Version  string    `json:"version,omitzero"`
	Binding  string    `json:"binding,omitzero"`
	Endpoint string    `json:"endpoint,omitzero"`
	Millis   int64     `json:"millis"`
	Offers   []Offer   `json:"offers"`
	Warnings []string  `json:"warnings"`

	card    *agentcard.Card
	confirm func(skill string) bool
}

// An Offer is a tool at /mcp or a skill at /a2a.
type Offer struct {
	Name        string `json:"name"`
	OwnName     string `json:"ownName"` // at /mcp/NAME and /a2a/NAME
	Description string `json:"description"`
	Confirm     bool   `json:"confirm"`
}

// Err names the upstreams that can't be used; nil if there are none.
func (r *Report) Err() error {
	var failed []string
	for _, found := range r.Upstreams {
		if found.Problem != "" {
			failed = append(failed, found.Name)
		}
	}
	if failed == nil {
		return nil
	}
	return fmt.Errorf("%d of %d upstreams can't be used: %s", len(failed), len(r.Upstreams), strings.Join(failed, ", "))
}

// Check tries each of upstreams once, all at the same time, and calls no tool.
func (d *Dialer) Check(ctx context.Context, cfg *config.Config, upstreams []*config.Upstream) *Report {
	report := &Report{Upstreams: make([]*Finding, len(upstreams)), Warnings: slices.Clone(cfg.Warnings)}
	if _, err := auth.New(accessRules(cfg)); err != nil { // Only a warning: `bridge stdio` has no port.
		report.Warnings = append(report.Warnings, "`bridge serve` would not start: "+err.Error())
	}
	var tries sync.WaitGroup
	for i, upstream := range upstreams {
		tries.Go(func() { report.Upstreams[i] = d.try(ctx, cfg, upstream) })
	}
	tries.Wait()

	byName, reached := map[string]*Finding{}, []*task.Upstream{}
	for _, found := range report.Upstreams {
		byName[found.Name], reached = found, append(reached, &task.Upstream{Name: found.Name, Kind: found.Kind, Card: found.card})
	}
	for _, kind := range []task.Kind{task.KindAgent, task.KindServer} {
		merged := policy.Preview(kind, reached)
		for _, skill := range merged.Skills {
			found := byName[skill.Origin.Upstream]
			found.Offers = append(found.Offers, Offer{skill.ID, skill.Origin.SkillID, skill.Description, found.confirm(skill.Origin.SkillID)})
		}
		if kind == task.KindAgent && len(merged.Skills) > mapping.MostTools {
			report.Warnings = append(report.Warnings, fmt.Sprintf(
				"/mcp has %d tools in all, and some models take only %d; use `tools: agent`, `allow` or `deny`", len(merged.Skills), mapping.MostTools))
		}
	}
	// Only with every card in hand can it be said that a pattern matches nothing.
	if report.OK = report.Err() == nil; report.OK && len(upstreams) == len(cfg.Upstreams) && cfg.NATS == "" {
		for _, name := range slices.Sorted(maps.Keys(cfg.Callers)) {
			for _, pattern := range callerRules(cfg, cfg.Callers[name]).Idle(reached) {
				report.Warnings = append(report.Warnings, fmt.Sprintf("caller %q: %q matches no tool or skill", name, pattern))
			}
		}
	}
	return report
}

func (d *Dialer) try(ctx context.Context, cfg *config.Config, upstream *config.Upstream) *Finding {
	found := &Finding{Name: upstream.Name, Kind: upstream.Kind}
	began := time.Now()
	dialled, err := d.Dial(cfg, upstream)
	if err == nil {
		defer dialled.Close()
		found.card, err = dialled.Card(ctx, &task.Call{Upstream: upstream.Name})
	}
	if found.Millis = time.Since(began).Milliseconds(); err != nil {
		if found.Problem = err.Error(); ctx.Err() != nil {
			found.Problem = "it did not answer in time (see --timeout): " + found.Problem
		}
		return found
	}
	card := found.card
	found.Version, found.Binding, found.Endpoint = card.Reached.Version, card.Reached.Binding, d.redactor.Redact(card.Reached.Endpoint)
	found.Warnings = slices.Concat(card.Warnings, mapping.Lint(card))
	found.confirm = func(skill string) bool { return dialled.Confirms(card, skill) }
	if len(card.Skills) == 0 {
		found.Warnings = append(found.Warnings, "it offers nothing: it has no tools, or `allow` and `deny` leave none")
	}
	return found
}
