package schema

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
)

// The functions here read a schema as it was written, without compiling it.

// holding says what a keyword's value is made of.
type holding int

const (
	holdsData    holding = iota
	holdsSchemas         // one, or an array of them
	holdsNamedSchemas
)

func holdingOf(keyword string) holding {
	switch keyword {
	case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties",
		"propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema":
		return holdsSchemas
	case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
		return holdsNamedSchemas
	}
	return holdsData
}

// All yields a schema and each of its subschemas.
func All(raw jsontext.Value) iter.Seq[jsontext.Value] {
	return func(yield func(jsontext.Value) bool) {
		for pending := []jsontext.Value{raw}; len(pending) > 0; pending = pending[1:] {
			next := pending[0]
			if next.Kind() != '[' && !yield(next) {
				return
			}
			pending = slices.AppendSeq(pending, rawjson.Elements(next))
			for keyword, value := range rawjson.Members(next) {
				switch holdingOf(keyword) {
				case holdsSchemas:
					pending = append(pending, value)
				case holdsNamedSchemas:
					for _, member := range rawjson.Members(value) {
						pending = append(pending, member)
					}
				}
			}
		}
	}
}

// Mend repairs, in place, each "properties" and the like that is an empty array.
func Mend(raw jsontext.Value) {
	for subschema := range All(raw) {
		for keyword, value := range rawjson.Members(subschema) {
			if holdingOf(keyword) == holdsNamedSchemas {
				rawjson.MendEmptyObject(value)
			}
		}
	}
}

// Flaw returns what makes a schema senseless to any reader, or nil. It is far
// quicker than compiling, and lets pass what only a strict reader refuses.
func Flaw(raw jsontext.Value) error {
	if raw.Kind() != '{' {
		return errors.New("it is not a JSON object")
	}
	references, rebased := map[string]bool{}, false
	for subschema := range All(raw) {
		for keyword, value := range rawjson.Members(subschema) {
			switch keyword {
			case "type":
				if names := typeNames(value); len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return typeNamed(name) == 0 }) {
					return fmt.Errorf("%.60s is not a JSON Schema type", value)
				}
			case "properties":
				if value.Kind() != '{' && value.Kind() != 'n' {
					return errors.New(`"properties" is not an object`)
				}
			case "$ref":
				references[rawjson.GetString(value)] = true
			case "$id":
				rebased = rebased || len(subschema) < len(raw)
			}
		}
	}
	index := pointerIndex{root: raw}
	for reference := range references {
		if !rebased && strings.HasPrefix(reference, "#/") && index.follow(reference) == nil {
			return fmt.Errorf("the $ref %.100q leads nowhere", reference)
		}
	}
	return nil
}

func typeNames(value jsontext.Value) []string {
	if value.Kind() == '"' {
		return []string{rawjson.GetString(value)}
	}
	return rawjson.NewReader(value).Strings()
}

// A pointerIndex follows local references, reading each container once.
type pointerIndex struct {
	root     jsontext.Value
	children map[*byte]map[string]jsontext.Value // by the container's first byte
}

// follow returns what a reference such as #/$defs/a names, or nil.
func (x *pointerIndex) follow(reference string) jsontext.Value {
	fragment, local := strings.CutPrefix(reference, "#")
	pointer, err := url.PathUnescape(fragment)
	if !local || err != nil || !jsontext.Pointer(pointer).IsValid() {
		return nil
	}
	value := x.root
	for token := range jsontext.Pointer(pointer).Tokens() {
		if value = x.childrenOf(value)[token]; value == nil {
			return nil
		}
	}
	return value
}

func (x *pointerIndex) childrenOf(container jsontext.Value) map[string]jsontext.Value {
	if children, ok := x.children[&container[0]]; ok {
		return children
	}
	children := maps.Collect(rawjson.Members(container))
	for element := range rawjson.Elements(container) {
		children[strconv.Itoa(len(children))] = element
	}
	if x.children == nil {
		x.children = map[*byte]map[string]jsontext.Value{}
	}
	x.children[&container[0]] = children
	return children
}

// Nest returns outer, the schema of an object, with inner as the schema of one
// of its properties. Inner's definitions move to the root, where hosts look
// for them, and its other references are rewritten to stay right.
func Nest(outer jsontext.Value, name string, inner jsontext.Value) jsontext.Value {
	if inner.Kind() == '{' {
		var w rawjson.Writer
		writeRebased(&w, rawjson.Set(inner, "$id", nil), "#/properties"+strings.ReplaceAll(url.PathEscape(pointerTo(name)), "%2F", "/"))
		inner = w.Bytes
		for _, keyword := range []string{"$schema", "$defs", "definitions"} {
			if value := rawjson.Get(inner, keyword); value != nil {
				outer, inner = rawjson.Set(outer, keyword, value), rawjson.Set(inner, keyword, nil)
			}
		}
	}
	return rawjson.Set(outer, "properties", rawjson.Set(rawjson.Get(outer, "properties"), name, inner))
}

func writeRebased(w *rawjson.Writer, raw jsontext.Value, base string) {
	if raw.Kind() == '[' {
		w.BeginArray()
		for element := range rawjson.Elements(raw) {
			writeRebased(w, element, base)
		}
		w.EndArray()
		return
	}
	// References below an $id are relative to it, wherever it moves.
	if raw.Kind() != '{' || rawjson.Get(raw, "$id") != nil {
		w.Raw(raw)
		return
	}
	w.BeginObject()
	for keyword, value := range rawjson.Members(raw) {
		switch w.Name(keyword); {
		case keyword == "$ref" && movesWithRoot(rawjson.GetString(value)):
			w.Str(base + rawjson.GetString(value)[1:])
		case holdingOf(keyword) == holdsSchemas:
			writeRebased(w, value, base)
		case holdingOf(keyword) == holdsNamedSchemas:
			w.BeginObject()
			for name, member := range rawjson.Members(value) {
				writeRebased(w.Name(name), member, base)
			}
			w.EndObject()
		default:
			w.Raw(value)
		}
	}
	w.EndObject()
}

func movesWithRoot(reference string) bool {
	return reference == "#" || strings.HasPrefix(reference, "#/") &&
		!strings.HasPrefix(reference, "#/$defs/") && !strings.HasPrefix(reference, "#/definitions/")
}
