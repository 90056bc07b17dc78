package mapping

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
)

// The functions here read an answer in plain words as the content of a form.

// soleField returns the field that plain text fills: a form's only one, or its only required one.
func soleField(form jsontext.Value) (name string, field jsontext.Value) {
	outline := schema.OutlineOf(form)
	names := outline.Required
	if len(names) == 0 {
		names = outline.Properties
	}
	if len(names) != 1 {
		return "", nil
	}
	return names[0], rawjson.Get(form, "properties", names[0])
}

// contentFromText reads plain text as the content of a form, or returns nil.
func contentFromText(form jsontext.Value, text string) jsontext.Value {
	name, field := soleField(form)
	switch yes, _ := yesOrNo(text); {
	case name == "" && yes:
		return emptyObject()
	case name == "" || text == "":
		return nil
	}
	return rawjson.Set(nil, name, FieldValue(field, text))
}

// FieldValue reads what a person wrote as the value of a field with a schema.
// What the field has no other use for stays a string, for its check to refuse.
func FieldValue(field jsontext.Value, text string) jsontext.Value {
	yes, isYesOrNo := yesOrNo(text)
	switch kind, chosen := rawjson.GetString(field, "type"), choicesOf(field).named(text); {
	case chosen != nil:
		return chosen
	case kind == "boolean" && isYesOrNo:
		return fmt.Append(nil, yes)
	case (kind == "integer" || kind == "number" || kind == "array") && rawjson.Check([]byte(text), 0) == nil:
		return jsontext.Value(text)
	case kind == "array":
		return choicesOf(rawjson.Get(field, "items")).listed(text)
	}
	return jsontext.Value(rawjson.Quote(text))
}

// choices are the values that a field offers, by how a person may name them.
type choices struct{ exact, anyCase map[string]jsontext.Value }

func choicesOf(field jsontext.Value) choices {
	c := choices{exact: map[string]jsontext.Value{}, anyCase: map[string]jsontext.Value{}}
	offer := func(value jsontext.Value, title string) {
		spelt := rawjson.GetString(value)
		c.exact[spelt] = value
		for _, name := range []string{strings.ToLower(spelt), strings.ToLower(title)} {
			if c.anyCase[name] == nil {
				c.anyCase[name] = value
			}
		}
	}
	for value := range rawjson.Elements(rawjson.Get(field, "enum")) {
		offer(value, "")
	}
	for _, union := range []string{"oneOf", "anyOf"} {
		for option := range rawjson.Elements(rawjson.Get(field, union)) {
			offer(rawjson.Get(option, "const"), rawjson.GetString(option, "title"))
		}
	}
	return c
}

// named returns the choice that text names, by value or title and in any case;
// nil if there is none.
func (c choices) named(text string) jsontext.Value {
	switch {
	case text == "":
		return nil
	case c.exact[text] != nil:
		return c.exact[text]
	}
	return c.anyCase[strings.ToLower(text)]
}

// listed reads a list that is separated by commas.
func (c choices) listed(text string) jsontext.Value {
	var w rawjson.Writer
	w.BeginArray()
	for name := range strings.SplitSeq(text, ",") {
		if value := c.named(strings.TrimSpace(name)); value != nil {
			w.Raw(value)
		} else {
			w.Str(strings.TrimSpace(name))
		}
	}
	w.EndArray()
	return w.Bytes
}

func plainWord(text string) string { return strings.ToLower(strings.Trim(text, " \t\r\n.!\"'")) }

// yesOrNo reads a text that is nothing but a yes or a no. "Yes, but…" is neither.
func yesOrNo(text string) (yes, ok bool) {
	switch plainWord(text) {
	case "yes", "y", "true", "ok", "okay", "approve", "approved", "confirm", "confirmed", accept:
		return true, true
	case "no", "n", "false", "deny", "denied", "reject":
		return false, true
	}
	return false, false
}
