package policy

import (
	"regexp"
	"strings"
)

// globs match names. In a pattern, * is any text, slashes included, and ? is
// any one character. The nil *globs matches nothing.
type globs struct{ expression *regexp.Regexp }

func compileGlobs(patterns []string) *globs {
	if len(patterns) == 0 {
		return nil
	}
	wildcards := strings.NewReplacer(`\*`, `.*`, `\?`, `.`)
	choices := make([]string, len(patterns))
	for i, pattern := range patterns {
		choices[i] = wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD")))
	}
	return &globs{regexp.MustCompile(`^(?s:` + strings.Join(choices, "|") + `)$`)}
}

func (g *globs) matchAny(names ...string) bool {
	for _, name := range names {
		if g != nil && g.expression.MatchString(name) {
			return true
		}
	}
	return false
}

// A filter is an allow list and a deny list. Deny wins.
type filter struct {
	limited     bool // there is an allow list, even if it is empty
	allow, deny *globs
}

func newFilter(allow, deny []string) filter {
	return filter{limited: allow != nil, allow: compileGlobs(allow), deny: compileGlobs(deny)}
}

// permits takes every name that one thing goes by.
func (f filter) permits(names ...string) bool {
	return !f.deny.matchAny(names...) && (!f.limited || f.allow.matchAny(names...))
}

func (f filter) permitsAll() bool { return !f.limited && f.deny == nil }
