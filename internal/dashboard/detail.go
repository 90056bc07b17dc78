package dashboard

import (
	"cmp"
	"encoding/json/jsontext"
	"net/http"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// viewRevision is the revision of MCP in which a result is shown.
const viewRevision = "2026-07-28"

// A Detail is all that is known of a task.
type Detail struct {
	Summary
	ContextID string `json:"contextId,omitzero"`
	Timeline  []Step `json:"timeline"`
	// Result is the text of the answer, or of the artifacts so far.
	Result string `json:"result,omitzero"`
	// MCP is the task as a host is told of it, and A2A as a client is.
	MCP jsontext.Value `json:"mcp"`
	A2A jsontext.Value `json:"a2a"`
}

func (s *server) show(r *http.Request) (Detail, error) {
	ref := refOf(r)
	t, err := s.Hub.Get(r.Context(), ref)
	if err != nil {
		return Detail{}, err
	}
	steps, err := s.Hub.Timeline(r.Context(), ref)
	if err != nil {
		return Detail{}, err
	}
	var a2a rawjson.Writer
	t.Write(&a2a)
	detail := Detail{Summary: summarize(t), ContextID: t.ContextID, Timeline: timelineOf(t, steps), A2A: a2a.Bytes}
	detail.MCP, detail.Result = mcpView(s.toolFor(t.Record), t)
	return detail, nil
}

// toolFor returns the tool that a task runs, or nil if that is not listed.
func (s *server) toolFor(record task.Record) *mapping.Tool {
	for _, u := range s.Hub.Catalog().Upstreams {
		if u.Name == record.Upstream && u.Card != nil {
			return mapping.Tools(u.Card).ForRecord(record)
		}
	}
	return nil
}

// mcpView returns the result, the error or the question that a task is to a host.
func mcpView(tool *mapping.Tool, t *task.Task) (view jsontext.Value, text string) {
	result, failure := mapping.TaskResult(tool, t, true)
	var requests jsontext.Value
	if t.Status.State.Interrupted() && !t.Status.AwaitsOperator() {
		requests = mapping.QuestionOf(t.Status).Requests
	}
	var w rawjson.Writer
	w.BeginObject()
	switch {
	case failure != nil:
		failure.Write(w.Key("error"))
		text = failure.Message
	case requests != nil:
		w.Key("resultType").Str("input_required")
		w.Member("inputRequests", requests)
	default:
		result.WriteMembers(&w, viewRevision)
	}
	w.EndObject()
	if result != nil {
		text = cmp.Or(result.Text(), string(rawjson.Get(w.Bytes, "structuredContent")))
	}
	return w.Bytes, text
}
