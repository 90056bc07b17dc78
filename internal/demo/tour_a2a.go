package demo

import (
	"context"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
)

// tourAsAgent uses the server's tools as an A2A agent would.
func tourAsAgent(ctx context.Context, tell *narrator, url string) error {
	tell.chapter("2. An A2A agent uses an MCP server's tools as skills", "a2a-go's client ─A2A→ bridge ─NATS→ bridge ─MCP→ "+ServerName)
	tell.paragraph()
	tell.sent("get the card", url+"/.well-known/agent-card.json")
	card, err := agentcard.DefaultResolver.Resolve(ctx, url)
	if err != nil {
		return err
	}
	for _, skill := range card.Skills {
		if !strings.HasSuffix(skill.ID, "_list") { // Those that list resources would only crowd the page.
			tell.offered("skill", skill.ID, skill.Description)
		}
	}
	client, err := a2aclient.NewFromCard(ctx, card)
	if err != nil {
		return err
	}
	defer func() { _ = client.Destroy() }() // The tour is over either way.

	caller := skillCaller{client, tell}
	if _, err := caller.call(ctx, "search_tickets", "query", "parcel", a2a.TaskStateCompleted); err != nil {
		return err
	}
	if _, err := caller.call(ctx, "resources_read", "uri", "ticket://1042", a2a.TaskStateCompleted); err != nil {
		return err
	}
	// The tool says that it is destructive, so the bridge asks first.
	waiting, err := caller.call(ctx, "close_ticket", "id", "1042", a2a.TaskStateInputRequired)
	if err != nil {
		return err
	}
	tell.sent("SendMessage", "yes")
	_, err = caller.send(ctx, a2a.NewMessageForTask(a2a.MessageRoleUser, waiting, a2a.NewTextPart("yes")), a2a.TaskStateCompleted)
	return err
}

type skillCaller struct {
	client *a2aclient.Client
	tell   *narrator
}

// call calls one of the server's skills with one argument.
func (c skillCaller) call(ctx context.Context, tool, name, value string, expected a2a.TaskState) (*a2a.Task, error) {
	skill := ServerName + "__" + tool
	message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewDataPart(map[string]any{name: value}))
	message.Metadata = map[string]any{"skillId": skill}
	c.tell.paragraph()
	c.tell.sent("SendMessage", fmt.Sprintf("%s {%q: %q}", skill, name, value))
	return c.send(ctx, message, expected)
}

func (c skillCaller) send(ctx context.Context, message *a2a.Message, expected a2a.TaskState) (*a2a.Task, error) {
	result, err := c.client.SendMessage(ctx, &a2a.SendMessageRequest{Message: message})
	if err != nil {
		return nil, err
	}
	task, ok := result.(*a2a.Task)
	if !ok {
		return nil, fmt.Errorf("the reply is a %T and not a task", result)
	}
	var parts a2a.ContentParts
	for _, artifact := range task.Artifacts {
		parts = append(parts, artifact.Parts...)
	}
	if task.Status.Message != nil {
		parts = append(parts, task.Status.Message.Parts...)
	}
	state := strings.NewReplacer("task_state_", "", "_", "-").Replace(strings.ToLower(string(task.Status.State)))
	if task.Status.State != expected {
		return nil, fmt.Errorf("the task is %s: %s", state, textOf(parts))
	}
	c.tell.received(state, textOf(parts))
	return task, nil
}
