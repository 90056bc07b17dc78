package mapping

import (
	"encoding/json/jsontext"
	"math"
	"slices"
	"strconv"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// ProgressUpdate returns the update for the params of notifications/progress.
func ProgressUpdate(params jsontext.Value) *task.StatusUpdate {
	text := rawjson.NewReader(rawjson.Get(params, "message")).Text()
	if text.Empty() {
		words := "Progress: " + string(rawjson.Get(params, "progress"))
		if total := rawjson.Get(params, "total"); total.Kind() == '0' {
			words += " of " + string(total)
		}
		text = rawjson.Quote(words)
	}
	return &task.StatusUpdate{
		Status:   statusNow(task.Working, task.NewMessage(task.RoleAgent, task.Part{Text: text})),
		Metadata: carrying("progress", params),
	}
}

// LogUpdate returns the update for the params of notifications/message.
func LogUpdate(params jsontext.Value) *task.StatusUpdate {
	return &task.StatusUpdate{Status: statusNow(task.Working, nil), Metadata: carrying("log", params)}
}

// carrying returns the metadata for a notification's params, less what only
// concerns one connection. A call may send thousands, so it reads them once.
func carrying(name string, params jsontext.Value) jsontext.Value {
	w := rawjson.Writer{Bytes: make([]byte, 0, len(agentcard.MCPExtension)+len(params)+32)}
	w.BeginObject()
	w.Key(agentcard.MCPExtension).BeginObject()
	w.Key(name).BeginObject()
	for member, value := range rawjson.Members(params) {
		if member == "_meta" {
			value = ownMeta(value)
		}
		if member != "progressToken" {
			w.Member(member, value)
		}
	}
	w.EndObject()
	w.EndObject()
	w.EndObject()
	return w.Bytes
}

// Progress turns one call's status updates into notifications, whose numbers
// have to rise. The zero Progress is ready to use.
type Progress struct{ last float64 }

// Params returns the params of notifications/progress for an update: a
// server's own, or an agent's words. It is nil if there is nothing to say.
func (p *Progress) Params(update *task.StatusUpdate, token jsontext.Value) jsontext.Value {
	if token == nil || update.Status.State.AtRest() {
		return nil
	}
	var w rawjson.Writer
	w.BeginObject()
	w.Member("progressToken", token)
	carried := task.Ext(update.Metadata, "progress")
	if reached, err := strconv.ParseFloat(string(rawjson.Get(carried, "progress")), 64); err == nil {
		p.last = max(p.last, reached)
		copyMembers(&w, carried, "progressToken")
	} else if message := update.Status.Message; saysSomething(message) && task.Ext(update.Metadata, "log") == nil {
		p.last = math.Floor(p.last) + 1
		w.Key("progress").Int(int64(p.last))
		w.OptStr("message", message.Text())
	} else {
		return nil
	}
	w.EndObject()
	return w.Bytes
}

// LogParams returns the params of notifications/message if an update carries a
// server's log line of at least some level, or of any for "". Otherwise it is nil.
func LogParams(update *task.StatusUpdate, level string) jsontext.Value {
	params := task.Ext(update.Metadata, "log")
	levels := []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}
	if params.Kind() != '{' || slices.Index(levels, rawjson.GetString(params, "level")) < slices.Index(levels, level) {
		return nil
	}
	return params
}
