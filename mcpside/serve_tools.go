package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"slices"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

const (
	// toolsPerPage is large, since many hosts read only the first page.
	toolsPerPage = 1000
	// taskAfter is how long a call runs before a host with tasks is given one.
	taskAfter = 5 * time.Second
)

// listTools serves tools/list. A cursor is the name of its page's first tool,
// so it still holds when other tools have come and gone.
func (q *hostRequest) listTools(ctx context.Context, w *rawjson.Writer) error {
	card, err := q.server.hub.Card(ctx, &q.call)
	if err != nil {
		return err
	}
	tools := mapping.Tools(card)
	first := 0
	if q.cursor != "" {
		if first = slices.Index(tools.List, tools.Named(q.cursor)); first < 0 {
			return invalidCursor()
		}
	}
	end := min(first+toolsPerPage, len(tools.List))
	q.markCacheable(w)
	w.Key("tools").BeginArray()
	for _, definition := range definitionsFor(card, q.session != nil)[first:end] {
		w.Raw(definition)
	}
	if q.cursor == "" {
		q.writeBridgeTools(w, card)
	}
	w.EndArray()
	if end < len(tools.List) {
		w.Key("nextCursor").Str(tools.List[end].Name)
	}
	return nil
}

func invalidCursor() error {
	return jsonrpc.Errorf(jsonrpc.InvalidParams, "the cursor is not one of this list; list again from the start")
}

type definitionsKey struct{ inSession bool }

// definitionsFor returns the entries of tools/list.
func definitionsFor(card *agentcard.Card, inSession bool) []jsontext.Value {
	return agentcard.Derive(card, definitionsKey{inSession}, func(card *agentcard.Card) []jsontext.Value {
		var definitions []jsontext.Value
		for _, tool := range mapping.Tools(card).List {
			definition := tool.Definition
			if inSession {
				definition = fitDefinition(definition)
			}
			definitions = append(definitions, definition)
		}
		return definitions
	})
}

// fitDefinition takes out what a host from before 2026-07-28 would trip on: an
// output that is no object, and a demand for tasks, which the bridge meets itself.
func fitDefinition(definition jsontext.Value) jsontext.Value {
	if schema := rawjson.Get(definition, "outputSchema"); schema != nil && rawjson.GetString(schema, "type") != "object" {
		definition = rawjson.Without(definition, "outputSchema")
	}
	if rawjson.GetString(definition, "execution", "taskSupport") == "required" {
		definition = rawjson.Without(definition, "execution")
	}
	return definition
}

// callTool serves tools/call.
func (q *hostRequest) callTool(ctx context.Context, w *rawjson.Writer) error {
	if err := q.needName(); err != nil {
		return err
	}
	run := &toolRun{hostRequest: q, patience: q.server.options().Wait, began: time.Now()}
	if isBridgeTool(q.name) {
		if done, err := run.callBridgeTool(ctx, w); done {
			return err
		}
	}
	q.call.Skill = q.name
	card, err := q.server.hub.Card(ctx, &q.call)
	if err != nil {
		q.refused(err)
		return run.fail(w, err)
	}
	if run.tool = mapping.Tools(card).Named(q.name); run.tool == nil {
		q.refused(task.Errorf(task.UnknownSkill, "the caller is shown no such tool"))
		return jsonrpc.Errorf(jsonrpc.InvalidParams, "unknown tool %q; tools/list shows the tools there are", q.name)
	}
	if mismatch := q.checkParamHeaders(card, run.tool); mismatch != nil {
		return mismatch
	}
	q.call.Skill = run.tool.SkillID
	if run.holdsTasks = q.session == nil && q.call.HoldsTasks(); run.holdsTasks {
		run.patience = min(run.patience, taskAfter)
	}
	if q.state != "" {
		return run.carryOn(ctx, w, run.resume(ctx))
	}
	message, err := run.tool.Message(q.arguments)
	if err != nil {
		return run.fail(w, err)
	}
	if q.responses != nil && run.tool.Mirror {
		// A server that keeps no state between rounds takes answers with a first call.
		message.Metadata = task.WithExt(message.Metadata, "inputResponses", q.responses)
	}
	return run.carryOn(ctx, w, run.send(ctx, message))
}

// refused reports a call that the hub will not hear of.
func (q *hostRequest) refused(reason error) {
	if report := q.server.options().OnRefusal; report != nil {
		report(&q.call, reason)
	}
}

// toolOf returns the tool that a stored task runs; nil if it is gone.
func (q *hostRequest) toolOf(ctx context.Context, stored *task.Task) *mapping.Tool {
	card, err := q.server.hub.Card(ctx, &q.call)
	if err != nil {
		return nil
	}
	return mapping.Tools(card).ForRecord(stored.Record)
}
