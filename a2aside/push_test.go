package a2aside

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

type postedPush struct {
	header http.Header
	body   string
}

// startWebhook returns the URL of a webhook that answers with status, and what it gets.
func startWebhook(t *testing.T, status int) (string, <-chan postedPush) {
	posted := make(chan postedPush, 100)
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- postedPush{r.Header, string(body)}
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(status)
	}))
	t.Cleanup(webhook.Close)
	return webhook.URL, posted
}

func TestPushPostsInTheConfigsVersion(t *testing.T) {
	url, posted := startWebhook(t, http.StatusNoContent)
	update := task.Event{Status: &task.StatusUpdate{TaskID: "t", ContextID: "c", Status: task.Status{State: task.Completed}}}
	for version, want := range map[string]string{
		version10: `{"statusUpdate":{"taskId":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"}}}`,
		version03: `{"kind":"task","id":"t","contextId":"c","status":{"state":"completed"}}`,
	} {
		config := &task.PushConfig{URL: url, Version: version, Token: "tok", Scheme: "Bearer", Credentials: "pass"}
		if err := NewPusher(http.DefaultClient).Push(t.Context(), config, update); err != nil {
			t.Fatal(err)
		}
		got := <-posted
		if got.body != want || got.header.Get("Authorization") != "Bearer pass" || got.header.Get("X-A2A-Notification-Token") != "tok" {
			t.Errorf("%s: posted %s with %v", version, got.body, got.header)
		}
	}
}

func TestPushPassesOnABusyWebhooksWait(t *testing.T) {
	url, _ := startWebhook(t, http.StatusTooManyRequests)
	err := NewPusher(http.DefaultClient).Push(t.Context(), &task.PushConfig{URL: url}, task.Event{Task: &task.Task{ID: "t"}})
	if refusal, ok := errors.AsType[*task.Error](err); !ok || refusal.RetryAfter != 7*time.Second {
		t.Errorf("got %#v, want a wait of 7 s", err)
	}
}

func TestPushFailsWithoutShowingSecrets(t *testing.T) {
	url, _ := startWebhook(t, http.StatusServiceUnavailable)
	guarded := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("a private address")
	}}}
	for cause, client := range map[string]*http.Client{"503": http.DefaultClient, "a private address": guarded} {
		err := NewPusher(client).Push(t.Context(), &task.PushConfig{URL: url + "/secret?key=secret"}, task.Event{Task: &task.Task{ID: "t"}})
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("want an error with %q and no secret, got %v", cause, err)
		}
	}
}

func TestPushTagsAQuestionOnlyForAClientThatActivatedTheExtension(t *testing.T) {
	desk := serveDesk(t, ServerOptions{})
	for extension, tagged := range map[string]bool{deskExtension: false, agentcard.StructuredInputExtension: true} {
		url, posted := startWebhook(t, http.StatusOK)
		send := strings.TrimSuffix(deskSend(`{"text":"ask"}`), "}") + `,"configuration":{"taskPushNotificationConfig":{"url":"` + url + `"}}}`
		desk.do(t, "POST", "/message:send", send, "A2A-Extensions", extension)
		question := <-posted
		for !strings.Contains(question.body, "which?") {
			question = <-posted
		}
		if strings.Contains(question.body, "input_schema") != tagged {
			t.Errorf("with %s, the webhook got %s", extension, question.body)
		}
	}
}
