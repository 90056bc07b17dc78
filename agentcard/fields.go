package agentcard

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
)

// maxWarnings keeps a card full of faults from flooding the operator's report.
const maxWarnings = 50

// A reader builds one Card and notes what it had to repair.
type reader struct{ card *Card }

func (r reader) warn(format string, args ...any) {
	if len(r.card.Warnings) >= maxWarnings {
		return
	}
	if warning := fmt.Sprintf(format, args...); !slices.Contains(r.card.Warnings, warning) {
		r.card.Warnings = append(r.card.Warnings, warning)
	}
}

// fields is one object of a card. Its members are found however their names
// are cased or separated, and a null is the same as no member.
type fields struct {
	reader
	members map[string]member
}

type member struct {
	spelling string
	value    jsontext.Value
}

func (r reader) fields(object jsontext.Value) fields {
	f := fields{reader: r, members: map[string]member{}}
	for name, value := range rawjson.Members(object) {
		folded := fold(name)
		if earlier, taken := f.members[folded]; taken && earlier.spelling != name && strings.Contains(name, "_") {
			continue // Of two spellings, the specification's counts.
		}
		if value.Kind() != 'n' {
			f.members[folded] = member{name, value}
		}
	}
	return f
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes the spellings of one name equal.
func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

// raw returns the first of the named members that is present, or nil.
func (f fields) raw(names ...string) jsontext.Value {
	for _, name := range names {
		if m, ok := f.members[fold(name)]; ok {
			if m.spelling != name {
				f.warn("the card spells %q as %q", name, m.spelling)
			}
			return m.value
		}
	}
	return nil
}

// text returns a string, or a number as it was written.
func (f fields) text(names ...string) string {
	switch value := f.raw(names...); value.Kind() {
	case '"':
		return rawjson.GetString(value)
	case '0':
		return string(value)
	case 0:
	default:
		f.warn("%q is not text and was ignored", names[0])
	}
	return ""
}

func (f fields) flag(names ...string) bool {
	value := f.raw(names...)
	if kind := value.Kind(); kind != 0 && kind != 't' && kind != 'f' {
		f.warn("%q should be true or false", names[0])
	}
	return value.Kind() == 't' || strings.EqualFold(rawjson.GetString(value), "true") || rawjson.GetBool(value, "supported")
}

// list returns an array's elements. A lone value counts as a list of one.
func (f fields) list(names ...string) []jsontext.Value {
	value := f.raw(names...)
	if value == nil || value.Kind() == '[' {
		return slices.DeleteFunc(slices.Collect(rawjson.Elements(value)), func(v jsontext.Value) bool { return v.Kind() == 'n' })
	}
	f.warn("%q should be a list", names[0])
	return []jsontext.Value{value}
}

// texts returns a list of strings; other elements become their JSON.
func (f fields) texts(names ...string) []string {
	var all []string
	for _, element := range f.list(names...) {
		if element.Kind() == '"' {
			all = append(all, rawjson.GetString(element))
			continue
		}
		f.warn("%q should hold only text", names[0])
		compact := element.Clone()
		if compact.Compact() == nil {
			all = append(all, string(compact))
		}
	}
	return all
}

// object returns a member that is an object, or nil.
func (f fields) object(names ...string) jsontext.Value {
	if value := f.raw(names...); value.Kind() == '{' {
		return value
	}
	return nil
}
