package bus

import (
	"context"

	"mcp-a2a-bridge/task"
)

// standInPrefix marks a context id that had to be given out before the agent
// named its own. Only such an id is looked up on its way back to the agent.
const standInPrefix = "bridge-"

// nameContext gives the task a context id if it has none yet.
func (l *taskLog) nameContext() {
	switch {
	case l.task.ContextID != "":
	case l.head.Kind == task.KindAgent && !l.head.State.Terminal():
		l.setContext(standInPrefix + task.NewID())
	default:
		l.setContext(task.NewID())
	}
}

func (l *taskLog) setContext(id string) {
	l.task.ContextID = id
	for _, said := range l.task.History {
		said.ContextID = id
	}
	if m := l.task.Status.Message; m != nil {
		m.ContextID = id
	}
}

// learnContext takes note of the upstream's id for the context.
func (l *taskLog) learnContext(id string) {
	switch {
	case id == "" || id == l.task.ContextID || id == l.agentContext || l.head.Kind != task.KindAgent:
	case l.task.ContextID == "":
		l.setContext(id)
	default:
		l.agentContext, l.restate = id, true
	}
}

// agentContextOf returns the agent's own id for a stand-in, from a stored task
// of that context; "" if none has it.
func (b *Bus) agentContextOf(call *task.Call, standIn string) string {
	ctx, cancel := context.WithTimeout(b.life, storePatience)
	defer cancel()
	if b.catchUpAll(ctx) != nil {
		return ""
	}
	start, _ := readPageToken("")
	places, _ := b.index.list(&task.ListRequest{Call: *call, ContextID: standIn}, start, 8)
	for _, at := range places {
		if l, err := b.store.load(ctx, at); err == nil && l.agentContext != "" {
			return l.agentContext
		}
	}
	return ""
}
