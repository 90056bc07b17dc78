package mapping

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"mcp-a2a-bridge/internal/rawjson"
)

// An objectBuilder gathers members in order. The zero one is empty.
type objectBuilder struct{ members rawjson.Writer }

// add adds a member, unless its value is absent.
func (b *objectBuilder) add(name string, value []byte) {
	if b.members.Bytes == nil && value != nil {
		b.members.BeginObject()
	}
	b.members.Member(name, value)
}

// finish returns the object, or nil if it has no members.
func (b *objectBuilder) finish() jsontext.Value {
	if b.members.Bytes != nil {
		b.members.EndObject()
	}
	return b.members.Bytes
}

func emptyObject() jsontext.Value { return jsontext.Value(`{}`) }

func membersOf(object jsontext.Value) map[string]jsontext.Value {
	return maps.Collect(rawjson.Members(object))
}

// copyMembers writes the members of object into an open object, but for those named.
func copyMembers(w *rawjson.Writer, object jsontext.Value, except ...string) {
	for name, value := range rawjson.Members(object) {
		if !slices.Contains(except, name) {
			w.Member(name, value)
		}
	}
}
