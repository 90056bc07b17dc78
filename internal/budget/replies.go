package budget

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
)

// A Reply is what one call has read from its upstream and not yet passed on.
// Refusing it would lose work that is done, so it waits for room instead, and
// the upstream's connection holds the rest meanwhile.
type Reply struct {
	budget           *Budget
	upstream, caller string
	read             atomic.Int64
	counted          atomic.Bool

	// The budget's lock guards these.
	held           int64
	waited, closed bool
}

type replyKey struct{}

// Reply returns a context under which a [Transport] counts what it reads.
func (b *Budget) Reply(ctx context.Context, upstream, caller string) (context.Context, *Reply) {
	r := &Reply{budget: b, upstream: upstream, caller: caller}
	return context.WithValue(ctx, replyKey{}, r), r
}

// Carry returns life with call's [Reply], for a request that may outlive its call.
func Carry(life, call context.Context) context.Context {
	if reply := call.Value(replyKey{}); reply != nil {
		return context.WithValue(life, replyKey{}, reply)
	}
	return life
}

// await waits until the reply may reach size.
func (r *Reply) await(ctx context.Context, size int64) error {
	for size > Small {
		freed := r.grow(size)
		if freed == nil {
			break
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// grow returns nil if the reply now has room, and else what to wait for.
func (r *Reply) grow(size int64) <-chan struct{} {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if size <= r.held || r.closed {
		return nil
	}
	// Half-read replies could otherwise wait for each other for ever. It is one
	// for each upstream, so that one that stalls holds up only its own.
	fits, overdraft := b.arriving-r.held+size <= b.limit/2, b.overdrafts[r.upstream]
	if keepsUp := b.leaving.byCaller[r.caller] <= b.limit/2; overdraft != r && (!keepsUp || !fits && overdraft != nil) {
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		r.waited = true
		return b.freed
	}
	if !fits {
		if b.overdrafts == nil {
			b.overdrafts = map[string]*Reply{}
		}
		b.overdrafts[r.upstream] = r
	}
	b.arriving, r.held = b.arriving-r.held+size, size
	r.counted.Store(true)
	return nil
}

// PassedOn says that what has been read so far is no longer held.
func (r *Reply) PassedOn() {
	r.read.Store(0)
	if r.counted.Swap(false) {
		r.release(false)
	}
}

// Close ends the counting, even for a stream that was opened under its context and lives on.
func (r *Reply) Close() { r.release(true) }

func (r *Reply) release(closing bool) {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.closed = r.closed || closing; r.held == 0 && !r.waited {
		return
	}
	b.arriving, r.held = b.arriving-r.held, 0
	if b.overdrafts[r.upstream] == r {
		delete(b.overdrafts, r.upstream)
	}
	b.wake()
}

// A Transport has each response under a [Reply]'s context wait for room.
type Transport struct{ http.RoundTripper }

// RoundTrip waits before it returns a response that declares its length, since
// its reader will make room for all of it at once.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil || response.ContentLength >= 0 && response.ContentLength <= Small {
		return response, err
	}
	ctx := request.Context()
	reply, counted := ctx.Value(replyKey{}).(*Reply)
	if !counted {
		return response, nil
	}
	reply.PassedOn() // An earlier poll that changed nothing.
	if err := reply.await(ctx, response.ContentLength); err != nil {
		response.Body.Close()
		return nil, err
	}
	response.Body = &replyBody{response.Body, ctx, reply}
	return response, nil
}

type replyBody struct {
	io.ReadCloser
	ctx   context.Context
	reply *Reply
}

func (b *replyBody) Read(into []byte) (int, error) {
	if err := b.reply.await(b.ctx, b.reply.read.Load()); err != nil {
		return 0, err
	}
	n, err := b.ReadCloser.Read(into)
	b.reply.read.Add(int64(n))
	return n, err
}
