package bus

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

// A catalog adds up every bridge's offers.
type catalog struct {
	bus     *Bus
	current atomic.Pointer[view]
	stirred atomic.Int64 // when calls may last have moved between this bridge and another

	mu       sync.Mutex
	offers   map[nodeID][]offer
	own      map[string]*Worker
	cards    map[string]*agentcard.Card // by hash; nil while it is being fetched
	watchers map[*watcher]struct{}
	settling *time.Timer // rebuilds when a first try has had its time
}

// A view is the catalog at one time.
type view struct {
	task.Catalog
	stale  chan struct{}
	routes map[string]*route
}

// A route is an upstream, and the way to its workers.
type route struct {
	*task.Upstream
	queue    string
	workers  []nodeID // that take work
	up       []nodeID // those of them that have reached it
	appeared time.Time
	overdue  bool // its first try no longer keeps the catalog from being settled
	// orphaned is when its last bridge left. It stays listed, as down, for a
	// time: that bridge may only be restarting.
	orphaned time.Time
}

func (r *route) tried() bool { return r.Up || r.Problem != "" }

func newCatalog(b *Bus) *catalog {
	c := &catalog{
		bus: b, offers: map[nodeID][]offer{}, own: map[string]*Worker{},
		cards: map[string]*agentcard.Card{}, watchers: map[*watcher]struct{}{},
	}
	stale := make(chan struct{})
	c.current.Store(&view{Settled: true, Stale: stale, stale: stale})
	return c
}

// Catalog returns the upstreams as they stand.
func (b *Bus) Catalog() *task.Catalog { return &b.catalog.current.Load().Catalog }

// Card returns the last card seen of an upstream, waiting for its first try.
func (b *Bus) Card(ctx context.Context, call *task.Call) (*agentcard.Card, error) {
	r, err := b.triedRoute(ctx, call.Upstream)
	if err != nil {
		return nil, err
	}
	if r.Card == nil {
		return nil, unavailable(r.Kind, r.Name, r.Problem)
	}
	return r.Card, nil
}

func (b *Bus) routeTo(ctx context.Context, name string) (*route, error) {
	r := b.catalog.current.Load().routes[name]
	if r == nil && b.shared() {
		ctx, cancel := context.WithTimeout(ctx, b.options.Timers.tick())
		defer cancel()
		err := b.members.announce(ctx) // It may have joined just now.
		if r = b.catalog.current.Load().routes[name]; r == nil && err != nil {
			return nil, task.Errorf(task.Unavailable, "this bridge knows no agent or server named %.80q, and NATS did not say whether another does; try again", name)
		}
	}
	if r == nil {
		return nil, task.Errorf(task.UnknownUpstream, "there is no agent or server named %.80q", name)
	}
	return r, nil
}

func (b *Bus) triedRoute(ctx context.Context, name string) (*route, error) {
	for {
		stale := b.catalog.current.Load().stale
		r, err := b.routeTo(ctx, name)
		if err != nil || r.tried() {
			return r, err
		}
		patience := b.options.Timers.FirstTry
		if r.Kind == task.KindServer {
			patience = b.options.Timers.ColdStart // npx may have to install it first.
		}
		left := patience - time.Since(r.appeared)
		if left <= 0 {
			return r, nil
		}
		if !pause(ctx, left, stale) {
			return nil, task.AsError(context.Cause(ctx))
		}
	}
}

func unavailable(kind task.Kind, name, problem string) *task.Error {
	if problem == "" {
		problem = "it has not answered yet"
	}
	err := task.Errorf(task.Unavailable, "%s %q is unavailable: %s", kind, name, problem)
	if strings.Contains(problem, `"`+name+`"`) {
		err.Message = problem
	}
	err.RetryAfter = time.Second
	return err
}

// change makes a change under the lock, and publishes the catalog that results.
func (c *catalog) change(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
	c.rebuild(0)
}

func (c *catalog) setOffers(node nodeID, offers []offer) {
	c.change(func() { c.offers[node] = offers })
}

func (c *catalog) dropNode(node nodeID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.offers, node)
	c.rebuild(node)
}

func (c *catalog) ownOffers() []offer {
	c.mu.Lock()
	defer c.mu.Unlock()
	offers := make([]offer, 0, len(c.own))
	for _, w := range c.own {
		offers = append(offers, w.offer(w.health.Load()))
	}
	return offers
}

func (c *catalog) ownWorker(name string) *Worker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.own[name]
}

const problemNoWorker = "no bridge that works for it is running"

// rebuild publishes a new view if anything has changed. If a bridge has just
// left, it is given.
func (c *catalog) rebuild(left nodeID) {
	old, routes, inUse := c.current.Load(), map[string]*route{}, map[string]bool{}
	for _, w := range c.own {
		h := w.health.Load()
		c.addOffer(routes, c.bus.self, w.offer(h), h.card)
	}
	for _, node := range slices.Sorted(maps.Keys(c.offers)) {
		for _, o := range c.offers[node] {
			inUse[o.Card] = true
			c.addOffer(routes, node, o, c.cardOf(node, o))
		}
	}
	maps.DeleteFunc(c.cards, func(hash string, _ *agentcard.Card) bool { return !inUse[hash] })
	for name, was := range old.routes {
		if r := routes[name]; r != nil {
			r.inherit(was)
		} else if orphan := c.orphan(was, left); orphan != nil {
			routes[name] = orphan
		}
	}

	next := &view{stale: make(chan struct{}), routes: routes}
	next.Stale, next.Settled = next.stale, c.settle(routes)
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		next.Upstreams = append(next.Upstreams, routes[name].Upstream)
	}
	if next.Settled == old.Settled && maps.EqualFunc(routes, old.routes, (*route).equal) {
		return
	}
	if len(c.offers) > 0 || left != 0 {
		c.stir()
	}
	c.current.Store(next)
	close(old.stale)
	c.tellWatchers(old, next)
}

func (c *catalog) stir() { c.stirred.Store(time.Now().UnixNano()) }

// addOffer lets the first bridge that has reached an upstream describe it.
func (c *catalog) addOffer(routes map[string]*route, node nodeID, o offer, card *agentcard.Card) {
	described := &task.Upstream{Name: o.Name, Kind: o.Kind, Trusted: o.Trusted, Card: card, Up: o.Up, Problem: o.Problem, Since: o.Since}
	if o.Leaving {
		described.Up, described.Problem = false, problemNoWorker
	}
	r := routes[o.Name]
	if r == nil {
		r = &route{Upstream: described, queue: c.bus.link.queueOf(o.Name), appeared: time.Now()}
		routes[o.Name] = r
	}
	if o.Leaving {
		return
	}
	if len(r.workers) == 0 || described.Up && (!r.Up || r.Card == nil) {
		r.Upstream = described
	}
	if r.workers = append(r.workers, node); o.Up {
		r.up = append(r.up, node)
	}
	r.Up = r.Up && (r.Card != nil || c.current.Load().routes[o.Name].hasCard())
}

func (r *route) hasCard() bool { return r != nil && r.Card != nil }

// inherit keeps the last card seen, and the old pointer if nothing has changed.
func (r *route) inherit(was *route) {
	r.appeared, r.overdue = was.appeared, was.overdue
	if r.Card == nil && r.Kind == was.Kind {
		r.Card = was.Card
	}
	if *r.Upstream == *was.Upstream {
		r.Upstream = was.Upstream
	}
}

func (r *route) equal(other *route) bool {
	return r.Upstream == other.Upstream && slices.Equal(r.workers, other.workers) && slices.Equal(r.up, other.up) && r.orphaned.Equal(other.orphaned) &&
		r.overdue == other.overdue
}

// orphan returns what is left of an upstream that nobody offers any more. One
// that a running bridge has withdrawn is gone at once.
func (c *catalog) orphan(was *route, left nodeID) *route {
	const remembered = time.Hour
	switch {
	case !was.orphaned.IsZero() && time.Since(was.orphaned) < remembered:
		return was
	case !was.orphaned.IsZero() || left == 0:
		return nil
	}
	down := *was.Upstream
	down.Up, down.Problem, down.Since = false, problemNoWorker, time.Now()
	return &route{Upstream: &down, queue: was.queue, appeared: was.appeared, orphaned: down.Since}
}

// cardOf returns the card that an offer names, or nil while it is fetched.
func (c *catalog) cardOf(node nodeID, o offer) *agentcard.Card {
	card, known := c.cards[o.Card]
	if known || o.Card == "" {
		return card
	}
	c.cards[o.Card] = nil
	c.bus.crew.Start(func() {
		card := new(agentcard.Card)
		value, err := c.bus.askNode(c.bus.life, node, &request{op: opCard, Upstream: o.Name})
		if err == nil {
			err = unmarshal(value, card)
		}
		if err == nil {
			c.change(func() { c.cards[o.Card] = card })
		} else if pause(c.bus.life, c.bus.options.Timers.tick(), nil) {
			c.change(func() { delete(c.cards, o.Card) })
		}
	})
	return nil
}
