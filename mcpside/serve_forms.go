package mcpside

import (
	"context"
	"time"
)

// A lateQuestion is one that a session's host still shows after the call that
// asked it has returned a handle.
type lateQuestion struct {
	id       string
	withdraw context.CancelFunc
	settled  chan struct{} // closed once its answer has been acted on
}

// askInSession asks with requests of our own, and reports whether the answer
// came in time. People often take longer than hosts wait, so a question stays
// open after that: its answer still reaches the task, and is not asked for twice.
func (run *toolRun) askInSession(ctx context.Context, question hostQuestion) (answered bool, err error) {
	session := run.session
	timeUp := time.NewTimer(run.timeLeft())
	defer timeUp.Stop()
	if late := session.lateQuestion(run.task.ID); late != nil && late.id == question.id {
		select {
		case <-late.settled:
			err := run.load(ctx, run.task.ID)
			run.dismissed = err == nil && run.waitsAt(question.id)
			return true, err
		case <-timeUp.C:
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	if run.byHandle { // A late answer may have settled the question since the task was read.
		if err := run.load(ctx, run.task.ID); err != nil || !run.waitsAt(question.id) {
			return true, err
		}
	}
	ask, err := run.askHost(question.Requests)
	if err != nil {
		run.dismissed = true // There is no stream to ask on, so the model is asked.
		return true, ctx.Err()
	}
	select {
	case <-ask.done:
		return true, run.takeAnswers(ctx, ask)
	case <-ctx.Done():
		ask.withdraw()
		return false, ctx.Err()
	case <-session.open.Done():
		ask.withdraw()
		return false, ctx.Err()
	case <-timeUp.C:
		run.leaveOpen(question, ask)
		return false, nil
	}
}

// takeAnswers acts on what a session's host answered.
func (run *toolRun) takeAnswers(ctx context.Context, ask *sessionAsk) error {
	if ask.refusal != nil {
		if err := run.cancel(ctx); err != nil {
			return err
		}
		return ask.refusal
	}
	asked := questionFor(run.task).id
	if err := run.load(ctx, run.task.ID); err != nil || !run.waitsAt(asked) {
		return err
	}
	return run.respond(ctx, ask.responses)
}

// leaveOpen has the answer to a question reach its task whenever it comes.
func (run *toolRun) leaveOpen(question hostQuestion, ask *sessionAsk) {
	session, id := run.session, run.task.ID
	ctx, withdraw := context.WithTimeout(session.open, roundTripLife)
	late := &lateQuestion{id: question.id, withdraw: withdraw, settled: make(chan struct{})}
	session.setLateQuestion(id, late)
	later := &toolRun{
		hostRequest: &hostRequest{server: run.server, stream: run.stream, session: session, call: run.call, name: run.name},
		tool:        run.tool, task: run.task, kept: true, byHandle: true,
	}
	settle := func() {
		session.dropLateQuestion(id, late)
		withdraw()
		close(late.settled)
	}
	spawned := run.server.spawn(func() {
		defer settle()
		select {
		case <-ask.done:
			if err := later.takeAnswers(ctx, ask); err != nil && ctx.Err() == nil {
				run.server.options().Logger.Warn("a host's answer did not reach its task", "task", id, "error", err)
			}
		case <-ctx.Done():
			ask.withdraw()
		}
	})
	if !spawned {
		settle()
	}
}

func (session *hostSession) lateQuestion(taskID string) *lateQuestion {
	session.mu.Lock()
	defer session.mu.Unlock()
	return session.late[taskID]
}

func (session *hostSession) setLateQuestion(taskID string, late *lateQuestion) {
	session.mu.Lock()
	defer session.mu.Unlock()
	if earlier := session.late[taskID]; earlier != nil {
		earlier.withdraw()
	}
	session.late[taskID] = late
}

func (session *hostSession) dropLateQuestion(taskID string, late *lateQuestion) {
	session.mu.Lock()
	defer session.mu.Unlock()
	if session.late[taskID] == late {
		delete(session.late, taskID)
	}
}
