package app

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// smallBody is what a request may bring uncounted, so that ordinary calls go on
// while large ones are being refused. The limit on calls in flight bounds these.
const smallBody = 16 << 10

// A bodyBudget bounds the bytes of requests in flight. One caller gets half of
// it at most, or one request of any permitted size.
type bodyBudget struct {
	mu       sync.Mutex
	total    int64
	byCaller map[string]int64
}

func (b *bodyBudget) take(caller string, size, alreadyHeld, limit int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	held := b.byCaller[caller]
	if b.total > alreadyHeld && b.total+size > limit || held > alreadyHeld && held+size > limit/2 {
		return false
	}
	b.total, b.byCaller[caller] = b.total+size, held+size
	return true
}

func (b *bodyBudget) give(caller string, size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total -= size
	if b.byCaller[caller] -= size; b.byCaller[caller] == 0 {
		delete(b.byCaller, caller)
	}
}

// limitBodies refuses a large request while memory is short, and gives one that
// keeps arriving the time that it needs.
func (a *App) limitBodies(next http.Handler) http.Handler {
	budget := &bodyBudget{byCaller: map[string]int64{}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		limits := &a.live.Load().config.Limits
		if r.ContentLength >= 0 && r.ContentLength <= smallBody || r.ContentLength > int64(limits.RequestSize) {
			next.ServeHTTP(w, r) // Each wire refuses one that is too large in its own way.
			return
		}
		body := &countedBody{
			ReadCloser: r.Body, budget: budget, limit: int64(limits.BufferedBytes), caller: task.CallerFrom(r.Context()).Name,
			control: http.NewResponseController(w), patience: limits.SlowClient,
		}
		defer body.release()
		if err := body.hold(r.ContentLength); err != nil {
			a.refused(auth.Reason(task.Overloaded), r)
			refuseBusy(w, err)
			return
		}
		counted := *r
		counted.Body = body
		next.ServeHTTP(w, &counted)
	})
}

func refuseBusy(w http.ResponseWriter, reason error) {
	var refusal rawjson.Writer
	jsonrpc.WriteError(&refusal, nil, jsonrpc.Errorf(jsonrpc.InternalError, "%v", reason))
	w.Header().Set("Retry-After", "1")
	jsonrpc.Respond(w, http.StatusTooManyRequests, refusal.Bytes)
}

// A countedBody holds a share of the budget: its declared length, or without
// one what has been read.
type countedBody struct {
	io.ReadCloser
	budget   *bodyBudget
	caller   string
	limit    int64
	control  *http.ResponseController
	patience time.Duration

	read, extendedAt int64

	mu       sync.Mutex // gRPC reads from a goroutine of its own
	held     int64
	released bool
}

func (b *countedBody) hold(size int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if size <= max(b.held, smallBody) || b.released {
		return nil
	}
	if !b.budget.take(b.caller, size-b.held, b.held, b.limit) {
		return &task.Error{Code: task.Overloaded, RetryAfter: time.Second, Message: fmt.Sprintf(
			"too many large requests are in flight (limits.bufferedBytes is %d); nothing ran, so try again", b.limit)}
	}
	b.held = size
	return nil
}

func (b *countedBody) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.released = true; b.held > 0 {
		b.budget.give(b.caller, b.held)
	}
}

func (b *countedBody) Read(into []byte) (int, error) {
	const leastProgress = 256 << 10
	n, err := b.ReadCloser.Read(into)
	b.read += int64(n)
	if refusal := b.hold(b.read); refusal != nil {
		return 0, refusal
	}
	// Not after the last byte: the server then watches the connection for a hang-up, with no deadline.
	if err == nil && b.read-b.extendedAt >= leastProgress {
		b.extendedAt = b.read
		_ = b.control.SetReadDeadline(time.Now().Add(b.patience)) // Else the first deadline stands.
	}
	return n, err
}
