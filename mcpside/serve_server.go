package mcpside

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/seal"
	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/task"
)

// ServerOptions configure a [Server]. The zero value works.
type ServerOptions struct {
	// Wait is how long a call may run before its host gets a handle to come
	// back with. The default is 50 s, since hosts give up at about 60.
	Wait time.Duration
	// InlineLimit is how many bytes of a result's text a host gets at once.
	// Zero means all of it.
	InlineLimit int
	// Retention is how long the hub keeps a task after its last change, which
	// hosts are told as its time to live. The default is 24 h.
	Retention time.Duration
	// Sealer seals requestState. Without one, only this Server can open it.
	Sealer *seal.Sealer

	// MaxRequestBytes and MaxDepth bound a message: by default 16 MiB and 256 levels.
	MaxRequestBytes int64
	MaxDepth        int
	// MaxSessions is how many sessions a caller may have, by default 4,096.
	// One more ends the session that has been idle longest.
	MaxSessions int
	// SessionIdle is how long an unused session lasts. The default is 24 h,
	// since many hosts need a restart once they have lost theirs.
	SessionIdle time.Duration
	Timing      sse.Timing

	Version string // the bridge's own
	Logger  *slog.Logger
	// OnRefusal, if set, is told of a call for a tool that its caller is not shown.
	OnRefusal func(*task.Call, error)
}

// A Server serves MCP hosts. Authentication and the checks of Host and Origin
// belong in front of it; it takes the caller from [task.CallerFrom].
type Server struct {
	hub       task.Hub
	current   atomic.Pointer[ServerOptions]
	sessions  hostSessions
	dismissed dismissedQuestions

	open  context.Context // ends with Close
	close context.CancelFunc

	mu         sync.Mutex // orders Close and spawn
	background sync.WaitGroup
}

// NewServer returns a Server for hub's upstreams.
func NewServer(hub task.Hub, options ServerOptions) *Server {
	s := &Server{hub: hub}
	s.open, s.close = context.WithCancel(context.Background())
	s.current.Store(&ServerOptions{Sealer: seal.New([]byte(rand.Text()))})
	s.SetOptions(options)
	return s
}

// SetOptions replaces the options for what begins from now on. Sessions stay,
// and so does the Sealer if options has none.
func (s *Server) SetOptions(options ServerOptions) {
	options.Wait = cmp.Or(options.Wait, 50*time.Second)
	options.Retention = cmp.Or(options.Retention, 24*time.Hour)
	options.MaxRequestBytes = cmp.Or(options.MaxRequestBytes, jsonrpc.DefaultMaxRequestBytes)
	options.MaxSessions = cmp.Or(options.MaxSessions, 4096)
	options.SessionIdle = cmp.Or(options.SessionIdle, 24*time.Hour)
	options.Timing.Heartbeat = cmp.Or(options.Timing.Heartbeat, sse.DefaultHeartbeat)
	options.Version = cmp.Or(options.Version, "dev")
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Sealer = cmp.Or(options.Sealer, s.options().Sealer)
	s.current.Store(&options)
}

func (s *Server) options() *ServerOptions { return s.current.Load() }

// Close ends the streams that hosts hold open, and has calls that only wait
// for a stored task return its handle. Other calls run on, so Close can come
// before [http.Server.Shutdown], which would otherwise wait for those streams.
func (s *Server) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.background.Wait()
}

// spawn runs work that outlives its request, and has to end with s.open. It
// reports false if the Server is already closed.
func (s *Server) spawn(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		return false
	}
	s.background.Go(work)
	return true
}
