package agentcard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"mcp-a2a-bridge/agentcard"
)

func TestOneLargeSchemaForManySkills(t *testing.T) {
	var skills, typed []string
	for i := range 1000 {
		skills = append(skills, fmt.Sprintf(`{"id":"s%d"}`, i))
		typed = append(typed, fmt.Sprintf(`{"skillId":"s%d","canonicalInputMode":"a/b"}`, i))
	}
	card, err := agentcard.Read(fmt.Appendf(nil,
		`{"skills":[%s],"capabilities":{"extensions":[{"uri":%q,"params":{"schemas":[{"mediaType":"a/b","schema":{"title":%q}}],"skills":[%s]}}]}}`,
		strings.Join(skills, ","), agentcard.SchemasExtension, strings.Repeat("x", 1<<20), strings.Join(typed, ",")))
	if err != nil {
		t.Fatal(err)
	}
	warned := slices.ContainsFunc(card.Warnings, func(warning string) bool { return strings.Contains(warning, "past the limit") })
	if !warned || card.Skills[0].Input == nil || card.Skills[999].Input != nil {
		t.Errorf("want the first skills typed, the last plain, and a warning; got %q", card.Warnings)
	}
}
