package dashboard

import (
	"cmp"
	"encoding/json/jsontext"
	"net/http"
	"slices"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

type status struct {
	Version  string `json:"version"`
	Operator string `json:"operator"`
	Auth     bool   `json:"auth"`
}

func (s *server) status(r *http.Request) (status, error) {
	return status{s.Version, task.CallerFrom(r.Context()).Name, s.Gate.Enabled()}, nil
}

// An upstream is an agent or a server, and how it is doing.
type upstream struct {
	Name    string    `json:"name"`
	Kind    task.Kind `json:"kind"`
	Up      bool      `json:"up"`
	Problem string    `json:"problem,omitzero"`
	Since   time.Time `json:"since,omitzero"`

	// The rest is from the last card seen.
	Title       string            `json:"title,omitzero"`
	Description string            `json:"description,omitzero"`
	Version     string            `json:"version,omitzero"`
	Reached     agentcard.Reached `json:"reached"`
	Skills      int               `json:"skills"`
	Warnings    []string          `json:"warnings"`
}

type warningsKey struct{}

func (s *server) upstreams(*http.Request) ([]upstream, error) {
	var all []upstream
	for _, u := range s.Hub.Catalog().Upstreams {
		shown := upstream{Name: u.Name, Kind: u.Kind, Up: u.Up, Problem: u.Problem, Since: u.Since}
		if card := u.Card; card != nil {
			shown.Title, shown.Description, shown.Version = card.Name, excerpt(card.Description, longText), card.Version
			shown.Reached, shown.Skills = card.Reached, len(card.Skills)
			shown.Warnings = agentcard.Derive(card, warningsKey{}, func(card *agentcard.Card) []string {
				return slices.Concat(card.Warnings, mapping.Lint(card))
			})
		}
		all = append(all, shown)
	}
	return all, nil
}

// A tool is one of an upstream's skills or tools, and what it became.
type tool struct {
	Skill string `json:"skill"`
	// Became is its name among all agents' tools, or all servers' skills.
	Became      string         `json:"became,omitzero"`
	Description string         `json:"description,omitzero"`
	ReadOnly    bool           `json:"readOnly,omitzero"`
	Destructive bool           `json:"destructive,omitzero"`
	Schema      jsontext.Value `json:"schema,omitzero"`
	Example     jsontext.Value `json:"example"`
}

// tools goes by the catalogue, so that an upstream that is down still shows its last card.
func (s *server) tools(r *http.Request) ([]tool, error) {
	all, name := s.Hub.Catalog().Upstreams, r.PathValue("name")
	at := slices.IndexFunc(all, func(u *task.Upstream) bool { return u.Name == name })
	if at < 0 {
		return nil, task.Errorf(task.UnknownUpstream, "there is no agent or server named %.80q", name)
	}
	card := all[at].Card
	if card == nil {
		return nil, nil
	}
	call := callOf(r, task.AllAgents)
	if all[at].Kind == task.KindServer {
		call.Upstream = task.AllServers
	}
	merged, err := s.Hub.Card(r.Context(), &call)
	if err != nil {
		return nil, err
	}
	became := map[string]string{}
	for _, skill := range merged.Skills {
		if skill.Origin.Upstream == name {
			became[skill.Origin.SkillID] = skill.ID
		}
	}
	tools := make([]tool, len(card.Skills))
	for i := range card.Skills {
		tools[i] = toolOf(card, &card.Skills[i])
		tools[i].Became = became[tools[i].Skill]
	}
	return tools, nil
}

func toolOf(card *agentcard.Card, skill *agentcard.Skill) tool {
	hints := mapping.HintsOf(skill)
	shown := tool{
		Skill: skill.ID, Description: excerpt(cmp.Or(skill.Description, skill.Name), longText),
		ReadOnly: hints.ReadOnly, Destructive: hints.Destructive, Schema: skill.DataSchema,
	}
	if mapped := mapping.Tools(card).ForSkill(skill.ID); mapped != nil {
		shown.Schema = rawjson.Get(mapped.Definition, "inputSchema")
	}
	shown.Example = mapping.Example(shown.Schema)
	if plain := card.Server == nil && skill.Input == nil; plain && len(skill.Examples) > 0 {
		shown.Example = rawjson.Set(shown.Example, "message", rawjson.Quote(skill.Examples[0]))
	}
	return shown
}
