package agentcard

import (
	"cmp"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"regexp"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
)

func (r reader) readSkills(top fields) {
	if byID := top.object("skills"); byID != nil && rawjson.GetString(byID, "id")+rawjson.GetString(byID, "name") == "" {
		r.warn(`"skills" should be a list`)
		for id, entry := range rawjson.Members(byID) {
			r.readSkill(entry, id)
		}
	} else {
		for _, entry := range top.list("skills") {
			r.readSkill(entry, "")
		}
	}
	r.makeIDsUnique()
}

func (r reader) readSkill(entry jsontext.Value, fallbackID string) {
	f := r.fields(entry)
	skill := Skill{
		ID:          cmp.Or(f.text("id", "skillId"), fallbackID),
		Name:        cmp.Or(f.text("name"), rawjson.GetString(entry)),
		Description: f.text("description"),
		Tags:        f.texts("tags"),
		Examples:    f.texts("examples"),
		InputModes:  f.modes("inputModes"),
		OutputModes: f.modes("outputModes"),
	}
	if skill.ID == "" {
		if skill.Name == "" && skill.Description == "" {
			r.warn("a skill with no id, name or description was left out")
			return
		}
		skill.ID = cmp.Or(slug(skill.Name), "skill-"+skill.digest())
		r.warn("a skill has no id and was given %q", skill.ID)
	}
	if own := f.raw("inputSchema", "parameters"); own != nil {
		if isSchema(own) {
			skill.DataSchema = own
		} else if len(r.fields(own).members) > 0 || own.Kind() != '{' {
			r.warn("skill %q describes its parameters in a form that is not JSON Schema; they were ignored", skill.ID)
		}
	}
	r.card.Skills = append(r.card.Skills, skill)
}

// isSchema tells a JSON Schema from the lists and maps of parameters that
// some cards make up.
func isSchema(value jsontext.Value) bool {
	if kind := rawjson.Get(value, "type").Kind(); kind == '"' || kind == '[' {
		return true
	}
	for _, keyword := range []string{"properties", "$schema", "$ref", "anyOf", "oneOf", "allOf"} {
		if rawjson.Get(value, keyword) != nil {
			return true
		}
	}
	return false
}

var notWord = regexp.MustCompile(`[^\pL\pN_]+`)

func slug(name string) string {
	return strings.Trim(notWord.ReplaceAllString(strings.ToLower(name), "-"), "-")
}

// digest names a skill by what it says, so that the name does not depend on
// the skill's place in the card.
func (s *Skill) digest() string {
	sum := sha256.Sum256([]byte(s.Name + "\x00" + s.Description))
	return fmt.Sprintf("%x", sum[:3])
}

// makeIDsUnique drops repeated skills, and renames different ones that share an id.
func (r reader) makeIDsUnique() {
	type identity struct{ id, name, description string }
	seen, uses := map[identity]bool{}, map[string]int{}
	var distinct []Skill
	for _, skill := range r.card.Skills {
		key := identity{skill.ID, skill.Name, skill.Description}
		if seen[key] {
			r.warn("skill %q is listed twice", skill.ID)
			continue
		}
		seen[key] = true
		uses[skill.ID]++
		distinct = append(distinct, skill)
	}
	for i := range distinct {
		if skill := &distinct[i]; uses[skill.ID] > 1 {
			r.warn("several skills have the id %q; each was given a suffix", skill.ID)
			skill.ID += "-" + skill.digest()
		}
	}
	r.card.Skills = distinct
}
