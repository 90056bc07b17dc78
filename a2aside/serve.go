package a2aside

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"log/slog"
	"math"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"google.golang.org/grpc"

	"mcp-a2a-bridge/internal/budget"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/task"
)

// ServerOptions configures a [Server]. The zero value serves with auth off.
type ServerOptions struct {
	// PublicURL is where clients reach the bridge, without /a2a. If it is empty,
	// a card names the scheme and host that it was asked for under.
	PublicURL string

	// Private says that auth is on. The public card then says nothing of the
	// upstream, and the extended card shows each caller its own skills.
	Private bool
	// SecuritySchemes and SecurityRequirements go on every card. They are in
	// version 1.0's form.
	SecuritySchemes, SecurityRequirements jsontext.Value

	// CheckWebhook refuses a push config's URL when it is set. Where an address
	// leads can change, so the [Pusher]'s client has to check it again.
	CheckWebhook func(ctx context.Context, url string) error

	// MaxRequestBytes limits one request; 16 MiB by default.
	MaxRequestBytes int64
	// MaxDepth limits how deeply a request nests; 256 levels by default.
	MaxDepth int
	// MaxSocketCalls limits the calls in flight on one WebSocket; 1024 by default.
	MaxSocketCalls int
	// Budget, if set, counts WebSocket messages, which HTTP middleware cannot see.
	Budget *budget.Budget
	// Heartbeat is how long a stream or socket may be quiet; 15 s by default.
	Heartbeat time.Duration
	// WriteTimeout is how long a client may leave a write unread; 30 s by default.
	WriteTimeout time.Duration

	Logger *slog.Logger
}

// A Server shows upstreams to A2A clients. It expects Host, Origin and
// credentials to have been checked, and the caller to be in each request's context.
type Server struct {
	hub     task.Hub
	options ServerOptions
	grpc    *grpc.Server

	open      context.Context // ends with Close
	endOfLife context.CancelFunc
}

// NewServer returns a Server for the upstreams of hub.
func NewServer(hub task.Hub, options ServerOptions) *Server {
	s := &Server{hub: hub}
	s.open, s.endOfLife = context.WithCancel(context.Background())
	return s.WithOptions(options)
}

// WithOptions returns a Server like s with other options. Closing either closes both.
func (s *Server) WithOptions(options ServerOptions) *Server {
	options.PublicURL = strings.TrimRight(options.PublicURL, "/")
	options.MaxRequestBytes = cmp.Or(options.MaxRequestBytes, jsonrpc.DefaultMaxRequestBytes)
	options.MaxSocketCalls = cmp.Or(options.MaxSocketCalls, 1024)
	options.Heartbeat = cmp.Or(options.Heartbeat, sse.DefaultHeartbeat)
	options.WriteTimeout = cmp.Or(options.WriteTimeout, sse.DefaultWriteTimeout)
	options.Logger = cmp.Or(options.Logger, slog.Default())

	if options.Budget == nil {
		options.Budget = new(budget.Budget)
		options.Budget.SetLimit(math.MaxInt64)
	}

	next := &Server{hub: s.hub, options: options, open: s.open, endOfLife: s.endOfLife}
	next.grpc = newGRPCServer(next)
	return next
}

// Serve answers a request for one upstream, or for [task.AllServers]. rest is
// the path below that agent's base: JSON-RPC is at the base itself, WebSocket
// at /ws, and HTTP+JSON everywhere else.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, upstream, rest string) {
	switch rest = strings.Trim(rest, "/"); {
	case rest == "" && r.Method == http.MethodPost:
		s.serveJSONRPC(w, r, upstream)
	case rest == "", rest == ".well-known/agent-card.json", rest == ".well-known/agent.json":
		s.ServeCard(w, r, upstream)
	case rest == "ws":
		s.serveWebSocket(w, r, upstream)
	default:
		s.serveREST(w, r, upstream, rest)
	}
}

// Close ends event streams on every binding, and WebSockets, which would otherwise
// hold up [http.Server.Shutdown] or outlive it. Their tasks go on.
func (s *Server) Close() { s.endOfLife() }

// contain, when deferred, turns a panic into an error. It does for gRPC's and
// WebSocket's goroutines what net/http does for its own.
func (s *Server) contain(err *error) {
	if cause := recover(); cause != nil {
		s.options.Logger.Error("an A2A call panicked", "cause", cause, "stack", string(debug.Stack()))
		*err = task.Errorf(task.Internal, "the bridge failed on this call; its log has the cause")
	}
}
