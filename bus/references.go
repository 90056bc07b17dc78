package bus

import (
	"context"
	"fmt"

	"mcp-a2a-bridge/task"
)

// maxReferences limits a message's referenceTaskIds, each of which is a read of the store.
const maxReferences = 100

// learnTask takes note of an agent's id for the task.
func (l *taskLog) learnTask(id string) {
	if id != "" && id != l.agentTask && l.head.Kind == task.KindAgent {
		l.agentTask, l.restate = id, true
	}
}

// agentReferences returns the agent's own ids for the tasks that a message refers
// to. One that is not the caller's task at this agent is left out: every caller
// is the same client to the agent, so it might name another's.
func (w *Worker) agentReferences(q *request) (ids []string, err error) {
	references := q.Message.ReferenceTaskIDs
	if len(references) == 0 || w.upstream.Kind != task.KindAgent {
		return nil, nil
	}
	if len(references) > maxReferences {
		message := fmt.Sprintf("referenceTaskIds names %d tasks, and the limit is %d", len(references), maxReferences)
		return nil, &task.Error{Code: task.InvalidParams, Field: "message.referenceTaskIds", Message: message}
	}
	ctx, cancel := context.WithTimeout(w.bus.life, storePatience)
	defer cancel()
	for _, id := range references {
		switch l, err := w.bus.load(ctx, &task.Call{Upstream: w.upstream.Name, Caller: q.Caller}, id); {
		case task.CodeOf(err) == task.TaskNotFound:
		case err != nil:
			return nil, err
		case l.agentTask != "":
			ids = append(ids, l.agentTask)
		}
	}
	return ids, nil
}
