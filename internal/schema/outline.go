package schema

import (
	"encoding/json/jsontext"
	"slices"

	"mcp-a2a-bridge/internal/rawjson"
)

// An Outline is the common sense of a schema: its keywords, joined by those of
// its references, its allOf and the first branch of each union. It serves to
// make values and to describe them, never to refuse one.
type Outline struct {
	// Required and Properties name an object's members, in the schema's order.
	Required, Properties []string

	keywords map[string]jsontext.Value
	members  map[string]jsontext.Value
	nullable bool
	source   *outlineSource
}

type outlineSource struct {
	pointerIndex
	budget int // bytes of schema still to be read; references can multiply them without end
}

// OutlineOf reads a schema's outline.
func OutlineOf(raw jsontext.Value) *Outline {
	return (&outlineSource{pointerIndex{root: raw}, 8*len(raw) + 1<<16}).outline(raw)
}

func (s *outlineSource) outline(raw jsontext.Value) *Outline {
	o := &Outline{keywords: map[string]jsontext.Value{}, members: map[string]jsontext.Value{}, source: s}
	joined := map[*byte]bool{} // by first byte; references may lead in a circle
	for pending := []jsontext.Value{raw}; len(pending) > 0; {
		next := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; len(next) > 0 && !joined[&next[0]] {
			joined[&next[0]] = true
			further := o.join(next)
			slices.Reverse(further) // The first is joined first.
			pending = append(pending, further...)
		}
	}
	seen := map[string]bool{}
	o.Required = slices.DeleteFunc(o.Required, func(name string) bool { repeated := seen[name]; seen[name] = true; return repeated })
	return o
}

// join adds a subschema's own keywords, and returns the subschemas that apply with it.
func (o *Outline) join(raw jsontext.Value) (further []jsontext.Value) {
	if o.source.budget -= len(raw); o.source.budget < 0 {
		return nil
	}
	for keyword, value := range rawjson.Members(raw) {
		switch keyword {
		case "$ref":
			further = append(further, o.source.follow(rawjson.GetString(value)))
		case "allOf":
			further = slices.AppendSeq(further, rawjson.Elements(value))
		case "anyOf", "oneOf":
			further = append(further, o.chooseBranch(value))
		case "required":
			o.Required = append(o.Required, rawjson.NewReader(value).Strings()...)
		case "properties":
			for name, member := range rawjson.Members(value) {
				if o.members[name] == nil {
					o.members[name], o.Properties = member, append(o.Properties, name)
				}
			}
		default:
			if o.keywords[keyword] == nil {
				o.keywords[keyword] = value
			}
		}
	}
	return further
}

// chooseBranch returns a union's first branch, other than null if there is a choice.
func (o *Outline) chooseBranch(union jsontext.Value) (chosen jsontext.Value) {
	isNull := func(branch jsontext.Value) bool { return rawjson.GetString(branch, "type") == "null" }
	for branch := range rawjson.Elements(union) {
		o.nullable = o.nullable || isNull(branch)
		if chosen == nil || isNull(chosen) {
			chosen = branch
		}
	}
	return chosen
}

// Member returns the outline of an object's member.
func (o *Outline) Member(name string) *Outline {
	if member := o.members[name]; member != nil {
		return o.source.outline(member)
	}
	return o.source.outline(o.keywords["additionalProperties"])
}

// Type returns the type that a value should have, other than null if there is
// a choice; "" if the schema gives no sign.
func (o *Outline) Type() string {
	names := typeNames(o.keywords["type"])
	for _, name := range names {
		if name != "null" || len(names) == 1 {
			return name
		}
	}
	switch {
	case len(o.Properties)+len(o.Required) > 0:
		return "object"
	case o.keywords["items"] != nil || o.keywords["prefixItems"] != nil:
		return "array"
	}
	for choice := range rawjson.Elements(o.keywords["enum"]) {
		if choice.Kind() == '"' {
			return "string"
		}
	}
	return ""
}
