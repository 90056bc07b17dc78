package task

import (
	"encoding/json/jsontext"
	"slices"
)

// An Event is one step of a turn. It holds at most one of Task, Message,
// Status and Artifact; one with none of them carries only a checkpoint.
type Event struct {
	Task     *Task    // the whole task so far
	Message  *Message // a whole answer that made no task
	Status   *StatusUpdate
	Artifact *ArtifactUpdate

	// Checkpoint, from an upstream, is all that any process needs to answer,
	// follow or cancel the task from here on. The bus stores the latest with
	// the task, and hands it back in [Request] and [Ref]. Nil changes nothing.
	Checkpoint jsontext.Value
	// MadeTask says that an MCP server answered with a task of its own.
	MadeTask bool
	// Kept, from the bus, says that the task is stored and its id may be given out.
	Kept bool
	// More, from the bus, says that the next event is already here, so a
	// writer need not flush.
	More bool
}

// A StatusUpdate is a change of state, or progress within one.
type StatusUpdate struct {
	TaskID, ContextID string
	Status            Status
	Metadata          jsontext.Value
}

// An ArtifactUpdate is a whole artifact, or with Append a further chunk.
type ArtifactUpdate struct {
	TaskID, ContextID string
	Artifact          Artifact
	Append, LastChunk bool
	Metadata          jsontext.Value
}

// State returns the state that e reports, or "". A bare message is complete.
func (e Event) State() State {
	switch {
	case e.Task != nil:
		return e.Task.Status.State
	case e.Status != nil:
		return e.Status.Status.State
	case e.Message != nil:
		return Completed
	}
	return ""
}

// Blank reports whether e holds no message, task or update.
func (e Event) Blank() bool {
	return e.Artifact == nil && e.Status == nil && e.Task == nil && e.Message == nil
}

// IDs returns the task and context that e names.
func (e Event) IDs() (taskID, contextID string) {
	switch {
	case e.Task != nil:
		return e.Task.ID, e.Task.ContextID
	case e.Status != nil:
		return e.Status.TaskID, e.Status.ContextID
	case e.Artifact != nil:
		return e.Artifact.TaskID, e.Artifact.ContextID
	case e.Message != nil:
		return e.Message.TaskID, e.Message.ContextID
	}
	return "", ""
}

// Apply folds an event into t, in time that does not grow with t. Ids and a
// record that t already has are kept. A bare message completes t.
func (t *Task) Apply(e Event) {
	taskID, contextID := e.IDs()
	if t.ID == "" {
		t.ID = taskID
	}
	if t.ContextID == "" {
		t.ContextID = contextID
	}
	switch {
	case e.Task != nil:
		t.merge(e.Task)
	case e.Status != nil:
		t.Status = e.Status.Status
	case e.Artifact != nil:
		t.addArtifact(&e.Artifact.Artifact, e.Artifact.Append)
	case e.Message != nil:
		t.Status = Status{State: Completed, Message: e.Message}
	}
}

// JoinChunk is Apply for a further chunk of plain text, which it adds to the
// last part rather than as a part of its own. It reports false, and does
// nothing, for any other update.
func (t *Task) JoinChunk(update *ArtifactUpdate) bool {
	chunk := &update.Artifact
	if !update.Append || len(chunk.Parts) != 1 || chunk.Metadata != nil {
		return false
	}
	at := t.findArtifact(chunk.ID)
	if at < 0 || len(t.Artifacts[at].Parts) == 0 {
		return false
	}
	held := &t.Artifacts[at]
	last, next := &held.Parts[len(held.Parts)-1], &chunk.Parts[0]
	if last.Text == nil || next.Text == nil || last.Metadata != nil || next.Metadata != nil ||
		next.Filename != last.Filename || next.MediaType != last.MediaType || held.Name == "" && chunk.Name != "" {
		return false
	}
	if last != t.growing {
		if len(held.Parts) > 1 || t.growing != nil {
			return false // Only one text grows, or artifacts that take turns would be copied each time.
		}
		own := *last // The part and its text may be shared.
		own.Text = slices.Clone(own.Text)
		held.Parts = []Part{own}
		t.growing = &held.Parts[0]
	}
	t.growing.Text = append(t.growing.Text[:len(t.growing.Text)-1], next.Text[1:]...)
	return true
}

// merge takes what a snapshot says and keeps what it leaves out: agents end
// streams with a task that lists neither the artifacts nor the history again.
func (t *Task) merge(snapshot *Task) {
	t.Status = snapshot.Status
	if len(snapshot.History) > 0 {
		t.History = slices.Clip(snapshot.History)
	}
	if snapshot.Metadata != nil {
		t.Metadata = snapshot.Metadata
	}
	if t.Record == (Record{}) {
		t.Record = snapshot.Record
	}
	if len(snapshot.Artifacts) > 0 {
		t.Artifacts, t.artifactAt = nil, nil
	}
	for i := range snapshot.Artifacts {
		// Some stores list each chunk as an entry of its own, under one id.
		artifact := &snapshot.Artifacts[i]
		t.addArtifact(artifact, artifact.ID != "")
	}
}

func (t *Task) addArtifact(artifact *Artifact, appending bool) {
	at := t.findArtifact(artifact.ID)
	if at >= 0 && appending {
		held := &t.Artifacts[at]
		held.Parts = append(held.Parts, artifact.Parts...)
		if held.Name == "" {
			held.Name = artifact.Name
		}
		if artifact.Metadata != nil {
			held.Metadata = artifact.Metadata
		}
		return
	}
	if at < 0 || artifact.ID == "" {
		at, t.Artifacts = len(t.Artifacts), append(t.Artifacts, Artifact{})
		if t.artifactAt != nil {
			t.artifactAt[artifact.ID] = at
		}
	}
	t.Artifacts[at] = *artifact
	t.Artifacts[at].Parts = slices.Clip(artifact.Parts)
}

func (t *Task) findArtifact(id string) int {
	const few = 8
	if len(t.Artifacts) <= few {
		for at := len(t.Artifacts) - 1; at >= 0; at-- {
			if t.Artifacts[at].ID == id {
				return at
			}
		}
		return -1
	}
	if t.artifactAt == nil {
		t.artifactAt = make(map[string]int, len(t.Artifacts))
		for at := range t.Artifacts {
			t.artifactAt[t.Artifacts[at].ID] = at
		}
	}
	if at, ok := t.artifactAt[id]; ok {
		return at
	}
	return -1
}
