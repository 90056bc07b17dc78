package policy

import (
	"slices"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A view is a card without the skills that some rules hide. Resources and
// prompts go with the skills that offer them, so that there is no way round.
type view struct {
	card          *agentcard.Card
	hidden        map[string]bool // skill ids
	hiddenQueries []string        // MCP methods
}

func newView(card *agentcard.Card, permits func(*agentcard.Skill) bool) *view {
	v := &view{card: card, hidden: map[string]bool{}}
	var shown []agentcard.Skill
	for i := range card.Skills {
		skill := &card.Skills[i]
		if permits(skill) {
			shown = append(shown, *skill)
			continue
		}
		v.hidden[skill.ID] = true
		if skill.Query != "" {
			v.hiddenQueries = append(v.hiddenQueries, skill.Query)
		}
	}
	if len(v.hidden) > 0 {
		v.card = card.Clone()
		v.card.Skills = shown
	}
	if len(v.hiddenQueries) > 0 && card.Server != nil {
		v.dropClosedCapabilities()
	}
	return v
}

func (v *view) dropClosedCapabilities() {
	server := *v.card.Server
	for capability, method := range map[string]string{
		"resources": "resources/list", "prompts": "prompts/list", "completions": "completion/complete",
	} {
		if !v.permitsQuery(method) {
			server.Capabilities = rawjson.Set(server.Capabilities, capability, nil)
		}
	}
	v.card.Server = &server
}

// permitsQuery decides a method that has no skill of its own, such as a
// completion, by the skills whose contents it could show.
func (v *view) permitsQuery(method string) bool {
	if len(v.hiddenQueries) == 0 {
		return true
	}
	if slices.ContainsFunc(v.card.Skills, func(s agentcard.Skill) bool { return s.Query == method }) {
		return true
	}
	family, _, _ := strings.Cut(method, "/")
	return family != "completion" && !slices.ContainsFunc(v.hiddenQueries, func(hidden string) bool {
		return strings.HasPrefix(hidden, family+"/")
	})
}

func (v *view) checkQuery(upstream, method string) error {
	if v.permitsQuery(method) {
		return nil
	}
	return task.Errorf(task.MethodNotFound, "%q does not offer %s to this caller", upstream, method)
}

func (v *view) checkWatch(upstream string, watch *task.WatchRequest) error {
	if len(watch.Resources) == 0 {
		return nil
	}
	return v.checkQuery(upstream, "resources/read")
}

// closed reports whether every skill is hidden, which closes the upstream.
func (v *view) closed() bool { return len(v.hidden) > 0 && len(v.card.Skills) == 0 }

// unknownSkill is the same for a skill that is hidden and one that is not there.
func unknownSkill(upstream, skill string) error {
	return task.Errorf(task.UnknownSkill, "%s has no tool or skill %.200q", label(upstream), skill)
}

func unknownUpstream(upstream string) error {
	return task.Errorf(task.UnknownUpstream, "there is no agent or server named %.200q", upstream)
}

// label names an upstream in a message.
func label(upstream string) string {
	if isMerged(upstream) {
		return "the bridge"
	}
	return `"` + upstream + `"`
}
