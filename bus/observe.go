package bus

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"slices"
	"time"

	"mcp-a2a-bridge/task"
)

// observe takes in one of the upstream's events.
func (r *run) observe(e task.Event) {
	l := &r.log
	if e.Checkpoint != nil && !bytes.Equal(e.Checkpoint, l.checkpoint) {
		l.checkpoint, l.restate = e.Checkpoint, true
	}
	justMade := e.MadeTask && !l.head.MadeTask
	if justMade {
		l.head.MadeTask, l.restate = true, true
	}
	taskID, contextID := e.IDs()
	if e.Artifact == nil {
		l.learnTask(taskID)
	}
	l.learnContext(contextID)
	first := !r.heard
	r.heard = r.heard || e.Message != nil || e.Artifact != nil || e.Status != nil || e.Task != nil

	switch {
	case e.Message != nil:
		r.settle(task.Status{State: task.Completed, Message: e.Message}, nil, first)
	case e.Task != nil:
		r.absorb(e.Task, justMade)
	case e.Status != nil:
		if !e.State().AtRest() {
			r.announce()
		}
		r.changeStatus(e.Status.Status, e.Status.Metadata)
	case e.Artifact != nil:
		r.announce()
		r.addArtifact(e.Artifact)
	}
	if r.question == nil && (r.heard || e.MadeTask) {
		r.announce()
	}
	if !r.over && l.restate && l.kept() && r.question == nil {
		r.commit()
	}
}

// absorb turns a snapshot into the updates that lead to it, so that an agent
// which is polled costs no more to store and to stream than one that streams.
// That the server has just made a task is news even if the status is not.
func (r *run) absorb(snapshot *task.Task, justMade bool) {
	l := &r.log
	l.mergeHistory(snapshot.History)
	if snapshot.Metadata != nil && !bytes.Equal(snapshot.Metadata, l.task.Metadata) {
		l.setMetadata(snapshot.Metadata)
	}
	artifacts := snapshot.Artifacts
	if len(artifacts) > 1 {
		var joined task.Task
		joined.Apply(task.Event{Task: snapshot})
		artifacts = joined.Artifacts
	}
	held := l.task.Artifacts
	for i := range artifacts {
		if update, changed := changeOf(held, i, &artifacts[i]); changed {
			update.LastChunk = snapshot.Status.State.AtRest()
			r.addArtifact(&update)
		}
	}
	if status := snapshot.Status; justMade || status.State != l.task.Status.State || !sameMessage(status.Message, l.task.Status.Message) {
		r.changeStatus(status, nil)
	}
}

// changeOf compares a snapshot's artifact, at index i, with those held.
func changeOf(held []task.Artifact, i int, artifact *task.Artifact) (update task.ArtifactUpdate, changed bool) {
	update.Artifact = *artifact
	if i >= len(held) || held[i].ID != artifact.ID {
		if i = slices.IndexFunc(held, func(a task.Artifact) bool { return a.ID == artifact.ID && a.ID != "" }); i < 0 {
			return update, true
		}
	}
	had := held[i].Parts
	if len(had) > len(artifact.Parts) || artifact.Metadata != nil && !bytes.Equal(artifact.Metadata, held[i].Metadata) ||
		!slices.EqualFunc(had, artifact.Parts[:len(had)], samePart) {
		return update, true
	}
	update.Append, update.Artifact.Parts = true, artifact.Parts[len(had):]
	return update, len(update.Artifact.Parts) > 0
}

func samePart(a, b task.Part) bool {
	return bytes.Equal(a.Text, b.Text) && bytes.Equal(a.Raw, b.Raw) && bytes.Equal(a.Data, b.Data) && a.URL == b.URL &&
		a.Filename == b.Filename && a.MediaType == b.MediaType && bytes.Equal(a.Metadata, b.Metadata)
}

func sameMessage(a, b *task.Message) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.ID == b.ID && a.Role == b.Role && slices.EqualFunc(a.Parts, b.Parts, samePart)
}

func (r *run) addArtifact(update *task.ArtifactUpdate) {
	if r.over {
		return
	}
	l := &r.log
	if !l.kept() {
		// Nobody streams a task that is not kept, so its chunks are only folded.
		l.task.Apply(task.Event{Artifact: update})
		return
	}
	own := *update
	own.TaskID, own.ContextID = l.task.ID, l.task.ContextID
	e := task.Event{Artifact: &own}
	l.apply(e)
	r.tell(e)
	r.commitSoon()
}

func (r *run) changeStatus(status task.Status, metadata jsontext.Value) {
	if r.over {
		return
	}
	l, was := &r.log, r.log.head.State
	if status.State = cmp.Or(status.State, was); status.State == task.Submitted {
		status.State = was
	}
	switch r.question = nil; {
	case status.State.Terminal():
		r.settle(status, metadata, false)
	case status.State.Interrupted():
		r.question = &task.StatusUpdate{Status: status, Metadata: metadata}
	default:
		e := l.setStatus(status, metadata)
		if status.State == was || !l.kept() || r.commit() {
			r.tell(e)
			r.commitSoon()
		}
	}
}

// commit syncs what has changed. If it cannot, the run is over, and the task is
// another worker's or will be taken up again.
func (r *run) commit() bool {
	ctx, began := r.worker.storing, time.Now()
	err := r.log.commit(ctx, r.bus.store)
	// An outage or a full disk, however long it lasts, is no reason to lose a result.
	for err != nil && !errors.Is(err, errFenced) && time.Since(began) < r.worker.upstream.Timeout && pause(ctx, r.bus.options.Timers.tick(), nil) {
		err = r.log.commit(ctx, r.bus.store)
	}
	if err == nil {
		return true
	}
	if !errors.Is(err, errFenced) && r.bus.life.Err() == nil {
		r.bus.logger.Error("could not store a task", "upstream", r.log.head.Upstream, "task", r.log.task.ID, "error", err)
	}
	r.leave()
	return false
}

// commitSoon has progress and chunks written in batches.
func (r *run) commitSoon() {
	const batch = 512 << 10
	switch unwritten := len(r.log.steps.Bytes); {
	case r.over || unwritten == 0:
	case unwritten > batch:
		r.commit()
	case r.writeTimer == nil:
		r.writeTimer = time.AfterFunc(r.bus.options.Timers.WriteBehind, func() {
			r.locked(func() {
				if r.writeTimer = nil; len(r.log.steps.Bytes) > 0 {
					r.commit()
				}
			})
		})
	}
}

// keep stores a running task if it is not yet stored, and reports whether it
// now is. If the store refuses, the call goes on, but its id is not given out.
func (r *run) keep() bool {
	l := &r.log
	if l.kept() || r.unkeepable {
		return l.kept()
	}
	if l.nameContext(); !r.heard {
		l.setStatus(task.Status{State: task.Working}, nil)
	}
	if err := l.commit(r.bus.life, r.bus.store); err != nil {
		r.bus.logger.Error("could not store a task; its caller has to wait for the end", "upstream", l.head.Upstream, "error", err)
		r.unkeepable = true
	}
	return l.kept()
}

// settle ends the turn with the task at rest. If bare, the upstream's whole
// answer was the status's message.
func (r *run) settle(status task.Status, metadata jsontext.Value, bare bool) {
	b, l := r.bus, &r.log
	wasKept := l.kept()
	last := l.setStatus(status, metadata)
	l.nameContext()
	if l.head.Deadline = 0; status.State.Interrupted() {
		wait := b.options.AnswerDeadline
		if len(r.callers) == 0 && r.knownTo == 0 && !r.claimed && !r.pushed {
			wait = b.options.Timers.Rejoin // Nobody knows of the question.
		}
		l.head.Deadline = time.Now().Add(wait).UnixNano()
	}

	synced, named := wasKept || r.pushed || status.State.Interrupted(), false
	for _, c := range r.callers {
		synced = synced || c.KeepOver > 0 && l.task.Size() > c.KeepOver || l.head.MadeTask && c.holdsTasks
		named = named || c.KeepFinished || c.wantsTaskNow()
	}
	bare = bare && !synced && !r.claimed
	stored := synced || r.claimed || named && !bare
	switch {
	case wasKept:
		if !r.commit() {
			return
		}
	case synced:
		if err := l.commit(b.life, b.store); err != nil && status.State.Interrupted() {
			r.end(func(c *caller) {
				c.reply.fail(task.Errorf(task.OutcomeUnknown, "%q asked a question, but %v", l.head.Upstream, err))
			})
			return
		}
		stored = l.kept()
	case stored:
		b.journal.addFinished(l)
	}

	r.end(func(c *caller) {
		e := l.whole()
		if bare {
			answer := *l.task.Status.Message
			answer.TaskID, e = "", task.Event{Message: &answer}
		} else if c.Stream && c.hasTask && !c.behind {
			e = task.Event{Status: last.Status, MadeTask: l.head.MadeTask}
		}
		e.Kept = stored
		c.send(e, true)
	})
}
