package mcpside

import (
	"context"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// The bridge's own resources: each agent's card, and each stored result.
const (
	cardURIPrefix   = "bridge://cards/"
	resultURIPrefix = "bridge://results/"
)

func resultURI(taskID string) string { return resultURIPrefix + taskID }

func (q *hostRequest) serveResources(ctx context.Context, w *rawjson.Writer, card *agentcard.Card) error {
	switch {
	case q.method == methodResourcesRead:
		return q.readResource(ctx, w, card)
	case q.method != methodResourcesList && q.method != methodResourceTemplates:
		return q.unknownMethod()
	case q.cursor != "":
		return invalidCursor()
	}
	q.markCacheable(w)
	if q.method == methodResourceTemplates {
		w.Key("resourceTemplates").Raw([]byte(`[{"uriTemplate":"` + resultURIPrefix + `{task_id}","name":"result",` +
			`"description":"The whole text of a stored task's result.","mimeType":"text/plain"}]`))
		return nil
	}
	w.Key("resources").BeginArray()
	for _, agent := range q.agentsOn(card) {
		w.BeginObject()
		w.Key("uri").Str(cardURIPrefix + agent)
		w.Key("name").Str(agent)
		w.Key("description").Str("The A2A Agent Card of " + agent + ": what it is and what it can do.")
		w.Key("mimeType").Str("application/json")
		w.EndObject()
	}
	w.EndArray()
	return nil
}

// agentsOn returns the upstreams whose skills the caller sees on a card.
func (q *hostRequest) agentsOn(card *agentcard.Card) []string {
	if q.call.Upstream != task.AllAgents {
		return []string{q.call.Upstream}
	}
	var agents []string
	for i := range card.Skills {
		agents = append(agents, card.Skills[i].Origin.Upstream)
	}
	slices.Sort(agents)
	return slices.Compact(agents)
}

func (q *hostRequest) readResource(ctx context.Context, w *rawjson.Writer, card *agentcard.Card) error {
	var text, mediaType string
	var err error
	if agent, isCard := strings.CutPrefix(q.name, cardURIPrefix); isCard && slices.Contains(q.agentsOn(card), agent) {
		mediaType = "application/json"
		text, err = q.cardText(ctx, agent)
	} else if id, isResult := strings.CutPrefix(q.name, resultURIPrefix); isResult && id != "" {
		mediaType = "text/plain"
		text, err = q.resultText(ctx, id)
	}
	if mediaType == "" || task.CodeOf(err) == task.TaskNotFound {
		return q.resourceNotFound()
	}
	if err != nil {
		return err
	}
	q.markCacheable(w)
	w.Key("contents").BeginArray()
	w.BeginObject()
	w.Key("uri").Str(q.name)
	w.Key("mimeType").Str(mediaType)
	w.Key("text").Str(text)
	w.EndObject()
	w.EndArray()
	return nil
}

func (q *hostRequest) cardText(ctx context.Context, agent string) (string, error) {
	call := q.call
	call.Upstream = agent
	card, err := q.server.hub.Card(ctx, &call)
	if err != nil {
		return "", err
	}
	return string(card.Write()), nil
}

func (q *hostRequest) resultText(ctx context.Context, taskID string) (string, error) {
	run := &toolRun{hostRequest: q}
	if err := run.load(ctx, taskID); err != nil {
		return "", err
	}
	return run.wholeText()
}

func (q *hostRequest) resourceNotFound() error {
	failure := jsonrpc.Errorf(jsonrpc.InvalidParams, "resource %q not found", q.name)
	if q.session != nil {
		failure.Code = mcp.RESOURCE_NOT_FOUND
	}
	failure.Data = rawjson.Set(nil, "uri", rawjson.Quote(q.name))
	return failure
}
