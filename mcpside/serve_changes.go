package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

const (
	// maxSubscriptions is how many resources, and how many tasks, a host may
	// follow in one session or on one stream.
	maxSubscriptions = 1024
	rewatchPause     = time.Second
)

// A changeFilter says which changes a host wants to hear of.
type changeFilter struct {
	tools, prompts, resources bool
	uris                      []string
}

// watchChanges tells a host of changes until ctx ends or notify fails. It calls
// inPlace once none can be missed, and fails if the hub refuses the watch. An
// upstream that is down, now or later, is tried again until it is back.
func (s *Server) watchChanges(ctx context.Context, call task.Call, filter changeFilter, inPlace func() error, notify hostNotifier) error {
	for again := false; ; again = true {
		first := true
		for change, err := range s.hub.Watch(ctx, &task.WatchRequest{Call: call, Resources: filter.uris}) {
			switch {
			case first && !again && (err == nil || task.CodeOf(err) == task.Unavailable):
				err = inPlace()
			case first && !again:
			case err != nil:
				continue
			case first:
				err = filter.tell(task.Change{Card: true, Prompts: true, Resources: true}, notify)
			default:
				// The merged endpoint lists its agents' cards as resources.
				change.Resources = change.Resources || change.Card && call.Upstream == task.AllAgents
				err = filter.tell(change, notify)
			}
			if first = false; err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(rewatchPause):
		}
	}
}

type hostNotifier func(method string, params jsontext.Value) error

func (filter changeFilter) tell(change task.Change, notify hostNotifier) error {
	var err error
	if change.Card && filter.tools {
		err = notify(notifyToolsChanged, nil)
	}
	if err == nil && change.Prompts && filter.prompts {
		err = notify(notifyPromptsChanged, nil)
	}
	if err == nil && change.Resources && filter.resources {
		err = notify(notifyResourcesChanged, nil)
	}
	if err == nil && concernsAny(change.Resource, filter.uris) {
		err = notify(notifyResourceUpdated, rawjson.Set(nil, "uri", rawjson.Quote(change.Resource)))
	}
	return err
}

// A sessionWatch tells a session's host of changes, on the stream that it has
// for messages that belong to no request.
type sessionWatch struct {
	replacing sync.Mutex // guards uris and stop
	uris      map[string]bool
	stop      context.CancelFunc
	placed    atomic.Bool // so that no list waits for a subscription

	mu       sync.Mutex
	streams  []hostStream    // the latest last
	fellBack bool            // the stream that was attached last has gone, and an older one may be dead unnoticed
	missed   map[string]bool // the lists that changed while the host had no stream that it surely reads
}

// attach gives the session a stream, and tells the host what it has missed.
func (session *hostSession) attach(stream hostStream) {
	session.watch.mu.Lock()
	missed := session.watch.missed
	session.watch.streams, session.watch.missed = append(session.watch.streams, stream), nil
	session.watch.fellBack = false
	session.watch.mu.Unlock()
	for method := range missed {
		session.tell(method, nil)
	}
}

func (session *hostSession) detach(stream hostStream) {
	watch := &session.watch
	watch.mu.Lock()
	defer watch.mu.Unlock()
	watch.fellBack = watch.fellBack || watch.streams[len(watch.streams)-1] == stream
	watch.streams = slices.DeleteFunc(watch.streams, func(other hostStream) bool { return other == stream })
}

// tell sends a notification that belongs to no request, on the latest stream that takes it.
func (session *hostSession) tell(method string, params jsontext.Value) {
	watch := &session.watch
	watch.mu.Lock()
	defer watch.mu.Unlock()
	heard := !watch.fellBack && len(watch.streams) > 0
	for _, stream := range slices.Backward(watch.streams) {
		if sendToHost(stream, nil, method, params) == nil {
			break
		}
		heard = false
	}
	if heard || params != nil {
		return
	}
	if watch.missed == nil {
		watch.missed = map[string]bool{}
	}
	watch.missed[method] = true
}

// streamTo serves a session's GET.
func (session *hostSession) streamTo(ctx context.Context, reply *httpReply) {
	if !acceptsEvents(reply.request.Header) {
		reply.refuse(http.StatusNotAcceptable, nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "Accept must include text/event-stream"))
		return
	}
	session.watchOnce(ctx)
	session.attach(reply)
	defer session.detach(reply)
	if reply.flush() != nil {
		return
	}
	select {
	case <-ctx.Done():
	case <-session.open.Done():
	}
}

// watchOnce starts the session's watch, unless it has one.
func (session *hostSession) watchOnce(ctx context.Context) {
	if session.watch.placed.Load() {
		return
	}
	session.watch.replacing.Lock()
	defer session.watch.replacing.Unlock()
	if session.watch.stop != nil {
		return
	}
	if err := session.replaceWatch(ctx, nil); err != nil && ctx.Err() == nil && session.open.Err() == nil {
		session.server.options().Logger.Warn("a host will not hear of changes", "upstream", session.call.Upstream, "error", err)
	}
}

// subscribe adds a resource to the session's watch, or takes one off.
func (session *hostSession) subscribe(ctx context.Context, uri string, on bool) error {
	if uri == "" {
		return jsonrpc.Errorf(jsonrpc.InvalidParams, `the request needs the string "uri"`)
	}
	session.watch.replacing.Lock()
	defer session.watch.replacing.Unlock()
	if session.watch.uris[uri] == on {
		return nil
	}
	uris := map[string]bool{uri: true}
	if maps.Copy(uris, session.watch.uris); !on {
		delete(uris, uri)
	}
	if len(uris) > maxSubscriptions {
		return jsonrpc.Errorf(jsonrpc.InvalidParams, "a session can subscribe to at most %d resources", maxSubscriptions)
	}
	return session.replaceWatch(ctx, uris)
}

// replaceWatch stops the old watch only once the new is in place, so that no
// change falls between them.
func (session *hostSession) replaceWatch(ctx context.Context, uris map[string]bool) error {
	watching, stop := context.WithCancel(session.open)
	filter := changeFilter{tools: true, prompts: true, resources: true, uris: slices.Sorted(maps.Keys(uris))}
	placed := make(chan error, 2)
	session.server.spawn(func() {
		placed <- session.server.watchChanges(watching, session.call, filter,
			func() error { placed <- nil; return nil },
			func(method string, params jsontext.Value) error { session.tell(method, params); return nil })
	})
	var err error
	select {
	case err = <-placed:
	case <-watching.Done():
		err = watching.Err()
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		stop()
		return err
	}
	if session.watch.stop != nil {
		session.watch.stop()
	}
	session.watch.uris, session.watch.stop = uris, stop
	session.watch.placed.Store(true)
	return nil
}
