package a2aside

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mcp-a2a-bridge/internal/httperr"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

const (
	pushTimeout = 15 * time.Second
	// pushReplyBytes is how much of a webhook's reply is read, to keep its connection.
	pushReplyBytes = 4 << 10
)

// A Pusher posts task updates to webhooks.
type Pusher struct{ client *http.Client }

// NewPusher returns a Pusher that posts with client. Callers choose the
// addresses, so client has to refuse those that they may not reach.
func NewPusher(client *http.Client) *Pusher { return &Pusher{client: client} }

// Push makes one try at posting an event. Its errors name only the webhook's
// host, since the rest of the URL may be a secret.
func (p *Pusher) Push(ctx context.Context, config *task.PushConfig, e task.Event) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	body, mediaType := pushPayload(config, e)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, config.URL, bytes.NewReader(body))
	if err != nil {
		return task.Errorf(task.InvalidParams, "push config %q: its URL cannot be read", config.ID)
	}
	request.Header.Set("Content-Type", mediaType)
	if config.Token != "" {
		request.Header.Set("X-A2A-Notification-Token", config.Token)
		request.Header.Set("A2A-Notification-Token", config.Token)
	}
	if config.Credentials != "" {
		request.Header.Set("Authorization", strings.TrimSpace(config.Scheme)+" "+config.Credentials)
	}

	response, err := p.client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return fmt.Errorf("the webhook at %s was not reached: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, pushReplyBytes) // Only the status counts.
	if response.StatusCode/100 != 2 {
		refusal := task.Errorf(task.Unavailable, "the webhook at %s answered HTTP %d", request.URL.Host, response.StatusCode)
		refusal.RetryAfter = httperr.RetryAfter(response.Header)
		return refusal
	}
	return nil
}

// pushPayload returns what a webhook expects: in version 1.0 the event, and in
// 0.3 always a task, of which an update gives the part that has changed.
func pushPayload(config *task.PushConfig, e task.Event) (body []byte, mediaType string) {
	if !config.StructuredInput {
		e = new(inbound).present(e) // As to a client that activated nothing.
	}
	var w rawjson.Writer
	if config.Version != version03 {
		e.Write(&w)
		return w.Bytes, mediaTypeA2A
	}
	var t task.Task
	t.Apply(e)
	t.Status.State = cmp.Or(t.Status.State, task.Working)
	writeTaskV03(&w, &t)
	return w.Bytes, "application/json"
}
