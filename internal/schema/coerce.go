package schema

import (
	"bytes"
	"encoding/json/jsontext"

	"mcp-a2a-bridge/internal/rawjson"
)

// Coerce mends slips that hosts and models make, where the schema rules out what
// they wrote: an object, array, number or boolean written as a JSON string, 5.0
// for an integer, and null for an optional member, which is left out. Every
// other value, and the order of members, stays as it is.
func (s *Schema) Coerce(value jsontext.Value) jsontext.Value {
	w := rawjson.Writer{Bytes: make([]byte, 0, len(value))}
	if err := s.use(func(c *checker) { c.coerce(&w, c.root, rawjson.NewReader(value)) }); err != nil {
		return value
	}
	return w.Bytes
}

// Unquoted returns the object or array that a JSON string spells, or else value.
func Unquoted(value jsontext.Value) jsontext.Value {
	if inner := spelt(value); inner.Kind() == '{' || inner.Kind() == '[' {
		return inner
	}
	return value
}

// spelt returns the JSON inside a JSON string, or nil.
func spelt(value jsontext.Value) jsontext.Value {
	if value.Kind() != '"' {
		return nil
	}
	inner := bytes.TrimSpace([]byte(rawjson.Text(value).String()))
	if rawjson.Check(inner, 0) != nil {
		return nil
	}
	return inner
}

func (c *checker) coerce(w *rawjson.Writer, n *node, r *rawjson.Reader) {
	kind := r.Kind()
	shape := c.shapeFor(n, typesOf(kind))
	switch {
	case shape == nil && kind == '"' && n != nil:
		text := r.Raw()
		if inner := spelt(text); inner != nil && c.shapeFor(n, typesOf(inner.Kind())) != nil {
			c.coerce(w, n, rawjson.NewReader(inner))
		} else {
			w.Raw(text)
		}
	case shape == nil:
		w.Raw(r.Raw())
	case kind == '{' && (len(shape.properties) > 0 || shape.additional != nil):
		w.BeginObject()
		for name := range r.Object() {
			member, known := shape.properties[name]
			if !known && len(shape.source.PatternProperties) == 0 {
				member.schema = shape.additional
			}
			optional := known && member.index >= len(shape.required)
			if optional && r.Kind() == 'n' && c.shapeFor(member.schema, nullType) == nil {
				continue
			}
			c.coerce(w.Name(name), member.schema, r)
		}
		w.EndObject()
	case kind == '[' && shape.items != nil && len(shape.source.PrefixItems) == 0:
		w.BeginArray()
		for range r.Array() {
			c.coerce(w, shape.items, r)
		}
		w.EndArray()
	case kind == '0' && c.shapeFor(n, fractionType) == nil:
		number := r.Raw()
		if whole, fraction, _ := bytes.Cut(number, []byte(".")); len(bytes.Trim(fraction, "0")) == 0 {
			number = whole
		}
		w.Raw(number)
	default:
		w.Raw(r.Raw())
	}
}

// shapeFor returns the subschema that describes values of a type, looking
// through references and unions; nil if n is nil or allows no such value.
func (c *checker) shapeFor(n *node, wanted types) *node {
	if n == nil || n.types&wanted == 0 || c.depth > maxScanDepth {
		return nil
	}
	c.meter.step()
	c.depth++
	defer func() { c.depth-- }()
	shape := n
	narrow := func(to *node) {
		if len(shape.properties) == 0 && shape.additional == nil && shape.items == nil {
			shape = to
		}
	}
	for _, branch := range n.allOf {
		inner := c.shapeFor(branch, wanted)
		if inner == nil {
			return nil
		}
		narrow(inner)
	}
	for _, union := range [][]*node{n.anyOf, n.oneOf} {
		var only *node
		count := 0
		for _, branch := range union {
			if inner := c.shapeFor(branch, wanted); inner != nil {
				only, count = inner, count+1
			}
		}
		if count == 1 {
			narrow(only)
		} else if count == 0 && union != nil {
			return nil
		}
	}
	return shape
}
