package task_test

import (
	"testing"

	"mcp-a2a-bridge/task"
)

func TestJoinedChunksLeaveEarlierViewsAlone(t *testing.T) {
	chunk := func(id string, part task.Part) *task.ArtifactUpdate {
		return &task.ArtifactUpdate{Append: true, Artifact: task.Artifact{ID: id, Parts: []task.Part{part}}}
	}
	var whole task.Task
	first := chunk("a", task.TextPart("one"))
	if whole.JoinChunk(first) {
		t.Fatal("joined a chunk to an artifact that is not there")
	}
	whole.Apply(task.Event{Artifact: first})
	joined := whole.JoinChunk(chunk("a", task.TextPart(` "two"`)))
	earlier := whole.Snapshot()
	if !joined || !whole.JoinChunk(chunk("a", task.TextPart("!"))) {
		t.Fatal("did not join plain text")
	}
	for want, got := range map[string]task.Text{
		"one": first.Artifact.Parts[0].Text, `one "two"`: earlier.Artifacts[0].Parts[0].Text, `one "two"!`: whole.Artifacts[0].Parts[0].Text,
	} {
		if got.String() != want {
			t.Errorf("got %s, want %q", got, want)
		}
	}
	for _, other := range []task.Part{{Data: []byte(`1`)}, {Text: task.Text(`"x"`), Filename: "b.txt"}} {
		if whole.JoinChunk(chunk("a", other)) {
			t.Errorf("joined %+v to plain text", other)
		}
	}
}
