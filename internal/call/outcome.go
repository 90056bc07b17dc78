package call

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/terminal"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// blockRevision is one of MCP's that has every kind of content block.
const blockRevision = "2025-11-25"

func (s *Shell) printJSON(value any) error {
	line, err := json.Marshal(value, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = fmt.Fprintf(s.Out, "%s\n", line)
	}
	return err
}

func (c *conversation) printTaskAsJSON() error {
	if !c.JSON {
		return nil
	}
	var w rawjson.Writer
	shown := c.task.Snapshot()
	shown.History = nil // It would only repeat the command line, with its files.
	shown.Write(&w)
	return c.printJSON(jsontext.Value(w.Bytes))
}

// printOutcome shows a task that is over. Only a completed one writes text to Out.
func (c *conversation) printOutcome() error {
	status := c.task.Status
	if failure := status.Err(); failure != nil {
		return errors.Join(failure, c.printTaskAsJSON())
	}
	text, err := c.answerText(), c.printTaskAsJSON()
	if !c.JSON {
		if status.State == task.Completed && text != "" {
			_, err = fmt.Fprintln(c.Out, strings.TrimSuffix(terminal.Text(text), "\n"))
		}
		err = errors.Join(err, c.saveFiles())
	}
	if status.State != task.Completed {
		return errors.Join(fmt.Errorf("%w (%s): %s", ErrNotCompleted, status.State, text), err)
	}
	if c.keepsContext && !c.JSON && c.task.ContextID != "" {
		fmt.Fprintf(c.Err, "To continue this conversation, add --context %s\n", terminal.Line(c.task.ContextID, 10*lineWidth))
	}
	return err
}

// answerText returns what an MCP host would be shown, less the files.
func (c *conversation) answerText() string {
	result, _ := mapping.TaskResult(&mapping.Tool{Mirror: true}, &c.task, false) // Only a protocol failure is refused.
	var w rawjson.Writer
	w.BeginObject()
	result.WriteMembers(&w, blockRevision)
	w.EndObject()
	var texts []string
	for block := range rawjson.Elements(rawjson.Get(w.Bytes, "content")) {
		if text := cmp.Or(rawjson.GetString(block, "text"), rawjson.GetString(block, "resource", "text"), rawjson.GetString(block, "uri")); text != "" {
			texts = append(texts, text)
		}
	}
	if texts == nil {
		return string(rawjson.Get(w.Bytes, "structuredContent"))
	}
	return strings.Join(texts, "\n")
}
