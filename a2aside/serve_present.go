package a2aside

import (
	"slices"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// present returns an event as this client asked to see it. Events are shared
// between subscribers, so whatever differs is a copy.
func (in *inbound) present(e task.Event) task.Event {
	switch {
	case e.Task != nil:
		e.Task = in.presentTask(e.Task)
	case e.Status != nil:
		if message := in.presentMessage(e.Status.Status.Message); message != e.Status.Status.Message {
			update := *e.Status
			update.Status.Message = message
			e.Status = &update
		}
	}
	if slices.Contains(in.Extensions, agentcard.MCPExtension) {
		return withMadeTask(e)
	}
	return e
}

func (in *inbound) presentTask(t *task.Task) *task.Task {
	shown := *t
	if older := int64(len(t.History)) - in.historyLength.n; in.historyLength.set && older > 0 {
		shown.History = t.History[older:]
	}
	if in.op == opList && !in.includeArtifacts {
		shown.Artifacts = nil
	}
	shown.History = convertAll(shown.History, in.presentMessage)
	shown.Status.Message = in.presentMessage(t.Status.Message)
	return &shown
}

// presentMessage takes the structured-input extension's tags off a question,
// unless the client activated that extension. The schema stays, as plain data.
func (in *inbound) presentMessage(m *task.Message) *task.Message {
	const uri = agentcard.StructuredInputExtension
	tagged := func(p task.Part) bool { return p.Metadata != nil && rawjson.Get(p.Metadata, uri) != nil }
	if m == nil || m.Role == task.RoleUser || !slices.ContainsFunc(m.Parts, tagged) || slices.Contains(in.Extensions, uri) {
		return m
	}
	plain := *m
	plain.Extensions = slices.DeleteFunc(slices.Clone(m.Extensions), func(other string) bool { return other == uri })
	plain.Parts = convertAll(m.Parts, func(p task.Part) task.Part {
		p.Metadata = rawjson.Without(p.Metadata, uri)
		return p
	})
	return &plain
}

// writeEvent writes an event in the client's version.
func (in *inbound) writeEvent(w *rawjson.Writer, e task.Event) {
	if in.version == version03 {
		writeEventV03(w, e)
		return
	}
	e.Write(w)
}

func (in *inbound) writeTask(w *rawjson.Writer, t *task.Task) {
	if in.version == version03 {
		writeTaskV03(w, t)
		return
	}
	t.Write(w)
}

// writeOutcome writes the result of an operation in the client's version.
func (in *inbound) writeOutcome(w *rawjson.Writer, out *outcome) {
	switch in.op {
	case opSend:
		in.writeEvent(w, out.event)
	case opGet, opCancel:
		in.writeTask(w, out.event.Task)
	case opList:
		in.writePage(w, out.page)
	case opSetPush, opGetPush:
		in.writePush(w, out.pushes[0])
	case opListPushes:
		in.writePushes(w, out.pushes, out.next)
	case opDeletePush:
		if in.version == version03 {
			w.Raw(nil)
			return
		}
		w.BeginObject()
		w.EndObject()
	case opExtendedCard:
		w.Raw(out.card)
	}
}

func (in *inbound) writePage(w *rawjson.Writer, page *task.Page) {
	w.BeginObject()
	w.Key("tasks").BeginArray()
	for _, t := range page.Tasks {
		in.writeTask(w, t)
	}
	w.EndArray()
	w.Key("nextPageToken").Str(page.NextPageToken)
	w.Key("pageSize").Int(in.pageSize.n)
	w.Key("totalSize").Int(int64(page.Total))
	w.EndObject()
}

func (in *inbound) writePushes(w *rawjson.Writer, configs []*task.PushConfig, next string) {
	wrapped := in.version == version10
	if wrapped {
		w.BeginObject()
		w.Key("configs")
	}
	w.BeginArray()
	for _, config := range configs {
		in.writePush(w, config)
	}
	w.EndArray()
	if wrapped {
		w.Key("nextPageToken").Str(next)
		w.EndObject()
	}
}

// writePush leaves out the token and the credentials: the client has them, and
// nobody else who may read the task should.
func (in *inbound) writePush(w *rawjson.Writer, config *task.PushConfig) {
	if in.version == version03 {
		writePushConfigV03(w, &task.PushConfig{ID: config.ID, TaskID: config.TaskID, URL: config.URL, Scheme: config.Scheme})
		return
	}
	w.BeginObject()
	w.Key("id").Str(config.ID)
	w.Key("taskId").Str(config.TaskID)
	w.Key("url").Str(config.URL)
	if config.Scheme != "" {
		w.Key("authentication").BeginObject()
		w.Key("scheme").Str(config.Scheme)
		w.EndObject()
	}
	w.EndObject()
}
