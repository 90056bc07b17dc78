package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A sessionKey says which process or session serves a call. The zero key is
// the shared one, which the card comes from.
//
// A server that begins with initialize learns what its client can do only
// then. So that it is offered sampling and roots only for callers that have
// them, those callers get another session.
type sessionKey struct {
	Caller        string `json:"caller,omitzero"`
	Sampling      bool   `json:"sampling,omitzero"`
	SamplingTools bool   `json:"samplingTools,omitzero"`
	Roots         bool   `json:"roots,omitzero"`
}

// capabilities is what initialize offers. Every caller can answer a form, if
// only through a tool of the bridge's.
func (k sessionKey) capabilities() jsontext.Value {
	offer := jsontext.Value(`{"elicitation":{"form":{},"url":{}}}`)
	switch {
	case k.SamplingTools:
		offer = rawjson.Set(offer, "sampling", []byte(`{"tools":{}}`))
	case k.Sampling:
		offer = rawjson.Set(offer, "sampling", []byte(`{}`))
	}
	if k.Roots {
		offer = rawjson.Set(offer, "roots", []byte(`{}`))
	}
	return offer
}

// offers reports whether a server may make a request of this method.
func (k sessionKey) offers(method string) bool {
	return method == methodElicit || method == methodSample && k.Sampling || method == methodRootList && k.Roots
}

// keyFor picks the session for a call, given what the shared one is like.
func (c *Client) keyFor(call *task.Call, shared *serverConn) sessionKey {
	var key sessionKey
	isChild := c.options.Command != ""
	if c.options.Isolate && (isChild || !shared.stateless) {
		key.Caller = call.Caller.Name
	}
	if shared.stateless || call.Host == nil {
		return key
	}
	for name, value := range rawjson.Members(call.Host.Capabilities) {
		switch {
		case value.Kind() != '{':
		case name == "sampling":
			key.Sampling, key.SamplingTools = true, rawjson.Get(value, "tools") != nil
		case name == "roots" && (!isChild || c.options.Isolate):
			// A server remembers roots, and a child may take them for leave
			// to read our own disk, so they never reach a shared one.
			key.Roots, key.Caller = true, call.Caller.Name
		}
	}
	return key
}

// A session is a connection, or the attempt to make one that its callers share.
type session struct {
	ready chan struct{} // closed once conn or err is set
	conn  *serverConn
	err   error
	used  time.Time // guarded by Client.mu
}

func (s *session) settled() bool {
	select {
	case <-s.ready:
		return true
	default:
		return false
	}
}

func (s *session) over() bool { return s.settled() && (s.err != nil || s.conn.ctx.Err() != nil) }

func (s *session) idle() bool { return s.settled() && s.err == nil && !s.conn.busy() }

// connect returns the connection for a key, making it if there is none.
func (c *Client) connect(ctx context.Context, key sessionKey) (*serverConn, error) {
	s, err := c.sessionFor(key)
	if err != nil {
		return nil, err
	}
	if !s.settled() {
		select {
		case <-s.ready:
		case <-ctx.Done():
			return nil, c.gaveUp(ctx)
		}
	}
	return s.conn, s.err
}

func (c *Client) sessionFor(key sessionKey) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return nil, c.errClosed()
	}
	s := c.sessions[key]
	if s == nil || s.over() {
		if key != (sessionKey{}) && !c.makeRoom() {
			refusal := c.errorf(task.Overloaded, "it has %d callers with a session of their own, which is the limit (limits.sessionsPerUpstream)", c.options.MaxSessions)
			refusal.RetryAfter = time.Minute
			return nil, refusal
		}
		s = &session{ready: make(chan struct{})}
		c.sessions[key] = s
		c.work.Go(func() { c.keep(key, s) })
	}
	s.used = time.Now()
	return s, nil
}

// makeRoom forgets sessions that are over, and reports whether another fits. A
// live one is never dropped for a newcomer, since its caller's state is in it.
func (c *Client) makeRoom() bool {
	own := 0
	for key, s := range c.sessions {
		if s.over() {
			delete(c.sessions, key)
		} else if key != (sessionKey{}) {
			own++
		}
	}
	return own < c.options.MaxSessions
}

// keep makes a session's connection, and ends it once it is lost or has idled.
func (c *Client) keep(key sessionKey, s *session) {
	s.conn, s.err = c.negotiate(key)
	close(s.ready)
	if s.err != nil {
		return
	}
	defer s.conn.transport.close()
	if key == (sessionKey{}) {
		<-s.conn.ctx.Done()
		return
	}
	for rest(s.conn.ctx, c.options.IdleTimeout/4) {
		c.mu.Lock()
		if !s.idle() {
			s.used = time.Now()
		} else if time.Since(s.used) >= c.options.IdleTimeout {
			s.conn.lose(c.errorf(task.Unavailable, "the session was closed as unused"))
		}
		c.mu.Unlock()
	}
}

// errStaleSession marks a request that was refused for its session, unread.
var errStaleSession = errors.New("the server no longer knows the session")

// begin sends a request and waits for the first message about it. The exchange
// is the caller's to close. A request that met a stale session did not run, so
// it is sent once more, on a new one.
func (c *Client) begin(ctx context.Context, key sessionKey, request *serverRequest) (*exchange, serverMessage, error) {
	for retried := false; ; retried = true {
		conn, err := c.connect(ctx, key)
		if err != nil {
			return nil, serverMessage{}, err
		}
		conn.raiseLogLevel(ctx, request.call)
		x := conn.open(ctx, request)
		first, err := x.next(ctx)
		if err == nil {
			return x, first, nil
		}
		x.close()
		if !errors.Is(err, errStaleSession) {
			return nil, first, err
		}
		if retried {
			return nil, first, c.errorf(task.Unavailable, "it refuses even a new session; behind a load balancer, it needs sticky routing")
		}
	}
}

// ask makes a request and returns its result, passing over whatever comes first.
func (c *Client) ask(ctx context.Context, key sessionKey, request *serverRequest) (jsontext.Value, error) {
	x, first, err := c.begin(ctx, key, request)
	if err != nil {
		return nil, err
	}
	defer x.close()
	return x.resultFrom(ctx, first)
}
