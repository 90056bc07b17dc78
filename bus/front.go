package bus

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// nextOrError is next, with a worker's error as the error.
func (c *call) nextOrError(ctx context.Context) (item, error) {
	next, err := c.next(ctx)
	if err == nil && next.kind == itemError {
		err = task.ReadError(rawjson.NewReader(next.value))
	}
	return next, err
}

// howLeft says how a caller whose call has ended left it.
func howLeft(ctx context.Context, knowsTask bool) (how hangUp) {
	if ctx.Err() != nil && errors.Is(context.Cause(ctx), task.ErrCallerCanceled) {
		how |= hangUpCancels
	}
	if !knowsTask {
		how |= hangUpUnaware
	}
	return how
}

// begin sends a request and waits for its first item. Without an error, the
// call must be closed.
func (b *Bus) begin(ctx context.Context, subject string, q *request) (*call, item, error) {
	if ctx.Err() != nil {
		return nil, item{}, context.Cause(ctx)
	}
	c, err := b.link.dial(subject, q)
	if err != nil {
		return nil, item{}, err
	}
	first, err := c.nextOrError(ctx)
	if err != nil {
		c.close(howLeft(ctx, false))
		return nil, item{}, err
	}
	return c, first, nil
}

// reach is begin for one of an upstream's workers: the one preferred, or else
// whichever NATS picks. It tries again only when it knows that nothing ran.
func (b *Bus) reach(ctx context.Context, r *route, prefer nodeID, q *request) (*call, item, error) {
	if prefer == 0 && len(r.up) > 0 && len(r.up) < len(r.workers) {
		prefer = r.up[rand.IntN(len(r.up))]
	}
	timers := b.options.Timers
	for refusals, waited := 0, time.Duration(0); refusals < 4 && waited < 2*timers.Lease; {
		subject, direct := r.queue, prefer != 0
		if direct {
			subject = b.link.subjectOf(prefer)
		}
		c, first, err := b.begin(ctx, subject, q)
		switch prefer = 0; {
		case err == nil && first.kind == itemMoved:
			c.close(0)
			to, _ := strconv.ParseUint(rawjson.Text(first.value).String(), 36, 64)
			prefer = nodeID(to)
		case !errors.Is(err, errUndelivered):
			return c, first, callError(err, r.Name)
		}
		if !direct && prefer == 0 {
			refusals++
		}
		// A worker may be reconnecting, or dead and its lease not yet over.
		if wait := timers.tick() / 20; prefer == 0 {
			if waited += wait; waited > wait && !pause(ctx, wait, nil) {
				return nil, item{}, task.AsError(context.Cause(ctx))
			}
		}
	}
	return nil, item{}, unavailable(r.Kind, r.Name, problemNoWorker)
}

func callError(err error, upstream string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errLost):
		return outcomeUnknown(upstream)
	}
	return task.AsError(err)
}

// askNode makes a call that has one result to one bridge.
func (b *Bus) askNode(ctx context.Context, node nodeID, q *request) ([]byte, error) {
	c, result, err := b.begin(ctx, b.link.subjectOf(node), q)
	if err != nil {
		return nil, err
	}
	c.close(0)
	return result.value, nil
}

// Query has one of the upstream's workers make an MCP read.
func (b *Bus) Query(ctx context.Context, query *task.Query) (jsontext.Value, error) {
	r, err := b.routeTo(ctx, query.Upstream)
	if err != nil {
		return nil, err
	}
	c, result, err := b.reach(ctx, r, 0, &request{op: opQuery, Call: query.Call, method: query.Method, params: query.Params})
	if err != nil {
		return nil, err
	}
	c.close(0)
	return result.value, nil
}

// ownerOf returns the bridge that a task's answer or cancel should go to first.
func (b *Bus) ownerOf(at place) nodeID {
	b.index.mu.Lock()
	h := b.index.unfinished[at.id]
	b.index.mu.Unlock()
	if h == nil || !b.members.lives(h.Owner) {
		return 0
	}
	return h.Owner
}

// pick returns the same worker for the same message on every bridge, and mostly
// still the same when workers come and go.
func (r *route) pick(messageID string) nodeID {
	if len(r.up) < 2 {
		return 0
	}
	key := xxhash.Sum64String(messageID)
	weight := func(node nodeID) uint64 {
		mixed := (key ^ uint64(node)) * 0x9e3779b97f4a7c15
		return (mixed ^ mixed>>32) * 0x9e3779b97f4a7c15
	}
	return slices.MaxFunc(r.up, func(a, b nodeID) int { return cmp.Compare(weight(a), weight(b)) })
}
