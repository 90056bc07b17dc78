package dashboard

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"mcp-a2a-bridge/task"
)

// maxSteps bounds a timeline. Past it, the steps in the middle are left out.
const maxSteps = 200

// A Step is one thing that happened to a task.
type Step struct {
	At time.Time `json:"at"`
	// What is a state, or one of the kinds below.
	What string `json:"what"`
	Text string `json:"text,omitzero"`
	// Count is how many chunks of an artifact came in a row, or how many steps were skipped.
	Count int `json:"count,omitzero"`
}

// The kinds of step that are not states.
const (
	stepMessage  = "message" // from the caller, or an operator
	stepArtifact = "artifact"
	stepSkipped  = "skipped"
)

// timelineOf tells a task's story. Stored steps leave out what was said to it,
// which is in its history: first the call, then an answer to each question.
func timelineOf(t *task.Task, stored []task.Step) []Step {
	said := slices.DeleteFunc(slices.Clone(t.History), func(m *task.Message) bool { return m.Role != task.RoleUser })
	var steps []Step
	tell := func(at time.Time) {
		if len(said) > 0 {
			steps, said = append(steps, Step{At: at, What: stepMessage, Text: wordsOf(said[0])}), said[1:]
		}
	}
	tell(t.Record.Created)
	var state task.State
	for _, s := range stored {
		if state.Interrupted() && s.Event.State() == task.Working {
			tell(s.At)
		}
		state = cmp.Or(s.Event.State(), state)
		for _, step := range stepsOf(s.At, s.Event) {
			steps = appendStep(steps, step, s.Event)
		}
	}
	if len(steps) > maxSteps {
		const kept = maxSteps / 2
		steps = slices.Replace(steps, kept, len(steps)-kept, Step{At: steps[kept].At, What: stepSkipped, Count: len(steps) - maxSteps})
	}
	return steps
}

// appendStep folds the chunks of an artifact into one step, and drops a state
// that is told again with nothing new.
func appendStep(steps []Step, step Step, event task.Event) []Step {
	if len(steps) == 0 {
		return append(steps, step)
	}
	switch last := &steps[len(steps)-1]; {
	case last.What != step.What:
	case event.Artifact != nil && event.Artifact.Append:
		if last.Count = max(last.Count, 1) + 1; len(last.Text) < shortText {
			last.Text = excerpt(last.Text+step.Text, shortText)
		}
		return steps
	case step.What != stepArtifact && (step.Text == "" || step.Text == last.Text):
		return steps
	}
	return append(steps, step)
}

func stepsOf(at time.Time, event task.Event) (steps []Step) {
	addArtifact := func(artifact *task.Artifact) {
		steps = append(steps, Step{At: at, What: stepArtifact, Text: describe(artifact.Parts)})
	}
	var status task.Status
	switch {
	case event.Artifact != nil:
		addArtifact(&event.Artifact.Artifact)
		return steps
	case event.Task != nil:
		for i := range event.Task.Artifacts {
			addArtifact(&event.Task.Artifacts[i])
		}
		status = event.Task.Status
	case event.Status != nil:
		status = event.Status.Status
	case event.Message != nil:
		status = task.Status{State: task.Completed, Message: event.Message}
	default:
		return nil
	}
	return append(steps, Step{At: at, What: string(status.State), Text: cmp.Or(excerpt(status.Message.Text(), shortText), wordsOf(status.Message))})
}

func wordsOf(message *task.Message) string {
	if message == nil {
		return ""
	}
	if responses := task.Ext(message.Metadata, "inputResponses"); responses != nil {
		return excerpt(string(responses), shortText)
	}
	return describe(message.Parts)
}

// describe returns the beginning of some parts, as text. Texts in a row are
// joined, since they may be the chunks of one.
func describe(parts []task.Part) string {
	var text strings.Builder
	for i := 0; i < len(parts) && text.Len() <= shortText; i++ {
		part := &parts[i]
		if i > 0 && (part.Text == nil || parts[i-1].Text == nil) {
			text.WriteByte('\n')
		}
		switch {
		case part.Data != nil:
			text.Write(part.Data)
		case part.Text != nil:
			text.WriteString(part.Text.String())
		default:
			fmt.Fprintf(&text, "[%s]", cmp.Or(part.Filename, part.URL, part.MediaType, "file"))
		}
	}
	return excerpt(text.String(), shortText)
}

// steps yields where a task stands, and then each step until it is over.
func (s *server) steps(r *http.Request) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		for event, err := range s.Hub.Follow(r.Context(), refOf(r)) {
			if err != nil {
				yield(Step{}, err)
				return
			}
			for _, step := range stepsOf(time.Now(), event) {
				if !yield(step, nil) {
					return
				}
			}
		}
	}
}
