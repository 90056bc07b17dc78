package task_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/task"
)

func TestErrorsGetACode(t *testing.T) {
	for err, want := range map[error]task.Code{
		task.Errorf(task.Forbidden, "no"): task.Forbidden,
		jsonrpc.TooLarge(10):              task.TooLarge,
		context.DeadlineExceeded:          task.Timeout,
		context.Canceled:                  task.Abandoned,
		task.ErrCallerCanceled:            task.Abandoned,
		errors.New("oops"):                task.Internal,
	} {
		if got := task.CodeOf(fmt.Errorf("wrapped: %w", err)); got != want {
			t.Errorf("%v has code %q, want %q", err, got, want)
		}
	}
}

func TestAProtocolFailureSurvivesInAStoredStatus(t *testing.T) {
	failure := &task.Error{
		Code: task.InvalidParams, Message: `bad "id"`, Field: "/id", RetryAfter: time.Second,
		Details: []byte(`{"id":9007199254740993}`), MCP: &jsonrpc.Error{Code: -32002, Message: "gone", Data: []byte(`[1]`)},
	}
	stored, err := read(written(task.Event{Status: &task.StatusUpdate{Status: task.FailedStatus(failure)}}))
	if got := stored.Status.Status.Err(); err != nil || !reflect.DeepEqual(got, failure) {
		t.Errorf("got %+v (%v)", got, err)
	}
	if got := (task.Status{State: task.Failed, Message: task.NewMessage(task.RoleAgent, task.TextPart("no seats"))}).Err(); got != nil {
		t.Errorf("an agent's own failure gave %+v", got)
	}
}
