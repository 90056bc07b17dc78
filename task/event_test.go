package task_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mcp-a2a-bridge/task"
)

func chunk(id, text string, appending bool) task.Event {
	return task.Event{Artifact: &task.ArtifactUpdate{Artifact: task.Artifact{ID: id, Parts: []task.Part{task.TextPart(text)}}, Append: appending}}
}

func artifactsOf(t *task.Task) string {
	var all []string
	for _, artifact := range t.Artifacts {
		text := artifact.ID + "="
		for _, part := range artifact.Parts {
			text += part.Text.String()
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

func TestApplyFoldsArtifacts(t *testing.T) {
	whole := func(chunks ...task.Event) task.Event {
		snapshot := new(task.Task)
		for _, e := range chunks {
			snapshot.Artifacts = append(snapshot.Artifacts, e.Artifact.Artifact)
		}
		return task.Event{Task: snapshot}
	}
	for want, events := range map[string][]task.Event{
		"a=unknown":   {chunk("a", "un", true), chunk("a", "known", true)},
		"a=whole b=2": {chunk("a", "de", false), chunk("b", "2", false), chunk("a", "lta", true), chunk("a", "whole", false)},
		"=one =two":   {chunk("", "one", false), chunk("", "tw", false), chunk("", "o", true)},
		"a=kept":      {chunk("a", "kept", false), whole()},
		"b=stored":    {chunk("a", "gone", false), whole(chunk("b", "sto", false), chunk("b", "red", false))},
	} {
		var folded task.Task
		for _, e := range events {
			folded.Apply(e)
		}
		if got := artifactsOf(&folded); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// With many artifacts Apply goes by an index, and snapshots share its parts.
func TestApplyAgreesWithAPlainListAndLeavesSnapshotsAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var folded task.Task
		var list []string
		place, taken := map[string]int{}, map[*task.Task]string{}
		for i, n := range rapid.SliceOfN(rapid.IntRange(0, 15), 20, 80).Draw(t, "artifacts") {
			id, text, appending := fmt.Sprint(n), fmt.Sprint(i, ";"), rapid.Bool().Draw(t, "append")
			folded.Apply(chunk(id, text, appending))
			switch at, known := place[id]; {
			case !known:
				place[id], list = len(list), append(list, id+"="+text)
			case appending:
				list[at] += text
			default:
				list[at] = id + "=" + text
			}
			taken[folded.Snapshot()] = strings.Join(list, " ")
		}
		for snapshot, want := range taken {
			if got := artifactsOf(snapshot); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func TestABareMessageCompletesATaskThatKeepsItsOwnIDs(t *testing.T) {
	folded := task.Task{ID: "ours"}
	message := task.NewMessage(task.RoleAgent, task.TextPart("one"), task.Part{Data: []byte("{}")}, task.TextPart("two"))
	message.TaskID, message.ContextID = "theirs", "talk"
	folded.Apply(task.Event{Message: message})
	if folded.ID != "ours" || folded.ContextID != "talk" || folded.Status.State != task.Completed || folded.Status.Message.Text() != "one\ntwo" {
		t.Errorf("got %+v", folded)
	}
}
