package schema

import (
	"bytes"
	"encoding/json/jsontext"
	"strconv"
	"unicode/utf8"

	"mcp-a2a-bridge/internal/rawjson"
)

// maxScanDepth stops a schema that refers to itself without going deeper into
// the value. The library then names the cycle.
const maxScanDepth = 2048

// scan checks the value at r, and moves past it if it fits. With quiet the
// caller wants only a verdict, so a plain misfit is not put into words.
func (c *checker) scan(n *node, r *rawjson.Reader, quiet bool) (problems []Problem) {
	if n == nil {
		r.Raw()
		return nil
	}
	c.meter.step()
	if n.intricate || c.depth > maxScanDepth {
		return c.judge(n, r.Raw())
	}
	c.depth++
	start := *r
	problems, sure := c.scanOwnKeywords(n, r, quiet)
	if problems == nil && sure && len(n.allOf)+len(n.anyOf)+len(n.oneOf) > 0 {
		end := *r
		*r = start
		problems, sure = c.scanBranches(n, r, quiet)
		*r = end
	}
	c.depth--
	if sure {
		return problems
	}
	*r = start
	if quiet && n.rulesOut(r) {
		return []Problem{{}}
	}
	return c.judge(n, r.Raw())
}

// scanOwnKeywords reports what it finds wrong inside the value, and whether
// that verdict is sure.
func (c *checker) scanOwnKeywords(n *node, r *rawjson.Reader, quiet bool) (problems []Problem, sure bool) {
	kind := r.Kind()
	switch {
	case n.types&typesOf(kind) == 0:
		return nil, false
	case n.listed != nil && (kind != '"' || !n.listed[string(peek(*r))]):
		return nil, false
	case kind == '{' && (len(n.properties) > 0 || n.additional != nil):
		return c.scanMembers(n, r, quiet), true
	case kind == '[' && (n.items != nil || n.source.MinItems != nil || n.source.MaxItems != nil):
		return c.scanElements(n, r, quiet)
	case kind == '"':
		return nil, n.passesString(r.Text())
	case kind == '0':
		return nil, n.passesNumber(r.Raw())
	}
	if c.depth > 1 { // Nothing follows the root, so its end need not be found.
		r.Raw()
	}
	return nil, true
}

func peek(r rawjson.Reader) jsontext.Value { return r.Raw() }

func (c *checker) scanMembers(n *node, r *rawjson.Reader, quiet bool) (problems []Problem) {
	var few [32]bool
	seen := few[:]
	if len(n.properties) > len(few) {
		seen = make([]bool, len(n.properties))
	}
	for name := range r.Object() {
		member, known := n.properties[name]
		switch {
		case !known:
			member.schema = n.additional
		case seen[member.index]:
			return below(name, []Problem{{Keyword: keywordAt(n.source.Location, "properties"), Message: repeatedName}})
		default:
			seen[member.index] = true
		}
		if problems := c.scan(member.schema, r, quiet); problems != nil {
			return below(name, problems)
		}
	}
	for index, name := range n.required {
		if !seen[index] {
			problems = append(problems, missing(name, n.source.Location))
		}
	}
	return problems
}

func (c *checker) scanElements(n *node, r *rawjson.Reader, quiet bool) (problems []Problem, sure bool) {
	count := 0
	for index := range r.Array() {
		if problems := c.scan(n.items, r, quiet); problems != nil {
			return below(strconv.Itoa(index), problems), true
		}
		count++
	}
	return nil, within(count, n.source.MinItems, n.source.MaxItems)
}

// scanBranches scans the value at r once for each branch, rewinding r between them.
func (c *checker) scanBranches(n *node, r *rawjson.Reader, quiet bool) (problems []Problem, sure bool) {
	start := *r
	for _, branch := range n.allOf {
		if problems := c.scan(branch, r, quiet); problems != nil {
			return problems, true
		}
		*r = start
	}
	return nil, (n.anyOf == nil || c.countFits(n.anyOf, r, 1) == 1) && (n.oneOf == nil || c.countFits(n.oneOf, r, 2) == 1)
}

func (c *checker) countFits(branches []*node, r *rawjson.Reader, enough int) (count int) {
	start := *r
	for _, branch := range branches {
		if count < enough && branch.types&typesOf(r.Kind()) != 0 && c.scan(branch, r, true) == nil {
			count++
		}
		*r = start
	}
	return count
}

// rulesOut reports whether the value at r has the wrong type, or is a string
// that is not listed: the usual ways to tell the branches of a union apart.
func (n *node) rulesOut(r *rawjson.Reader) bool {
	kind := r.Kind()
	if n.types&typesOf(kind) == 0 {
		return true
	}
	if kind != '"' || len(n.listed) == 0 {
		return false
	}
	text := peek(*r)
	return !n.listed[string(text)] && bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text)
}

func (n *node) passesString(text rawjson.Text) bool {
	// A character takes from 1 byte to 12, as an escaped surrogate pair.
	s, written := n.source, len(text)-2
	if s.Pattern == nil && within(written, nil, s.MaxLength) && within((written+11)/12, s.MinLength, nil) {
		return true
	}
	decoded := text.String()
	return within(utf8.RuneCountInString(decoded), s.MinLength, s.MaxLength) && (s.Pattern == nil || s.Pattern.MatchString(decoded))
}

func (n *node) passesNumber(number jsontext.Value) bool {
	s := n.source
	if n.types&fractionType == 0 && bytes.ContainsAny(number, ".eE") || s.MultipleOf != nil {
		return false
	}
	if s.Minimum == nil && s.Maximum == nil && s.ExclusiveMinimum == nil && s.ExclusiveMaximum == nil {
		return true
	}
	const exactDigits = 15 // No two such numbers are the same float64.
	if len(number) > exactDigits || bytes.ContainsAny(number, "eE") {
		return false
	}
	value, err := strconv.ParseFloat(string(number), 64)
	return err == nil && n.low <= value && value <= n.high
}

func within(count int, least, most *int) bool {
	return (least == nil || count >= *least) && (most == nil || count <= *most)
}
