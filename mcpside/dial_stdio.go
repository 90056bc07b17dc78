package mcpside

import (
	"bytes"
	"context"
	"path/filepath"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/child"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A childTransport speaks to a child process, a message to a line.
type childTransport struct {
	conn    *serverConn
	process *child.Process
	started chan struct{} // closed once process is set
}

func (c *Client) dialChild(key sessionKey) (*serverConn, error) {
	conn := c.newConn(key)
	t := &childTransport{conn: conn, started: make(chan struct{})}
	conn.transport = t
	conn.reached = agentcard.Reached{Binding: TransportStdio, Endpoint: filepath.Base(c.options.Command)}

	var err error
	t.process, err = child.Start(child.Command{
		Name: c.options.Command, Args: c.options.Args, Env: c.options.Env, Dir: c.options.Dir,
		MaxLine: c.options.MaxReplyBytes, Log: c.log,
	}, t.receive)
	if err != nil {
		conn.lose(err)
		return nil, c.errorf(task.Unavailable, "%v", err)
	}
	close(t.started)
	// The session's own work is still counted, so this cannot race with Close.
	c.work.Go(func() { conn.breakOff(c.errorf(task.Unavailable, "%v", t.process.Wait())) })
	return conn, nil
}

// receive skips whatever is not a message, also in front of one on its line.
func (t *childTransport) receive(line []byte, cut bool) {
	<-t.started
	if cut {
		if !t.conn.unreadable(line, jsonrpc.TooLarge(t.conn.client.options.MaxReplyBytes)) {
			t.process.Skipped(line)
		}
		return
	}
	problem := t.conn.receive(line, nil)
	if problem == nil {
		return
	}
	if at := messageAfterBanner(line); at > 0 && t.conn.receive(line[at:], nil) == nil {
		t.process.Skipped(line[:at])
	} else if !bytes.Contains(line, []byte(`"jsonrpc"`)) || !t.conn.unreadable(line, problem) {
		t.process.Skipped(line)
	}
}

// messageAfterBanner returns where the JSON object that ends a line begins, or 0.
func messageAfterBanner(line []byte) int {
	const tries = 16 // Each may read the whole line.
	for at, try := 0, 0; try < tries; try++ {
		next := bytes.Index(line[at+1:], []byte(`{"`))
		if next < 0 {
			break
		}
		at += 1 + next
		if len(rawjson.NewReader(line[at:]).Raw()) == len(line)-at {
			return at
		}
	}
	return 0
}

func (t *childTransport) request(ctx context.Context, x *exchange, doc []byte) {
	if err := t.post(ctx, doc); err != nil {
		x.fail(err)
	}
}

func (t *childTransport) post(ctx context.Context, doc []byte) error {
	switch err := t.process.Write(ctx, asLine(doc)); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return t.conn.client.gaveUp(ctx)
	default:
		return t.conn.client.errorf(task.Unavailable, "%v", err)
	}
}

func (t *childTransport) close() { t.process.Stop() }
