package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"slices"

	"golang.org/x/sync/errgroup"

	"mcp-a2a-bridge/internal/crew"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A hostSubscription is one subscriptions/listen.
type hostSubscription struct {
	*hostRequest
	changeFilter
	taskIDs []string
	meta    jsontext.Value
}

// listen serves subscriptions/listen. Its result says that the bridge ended it.
func (q *hostRequest) listen(ctx context.Context, w *rawjson.Writer) error {
	sub := &hostSubscription{hostRequest: q, meta: rawjson.Set(nil, metaSubscription, q.id)}
	if err := sub.readFilter(); err != nil {
		return err
	}
	if err := sub.narrow(ctx); err != nil {
		return err
	}
	ctx, stop := crew.Within(ctx, q.server.open)
	defer stop()
	if host, onStdio := q.stream.(*stdioHost); onStdio {
		defer context.AfterFunc(host.session.open, stop)()
	}
	following, listening := errgroup.WithContext(ctx)
	following.Go(func() error {
		return q.server.watchChanges(listening, q.call, sub.changeFilter, func() error {
			if err := sub.acknowledge(); err != nil {
				return err
			}
			for _, id := range sub.taskIDs {
				following.Go(func() error { return sub.followTask(listening, id) })
			}
			return nil
		}, sub.notify)
	})
	if err := following.Wait(); err != nil && ctx.Err() == nil {
		return err
	}
	q.markComplete(w)
	w.Member("_meta", sub.meta)
	return nil
}

func (sub *hostSubscription) readFilter() error {
	wanted := rawjson.Get(sub.params, "notifications")
	if wanted.Kind() != '{' {
		return jsonrpc.Errorf(jsonrpc.InvalidParams, `%s needs the object "notifications"`, methodListen)
	}
	r := rawjson.NewReader(wanted)
	for member := range r.Object() {
		switch member {
		case "toolsListChanged":
			sub.tools = r.Bool()
		case "promptsListChanged":
			sub.prompts = r.Bool()
		case "resourcesListChanged":
			sub.resources = r.Bool()
		case "resourceSubscriptions":
			sub.uris = readSubscribed(r)
		case "taskIds":
			sub.taskIDs = readSubscribed(r)
		}
	}
	switch {
	case r.Err() != nil:
		return r.Err()
	case len(sub.uris) > maxSubscriptions || len(sub.taskIDs) > maxSubscriptions:
		return jsonrpc.Errorf(jsonrpc.InvalidParams, "one stream can follow at most %d resources and as many tasks", maxSubscriptions)
	case len(sub.taskIDs) > 0:
		return sub.needTasks()
	}
	return nil
}

func readSubscribed(r *rawjson.Reader) []string {
	names := slices.DeleteFunc(r.Strings(), func(name string) bool { return name == "" })
	slices.Sort(names)
	return slices.Compact(names)
}

// narrow drops what the endpoint will never report, and tasks that are not the caller's.
func (sub *hostSubscription) narrow(ctx context.Context) error {
	self, err := sub.describe(ctx)
	if err != nil {
		return err
	}
	sub.prompts = sub.prompts && rawjson.GetBool(self.Capabilities, "prompts", "listChanged")
	sub.resources = sub.resources && rawjson.GetBool(self.Capabilities, "resources", "listChanged")
	if !rawjson.GetBool(self.Capabilities, "resources", "subscribe") {
		sub.uris = nil
	}
	sub.taskIDs = slices.DeleteFunc(sub.taskIDs, func(id string) bool {
		_, err := sub.server.hub.Get(ctx, sub.ref(id))
		return err != nil
	})
	return nil
}

func (sub *hostSubscription) acknowledge() error {
	var w rawjson.Writer
	w.BeginObject()
	w.Key("notifications").BeginObject()
	w.OptBool("toolsListChanged", sub.tools)
	w.OptBool("promptsListChanged", sub.prompts)
	w.OptBool("resourcesListChanged", sub.resources)
	w.OptStrings("resourceSubscriptions", sub.uris)
	w.OptStrings("taskIds", sub.taskIDs)
	w.EndObject()
	w.EndObject()
	return sub.notify(notifyAcknowledged, w.Bytes)
}

func (sub *hostSubscription) notify(method string, params jsontext.Value) error {
	return sendToHost(sub.stream, nil, method, rawjson.Set(params, "_meta", sub.meta))
}

// followTask reports a task as it stands, and then each change of its status.
func (sub *hostSubscription) followTask(ctx context.Context, id string) error {
	var current task.Task
	for event, err := range sub.server.hub.Follow(ctx, sub.ref(id)) {
		if err != nil {
			return err
		}
		if current.Apply(event); event.State() == "" {
			continue
		}
		var w rawjson.Writer
		w.BeginObject()
		sub.writeDetailedTask(ctx, &w, &current)
		w.EndObject()
		if err := sub.notify(notifyTasks, w.Bytes); err != nil {
			return err
		}
	}
	return nil
}
