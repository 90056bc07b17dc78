package mcpside

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"mcp-a2a-bridge/internal/httpcall"
	"mcp-a2a-bridge/internal/httperr"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/task"
)

const (
	mediaJSON   = "application/json"
	mediaEvents = "text/event-stream"
)

// A serverEndpoint is a URL of a server, for both HTTP transports.
type serverEndpoint struct {
	client *Client
	url    *url.URL
}

func (c *Client) endpoint() (serverEndpoint, error) {
	address, err := url.Parse(c.options.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return serverEndpoint{}, c.errorf(task.Unavailable, "it needs a command, or a url that starts with http:// or https://")
	}
	return serverEndpoint{client: c, url: address}, nil
}

// String leaves out the parts of a URL that hold secrets.
func (e serverEndpoint) String() string {
	return (&url.URL{Scheme: e.url.Scheme, Host: e.url.Host, Path: e.url.Path}).String()
}

// do makes an HTTP request. Its error says whether the request can have arrived.
func (e serverEndpoint) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	var left atomic.Bool
	response, err := httpcall.Do(ctx, e.client.options.HTTP, &http.Request{Method: method, URL: e.url, Host: e.url.Host, Header: header}, body, &left)
	switch {
	case err == nil:
		return response, nil
	case ctx.Err() != nil:
		return nil, e.client.gaveUp(ctx)
	case !left.Load():
		return nil, e.client.errorf(task.Unavailable, "cannot reach %s: %v", e, err)
	default:
		return nil, mayHaveRun(e.client.errorf(task.Unavailable, "the connection to %s broke: %v", e, err))
	}
}

func succeeded(response *http.Response) bool { return response.StatusCode/100 == 2 }

// A serverRefusal is an HTTP response that was no success.
type serverRefusal struct {
	status int
	body   []byte
	// rpc is the JSON-RPC error that the server itself gave, or nil.
	rpc *jsonrpc.Error
	err *task.Error
}

func (r *serverRefusal) Error() string { return r.err.Message }
func (r *serverRefusal) Unwrap() error { return r.err }

// refusal reads a response that was no success. A refusal of our credentials is
// not passed on as one: the caller's own are not at fault.
func (e serverEndpoint) refusal(response *http.Response) *serverRefusal {
	const longest = 64 << 10
	c := e.client
	r := &serverRefusal{status: response.StatusCode}
	r.body, _ = io.ReadAll(io.LimitReader(response.Body, longest)) // What came is enough.
	status := strings.TrimSpace(strconv.Itoa(r.status) + " " + http.StatusText(r.status))

	switch r.status {
	case http.StatusUnauthorized:
		r.err = c.errorf(task.Unavailable, "%s wants credentials (%s); run `bridge login %s`, or set its headers in the config", e, status, c.options.Name)
		return r
	case http.StatusForbidden:
		r.err = c.errorf(task.Unavailable, "%s refuses the bridge (%s); check its headers in the config, or run `bridge login %s`", e, status, c.options.Name)
		return r
	case http.StatusTooManyRequests:
		r.err = c.errorf(task.Overloaded, "%s is getting too many requests (%s); try again later", e, status)
		r.err.RetryAfter = httperr.RetryAfter(response.Header)
		return r
	case http.StatusRequestEntityTooLarge:
		r.err = c.errorf(task.TooLarge, "the request is larger than %s accepts (%s)", e, status)
		return r
	}
	r.err = c.errorf(task.Unavailable, "%s answered %s", e, status)
	if r.status >= http.StatusInternalServerError && r.status != http.StatusServiceUnavailable {
		r.err = mayHaveRun(r.err)
	}
	if m, problem := jsonrpc.Parse(r.body, c.options.MaxDepth); problem == nil && bytes.Contains(r.body, []byte(`"jsonrpc"`)) {
		r.rpc = m.Error
	}
	return r
}

// submit posts a message whose HTTP response says only that it was taken.
func (e serverEndpoint) submit(ctx context.Context, header http.Header, doc []byte) error {
	response, err := e.do(ctx, http.MethodPost, header, doc)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !succeeded(response) {
		return e.refusal(response)
	}
	if !httpcall.IsEventStream(response) {
		_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // So that the connection is used again.
	}
	return nil
}
