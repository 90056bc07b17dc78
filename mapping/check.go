package mapping

import (
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/task"
)

// SchemaLimits bound the checking of arguments. Zero fields mean a schema of
// 1 MiB, and one second.
type SchemaLimits = schema.Limits

type checkKey struct {
	skillID string
	limits  SchemaLimits
}

// CheckArguments checks arguments against a skill's schema, and names the field
// at fault. A schema that cannot be compiled is left for its server to apply.
func CheckArguments(card *agentcard.Card, skill *agentcard.Skill, arguments jsontext.Value, limits SchemaLimits) error {
	compiled := agentcard.Derive(card, checkKey{skill.ID, limits}, func(*agentcard.Card) *schema.Schema {
		return schema.New(InputSchemaOf(skill), limits)
	})
	problems, err := compiled.Check(arguments)
	switch {
	case errors.Is(err, schema.ErrLimit):
		return task.Errorf(task.TooLarge, "the arguments of %q cannot be checked: %v", skill.ID, err)
	case problems != nil:
		return wrongCall(problems[0].Pointer, "wrong arguments for %q: %s", skill.ID, problemsText(problems))
	}
	return nil
}

func problemsText(problems []schema.Problem) string {
	const maxLength = 300
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = shortened(problem.String(), maxLength)
	}
	return strings.Join(slices.Compact(lines), "; ")
}
