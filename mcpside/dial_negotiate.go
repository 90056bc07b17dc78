package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// negotiate starts or reaches the server, and settles a revision with it. No
// caller's call has been sent yet, so whatever fails, nothing ran.
func (c *Client) negotiate(key sessionKey) (*serverConn, error) {
	ctx, cancel := context.WithTimeout(c.ctx, c.options.StartTimeout)
	defer cancel()
	dial := c.negotiateURL
	if c.options.Command != "" {
		dial = c.negotiateChild
	}
	conn, err := dial(ctx, key)
	switch {
	case err == nil:
		c.log.Debug("connected to the server", "transport", conn.reached.Binding, "revision", conn.reached.Version)
		return conn, nil
	case c.ctx.Err() != nil:
		return nil, c.errClosed()
	case ctx.Err() != nil:
		return nil, c.errorf(task.Unavailable, "it did not answer within %s; check that it is an MCP server", c.options.StartTimeout)
	}
	return nil, c.nothingRan("it would not start a session", err)
}

// nothingRan returns the failure of one of the bridge's own requests as that
// of the call that needed it.
func (c *Client) nothingRan(what string, err error) *task.Error {
	failure := task.AsError(err)
	switch {
	case failure.MCP != nil:
		return c.errorf(task.Unavailable, "%s: %v", what, failure.MCP)
	case errors.Is(err, errStaleSession):
		return c.errorf(task.Unavailable, "%s: %v", what, err)
	case failure.Code == task.Overloaded:
		return failure
	}
	return task.Errorf(task.Unavailable, "%s", strings.TrimSuffix(failure.Message, outcomeInDoubt))
}

func (c *Client) negotiateChild(ctx context.Context, key sessionKey) (*serverConn, error) {
	conn, err := c.dialChild(key)
	if err != nil {
		return nil, err
	}
	err = conn.handshake(ctx)
	exited := conn.ctx.Err() != nil
	if err = conn.discard(err); err == nil || !exited || ctx.Err() != nil {
		return conn, err
	}
	// Some old servers exit at a method that they do not know.
	if conn, err = c.dialChild(key); err != nil {
		return nil, err
	}
	return conn, conn.discard(conn.initialize(ctx))
}

func (c *Client) negotiateURL(ctx context.Context, key sessionKey) (*serverConn, error) {
	endpoint, err := c.endpoint()
	if err != nil {
		return nil, err
	}
	var refusal *serverRefusal
	if c.options.Transport != TransportSSE {
		conn := c.dialStreamable(key, endpoint)
		err = conn.discard(conn.handshake(ctx))
		if c.options.Transport != "" || !errors.As(err, &refusal) || !refusal.suggestsSSE() {
			return conn, err
		}
	}
	conn, err := c.dialSSE(ctx, key, endpoint)
	if other, refused := errors.AsType[*serverRefusal](err); refused && refusal != nil && other.status != http.StatusUnauthorized {
		return nil, task.Errorf(task.Unavailable, "%v to initialize, and offers no HTTP+SSE stream either; check the URL, which often ends in /mcp or /sse", refusal)
	}
	if err != nil {
		return nil, err
	}
	return conn, conn.discard(conn.initialize(ctx))
}

func (r *serverRefusal) suggestsSSE() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed
}

// discard ends a connection whose handshake failed, if it did, and returns err.
func (c *serverConn) discard(err error) error {
	if err != nil {
		c.lose(err)
		c.transport.close()
	}
	return err
}

// handshake tries the latest revision, then initialize.
func (c *serverConn) handshake(ctx context.Context) error {
	probe := c.open(ctx, &serverRequest{method: methodDiscover})
	defer probe.close()
	patience, cancel := context.WithTimeout(ctx, c.client.options.ProbeTimeout)
	defer cancel()
	result, err := probe.result(patience)

	if err != nil && patience.Err() != nil {
		return c.handshakeAfterSilence(ctx, probe)
	}
	if refused := serverErrorOf(err); refused != nil && refused.Code == codeUnsupportedRevision &&
		slices.Contains(stringsAt(refused.Data, "supported"), revision20260728) {
		result, _ = c.ask(ctx, methodDiscover, nil) // It has just said that it speaks ours.
	}
	if c.adoptDiscovery(result) {
		return nil
	}
	return c.initialize(ctx)
}

// handshakeAfterSilence deals with a server that is either old and ignores what
// it does not know, or slow to start. Only the latter answers both requests.
func (c *serverConn) handshakeAfterSilence(ctx context.Context, probe *exchange) error {
	welcome, refused := c.askInitialize(ctx)
	const outOfOrder = time.Second // The two answers may come in either order.
	patience, cancel := context.WithTimeout(ctx, outOfOrder)
	defer cancel()
	discovery, _ := probe.result(patience)
	if refused == nil && discovery != nil {
		// It took both, and may now hold us to the session.
		discovery, _ = c.ask(patience, methodDiscover, nil)
	}
	if c.adoptDiscovery(discovery) {
		return nil
	}
	if refused != nil {
		return refused
	}
	return c.adoptSession(ctx, welcome)
}

func (c *serverConn) adoptDiscovery(result jsontext.Value) bool {
	if !slices.Contains(stringsAt(result, "supportedVersions"), revision20260728) {
		return false
	}
	c.stateless, c.reached.Version, c.server = true, revision20260728, serverIn(result)
	return true
}

func (c *serverConn) initialize(ctx context.Context) error {
	welcome, err := c.askInitialize(ctx)
	if err != nil {
		return err
	}
	return c.adoptSession(ctx, welcome)
}

// askInitialize offers the last revision with sessions. A server should answer
// with its own, but some refuse and list theirs.
func (c *serverConn) askInitialize(ctx context.Context) (jsontext.Value, error) {
	params := rawjson.Set(rawjson.Set(nil, "capabilities", c.key.capabilities()), "clientInfo", c.client.info)
	offer := func(revision string) (jsontext.Value, error) {
		return c.ask(ctx, methodInitialize, rawjson.Set(params, "protocolVersion", rawjson.Quote(revision)))
	}
	welcome, err := offer(revision20251125)
	if refused := serverErrorOf(err); refused != nil {
		if theirs := slices.DeleteFunc(stringsAt(refused.Data, "supported"), func(revision string) bool {
			return !isSessionRevision(revision)
		}); len(theirs) > 0 {
			return offer(slices.Max(theirs))
		}
	}
	return welcome, err
}

func (c *serverConn) adoptSession(ctx context.Context, welcome jsontext.Value) error {
	revision := rawjson.GetString(welcome, "protocolVersion")
	if !isSessionRevision(revision) {
		return c.client.errorf(task.Unavailable, "it speaks MCP revision %q, and the bridge speaks %s", revision, strings.Join(revisions(), ", "))
	}
	c.reached.Version, c.server = revision, serverIn(welcome)
	streamable, isStreamable := c.transport.(*streamableTransport)
	if isStreamable {
		streamable.revision.Store(&revision)
	}
	if err := c.transport.post(ctx, notificationOf(notifyInitialized, jsontext.Value(`{}`))); err != nil {
		return err
	}
	if isStreamable {
		streamable.openStanding(ctx)
	}
	if c.key.Roots {
		// A server that wants roots for the whole session asks at once. That is
		// no call's question, so let it pass before there is a call to tie it to.
		patience, cancel := context.WithTimeout(ctx, c.client.options.ProbeTimeout)
		defer cancel()
		_, _ = c.ask(patience, methodPing, nil)
	}
	return nil
}

// serverIn reads the result of server/discover or of initialize.
func serverIn(result jsontext.Value) agentcard.Server {
	object := func(path ...string) jsontext.Value {
		return rawjson.NewReader(rawjson.Get(result, path...)).RawObject()
	}
	server := agentcard.Server{
		Info: object("_meta", metaServerInfo), Capabilities: object("capabilities").Clone(),
		Instructions: rawjson.GetString(result, "instructions"),
	}
	for _, capability := range rawjson.Members(server.Capabilities) {
		rawjson.MendEmptyObject(capability)
	}
	if server.Info == nil {
		server.Info = object("serverInfo")
	}
	return server
}

func stringsAt(object jsontext.Value, name string) []string {
	return rawjson.NewReader(rawjson.Get(object, name)).Strings()
}
