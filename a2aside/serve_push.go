package a2aside

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// maxPushBytes limits a push config, which is stored and goes into headers.
const maxPushBytes = 16 << 10

// readPushConfig reads version 1.0's flat config, or 0.3's nested one.
func readPushConfig(r *rawjson.Reader) *task.PushConfig {
	config := new(task.PushConfig)
	readPushMembers(r, config)
	return config
}

func readPushMembers(r *rawjson.Reader, config *task.PushConfig) {
	for name := range r.Object() {
		switch name {
		case "pushNotificationConfig", "authentication":
			readPushMembers(r, config)
		case "id":
			config.ID = r.Str()
		case "taskId", "task_id":
			config.TaskID = r.Str()
		case "url":
			config.URL = r.Str()
		case "token":
			config.Token = r.Str()
		case "scheme":
			config.Scheme = r.Str()
		case "schemes":
			config.Scheme = cmp.Or(r.Strings()...)
		case "credentials":
			config.Credentials = r.Str()
		}
	}
}

// admitPush checks the call's push config, and notes the form to post in.
func (s *Server) admitPush(ctx context.Context, in *inbound) error {
	config := in.Push
	config.Version, config.StructuredInput = in.version, slices.Contains(in.Extensions, agentcard.StructuredInputExtension)
	switch webhook, err := url.Parse(config.URL); {
	case len(config.ID)+len(config.URL)+len(config.Token)+len(config.Scheme)+len(config.Credentials) > maxPushBytes:
		return task.Errorf(task.TooLarge, "the push config is too large: the limit is %d bytes", maxPushBytes)
	case err != nil || webhook.Hostname() == "" || webhook.Scheme != "http" && webhook.Scheme != "https":
		return invalidField("url", "must be the webhook's http or https URL")
	case strings.ContainsFunc(config.Token, unicode.IsControl):
		return invalidField("token", "goes in a header, so it must have no control characters")
	case strings.ContainsFunc(config.Scheme+config.Credentials, unicode.IsControl):
		return invalidField("authentication", "goes in a header, so it must have no control characters")
	case config.Credentials != "" && config.Scheme == "":
		return invalidField("authentication.scheme", "is required with credentials")
	}
	if s.options.CheckWebhook != nil {
		if err := s.options.CheckWebhook(ctx, config.URL); err != nil {
			return invalidField("url", "is refused as a webhook: %v", err)
		}
	}
	return nil
}

func (s *Server) setPush(ctx context.Context, in *inbound) ([]*task.PushConfig, error) {
	in.Push.TaskID = in.taskID
	if in.version == version03 {
		// There a config without an id is the task's one, and is replaced.
		in.Push.ID = cmp.Or(in.Push.ID, in.taskID)
	}
	if err := s.admitPush(ctx, in); err != nil {
		return nil, err
	}
	config, err := s.hub.SetPush(ctx, in.ref(), in.Push)
	return []*task.PushConfig{config}, err
}

// getPush returns the config asked for, or the first if 0.3 names none.
func (s *Server) getPush(ctx context.Context, in *inbound) ([]*task.PushConfig, error) {
	configs, err := s.hub.Pushes(ctx, in.ref())
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(configs, func(c *task.PushConfig) bool { return c.ID == in.pushID || in.pushID == "" })
	if at < 0 {
		return nil, task.Errorf(task.TaskNotFound, "task %s has no push config %.100q", in.taskID, in.pushID)
	}
	return configs[at : at+1], nil
}

// listPushes pages by id: a page's token is the last id on the page before.
func (s *Server) listPushes(ctx context.Context, in *inbound) (page []*task.PushConfig, next string, err error) {
	page, err = s.hub.Pushes(ctx, in.ref())
	for len(page) > 0 && page[0].ID <= in.pageToken {
		page = page[1:]
	}
	if size := in.pageSize.n; size > 0 && int64(len(page)) > size {
		page, next = page[:size], page[size-1].ID
	}
	return page, next, err
}
