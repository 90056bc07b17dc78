package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

const (
	// postTimeout bounds the sending of a notification or a response.
	postTimeout = 30 * time.Second
	// maxUnsentReplies keeps a server that asks and never reads from piling up answers.
	maxUnsentReplies = 256
	// afterCancel is how long a cancelled call is thought to be able to speak.
	afterCancel = 30 * time.Second
)

// A serverTransport carries messages to a server, and gives those that come
// back to [serverConn.receive].
type serverTransport interface {
	// request sends a request. What goes wrong goes to [exchange.fail].
	request(ctx context.Context, x *exchange, doc []byte)
	// post sends a notification or a response.
	post(ctx context.Context, doc []byte) error
	// close is called once, when the connection has been lost.
	close()
}

// A serverConn is one process or session of a server, whatever its transport.
type serverConn struct {
	client    *Client
	key       sessionKey
	transport serverTransport

	// ctx ends when the connection is lost.
	ctx  context.Context
	lose context.CancelCauseFunc

	// These are settled before the connection is shared.
	stateless bool // revision 2026-07-28
	server    agentcard.Server
	reached   agentcard.Reached

	toolsChanged  atomic.Bool
	watched       atomic.Int32 // by how many watches
	unsentReplies atomic.Int32

	mu        sync.Mutex
	lastID    int64
	exchanges map[int64]*exchange
	watchers  map[*exchange]struct{}
	cancelled map[string]time.Time // when each caller last left a call running
	logLevel  mcp.LoggingLevel

	subscribing sync.Mutex
	subscribers map[string]int // by resource
}

func (c *Client) newConn(key sessionKey) *serverConn {
	conn := &serverConn{
		client: c, key: key,
		exchanges: map[int64]*exchange{}, watchers: map[*exchange]struct{}{},
		cancelled: map[string]time.Time{}, subscribers: map[string]int{},
	}
	conn.ctx, conn.lose = context.WithCancelCause(c.ctx)
	return conn
}

// lost says why the connection ended.
func (c *serverConn) lost() error {
	if cause := context.Cause(c.ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return c.client.errClosed()
}

func (c *serverConn) isStale() bool { return errors.Is(context.Cause(c.ctx), errStaleSession) }

// breakOff loses the connection, and with it every request in flight.
func (c *serverConn) breakOff(reason error) {
	c.lose(reason)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, x := range c.exchanges {
		x.fail(mayHaveRun(c.lost()))
	}
}

// loseStale loses a session that the server refused x for. Both happen under
// the lock, so that x is not taken for a request that may have run.
func (c *serverConn) loseStale(x *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lose(errStaleSession)
	x.fail(errStaleSession)
}

// open sends a request, and returns its exchange even if that failed.
func (c *serverConn) open(ctx context.Context, request *serverRequest) *exchange {
	x := &exchange{conn: c, request: request, wake: make(chan struct{}, 1)}
	c.mu.Lock()
	gone := c.ctx.Err() != nil
	if !gone {
		c.lastID++
		x.id, c.exchanges[c.lastID] = c.lastID, x
	}
	c.mu.Unlock()

	switch {
	case gone:
		x.fail(c.lost())
	case ctx.Err() != nil:
		x.fail(c.client.gaveUp(ctx))
	default:
		stateless := c.stateless || request.method == methodDiscover
		c.transport.request(ctx, x, request.encode(x.rawID(), c.client.info, stateless))
	}
	return x
}

func (c *serverConn) forget(x *exchange, running bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.exchanges, x.id)
	if call := x.request.call; running && call != nil {
		c.cancelled[call.Caller.Name] = time.Now()
		c.expireCancelled()
	}
}

func (c *serverConn) expireCancelled() {
	for caller, at := range c.cancelled {
		if time.Since(at) > afterCancel {
			delete(c.cancelled, caller)
		}
	}
}

func (c *serverConn) busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.exchanges)+len(c.watchers) > 0
}

// hasCalls reports whether the server is working for some caller.
func (c *serverConn) hasCalls() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, x := range c.exchanges {
		if x.request.call != nil {
			return true
		}
	}
	return false
}

// ask makes one of the bridge's own requests on this very connection.
func (c *serverConn) ask(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
	x := c.open(ctx, &serverRequest{method: method, params: params})
	defer x.close()
	return x.result(ctx)
}

// can reports whether the server declared a capability.
func (c *serverConn) can(path ...string) bool {
	kind := rawjson.Get(c.server.Capabilities, path...).Kind()
	return kind == '{' || kind == 't'
}

// raiseLogLevel has a session log at least as much as a caller wants. The level
// is the whole session's, so each call filters what it hears.
func (c *serverConn) raiseLogLevel(ctx context.Context, call *task.Call) {
	if c.stateless || call == nil || call.Host == nil || call.Host.LogLevel == "" || !c.can("logging") {
		return
	}
	wanted := mcp.LoggingLevel(call.Host.LogLevel)
	c.mu.Lock()
	raise := wanted.ShouldSendTo(mcp.LoggingLevelDebug) && !wanted.ShouldSendTo(c.logLevel)
	if raise {
		c.logLevel = wanted
	}
	c.mu.Unlock()
	if !raise {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, c.client.options.ProbeTimeout)
	defer cancel()
	if _, err := c.ask(ctx, methodSetLevel, paramsOf("level", string(wanted))); err != nil {
		c.client.log.Debug("the server's log level was not set", "error", err)
	}
}

func notificationOf(method string, params jsontext.Value) []byte {
	var w rawjson.Writer
	jsonrpc.BeginCall(&w, nil, method)
	w.Raw(params)
	w.EndObject()
	return w.Bytes
}

func responseOf(id, result jsontext.Value) []byte {
	var w rawjson.Writer
	jsonrpc.BeginResult(&w, id)
	w.Raw(result)
	w.EndObject()
	return w.Bytes
}

// refuse answers a server's request with an error.
func (c *serverConn) refuse(id jsontext.Value, failure *jsonrpc.Error) {
	var w rawjson.Writer
	jsonrpc.WriteError(&w, id, failure)
	c.replyLater(w.Bytes)
}

// replyLater is postLater for what the server brought on itself.
func (c *serverConn) replyLater(doc []byte) {
	if c.unsentReplies.Load() < maxUnsentReplies {
		c.postLater(doc)
	}
}

// postLater sends a message that nobody waits for.
func (c *serverConn) postLater(doc []byte) {
	c.unsentReplies.Add(1)
	c.client.spawn(&c.client.posts, func() {
		defer c.unsentReplies.Add(-1)
		ctx, cancel := context.WithTimeout(c.ctx, postTimeout)
		defer cancel()
		if err := c.transport.post(ctx, doc); err != nil {
			c.client.log.Debug("a message to the server was not sent", "error", err)
		}
	})
}
