package policy

import (
	"encoding/json/jsontext"
	"iter"
	"slices"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// An upstream that fails often quotes the credential that it was sent. So
// secrets are taken out of its errors and its failed tasks, before either is
// stored or shown. What it says when it succeeds is passed on as it is.

func (u *Upstream) redact(err error) error {
	if err == nil {
		return nil
	}
	return u.options.Redactor.RedactError(err)
}

func redacted[T any](u *Upstream, stream iter.Seq2[T, error], clean func(T) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for item, err := range stream {
			if !yield(clean(item), u.redact(err)) {
				return
			}
		}
	}
}

// redactCard changes a clone. An agent that takes a key in its URL may put it in
// the addresses on its card, and a server may quote its connection string.
// Schemas are left alone: calls have to fit them.
func (u *Upstream) redactCard(card *agentcard.Card) {
	card.Interfaces = slices.Clone(card.Interfaces)
	texts := []*string{&card.Description, &card.DocumentationURL, &card.IconURL}
	for i := range card.Interfaces {
		texts = append(texts, &card.Interfaces[i].URL)
	}
	for i := range card.Warnings {
		texts = append(texts, &card.Warnings[i])
	}
	if card.Server != nil {
		server := *card.Server
		card.Server, texts = &server, append(texts, &server.Instructions)
	}
	for i := range card.Skills {
		skill := &card.Skills[i]
		if clean := u.options.Redactor.Redact(skill.Description); clean != skill.Description {
			*skill = mapping.Described(*skill, clean)
		}
		skill.Examples = slices.Clone(skill.Examples)
		for j := range skill.Examples {
			texts = append(texts, &skill.Examples[j])
		}
	}
	for _, text := range texts {
		*text = u.options.Redactor.Redact(*text)
	}
}

func (u *Upstream) redactEvent(e task.Event) task.Event {
	if state := e.State(); state != task.Failed && state != task.Rejected && state != task.Canceled && state != task.AuthRequired {
		return e
	}
	if e.Status != nil {
		update := *e.Status
		update.Status.Message, update.Metadata = u.redactMessage(update.Status.Message), u.redactJSON(update.Metadata)
		e.Status = &update
		return e
	}
	failed := *e.Task
	failed.Status.Message, failed.Metadata = u.redactMessage(failed.Status.Message), u.redactJSON(failed.Metadata)
	failed.History, failed.Artifacts = slices.Clone(failed.History), slices.Clone(failed.Artifacts)
	for i, message := range failed.History {
		failed.History[i] = u.redactMessage(message)
	}
	for i := range failed.Artifacts {
		artifact := &failed.Artifacts[i]
		artifact.Parts, artifact.Metadata = u.redactParts(artifact.Parts), u.redactJSON(artifact.Metadata)
	}
	e.Task = &failed
	return e
}

func (u *Upstream) redactMessage(message *task.Message) *task.Message {
	if message == nil {
		return nil
	}
	clean := *message
	clean.Parts, clean.Metadata = u.redactParts(message.Parts), u.redactJSON(message.Metadata)
	return &clean
}

func (u *Upstream) redactParts(parts []task.Part) []task.Part {
	parts = slices.Clone(parts)
	for i := range parts {
		part := &parts[i]
		part.Data, part.Metadata, part.URL = u.redactJSON(part.Data), u.redactJSON(part.Metadata), u.options.Redactor.Redact(part.URL)
		if text := part.Text.String(); u.options.Redactor.Redact(text) != text {
			part.Text = rawjson.Quote(u.options.Redactor.Redact(text))
		}
	}
	return parts
}

func (u *Upstream) redactJSON(value jsontext.Value) jsontext.Value {
	clean := jsontext.Value(u.options.Redactor.Redact(string(value)))
	switch {
	case string(clean) == string(value):
		return value
	case !clean.IsValid(): // The secret was a number.
		return jsontext.Value("{}")
	}
	return clean
}
