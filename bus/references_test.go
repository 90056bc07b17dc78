package bus_test

import (
	"context"
	"strings"
	"testing"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/task"
)

func TestReferencesReachTheAgentUnderItsOwnIDs(t *testing.T) {
	onEachBus(t, bus.Options{}, func(t *testing.T, r rig) {
		r.work(t, task.KindAgent, newAgent(func(_ context.Context, request *task.Request, emit emit) error {
			done := status(task.Completed, "saw "+strings.Join(request.Message.ReferenceTaskIDs, " "))
			done.Status.TaskID = "their-" + request.Message.Text()
			emit(done)
			return nil
		}))
		finished := run(t, r.front, say("finished", task.Delivery{KeepFinished: true}))
		streamed := run(t, r.front, say("streamed", task.Delivery{Stream: true, KeepNow: true}))
		bobs := say("bob's", task.Delivery{KeepFinished: true})
		bobs.Caller.Name = "bob"

		next := say("next", task.Delivery{KeepFinished: true})
		next.Message.ReferenceTaskIDs = []string{finished.ID, run(t, r.front, bobs).ID, "their-bob's", streamed.ID}
		done := run(t, r.front, next)
		equal(t, "references upstream", done.Status.Message.Text(), "saw their-finished their-streamed")
		equal(t, "first reference in the history", done.History[0].ReferenceTaskIDs[0], finished.ID)

		next.Message.ReferenceTaskIDs = make([]string, 101)
		refused(t, r.front, next, task.InvalidParams)
	})
}
