package config

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"mcp-a2a-bridge/agentcard"
)

var confirmModes = []string{"none", "destructive", "writes", "all"}

// A slot is where a value goes: its key, and its path for messages.
type slot struct {
	key
	path string
}

func join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// decodeStruct fills a struct with its defaults, and then from n, which may be
// nil. Keys that it does not have are for checkKeys to report.
func (l *loader) decodeStruct(n *node, target reflect.Value, path string) {
	for _, k := range keysOf(target.Type()) {
		field, into := target.FieldByIndex(k.Index), slot{k, join(path, k.name)}
		switch value := n.get(k.name); {
		case value != nil:
			l.decode(value, field, into)
		case k.Tag.Get("default") != "":
			l.decode(scalar(k.Tag.Get("default"), position{}), field, into)
		case field.Kind() == reflect.Struct:
			l.decodeStruct(nil, field, into.path)
		}
	}
}

// checkKeys refuses keys that are not among the known ones. Where a host may
// have put keys of its own, it refuses only those that look like a slip.
func (l *loader) checkKeys(n *node, path string, known []string, shared bool) {
	for _, p := range n.pairs {
		switch {
		case slices.Contains(known, p.key):
			if p.key == "allow" && p.value.kind == nullNode {
				l.fail(p.at, join(path, p.key), "has no value; write [] to allow nothing, or remove it to allow everything")
			}
		case isComment(p.key), shared && slices.Contains(hostKeys, p.key):
		case !shared || closest(p.key, known) != "":
			l.fail(p.at, path, "unknown key %q; %s", p.key, suggest(p.key, known))
		case path != "" || !p.at.file.isJSON: // The top of a host's file is full of its own settings.
			l.warn(p.at, path, "the key %q means nothing to the bridge and was ignored", p.key)
		}
	}
}

func (l *loader) isMap(n *node, path string) bool {
	if n.kind != mapNode && n.kind != nullNode {
		l.fail(n.at, path, `expected keys with values, as in "key: value"`)
		return false
	}
	return true
}

func (l *loader) decode(n *node, target reflect.Value, into slot) {
	switch field := target.Addr().Interface().(type) {
	case *Confirm:
		*field = l.confirm(n, into)
	case *agentcard.Keys:
		*field = l.pinnedKeys(n, into)
	case *[]string:
		*field = l.texts(n, into)
	default:
		l.decodeByKind(n, target, into)
	}
}

func (l *loader) decodeByKind(n *node, target reflect.Value, into slot) {
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		l.decode(n, target.Elem(), into)
	case reflect.Struct:
		if l.isMap(n, into.path) {
			l.checkKeys(n, into.path, namesOf(keysOf(target.Type())), target.Type() == reflect.TypeFor[OAuthClient]())
			l.decodeStruct(n, target, into.path)
		}
	case reflect.Map:
		if !l.isMap(n, into.path) {
			return
		}
		target.Set(reflect.MakeMap(target.Type()))
		for _, p := range n.pairs {
			element := reflect.New(target.Type().Elem()).Elem()
			if p.value.kind != nullNode || element.Kind() == reflect.Struct {
				l.decode(p.value, element, slot{into.key, join(into.path, p.key)})
				target.SetMapIndex(reflect.ValueOf(p.key), element)
			}
		}
	default:
		if text, ok := l.text(n, into); ok {
			if problem := set(target, text, into.key); problem != "" {
				l.fail(n.at, into.path, "%q %s", n.text, problem)
			}
		}
	}
}

// text returns a scalar with its variables expanded and its key's traits applied.
func (l *loader) text(n *node, into slot) (string, bool) {
	if n.kind != scalarNode {
		l.fail(n.at, into.path, "expected a single value; if this is meant as text, put quotes around it")
		return "", false
	}
	text, ok := l.expand(n, into)
	if into.is("glob") || into.is("path") {
		text = strings.TrimSpace(text)
	}
	switch {
	case !ok:
		return "", false
	case into.is("path") && text != "":
		return l.resolve(text, n.at), true
	case into.is("secret"):
		l.secrets.add(text)
	case into.is("glob") && (text == "" || strings.ContainsAny(text, ",[]{}“”‘’")):
		l.fail(n.at, into.path, `%q would match no name; write a list of names, in which * and ? are wildcards, as in [read_*, "*_file"]`, n.text)
	}
	return text, true
}

func (l *loader) texts(n *node, into slot) []string {
	texts := []string{}
	for _, item := range n.list() {
		if text, ok := l.text(item, into); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// set parses text into a scalar field, or says what is wrong with it.
func set(target reflect.Value, text string, k key) (problem string) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch field := target.Addr().Interface().(type) {
	case *string:
		if choices := k.words("enum"); len(choices) > 0 {
			if text = word; !slices.Contains(choices, word) {
				return "is not a choice; " + suggest(word, choices)
			}
		}
		*field = text
		return ""
	case *bool:
		*field = slices.Contains([]string{"true", "yes", "on", "1"}, word)
		if !*field && !slices.Contains([]string{"false", "no", "off", "0"}, word) {
			return "is neither true nor false"
		}
		return ""
	case *time.Duration:
		duration, err := time.ParseDuration(strings.ReplaceAll(word, " ", ""))
		if err != nil {
			return "is not a length of time; give a unit, as in 500ms, 30s, 5m or 24h"
		}
		*field = duration
	case *Size:
		size, err := humanize.ParseBytes(word)
		if err != nil || size > math.MaxInt64 || strings.Contains(word, ",") {
			return "is not a size; write it as in 4096, 64KiB or 1.5GiB"
		}
		*field = Size(size)
	case *int:
		number, err := strconv.Atoi(word)
		if err != nil {
			return "is not a whole number"
		}
		*field = number
	case *float64:
		number, err := strconv.ParseFloat(word, 64)
		if err != nil || math.IsNaN(number) || number > math.MaxInt32 {
			return fmt.Sprintf("is not a number up to %d", math.MaxInt32)
		}
		*field = number
	}
	switch negative := strings.HasPrefix(word, "-"); {
	case negative && k.is("optional"):
		return "must not be negative"
	case negative || target.IsZero() && !k.is("optional"):
		return "must be more than 0"
	}
	return ""
}

func (l *loader) confirm(n *node, into slot) Confirm {
	if n.kind == listNode || strings.ContainsAny(n.text, "*?") {
		into.Tag = `is:"glob"`
		return Confirm{Globs: l.texts(n, into)}
	}
	text, ok := l.text(n, into)
	mode := strings.ToLower(text)
	if ok && !slices.Contains(confirmModes, mode) {
		l.fail(n.at, into.path, "%q is not a choice; %s (or give a list of globs)", n.text, suggest(mode, confirmModes))
	}
	return Confirm{Mode: mode}
}

func (l *loader) pinnedKeys(n *node, into slot) agentcard.Keys {
	if len(n.list()) == 0 {
		l.fail(n.at, into.path, "is empty; list a key, or remove it to accept unsigned cards")
	}
	var keys agentcard.Keys
	for _, text := range l.texts(n, into) {
		content, origin := []byte(text), "the text"
		var err error
		if !strings.HasPrefix(strings.TrimSpace(text), "{") && !strings.Contains(text, "-----BEGIN") {
			origin = l.resolve(text, n.at)
			content, err = l.read(origin)
		}
		var found agentcard.Keys
		if err == nil {
			found, err = agentcard.ParseKeys(content)
		}
		if err != nil {
			l.fail(n.at, into.path, "cannot use %s as a key: %v", origin, err)
		}
		keys = append(keys, found...)
	}
	return keys
}
