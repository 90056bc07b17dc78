package bus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

type replyKey struct {
	front nodeID
	call  uint64
}

// A reply is the worker's end of a call. Adding to it never waits: what the
// front has not yet asked for gathers, and then crosses as one message.
type reply struct {
	link    *link
	key     replyKey
	silence atomic.Int32 // ticks since the front was heard from

	mu           sync.Mutex
	backlog      *rawjson.Writer
	latest       *rawjson.Writer // the last message sent, to be pulled or sent again
	packed       []byte          // what was published of it
	sent, wanted uint32
	finished     bool // the last item has been added
	gone         bool
	how          hangUp
	onHangUp     func(hangUp)
	taken        chan struct{} // if anyone waits for it, closed once the reply is gone
	onDone       func()        // called once nothing is left to send
}

// accept returns the reply to a request, and whether the link is still open.
func (l *link) accept(f frame) (*reply, bool) {
	r := &reply{link: l, key: replyKey{f.from, f.call}, wanted: 1}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.replies[r.key] = r
	return r, !l.closed
}

// add queues an item, and returns how many bytes now wait for the front.
func (r *reply) add(kind itemKind, last bool, write func(*rawjson.Writer)) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.gone || r.finished {
		return 0
	}
	if r.backlog == nil {
		r.backlog = newFrameWriter()
	}
	appendItem(r.backlog, kind, write)
	if r.finished = last; last {
		r.onHangUp = nil // It would keep the whole run in memory.
	}
	r.send()
	return r.waitingLocked()
}

func (r *reply) waiting() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waitingLocked()
}

func (r *reply) waitingLocked() int {
	if r.backlog == nil {
		return 0
	}
	return len(r.backlog.Bytes)
}

func (r *reply) fail(err error) { r.add(itemError, true, task.AsError(err).Write) }

func (r *reply) result(value []byte) {
	r.add(itemValue, true, func(w *rawjson.Writer) { w.Raw(value) })
}

func (r *reply) moved(to nodeID) {
	r.add(itemMoved, true, func(w *rawjson.Writer) { w.Str(to.String()) })
}

func (r *reply) stored(id string) {
	r.add(itemStored, true, func(w *rawjson.Writer) { w.Str(id) })
}

func (r *reply) send() {
	if r.backlog == nil || r.sent >= r.wanted {
		return
	}
	if r.latest != nil {
		r.latest.Release()
	}
	r.sent++
	r.latest, r.backlog = r.backlog, nil
	f := frame{kind: frameReply, call: r.key.call, number: r.sent}
	if r.finished {
		f.flag = 1
	}
	r.packed = r.link.pack(f, r.latest.Bytes)
	r.link.publish(r.link.subjectOf(r.key.front), r.packed)
	if r.finished && len(r.packed) == len(r.latest.Bytes) {
		r.forget()
	}
}

// handle acts on what the front says about the call.
func (r *reply) handle(f frame, answerTo string) {
	r.silence.Store(0)
	if f.kind == frameHangUp {
		r.hangUp(hangUp(f.flag))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.gone:
	case f.kind == framePullReply:
		r.link.publish(answerTo, r.link.pieceAt(r.latest.Bytes, f.size))
	case f.flag != 0 && f.number < r.sent:
		r.link.publish(r.link.subjectOf(r.key.front), r.packed)
	default:
		if f.flag != 0 {
			r.link.signal(r.key.front, frame{kind: frameAlive, call: f.call})
		}
		r.wanted = max(r.wanted, f.size)
		r.send()
	}
}

func (r *reply) hangUp(how hangUp) {
	r.mu.Lock()
	tell := r.onHangUp
	if r.gone || r.finished {
		tell = nil
	}
	if !r.gone {
		r.how = how
		r.forget()
	}
	r.mu.Unlock()
	if tell != nil {
		tell(how)
	}
}

func (r *reply) forget() {
	r.gone = true
	if r.latest != nil {
		r.latest.Release()
	}
	r.latest, r.backlog, r.packed = nil, nil, nil
	r.link.mu.Lock()
	delete(r.link.replies, r.key)
	r.link.mu.Unlock()
	if r.taken != nil {
		close(r.taken)
	}
	if r.onDone != nil {
		r.onDone()
	}
}

// largeResult is the size from which a worker waits for a result to be taken.
const largeResult = 64 << 10

// awaitTaken waits, for a lease at most, until the last item has crossed. While
// a worker waits it reads no more than its budget, so large results do not pile
// up on the bus. It does not wait for a front that has fallen behind.
func (r *reply) awaitTaken() {
	r.mu.Lock()
	gone, behind := r.gone, r.backlog != nil
	if !gone {
		r.taken = make(chan struct{})
	}
	taken, lease := r.taken, r.link.bus.options.Timers.Lease
	r.mu.Unlock()
	switch {
	case behind:
	case gone && r.link.conn.IsConnected():
		_ = r.link.conn.FlushTimeout(lease) // It was sent whole, and this returns once NATS has passed it on.
	case !gone:
		select {
		case <-taken:
		case <-time.After(lease):
		}
	}
}

// whenHungUp replaces what is done if the front leaves before the last item.
// It reports false, and how, if the front has already left.
func (r *reply) whenHungUp(do func(hangUp)) (hangUp, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onHangUp = do
	return r.how, !r.gone
}

// whenDone has do called once the reply is delivered or given up.
func (r *reply) whenDone(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.onDone = do; r.gone {
		do()
	}
}

// context returns a child of parent that also ends when the front leaves.
func (r *reply) context(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	if _, here := r.whenHungUp(func(hangUp) { cancel() }); !here {
		cancel()
	}
	return ctx, cancel
}
