package mcpside

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/task"
)

// An sseTransport speaks HTTP+SSE: the server says everything on one stream,
// which begins by naming where to post.
type sseTransport struct {
	conn     *serverConn
	messages serverEndpoint
}

func (c *Client) dialSSE(ctx context.Context, key sessionKey, endpoint serverEndpoint) (_ *serverConn, err error) {
	conn := c.newConn(key)
	conn.reached = agentcard.Reached{Binding: TransportSSE, Endpoint: endpoint.String()}
	defer context.AfterFunc(ctx, func() { conn.lose(c.gaveUp(ctx)) })()
	defer func() {
		if err != nil {
			conn.lose(err)
		}
	}()

	stream, err := endpoint.events(conn.ctx, http.Header{"Accept": {mediaEvents}})
	if err != nil {
		return nil, err
	}
	events := sse.NewReader(stream.Body, c.options.MaxReplyBytes)
	messages, err := endpoint.announced(events)
	if err != nil {
		stream.Body.Close()
		return nil, err
	}
	conn.transport = &sseTransport{conn: conn, messages: messages}
	// The session's own work is still counted, so this cannot race with Close.
	c.work.Go(func() {
		defer stream.Body.Close()
		for {
			event, err := events.Next()
			if err != nil {
				conn.breakOff(c.errorf(task.Unavailable, "the event stream from %s ended: %v", endpoint, err))
				return
			}
			conn.receiveEvent(event, nil)
		}
	})
	return conn, nil
}

// announced reads the endpoint that a stream begins with.
func (e serverEndpoint) announced(events *sse.Reader) (serverEndpoint, error) {
	for {
		event, err := events.Next()
		if err != nil {
			return e, e.client.errorf(task.Unavailable, "the event stream from %s named no endpoint: %v", e, err)
		}
		if event.Type != "endpoint" {
			continue
		}
		address, err := e.url.Parse(strings.TrimSpace(string(event.Data)))
		if err != nil || address.Scheme != e.url.Scheme || !strings.EqualFold(address.Host, e.url.Host) {
			return e, e.client.errorf(task.Unavailable, "%s wants messages posted outside its own origin; give the URL that it knows itself by", e)
		}
		return serverEndpoint{client: e.client, url: address}, nil
	}
}

// request does not wait for its POST, which some servers answer only once the
// call is over.
func (t *sseTransport) request(_ context.Context, x *exchange, doc []byte) {
	client := t.conn.client
	header := http.Header{"Content-Type": {mediaJSON}}
	if call := x.request.call; call != nil {
		call.Trace.SetHeaders(header)
	}
	sending := client.spawn(&client.work, func() {
		err := t.messages.submit(t.conn.ctx, header, doc)
		refusal, refused := errors.AsType[*serverRefusal](err)
		switch {
		case err == nil || t.conn.ctx.Err() != nil:
		case refused && refusal.status == http.StatusNotFound && x.request.method != methodInitialize:
			t.conn.loseStale(x)
		case refused && refusal.rpc != nil:
			x.deliver(serverMessage{Error: refusal.rpc})
		default:
			x.fail(err)
		}
	})
	if !sending {
		x.fail(client.errClosed())
	}
}

func (t *sseTransport) post(ctx context.Context, doc []byte) error {
	return t.messages.submit(ctx, http.Header{"Content-Type": {mediaJSON}}, doc)
}

// close has nothing to do: the stream has ended with the connection's context.
func (t *sseTransport) close() {}
