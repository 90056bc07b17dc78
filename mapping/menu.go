package mapping

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/task"
)

// A menu is what a card offers to A2A clients, arranged for resolving messages.
type menu struct {
	byID, byMediaType map[string]*menuEntry
	onlyTool          *menuEntry
	choices           func() string
}

type menuEntry struct {
	skill *agentcard.Skill
	form  func() argumentForm
}

// An argumentForm is what resolving needs to know of a tool's schema.
type argumentForm struct {
	required        []string
	textMember      string // the single required string, which plain text fills
	ignoresText     bool   // nothing that a text says could be an argument
	hasToolProperty bool
}

type menuKey struct{}

func menuOf(card *agentcard.Card) *menu { return agentcard.Derive(card, menuKey{}, newMenu) }

func newMenu(card *agentcard.Card) *menu {
	m := &menu{
		byID: map[string]*menuEntry{}, byMediaType: map[string]*menuEntry{},
		choices: sync.OnceValue(func() string { return choicesText(card.Skills) }),
	}
	tools := 0
	for i := range slices.Backward(card.Skills) {
		skill := &card.Skills[i]
		entry := &menuEntry{skill, sync.OnceValue(func() argumentForm { return formOf(skill) })}
		m.byID[skill.ID] = entry
		if skill.Input != nil && skill.Input.MediaType != "" {
			m.byMediaType[essence(skill.Input.MediaType)] = entry
		}
		if skill.Input != nil {
			m.onlyTool, tools = entry, tools+1
		}
	}
	if tools != 1 {
		m.onlyTool = nil
	}
	return m
}

func formOf(skill *agentcard.Skill) argumentForm {
	outline := schema.OutlineOf(InputSchemaOf(skill))
	form := argumentForm{
		required:        outline.Required,
		ignoresText:     len(outline.Required) == 0 && (len(outline.Properties) == 0 || skill.Input == nil),
		hasToolProperty: slices.Contains(outline.Properties, "tool"),
	}
	if len(outline.Required) == 1 && outline.Member(outline.Required[0]).Type() == "string" {
		form.textMember = outline.Required[0]
	}
	return form
}

func (m *menu) lookUp(id string) (*menuEntry, error) {
	if entry := m.byID[id]; entry != nil {
		return entry, nil
	}
	return nil, task.Errorf(task.UnknownSkill, "unknown tool %.200q; the skills on the agent card are the tools that you can call", id)
}

// choicesText asks which tool to run. However many there are, it stays short
// enough for a model to read: descriptions go first, then the last names.
func choicesText(skills []agentcard.Skill) string {
	const maxDescribed, maxDescriptionLength, maxListLength = 30, 120, 6000
	if len(skills) == 0 {
		return "There is no tool that you can call at present."
	}
	var text strings.Builder
	text.WriteString("Which tool should run? The choices are:\n")
	for i := range skills {
		if text.Len() > maxListLength {
			fmt.Fprintf(&text, "- and %d more, listed on the agent card\n", len(skills)-i)
			break
		}
		text.WriteString("- " + shortened(skills[i].ID, maxDescriptionLength))
		if len(skills) <= maxDescribed && skills[i].Description != "" {
			text.WriteString(": " + shortened(skills[i].Description, maxDescriptionLength))
		}
		text.WriteByte('\n')
	}
	return text.String() + "Answer with a tool's name, or with a call like this, as data or as text:\n" + exampleCall(&skills[0])
}

func exampleCall(skill *agentcard.Skill) string {
	return callText(skill.ID, Example(InputSchemaOf(skill)))
}

// askForArguments asks for what a chosen tool needs. The question names the
// skill, so the answer does not have to.
func (e *menuEntry) askForArguments() *task.Message {
	text := fmt.Sprintf("The tool %q needs its arguments as JSON. Answer with a call like this, as data or as text:\n%s", e.skill.ID, exampleCall(e.skill))
	question := task.NewMessage(task.RoleAgent, task.TextPart(text))
	if input := InputSchemaOf(e.skill); input.Kind() == '{' {
		question.Parts = append(question.Parts, task.Part{Data: input, MediaType: schemaMediaType})
	}
	question.Metadata = rawjson.Set(nil, skillIDKey, rawjson.Quote(e.skill.ID))
	return question
}
