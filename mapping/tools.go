package mapping

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/task"
)

// A Tool is a skill as an MCP host sees it.
type Tool struct {
	Name    string
	SkillID string
	// Definition is the tool's entry in tools/list.
	Definition jsontext.Value
	// Mirror says that this is an MCP server's own tool, to be changed in no way.
	Mirror bool
	// HasOutputSchema says that a result without structuredContent has to be an error.
	HasOutputSchema bool

	typed, wrapped        bool
	inputMode, outputMode string
	input, output         *schema.Schema // of the typed part or the data argument, and of the answer
}

// A Toolset is a card's skills as tools. It does not change.
type Toolset struct {
	List []*Tool // in the card's order

	byName, bySkill map[string]*Tool
	byOrigin        map[[2]string]*Tool
}

type toolsKey struct{}

// Tools returns a card's skills as tools, working them out once for each card.
// The card of an MCP server gives a mirror: that server's own tools.
func Tools(card *agentcard.Card) *Toolset { return agentcard.Derive(card, toolsKey{}, newToolset) }

// Named returns the tool with a name, or nil.
func (s *Toolset) Named(name string) *Tool { return s.byName[name] }

// ForSkill returns the tool for the skill with an id, or nil.
func (s *Toolset) ForSkill(id string) *Tool { return s.bySkill[id] }

// ForRecord returns the tool that a stored task runs, or nil.
func (s *Toolset) ForRecord(record task.Record) *Tool {
	return cmp.Or(s.byOrigin[[2]string{record.Upstream, record.Skill}], s.bySkill[record.Skill])
}

func newToolset(card *agentcard.Card) *Toolset {
	ids := make([]string, len(card.Skills))
	for i := range card.Skills {
		ids[i] = card.Skills[i].ID
	}
	s := &Toolset{byName: map[string]*Tool{}, bySkill: map[string]*Tool{}, byOrigin: map[[2]string]*Tool{}}
	for i, name := range ToolNames(ids) {
		skill := &card.Skills[i]
		var tool *Tool
		switch {
		case card.Server != nil && skill.Query != "":
			continue // A mirror has the resources and prompts themselves.
		case card.Server != nil && skill.Tool != nil:
			tool = mirroredTool(skill)
		default:
			tool = importedTool(card, skill, name)
		}
		if s.byName[tool.Name] != nil || s.bySkill[skill.ID] != nil {
			continue
		}
		s.List, s.byName[tool.Name], s.bySkill[skill.ID] = append(s.List, tool), tool, tool
		if origin := skill.Origin; origin.Upstream != "" {
			s.byOrigin[[2]string{origin.Upstream, origin.SkillID}] = tool
		}
	}
	return s
}

func mirroredTool(skill *agentcard.Skill) *Tool {
	tool := &Tool{
		Name: skill.ID, SkillID: skill.ID, Definition: skill.Tool, Mirror: true, typed: true, inputMode: jsonMediaType,
		HasOutputSchema: rawjson.Get(skill.Tool, "outputSchema").Kind() == '{',
	}
	if rawjson.GetString(skill.Tool, "name") != skill.ID {
		tool.Definition = rawjson.Set(skill.Tool, "name", rawjson.Quote(skill.ID))
	}
	if skill.Input != nil {
		tool.inputMode = skill.Input.MediaType
	}
	return tool
}

func importedTool(card *agentcard.Card, skill *agentcard.Skill, name string) *Tool {
	tool := &Tool{Name: name, SkillID: skill.ID, typed: skill.Input != nil}
	input := InputSchemaOf(skill)
	if input != nil {
		tool.input = schema.New(input, schema.Limits{})
	}
	var output jsontext.Value
	if tool.typed {
		tool.inputMode = skill.Input.MediaType
		input, tool.wrapped = hostSchema(input)
		if skill.Output != nil {
			tool.outputMode, output = skill.Output.MediaType, plainObject(skill.Output.Schema)
		}
	} else {
		input = plainSchema(input)
	}
	if output != nil {
		tool.HasOutputSchema, tool.output = true, schema.New(output, schema.Limits{})
	}

	var w rawjson.Writer
	w.BeginObject()
	w.Key("name").Str(name)
	w.OptStr("title", cmp.Or(rawjson.GetString(skill.Tool, "title"), skill.Name))
	w.Key("description").Str(describe(card, skill))
	w.Key("inputSchema").Raw(input)
	w.Member("outputSchema", output)
	for member, value := range rawjson.Members(skill.Tool) {
		if (member == "annotations" || member == "_meta") && value.Kind() == '{' || member == "icons" && value.Kind() == '[' {
			w.Member(member, value)
		}
	}
	w.EndObject()
	tool.Definition = w.Bytes
	return tool
}

// describe tells a model when to pick a tool: what it does, whose it is, and
// what people ask of it.
func describe(card *agentcard.Card, skill *agentcard.Skill) string {
	const maxExamples, maxExampleLength = 3, 200
	lines := []string{cmp.Or(skill.Description, skill.Name, skill.ID)}
	agent := cmp.Or(skill.Origin.Agent, skill.Origin.Upstream, card.Name)
	if whole := skill.Origin.Upstream != "" && skill.Origin.SkillID == ""; whole {
		lines = append(lines, fmt.Sprintf("This asks the agent %.200q.", agent))
	} else {
		lines = append(lines, fmt.Sprintf("This is the skill %q of the agent %.200q.", cmp.Or(skill.Name, skill.ID), agent))
	}
	if skill.Origin.Upstream == "" && card.Description != "" && card.Description != skill.Description {
		lines = append(lines, "About the agent: "+aboutAgent(card))
	}
	// An exported tool's examples show how an A2A client calls it, which would mislead here.
	examples := slices.DeleteFunc(slices.Clone(skill.Examples), func(example string) bool { return readCall(objectIn(example)).arguments != nil })
	if len(examples) > 0 {
		lines = append(lines, "Examples:")
		for _, example := range examples[:min(len(examples), maxExamples)] {
			lines = append(lines, "- "+shortened(example, maxExampleLength))
		}
	}
	return strings.Join(lines, "\n")
}

type aboutKey struct{}

// aboutAgent returns as much of a card's description as each of its tools repeats.
func aboutAgent(card *agentcard.Card) string {
	const maxLength = 300
	return agentcard.Derive(card, aboutKey{}, func(card *agentcard.Card) string { return shortened(card.Description, maxLength) })
}

// shortened returns text on one line, and about limit bytes long at most.
func shortened(text string, limit int) string {
	text = strings.Join(strings.Fields(text), " ")
	if piece, next := Excerpt(text, 0, limit); next < len(text) {
		return piece + "…"
	}
	return text
}

// plainSchema returns the input schema of a plain skill. It has no union, type
// array or reference of its own, since some model APIs refuse those.
func plainSchema(data jsontext.Value) jsontext.Value {
	plain := jsontext.Value(`{"type":"object","properties":{` +
		`"message":{"type":"string","description":"What to ask of the agent, in full: it cannot see this conversation."},` +
		`"data":{"type":"object","description":"Structured input, if the agent takes any."},` +
		`"files":{"type":"array","description":"Files to attach, each with either url or base64.","items":{"type":"object","properties":{` +
		`"name":{"type":"string"},"media_type":{"type":"string"},"url":{"type":"string"},"base64":{"type":"string"}}}},` +
		`"context_id":{"type":"string","description":"From an earlier result, to continue that conversation. Leave it out to start a new one."}` +
		`},"required":["message"]}`)
	if schema.Flaw(data) != nil {
		return plain
	}
	return schema.Nest(plain, "data", data)
}

// wrapperMember holds a typed skill's input when its schema can't be a tool's.
const wrapperMember = "input"

// hostSchema returns a typed skill's schema with a root that hosts accept.
func hostSchema(input jsontext.Value) (accepted jsontext.Value, wrapped bool) {
	if object := plainObject(input); object != nil {
		return object, false
	}
	if schema.Flaw(input) != nil {
		input = emptyObject()
	}
	return schema.Nest(jsontext.Value(`{"type":"object","properties":{},"required":["`+wrapperMember+`"]}`), wrapperMember, input), true
}

// plainObject returns a schema if its root is plainly an object, saying so if
// it only implied it. Otherwise it returns nil.
func plainObject(raw jsontext.Value) jsontext.Value {
	for keyword := range rawjson.Members(raw) {
		if slices.Contains([]string{"$ref", "anyOf", "oneOf", "allOf", "not", "enum", "const"}, keyword) {
			return nil
		}
	}
	switch {
	case schema.Flaw(raw) != nil:
		return nil
	case rawjson.GetString(raw, "type") == "object":
		return raw
	case rawjson.Get(raw, "type") == nil && rawjson.Get(raw, "properties") != nil:
		return rawjson.Set(raw, "type", []byte(`"object"`))
	}
	return nil
}
