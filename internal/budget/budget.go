// Package budget bounds the memory that large messages take on their way
// through a bridge. Small ones go uncounted, so that ordinary calls carry on
// while large ones wait or are refused; the limits on calls bound those.
package budget

import (
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"mcp-a2a-bridge/task"
)

// Small is the size up to which a message is not counted.
const Small = 16 << 10

// A Budget counts messages at each place where they can pile up.
type Budget struct {
	mu    sync.Mutex
	limit int64

	requests ledger // being read, or waiting for their replies
	running  ledger // requests at a worker, which may have outlived their callers
	leaving  ledger // replies being written to clients

	arriving   int64             // replies being read from upstreams
	overdrafts map[string]*Reply // by upstream, the one that may go past the limit
	freed      chan struct{}     // closed when a waiting reply should look again
}

// A ledger counts bytes, in all and for each caller.
type ledger struct {
	total    int64
	byCaller map[string]int64
}

func (l *ledger) add(caller string, size int64) {
	if l.byCaller == nil {
		l.byCaller = map[string]int64{}
	}
	l.total += size
	if l.byCaller[caller] += size; l.byCaller[caller] == 0 {
		delete(l.byCaller, caller)
	}
}

// take grows a message that has held bytes to size. One caller gets half of the
// limit, but a message that is alone may have any size, and a caller's only one
// may use what the others have left.
func (l *ledger) take(caller string, held, size, limit int64) bool {
	others, own := l.total-held, l.byCaller[caller]-held
	if others > 0 && others+size > limit || own > 0 && own+size > limit/2 {
		return false
	}
	l.add(caller, size-held)
	return true
}

// SetLimit sets the bytes allowed at each place. A message is copied several
// times as it crosses, so under a memory limit the budget is a share of that.
func (b *Budget) SetLimit(limit int64) {
	const shareOfMemory = 16
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = min(limit, debug.SetMemoryLimit(-1)/shareOfMemory)
	b.wake()
}

func (b *Budget) refusal() error {
	return &task.Error{Code: task.Overloaded, RetryAfter: time.Second, Message: fmt.Sprintf(
		"too many large requests are in flight (limits.bufferedBytes allows %d bytes); nothing ran, so try again", b.limit)}
}

// A Request reads a caller's message, and holds its place until it is released.
type Request struct {
	source io.Reader
	budget *Budget
	caller string
	read   int64

	// The budget's lock guards these, since gRPC reads from a goroutine of its own.
	held     int64
	released bool
}

// Request counts a message as it is read from source.
func (b *Budget) Request(caller string, source io.Reader) *Request {
	return &Request{source: source, budget: b, caller: caller}
}

// Reserve makes room for the message to reach size, or refuses it as [task.Overloaded].
func (r *Request) Reserve(size int64) error {
	if size <= Small {
		return nil
	}
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if size <= r.held || r.released {
		return nil
	}
	if !b.requests.take(r.caller, r.held, size, b.limit) {
		return b.refusal()
	}
	r.held = size
	return nil
}

func (r *Request) Read(into []byte) (int, error) {
	n, err := r.source.Read(into)
	r.read += int64(n)
	if refusal := r.Reserve(r.read); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// Close gives up the message's place. It leaves the source open.
func (r *Request) Close() error {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.held > 0 {
		b.requests.add(r.caller, -r.held)
	}
	r.held, r.released = 0, true
	return nil
}

// Run counts a request at a worker until done is called, or refuses it. The
// limit is doubled, so that it stops only tasks that their callers left running.
func (b *Budget) Run(caller string, size int64) (done func(), err error) {
	if size <= Small {
		return func() {}, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.running.take(caller, 0, size, 2*b.limit) {
		return nil, b.refusal()
	}
	return func() { b.give(&b.running, caller, size) }, nil
}

// Write counts a reply to a client until done is called. It reports false if
// the caller has left so much unread that its connection should be cut instead.
func (b *Budget) Write(caller string, size int64) (done func(), ok bool) {
	if size <= Small {
		return func() {}, true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// Replies that can wait do so well before this.
	if unread := b.leaving.byCaller[caller]; unread > 2*b.limit || unread > 0 && b.leaving.total > 3*b.limit {
		return nil, false
	}
	b.leaving.add(caller, size)
	return func() { b.give(&b.leaving, caller, size) }, true
}

func (b *Budget) give(from *ledger, caller string, size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	from.add(caller, -size)
	b.wake()
}

func (b *Budget) wake() {
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
