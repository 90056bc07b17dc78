package mcpside

import (
	"context"
	"encoding/json/jsontext"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// maxCapabilityBytes bounds what a session keeps of its initialize.
const maxCapabilityBytes = 16 << 10

const agentInstructions = "These tools hand work to remote agents. To continue a conversation, pass the context_id from an earlier result. " +
	"A slow call returns a task_id instead of its answer: call bridge_wait with it, and do not repeat the call."

func (q *hostRequest) discover(ctx context.Context, w *rawjson.Writer) error {
	self, err := q.describe(ctx)
	if err != nil {
		return err
	}
	q.markCacheable(w)
	w.Key("supportedVersions").Strings(revisions())
	w.Member("capabilities", self.Capabilities)
	w.OptStr("instructions", self.Instructions)
	w.Member("_meta", rawjson.Set(nil, metaServerInfo, self.Info))
	return nil
}

func (q *hostRequest) initialize(ctx context.Context, w *rawjson.Writer) error {
	r := rawjson.NewReader(q.params)
	var revision string
	var capabilities jsontext.Value
	for member := range r.Object() {
		switch member {
		case "protocolVersion":
			revision = r.Str()
		case "capabilities":
			capabilities = r.RawObject()
		}
	}
	if err := r.Err(); err != nil {
		return err
	}
	if len(capabilities) > maxCapabilityBytes {
		return jsonrpc.Errorf(jsonrpc.InvalidParams, `"capabilities" may be %d bytes at most`, maxCapabilityBytes)
	}
	if !isSessionRevision(revision) {
		revision = revision20251125
	}
	self, err := q.describe(ctx)
	if err != nil {
		return err
	}
	q.session.begin(revision, withTasks(capabilities.Clone(), false)) // A slice would keep the whole request.
	w.Key("protocolVersion").Str(revision)
	w.Member("capabilities", self.Capabilities)
	w.Member("serverInfo", self.Info)
	w.OptStr("instructions", self.Instructions)
	return nil
}

// describe returns what the endpoint says of itself; for a mirror, what its
// server does. An upstream that is down does not keep a host from connecting,
// for the host would then never hear of its return.
func (q *hostRequest) describe(ctx context.Context) (agentcard.Server, error) {
	self := agentcard.Server{
		Info:         rawjson.Set(jsontext.Value(`{"name":"bridge"}`), "version", rawjson.Quote(q.server.options().Version)),
		Capabilities: jsontext.Value(`{"resources":{"listChanged":true}}`),
		Instructions: agentInstructions,
	}
	if q.call.Upstream != task.AllAgents {
		card, err := q.server.hub.Card(ctx, &q.call)
		switch code := task.CodeOf(err); {
		case code == task.UnknownUpstream, code == task.Forbidden:
			return self, err
		case err == nil && card.Server != nil:
			self.Capabilities, self.Instructions = card.Server.Capabilities, card.Server.Instructions
			if rawjson.GetString(card.Server.Info, "name") != "" {
				self.Info = card.Server.Info
			}
		}
	}
	self.Capabilities = rawjson.Set(self.Capabilities, "tools", jsontext.Value(`{"listChanged":true}`))
	self.Capabilities = withTasks(self.Capabilities, q.session == nil)
	return self, nil
}

// withTasks returns a host's or a server's capabilities with MCP's tasks on or
// off. The bridge serves them as the extension of 2026-07-28, and no other way.
func withTasks(capabilities jsontext.Value, on bool) jsontext.Value {
	extensions := rawjson.Without(rawjson.Get(capabilities, "extensions"), task.TasksExtension)
	if on {
		extensions = rawjson.Set(extensions, task.TasksExtension, jsontext.Value("{}"))
	}
	return rawjson.Set(rawjson.Without(capabilities, "tasks"), "extensions", extensions)
}
