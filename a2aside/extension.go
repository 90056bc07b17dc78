package a2aside

import (
	"encoding/json/jsontext"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// Between two bridges, whatever MCP has and A2A has no field for travels in
// metadata, under our extension's URI. Both ends of that are here.
const (
	extHost     = "host"     // on a request: what the MCP host said of itself
	extQuery    = "query"    // on a request: it is a read, answered with a message
	extWatch    = "watch"    // on a streaming request: it asks for changes
	extChange   = "change"   // on a status update of a watch: what has changed
	extMadeTask = "madeTask" // on a task or status update: the server made a task
)

// takeExtension removes our members from a request's metadata and sets its
// Host. It returns the query or the watch that the request stands for, if any.
func takeExtension(request *task.Request) (*task.Query, *task.WatchRequest, error) {
	ours := rawjson.Get(request.Metadata, agentcard.MCPExtension)
	if ours == nil {
		return nil, nil, nil
	}
	var query *task.Query
	var watch *task.WatchRequest
	r := rawjson.NewReader(ours)
	for name := range r.Object() {
		if r.Kind() == 'n' {
			continue
		}
		switch name {
		case extHost:
			request.Host = task.ReadHost(r)
		case extQuery:
			query = readExtQuery(r)
		case extWatch:
			watch = readExtWatch(r)
		}
	}
	if err := r.Err(); err != nil {
		return nil, nil, err
	}
	request.Metadata = withoutExt(request.Metadata, extHost, extQuery, extWatch)
	switch {
	case query != nil:
		query.Call = request.Call
		return query, nil, nil
	case watch != nil:
		watch.Call = request.Call
	}
	return nil, watch, nil
}

func readExtQuery(r *rawjson.Reader) *task.Query {
	query := new(task.Query)
	for name := range r.Object() {
		switch name {
		case "method":
			query.Method = r.Str()
		case "params":
			query.Params = r.RawObject()
		}
	}
	if query.Method == "" {
		r.Fail("is in a query that names no method")
	}
	return query
}

func readExtWatch(r *rawjson.Reader) *task.WatchRequest {
	watch := new(task.WatchRequest)
	for name := range r.Object() {
		if name == "resources" {
			watch.Resources = r.Strings()
		}
	}
	return watch
}

// withoutExt returns metadata less some members of our extension's object.
func withoutExt(metadata jsontext.Value, names ...string) jsontext.Value {
	ours := rawjson.Get(metadata, agentcard.MCPExtension)
	if ours == nil {
		return metadata
	}
	if rest := rawjson.Without(ours, names...); rest != nil {
		return rawjson.Set(metadata, agentcard.MCPExtension, rest)
	}
	return rawjson.Without(metadata, agentcard.MCPExtension)
}

// withHost returns a request's metadata for the next hop. Whatever the caller
// put under our own names goes, so that a message cannot pass for a query.
func withHost(metadata jsontext.Value, host *task.Host) jsontext.Value {
	metadata = withoutExt(metadata, extHost, extQuery, extWatch)
	if host == nil {
		return metadata
	}
	var w rawjson.Writer
	host.Write(&w)
	return task.WithExt(metadata, extHost, w.Bytes)
}

// queryAsMessage returns the message and request metadata that carry a query.
func queryAsMessage(query *task.Query) (*task.Message, jsontext.Value) {
	var w rawjson.Writer
	w.BeginObject()
	w.Key("method").Str(query.Method)
	w.Member("params", query.Params)
	w.EndObject()
	return task.NewMessage(task.RoleUser, task.TextPart(query.Method)), task.WithExt(withHost(nil, query.Host), extQuery, w.Bytes)
}

// queryAnswer returns the message that answers a query.
func queryAnswer(result jsontext.Value) task.Event {
	answer := task.NewMessage(task.RoleAgent, task.Part{Data: result, MediaType: "application/json"})
	answer.ContextID = task.NewID() // A2A requires one of an agent's message.
	return task.Event{Message: answer}
}

// queryResult returns what [queryAnswer] was given; nil for any other event.
func queryResult(answer task.Event) jsontext.Value {
	if answer.Message == nil || len(answer.Message.Parts) != 1 {
		return nil
	}
	return answer.Message.Parts[0].Data
}

// watchAsMessage returns the message and request metadata that carry a watch.
func watchAsMessage(watch *task.WatchRequest) (*task.Message, jsontext.Value) {
	var w rawjson.Writer
	w.BeginObject()
	w.OptStrings("resources", watch.Resources)
	w.EndObject()
	return task.NewMessage(task.RoleUser, task.TextPart(extWatch)), task.WithExt(withHost(nil, watch.Host), extWatch, w.Bytes)
}

// watchEvents returns a function that turns one watch's changes into events.
// On the wire a watch is a task that is never stored and never ends: the first,
// empty change is that task, and each later one is a status update.
func watchEvents() func(task.Change) task.Event {
	taskID, contextID, begun := task.NewID(), task.NewID(), false
	working := task.Status{State: task.Working}
	return func(change task.Change) task.Event {
		if !begun {
			begun = true
			return task.Event{Task: &task.Task{ID: taskID, ContextID: contextID, Status: working}}
		}
		var w rawjson.Writer
		w.BeginObject()
		w.OptBool("card", change.Card)
		w.OptBool("prompts", change.Prompts)
		w.OptBool("resources", change.Resources)
		w.OptStr("resource", change.Resource)
		w.EndObject()
		return task.Event{Status: &task.StatusUpdate{
			TaskID: taskID, ContextID: contextID, Status: working, Metadata: task.WithExt(nil, extChange, w.Bytes),
		}}
	}
}

// watchedChange returns the change that [watchEvents] made an event of.
func watchedChange(e task.Event) task.Change {
	if e.Status == nil {
		return task.Change{}
	}
	change := task.Ext(e.Status.Metadata, extChange)
	return task.Change{
		Card: rawjson.GetBool(change, "card"), Prompts: rawjson.GetBool(change, "prompts"),
		Resources: rawjson.GetBool(change, "resources"), Resource: rawjson.GetString(change, "resource"),
	}
}

// withMadeTask returns e with its MadeTask written into its metadata.
func withMadeTask(e task.Event) task.Event {
	const yes = "true"
	switch {
	case e.MadeTask && e.Task != nil:
		e.Task = e.Task.Snapshot()
		e.Task.Metadata = task.WithExt(e.Task.Metadata, extMadeTask, jsontext.Value(yes))
	case e.MadeTask && e.Status != nil:
		update := *e.Status
		update.Metadata = task.WithExt(update.Metadata, extMadeTask, jsontext.Value(yes))
		e.Status = &update
	}
	return e
}

// takeMadeTask undoes [withMadeTask], in place, on an event that was just read.
func takeMadeTask(e *task.Event) {
	var metadata *jsontext.Value
	switch {
	case e.Task != nil:
		metadata = &e.Task.Metadata
	case e.Status != nil:
		metadata = &e.Status.Metadata
	default:
		return
	}
	if e.MadeTask = rawjson.GetBool(task.Ext(*metadata, extMadeTask)); e.MadeTask {
		*metadata = withoutExt(*metadata, extMadeTask)
	}
}
