// Package policy holds the rules, each enforced once, around the agent
// interface. [Front] wraps the bus with a caller's rules and makes the merged
// cards; [Upstream] wraps a dialled agent or server with its own.
package policy

import (
	"context"
	"encoding/json/jsontext"
	"iter"
	"log/slog"
	"strings"
	"sync/atomic"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/seal"
	"mcp-a2a-bridge/internal/telemetry"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// Rules are the operator's rules for callers.
type Rules struct {
	// Callers has the rules of named callers, and Others those of those that
	// only an issuer or an authority vouches for, such as oauth:SUBJECT.
	Callers map[string]CallerRules
	Others  CallerRules
	// Local has those of an operator who is not among Callers, and of the
	// nameless caller: the host on stdio or, with auth off, everyone.
	Local CallerRules
	// SealContexts ties each context id to its caller. It goes with auth.
	SealContexts bool
	// AuditPayloads puts each call's message in its audit line.
	AuditPayloads bool
	Schemas       mapping.SchemaLimits
}

// FrontOptions are what a [Front] needs beside its rules.
type FrontOptions struct {
	// ID tells this bridge from others in a chain. Replicas share it.
	ID        string
	Version   string
	Sealer    *seal.Sealer
	Audit     *slog.Logger
	Telemetry *telemetry.Telemetry
}

// A Front is a [task.Hub] under the callers' rules. It also gives the names
// [task.AllAgents] and [task.AllServers] their merged cards.
type Front struct {
	hub     task.Hub
	options FrontOptions
	rules   atomic.Pointer[compiledRules]
	meter   meter
}

type compiledRules struct {
	Rules
	permits               map[string]*permit
	others, local, nobody *permit
	replaced              chan struct{}
}

func (r *compiledRules) permitOf(caller task.Caller) *permit {
	if p, ok := r.permits[caller.Name]; ok {
		return p
	}
	switch {
	case caller.Name != "" && !strings.Contains(caller.Name, ":"):
		return r.nobody // A named caller, in the moment that a reload adds or removes it.
	case caller.Operator, caller.Name == "":
		return r.local
	}
	return r.others
}

// NewFront returns hub under rules.
func NewFront(hub task.Hub, rules Rules, options FrontOptions) *Front {
	f := &Front{hub: hub, options: options}
	f.SetRules(rules)
	return f
}

// SetRules puts new rules on every operation that begins from now on.
func (f *Front) SetRules(rules Rules) {
	compiled := &compiledRules{
		Rules: rules, permits: map[string]*permit{}, replaced: make(chan struct{}),
		others: newPermit(rules.Others), local: newPermit(rules.Local), nobody: newPermit(CallerRules{Allow: []string{}}),
	}
	for name, caller := range rules.Callers {
		compiled.permits[name] = newPermit(caller)
	}
	if old := f.rules.Swap(compiled); old != nil {
		close(old.replaced)
	}
}

// Catalog returns every upstream, whoever asks: it is for the operator's views.
func (f *Front) Catalog() *task.Catalog { return f.hub.Catalog() }

// Card returns a card with only the skills that the caller may use.
func (f *Front) Card(ctx context.Context, call *task.Call) (*agentcard.Card, error) {
	return f.card(ctx, call, f.rules.Load().permitOf(call.Caller))
}

func (f *Front) card(ctx context.Context, call *task.Call, p *permit) (*agentcard.Card, error) {
	if isMerged(call.Upstream) {
		return f.awaitMerged(ctx, call, p)
	}
	v, err := f.view(ctx, call, p)
	if err != nil {
		return nil, err
	}
	return v.card, nil
}

// view says the same of an upstream that is closed to the caller as of one that is not there.
func (f *Front) view(ctx context.Context, call *task.Call, p *permit) (*view, error) {
	if !p.upstreams.permits(call.Upstream) {
		return nil, unknownUpstream(call.Upstream)
	}
	card, err := f.hub.Card(ctx, call)
	if task.CodeOf(err) == task.UnknownUpstream {
		return nil, unknownUpstream(call.Upstream)
	} else if err != nil {
		return nil, err
	}
	v := p.view(call.Upstream, card)
	if v.closed() {
		return nil, unknownUpstream(call.Upstream)
	}
	return v, nil
}

// Send resolves a message, holds it to the caller's rules, and runs the turn.
func (f *Front) Send(ctx context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		turn := *request
		op, err := f.begin(telemetry.OpSend, &turn.Call)
		defer op.end()
		op.taskID, op.message = turn.Message.TaskID, turn.Message
		if err == nil {
			err = f.prepare(ctx, &turn, op)
		}
		if err != nil {
			yield(task.Event{}, op.fail(err))
			return
		}
		op.relay(f.hub.Send(ctx, &turn), yield)
	}
}

func (f *Front) prepare(ctx context.Context, turn *task.Request, op *operation) error {
	if err := f.route(ctx, turn, op.permit); err != nil {
		return err
	}
	contextID, err := op.contexts.open(turn.Message.ContextID)
	if err != nil {
		return err
	}
	if contextID != turn.Message.ContextID {
		message := *turn.Message
		message.ContextID, turn.Message = contextID, &message
	}
	turn.Push = ownedBy(turn.Push, turn.Caller)
	op.start()
	return f.passThrough(&turn.Call)
}

// Refused records a call that a serving side turned down by the caller's card alone.
func (f *Front) Refused(call *task.Call, reason error) {
	_, _ = do(f, telemetry.OpSend, call, "", func(*operation) (struct{}, error) { return struct{}{}, reason })
}

// Query reads a resource, a prompt or a completion, if the caller may.
func (f *Front) Query(ctx context.Context, query *task.Query) (jsontext.Value, error) {
	routed := *query
	return do(f, telemetry.OpQuery, &routed.Call, "", func(op *operation) (jsontext.Value, error) {
		op.method = query.Method
		if isMerged(routed.Upstream) {
			return nil, task.Errorf(task.MethodNotFound, "%s is served for each upstream alone, under its name", query.Method)
		}
		v, err := f.view(ctx, &routed.Call, op.permit)
		if err != nil {
			return nil, err
		}
		if err := v.checkQuery(routed.Upstream, query.Method); err != nil {
			return nil, err
		}
		op.start()
		if err := f.passThrough(&routed.Call); err != nil {
			return nil, err
		}
		return f.hub.Query(ctx, &routed)
	})
}

// Watch reports changes to what the caller may see.
func (f *Front) Watch(ctx context.Context, watch *task.WatchRequest) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		routed := *watch
		kind := aListWatch
		if len(watch.Resources) > 0 {
			kind = aResourceWatch
		}
		op, err := f.beginAs(kind, opWatch, &routed.Call)
		defer op.end()
		if err != nil {
			yield(task.Change{}, op.fail(err))
			return
		}
		for change, err := range f.changes(ctx, &routed, op.permit) {
			if !yield(change, op.fail(err)) {
				return
			}
		}
	}
}

func (f *Front) changes(ctx context.Context, watch *task.WatchRequest, p *permit) iter.Seq2[task.Change, error] {
	if isMerged(watch.Upstream) {
		return f.watchMerged(ctx, &watch.Call)
	}
	v, err := f.view(ctx, &watch.Call, p)
	if err == nil {
		err = v.checkWatch(watch.Upstream, watch)
	}
	if err == nil {
		err = f.passThrough(&watch.Call)
	}
	if err != nil {
		return task.Fail[task.Change](err)
	}
	return f.hub.Watch(ctx, watch)
}
