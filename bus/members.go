package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mcp-a2a-bridge/task"
)

// members tracks the other bridges on a shared bus. Each holds a lease: a key
// that NATS removes unless it is renewed, whose value is the bridge's offers.
type members struct {
	bus     *Bus
	changed signal   // raised when this bridge's offers change
	seen    progress // the latest revision that the watch has brought

	renewing sync.Mutex // keeps an older list of offers from being written last

	mu          sync.Mutex
	nodes       map[nodeID]*member
	steadySince time.Time // since when this bridge's own lease has not been at risk
	renewed     time.Time
}

type member struct {
	offers   []offer
	revision uint64
	heard    time.Time
}

// An offer is one bridge's word on an upstream that it works for.
type offer struct {
	Name        string    `json:"name"`
	Kind        task.Kind `json:"kind"`
	Trusted     bool      `json:"trusted,omitzero"`
	Fingerprint string    `json:"fingerprint"`
	Up          bool      `json:"up,omitzero"`
	Problem     string    `json:"problem,omitzero"`
	Since       time.Time `json:"since,omitzero"`
	Card        string    `json:"card,omitzero"` // a hash; the card is fetched from the bridge
	Leaving     bool      `json:"leaving,omitzero"`
}

func newMembers(b *Bus) *members {
	return &members{bus: b, changed: newSignal(), nodes: map[nodeID]*member{}}
}

func (m *members) join(ctx context.Context) error {
	b := m.bus
	if !b.shared() {
		return nil
	}
	if _, err := persist(ctx, m.renew); err != nil {
		return err
	}
	if err := b.watchBucket(ctx, b.store.leases, ">", func(entry jetstream.KeyValueEntry) {
		m.hear(entry)
		m.seen.advance(entry.Revision())
	}); err != nil {
		return err
	}
	b.crew.Start(func() {
		for ctx, tick := b.life, b.options.Timers.tick(); pause(ctx, tick, m.changed); {
			bounded, cancel := context.WithTimeout(ctx, 2*tick)
			if _, err := m.renew(bounded); err == nil {
				m.expire(bounded)
			} else if ctx.Err() == nil {
				b.logger.Warn("could not renew this bridge's lease", "error", err)
			}
			cancel()
		}
	})
	return nil
}

func (m *members) renew(ctx context.Context) (uint64, error) {
	m.renewing.Lock()
	defer m.renewing.Unlock()
	b := m.bus
	revision, err := b.store.leases.Put(ctx, b.self.String(), marshal(b.catalog.ownOffers()))
	if err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.renewed) > b.options.Timers.Lease/2 {
		m.steadySince = time.Now()
	}
	m.renewed = time.Now()
	return revision, nil
}

func (m *members) hear(entry jetstream.KeyValueEntry) {
	id, err := strconv.ParseUint(entry.Key(), 36, 64)
	node := nodeID(id)
	if err != nil || node == m.bus.self {
		return
	}
	if entry.Operation() != jetstream.KeyValuePut {
		m.remove(node)
		return
	}
	heard := &member{revision: entry.Revision(), heard: time.Now()}
	if err := unmarshal(entry.Value(), &heard.offers); err != nil {
		m.bus.logger.Warn("could not read another bridge's lease", "error", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.nodes[node]; known == nil || known.revision <= heard.revision {
		m.nodes[node] = heard
		m.bus.catalog.setOffers(node, heard.offers)
	}
}

func (m *members) remove(node nodeID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.nodes, node)
	m.bus.catalog.dropNode(node)
	m.bus.sweepNow.raise()
}

// expire asks NATS about each bridge that has been quiet.
func (m *members) expire(ctx context.Context) {
	m.mu.Lock()
	nodes := maps.Clone(m.nodes)
	m.mu.Unlock()
	for node, known := range nodes {
		if time.Since(known.heard) > m.bus.options.Timers.Lease/2 && m.expired(ctx, node) {
			m.remove(node)
		}
	}
}

// expired reports whether NATS says that a bridge has no lease. After an outage
// none has, so then the others first get time to renew theirs.
func (m *members) expired(ctx context.Context, node nodeID) bool {
	m.mu.Lock()
	half := m.bus.options.Timers.Lease / 2
	steady := time.Since(m.steadySince) > half && time.Since(m.renewed) < half
	m.mu.Unlock()
	if !steady {
		return false
	}
	entry, err := m.bus.store.leases.Get(ctx, node.String())
	if err == nil {
		m.hear(entry)
	}
	return errors.Is(err, jetstream.ErrKeyNotFound)
}

// lives reports whether a bridge was on the bus when last heard of.
func (m *members) lives(node nodeID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return node == m.bus.self || m.nodes[node] != nil
}

// dead is the opposite of lives, made sure of: a bridge's tasks may be taken.
func (m *members) dead(ctx context.Context, node nodeID) bool {
	return !m.lives(node) && (node == 0 || !m.bus.shared() || m.expired(ctx, node))
}

func (m *members) others() []nodeID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.nodes))
}

// leads reports whether this is the one bridge that does the shared chores.
func (m *members) leads() bool {
	return !slices.ContainsFunc(m.others(), func(node nodeID) bool { return node < m.bus.self })
}

// announce publishes this bridge's offers, and waits until all that were
// published before them are known here.
func (m *members) announce(ctx context.Context) error {
	if !m.bus.shared() {
		return nil
	}
	revision, err := persist(ctx, m.renew)
	if err == nil {
		err = m.seen.await(ctx, revision)
	}
	return storeError(err)
}

// checkName refuses an upstream whose name a running bridge gives to another.
func (m *members) checkName(ctx context.Context, own offer) error {
	m.mu.Lock()
	nodes := maps.Clone(m.nodes)
	m.mu.Unlock()
	for node, known := range nodes {
		if !slices.ContainsFunc(known.offers, func(o offer) bool {
			return o.Name == own.Name && !o.Leaving && (o.Fingerprint != own.Fingerprint || o.Kind != own.Kind)
		}) {
			continue
		}
		// A lease outlasts a killed bridge, which may be this one before its config changed.
		if _, err := m.bus.askNode(ctx, node, &request{op: opFlush}); !errors.Is(err, errUndelivered) {
			return fmt.Errorf("%s %q: another bridge on this bus gives that name to a different upstream; rename one of them, or use another NATS prefix",
				own.Kind, own.Name)
		}
	}
	return nil
}

func (m *members) leave(ctx context.Context) {
	if b := m.bus; b.shared() {
		ctx, cancel := context.WithTimeout(ctx, b.options.Timers.tick())
		defer cancel()
		_ = b.store.leases.Delete(ctx, b.self.String()) // Failing that, it lapses.
	}
}
