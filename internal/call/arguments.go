package call

import (
	"encoding/json/jsontext"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

func wrongUse(format string, args ...any) error {
	return task.Errorf(task.InvalidParams, format, args...)
}

// arguments reads the words of a command line as an object with a schema. A
// word is KEY=VALUE or else text; the text is JSON, or fills the one field
// that it can be meant for.
func (s *Shell) arguments(form jsontext.Value, words []string) (jsontext.Value, error) {
	outline := schema.OutlineOf(form)
	var pairs [][2]string
	var prose []string
	for _, word := range words {
		key, value, isPair := strings.Cut(word, "=")
		switch {
		case !isPair || !isKey(key) && !slices.Contains(outline.Properties, key):
			prose = append(prose, word)
		case len(outline.Properties) > 0 && !slices.Contains(outline.Properties, key):
			return nil, wrongUse("there is no argument %q; the arguments are %s. Text that has a = in it needs its argument's name in front", key, strings.Join(outline.Properties, ", "))
		default:
			pairs = append(pairs, [2]string{key, value})
		}
	}

	object := jsontext.Value("{}")
	for _, pair := range pairs {
		text, err := s.expand(pair[1])
		if err != nil {
			return nil, err
		}
		object = setField(object, form, pair[0], text)
	}
	if prose == nil {
		return object, nil
	}
	text, err := s.textOf(prose)
	if err != nil {
		return nil, err
	}
	if looksLikeObject(text) {
		return withMembers(text, object)
	}
	open := outline.Required
	if len(open) == 0 {
		open = outline.Properties
	}
	open = slices.DeleteFunc(slices.Clone(open), func(name string) bool { return rawjson.Get(object, name) != nil })
	if len(open) != 1 {
		return nil, wrongUse("it is not clear which argument the text is for; give KEY=VALUE pairs or JSON (the arguments: %s)", strings.Join(outline.Properties, ", "))
	}
	return setField(object, form, open[0], text), nil
}

func isKey(word string) bool {
	return word != "" && strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789_-.") == ""
}

func looksLikeObject(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "{") }

// withMembers returns the object that text spells, with the members of another.
func withMembers(text string, more jsontext.Value) (jsontext.Value, error) {
	object := jsontext.Value(strings.TrimSpace(text))
	if err := rawjson.Check(object, 0); err != nil {
		return nil, wrongUse("the arguments start with {, but are %v; to send that as text, write KEY=TEXT", err)
	}
	for name, value := range rawjson.Members(more) {
		object = rawjson.Set(object, name, value)
	}
	return object, nil
}

// textOf joins words, or reads the file that a lone one names. As in a shell's
// $(...), the last line ends are dropped, since echo and editors add them.
func (s *Shell) textOf(words []string) (string, error) {
	word := strings.Join(words, " ")
	if len(words) != 1 {
		return word, nil
	}
	if word == "-" {
		word = "@-"
	}
	text, err := s.expand(word)
	return strings.TrimRight(text, "\r\n"), err
}

// expand replaces @FILE with that file's text, @- with stdin's, and @@ with @.
func (s *Shell) expand(word string) (string, error) {
	path, isFile := strings.CutPrefix(word, "@")
	if !isFile || strings.HasPrefix(path, "@") {
		return path, nil
	}
	var content []byte
	var err error
	if path == "-" {
		content, err = io.ReadAll(s.In)
	} else {
		content, err = os.ReadFile(path)
	}
	if err != nil {
		return "", wrongUse("%v; for text that starts with @, write @@", err)
	}
	if !utf8.Valid(content) {
		return "", wrongUse("%s is not UTF-8 text; to attach a file for an agent, use --file", word)
	}
	return strings.TrimPrefix(string(content), "\ufeff"), nil
}

// setField gives a member the type that its schema asks for. An array takes
// JSON, or one more item each time that it is named.
func setField(object, form jsontext.Value, name, text string) jsontext.Value {
	field, kind := rawjson.Get(form, "properties", name), schema.OutlineOf(form).Member(name).Type()
	if kind != "array" {
		return rawjson.Set(object, name, typed(field, kind, text))
	}
	if whole := typed(nil, "", text); whole.Kind() == '[' {
		return rawjson.Set(object, name, whole)
	}
	var w rawjson.Writer
	w.BeginArray()
	for earlier := range rawjson.Elements(rawjson.Get(object, name)) {
		w.Raw(earlier)
	}
	item := rawjson.Get(field, "items")
	w.Raw(typed(item, schema.OutlineOf(item).Type(), text))
	w.EndArray()
	return rawjson.Set(object, name, w.Bytes)
}

func typed(field jsontext.Value, kind, text string) jsontext.Value {
	if asJSON := jsontext.Value(strings.TrimSpace(text)); kind != "string" && rawjson.Check(asJSON, 0) == nil {
		return asJSON
	}
	if field.Kind() != '{' {
		field = nil
	}
	return mapping.FieldValue(rawjson.Set(field, "type", rawjson.Quote(kind)), text)
}
