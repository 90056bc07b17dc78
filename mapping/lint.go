package mapping

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
)

// MostTools is the most that some hosts and model APIs take.
const MostTools = 128

// Lint returns what may keep hosts and models from using a card's skills well.
func Lint(card *agentcard.Card) (warnings []string) {
	tools := Tools(card).List
	if len(tools) > MostTools {
		warnings = append(warnings, fmt.Sprintf(`%d tools are more than the %d that some hosts take; choose some with "allow" or "deny", or set "tools: agent"`, len(tools), MostTools))
	}
	described := make([]map[string]bool, len(tools))
	for i, tool := range tools {
		skill := card.Skill(tool.SkillID)
		found := schemaWarnings(tool, skill)
		if tool.Mirror && (len(tool.Name) > 60 || nameCharacters(tool.Name) != tool.Name) {
			found = append(found, `some hosts refuse a name so long, or with such characters; give another with "rename"`)
		}
		if described[i] = descriptionWords(skill.Description); vague(skill.Description, described[i]) {
			found = append(found, `its description says too little for a model to pick it; give one with "describe"`)
		} else if twin := slices.IndexFunc(described[:i], func(other map[string]bool) bool { return overlap(described[i], other) }); twin >= 0 {
			found = append(found, fmt.Sprintf(`its description is nearly that of %q, so a model may mix them up; give another with "describe"`, tools[twin].SkillID))
		}
		for _, warning := range found {
			warnings = append(warnings, fmt.Sprintf("%q: %s", skill.ID, warning))
		}
	}
	return warnings
}

func schemaWarnings(tool *Tool, skill *agentcard.Skill) (warnings []string) {
	input := InputSchemaOf(skill)
	if input == nil {
		return nil
	}
	const maxReasonLength = 200
	if err := schema.New(input, schema.Limits{}).Err(); err != nil {
		warnings = append(warnings, "the bridge cannot check its arguments: "+shortened(err.Error(), maxReasonLength))
	}
	switch {
	case tool.wrapped:
		warnings = append(warnings, fmt.Sprintf("its schema is not a plain object, so hosts see it as the argument %q", wrapperMember))
	case tool.Mirror && (plainObject(input) == nil || rawjson.Get(input, "type") == nil):
		warnings = append(warnings, "some hosts refuse its schema, whose root is not a plain object")
	}
	if refused := refusedKeywords(input); refused != nil {
		warnings = append(warnings, "some hosts refuse its schema, which has "+strings.Join(refused, " and "))
	}
	if tool.outputMode != "" && !tool.HasOutputSchema {
		warnings = append(warnings, "its output schema is not a plain object, so hosts are not shown it")
	}
	return warnings
}

func refusedKeywords(input jsontext.Value) (refused []string) {
	note := func(found bool, what string) {
		if found && !slices.Contains(refused, what) {
			refused = append(refused, what)
		}
	}
	for subschema := range schema.All(input) {
		note(rawjson.Get(subschema, "$ref") != nil, "a $ref")
		note(rawjson.Get(subschema, "type").Kind() == '[', "a list of types")
		note(rawjson.GetString(subschema, "type") == "array" && rawjson.Get(subschema, "items") == nil, "an array without items")
	}
	return refused
}

func descriptionWords(description string) map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(description), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		words[word] = true
	}
	return words
}

// vague goes by length too, since some languages put no spaces between words.
func vague(description string, words map[string]bool) bool {
	return len(words) < 3 && len(description) < 30
}

// overlap reports whether two descriptions share nine tenths of their words.
func overlap(a, b map[string]bool) bool {
	most := max(len(a), len(b))
	spare := len(a) - (9*most+9)/10
	for word := range a {
		if !b[word] {
			spare--
		}
		if spare < 0 {
			return false
		}
	}
	return len(a) > 0
}
