package mcpside

import (
	"fmt"
	"strings"

	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// What a model reads about the bridge's own tools. It may have nothing else to
// go on, so each text says what happened and spells out the next call.

const taskIDProperty = `"task_id":{"type":"string","description":"The task_id from the earlier result."}`

const waitDefinition = `{"name":"bridge_wait","title":"Wait for a task",` +
	`"description":"Waits for a task that an earlier tool call left running, and returns its result. ` +
	`Use it when a result gives a task_id, instead of repeating that call. If the task is still running, call this again.",` +
	`"inputSchema":{"type":"object","properties":{` + taskIDProperty + `},"required":["task_id"]},` +
	`"annotations":{"readOnlyHint":true}}`

const replyDefinition = `{"name":"bridge_reply","title":"Answer a task's question",` +
	`"description":"Answers the question at which a task has stopped, and returns what the task does next. ` +
	`Use it only when a result asks for it. Ask the user first if the answer is theirs to give.",` +
	`"inputSchema":{"type":"object","properties":{` + taskIDProperty + `,` +
	`"message":{"type":"string","description":"The answer, in words."},` +
	`"data":{"type":"object","description":"The answer as an object, if the question gave a schema for one."}},"required":["task_id"]}}`

const cancelDefinition = `{"name":"bridge_cancel","title":"Cancel a task",` +
	`"description":"Stops a task that is running or waiting for an answer. What it has done already is not undone.",` +
	`"inputSchema":{"type":"object","properties":{` + taskIDProperty + `},"required":["task_id"]},` +
	`"annotations":{"idempotentHint":true}}`

const readDefinition = `{"name":"bridge_read","title":"Read more of a result",` +
	`"description":"Returns the next piece of a result that was too long to show at once. Use it when a result says that it was cut.",` +
	`"inputSchema":{"type":"object","properties":{` + taskIDProperty + `,` +
	`"offset":{"type":"integer","minimum":0,"description":"The byte at which to go on, as the last piece gave it. The default is 0."}},"required":["task_id"]},` +
	`"annotations":{"readOnlyHint":true}}`

const (
	declinedText = "The user declined to answer the task's question, so the task was cancelled."
	endText      = "[End of the result.]"
	// statusLength is how much of an agent's latest words a handle quotes.
	statusLength = 500
)

func workingText(running *task.Task) string {
	var text strings.Builder
	if running.Status.AwaitsOperator() {
		text.WriteString("The call is waiting for an operator of the bridge to approve it, which neither you nor this host can do.")
	} else {
		text.WriteString("The call is still running.")
		if status := statusText(running.Status); status != "" {
			fmt.Fprintf(&text, " Its latest status: %q.", status)
		}
	}
	text.WriteString("\n" + waitText(running.ID))
	return text.String()
}

func statusText(status task.Status) string {
	beginning, _ := mapping.Excerpt(status.Message.Text(), 0, statusLength)
	return beginning
}

func formOpenText(taskID string) string {
	return "The call has asked the user a question, which they have not answered yet.\n" + waitText(taskID)
}

func waitText(taskID string) string {
	return fmt.Sprintf("Nothing has failed. Do not repeat the call: that would start the work a second time.\n"+
		"task_id: %[1]s\n"+
		`To get the result, call bridge_wait with {"task_id": %[1]q}, as often as it takes. To give up, call bridge_cancel with the same.`, taskID)
}

// questionText asks a model a task's question. hasForms says that the host
// could show it to a person.
func questionText(stopped *task.Task, question *mapping.Question, hasForms bool) string {
	var next string
	switch {
	case question.PersonOnly && hasForms:
		next = `Only a person may answer this, and the form was closed. To show it again, call bridge_wait with {"task_id": %[1]q}.`
	case question.PersonOnly:
		next = "Only a person may answer this, and this host cannot show them the form. Tell the user. " +
			`Once they have answered some other way, call bridge_wait with {"task_id": %[1]q}.`
	case stopped.Status.State == task.AuthRequired:
		next = "The user has to sign in or give permission; never ask them for a password or key. " +
			`When they have, call bridge_reply with {"task_id": %[1]q, "message": "done"}.`
	default:
		next = `To answer, call bridge_reply with {"task_id": %[1]q, "message": "your answer"}, ` +
			`or with "data" in place of "message" if the question gives a schema. Ask the user if the answer is theirs to give.`
	}
	return "The call has stopped at a question:\n\n" + question.Text + "\n\n" +
		fmt.Sprintf("Nothing has failed. Do not repeat the call.\ntask_id: %[1]s\n"+next+" To give up, call bridge_cancel with that task_id.", stopped.ID)
}

func unfinishedText(taskID string) string {
	return fmt.Sprintf(`The task is not over. To see where it stands, call bridge_wait with {"task_id": %q}.`, taskID)
}

func restText(taskID string, next, total int) string {
	return fmt.Sprintf(`[Cut at byte %[2]d of %[3]d. For the next piece, call bridge_read with {"task_id": %[1]q, "offset": %[2]d}.]`, taskID, next, total)
}

func cancelledText(stopped *task.Task) string {
	switch state := stopped.Status.State; {
	case state == task.Canceled:
		return "The task is cancelled."
	case state.Terminal():
		return fmt.Sprintf(`The task was already over (%s). To see its result, call bridge_wait with {"task_id": %q}.`, state, stopped.ID)
	}
	return "The task was asked to stop. " + unfinishedText(stopped.ID)
}
