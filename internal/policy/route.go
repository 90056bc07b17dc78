package policy

import (
	"context"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// route turns a request as it came into one for a real upstream, and a skill
// that the caller may use. Every turn on every wire and path comes through it.
func (f *Front) route(ctx context.Context, turn *task.Request, p *permit) error {
	if turn.Message.TaskID == "" {
		return f.choose(ctx, turn, p, nil)
	}
	waiting, err := f.hub.Get(ctx, &task.Ref{Call: turn.Call, ID: turn.Message.TaskID})
	if err != nil {
		return err
	}
	if waiting.Status.State.Terminal() {
		return task.Errorf(task.UnsupportedOperation, "task %s is %s, so it takes no more messages", waiting.ID, waiting.Status.State)
	}
	if waiting.Record.Upstream == "" {
		turn.Upstream = task.AllServers
	} else {
		turn.Upstream = waiting.Record.Upstream
	}
	turn.Skill = waiting.Record.Skill
	if turn.Caller.Operator && waiting.Status.AwaitsOperator() {
		return nil // Approving a call is not making it.
	}
	if turn.Skill == "" {
		return f.choose(ctx, turn, p, waiting)
	}
	return f.checkSkill(ctx, turn, p)
}

// choose resolves a message that has no skill yet.
func (f *Front) choose(ctx context.Context, turn *task.Request, p *permit, waiting *task.Task) error {
	if turn.Upstream == task.AllServers && turn.Skill == "" {
		turn.Skill = mapping.SkillID(turn.Message, turn.Metadata) // So as not to wait for other servers.
	}
	card, err := f.card(ctx, &turn.Call, p)
	if err != nil {
		return err
	}
	if turn.Upstream == task.AllAgents {
		skill := card.Skill(turn.Skill)
		if skill == nil {
			return unknownSkill(turn.Upstream, turn.Skill)
		}
		turn.Upstream, turn.Skill = skill.Origin.Upstream, skill.Origin.SkillID
		turn.Message = mapping.WithSkillID(turn.Message, turn.Skill)
		if card, err = f.card(ctx, &turn.Call, p); err != nil {
			return err
		}
	}
	if card.Server != nil {
		return f.noteUnreached(f.chooseTool(turn, card, waiting), turn.Upstream, p)
	}
	// To an agent a skill is only a hint, and one that is not on its card is its own business.
	if hint := mapping.SkillID(turn.Message, turn.Metadata); waiting == nil && turn.Skill == "" && card.Skill(hint) != nil {
		turn.Skill = hint
	}
	return f.checkSkill(ctx, turn, p)
}

func (f *Front) chooseTool(turn *task.Request, card *agentcard.Card, waiting *task.Task) (err error) {
	var chosen mapping.Resolution
	if waiting == nil {
		chosen, err = mapping.Resolve(card, turn.Message, turn.Metadata)
	} else {
		chosen, err = mapping.ResolveNext(card, waiting, turn.Message, turn.Metadata)
	}
	if turn.Ask, turn.Skill = chosen.Ask, ""; err != nil || turn.Ask != nil {
		return err
	}
	turn.Skill, turn.Arguments = chosen.Skill.ID, chosen.Arguments
	if turn.Upstream == task.AllServers {
		turn.Upstream, turn.Skill = chosen.Skill.Origin.Upstream, chosen.Skill.Origin.SkillID
	}
	if turn.Host != nil {
		return nil // A host gets the server's own verdict on its arguments.
	}
	return mapping.CheckArguments(card, chosen.Skill, turn.Arguments, f.rules.Load().Schemas)
}

// checkSkill refuses a turn whose skill, or whose hint at one, is hidden from the caller.
func (f *Front) checkSkill(ctx context.Context, turn *task.Request, p *permit) error {
	if p.skills.permitsAll() {
		return nil
	}
	v, err := f.view(ctx, &turn.Call, p)
	if err != nil {
		return err
	}
	for _, skill := range []string{turn.Skill, mapping.SkillID(turn.Message, turn.Metadata)} {
		if v.hidden[skill] {
			return unknownSkill(turn.Upstream, skill)
		}
	}
	return nil
}
