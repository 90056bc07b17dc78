package policy

import (
	"strings"

	"mcp-a2a-bridge/internal/seal"
	"mcp-a2a-bridge/task"
)

// With auth on, a context belongs to one caller. An id that the upstream or
// the bus chose goes out sealed. One that the caller chose goes in sealed, so
// that two callers who choose the same id get two contexts.
const (
	issuedPrefix = "ctx."
	chosenPrefix = "own."
)

// contexts translates one caller's context ids. Without a sealer it changes nothing.
type contexts struct {
	sealer       *seal.Sealer
	caller       string
	inner, outer string // the last pair, which a stream repeats in every event
}

func (c *contexts) open(outer string) (string, error) {
	if c.sealer == nil || outer == "" {
		return outer, nil
	}
	if token, issued := strings.CutPrefix(outer, issuedPrefix); issued {
		inner, err := c.sealer.Open(issuedPrefix, c.caller, token)
		if err != nil {
			return "", &task.Error{Code: task.TaskNotFound, Field: "contextId", Message: "context not found"}
		}
		c.inner = string(inner)
	} else {
		c.inner = chosenPrefix + c.sealer.Seal(chosenPrefix, c.caller, []byte(outer))
	}
	c.outer = outer
	return c.inner, nil
}

func (c *contexts) seal(inner string) string {
	if inner == "" {
		return ""
	}
	if inner == c.inner {
		return c.outer
	}
	c.inner = inner
	if token, chosen := strings.CutPrefix(inner, chosenPrefix); chosen {
		if outer, err := c.sealer.Open(chosenPrefix, c.caller, token); err == nil {
			c.outer = string(outer)
			return c.outer
		}
	}
	c.outer = issuedPrefix + c.sealer.Seal(issuedPrefix, c.caller, []byte(inner))
	return c.outer
}

func (c *contexts) sealEvent(e task.Event) task.Event {
	if c.sealer == nil {
		return e
	}
	e.Task, e.Message = c.sealTask(e.Task), c.sealMessage(e.Message)
	if e.Status != nil {
		update := *e.Status
		update.ContextID, update.Status.Message = c.seal(update.ContextID), c.sealMessage(update.Status.Message)
		e.Status = &update
	}
	if e.Artifact != nil {
		update := *e.Artifact
		update.ContextID = c.seal(update.ContextID)
		e.Artifact = &update
	}
	return e
}

func (c *contexts) sealTask(t *task.Task) *task.Task {
	if c.sealer == nil || t == nil {
		return t
	}
	sealed := t.Snapshot()
	sealed.ContextID, sealed.Status.Message, sealed.History = c.seal(t.ContextID), c.sealMessage(t.Status.Message), nil
	for _, message := range t.History {
		sealed.History = append(sealed.History, c.sealMessage(message))
	}
	return sealed
}

func (c *contexts) sealMessage(m *task.Message) *task.Message {
	if m == nil || m.ContextID == "" {
		return m
	}
	sealed := *m
	sealed.ContextID = c.seal(m.ContextID)
	return &sealed
}
