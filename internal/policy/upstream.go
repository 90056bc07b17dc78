package policy

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/telemetry"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// wholeAgentSkill is the one skill of an agent that has none, or shows none.
const wholeAgentSkill = "ask"

// UpstreamRules are the operator's rules for one upstream. Globs match a
// skill's own id and its new name alike.
type UpstreamRules struct {
	Allow, Deny      []string
	Rename, Describe map[string]string
	// WholeAgent shows one skill in place of all of an agent's.
	WholeAgent bool
	Confirm    Confirm
}

// UpstreamOptions are what an [Upstream] needs beside its rules.
type UpstreamOptions struct {
	Name string
	Kind task.Kind
	// Redactor takes secrets out of errors before they are stored or shown.
	Redactor  *telemetry.Redactor
	Audit     *slog.Logger
	Telemetry *telemetry.Telemetry
}

// An Upstream is a dialled agent or server under its rules. It runs at the
// worker, so that no front can go round them.
type Upstream struct {
	inner   task.Agent
	options UpstreamOptions
	rules   UpstreamRules
	filter  filter
	confirm *globs
}

// A shownCard is an upstream's card as the rules show it.
type shownCard struct {
	*view
	own    *agentcard.Card
	ownIDs map[string]string // by shown id; "" stands for the agent as a whole
}

// NewUpstream returns inner under rules.
func NewUpstream(inner task.Agent, rules UpstreamRules, options UpstreamOptions) *Upstream {
	return &Upstream{
		inner: inner, options: options, rules: rules,
		filter: newFilter(rules.Allow, rules.Deny), confirm: compileGlobs(rules.Confirm.Tools),
	}
}

// Card returns the card with skills filtered, renamed and described.
func (u *Upstream) Card(ctx context.Context, call *task.Call) (*agentcard.Card, error) {
	shown, err := u.show(ctx, call)
	if err != nil {
		return nil, err
	}
	return shown.card, nil
}

func (u *Upstream) show(ctx context.Context, call *task.Call) (*shownCard, error) {
	own, err := u.inner.Card(ctx, call)
	if err != nil {
		return nil, u.redact(err)
	}
	return agentcard.Derive(own, u, u.buildCard), nil
}

func (u *Upstream) buildCard(own *agentcard.Card) *shownCard {
	shown := &shownCard{own: own, ownIDs: map[string]string{}}
	shown.view = newView(own, func(skill *agentcard.Skill) bool { return u.filter.permits(u.namesOf(skill.ID)...) })
	card := shown.card.Clone()
	shown.card = card
	if own.Server == nil && !shown.closed() && (u.rules.WholeAgent || len(own.Skills) == 0) {
		card.Skills = []agentcard.Skill{wholeAgent(card)}
	}
	taken := map[string]bool{}
	for _, skill := range card.Skills {
		taken[skill.ID] = true
	}
	for i, skill := range card.Skills {
		ownID := skill.ID
		if name, ok := u.rules.Rename[ownID]; ok && taken[name] && name != ownID {
			card.Warnings = append(card.Warnings, fmt.Sprintf("rename: %q is taken, so %q keeps its name", name, ownID))
		} else if ok {
			skill, taken[name] = mapping.Renamed(skill, name), true
			skill.Origin.SkillID = ownID
		}
		for _, name := range u.namesOf(ownID) {
			if description, ok := u.rules.Describe[name]; ok {
				skill = mapping.Described(skill, description)
			}
		}
		if own.Server == nil && (u.rules.WholeAgent || len(own.Skills) == 0) {
			ownID = ""
		}
		card.Skills[i], shown.ownIDs[skill.ID] = skill, ownID
	}
	card.Warnings = append(card.Warnings, u.idleRules(own)...)
	u.redactCard(card)
	return shown
}

func (u *Upstream) namesOf(ownID string) []string {
	if name, ok := u.rules.Rename[ownID]; ok {
		return []string{ownID, name}
	}
	return []string{ownID}
}

// idleRules warns of entries that match no skill: a misspelt deny leaves a tool open.
func (u *Upstream) idleRules(own *agentcard.Card) []string {
	names := u.namesOf(wholeAgentSkill)
	for _, skill := range own.Skills {
		names = append(names, u.namesOf(skill.ID)...)
	}
	var warnings []string
	check := func(setting string, patterns []string) {
		for _, pattern := range patterns {
			if !compileGlobs([]string{pattern}).matchAny(names...) {
				warnings = append(warnings, fmt.Sprintf("%s: %q matches no tool or skill", setting, pattern))
			}
		}
	}
	check("allow", u.rules.Allow)
	check("deny", u.rules.Deny)
	check("confirm", u.rules.Confirm.Tools)
	check("rename", slices.Sorted(maps.Keys(u.rules.Rename)))
	check("describe", slices.Sorted(maps.Keys(u.rules.Describe)))
	return warnings
}

// wholeAgent returns one skill that stands for all of a card's.
func wholeAgent(card *agentcard.Card) agentcard.Skill {
	whole := agentcard.Skill{ID: wholeAgentSkill, Name: "Ask " + card.Name, Description: card.Description}
	if len(card.Skills) > 0 {
		whole.Description += "\nIt can help with:"
	}
	for _, skill := range card.Skills {
		whole.Description += fmt.Sprintf("\n- %s: %s", skill.Name, skill.Description)
		whole.Examples = append(whole.Examples, skill.Examples[:min(1, len(skill.Examples))]...)
	}
	return whole
}

// Send runs a turn, first pausing for a confirmation if the rules ask for one.
func (u *Upstream) Send(ctx context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		turn, held, err := u.prepare(ctx, request)
		if turn == nil {
			yield(held, err)
			return
		}
		outcome := telemetry.OK
		span := u.options.Telemetry.BeginWork(telemetry.OpSend, u.options.Name, turn.Skill, &turn.Trace)
		defer func() { span.End(outcome) }()
		for event, err := range u.inner.Send(ctx, turn) {
			outcome = cmp.Or(string(task.CodeOf(err)), string(event.State()), outcome)
			if !yield(u.redactEvent(event), u.redact(err)) {
				return
			}
		}
	}
}

// prepare returns the request to send, or else the event that ends the turn.
func (u *Upstream) prepare(ctx context.Context, request *task.Request) (*task.Request, task.Event, error) {
	shown, err := u.show(ctx, &request.Call)
	if err != nil {
		return nil, task.Event{}, err
	}
	if err := u.checkApprover(request); err != nil {
		return nil, task.Event{}, err
	}
	if isHeld(request.Checkpoint) {
		approved, held := u.decide(request)
		if approved == nil {
			return nil, held, nil
		}
		turn, err := u.underOwnName(shown, approved) // The rules may have changed while it waited.
		return turn, task.Event{}, err
	}
	turn, err := u.underOwnName(shown, request)
	if err == nil && request.Checkpoint == nil && u.Confirms(shown.card, request.Skill) {
		return nil, u.hold(request), nil
	}
	return turn, task.Event{}, err
}

// underOwnName returns a copy of the request in which a renamed skill has its
// own id back, and refuses a hidden skill.
func (u *Upstream) underOwnName(shown *shownCard, request *task.Request) (*task.Request, error) {
	ownID, known := shown.ownIDs[request.Skill]
	switch hint := mapping.SkillID(request.Message, request.Metadata); {
	case shown.closed():
		return nil, unknownUpstream(u.options.Name)
	case !known && (request.Skill != "" || shown.own.Server != nil):
		return nil, unknownSkill(u.options.Name, request.Skill)
	case shown.hidden[hint] && hint != request.Skill:
		return nil, unknownSkill(u.options.Name, hint)
	}
	turn := *request
	if ownID != request.Skill {
		turn.Skill, turn.Message = ownID, mapping.WithSkillID(request.Message, ownID)
	}
	return &turn, nil
}

// Follow follows a task upstream.
func (u *Upstream) Follow(ctx context.Context, ref *task.Ref) iter.Seq2[task.Event, error] {
	if isHeld(ref.Checkpoint) {
		// It was answered, and the worker died before the upstream had said anything.
		return task.Fail[task.Event](task.Errorf(task.OutcomeUnknown,
			"the bridge stopped just after the confirmation, so whether %q ran the call is unknown", u.options.Name))
	}
	return redacted(u, u.inner.Follow(ctx, ref), u.redactEvent)
}

// Cancel cancels a task upstream, unless it never got there.
func (u *Upstream) Cancel(ctx context.Context, ref *task.Ref) (*task.Task, error) {
	if isHeld(ref.Checkpoint) {
		return nil, nil
	}
	canceled, err := u.inner.Cancel(ctx, ref)
	return u.redactEvent(task.Event{Task: canceled}).Task, u.redact(err)
}

// Query reads a resource, a prompt or a completion, unless the rules hide it.
func (u *Upstream) Query(ctx context.Context, query *task.Query) (jsontext.Value, error) {
	shown, err := u.show(ctx, &query.Call)
	if err != nil {
		return nil, err
	}
	if err := shown.checkQuery(u.options.Name, query.Method); err != nil {
		return nil, err
	}
	result, err := u.inner.Query(ctx, query)
	return result, u.redact(err)
}

// Watch reports the upstream's changes.
func (u *Upstream) Watch(ctx context.Context, watch *task.WatchRequest) iter.Seq2[task.Change, error] {
	shown, err := u.show(ctx, &watch.Call)
	if err == nil {
		err = shown.checkWatch(u.options.Name, watch)
	}
	if err != nil {
		return task.Fail[task.Change](err)
	}
	return redacted(u, u.inner.Watch(ctx, watch), func(change task.Change) task.Change { return change })
}
