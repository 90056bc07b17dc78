package policy

import (
	"context"
	"encoding/json/jsontext"
	"iter"
	"slices"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

func isMerged(upstream string) bool { return upstream == task.AllAgents || upstream == task.AllServers }

// A mergedCard shows every agent, or every server, as one.
type mergedCard struct {
	card    *agentcard.Card
	catalog *task.Catalog
	sources []source
	// unreached names the upstreams that have not given a card yet.
	unreached []string
}

// A source is one upstream's card, as a caller sees it.
type source struct {
	name    string
	trusted bool
	card    *agentcard.Card
}

// awaitMerged waits for each upstream's first try, or for a call that names a
// skill only for its own upstream's.
func (f *Front) awaitMerged(ctx context.Context, call *task.Call, p *permit) (*agentcard.Card, error) {
	for {
		merged := f.merge(call.Upstream, p)
		if call.Skill != "" && merged.card.Skill(call.Skill) != nil {
			return merged.card, nil
		}
		for _, name := range merged.unreached {
			if !strings.HasPrefix(call.Skill, name+"__") {
				continue
			}
			// The skill may well exist. What the caller needs to know is why its upstream is missing.
			if _, err := f.hub.Card(ctx, &task.Call{Upstream: name}); err != nil {
				return nil, err
			}
			return f.merge(call.Upstream, p).card, nil
		}
		if merged.catalog.Settled {
			return merged.card, nil
		}
		select {
		case <-merged.catalog.Stale:
		case <-ctx.Done():
			return nil, task.AsError(ctx.Err())
		}
	}
}

// noteUnreached adds to the refusal of an unknown tool what may be its cause.
func (f *Front) noteUnreached(err error, upstream string, p *permit) error {
	if task.CodeOf(err) != task.UnknownSkill || !isMerged(upstream) {
		return err
	}
	if names := f.merge(upstream, p).unreached; names != nil {
		return task.Errorf(task.UnknownSkill, "%v, less those of the servers that are unavailable: %.200s", err, strings.Join(names, ", "))
	}
	return err
}

func (f *Front) merge(upstream string, p *permit) *mergedCard {
	kind, cache := task.KindAgent, &p.merged[0]
	if upstream == task.AllServers {
		kind, cache = task.KindServer, &p.merged[1]
	}
	catalog, last := f.hub.Catalog(), cache.Load()
	if last != nil && last.catalog == catalog {
		return last
	}
	merged := &mergedCard{catalog: catalog, sources: sourcesOf(kind, catalog.Upstreams, p)}
	for _, u := range catalog.Upstreams {
		if u.Kind == kind && u.Card == nil && p.upstreams.permits(u.Name) {
			merged.unreached = append(merged.unreached, u.Name)
		}
	}
	if last != nil && slices.Equal(last.sources, merged.sources) {
		merged.card = last.card
	} else {
		merged.card = f.buildMerged(kind, merged.sources)
	}
	cache.Store(merged)
	return merged
}

// Preview returns the merged card that some upstreams would make.
func Preview(kind task.Kind, upstreams []*task.Upstream) *agentcard.Card {
	return new(Front).buildMerged(kind, sourcesOf(kind, upstreams, newPermit(CallerRules{})))
}

func sourcesOf(kind task.Kind, upstreams []*task.Upstream, p *permit) []source {
	var sources []source
	for _, u := range upstreams {
		if u.Kind == kind && u.Card != nil && p.upstreams.permits(u.Name) {
			sources = append(sources, source{u.Name, u.Trusted, p.view(u.Name, u.Card).card})
		}
	}
	return sources
}

func (f *Front) buildMerged(kind task.Kind, sources []source) *agentcard.Card {
	card := &agentcard.Card{Name: "bridge", Version: f.options.Version, Description: "A2A agents, as tools."}
	if kind == task.KindServer {
		card = mapping.ServerCard("bridge", f.mergedServer(sources), nil)
		card.Description = "The tools of MCP servers, as skills named SERVER__TOOL."
	}
	var ids []string
	for _, from := range sources {
		for _, skill := range from.card.Skills {
			skill, fresh := f.markHop(skill, kind)
			if !fresh {
				continue
			}
			if kind == task.KindAgent && !from.trusted {
				skill = mapping.WithoutReadOnlyClaim(skill)
			}
			// A merged card has no resources or prompts of its own, only the skills that read them.
			skill.Query = ""
			skill.Origin = agentcard.Origin{Upstream: from.name, Agent: from.card.Name, SkillID: skill.ID}
			card.Skills, ids = append(card.Skills, skill), append(ids, from.name+"__"+skill.ID)
		}
	}
	for i, name := range mapping.ToolNames(ids) {
		origin := card.Skills[i].Origin
		card.Skills[i] = mapping.Renamed(card.Skills[i], name)
		card.Skills[i].Origin = origin
	}
	return card
}

func (f *Front) mergedServer(sources []source) *agentcard.Server {
	var instructions []string
	for _, from := range sources {
		if from.card.Server != nil && from.card.Server.Instructions != "" {
			instructions = append(instructions, "For the tools named "+from.name+"__…:\n"+from.card.Server.Instructions)
		}
	}
	return &agentcard.Server{
		Info:         rawjson.Set(jsontext.Value(`{"name":"bridge"}`), "version", rawjson.Quote(f.options.Version)),
		Capabilities: jsontext.Value(`{"tools":{"listChanged":true}}`),
		Instructions: strings.Join(instructions, "\n\n"),
	}
}

// markHop notes on a tool that this merged card has shown it, and reports false
// if it already has: bridges in a ring would otherwise list it for ever more.
func (f *Front) markHop(skill agentcard.Skill, kind task.Kind) (agentcard.Skill, bool) {
	if skill.Tool == nil {
		return skill, true
	}
	meta := rawjson.Get(skill.Tool, "_meta")
	via, fresh := addHop(rawjson.GetString(meta, "bridge/via"), f.options.ID, string(kind))
	skill.Tool = rawjson.Set(skill.Tool, "_meta", rawjson.Set(meta, "bridge/via", rawjson.Quote(via)))
	return skill, fresh
}

func (f *Front) watchMerged(ctx context.Context, call *task.Call) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		var seen *agentcard.Card
		for {
			rules := f.rules.Load()
			merged := f.merge(call.Upstream, rules.permitOf(call.Caller))
			// The agents' cards are resources, so that list changes with them.
			if merged.card != seen && !yield(task.Change{Card: seen != nil, Resources: seen != nil}, nil) {
				return
			}
			seen = merged.card
			select {
			case <-merged.catalog.Stale:
			case <-rules.replaced:
			case <-ctx.Done():
				return
			}
		}
	}
}
