package a2aside

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/crew"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/task"
)

// FollowMode says how a client learns what becomes of a task.
type FollowMode string

// The ways to follow a task.
const (
	// FollowAuto streams where the card allows it, and otherwise polls.
	FollowAuto FollowMode = ""
	// FollowStream tries to stream whatever the card says.
	FollowStream FollowMode = "stream"
	// FollowPoll asks the agent to answer at once, and polls.
	FollowPoll FollowMode = "poll"
	// FollowBlock waits for the answer in one request, for an agent that
	// cannot be polled.
	FollowBlock FollowMode = "block"
)

// ClientOptions say which agent to dial, and how. Only URL is required.
type ClientOptions struct {
	Name string // for errors and logs
	// URL is the agent's base URL, its card's URL, or the path of a card file.
	URL string
	// Endpoint and Binding override the card's.
	Endpoint, Binding string
	Follow            FollowMode
	// Keys, if any, are pinned: a card that none of them signed is refused.
	Keys agentcard.Keys

	// HTTPClient adds the credentials to card requests, JSON-RPC and
	// HTTP+JSON. It must have no total timeout.
	HTTPClient *http.Client
	// DialContext, TLS and Credentials do the same for gRPC and WebSocket.
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
	TLS         *tls.Config
	Credentials func(ctx context.Context, endpoint *url.URL) (http.Header, error)
	// HasCredentials asks for the extended card, and refuses an endpoint that
	// the card puts on another origin.
	HasCredentials bool

	// MaxReplyBytes bounds a reply, and a stream in total; 64 MiB by default.
	// MaxDepth bounds its nesting.
	MaxReplyBytes int64
	MaxDepth      int
	// Patience is how long a running task's agent may be out of reach, or go
	// on showing a question that has been answered; a minute by default.
	Patience time.Duration
	// Refresh is how often Watch fetches a card that has no cache headers; 30 s by default.
	Refresh time.Duration
	Logger  *slog.Logger
}

const (
	connectTimeout = 10 * time.Second
	// requestTimeout bounds a request that runs no task: a card, a poll, a cancel.
	requestTimeout = 30 * time.Second
	// lingerTimeout is how long tidying up may go on: the end of a stream
	// whose answer has been given, or whatever is under way at Close.
	lingerTimeout = time.Second
)

// A Client is a dialled A2A agent, on any version and binding. It connects
// when first used.
type Client struct {
	options ClientOptions

	link       atomic.Pointer[link]
	connecting chan struct{} // a lock on replacing link, which can be given up
	formerWire wire          // under that lock
	suspect    chan struct{} // tells Watch that a call found the agent gone
	unreached  atomic.Bool   // and stays set until it is seen again

	life       context.Context
	end        context.CancelFunc
	background *crew.Crew
}

var _ task.Agent = (*Client)(nil)

// NewClient returns a client for one agent.
func NewClient(options ClientOptions) *Client {
	options.HTTPClient = cmp.Or(options.HTTPClient, http.DefaultClient)
	options.MaxReplyBytes = cmp.Or(options.MaxReplyBytes, jsonrpc.DefaultMaxReplyBytes)
	options.Patience = cmp.Or(options.Patience, time.Minute)
	options.Refresh = cmp.Or(options.Refresh, 30*time.Second)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	if options.DialContext == nil {
		options.DialContext = new(net.Dialer).DialContext
	}
	life, end := context.WithCancel(context.Background())
	return &Client{
		options: options, connecting: make(chan struct{}, 1), suspect: make(chan struct{}, 1),
		life: life, end: end, background: crew.New(),
	}
}

// Close ends the client's calls and connections. Tasks at the agent go on, but
// a cancel that is under way gets a moment to arrive.
func (c *Client) Close() {
	overdue := time.AfterFunc(lingerTimeout, c.end)
	c.background.Stop()
	overdue.Stop()
	c.end()

	c.connecting <- struct{}{}
	defer func() { <-c.connecting }()
	if current := c.link.Load(); current != nil {
		current.wire.close()
	}
	if c.formerWire != nil {
		c.formerWire.close()
	}
}

func errClientClosed() error { return task.Errorf(task.Unavailable, "its client is closed") }

// Cancel asks the agent to cancel the task that ref's checkpoint names.
func (c *Client) Cancel(ctx context.Context, ref *task.Ref) (*task.Task, error) {
	taskID := readTaskMark(ref.Checkpoint).TaskID
	if taskID == "" {
		return nil, nil
	}
	cancel := func() (*task.Task, error) {
		return c.askForTask(ctx, &ref.Call, &wireCall{op: opCancel, taskID: taskID, metadata: withHost(ref.Metadata, nil)})
	}
	stopped, err := cancel()
	if task.CodeOf(err) == task.TaskNotCancelable { // a2a-go says so too while a turn is just ending in a question.
		if second, failed := cancel(); failed == nil { // Any other outcome leaves the refusal standing.
			return second, nil
		}
	}
	if errors.Is(err, errNoReply) {
		return nil, nil
	}
	return stopped, c.failure(ctx, err)
}

// Query makes an MCP read of a server behind another bridge.
func (c *Client) Query(ctx context.Context, query *task.Query) (jsontext.Value, error) {
	current, err := c.connected(ctx)
	if err != nil {
		return nil, c.failure(ctx, err)
	}
	if current.card.Server == nil {
		return nil, c.failure(ctx, task.Errorf(task.MethodNotFound, "it is not an MCP server, so it has no %s", query.Method))
	}
	call := &wireCall{op: opSend, block: true}
	call.message, call.metadata = queryAsMessage(query)
	reply, err := c.ask(ctx, &query.Call, call)
	if err != nil {
		return nil, c.failure(ctx, err)
	}
	if result := queryResult(reply.event); result != nil {
		return result, nil
	}
	return nil, c.failure(ctx, task.Errorf(task.InvalidAgentResponse, "it answered %s with no result", query.Method))
}

// askForTask is ask for a short call whose reply is a task.
func (c *Client) askForTask(ctx context.Context, from *task.Call, call *wireCall) (*task.Task, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.ask(ctx, from, call)
	if err == nil && reply.event.Task == nil {
		err = task.Errorf(task.InvalidAgentResponse, "it answered %s with no task", call.op)
	}
	return reply.event.Task, err
}

// ask makes a call that has one reply.
func (c *Client) ask(ctx context.Context, from *task.Call, call *wireCall) (wireReply, error) {
	ctx, cancel := crew.Within(ctx, c.life)
	defer cancel()
	replies, first, err := c.begin(ctx, from, call)
	if err == nil {
		replies.close()
	}
	return first, err
}

// begin makes a call and waits for its first reply.
func (c *Client) begin(ctx context.Context, from *task.Call, call *wireCall) (wireReplies, wireReply, error) {
	current, err := c.connected(ctx)
	if err != nil {
		return nil, wireReply{}, err
	}
	call.trace, call.extensions = from.Trace, current.extensionsFor(from)
	replies, first, err := current.begin(ctx, call)
	if err == nil && call.version != current.version {
		c.learnVersion(current, call.version)
	}
	if task.CodeOf(err) == task.Unavailable && ctx.Err() == nil {
		c.unreached.Store(true)
		select {
		case c.suspect <- struct{}{}:
		default:
		}
	}
	return replies, first, err
}

func isOutOfReach(err error) bool {
	code := task.CodeOf(err)
	return code == task.Unavailable || code == task.OutcomeUnknown
}

var errNoReply = task.Errorf(task.OutcomeUnknown, "it ended the call without an answer, and the call may have run")

// firstReply opens a call and passes over any replies that are no events.
func firstReply(ctx context.Context, w wire, call *wireCall) (wireReplies, wireReply, error) {
	replies, err := w.open(ctx, call)
	if err != nil {
		return nil, wireReply{}, err
	}
	for {
		first, err := replies.next()
		if err == nil && (first.card != nil || !first.event.Blank()) {
			return replies, first, nil
		}
		if err != nil {
			replies.close()
			if errors.Is(err, io.EOF) {
				err = errNoReply
			}
			return nil, wireReply{}, err
		}
	}
}

// failure returns err as callers get it: coded, and naming the agent.
func (c *Client) failure(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	failure := *task.AsError(err)
	if ctx.Err() != nil {
		failure = *task.AsError(ctx.Err())
		if cause := task.AsError(context.Cause(ctx)); cause.Code != task.Internal {
			failure = *cause
		}
	}
	if c.options.Name != "" && failure.MCP == nil {
		failure.Message = fmt.Sprintf("agent %q: %s", c.options.Name, failure.Message)
	}
	return &failure
}
