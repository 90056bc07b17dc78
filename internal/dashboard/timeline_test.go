package dashboard

import (
	"fmt"
	"strings"
	"testing"

	"mcp-a2a-bridge/task"
)

func TestALongTaskHasAShortTimeline(t *testing.T) {
	var stored []task.Step
	add := func(event task.Event) { stored = append(stored, task.Step{Event: event}) }
	for i := range 1000 {
		progress := task.NewMessage(task.RoleAgent, task.TextPart(fmt.Sprint("step ", i)))
		add(task.Event{Status: &task.StatusUpdate{Status: task.Status{State: task.Working, Message: progress}}})
	}
	for i := range 5000 {
		add(task.Event{Artifact: &task.ArtifactUpdate{Append: i > 0, Artifact: task.Artifact{Parts: []task.Part{task.TextPart("é ")}}}})
	}
	steps := timelineOf(new(task.Task), stored)
	if len(steps) != maxSteps+1 || steps[0].Text != "step 0" || steps[maxSteps-1].Text != "step 999" {
		t.Fatalf("%d steps, from %+v to %+v", len(steps), steps[0], steps[len(steps)-2])
	}
	if skipped := steps[maxSteps/2]; skipped.What != stepSkipped || skipped.Count != 1001-maxSteps {
		t.Errorf("in the middle is %+v", skipped)
	}
	if chunks := steps[maxSteps]; chunks.Count != 5000 || !strings.HasPrefix(chunks.Text, "é é ") || len(chunks.Text) > 2*shortText {
		t.Errorf("the chunks became %+v", chunks)
	}
}
