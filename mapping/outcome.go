package mapping

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"strings"
	"sync"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// TaskResult returns what a task has to show a host. For a finished task that
// is its answer or the reason that it has none. For any other it is the
// artifacts so far, to which the caller adds a handle or the question.
//
// Tool is nil if it is not known, and kept says that the task's id may be
// given out. A protocol failure is told as [Failure] tells it, so exactly one
// of the two results is nil.
func TaskResult(tool *Tool, t *task.Task, kept bool) (*Result, *jsonrpc.Error) {
	if failure := t.Status.Err(); failure != nil {
		if _, refusal := Failure(tool, failure); refusal != nil {
			return nil, refusal
		}
	}
	if tool == nil {
		tool = &Tool{}
	}
	state := t.Status.State
	r := &Result{state: state, contextID: t.ContextID, mirror: tool.Mirror}
	if kept {
		r.taskID = t.ID
	}
	if artifact := serverResultIn(t); artifact != nil {
		r.restore(artifact)
	} else {
		r.gather(t)
		r.showContext = !tool.Mirror && !tool.typed
		if state == task.Completed && tool.typed {
			r.findStructured(t, tool)
		}
	}
	r.IsError = state != task.Completed && (state.Terminal() || tool.HasOutputSchema)
	if state == task.Completed && tool.output != nil {
		r.keepPromise(tool)
	}
	return r, nil
}

func serverResultIn(t *task.Task) *task.Artifact {
	ended := t.Status.State == task.Completed || t.Status.State == task.Failed && t.Status.Err() == nil
	if ended && len(t.Artifacts) == 1 && t.Artifacts[0].ID == resultArtifactID {
		return &t.Artifacts[0]
	}
	return nil
}

// restore undoes [ResultTask].
func (r *Result) restore(artifact *task.Artifact) {
	r.rest = task.Ext(artifact.Metadata, "result")
	for i := range artifact.Parts {
		part := &artifact.Parts[i]
		if part.Data != nil && task.Ext(part.Metadata, "block") == nil {
			r.structured = part.Data
		} else if b, ok := serverBlock(part); ok {
			r.content = append(r.content, b)
		}
	}
	if !r.mirror && r.structured != nil && !r.hasText() {
		r.content, r.expendable = append(r.content, blockOf(&task.Part{Data: r.structured})), true
	}
}

// serverBlock returns the block that a part was made of, if there was one.
func serverBlock(part *task.Part) (b block, ok bool) {
	shell := task.Ext(part.Metadata, "block")
	if shell.Kind() == '{' {
		return restoredBlock(part, shell), true
	}
	return blockOf(part), string(shell) != noBlock
}

// gather collects any agent's answer, once, wherever the agent put it.
func (r *Result) gather(t *task.Task) {
	for i := range t.Artifacts {
		r.addArtifact(withoutThoughts(t.Artifacts[i].Parts))
	}
	state, last := t.Status.State, t.Status.Message
	if !state.Terminal() {
		return
	}
	if !saysSomething(last) && state == task.Completed && r.content == nil {
		last = lastAnswerIn(t.History)
	}
	// Each comparison may read the whole answer, so further parts are shown without one.
	const maxCompared = 32
	var added []block
	if saysSomething(last) {
		for i, part := range withoutThoughts(last.Parts) {
			b := answerBlock(part)
			if !b.isBlank() && (i >= maxCompared || !r.repeats(&b)) {
				added = append(added, b)
			}
		}
	}
	switch {
	case state == task.Completed:
		if r.content = append(r.content, added...); r.content == nil {
			r.AddText("The agent finished, and sent no answer.")
		}
	case state == task.Canceled:
		r.content = slices.Concat([]block{noteBlock("The task was cancelled.")}, added, r.content)
	case saysSomething(last):
		r.content = append(added, r.content...)
	default:
		r.content = append([]block{noteBlock("The task ended as %s, and the agent gave no reason.", state)}, r.content...)
	}
}

// addArtifact adds a block for each part, and one for each run of text chunks.
func (r *Result) addArtifact(parts []task.Part) {
	for len(parts) > 0 {
		run := 0
		for run < len(parts) && parts[run].Text != nil && (run == 0 || continues(&parts[run], &parts[0])) {
			run++
		}
		b := answerBlock(parts[0])
		if run > 1 {
			chunks := make([]task.Text, run)
			for i := range chunks {
				chunks[i] = parts[i].Text
			}
			b.payload = rawjson.Join(chunks...)
		}
		if !b.isBlank() {
			r.content = append(r.content, b)
		}
		parts = parts[max(run, 1):]
	}
}

// continues reports whether a text part is a further chunk of the first, and
// not another file or another message of a prompt.
func continues(part, first *task.Part) bool {
	return (part.Filename == "" || part.Filename == first.Filename) && rawjson.Get(part.Metadata, promptRoleKey) == nil
}

// withoutThoughts leaves out the reasoning that agents on Google's ADK send along
// with their answer. As one more chunk, it would run into the answer's first word.
func withoutThoughts(parts []task.Part) []task.Part {
	isThought := func(part task.Part) bool {
		return part.Metadata != nil && rawjson.GetBool(part.Metadata, "adk_thought")
	}
	if !slices.ContainsFunc(parts, isThought) {
		return parts
	}
	return slices.DeleteFunc(slices.Clone(parts), isThought)
}

func saysSomething(message *task.Message) bool {
	return message != nil && message.Role != task.RoleUser &&
		slices.ContainsFunc(message.Parts, func(part task.Part) bool { return part.Text == nil || !part.Text.Empty() })
}

// lastAnswerIn returns the agent's last message since the user's last, or nil.
func lastAnswerIn(history []*task.Message) *task.Message {
	for _, message := range slices.Backward(history) {
		if message.Role == task.RoleUser {
			break
		}
		if message.Role == task.RoleAgent && saysSomething(message) {
			return message
		}
	}
	return nil
}

// repeats reports whether b adds nothing to the content so far.
func (r *Result) repeats(b *block) bool {
	// A few words can turn up inside a longer text by chance.
	const distinctive = 32
	words := sync.OnceValue(func() string { return strings.TrimSpace(b.payload.String()) })
	for i := range r.content {
		shown := &r.content[i]
		switch {
		case bytes.Equal(shown.payload, b.payload) && bytes.Equal(shown.shell, b.shell):
			return true
		case !b.isText() || !shown.isText():
		case len(b.payload) > distinctive && bytes.Contains(shown.payload, b.payload[1:len(b.payload)-1]):
			return true
		case len(shown.payload) < 6*len(b.payload) && strings.TrimSpace(shown.payload.String()) == words():
			return true // The same but for spaces at the ends, or escapes, which take at most six times the room.
		}
	}
	return false
}

// findStructured takes a typed skill's data for structuredContent. Some hosts
// show nothing else, so unless it was promised it has to be the whole answer.
func (r *Result) findStructured(t *task.Task, tool *Tool) {
	var typed, last jsontext.Value
	look := func(parts []task.Part) {
		for i := range parts {
			if parts[i].Data == nil {
				continue
			}
			if last = parts[i].Data; tool.outputMode != "" && essence(parts[i].MediaType) == essence(tool.outputMode) {
				typed = last
			}
		}
	}
	if saysSomething(t.Status.Message) {
		look(t.Status.Message.Parts)
	}
	for i := range t.Artifacts {
		look(t.Artifacts[i].Parts)
	}
	if typed == nil {
		typed = last
	}
	if tool.HasOutputSchema || len(r.content) == 1 && typed.Kind() == '{' {
		r.structured, r.expendable = typed, true
	}
}

// keepPromise holds a success to the tool's output schema. A client throws
// away a result that breaks it, unless the result is marked as an error.
func (r *Result) keepPromise(tool *Tool) {
	r.expendable = false
	if r.structured != nil {
		if problems, _ := tool.output.Check(r.structured); problems == nil { // With no verdict, the host's own stands.
			return
		}
	}
	r.structured, r.IsError = nil, true
	r.AddText("The agent finished its work, so do not call again. This is marked as an error only because the answer does not have the form that the tool promises.")
}
