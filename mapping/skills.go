package mapping

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
)

const (
	textMediaType  = "text/plain"
	jsonMediaType  = "application/json"
	bytesMediaType = "application/octet-stream"
)

// ServerCard describes an MCP server as an agent: a typed skill for each tool,
// and plain ones for its resources and prompts. Name is the upstream's. A
// broken tool is left out, with a line in the card's warnings.
func ServerCard(name string, server *agentcard.Server, tools []jsontext.Value) *agentcard.Card {
	about := func(member string) string { return rawjson.GetString(server.Info, member) }
	card := &agentcard.Card{
		Name:             cmp.Or(about("title"), about("name"), name),
		Description:      cmp.Or(about("description"), server.Instructions, fmt.Sprintf("The tools of the MCP server %q.", name)),
		Version:          cmp.Or(about("version"), "0"),
		DocumentationURL: about("websiteUrl"),
		Streaming:        true,
		InputModes:       []string{jsonMediaType, textMediaType},
		OutputModes:      []string{textMediaType, jsonMediaType},
		Extensions: []agentcard.Extension{{
			URI:         agentcard.StructuredInputExtension,
			Description: "A tool's questions come with a JSON Schema.",
			Params:      jsontext.Value(`{"jsonschema_draft":"2020-12"}`),
		}},
		Server: server,
	}
	taken := make(map[string]bool, len(tools))
	for i, tool := range tools {
		skill, err := toolSkill(name, tool)
		if err == nil && taken[skill.ID] {
			err = errors.New("an earlier tool has that name")
		}
		if err != nil {
			card.Warnings = append(card.Warnings, fmt.Sprintf("tool %d, %q, is left out: %v", i+1, skill.ID, err))
			continue
		}
		card.Skills, taken[skill.ID] = append(card.Skills, skill), true
	}
	card.Skills = append(card.Skills, querySkills(server.Capabilities, taken)...)
	return card
}

func toolSkill(server string, tool jsontext.Value) (agentcard.Skill, error) {
	tool = tool.Clone()
	name, input, output := rawjson.GetString(tool, "name"), rawjson.Get(tool, "inputSchema"), rawjson.Get(tool, "outputSchema")
	schema.Mend(input)
	schema.Mend(output)
	skill := agentcard.Skill{ID: name, Tool: tool}
	if name == "" {
		return skill, errors.New("it has no name")
	}
	if err := schema.Flaw(input); err != nil {
		return skill, fmt.Errorf("its inputSchema is broken: %w", err)
	}
	if kind := rawjson.GetString(input, "type"); kind != "" && kind != "object" {
		return skill, fmt.Errorf("its inputSchema has the type %q, and arguments are an object", kind)
	}
	skill.Name = cmp.Or(rawjson.GetString(tool, "title"), rawjson.GetString(tool, "annotations", "title"), name)
	skill.Description = cmp.Or(rawjson.GetString(tool, "description"), skill.Name)
	skill.Tags = []string{"tool", server}
	skill.Input = &agentcard.Typed{MediaType: toolMediaType(server, name, "input"), Schema: input}
	skill.InputModes = []string{skill.Input.MediaType, jsonMediaType, textMediaType}
	skill.Examples = []string{callText(name, Example(input))}
	if output != nil && output.Kind() != 'n' {
		if err := schema.Flaw(output); err != nil {
			return skill, fmt.Errorf("its outputSchema is broken: %w", err)
		}
		skill.Output = &agentcard.Typed{MediaType: toolMediaType(server, name, "output"), Schema: output}
		skill.OutputModes = []string{skill.Output.MediaType, textMediaType}
	}
	return skill, nil
}

// Example returns arguments that fit a tool's input schema.
func Example(inputSchema jsontext.Value) jsontext.Value {
	if example := schema.Example(inputSchema); example.Kind() == '{' {
		return example
	}
	return emptyObject()
}

// callText returns the JSON that calls a tool, as [Resolve] reads it.
func callText(tool string, arguments jsontext.Value) string {
	return string(rawjson.Set(rawjson.Set(nil, "tool", rawjson.Quote(tool)), "arguments", arguments))
}

// Renamed returns skill under another id. Its examples and its tool follow.
func Renamed(skill agentcard.Skill, id string) agentcard.Skill {
	skill.Examples = slices.Clone(skill.Examples)
	for i, example := range skill.Examples {
		if call := objectIn(example); call != nil && rawjson.GetString(call, "tool") == skill.ID {
			skill.Examples[i] = string(rawjson.Set(call, "tool", rawjson.Quote(id)))
		}
	}
	if skill.Tool != nil {
		skill.Tool = rawjson.Set(skill.Tool, "name", rawjson.Quote(id))
	}
	if skill.Name == skill.ID {
		skill.Name = id
	}
	skill.ID = id
	return skill
}

// Described returns skill with another description, which its tool has too.
func Described(skill agentcard.Skill, description string) agentcard.Skill {
	if skill.Description = description; skill.Tool != nil {
		skill.Tool = rawjson.Set(skill.Tool, "description", rawjson.Quote(description))
	}
	return skill
}

// Hints are what a tool claims of itself.
type Hints struct {
	ReadOnly bool
	// Destructive is set only if the tool says so, though MCP presumes it.
	Destructive bool
}

// HintsOf returns a skill's claims. Reading resources and prompts is read-only.
func HintsOf(skill *agentcard.Skill) Hints {
	annotations := rawjson.Get(skill.Tool, "annotations")
	destructive := rawjson.GetBool(annotations, "destructiveHint")
	readOnly := rawjson.GetBool(annotations, "readOnlyHint") || skill.Query != ""
	return Hints{ReadOnly: readOnly && !destructive, Destructive: destructive}
}

// WithoutReadOnlyClaim returns skill without the annotations for which a host
// might run its tool unasked.
func WithoutReadOnlyClaim(skill agentcard.Skill) agentcard.Skill {
	annotations := rawjson.Get(skill.Tool, "annotations")
	if annotations == nil {
		return skill
	}
	claims := []string{"readOnlyHint"}
	if !rawjson.GetBool(annotations, "destructiveHint") {
		claims = append(claims, "destructiveHint")
	}
	skill.Tool = rawjson.Set(skill.Tool, "annotations", rawjson.Without(annotations, claims...))
	return skill
}
