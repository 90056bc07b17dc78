package policy

import (
	"slices"
	"strings"
	"sync/atomic"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

// CallerRules say what one caller may use, and how much. Globs match
// UPSTREAM/SKILL; one without a slash covers whole upstreams.
type CallerRules struct {
	Allow, Deny []string
	// Calls limits operations and streams in flight; Rate, those begun in a
	// second, with bursts of Burst. Zero means no limit.
	Calls int
	Rate  float64
	Burst int
	// Watches limits the watches for changes. They do not count as calls, since
	// a session keeps one open long after its host has gone.
	Watches int
}

// A permit is compiled [CallerRules], which many callers may share.
type permit struct {
	rules     CallerRules
	skills    filter
	upstreams filter // those in which some skill could be permitted
	merged    [2]atomic.Pointer[mergedCard]
}

func newPermit(rules CallerRules) *permit {
	p := &permit{rules: rules, skills: newFilter(overSkills(rules.Allow), overSkills(rules.Deny))}
	var someAllowed, allDenied []string
	if rules.Allow != nil {
		someAllowed = []string{}
	}
	for _, pattern := range overSkills(rules.Allow) {
		upstream, _, _ := strings.Cut(pattern, "/")
		someAllowed = append(someAllowed, upstream)
	}
	for _, pattern := range overSkills(rules.Deny) {
		if upstream, skill, _ := strings.Cut(pattern, "/"); skill == "*" {
			allDenied = append(allDenied, upstream)
		}
	}
	p.upstreams = newFilter(someAllowed, allDenied)
	return p
}

// Idle returns the patterns that match no skill of the upstreams: a misspelt deny leaves a tool open.
func (r CallerRules) Idle(upstreams []*task.Upstream) []string {
	var names []string
	for _, u := range upstreams {
		for _, skill := range u.Card.Skills {
			names = append(names, u.Name+"/"+skill.ID)
		}
	}
	return slices.DeleteFunc(slices.Concat(r.Allow, r.Deny), func(pattern string) bool {
		return compileGlobs(overSkills([]string{pattern})).matchAny(names...)
	})
}

func overSkills(patterns []string) []string {
	if patterns == nil {
		return nil
	}
	whole := make([]string, len(patterns))
	for i, pattern := range patterns {
		if whole[i] = pattern; !strings.Contains(pattern, "/") {
			whole[i] += "/*"
		}
	}
	return whole
}

type viewKey struct {
	permit   *permit
	upstream string
}

func (p *permit) view(upstream string, card *agentcard.Card) *view {
	return agentcard.Derive(card, viewKey{p, upstream}, func(card *agentcard.Card) *view {
		return newView(card, func(skill *agentcard.Skill) bool {
			return p.skills.permitsAll() || p.skills.permits(upstream+"/"+skill.ID)
		})
	})
}
