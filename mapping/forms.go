package mapping

import (
	"encoding/json/jsontext"
	"slices"

	"mcp-a2a-bridge/internal/rawjson"
)

// stringForm returns an elicitation's schema of one required string.
func stringForm(name, title, description string) jsontext.Value {
	var w rawjson.Writer
	w.BeginObject()
	w.Key("type").Str("object")
	w.Key("properties").BeginObject()
	w.Key(name).BeginObject()
	w.Key("type").Str("string")
	w.Key("title").Str(title)
	w.OptStr("description", description)
	w.EndObject()
	w.EndObject()
	w.Key("required").Strings([]string{name})
	w.EndObject()
	return w.Bytes
}

// flatForm returns an agent's schema as an elicitation's, or nil if MCP's flat
// forms cannot hold every answer that the agent may need.
func flatForm(raw jsontext.Value) jsontext.Value {
	form := plainObject(raw)
	properties := rawjson.Get(form, "properties")
	if properties.Kind() != '{' {
		return nil
	}
	declared := membersOf(properties)
	for name := range rawjson.Elements(rawjson.Get(form, "required")) {
		if declared[rawjson.GetString(name)] == nil {
			return nil
		}
	}
	var w rawjson.Writer
	w.BeginObject()
	for name, property := range rawjson.Members(properties) {
		field := formField(property)
		if field == nil {
			return nil
		}
		w.Member(name, field)
	}
	w.EndObject()
	return rawjson.Set(form, "properties", w.Bytes)
}

// formField returns a property's schema as a field of a form, or nil. It drops
// a format or a default that hosts would refuse; the agent checks the answer.
func formField(property jsontext.Value) jsontext.Value {
	has := func(keyword string) bool { return rawjson.Get(property, keyword) != nil }
	if has("$ref") || has("allOf") || has("anyOf") {
		return nil
	}
	if !has("type") && offersStrings(property) {
		property = rawjson.Set(property, "type", []byte(`"string"`))
	}
	choices := has("enum") || has("oneOf")
	switch kind := rawjson.GetString(property, "type"); {
	case kind == "string" && (!choices || offersStrings(property)):
	case (kind == "number" || kind == "integer" || kind == "boolean") && !choices:
	case kind == "array" && offersStrings(rawjson.Get(property, "items")):
	default:
		return nil
	}
	if !slices.Contains([]string{"", "email", "uri", "date", "date-time"}, rawjson.GetString(property, "format")) {
		property = rawjson.Set(property, "format", nil)
	}
	if rawjson.Get(property, "default").Kind() == 'n' {
		property = rawjson.Set(property, "default", nil)
	}
	return property
}

// offersStrings reports whether a schema is a choice among strings, bare or titled.
func offersStrings(field jsontext.Value) bool {
	values := slices.Collect(rawjson.Elements(rawjson.Get(field, "enum")))
	for _, union := range []string{"oneOf", "anyOf"} {
		for option := range rawjson.Elements(rawjson.Get(field, union)) {
			values = append(values, rawjson.Get(option, "const"), rawjson.Get(option, "title"))
		}
	}
	return len(values) > 0 && !slices.ContainsFunc(values, func(value jsontext.Value) bool { return value.Kind() != '"' })
}
