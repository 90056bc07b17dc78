package app

import (
	"context"
	"encoding/json/jsontext"
	"iter"
	"net/http"

	"mcp-a2a-bridge/internal/budget"
	"mcp-a2a-bridge/task"
)

// A countedAgent counts what a worker holds of each call.
type countedAgent struct {
	task.Agent
	name   string
	budget *budget.Budget
}

func (c *countedAgent) Send(ctx context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		done, err := c.budget.Run(request.Caller.Name, int64(request.Message.Size()+len(request.Metadata)))
		if err != nil {
			yield(task.Event{}, err)
			return
		}
		defer done()
		ctx, reply := c.budget.Reply(ctx, c.name, request.Caller.Name)
		passOn(c.Agent.Send(ctx, request), reply, yield)
	}
}

func (c *countedAgent) Follow(ctx context.Context, ref *task.Ref) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		ctx, reply := c.budget.Reply(ctx, c.name, ref.Caller.Name)
		passOn(c.Agent.Follow(ctx, ref), reply, yield)
	}
}

func passOn(events iter.Seq2[task.Event, error], reply *budget.Reply, yield func(task.Event, error) bool) {
	defer reply.Close()
	for event, err := range events {
		if !yield(event, err) {
			return
		}
		reply.PassedOn()
	}
}

func (c *countedAgent) Query(ctx context.Context, query *task.Query) (jsontext.Value, error) {
	ctx, reply := c.budget.Reply(ctx, c.name, query.Caller.Name)
	context.AfterFunc(ctx, reply.Close) // The result is held until the bus has passed it on.
	return c.Agent.Query(ctx, query)
}

// Watch counts the resources' names, which a session keeps after its request.
func (c *countedAgent) Watch(ctx context.Context, watch *task.WatchRequest) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		size := 0
		for _, uri := range watch.Resources {
			size += len(uri)
		}
		done, err := c.budget.Run(watch.Caller.Name, int64(size))
		if err != nil {
			yield(task.Change{}, err)
			return
		}
		defer done()
		c.Agent.Watch(ctx, watch)(yield)
	}
}

// countedClient returns a client whose responses wait for room in the budget.
func countedClient(client *http.Client) *http.Client {
	counted := *client
	counted.Transport = budget.Transport{RoundTripper: client.Transport}
	return &counted
}
