package scenario

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"mcp-a2a-bridge/agentcard"
)

// The scripts that only the agent plays.
const (
	Recall  = "recall"  // says the keys of the calls in its context so far, with spaces between
	Book    = "book"    // asks for {seats} by structured input until it is even, and says "booked SEATS"
	Approve = "approve" // asks a person for {approved}, and says "approved by ANSWERED_BY"
)

var agentScripts = map[string]func(*turn){
	Answer:   func(t *turn) { t.finish(a2a.NewTextPart("answer to " + t.key)) },
	Stream:   (*turn).stream,
	Ask:      func(t *turn) { t.interview("Your name?") },
	AskTwice: func(t *turn) { t.interview("Your name?", "Your town?") },
	Slow:     (*turn).slow,
	SlowAsk:  (*turn).slowAsk,
	Fail:     func(t *turn) { t.end(a2a.TaskStateFailed, a2a.NewTextPart("no luck for "+t.key)) },
	SignIn:   (*turn).signIn,
	Echo:     func(t *turn) { t.finish(t.Message.Parts...) },
	Media:    (*turn).media,
	Long:     func(t *turn) { t.finish(a2a.NewTextPart(LongText())) },
	Recall:   (*turn).recall,
	Book:     (*turn).book,
	Approve:  (*turn).approve,
}

// An executor plays the script that metadata.skillId names, or else Answer.
type executor struct {
	journal  Journal
	plays    sync.Map // *play by task id
	contexts sync.Map // what Recall last said, by context id
}

// A play is one task's progress through its script.
type play struct {
	script, key string
	answers     []*a2a.Message
	cancelled   atomic.Bool
}

// A turn lasts from one message to the next question, or the end.
type turn struct {
	*executor
	*play
	*a2asrv.ExecutorContext
	held func() bool
	emit func(a2a.Event)
}

func (e *executor) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		script, _ := call.Message.Metadata["skillId"].(string)
		if agentScripts[script] == nil {
			script = Answer
		}
		stored, resumed := e.plays.LoadOrStore(call.TaskID, &play{script: script, key: call.Message.Parts[0].Text()})
		t, wanted := &turn{executor: e, play: stored.(*play), ExecutorContext: call}, true
		t.held = func() bool { return e.journal.held(ctx, t.key) }
		t.emit = func(event a2a.Event) { wanted = wanted && yield(event, nil) }
		if resumed {
			t.answers = append(t.answers, call.Message)
		} else {
			e.journal.Note(Started, t.key)
			t.emit(a2a.NewSubmittedTask(call, call.Message))
		}
		agentScripts[t.script](t)
	}
}

func (e *executor) Cancel(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		// The SDK drops a cancel that crosses a question, so one ending may take two.
		if stored, found := e.plays.Load(call.TaskID); found && !stored.(*play).cancelled.Swap(true) {
			e.journal.Note(Cancelled, stored.(*play).key)
		}
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCanceled, nil), nil)
	}
}

type addresseeKey struct{}

// Before and After see the messages that never reach Execute.
func (e *executor) Before(ctx context.Context, _ *a2asrv.CallContext, r *a2asrv.Request) (context.Context, any, error) {
	if send, isSend := r.Payload.(*a2a.SendMessageRequest); isSend && send.Message != nil {
		ctx = context.WithValue(ctx, addresseeKey{}, send.Message.TaskID)
	}
	return ctx, nil, nil
}

func (e *executor) After(ctx context.Context, _ *a2asrv.CallContext, r *a2asrv.Response) error {
	if id, isSend := ctx.Value(addresseeKey{}).(a2a.TaskID); isSend && r.Err != nil {
		e.note(Refused, id)
	}
	return nil
}

func (e *executor) note(event string, id a2a.TaskID) {
	if stored, found := e.plays.Load(id); found {
		e.journal.Note(event, stored.(*play).key)
	}
}

func (t *turn) status(state a2a.TaskState, parts ...*a2a.Part) {
	var message *a2a.Message
	if len(parts) > 0 {
		message = a2a.NewMessageForTask(a2a.MessageRoleAgent, t.ExecutorContext, parts...)
	}
	t.emit(a2a.NewStatusUpdateEvent(t.ExecutorContext, state, message))
}

func (t *turn) end(state a2a.TaskState, parts ...*a2a.Part) {
	t.journal.Note(Finished, t.key)
	t.status(state, parts...)
}

func (t *turn) finish(parts ...*a2a.Part) {
	t.emit(a2a.NewArtifactEvent(t.ExecutorContext, parts...))
	t.end(a2a.TaskStateCompleted)
}

func (t *turn) stream() {
	first := a2a.NewArtifactEvent(t.ExecutorContext, a2a.NewTextPart("one"))
	chunks := []a2a.Event{first}
	for _, text := range []string{" two", " three"} {
		chunks = append(chunks, a2a.NewArtifactUpdateEvent(t.ExecutorContext, first.Artifact.ID, a2a.NewTextPart(text)))
	}
	for i, chunk := range chunks {
		t.status(a2a.TaskStateWorking, a2a.NewTextPart(fmt.Sprint("step ", i+1)))
		t.emit(chunk)
	}
	t.end(a2a.TaskStateCompleted)
}

func (t *turn) interview(questions ...string) {
	if len(t.answers) < len(questions) {
		t.status(a2a.TaskStateInputRequired, a2a.NewTextPart(questions[len(t.answers)]))
		return
	}
	var answers []string
	for _, answer := range t.answers {
		answers = append(answers, answer.Parts[0].Text())
	}
	t.finish(a2a.NewTextPart("hello " + strings.Join(answers, " of ")))
}

func (t *turn) slow() {
	t.status(a2a.TaskStateWorking, a2a.NewTextPart("working"))
	if t.held() {
		t.finish(a2a.NewTextPart("finally " + t.key))
	}
}

func (t *turn) slowAsk() {
	t.status(a2a.TaskStateWorking, a2a.NewTextPart("working"))
	if t.held() {
		t.interview("Your name?")
	}
}

// signIn gets its credentials out of band, as A2A has it, and takes no message meanwhile.
func (t *turn) signIn() {
	t.status(a2a.TaskStateAuthRequired, a2a.NewTextPart("Sign in at "+SignInURL+" first."))
	if t.held() {
		t.finish(a2a.NewTextPart("signed in"))
	}
}

func (t *turn) media() {
	image, ticket, plan := a2a.NewRawPart([]byte(PNG)), a2a.NewRawPart([]byte(PDF)), a2a.NewFileURLPart(FileURL, "text/csv")
	image.MediaType = "image/png"
	ticket.MediaType, ticket.Filename = "application/pdf", "ticket.pdf"
	plan.Filename = "plan.csv"
	t.finish(a2a.NewTextPart("a caption"), a2a.NewDataPart(map[string]any{"seats": 2}), image, ticket, plan)
}

func (t *turn) recall() {
	memory := t.key
	if earlier, found := t.contexts.Load(t.ContextID); found {
		memory = fmt.Sprint(earlier, " ", memory)
	}
	t.contexts.Store(t.ContextID, memory)
	t.finish(a2a.NewTextPart(memory))
}

func (t *turn) book() {
	question := []*a2a.Part{a2a.NewTextPart("How many seats?"), schemaPart("seats", "integer", map[string]any{"id": "booking"})}
	input, tag := t.structuredInput()
	switch seats, _ := input["seats"].(float64); {
	case tag["id"] != "booking":
	case int(seats)%2 == 0:
		t.finish(a2a.NewTextPart(fmt.Sprint("booked ", seats)))
		return
	default:
		problem := map[string]any{"keywordLocation": "/properties/seats", "instanceLocation": "/seats", "error": "seats come in pairs"}
		question = append(question, tagged(map[string]any{"valid": false, "errors": []any{problem}}, map[string]any{"type": "validation_error"}))
	}
	t.status(a2a.TaskStateInputRequired, question...)
}

func (t *turn) approve() {
	if len(t.answers) == 0 {
		t.status(a2a.TaskStateInputRequired, a2a.NewTextPart("May I pay?"), schemaPart("approved", "boolean", map[string]any{"answer_from": "person"}))
		return
	}
	_, tag := t.structuredInput()
	t.finish(a2a.NewTextPart(fmt.Sprint("approved by ", tag["answered_by"])))
}

// structuredInput returns the data and the tag of the message's tagged answer.
func (t *turn) structuredInput() (data, tag map[string]any) {
	for _, part := range t.Message.Parts {
		if tag, _ = part.Metadata[agentcard.StructuredInputExtension].(map[string]any); tag["type"] == "structured_input" {
			data, _ = part.Data().(map[string]any)
			return data, tag
		}
	}
	return nil, nil
}

func schemaPart(field, kind string, tag map[string]any) *a2a.Part {
	tag["type"] = "input_schema"
	return tagged(map[string]any{"type": "object", "properties": map[string]any{field: map[string]any{"type": kind}}, "required": []any{field}}, tag)
}

func tagged(data, tag map[string]any) *a2a.Part {
	part := a2a.NewDataPart(data)
	part.Metadata = map[string]any{agentcard.StructuredInputExtension: tag}
	return part
}
