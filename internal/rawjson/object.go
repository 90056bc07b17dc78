package rawjson

import (
	"encoding/json/jsontext"
	"iter"
	"maps"
	"slices"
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

// Merge returns a copy of object, which may be nil, with each member of changes
// set as [Set] would, in one pass over both; nil if neither has a member.
func Merge(object, changes []byte) jsontext.Value {
	var merged Builder
	unplaced := maps.Collect(Members(changes))
	place := func(name string, value jsontext.Value) {
		if change, changed := unplaced[name]; changed {
			value, unplaced[name] = change, nil
		}
		merged.Add(name, value)
	}
	for name, value := range Members(object) {
		place(name, value)
	}
	for name := range Members(changes) {
		place(name, nil)
	}
	return merged.Finish()
}

// Without returns a copy of object that lacks the named members; nil if that
// leaves none.
func Without(object []byte, names ...string) jsontext.Value {
	var rest Builder
	for name, member := range Members(object) {
		if !slices.Contains(names, name) {
			rest.Add(name, member)
		}
	}
	return rest.Finish()
}

// A Builder gathers an object's members in order. The zero Builder is empty.
type Builder struct{ members Writer }

// Add adds a member, unless its value is absent.
func (b *Builder) Add(name string, value []byte) {
	if b.members.Bytes == nil && len(value) > 0 {
		b.members.BeginObject()
	}
	b.members.Member(name, value)
}

// Finish returns the object, or nil if it has no members. Call it once.
func (b *Builder) Finish() jsontext.Value {
	if b.members.Bytes != nil {
		b.members.EndObject()
	}
	return b.members.Bytes
}

// MendEmptyObject turns value from [] into {}, in place, and leaves any other
// alone. It is for where an object belongs: PHP writes an empty one as [].
func MendEmptyObject(value []byte) {
	if len(value) >= 2 && value[0] == '[' && skipSpace(value, 1) == len(value)-1 {
		value[0], value[len(value)-1] = '{', '}'
	}
}
