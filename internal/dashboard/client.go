package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"uuid"

	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/task"
)

// maxEventBytes is above any call's arguments, which an approval's event holds.
const maxEventBytes = 1 << 30

// errStreamEnded is the last item of a stream that the bridge ended early.
var errStreamEnded = errors.New("the bridge ended the stream; it may have stopped")

// A Client calls a running bridge's API as an operator.
type Client struct {
	URL   string // the bridge's, without a last slash
	Token string
	HTTP  *http.Client // http.DefaultClient if nil
}

// Link returns the address that signs a browser in. Browsers never send a
// fragment, so the token in it reaches no log.
func (c *Client) Link() string { return c.URL + Path + "/#token=" + url.QueryEscape(c.Token) }

// Check reports why the bridge does not take the client as an operator.
func (c *Client) Check(ctx context.Context) error {
	_, err := exchange[status](ctx, c, http.MethodGet, "/status", nil)
	return err
}

// List returns the latest tasks that fit a filter.
func (c *Client) List(ctx context.Context, filter Filter) (List, error) {
	return exchange[List](ctx, c, http.MethodGet, "/tasks?"+filter.query().Encode(), nil)
}

// Resolve returns the id of the one task whose id begins with prefix.
func (c *Client) Resolve(ctx context.Context, prefix string) (string, error) {
	if _, err := uuid.Parse(prefix); err == nil {
		return prefix, nil
	}
	if prefix == "" {
		return "", errors.New("the task's id is empty")
	}
	list, err := c.List(ctx, Filter{IDPrefix: prefix, Limit: 2})
	switch {
	case err != nil:
		return "", err
	case len(list.Tasks) == 0:
		return "", fmt.Errorf("no task's id begins with %q", prefix)
	case len(list.Tasks) > 1:
		return "", fmt.Errorf("%q fits several tasks, such as %s and %s; give more of the id", prefix, list.Tasks[0].ID, list.Tasks[1].ID)
	}
	return list.Tasks[0].ID, nil
}

// Show returns all that is known of a task.
func (c *Client) Show(ctx context.Context, id string) (Detail, error) {
	return exchange[Detail](ctx, c, http.MethodGet, taskPath(id), nil)
}

// Cancel stops a task.
func (c *Client) Cancel(ctx context.Context, id string) (Summary, error) {
	return exchange[Summary](ctx, c, http.MethodPost, taskPath(id)+"/cancel", nil)
}

// Decide approves or denies a call, if its task still waits at that question.
func (c *Client) Decide(ctx context.Context, id string, question *Question, approve bool) (Summary, error) {
	body, err := json.Marshal(answer{Question: question.ID, Approve: &approve})
	if err != nil {
		return Summary{}, err
	}
	return exchange[Summary](ctx, c, http.MethodPost, taskPath(id)+"/answer", body)
}

// Activity yields the tasks that fit a filter as their states change.
func (c *Client) Activity(ctx context.Context, filter Filter) iter.Seq2[Summary, error] {
	return events(ctx, c, "/activity?"+filter.query().Encode(), func(Summary) bool { return false })
}

// Steps yields where a task stands, and then each step until it is over.
func (c *Client) Steps(ctx context.Context, id string) iter.Seq2[Step, error] {
	return events(ctx, c, taskPath(id)+"/steps", func(step Step) bool { return task.State(step.What).Terminal() })
}

func taskPath(id string) string { return "/tasks/" + url.PathEscape(id) }

// open returns the body of a successful reply.
func (c *Client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+apiPath+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the bridge at %s: %w", c.URL, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	const longestRefusal = 1 << 20
	refused, _ := io.ReadAll(io.LimitReader(response.Body, longestRefusal)) // What is cut short gives no reason.
	switch reason := reasonIn(refused); {
	case reason == "":
		return nil, fmt.Errorf("%s answered %s, and not as a bridge does", c.URL, response.Status)
	case response.StatusCode == http.StatusForbidden && c.Token != "":
		return nil, fmt.Errorf("%s; on the bridge's machine, leave out BRIDGE_TOKEN and --token to be its operator", reason)
	case response.StatusCode == http.StatusUnauthorized:
		return nil, fmt.Errorf("%s; give an operator's token with BRIDGE_TOKEN or --token", reason)
	default:
		return nil, errors.New(reason)
	}
}

func exchange[T any](ctx context.Context, c *Client, method, path string, body []byte) (result T, err error) {
	reply, err := c.open(ctx, method, path, body)
	if err != nil {
		return result, err
	}
	defer reply.Close()
	if err := json.UnmarshalRead(reply, &result, Lenient()); err != nil {
		return result, fmt.Errorf("the reply from %s cannot be read: %w", c.URL, err)
	}
	return result, nil
}

// events reads a stream up to its last item.
func events[T any](ctx context.Context, c *Client, path string, isLast func(T) bool) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		body, err := c.open(ctx, http.MethodGet, path, nil)
		if err != nil {
			yield(none, err)
			return
		}
		defer body.Close()
		for reader := sse.NewReader(body, maxEventBytes); ; {
			item, err := nextItem[T](reader)
			if !yield(item, cmp.Or(ctx.Err(), err)) || err != nil || ctx.Err() != nil || isLast(item) {
				return
			}
		}
	}
}

func nextItem[T any](reader *sse.Reader) (item T, err error) {
	event, err := reader.Next()
	if err != nil {
		return item, errStreamEnded
	}
	if reason := reasonIn(event.Data); reason != "" {
		return item, errors.New(reason)
	}
	err = json.Unmarshal(event.Data, &item, Lenient())
	return item, err
}
