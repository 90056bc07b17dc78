package call

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/terminal"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// answer takes the task past the question at which it waits.
func (c *conversation) answer(ctx context.Context) error {
	status := c.task.Status
	question, isConfirmation := mapping.QuestionOf(status), mapping.ArgumentsToConfirm(status) != nil
	switch {
	case status.AwaitsOperator() && !c.Bridge.IsOperator(ctx):
		return c.awaitOperator(ctx)
	case isConfirmation && c.Approve:
		return c.confirm(ctx, question, true)
	case !c.Interactive:
		return c.leaveWaiting(question, isConfirmation)
	case isConfirmation:
		fmt.Fprintln(c.Err, terminal.Text(strings.TrimSuffix(status.Message.Text(), "\nAnswer yes or no.")))
		approved, err := c.keyboard.Agrees(ctx, "Run it?")
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		return c.confirm(ctx, question, approved)
	case question.Requests == nil: // It wants a sign-in, and gives no link.
		fmt.Fprintln(c.Err, terminal.Text(question.Text))
		if _, err := c.keyboard.Ask(ctx, "Press Enter when that is done. "); err != nil {
			return c.leaveWaiting(question, false)
		}
		return c.reply(ctx, task.NewMessage(task.RoleUser, task.TextPart("That is done. Please go on.")))
	}
	var responses jsontext.Value
	for key, request := range rawjson.Members(question.Requests) {
		response, err := c.elicit(ctx, request)
		if err != nil {
			return err
		}
		responses = rawjson.Set(responses, key, response)
	}
	return c.respond(ctx, question, responses)
}

func (c *conversation) leaveWaiting(question *mapping.Question, isConfirmation bool) error {
	text, how := question.Text, " ANSWER"
	switch {
	case isConfirmation:
		text, how = c.task.Status.Message.Text(), " yes"
	case question.PersonOnly && !question.Carried:
		how = "    (at a terminal: only a person may answer)"
	}
	return fmt.Errorf("%w:\n  %s\nTo go on, with the same flags:\n  bridge call %s --task %s%s",
		ErrWaiting, strings.ReplaceAll(text, "\n", "\n  "), c.call.Upstream, c.task.ID, how)
}

func (c *conversation) confirm(ctx context.Context, question *mapping.Question, approved bool) error {
	key, _ := firstRequest(question)
	return c.respond(ctx, question, rawjson.Set(nil, key, accepted(fmt.Appendf(nil, `{"approved":%t}`, approved))))
}

// elicit puts one request to the person. The end of their input declines it.
func (c *conversation) elicit(ctx context.Context, request jsontext.Value) (jsontext.Value, error) {
	if method := rawjson.GetString(request, "method"); method != "elicitation/create" {
		return nil, task.Errorf(task.UnsupportedOperation, "task %s asks for %s, which a terminal can't give", c.task.ID, method)
	}
	params := rawjson.Get(request, "params")
	fmt.Fprintln(c.Err, terminal.Text(rawjson.GetString(params, "message")))
	var content jsontext.Value
	var err error
	if link := rawjson.GetString(params, "url"); rawjson.GetString(params, "mode") == "url" {
		_, err = c.keyboard.Ask(ctx, "Open "+terminal.Text(link)+"\nPress Enter when you are done there. ")
	} else {
		content, err = c.keyboard.fill(ctx, rawjson.Get(params, "requestedSchema"))
	}
	if errors.Is(err, io.EOF) {
		return jsontext.Value(`{"action":"decline"}`), nil
	}
	return accepted(content), err
}

func (c *conversation) respond(ctx context.Context, question *mapping.Question, responses jsontext.Value) error {
	message, outcome, err := question.Answer(responses)
	switch {
	case err != nil && c.Interactive:
		fmt.Fprintln(c.Err, terminal.Text(err.Error())) // The question is still open, and is asked again.
		return nil
	case err != nil:
		return err
	case outcome == mapping.Declined:
		return c.cancel(ctx)
	}
	return c.reply(ctx, message)
}

// answerFromWords reads a command line as the answer to the task's question.
func (c *conversation) answerFromWords(words []string) (*task.Message, error) {
	question := mapping.QuestionOf(c.task.Status)
	key, request := firstRequest(question)
	form := rawjson.Get(request, "params", "requestedSchema")
	if question.Carried {
		var content jsontext.Value
		var err error
		if form != nil {
			if content, err = c.arguments(form, words); err != nil {
				return nil, err
			}
		}
		message, _, err := question.Answer(rawjson.Set(nil, key, accepted(content)))
		return message, err
	}
	// An agent can read words, whatever form it asked for.
	if len(words) > 0 {
		if key, _, isPair := strings.Cut(words[0], "="); isPair && key != "message" && rawjson.Get(form, "properties", key) != nil {
			data, err := c.arguments(form, words)
			if err != nil {
				return nil, err
			}
			return question.Reply(nil, data)
		}
	}
	text, err := c.textOf(words)
	if err != nil {
		return nil, err
	}
	if !looksLikeObject(text) {
		return question.Reply(rawjson.Quote(text), nil)
	}
	data, err := withMembers(text, nil)
	if err != nil {
		return nil, err
	}
	return question.Reply(nil, data)
}

func firstRequest(question *mapping.Question) (key string, request jsontext.Value) {
	for key, request := range rawjson.Members(question.Requests) {
		return key, request
	}
	return "", nil
}

func accepted(content jsontext.Value) jsontext.Value {
	return rawjson.Set([]byte(`{"action":"accept"}`), "content", content)
}
