package schema

import (
	"encoding/json/jsontext"
	"math"
	"math/big"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// types is a set of JSON Schema's types.
type types uint8

const (
	nullType types = 1 << iota
	booleanType
	integerType
	fractionType
	stringType
	arrayType
	objectType

	numberType = integerType | fractionType
	anyType    = objectType<<1 - 1
)

// typeNamed returns the types that a name stands for; none if it is unknown.
func typeNamed(name string) types {
	switch name {
	case "null":
		return nullType
	case "boolean":
		return booleanType
	case "integer":
		return integerType
	case "number":
		return numberType
	case "string":
		return stringType
	case "array":
		return arrayType
	case "object":
		return objectType
	}
	return 0
}

// typesOf returns the types that a value of some kind may have.
func typesOf(kind jsontext.Kind) types {
	switch kind {
	case 'n':
		return nullType
	case 't', 'f':
		return booleanType
	case '0':
		return numberType
	case '"':
		return stringType
	case '[':
		return arrayType
	}
	return objectType
}

// A node is a compiled subschema, arranged for scanning raw JSON. A nil node
// allows everything.
type node struct {
	source *jsonschema.Schema
	// intricate says that source has keywords that only the library knows.
	intricate bool

	types               types
	allOf, anyOf, oneOf []*node // allOf includes $ref

	properties map[string]property
	required   []string // their indexes are the first in properties
	additional *node
	items      *node

	listed    map[string]bool // the values of enum or const that are plain strings; nil without either
	low, high float64         // a number between these, inclusive, is within bounds
}

type property struct {
	schema *node
	index  int
}

type planner struct {
	nodes   map[*jsonschema.Schema]*node
	format  *jsonschema.Format
	dynamic bool
}

// plan arranges a compiled schema for scanning, and puts it under a meter.
func plan(root *jsonschema.Schema, m *meter) *node {
	p := planner{nodes: map[*jsonschema.Schema]*node{}, format: m.asFormat()}
	n := p.node(root)
	// A dynamic reference depends on the way to it, so no part can be judged alone.
	n.intricate = n.intricate || p.dynamic
	return n
}

func (p *planner) node(s *jsonschema.Schema) *node {
	if s == nil {
		return nil
	}
	if n, ok := p.nodes[s]; ok {
		return n
	}
	n := &node{source: s, types: allowedTypes(s), listed: listedStrings(s)}
	p.nodes[s], s.Format = n, p.format
	dropUnreadablePatterns(s)

	n.allOf, n.anyOf, n.oneOf = p.each(append(slices.Clip(s.AllOf), s.Ref)), p.each(s.AnyOf), p.each(s.OneOf)
	n.low = max(bound(s.Minimum, true, +1), bound(s.ExclusiveMinimum, false, +1))
	n.high = min(bound(s.Maximum, true, -1), bound(s.ExclusiveMaximum, false, -1))
	p.planMembers(n, s)
	if n.items = p.node(s.Items2020); n.items == nil {
		single, _ := s.Items.(*jsonschema.Schema)
		n.items = p.node(single)
	}
	n.intricate = len(p.each(intricateSubschemas(s))) > 0 || s.UniqueItems || s.MinProperties != nil ||
		s.MaxProperties != nil || len(s.Dependencies) > 0 || len(s.DependentRequired) > 0 || s.AdditionalItems != nil
	p.dynamic = p.dynamic || s.DynamicRef != nil || s.RecursiveRef != nil
	return n
}

func (p *planner) each(schemas []*jsonschema.Schema) (nodes []*node) {
	for _, s := range schemas {
		if s != nil {
			nodes = append(nodes, p.node(s))
		}
	}
	return nodes
}

func (p *planner) planMembers(n *node, s *jsonschema.Schema) {
	switch additional := s.AdditionalProperties.(type) {
	case *jsonschema.Schema:
		n.additional = p.node(additional)
	case bool:
		if !additional {
			n.additional = p.node(&jsonschema.Schema{Bool: &additional, Location: s.Location + "/additionalProperties"})
		}
	}
	n.required, n.properties = s.Required, make(map[string]property, len(s.Properties))
	for index, name := range s.Required {
		n.properties[name] = property{n.additional, index}
	}
	for name, member := range s.Properties {
		known, ok := n.properties[name]
		if !ok {
			known.index = len(n.properties)
		}
		n.properties[name] = property{p.node(member), known.index}
	}
}

// intricateSubschemas returns the subschemas, some nil, that the scan leaves to the library.
func intricateSubschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	tuple, _ := s.Items.([]*jsonschema.Schema)
	rest, _ := s.AdditionalItems.(*jsonschema.Schema)
	all := slices.Concat(tuple, s.PrefixItems, []*jsonschema.Schema{
		rest, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.PropertyNames, s.UnevaluatedProperties, s.Contains, s.UnevaluatedItems,
	})
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	for _, member := range s.PatternProperties {
		all = append(all, member)
	}
	for _, dependent := range s.DependentSchemas {
		all = append(all, dependent)
	}
	for _, dependency := range s.Dependencies {
		dependent, _ := dependency.(*jsonschema.Schema)
		all = append(all, dependent)
	}
	return all
}

// dropUnreadablePatterns stops checking the members that a pattern which Go
// cannot compile may cover, since nobody here can say which they are.
func dropUnreadablePatterns(s *jsonschema.Schema) {
	for key := range s.PatternProperties {
		if p, ok := key.(*pattern); ok && p.compiled == nil {
			delete(s.PatternProperties, key)
			s.AdditionalProperties, s.UnevaluatedProperties = nil, nil
		}
	}
}

func allowedTypes(s *jsonschema.Schema) (allowed types) {
	switch {
	case s.Bool != nil && !*s.Bool:
		return 0
	case s.Types == nil || s.Types.IsEmpty():
		return anyType
	}
	for _, name := range s.Types.ToStrings() {
		allowed |= typeNamed(name)
	}
	return allowed
}

func listedStrings(s *jsonschema.Schema) map[string]bool {
	var values []any
	switch {
	case s.Const == nil && s.Enum == nil:
		return nil
	case s.Const == nil:
		values = s.Enum.Values
	case s.Enum == nil:
		values = []any{*s.Const}
	}
	listed := map[string]bool{}
	for _, value := range values {
		if text, ok := value.(string); ok {
			quoted, _ := jsontext.AppendQuote(nil, text) // Decoded JSON is valid UTF-8.
			listed[string(quoted)] = true
		}
	}
	return listed
}

// bound returns the outermost float that is surely inside a limit; inward is
// the sign of the way in.
func bound(limit *big.Rat, inclusive bool, inward int) float64 {
	if limit == nil {
		return math.Inf(-inward)
	}
	nearest, exact := limit.Float64()
	if inclusive && exact && limit.IsInt() {
		return nearest
	}
	return math.Nextafter(nearest, math.Inf(inward))
}
