package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A key is a tagged field of one of the config's types.
type key struct {
	reflect.StructField
	name string
}

func keysOf(structType reflect.Type) []key {
	var keys []key
	for _, field := range reflect.VisibleFields(structType) {
		if name := field.Tag.Get("key"); name != "" {
			keys = append(keys, key{field, name})
		}
	}
	return keys
}

func (k key) words(tag string) []string { return strings.Fields(k.Tag.Get(tag)) }
func (k key) is(trait string) bool      { return slices.Contains(k.words("is"), trait) }

var wordStart = regexp.MustCompile(`[A-Z]`)

func (k key) flag() string { return strings.ToLower(wordStart.ReplaceAllString(k.name, "-$0")) }

func (k key) variable() string { return variableFor(k.flag()) }

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]+`)

func variableFor(name string) string {
	return "BRIDGE_" + strings.ToUpper(notAlphanumeric.ReplaceAllString(name, "_"))
}

func namesOf(keys []key) []string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	return names
}

// isComment reports whether a key is one of those that people use for notes and anchors.
func isComment(name string) bool {
	return strings.HasPrefix(name, "x-") || strings.HasPrefix(name, "//") || name == "_comment" || name == "$comment"
}

// fold makes the spellings of one word equal.
func fold(word string) string { return strings.ToLower(notAlphanumeric.ReplaceAllString(word, "")) }

// closest returns the choice that word is probably a slip for, or "".
func closest(word string, choices []string) string {
	const longest = 40 // no choice is longer
	if word = fold(word); len(word) > longest {
		return ""
	}
	letters := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	best, least := "", 3
	for _, choice := range choices {
		folded := fold(choice)
		distance := levenshtein.ComputeDistance(word, folded)
		// Two edits make a short word another word, unless they only swap letters.
		if distance < least && (distance < 2 || len(folded) >= 7 || slices.Equal(letters(word), letters(folded))) {
			best, least = choice, distance
		}
	}
	return best
}

// suggest says what to write in place of a word that is not among the choices.
func suggest(word string, choices []string) string {
	if choice := closest(word, choices); choice != "" {
		return fmt.Sprintf("did you mean %q?", choice)
	}
	return "use one of " + strings.Join(choices, ", ")
}
