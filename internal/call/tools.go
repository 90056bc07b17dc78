package call

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/internal/terminal"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// SplitTarget reads NAME, NAME/SKILL or NAME__SKILL.
func SplitTarget(target string) (upstream, skill string) {
	upstream, skill, _ = strings.Cut(target, "/")
	if name, _, merged := strings.Cut(upstream, "__"); merged {
		return name, target[len(name)+len("__"):]
	}
	return upstream, skill
}

// A tool is something to call, with the arguments that an MCP host would give it.
type tool struct {
	Name        string         `json:"name"` // as it is typed
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"inputSchema"`

	skillID    string        // empty for an agent as a whole
	mapped     *mapping.Tool // nil for a skill that reads resources or prompts
	takesFiles bool
}

func toolsOf(upstream string, card *agentcard.Card) (tools []tool) {
	for _, skill := range card.Skills {
		t := tool{
			Name: upstream + "/" + skill.ID, Description: skill.Description, Schema: mapping.InputSchemaOf(&skill),
			skillID: skill.ID, mapped: mapping.Tools(card).ForSkill(skill.ID), takesFiles: card.Server == nil,
		}
		if t.mapped != nil {
			t.Schema = rawjson.Get(t.mapped.Definition, "inputSchema")
		}
		tools = append(tools, t)
	}
	return tools
}

// choose returns the tool that a name means. With no name that is an
// upstream's only tool, or else an agent as a whole.
func choose(upstream string, card *agentcard.Card, name string) (*tool, error) {
	tools := toolsOf(upstream, card)
	if name == "" {
		tools = slices.DeleteFunc(tools, func(t tool) bool { return t.mapped == nil })
		if len(tools) == 1 {
			return &tools[0], nil
		}
		if card.Server != nil {
			return nil, wrongUse("%q has %d tools; name one as %[1]s/TOOL. `bridge call %[1]s` lists them", upstream, len(tools))
		}
		whole := toolsOf(upstream, &agentcard.Card{Skills: []agentcard.Skill{{ID: "ask"}}})[0]
		whole.Name, whole.skillID = upstream, ""
		return &whole, nil
	}
	at := slices.IndexFunc(tools, func(t tool) bool { return t.skillID == name })
	if at < 0 { // A merged name may have been shortened.
		at = slices.IndexFunc(tools, func(t tool) bool {
			return mapping.ToolNames([]string{upstream + "__" + t.skillID})[0] == upstream+"__"+name
		})
	}
	if at < 0 {
		return nil, task.Errorf(task.UnknownSkill, "%q has no tool or skill %q; `bridge call %[1]s` lists them", upstream, name)
	}
	return &tools[at], nil
}

func (t *tool) request(arguments jsontext.Value) (request *task.Request, err error) {
	request = &task.Request{Message: task.NewMessage(task.RoleUser, task.Part{Data: arguments})}
	if t.mapped != nil {
		if request.Message, err = t.mapped.Message(arguments); err != nil {
			return nil, err
		}
		request.AcceptedOutputModes = t.mapped.OutputModes()
	}
	request.Message, request.Skill = mapping.WithSkillID(request.Message, t.skillID), t.skillID
	return request, nil
}

// listAll shows every tool and skill that the caller may use.
func (s *Shell) listAll(ctx context.Context) error {
	tools := []tool{}
	for _, merged := range []string{task.AllServers, task.AllAgents} {
		agent, release := s.Bridge.Dial(ctx, merged)
		card, err := agent.Card(ctx, callOf(merged))
		release()
		if err != nil {
			return err
		}
		for _, t := range toolsOf("", card) {
			if upstream, skill := SplitTarget(t.skillID); skill != "" { // The rest are the bridge's own.
				t.Name = upstream + "/" + skill
				tools = append(tools, t)
			}
		}
	}
	slices.SortFunc(tools, func(a, b tool) int { return strings.Compare(a.Name, b.Name) })
	if s.JSON {
		return s.printJSON(tools)
	}
	if len(tools) == 0 {
		fmt.Fprintln(s.Err, "There is nothing to call; `bridge check` shows what is wrong with each upstream.")
		return nil
	}
	table := tabwriter.NewWriter(s.Out, 0, 0, 2, ' ', 0)
	for _, t := range tools {
		summary, _, _ := strings.Cut(t.Description, "\n")
		fmt.Fprintf(table, "%s\t%s\n", terminal.Line(t.Name, lineWidth), terminal.Line(summary, lineWidth))
	}
	defer fmt.Fprintln(s.Err, "\n`bridge call NAME` shows the arguments of one upstream's tools.")
	return table.Flush()
}

// describe shows tools with their arguments.
func (s *Shell) describe(tools []tool) error {
	if s.JSON {
		return s.printJSON(tools)
	}
	table := tabwriter.NewWriter(s.Out, 0, 0, 2, ' ', 0)
	for i, t := range tools {
		if i > 0 {
			fmt.Fprintln(table)
		}
		fmt.Fprintf(table, "%s: %s\n", terminal.Line(t.Name, lineWidth), terminal.Line(t.Description, 4*lineWidth))
		outline := schema.OutlineOf(t.Schema)
		for _, name := range outline.Properties {
			about := rawjson.GetString(t.Schema, "properties", name, "description")
			if slices.Contains(outline.Required, name) {
				about = "(required) " + about
			}
			fmt.Fprintf(table, "  %s\t%s\n", terminal.Line(name+"="+strings.ToUpper(outline.Member(name).Type()), lineWidth), terminal.Line(about, lineWidth))
		}
	}
	return table.Flush()
}
