package rawjson

import (
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Members yields an object's members in order, and nothing for other values.
func Members(object []byte) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		r := NewReader(object)
		for name := range r.Object() {
			if !yield(name, r.Raw()) {
				return
			}
		}
	}
}

// Elements yields an array's elements, and nothing for other values.
func Elements(array []byte) iter.Seq[jsontext.Value] {
	return func(yield func(jsontext.Value) bool) {
		r := NewReader(array)
		for range r.Array() {
			if !yield(r.Raw()) {
				return
			}
		}
	}
}

// Get returns the value at a path of member names, or nil. Of repeated names
// the last counts, as in JavaScript, Python and Go.
func Get(value []byte, path ...string) jsontext.Value {
	for _, wanted := range path {
		var found jsontext.Value
		for name, member := range Members(value) {
			if name == wanted {
				found = member
			}
		}
		value = found
	}
	return value
}

// GetString returns the string at a path, or "".
func GetString(value []byte, path ...string) string { return NewReader(Get(value, path...)).Str() }

// GetBool reports whether the value at a path is true.
func GetBool(value []byte, path ...string) bool { return NewReader(Get(value, path...)).Bool() }

// Set returns a copy of object, which may be nil, with one member replaced in
// its place or added last. A nil value removes the member.
func Set(object []byte, name string, value []byte) jsontext.Value {
	w := Writer{Bytes: make([]byte, 0, len(object)+len(name)+len(value)+6)}
	w.BeginObject()
	for existing, member := range Members(object) {
		if existing == name {
			member, value = value, nil
		}
		w.Member(existing, member)
	}
	w.Member(name, value)
	w.EndObject()
	return w.Bytes
}

// Without returns a copy of object that lacks the named members; nil if that
// leaves none.
func Without(object []byte, names ...string) jsontext.Value {
	var w Writer
	for name, member := range Members(object) {
		if slices.Contains(names, name) {
			continue
		}
		if w.Bytes == nil {
			w.BeginObject()
		}
		w.Member(name, member)
	}
	if w.Bytes != nil {
		w.EndObject()
	}
	return w.Bytes
}
