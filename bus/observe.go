package bus

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"slices"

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
	r.heard = r.heard || !e.Blank()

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
