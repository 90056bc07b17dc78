package mapping

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

const (
	confirmationKey  = "confirm"
	confirmationEnd  = "\nAnswer yes or no."
	confirmationForm = `{"type":"object","properties":{"approved":{"type":"boolean","title":"Run it"}},"required":["approved"]}`
)

// Confirmation returns the status that shows a call, whole, and asks whether to run it.
func Confirmation(call *task.Call, tool string, arguments jsontext.Value) task.Status {
	message := fmt.Sprintf("Run the tool %q with these arguments?\n%s%s", tool, visible(arguments), confirmationEnd)
	return newInquiry(call, elicitation(confirmationKey, formMode, message, "requestedSchema", []byte(confirmationForm)), "").status()
}

// ArgumentsToConfirm returns the arguments that a [Confirmation] shows, as it
// shows them; nil for any other status.
func ArgumentsToConfirm(status task.Status) jsontext.Value {
	requests := pendingInquiry(status).requests
	if len(requests) != 1 || requests[0].key != confirmationKey || string(requests[0].schema()) != confirmationForm {
		return nil
	}
	_, rest, _ := strings.Cut(rawjson.GetString(requests[0].params, "message"), "\n")
	arguments := jsontext.Value(strings.TrimSuffix(rest, confirmationEnd))
	if rawjson.Check(arguments, len(arguments)) != nil {
		return nil
	}
	return arguments
}

// visible returns JSON on one line, with escapes for the characters that could
// hide or reorder a part of it on the approver's screen.
func visible(value jsontext.Value) string {
	var text strings.Builder
	for _, c := range string(value) {
		switch {
		case c < ' ':
			text.WriteByte(' ')
		case unicode.IsGraphic(c):
			text.WriteRune(c)
		default:
			for _, unit := range utf16.AppendRune(nil, c) {
				fmt.Fprintf(&text, `\u%04x`, unit)
			}
		}
	}
	return text.String()
}

// Confirmed reads the answer to a [Confirmation]: structured, an elicitation's
// response, or a plain yes or no. For anything else, again is the status to go back to.
func Confirmed(pending task.Status, answer *task.Message) (approved bool, again *task.Status) {
	responses, again := InputResponses(pending, answer)
	if again != nil {
		return false, again
	}
	given := rawjson.Get(responses, confirmationKey)
	action, verdict := rawjson.GetString(given, "action"), rawjson.Get(given, "content", "approved").Kind()
	switch {
	case action == decline, action == cancel, action == accept && verdict == 'f':
		return false, nil
	case action == accept && verdict == 't':
		return true, nil
	}
	status := pendingInquiry(pending).status(explain("That was neither a yes nor a no.")...)
	return false, &status
}
