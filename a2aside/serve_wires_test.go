package a2aside

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"mcp-a2a-bridge/agentcard"
)

// A wireUser is the official client on one wire, calling as a caller of its own.
type wireUser struct {
	*testing.T
	*a2aclient.Client
	ctx  context.Context
	desk *servedDesk
	wire servedWire
}

func TestServeEveryWire(t *testing.T) {
	scenarios := map[string]func(wireUser){
		"every kind of part":    wireUser.everyKindOfPart,
		"bare message":          wireUser.bareMessage,
		"stream":                wireUser.streamedChunks,
		"question and history":  wireUser.questionAndHistory,
		"subscribers":           wireUser.subscribers,
		"cancel":                wireUser.cancel,
		"list":                  wireUser.listInPages,
		"push configs":          wireUser.pushConfigs,
		"push with the message": wireUser.pushWithTheMessage,
		"errors":                wireUser.faults,
		"extended card":         wireUser.extendedCard,
	}
	desk := serveDesk(t, ServerOptions{Private: true, CheckWebhook: func(_ context.Context, url string) error {
		if strings.Contains(url, "forbidden") {
			return errors.New("a private address")
		}
		return nil
	}})
	for _, wire := range servedWires() {
		for name, scenario := range scenarios {
			t.Run(wire.name+"/"+name, func(t *testing.T) {
				ctx := a2aclient.AttachServiceParams(t.Context(), a2aclient.ServiceParams{"authorization": {"Bearer " + t.Name()}})
				scenario(wireUser{T: t, Client: desk.client(t, wire), ctx: ctx, desk: desk, wire: wire})
			})
		}
	}
}

func sdkSays(text string) *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))}
}

func (u wireUser) must(err error) {
	if u.Helper(); err != nil {
		u.Fatal(err)
	}
}

func (u wireUser) wantError(err, want error) {
	if u.Helper(); !errors.Is(err, want) {
		u.Errorf("got the error %v, want %v", err, want)
	}
}

func (u wireUser) send(request *a2a.SendMessageRequest, want ...a2a.TaskState) *a2a.Task {
	u.Helper()
	result, err := u.SendMessage(u.ctx, request)
	u.must(err)
	got, ok := result.(*a2a.Task)
	if !ok || !slices.Contains(want, got.Status.State) {
		u.Fatalf("got %+v, want a task in %v", result, want)
	}
	return got
}

func (u wireUser) startWaiting() *a2a.Task {
	u.Helper()
	request := sdkSays("wait")
	request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	return u.send(request, a2a.TaskStateSubmitted, a2a.TaskStateWorking)
}

// sdkStreamEnd reads a stream to its end: its text, its last state and its error.
func sdkStreamEnd(next func() (a2a.Event, error, bool)) (text string, state a2a.TaskState, _ error) {
	for {
		event, err, more := next()
		if !more || err != nil {
			return text, state, err
		}
		switch event := event.(type) {
		case *a2a.TaskArtifactUpdateEvent:
			text += event.Artifact.Parts[0].Text()
		case *a2a.TaskStatusUpdateEvent:
			state = event.Status.State
		}
	}
}

// open returns a stream whose first event, which has to be the task, has been read.
func (u wireUser) open(stream iter.Seq2[a2a.Event, error]) func() (a2a.Event, error, bool) {
	u.Helper()
	next, stop := iter.Pull2(stream)
	u.Cleanup(stop)
	first, err, _ := next()
	if _, ok := first.(*a2a.Task); !ok {
		u.Fatalf("the stream began with %+v, %v", first, err)
	}
	return next
}

func (u wireUser) streamError(stream iter.Seq2[a2a.Event, error]) error {
	next, stop := iter.Pull2(stream)
	defer stop()
	_, _, err := sdkStreamEnd(next)
	return err
}

func (u wireUser) everyKindOfPart() {
	file := a2a.NewRawPart([]byte{0, 1, 255})
	file.Filename, file.MediaType = "dot.png", "image/png"
	parts := a2a.ContentParts{
		a2a.NewTextPart("Zürich \"東京\"\n"), file, a2a.NewFileURLPart("https://files.test/a.pdf", "application/pdf"),
		a2a.NewDataPart(map[string]any{"n": 1.5, "list": []any{true, nil}}),
	}
	done := u.send(&a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, parts...)}, a2a.TaskStateCompleted)
	stored, err := u.GetTask(u.ctx, &a2a.GetTaskRequest{ID: done.ID})
	u.must(err)
	for _, got := range []*a2a.Task{done, stored} {
		if len(got.Artifacts) != 1 || !reflect.DeepEqual(got.Artifacts[0].Parts, parts) {
			u.Errorf("the parts came back as %+v", got.Artifacts)
		}
	}
}

func (u wireUser) bareMessage() {
	result, err := u.SendMessage(u.ctx, sdkSays("greet"))
	if message, ok := result.(*a2a.Message); !ok || message.Parts[0].Text() != "hello" {
		u.Errorf("got %+v, %v", result, err)
	}
}

func (u wireUser) streamedChunks() {
	text, state, err := sdkStreamEnd(u.open(u.SendStreamingMessage(u.ctx, sdkSays("count"))))
	if text != "123" || state != a2a.TaskStateCompleted || err != nil {
		u.Errorf("the stream gave %q and ended in %s, %v", text, state, err)
	}
}

func (u wireUser) questionAndHistory() {
	asked := u.send(sdkSays("ask"), a2a.TaskStateInputRequired)
	if schema := asked.Status.Message.Parts[1]; schema.Data() == nil || len(schema.Metadata) > 0 {
		u.Errorf("a client without the extension got %+v", schema)
	}
	aware := a2aclient.AttachServiceParams(u.ctx, a2aclient.ServiceParams{a2a.SvcParamExtensions: {agentcard.StructuredInputExtension}})
	tagged, err := u.GetTask(aware, &a2a.GetTaskRequest{ID: asked.ID})
	if u.must(err); tagged.Status.Message.Parts[1].Metadata[agentcard.StructuredInputExtension] == nil {
		u.Errorf("a client with the extension got %+v", tagged.Status.Message.Parts[1])
	}

	answer := &a2a.SendMessageRequest{Message: a2a.NewMessageForTask(a2a.MessageRoleUser, asked, a2a.NewTextPart("the first"))}
	done := u.send(answer, a2a.TaskStateCompleted)
	if done.ID != asked.ID || len(done.History) < 2 {
		u.Fatalf("the answer led to %+v", done)
	}
	for length := range 2 {
		got, err := u.GetTask(u.ctx, &a2a.GetTaskRequest{ID: done.ID, HistoryLength: &length})
		if u.must(err); len(got.History) != length || length == 1 && got.History[0].ID != done.History[len(done.History)-1].ID {
			u.Errorf("historyLength %d gave %+v", length, got.History)
		}
	}
}

func (u wireUser) subscribers() {
	request := &a2a.SubscribeToTaskRequest{ID: u.startWaiting().ID}
	first, second := u.open(u.SubscribeToTask(u.ctx, request)), u.open(u.SubscribeToTask(u.ctx, request))
	u.desk.release <- struct{}{}
	for _, next := range []func() (a2a.Event, error, bool){first, second} {
		if text, state, err := sdkStreamEnd(next); text != "wait" || state != a2a.TaskStateCompleted || err != nil {
			u.Errorf("a subscriber got %q, then %s, %v", text, state, err)
		}
	}
	u.wantError(u.streamError(u.SubscribeToTask(u.ctx, request)), a2a.ErrUnsupportedOperation)
}

func (u wireUser) cancel() {
	got, err := u.CancelTask(u.ctx, &a2a.CancelTaskRequest{ID: u.startWaiting().ID})
	if u.must(err); got.Status.State != a2a.TaskStateCanceled {
		u.Errorf("the task is %s", got.Status.State)
	}
	_, err = u.CancelTask(u.ctx, &a2a.CancelTaskRequest{ID: u.send(sdkSays("done"), a2a.TaskStateCompleted).ID})
	u.wantError(err, a2a.ErrTaskNotCancelable)
}

func (u wireUser) listInPages() {
	if u.wire.version == version03 {
		u.Skip("the official client has no list in this version")
	}
	var want []a2a.TaskID
	for range 3 {
		want = slices.Insert(want, 0, u.send(sdkSays("ask"), a2a.TaskStateInputRequired).ID)
	}
	var got []a2a.TaskID
	for request := (&a2a.ListTasksRequest{Status: a2a.TaskStateInputRequired, PageSize: 2}); ; {
		page, err := u.ListTasks(u.ctx, request)
		if u.must(err); page.TotalSize != 3 || len(page.Tasks) > 2 {
			u.Fatalf("got the page %+v", page)
		}
		for _, listed := range page.Tasks {
			got = append(got, listed.ID)
		}
		if request.PageToken = page.NextPageToken; page.NextPageToken == "" {
			break
		}
	}
	if !slices.Equal(got, want) {
		u.Errorf("listed %v, want %v", got, want)
	}

	answer := sdkSays("the first")
	answer.Message.TaskID = want[0]
	done := u.send(answer, a2a.TaskStateCompleted)
	for _, include := range []bool{false, true} {
		page, err := u.ListTasks(u.ctx, &a2a.ListTasksRequest{ContextID: done.ContextID, IncludeArtifacts: include, HistoryLength: new(1)})
		if u.must(err); len(page.Tasks) != 1 || (len(page.Tasks[0].Artifacts) > 0) != include || len(page.Tasks[0].History) != 1 {
			u.Errorf("includeArtifacts=%v gave %+v", include, page.Tasks)
		}
	}
}

func (u wireUser) pushConfigs() {
	id := u.send(sdkSays("ask"), a2a.TaskStateInputRequired).ID
	url, _ := startWebhook(u.T, http.StatusOK)
	made, err := u.CreateTaskPushConfig(u.ctx, &a2a.PushConfig{TaskID: id, URL: url, Token: "secret", Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "secret"}})
	u.must(err)
	got, err := u.GetTaskPushConfig(u.ctx, &a2a.GetTaskPushConfigRequest{TaskID: id, ID: made.ID})
	u.must(err)
	listed, err := u.ListTaskPushConfigs(u.ctx, &a2a.ListTaskPushConfigRequest{TaskID: id})
	if u.must(err); len(listed) != 1 {
		u.Fatalf("listed %+v", listed)
	}
	for _, config := range []*a2a.PushConfig{made, got, listed[0]} {
		if config.ID == "" || config.TaskID != id || config.URL != url || config.Token != "" || *config.Auth != (a2a.PushAuthInfo{Scheme: "Bearer"}) {
			u.Errorf("got %+v with %+v", config, config.Auth)
		}
	}
	for range 2 {
		u.must(u.DeleteTaskPushConfig(u.ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: id, ID: made.ID}))
	}
	_, err = u.GetTaskPushConfig(u.ctx, &a2a.GetTaskPushConfigRequest{TaskID: id, ID: made.ID})
	u.wantError(err, a2a.ErrTaskNotFound)
	_, err = u.CreateTaskPushConfig(u.ctx, &a2a.PushConfig{TaskID: id, URL: url + "/forbidden"})
	u.wantError(err, a2a.ErrInvalidParams)
}

func (u wireUser) pushWithTheMessage() {
	url, posted := startWebhook(u.T, http.StatusOK)
	request := sdkSays("done")
	request.Config = &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{URL: url, Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "pass"}}}
	id := u.send(request, a2a.TaskStateCompleted).ID
	completed := map[string]string{version10: `"TASK_STATE_COMPLETED"`, version03: `"completed"`}[u.wire.version]
	for push := range posted {
		if !strings.Contains(push.body, string(id)) || push.header.Get("Authorization") != "Bearer pass" {
			u.Fatalf("the webhook got %+v", push)
		}
		if strings.Contains(push.body, completed) {
			return
		}
	}
}

func (u wireUser) faults() {
	_, err := u.GetTask(u.ctx, &a2a.GetTaskRequest{ID: "none"})
	u.wantError(err, a2a.ErrTaskNotFound)
	u.wantError(u.streamError(u.SubscribeToTask(u.ctx, &a2a.SubscribeToTaskRequest{ID: "none"})), a2a.ErrTaskNotFound)

	done := u.send(sdkSays("done"), a2a.TaskStateCompleted)
	_, err = u.GetTask(u.Context(), &a2a.GetTaskRequest{ID: done.ID}) // as another caller
	u.wantError(err, a2a.ErrTaskNotFound)
	_, err = u.SendMessage(u.ctx, &a2a.SendMessageRequest{Message: a2a.NewMessageForTask(a2a.MessageRoleUser, done, a2a.NewTextPart("more"))})
	u.wantError(err, a2a.ErrUnsupportedOperation)

	empty := &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser)}
	_, err = u.SendMessage(u.ctx, empty)
	for _, err := range []error{err, u.streamError(u.SendStreamingMessage(u.ctx, empty))} {
		if u.wantError(err, a2a.ErrInvalidParams); err != nil && !strings.Contains(err.Error(), "message.parts") {
			u.Errorf("%q does not name the field", err)
		}
	}
}

func (u wireUser) extendedCard() {
	card, err := u.GetExtendedAgentCard(u.ctx, &a2a.GetExtendedAgentCardRequest{})
	if u.must(err); card.Name != "Desk" || len(card.Skills) != 1 || card.Skills[0].ID != "tickets" || !card.Capabilities.Streaming {
		u.Errorf("got %+v", card)
	}
}
