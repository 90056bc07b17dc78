package bus

import (
	"context"
	"errors"
	"strconv"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

var (
	errUndelivered = errors.New("no bridge took the call")
	errLost        = errors.New("the bridge that had the call stopped answering")
)

// A call is the front's end of one request and its replies.
type call struct {
	link   *link
	id     uint64
	frames chan frame

	// The reader alone uses these.
	unread   []byte
	complete bool // the worker has sent its last reply and forgotten the call

	// The link's lock guards these.
	request          *rawjson.Writer // only while it may be pulled
	worker           nodeID          // zero until it has been heard from
	received, wanted uint32
	silence          int // in ticks
	ended            bool
}

// dial sends a request. The call must be closed.
func (l *link) dial(subject string, request *request) (*call, error) {
	c := &call{link: l, frames: make(chan frame, 2), wanted: 1}
	w := newFrameWriter()
	request.write(w)
	large := len(w.Bytes)-frameHeader > l.inline
	if large {
		c.request = w
	} else {
		defer w.Release()
	}

	l.mu.Lock()
	l.lastCall++
	c.id = l.lastCall
	message := l.pack(frame{kind: frameRequest, call: c.id}, w.Bytes)
	closed := l.closed
	l.calls[c.id] = c
	l.mu.Unlock()

	// Only the server uses this reply subject, to say that nobody listens.
	if closed || !l.conn.IsConnected() || l.conn.PublishRequest(subject, l.home+strconv.FormatUint(c.id, 36), message) != nil {
		c.complete = true
		c.close(0)
		return nil, task.Errorf(task.Unavailable, "this bridge is not connected to NATS; nothing ran, so try again")
	}
	return c, nil
}

// deliver passes a frame to the call that waits for it.
func (l *link) deliver(f frame) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.calls[f.call]
	if c == nil {
		return
	}
	c.worker, c.silence = f.from, 0
	switch {
	case f.kind == frameUndelivered:
		c.offer(f)
	case f.kind == frameReply && f.number == c.received+1:
		c.received++
		c.ended = f.flag != 0 && f.size == 0
		c.offer(f)
	}
}

func (l *link) servePull(f frame, to string) {
	l.mu.Lock()
	var piece []byte
	if c := l.calls[f.call]; c != nil && c.request != nil {
		piece = l.pieceAt(c.request.Bytes, f.size)
	}
	l.mu.Unlock()
	l.bus.crew.Start(func() { l.publish(to, piece) })
}

// offer never waits: there is room for the one reply asked for, and for bad news.
func (c *call) offer(f frame) {
	select {
	case c.frames <- f:
	default:
	}
}

// check is called each tick, under the link's lock.
func (c *call) check() {
	switch c.silence++; {
	case c.ended:
	case c.silence > ticksPerLease+1:
		c.ended = true
		c.offer(frame{kind: frameLost})
	case c.silence > 1 || c.worker != 0:
		c.link.signal(c.worker, frame{kind: framePoll, flag: 1, call: c.id, number: c.received, size: c.wanted})
	}
}

// next returns the next item. After the last one it must not be called again.
func (c *call) next(ctx context.Context) (item, error) {
	if len(c.unread) == 0 {
		if err := c.receive(ctx); err != nil {
			return item{}, err
		}
	}
	var first item
	first, c.unread = cutItem(c.unread)
	return first, nil
}

func (c *call) receive(ctx context.Context) (err error) {
	var f frame
	select {
	case f = <-c.frames:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	switch f.kind {
	case frameUndelivered:
		c.complete = true
		return errUndelivered
	case frameLost:
		return errLost
	}
	l := c.link
	if c.unread, err = l.unpack(ctx, f, framePullReply); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return errLost
	}
	if f.flag != 0 {
		c.complete = f.size == 0
		return nil
	}
	l.mu.Lock()
	c.wanted = f.number + 1
	l.mu.Unlock()
	l.signal(f.from, frame{kind: framePoll, call: c.id, number: f.number, size: f.number + 1})
	return nil
}

func (c *call) close(how hangUp) {
	l := c.link
	l.mu.Lock()
	delete(l.calls, c.id)
	worker, pulled := c.worker, c.received > 0
	l.mu.Unlock()
	if !c.complete {
		l.signal(worker, frame{kind: frameHangUp, flag: byte(how), call: c.id})
	}
	if c.request != nil && c.complete && pulled {
		c.request.Release()
	}
}
