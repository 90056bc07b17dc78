package mcpside

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

const (
	// shortestTTL keeps a server from having its tools listed all the time.
	shortestTTL = 5 * time.Second
	// maxToolPages ends a list whose every page is new.
	maxToolPages = 10_000
)

// A description is what the server was like when its tools were last listed.
type description struct {
	card    *agentcard.Card
	tools   map[string]toolTraits
	digest  [sha256.Size]byte // of all that the card was made from
	conn    *serverConn
	expires time.Time
}

// toolTraits is how a tool has to be called.
type toolTraits struct {
	headers     []paramHeader
	taskSupport string // of 2025-11-25: "required", "optional", or neither
}

func (d *description) current() bool {
	return d != nil && d.conn.ctx.Err() == nil && !d.conn.toolsChanged.Load() && time.Now().Before(d.expires)
}

// Card describes the server, starting or reaching it first if need be. While a
// watch keeps the card fresh, it never waits for the tools to be listed.
func (c *Client) Card(ctx context.Context, _ *task.Call) (*agentcard.Card, error) {
	if d := c.described.Load(); d != nil && d.conn.ctx.Err() == nil && d.conn.watched.Load() > 0 {
		return d.card, nil
	}
	d, err := c.describe(ctx)
	if err != nil {
		return nil, err
	}
	return d.card, nil
}

// known returns the last description, however old: calls do not wait for lists.
func (c *Client) known(ctx context.Context) (*description, error) {
	if d := c.described.Load(); d != nil {
		return d, nil
	}
	return c.describe(ctx)
}

// describe returns a current description.
func (c *Client) describe(ctx context.Context) (*description, error) {
	select {
	case c.listing <- struct{}{}:
		defer func() { <-c.listing }()
	case <-ctx.Done():
		return nil, c.gaveUp(ctx)
	}
	last := c.described.Load()
	if last.current() {
		return last, nil
	}
	conn, err := c.connect(ctx, sessionKey{})
	if err != nil {
		return nil, err
	}
	list, err := conn.listTools(ctx)
	if err != nil && conn.isStale() {
		if conn, err = c.connect(ctx, sessionKey{}); err != nil {
			return nil, err
		}
		list, err = conn.listTools(ctx)
	}
	if err != nil {
		return nil, err
	}

	d := &description{digest: list.digest(conn), conn: conn, expires: time.Now().Add(list.ttl)}
	if last != nil && last.digest == d.digest {
		d.card, d.tools = last.card, last.tools
	} else {
		d.build(list)
	}
	c.described.Store(d)
	return d, nil
}

func (d *description) build(list *toolList) {
	conn := d.conn
	d.tools = map[string]toolTraits{}
	var usable []jsontext.Value
	for _, tool := range list.tools {
		name := rawjson.GetString(tool, "name")
		var traits toolTraits
		if conn.stateless && conn.reached.Binding == TransportHTTP && bytes.Contains(tool, []byte("x-mcp-header")) {
			var err error
			if traits.headers, err = paramHeaders(rawjson.Get(tool, "inputSchema")); err != nil {
				list.warnings = append(list.warnings, fmt.Sprintf("tool %q is left out: %v", name, err))
				continue
			}
		}
		if !conn.stateless && conn.can("tasks", "requests", "tools", "call") {
			traits.taskSupport = rawjson.GetString(tool, "execution", "taskSupport")
		}
		d.tools[name], usable = traits, append(usable, tool)
	}
	server := conn.server
	d.card = mapping.ServerCard(conn.client.options.Name, &server, usable)
	d.card.Reached = conn.reached
	d.card.Warnings = append(d.card.Warnings, list.warnings...)
}

// A toolList is every page of tools/list.
type toolList struct {
	tools    []jsontext.Value
	ttl      time.Duration
	warnings []string
}

func (l *toolList) digest(conn *serverConn) (sum [sha256.Size]byte) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q", conn.server, conn.reached, l.warnings)
	for _, tool := range l.tools {
		hash.Write(tool)
	}
	hash.Sum(sum[:0])
	return sum
}

// listTools also finds out whether the connection is still of use.
func (c *serverConn) listTools(ctx context.Context) (*toolList, error) {
	client := c.client
	patience, cancel := context.WithTimeout(ctx, client.options.StartTimeout)
	defer cancel()
	c.toolsChanged.Store(false)
	list, err := c.readToolPages(patience)
	if err == nil {
		return list, nil
	}
	c.toolsChanged.Store(true)
	if ctx.Err() != nil {
		return nil, err
	}
	failure := client.nothingRan("it would not list its tools", err)
	if patience.Err() != nil {
		failure = client.errorf(task.Unavailable, "it did not list its tools within %s", client.options.StartTimeout)
	}
	// With no session there is nothing to lose, and another server may be there
	// now. A server that is silent though it has no work has hung.
	if c.stateless && c.reached.Binding == TransportHTTP || patience.Err() != nil && !c.hasCalls() {
		c.lose(failure)
	}
	return nil, failure
}

func (c *serverConn) readToolPages(ctx context.Context) (*toolList, error) {
	options := &c.client.options
	list := &toolList{ttl: options.Refresh}
	seen := map[string]bool{}
	var params jsontext.Value
	for pages, size := 1, int64(0); ; pages++ {
		page, err := c.ask(ctx, methodToolsList, params)
		if serverErrorOf(err) != nil && pages == 1 && !c.can("tools") {
			return list, nil // It was asked all the same, since some forget to declare them.
		}
		if serverErrorOf(err) != nil && string(rawjson.Get(params, "cursor")) == `""` {
			return list, nil // An empty cursor is a cursor, but this server meant "no more".
		}
		if err != nil {
			return nil, err
		}
		if size += int64(len(page)); size > options.MaxReplyBytes {
			return nil, c.client.badReply(jsonrpc.TooLarge(options.MaxReplyBytes))
		}
		if ms := rawjson.NewReader(rawjson.Get(page, "ttlMs")).Int(); ms > 0 && ms < list.ttl.Milliseconds() {
			list.ttl = min(list.ttl, max(time.Duration(ms)*time.Millisecond, shortestTTL))
		}
		before := len(list.tools)
		for tool := range rawjson.Elements(rawjson.Get(page, "tools")) {
			if name := rawjson.GetString(tool, "name"); !seen[name] {
				seen[name], list.tools = true, append(list.tools, tool)
			}
		}
		cursor := rawjson.Get(page, "nextCursor")
		switch {
		case cursor.Kind() != '"':
			return list, nil
		case len(list.tools) == before && pages > 1, pages == maxToolPages:
			if !rawjson.Text(cursor).Empty() {
				list.warnings = append(list.warnings, fmt.Sprintf("its list of tools names a next page without end; %d tools were taken", len(list.tools)))
			}
			return list, nil
		}
		params = rawjson.Set(nil, "cursor", cursor)
	}
}
