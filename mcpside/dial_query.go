package mcpside

import (
	"context"
	"encoding/json/jsontext"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// Query reads from the server's resources, prompts or completions.
func (c *Client) Query(ctx context.Context, query *task.Query) (jsontext.Value, error) {
	if !isQuery(query.Method) {
		// Any other, tools/call above all, would go round the rules for calls.
		return nil, c.errorf(task.MethodNotFound, "%q is not a read of resources, prompts or completions", query.Method)
	}
	d, err := c.known(ctx)
	if err != nil {
		return nil, err
	}
	request := &serverRequest{method: query.Method, call: &query.Call, params: rawjson.Without(query.Params, "_meta")}
	result, err := c.ask(ctx, c.keyFor(&query.Call, d.conn), request)
	if err != nil {
		return nil, task.AsError(err)
	}
	return result, nil
}
