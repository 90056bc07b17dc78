package a2aside

import (
	"bufio"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// corkedBytes is how much of a burst waits to be written.
const corkedBytes = 32 << 10

// A corkedConn lets a burst of WebSocket messages share one system call, where
// the library would make one for each.
type corkedConn struct {
	net.Conn
	more atomic.Bool // another write follows at once

	mu   sync.Mutex
	held []byte
}

func (c *corkedConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.more.Load() && len(c.held)+len(data) <= corkedBytes {
		c.held = append(c.held, data...)
		return len(data), nil
	}
	if len(c.held) == 0 {
		return c.Conn.Write(data)
	}
	burst := net.Buffers{c.held, data}
	c.held = c.held[:0]
	if _, err := burst.WriteTo(c.Conn); err != nil {
		return 0, err
	}
	return len(data), nil
}

// A corkingResponse puts cork in front of the connection that is hijacked from it.
type corkingResponse struct {
	http.ResponseWriter
	cork *corkedConn
}

func (r corkingResponse) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(r.ResponseWriter).Hijack()
	r.cork.Conn = conn
	return r.cork, buffers, err
}
