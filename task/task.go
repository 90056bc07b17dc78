// Package task is the bridge's one vocabulary: A2A's messages, tasks and
// events, a coded error, and the [Agent] interface that every upstream, the
// bus and each policy implement.
//
// Payloads are opaque. Texts, data and metadata are raw JSON that points into
// the bytes they arrived in, so nothing here may be changed in place once it
// is shared: copy the struct and replace the field.
package task

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"slices"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
)

// State is where a task stands, spelt as people and A2A 0.3 do.
type State string

// The states.
const (
	Submitted     State = "submitted"
	Working       State = "working"
	InputRequired State = "input-required"
	AuthRequired  State = "auth-required"
	Completed     State = "completed"
	Failed        State = "failed"
	Canceled      State = "canceled"
	Rejected      State = "rejected"
)

// Terminal reports whether the task is over.
func (s State) Terminal() bool {
	return s == Completed || s == Failed || s == Canceled || s == Rejected
}

// Interrupted reports whether the task waits for its caller.
func (s State) Interrupted() bool { return s == InputRequired || s == AuthRequired }

// AtRest reports whether a turn has ended.
func (s State) AtRest() bool { return s.Terminal() || s.Interrupted() }

// Status is a state, with the agent's words on it.
type Status struct {
	State     State
	Message   *Message
	Timestamp time.Time
}

// Fingerprint tells a stored status from any other of its task.
func (s Status) Fingerprint() string {
	if s.Message != nil {
		message := *s.Message
		message.ContextID, s.Message = "", &message // Each caller sees it sealed in another way.
	}
	var w rawjson.Writer
	s.Write(&w)
	sum := sha256.Sum256(w.Bytes)
	return hex.EncodeToString(sum[:16])
}

// An Artifact is an output of a task.
type Artifact struct {
	ID, Name, Description string
	Parts                 []Part
	Metadata              jsontext.Value
	Extensions            []string
}

// A Task is one piece of work, over one or more turns.
type Task struct {
	ID, ContextID string
	Status        Status
	Artifacts     []Artifact
	History       []*Message
	Metadata      jsontext.Value

	// Record is what the bus knows of the task. It is not part of A2A's form.
	Record Record

	artifactAt map[string]int // built by Apply once there are many
	growing    *Part          // the one that JoinChunk owns
}

// A Record says whose a task is and what it runs.
type Record struct {
	Upstream string // empty while no tool has been chosen on a merged card
	Skill    string // the upstream's own id for it; empty if none is chosen
	Caller   string
	Created  time.Time
}

// Snapshot returns a copy that later changes to t leave alone.
func (t *Task) Snapshot() *Task {
	snapshot := *t
	snapshot.artifactAt, snapshot.growing = nil, nil
	snapshot.History = slices.Clip(t.History)
	snapshot.Artifacts = slices.Clone(t.Artifacts)
	for i := range snapshot.Artifacts {
		parts := slices.Clip(snapshot.Artifacts[i].Parts)
		if len(parts) > 0 && &parts[0] == t.growing {
			parts = slices.Clone(parts)
			parts[0].Text = slices.Clone(parts[0].Text)
		}
		snapshot.Artifacts[i].Parts = parts
	}
	return &snapshot
}

// Size estimates the bytes of t's answer: its artifacts and its last message.
func (t *Task) Size() int {
	size := 0
	for i := range t.Artifacts {
		size += sizeOf(t.Artifacts[i].Parts)
	}
	if t.Status.Message != nil {
		size += sizeOf(t.Status.Message.Parts)
	}
	return size
}
