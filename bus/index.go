package bus

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"uuid"

	"mcp-a2a-bridge/task"
)

// An index says where each stored task is, and orders them for lists. Each
// bridge builds its own from the streams. It holds no payloads.
type index struct {
	resendWindow time.Duration
	onChange     func(uuid.UUID, *head)
	loaded       chan struct{}
	isLoaded     atomic.Bool

	mu         sync.Mutex
	entries    map[uuid.UUID]*entry
	shelves    map[shelfKey]*shelf
	contexts   map[uint64]*entry // the latest added of each, which leads to the rest
	unfinished map[uuid.UUID]*head
	claims     map[claimKey]claim
	spent      spentClaims

	waitingFor      map[string]int // by upstream
	waitingOf       map[string]int // by caller
	keptBytes       int64
	unfinishedBytes int64
	journalStart    uint64

	followers map[uuid.UUID]map[signal]struct{}
	observers map[chan place]struct{}
}

// A shelf holds the tasks that every filter but time and context treats alike,
// oldest change first. So a list's total is a sum over a few shelves.
type shelf struct {
	shelfKey
	entries []*entry
}

type shelfKey struct {
	scope
	state task.State
}

// A scope decides who may see a task.
type scope struct {
	kind             task.Kind
	upstream, caller string
}

func (s *summary) scope() scope { return scope{s.Kind, s.Upstream, s.Caller} }

// A place says where a task is stored, as of one change.
type place struct {
	position
	shelf *shelf

	seq, first uint64 // of a kept task's log
	bytes      int64

	journalled *journalled // or its batch
	start, end uint32
	madeTask   bool
}

type journalled struct{ pieces []uint64 }

// A position orders tasks by their latest change.
type position struct {
	changed int64
	id      uuid.UUID
}

func (p position) compare(other position) int {
	if order := cmp.Compare(p.changed, other.changed); order != 0 {
		return order
	}
	return bytes.Compare(p.id[:], other.id[:])
}

func (p *place) journalledIn(batch []byte) *taskLog {
	l, key := new(taskLog), p.shelf.shelfKey
	h := &head{MadeTask: p.madeTask}
	h.summary = summary{ID: p.id, Kind: key.kind, Upstream: key.upstream, Caller: key.caller, State: key.state, Changed: p.changed}
	l.replay(record{h, batch[p.start:p.end]})
	return l
}

type entry struct {
	place
	claim        claimKey
	context      uint64
	older, newer *entry // in the same context
}

func newIndex(resendWindow time.Duration, onChange func(uuid.UUID, *head)) *index {
	return &index{
		resendWindow: resendWindow, onChange: onChange, loaded: make(chan struct{}),
		entries: map[uuid.UUID]*entry{}, shelves: map[shelfKey]*shelf{}, contexts: map[uint64]*entry{},
		unfinished: map[uuid.UUID]*head{}, claims: map[claimKey]claim{},
		spent:      spentClaims{window: resendWindow, eras: map[int64]map[spentKey]uint8{}},
		waitingFor: map[string]int{}, waitingOf: map[string]int{},
		followers: map[uuid.UUID]map[signal]struct{}{}, observers: map[chan place]struct{}{},
	}
}

func (x *index) markLoaded() {
	x.isLoaded.Store(true)
	close(x.loaded)
}

var errClosed = task.Errorf(task.Unavailable, "the bridge is shutting down")

// awaitLoaded waits until what was stored before the bus opened is in the index.
func (x *index) awaitLoaded(ctx, bus context.Context) error {
	if x.isLoaded.Load() {
		return nil
	}
	select {
	case <-x.loaded:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-bus.Done():
		return errClosed
	}
}

func (x *index) find(id uuid.UUID) (place, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if e := x.entries[id]; e != nil {
		return e.place, true
	}
	return place{}, false
}

// putKept takes in a record, unless it has a later one.
func (x *index) putKept(h *head) {
	x.mu.Lock()
	old := x.entries[h.ID]
	if old != nil && old.seq >= h.seq {
		x.mu.Unlock()
		return
	}
	if old != nil {
		x.keptBytes -= old.bytes
	}
	x.keptBytes += h.Bytes
	x.count(x.unfinished[h.ID], -1)
	if delete(x.unfinished, h.ID); !h.State.Terminal() {
		x.unfinished[h.ID] = h
		x.count(h, +1)
	}
	x.noteClaim(&h.summary, h.Owner)
	x.put(old, &h.summary, place{seq: h.seq, first: h.First, bytes: h.Bytes})
	x.wakeFollowers(h.ID)
	x.mu.Unlock()
	x.onChange(h.ID, h)
}

func (x *index) count(h *head, by int) {
	if h == nil {
		return
	}
	x.unfinishedBytes += int64(by) * h.Bytes
	if h.State.Interrupted() {
		x.waitingFor[h.Upstream] += by
		if x.waitingOf[h.Caller] += by; x.waitingOf[h.Caller] == 0 {
			delete(x.waitingOf, h.Caller)
		}
	}
}

func (x *index) putJournalled(c *contents) {
	batch := &journalled{c.Pieces}
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := range c.Entries {
		e := &c.Entries[i]
		x.noteClaim(&e.summary, c.Writer)
		if e.End > 0 && x.entries[e.ID] == nil {
			x.put(nil, &e.summary, place{journalled: batch, start: e.Start, end: e.End, madeTask: e.MadeTask})
		}
	}
}

// put shelves a task. Its entry so far, if it has one, is e.
func (x *index) put(e *entry, s *summary, at place) {
	key := shelfKey{s.scope(), s.State}
	stateChanged := e == nil || e.shelf.state != s.State
	if e == nil {
		e = &entry{context: s.Context, older: x.contexts[s.Context]}
		if e.older != nil {
			e.older.newer = e
		}
		x.entries[s.ID], x.contexts[s.Context] = e, e
	} else {
		x.unshelve(e)
	}
	if at.shelf = x.shelves[key]; at.shelf == nil {
		at.shelf = &shelf{shelfKey: key}
		x.shelves[key] = at.shelf
	}
	at.position = position{s.Changed, s.ID}
	e.place, e.claim = at, s.Claim
	at.shelf.entries = slices.Insert(at.shelf.entries, at.shelf.search(at.position), e)
	if stateChanged {
		for observer := range x.observers {
			select {
			case observer <- at:
			default:
			}
		}
	}
}

func (x *index) unshelve(e *entry) {
	at := e.shelf.search(e.position)
	if e.shelf.entries = slices.Delete(e.shelf.entries, at, at+1); len(e.shelf.entries) == 0 {
		delete(x.shelves, e.shelf.shelfKey)
	}
}

// search returns how many of the shelf's tasks come before a position.
func (s *shelf) search(p position) int {
	if n := len(s.entries); n == 0 || s.entries[n-1].compare(p) < 0 {
		return n
	}
	at, _ := slices.BinarySearchFunc(s.entries, p, func(e *entry, p position) int { return e.compare(p) })
	return at
}

// drop forgets a finished task. Taking it off its shelf is left to the caller.
func (x *index) drop(e *entry) {
	delete(x.entries, e.id)
	if held := x.claims[e.claim]; held.task == e.id {
		delete(x.claims, e.claim)
		x.spent.add(e.claim, held.at)
	}
	x.keptBytes -= e.bytes
	if e.older != nil {
		e.older.newer = e.newer
	}
	switch {
	case e.newer != nil:
		e.newer.older = e.older
	case e.older != nil:
		x.contexts[e.context] = e.older
	default:
		delete(x.contexts, e.context)
	}
}

// follow returns a signal that is raised by each new record of a task.
func (x *index) follow(id uuid.UUID) (changed signal, stop func()) {
	changed = newSignal()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.followers[id] == nil {
		x.followers[id] = map[signal]struct{}{}
	}
	x.followers[id][changed] = struct{}{}
	return changed, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if delete(x.followers[id], changed); len(x.followers[id]) == 0 {
			delete(x.followers, id)
		}
	}
}

func (x *index) wakeFollowers(id uuid.UUID) {
	for follower := range x.followers[id] {
		follower.raise()
	}
}

// observe returns the changes of state of all tasks, as far as there is room.
func (x *index) observe() (changes chan place, stop func()) {
	changes = make(chan place, 256)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.observers[changes] = struct{}{}
	return changes, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.observers, changes)
	}
}
