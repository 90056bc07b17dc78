package mcpside

import (
	"context"
	"encoding/json/jsontext"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// maxQueryRounds is how often a server may ask a session's host for input
// before it answers one request.
const maxQueryRounds = 10

// query serves resources, prompts and completions: a mirror's from its server,
// and any other upstream's from the bridge.
func (q *hostRequest) query(ctx context.Context, w *rawjson.Writer) error {
	if err := q.needName(); err != nil {
		return err
	}
	card, err := q.server.hub.Card(ctx, &q.call)
	if err != nil {
		return err
	}
	if card.Server == nil {
		return q.serveResources(ctx, w, card)
	}
	params := rawjson.Without(q.params, "_meta", "requestState")
	if q.state != "" {
		state, err := q.openState()
		if err != nil {
			return err
		}
		params = rawjson.Set(params, "requestState", rawjson.Quote(state.Server))
	}
	for range maxQueryRounds {
		result, err := q.server.hub.Query(ctx, &task.Query{Call: q.call, Method: q.method, Params: params})
		if err != nil {
			return err
		}
		if rawjson.GetString(result, "resultType") != resultInputRequired {
			q.writeMirrored(w, result)
			return nil
		}
		requests, state := rawjson.Get(result, "inputRequests"), rawjson.Get(result, "requestState")
		if missing := mapping.MissingCapabilities(requests, q.host.Capabilities); missing != nil {
			return missingCapability(missing)
		}
		if q.session == nil {
			var sealed string
			if state.Kind() == '"' {
				sealed = q.sealState(roundTrip{Server: rawjson.Text(state).String()})
			}
			writeInputRequired(w, requests, sealed)
			return nil
		}
		responses, err := q.awaitResponses(ctx, requests)
		if err != nil {
			return err
		}
		params = rawjson.Set(rawjson.Set(params, "inputResponses", responses), "requestState", state)
	}
	return jsonrpc.Errorf(jsonrpc.InternalError, "server %q asked for input %d times without answering %s", q.call.Upstream, maxQueryRounds, q.method)
}

// awaitResponses plays a server's round trip for a host that knows none.
func (q *hostRequest) awaitResponses(ctx context.Context, requests jsontext.Value) (jsontext.Value, error) {
	ask, err := q.askHost(requests)
	if err != nil {
		return nil, err
	}
	defer ask.withdraw()
	select {
	case <-ask.done:
		return ask.responses, ask.refusal
	case <-q.session.open.Done():
		return nil, task.Errorf(task.Unavailable, "the session ended before the host had answered")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// writeMirrored writes a server's result, with the marks that the host's
// revision has and without those that it lacks.
func (q *hostRequest) writeMirrored(w *rawjson.Writer, result jsontext.Value) {
	if q.method == methodPromptsGet {
		result = mapping.FitPrompt(result, q.revision)
	}
	ttl, scope := jsontext.Value("0"), jsontext.Value(`"private"`)
	for member, value := range rawjson.Members(result) {
		switch member {
		case "resultType":
		case "ttlMs":
			ttl = value
		case "cacheScope":
			// What a caller had to sign in for is not for shared caches.
			if q.call.Caller.Name == "" {
				scope = value
			}
		default:
			w.Member(member, value)
		}
	}
	q.markComplete(w)
	if q.session == nil && q.method != methodPromptsGet && q.method != methodComplete {
		w.Member("ttlMs", ttl)
		w.Member("cacheScope", scope)
	}
}
