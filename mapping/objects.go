package mapping

import (
	"encoding/json/jsontext"
	"maps"
	"slices"

	"mcp-a2a-bridge/internal/rawjson"
)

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
