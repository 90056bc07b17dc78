package bus

import (
	"context"
	"encoding/json/jsontext"
	"slices"
	"time"
	"uuid"

	"github.com/cespare/xxhash/v2"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A taskLog is a task as its records add up, with the changes that are not yet
// written. Until its first commit the task is only in memory.
type taskLog struct {
	head head
	task task.Task

	call         task.Call // of the latest turn, for whoever has to follow or cancel it
	checkpoint   jsontext.Value
	agentContext string // the upstream's id for the context, where the task bears another
	agentTask    string // an agent's id for the task, for messages that refer to it

	steps      rawjson.Writer // not yet written
	restate    bool           // call, checkpoint or one of the agent's ids has changed
	rewrite    bool           // the task has changed in a way that no step says
	sinceWhole int            // records since one had the whole task
}

func (l *taskLog) begin(call *task.Call, kind task.Kind, contextID string) {
	id, now := uuid.New(), time.Now()
	l.task = task.Task{ID: id.String(), ContextID: contextID, Record: task.Record{Caller: call.Caller.Name, Created: now}}
	l.task.Status = task.Status{State: task.Working, Timestamp: now}
	l.head.summary = summary{ID: id, Kind: kind, Caller: call.Caller.Name, State: task.Working, Changed: now.UnixNano()}
	l.assign(call)
}

// assign records what the task runs.
func (l *taskLog) assign(call *task.Call) {
	l.call, l.rewrite = *call, true
	l.task.Record.Skill = call.Skill
	if kindOfMerged(call.Upstream) == "" {
		l.head.Upstream, l.task.Record.Upstream = call.Upstream, call.Upstream
	}
}

func (l *taskLog) kept() bool { return l.head.seq != 0 }

// whole returns the task as an event. It shares l's memory.
func (l *taskLog) whole() task.Event {
	return task.Event{Task: &l.task, Kept: true, MadeTask: l.head.MadeTask}
}

// setStatus stamps a status and applies it, and returns the update for callers.
func (l *taskLog) setStatus(status task.Status, metadata jsontext.Value) task.Event {
	status.Timestamp, status.Message = time.Now(), inTask(status.Message, &l.task)
	l.head.State, l.head.Changed = status.State, max(status.Timestamp.UnixNano(), l.head.Changed+1)
	e := l.applyStatus(status, metadata)
	if status.State.Interrupted() && status.Message != nil && !l.heard(status.Message) {
		l.say(status.Message)
	}
	return e
}

func (l *taskLog) applyStatus(status task.Status, metadata jsontext.Value) task.Event {
	e := task.Event{Status: &task.StatusUpdate{TaskID: l.task.ID, ContextID: l.task.ContextID, Status: status, Metadata: metadata}}
	l.apply(e)
	return e
}

func (l *taskLog) apply(e task.Event) {
	l.task.Apply(e)
	l.step("event", e.Write)
}

// say adds a message to the history, and returns the copy that is there.
func (l *taskLog) say(m *task.Message) *task.Message {
	m = inTask(m, &l.task)
	l.task.History = append(l.task.History, m)
	l.step("said", m.Write)
	return m
}

// mergeHistory adds the agent's messages that are new. The caller's are there already.
func (l *taskLog) mergeHistory(history []*task.Message) {
	var known map[string]bool
	for _, m := range history {
		if m.Role == task.RoleUser {
			continue
		}
		if known == nil {
			known = make(map[string]bool, len(l.task.History))
			for _, said := range l.task.History {
				known[said.ID] = true
			}
		}
		if !known[m.ID] || m.ID == "" && !l.heard(m) {
			l.say(m)
		}
	}
}

// heard reports whether the history has a message.
func (l *taskLog) heard(m *task.Message) bool {
	return slices.ContainsFunc(l.task.History, func(said *task.Message) bool { return sameMessage(said, m) })
}

func (l *taskLog) setMetadata(metadata jsontext.Value) {
	l.task.Metadata = metadata
	l.step("metadata", func(w *rawjson.Writer) { w.Raw(metadata) })
}

func (l *taskLog) step(name string, write func(*rawjson.Writer)) {
	if w := &l.steps; l.kept() {
		w.BeginObject()
		w.Key("at").Int(time.Now().UnixMilli())
		write(w.Key(name))
		w.EndObject()
	}
}

// commit writes what has changed as one synced record.
func (l *taskLog) commit(ctx context.Context, s *store) error {
	// Reading a record costs about as much as reading this many bytes. The whole
	// task is written again once that is cheaper to read than the records are.
	const bytesPerRecord, fewRecords = 16 << 10, 32
	h := l.head
	h.Whole = !l.kept() || l.rewrite || l.sinceWhole >= fewRecords && l.sinceWhole*bytesPerRecord > l.weight()
	h.Context, h.Resumable = xxhash.Sum64String(l.task.ContextID), l.checkpoint != nil
	w := rawjson.Borrow()
	defer w.Release()
	l.writeBody(w, h.Whole)
	written, err := s.append(ctx, h, w.Bytes)
	if err != nil {
		return err
	}
	if l.sinceWhole++; h.Whole {
		l.sinceWhole = 0
	}
	l.head, l.steps.Bytes, l.restate, l.rewrite = *written, nil, false, false
	return nil
}

// weight estimates the bytes of the whole task.
func (l *taskLog) weight() int {
	const perPart = 16
	weight := l.task.Size()
	for i := range l.task.Artifacts {
		weight += perPart * len(l.task.Artifacts[i].Parts)
	}
	for _, said := range l.task.History {
		weight += (&task.Task{Status: task.Status{Message: said}}).Size()
	}
	return weight
}

func (l *taskLog) writeBody(w *rawjson.Writer, whole bool) {
	w.Bytes = append(w.Bytes, '{')
	if len(l.steps.Bytes) > 0 {
		w.Key("steps").BeginArray()
		w.Bytes = append(w.Bytes, l.steps.Bytes...)
		w.EndArray()
	}
	if whole {
		l.task.Write(w.Key("task"))
		writeRecord(w, &l.task.Record)
	}
	if whole || l.restate {
		w.OptStr("agentContext", l.agentContext)
		w.OptStr("agentTask", l.agentTask)
		if !l.head.State.Terminal() {
			w.Member("checkpoint", l.checkpoint)
			w.Key("call").BeginObject()
			writeCall(w, storable(l.call))
			w.EndObject()
		}
	}
	w.EndObject()
}

// storable leaves out what a caller may have put secrets in.
func storable(call task.Call) *task.Call {
	call.Trace.Baggage, call.Trace.State = "", ""
	if call.Host != nil {
		call.Host = &task.Host{Capabilities: call.Host.Capabilities, LogLevel: call.Host.LogLevel}
	}
	return &call
}

// replay applies a stored record, and returns the updates in it.
func (l *taskLog) replay(stored record) (updates []task.Step) {
	l.head = *stored.head
	l.sinceWhole++
	r := rawjson.NewReader(stored.body)
	for name := range r.Object() {
		switch name {
		case "steps":
			for range r.Array() {
				if step := l.replayStep(r); step.Event.Status != nil || step.Event.Artifact != nil {
					updates = append(updates, step)
				}
			}
		case "task":
			l.task, l.sinceWhole = *task.ReadTask(r), 0
		case "agentContext":
			l.agentContext = r.Str()
		case "agentTask":
			l.agentTask = r.Str()
		case "checkpoint":
			l.checkpoint = r.Raw()
		case "call":
			l.call = task.Call{}
			for name := range r.Object() {
				readCallMember(&l.call, name, r)
			}
		default:
			readRecordMember(&l.task.Record, name, r)
		}
	}
	return updates
}

func (l *taskLog) replayStep(r *rawjson.Reader) (step task.Step) {
	for name := range r.Object() {
		switch name {
		case "at":
			step.At = time.UnixMilli(r.Int())
		case "event":
			step.Event = task.ReadEvent(r)
			l.task.Apply(step.Event)
			step.Event.Kept, step.Event.MadeTask = true, l.head.MadeTask
		case "said":
			l.task.History = append(l.task.History, task.ReadMessage(r))
		case "metadata":
			l.task.Metadata = r.Raw()
		}
	}
	return step
}

// load reads the task that the index has at a place.
func (s *store) load(ctx context.Context, at place) (*taskLog, error) {
	// Any number of callers may ask for a large task at once, so they take turns.
	if size := max(at.bytes, int64(at.end-at.start)); size > largeResult {
		size = min(size, loadingBytes)
		if err := s.loading.Acquire(ctx, size); err != nil {
			return nil, err
		}
		defer s.loading.Release(size)
	}
	l := new(taskLog)
	if at.journalled != nil {
		batch, err := s.readPieces(ctx, s.recent, at.journalled.pieces)
		if err != nil {
			return nil, err
		}
		return at.journalledIn(batch), nil
	}
	records, err := s.readBack(ctx, at.seq, func(h *head) bool { return h.Whole })
	for _, r := range records {
		l.replay(r)
	}
	return l, err
}
