package mcpside

import (
	"context"
	"errors"
	"iter"
	"time"

	"golang.org/x/time/rate"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/crew"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// Some servers announce a change whenever their tools are listed, so without a
// limit they would be listed without pause.
const (
	relistsPerSecond = 1
	burstOfRelists   = 10
)

// errUnwatched ends a watch whose reader has had enough.
var errUnwatched = errors.New("the watch has no reader")

// Watch reports what the server announces, and what listing its tools again
// shows, until it exits or cannot be reached.
func (c *Client) Watch(ctx context.Context, request *task.WatchRequest) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		w := &serverWatch{client: c, request: request, yield: yield, relisting: rate.NewLimiter(relistsPerSecond, burstOfRelists)}
		err := w.run(ctx)
		for errors.Is(err, errStaleSession) && rest(ctx, defaultReconnect/10) {
			err = w.run(ctx)
		}
		if ctx.Err() == nil && !errors.Is(err, errUnwatched) {
			yield(task.Change{}, task.AsError(err))
		}
	}
}

// A serverWatch is one call of Watch.
type serverWatch struct {
	client  *Client
	request *task.WatchRequest
	yield   func(task.Change, error) bool
	card    *agentcard.Card // as its reader knows it; nil before the first Change
	// announced says that the server has told of a change to its tools. Its hosts
	// hear of that as they would without the bridge, whatever the list then shows.
	announced bool
	relisting *rate.Limiter
}

// run watches one connection, until that is lost.
func (w *serverWatch) run(ctx context.Context) error {
	d, err := w.client.known(ctx)
	if err != nil {
		return err
	}
	var key sessionKey
	if len(w.request.Resources) > 0 {
		key = w.client.keyFor(&w.request.Call, d.conn)
	}
	conn, err := w.client.connect(ctx, key)
	if err != nil {
		return err
	}
	ctx, cancel := crew.Within(ctx, conn.ctx)
	defer cancel()
	conn.watched.Add(1)
	defer conn.watched.Add(-1)

	for err == nil {
		err = w.listen(ctx, conn, d.card)
		if err == nil && !rest(ctx, defaultReconnect) {
			err = w.client.gaveUp(ctx)
		}
	}
	if conn.ctx.Err() != nil && !errors.Is(err, errUnwatched) {
		return conn.lost()
	}
	return err
}

// listen subscribes and reports changes. It returns nil if the server ends the
// subscription, which can then be made again.
func (w *serverWatch) listen(ctx context.Context, conn *serverConn, card *agentcard.Card) error {
	news, stop, err := conn.subscribe(ctx, w.request.Resources)
	if err != nil {
		return err
	}
	defer stop()

	// The first Change is empty. After a gap, anything may have changed.
	again := w.card != nil
	if !again {
		w.card = card
	}
	if !w.yield(task.Change{Prompts: again, Resources: again}, nil) {
		return errUnwatched
	}
	if news.id != 0 {
		conn.toolsChanged.Store(true) // It announces only what happens from here on.
	}
	for {
		expires, err := w.compareCard(ctx, conn)
		if err != nil {
			return err
		}
		fresh, cancel := context.WithDeadline(ctx, expires)
		ended, err := w.relay(fresh, news)
		cancel()
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return w.client.gaveUp(ctx)
		case ended:
			conn.toolsChanged.Store(true)
			_, err := w.compareCard(ctx, conn)
			return err
		}
	}
}

// compareCard reports a card that is not the one last reported, and returns
// when to look again.
func (w *serverWatch) compareCard(ctx context.Context, conn *serverConn) (time.Time, error) {
	if conn.ctx.Err() != nil {
		return time.Time{}, conn.lost() // Starting it again is for whoever calls Card.
	}
	if conn.toolsChanged.Load() && !rest(ctx, w.relisting.Reserve().Delay()) {
		return time.Time{}, w.client.gaveUp(ctx)
	}
	d, err := w.client.describe(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if d.card != w.card || w.announced {
		if w.card, w.announced = d.card, false; !w.yield(task.Change{Card: true}, nil) {
			return time.Time{}, errUnwatched
		}
	}
	return d.expires, nil
}

// relay passes on announcements until the card needs another look, or the
// subscription has ended.
func (w *serverWatch) relay(fresh context.Context, news *exchange) (ended bool, _ error) {
	for {
		m, err := news.next(fresh)
		if err != nil || m.IsResponse() {
			return fresh.Err() == nil, nil //nolint:nilerr // The next look at the card says whether the server is lost.
		}
		var change task.Change
		switch m.Method {
		case notifyToolsChanged:
			w.announced = true
			return false, nil
		case lookAgain:
			return false, nil
		case notifyPromptsChanged:
			change.Prompts = true
		case notifyResourcesChanged:
			change.Resources = true
		case notifyResourceUpdated:
			if uri := rawjson.GetString(m.Params, "uri"); concernsAny(uri, w.request.Resources) {
				change.Resource = uri
			}
		}
		if change != (task.Change{}) && !w.yield(change, nil) {
			return false, errUnwatched
		}
	}
}
