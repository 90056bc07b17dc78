package a2aside

import (
	"context"
	"iter"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"mcp-a2a-bridge/task"
)

// A floodingHub streams until the Server stops it, and says when that is.
type floodingHub struct {
	task.Hub
	stopped chan struct{}
}

func (h floodingHub) Send(context.Context, *task.Request) iter.Seq2[task.Event, error] {
	chunk := task.Event{Artifact: &task.ArtifactUpdate{Artifact: task.Artifact{Parts: []task.Part{task.TextPart(strings.Repeat("x", 64<<10))}}}}
	return func(yield func(task.Event, error) bool) {
		for yield(chunk, nil) {
		}
		h.stopped <- struct{}{}
	}
}

func TestClientThatStopsReadingLosesItsStream(t *testing.T) {
	hub := floodingHub{stopped: make(chan struct{}, 1)}
	desk := serveHub(t, hub, ServerOptions{WriteTimeout: 200 * time.Millisecond})
	send := deskSend(`{"text":"flood"}`)

	response, err := http.Post(desk.url+"/message:stream", "application/json", strings.NewReader(send))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	<-hub.stopped

	desk.socket(t).say(deskCall("1", "SendStreamingMessage", send))
	<-hub.stopped

	if _, err := a2apb.NewA2AServiceClient(desk.grpcConn(t)).SendStreamingMessage(t.Context(), deskProtoSend("desk", task.TextPart("flood"))); err != nil {
		t.Fatal(err)
	}
	<-hub.stopped
}

func TestPanicFailsOnlyItsCall(t *testing.T) {
	desk := serveHub(t, instantHub{}, ServerOptions{Logger: slog.New(slog.DiscardHandler)}) // It has no Get.
	_, err := a2apb.NewA2AServiceClient(desk.grpcConn(t)).GetTask(t.Context(), &a2apb.GetTaskRequest{Tenant: "desk", Id: "t"})
	if status.Code(err) != codes.Internal {
		t.Errorf("gRPC gave %v", err)
	}
	socket := desk.socket(t)
	socket.say(deskCall("1", "GetTask", `{"id":"t"}`))
	socket.hear("-32603")
	socket.say(deskCall("1", "SendMessage", deskSend(`{"text":"hello"}`)))
	socket.hear("TASK_STATE_COMPLETED")
}
