package outbound

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/agentcard"
)

// A pool is an http.Transport, with a short cut for what a sidecar mostly
// sends: a small POST in plain HTTP. The Transport hands each request and
// response between three goroutines, which is a fifth of such a call's cost.
// Here the caller's own goroutine does it all, with net/http's writer and parser.
type pool struct {
	*http.Transport

	mu      sync.Mutex
	idle    map[string][]*directConn // by host, the latest used last
	sweeper *time.Timer              // nil while none is idle
}

// largestDirect fits in a socket's buffers, so the write ends even if the server
// answers without reading.
const largestDirect = 32 << 10

func (p *pool) RoundTrip(request *http.Request) (*http.Response, error) {
	if !p.takesShortCut(request) {
		return p.Transport.RoundTrip(request)
	}
	ctx := request.Context()
	trace := httptrace.ContextClientTrace(ctx)
	if trace != nil && trace.GetConn != nil {
		trace.GetConn(request.URL.Host)
	}
	conn, err := p.connect(ctx, request)
	if err != nil {
		request.Body.Close()
		return nil, err
	}
	if trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: conn.Conn})
	}
	body := &directBody{pool: p, conn: conn, ctx: ctx, unwatch: context.AfterFunc(ctx, conn.hangUp)}
	response, err := conn.exchange(request, p.MaxResponseHeaderBytes)
	if err != nil {
		body.finish(false)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	body.from, body.reusable = response.Body, !response.Close && !request.Close
	if response.Body == http.NoBody {
		body.finish(true)
	} else {
		response.Body = body
	}
	return response, nil
}

func (p *pool) takesShortCut(request *http.Request) bool {
	if !canPeek || request.URL.Scheme != "http" || request.Method != http.MethodPost ||
		request.ContentLength <= 0 || request.ContentLength > largestDirect {
		return false
	}
	if p.Proxy == nil {
		return true
	}
	proxy, err := p.Proxy(request)
	return proxy == nil && err == nil
}

// connect passes over a connection that the server has closed or written to
// while it was idle, since a call that is lost on one cannot be sent again.
func (p *pool) connect(ctx context.Context, request *http.Request) (*directConn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	host := request.URL.Host
	for conn := p.take(host); conn != nil; conn = p.take(host) {
		if conn.isQuiet() {
			return conn, nil
		}
		conn.hangUp()
	}
	socket, err := p.DialContext(ctx, "tcp", net.JoinHostPort(request.URL.Hostname(), agentcard.Port(request.URL)))
	if err != nil {
		return nil, err
	}
	conn := &directConn{Conn: socket, host: host, isQuiet: quietness(socket), budget: io.LimitedReader{R: socket}}
	conn.in, conn.hangUp = bufio.NewReader(&conn.budget), func() { socket.Close() }
	return conn, nil
}

func (p *pool) take(host string) *directConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[host]
	if len(idle) == 0 {
		return nil
	}
	conn := idle[len(idle)-1]
	p.idle[host] = slices.Delete(idle, len(idle)-1, len(idle))
	return conn
}

func (p *pool) put(conn *directConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle[conn.host]) >= p.MaxIdleConnsPerHost {
		conn.hangUp()
		return
	}
	conn.swept = 0
	if p.idle[conn.host] = append(p.idle[conn.host], conn); p.sweeper == nil {
		p.sweeper = time.AfterFunc(p.IdleConnTimeout/sweeps, func() { p.sweep(sweeps) })
	}
}

// sweeps is how many sweeps make the idle timeout.
const sweeps = 4

// sweep closes the connections that have now sat through so many sweeps.
func (p *pool) sweep(tooMany int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for host, idle := range p.idle {
		p.idle[host] = slices.DeleteFunc(idle, func(conn *directConn) bool {
			if conn.swept++; conn.swept < tooMany {
				return false
			}
			conn.hangUp()
			return true
		})
		if len(p.idle[host]) == 0 {
			delete(p.idle, host)
		}
	}
	switch {
	case p.sweeper == nil:
	case len(p.idle) > 0:
		p.sweeper.Reset(p.IdleConnTimeout / sweeps)
	default:
		p.sweeper.Stop()
		p.sweeper = nil
	}
}

func (p *pool) CloseIdleConnections() {
	p.Transport.CloseIdleConnections()
	p.sweep(0)
}

type directConn struct {
	net.Conn
	host    string
	budget  io.LimitedReader // bounds a response's header
	in      *bufio.Reader
	isQuiet func() bool
	hangUp  func()
	swept   int
}

// requestWriters are borrowed, since thousands of connections may each wait on a long stream.
var requestWriters = sync.Pool{New: func() any { return bufio.NewWriter(nil) }}

func (c *directConn) send(request *http.Request) error {
	out := requestWriters.Get().(*bufio.Writer) // The pool holds nothing else.
	defer requestWriters.Put(out)
	out.Reset(c.Conn)
	return cmp.Or(request.Write(out), out.Flush())
}

func (c *directConn) exchange(request *http.Request, headerBytes int64) (*http.Response, error) {
	if err := c.send(request); err != nil {
		return nil, err
	}
	for c.budget.N = headerBytes; ; {
		response, err := http.ReadResponse(c.in, request)
		switch {
		case err != nil && c.budget.N <= 0:
			return nil, errors.New("the response's header is too large")
		case err != nil:
			return nil, err
		case response.StatusCode >= http.StatusOK:
			c.budget.N = math.MaxInt64
			return response, nil
		}
	}
}

// A directBody gives its connection back once it has been read to the end.
type directBody struct {
	pool     *pool
	conn     *directConn
	ctx      context.Context
	unwatch  func() bool
	from     io.Reader
	reusable bool
	finished atomic.Bool // Close may come from another goroutine, to end a Read
	err      error
}

func (b *directBody) Read(into []byte) (int, error) {
	if b.finished.Load() {
		return 0, cmp.Or(b.err, http.ErrBodyReadAfterClose)
	}
	n, err := b.from.Read(into)
	if err != nil {
		whole := err == io.EOF // A wrapped one is a broken connection.
		if b.err = err; !whole {
			b.err = cmp.Or(context.Cause(b.ctx), err)
		}
		b.finish(whole)
	}
	return n, b.err
}

func (b *directBody) Close() error {
	b.finish(false)
	return nil
}

func (b *directBody) finish(whole bool) {
	if b.finished.Swap(true) {
		return
	}
	if b.unwatch() && whole && b.reusable && b.conn.in.Buffered() == 0 {
		b.pool.put(b.conn)
	} else {
		b.conn.hangUp()
	}
}
