package mcpside

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// The transports, as [ClientOptions] and a card name them.
const (
	TransportStdio = "stdio"
	TransportHTTP  = "http" // Streamable HTTP
	TransportSSE   = "sse"  // the HTTP+SSE transport of 2024-11-05
)

// farewellTimeout bounds each step of taking leave of a server over HTTP.
const farewellTimeout = 2 * time.Second

// ClientOptions say how to reach a server: by Command or by URL. Every other
// field has a default.
type ClientOptions struct {
	// Name is the upstream's, for errors and logs.
	Name string

	Command string
	Args    []string
	Env     map[string]string // added to a minimal environment
	Dir     string

	URL string
	// Transport is TransportHTTP or TransportSSE. Empty tries them in that order.
	Transport string
	// HTTP adds the server's credentials. It must have no total timeout.
	HTTP *http.Client

	// Isolate gives each caller a process or session of its own.
	Isolate bool
	// MaxSessions caps the processes or sessions beside the shared one (32).
	MaxSessions int
	// IdleTimeout ends one of those when it has been unused for so long (30 min).
	IdleTimeout time.Duration

	// StartTimeout is how long a server may take to start, or to list its tools (2 min).
	StartTimeout time.Duration
	// ProbeTimeout is how long server/discover may go unanswered before
	// initialize is tried as well (3 s).
	ProbeTimeout time.Duration
	// Refresh is the longest that a list of tools is taken on trust (1 min).
	Refresh time.Duration

	// MaxReplyBytes and MaxDepth limit each message from the server (64 MiB, 256).
	MaxReplyBytes int64
	MaxDepth      int

	// Version is the bridge's, which the server is told.
	Version string
	Log     *slog.Logger
}

// A Client is an MCP server as a [task.Agent]. It connects when first used.
type Client struct {
	options ClientOptions
	log     *slog.Logger
	info    jsontext.Value // what we say of ourselves

	// Close waits a little for posts, ends ctx, and waits for all other work.
	ctx         context.Context
	stop        context.CancelFunc
	posts, work sync.WaitGroup

	described atomic.Pointer[description]
	listing   chan struct{} // held while the tools are listed

	mu       sync.Mutex
	closing  bool
	sessions map[sessionKey]*session
	held     map[string]*heldCall
}

var _ task.Agent = (*Client)(nil)

// NewClient returns a Client, which must be closed.
func NewClient(options ClientOptions) *Client {
	options.HTTP = cmp.Or(options.HTTP, http.DefaultClient)
	options.MaxSessions = cmp.Or(options.MaxSessions, 32)
	options.IdleTimeout = cmp.Or(options.IdleTimeout, 30*time.Minute)
	options.StartTimeout = cmp.Or(options.StartTimeout, 2*time.Minute)
	options.ProbeTimeout = cmp.Or(options.ProbeTimeout, 3*time.Second)
	options.Refresh = cmp.Or(options.Refresh, time.Minute)
	options.MaxReplyBytes = cmp.Or(options.MaxReplyBytes, jsonrpc.DefaultMaxReplyBytes)

	var info rawjson.Writer
	info.BeginObject()
	info.Key("name").Str("mcp-a2a-bridge")
	info.Key("version").Str(cmp.Or(options.Version, "dev"))
	info.EndObject()

	c := &Client{
		options: options, info: info.Bytes,
		log:      cmp.Or(options.Log, slog.New(slog.DiscardHandler)).With("upstream", options.Name),
		listing:  make(chan struct{}, 1),
		sessions: map[sessionKey]*session{}, held: map[string]*heldCall{},
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Close ends every call, session and child process, and waits until they are gone.
func (c *Client) Close() error {
	c.mu.Lock()
	held := maps.Clone(c.held)
	clear(c.held)
	c.mu.Unlock()
	for _, call := range held {
		call.dismiss()
	}

	// Cancellations that are on their way get a moment to arrive.
	c.mu.Lock()
	c.closing = true
	c.mu.Unlock()
	giveUp := time.AfterFunc(farewellTimeout, c.stop)
	c.posts.Wait()
	giveUp.Stop()

	c.stop()
	c.work.Wait()
	return nil
}

// spawn runs work in a group that Close waits for, or reports false after Close.
func (c *Client) spawn(group *sync.WaitGroup, work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return false
	}
	group.Go(work)
	return true
}

func (c *Client) errorf(code task.Code, format string, args ...any) *task.Error {
	return task.Errorf(code, "server %q: %s", c.options.Name, fmt.Sprintf(format, args...))
}

func (c *Client) errClosed() *task.Error {
	return c.errorf(task.Unavailable, "the bridge has closed its connection")
}

// gaveUp is the error of an operation whose context has ended.
func (c *Client) gaveUp(ctx context.Context) *task.Error {
	return c.errorf(task.CodeOf(ctx.Err()), "stopped waiting for it: %v", context.Cause(ctx))
}

const outcomeInDoubt = "; the call may or may not have run"

// mayHaveRun returns err as the failure of a request that was sent.
func mayHaveRun(err error) *task.Error {
	return &task.Error{Code: task.OutcomeUnknown, Message: err.Error() + outcomeInDoubt}
}

// serverErrorOf returns the JSON-RPC error that a server gave, if err is one.
func serverErrorOf(err error) *jsonrpc.Error {
	if refusal, ok := errors.AsType[*serverRefusal](err); ok {
		return refusal.rpc
	}
	if failure, ok := errors.AsType[*task.Error](err); ok {
		return failure.MCP
	}
	return nil
}

// rest waits for a while, and reports false if ctx ends first.
func rest(ctx context.Context, while time.Duration) bool {
	timer := time.NewTimer(while)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
