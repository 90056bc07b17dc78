// Package bus relays every call over NATS and keeps tasks in JetStream. It
// embeds a server unless it is given one; bridges that share a server are one bus.
//
// Each bridge is a front, which calls ([Bus] is a [task.Hub]), and a worker for
// the upstreams given to [Bus.Work]. A quick call is one core NATS message each
// way. A task that outlives its request gets a synced log, which any bridge can
// read and only its owner can extend. See docs/store.md.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"sync"
	"uuid"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"mcp-a2a-bridge/internal/crew"
	"mcp-a2a-bridge/task"
)

// A Bus is one bridge's end of the bus. It is safe for concurrent use.
type Bus struct {
	options  Options
	logger   *slog.Logger
	self     nodeID
	embedded *embeddedServer // nil on an outside server
	conn     *nats.Conn

	life context.Context // ends when the bus closes
	end  context.CancelFunc
	crew *crew.Crew

	link    *link
	store   *store
	index   *index
	journal *journal
	members *members
	catalog *catalog
	pushes  *pushes

	sweepNow  signal
	closeOnce sync.Once

	mu      sync.Mutex
	workers map[string]*Worker // those that take work
	runs    map[uuid.UUID]*run
}

var _ task.Hub = (*Bus)(nil)

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Open joins the bus. The context bounds only the opening.
func Open(ctx context.Context, options Options) (*Bus, error) {
	options = options.withDefaults()
	if !validPrefix.MatchString(options.Prefix) {
		return nil, fmt.Errorf("NATS prefix %q: use letters, digits, - and _", options.Prefix)
	}
	if options.StoreSize != 0 && options.StoreSize < minStoreSize {
		return nil, fmt.Errorf("a task store of %d bytes is too small; give it 1 MiB or more", options.StoreSize)
	}
	b := &Bus{
		options: options, logger: options.Logger, self: nodeID(rand.Uint64() | 1),
		crew: crew.New(), sweepNow: newSignal(),
		workers: map[string]*Worker{}, runs: map[uuid.UUID]*run{},
	}
	b.life, b.end = context.WithCancel(context.Background())
	if err := b.open(ctx); err != nil {
		b.end()
		b.crew.Stop()
		b.disconnect()
		return nil, err
	}
	return b, nil
}

func (b *Bus) open(ctx context.Context) (err error) {
	b.catalog = newCatalog(b)
	if err = b.connect(ctx); err != nil {
		return err
	}
	b.link = newLink(b)
	b.index = newIndex(b.options.Timers.ResendWindow, b.taskChanged)
	if b.store, err = openStore(ctx, b); err != nil {
		return fmt.Errorf("NATS JetStream, which must be enabled with room for %d bytes on %d servers: %w",
			cmp.Or(b.options.StoreSize, defaultStoreSize), max(b.options.Replicas, 1), err)
	}
	b.journal = newJournal(b)
	b.members = newMembers(b)
	b.pushes = newPushes(b)
	if err = b.link.listen(); err != nil {
		return err
	}
	for _, start := range []func(context.Context) error{b.store.tail, b.members.join, b.pushes.watch, b.watchSpent} {
		if err = start(ctx); err != nil {
			return fmt.Errorf("joining the bus: %w", err)
		}
	}
	b.crew.Start(b.journal.writeBehind)
	b.crew.Start(b.sweepAlways)
	b.crew.Start(b.evictAlways)
	return nil
}

func (b *Bus) connect(ctx context.Context) (err error) {
	o := &b.options
	options := []nats.Option{
		nats.Name("bridge " + b.self.String()),
		nats.CustomInboxPrefix(o.Prefix + ".inbox"),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(o.Timers.tick() / 4),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { b.logger.Warn("lost NATS; reconnecting", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) {
			b.catalog.stir()
			b.logger.Info("reconnected to NATS")
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { b.logger.Warn("NATS", "error", err) }),
	}
	if o.URL == "" {
		if b.embedded, err = startEmbedded(o.DataDir, b.logger); err != nil {
			return err
		}
		options = append(options, nats.InProcessServer(b.embedded.server), nats.FlusherTimeout(0))
	} else {
		options = append(options, nats.PingInterval(o.Timers.tick()), nats.MaxPingsOutstanding(3))
		if o.CredentialsFile != "" {
			options = append(options, nats.UserCredentials(o.CredentialsFile))
		}
		if o.TLS != nil {
			options = append(options, nats.Secure(o.TLS))
		}
	}
	if b.conn, err = b.dial(ctx, options); err != nil {
		return fmt.Errorf("connecting to NATS at %s: %w", withoutCredentials(o.URL), errorWithoutURL(err))
	}
	return nil
}

// dial waits for servers that are not up yet, but not for one that refuses.
func (b *Bus) dial(ctx context.Context, options []nats.Option) (*nats.Conn, error) {
	o := &b.options
	warn := sync.OnceFunc(func() {
		b.logger.Warn("waiting for NATS, which does not answer", "at", withoutCredentials(o.URL), "for", o.Timers.Connect)
	})
	conn, err := backoff.Retry(ctx, func() (*nats.Conn, error) {
		conn, err := nats.Connect(o.URL, options...)
		if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" || errors.Is(err, nats.ErrNoServers) {
			warn()
			return nil, err
		}
		return conn, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(o.Timers.tick()/4)), backoff.WithMaxElapsedTime(o.Timers.Connect))
	return conn, backoff.LastError(err)
}

// shared reports whether other bridges may be on the bus.
func (b *Bus) shared() bool { return b.embedded == nil }

// Secret returns a random key that every bridge on the bus has, across restarts.
func (b *Bus) Secret() []byte { return slices.Clone(b.store.secret) }

// DataDir returns the directory that was taken; "" on an outside server.
func (b *Bus) DataDir() string {
	if b.shared() {
		return ""
	}
	return b.embedded.dir
}

// Connected reports whether NATS can be reached.
func (b *Bus) Connected() bool { return b.conn.IsConnected() }

// Drain drains every worker as [Worker.Drain] does, but hands over the tasks that
// it can after Timers.Handover. The bus still answers calls until it is closed.
func (b *Bus) Drain(ctx context.Context) error {
	var group errgroup.Group
	for _, w := range b.activeWorkers() {
		group.Go(func() error { return w.drain(ctx, true) })
	}
	return errors.Join(group.Wait(), b.journal.flush(ctx))
}

// Close leaves the bus at once. Kept tasks that still run are left as a crash
// would leave them, for the next worker. It does not close the upstreams.
func (b *Bus) Close() (err error) {
	b.closeOnce.Do(func() {
		for _, w := range b.activeWorkers() {
			w.retire(true)
		}
		b.link.deafen()
		b.end()
		for _, r := range b.runsOf(nil) {
			r.abandon()
		}
		b.link.close()
		b.crew.Stop()
		if b.Connected() {
			ctx, cancel := context.WithTimeout(context.Background(), storePatience)
			defer cancel()
			err = b.journal.flush(ctx)
			b.members.leave(ctx)
		}
		b.disconnect()
	})
	return err
}

func (b *Bus) disconnect() {
	if b.conn != nil {
		b.conn.Close()
	}
	if b.embedded != nil {
		b.embedded.stop()
	}
}

// taskChanged is called by the index, with no lock held, for each newer record.
func (b *Bus) taskChanged(id uuid.UUID, h *head) {
	b.pushes.deliverDue(id)
	if h.Owner == 0 && !h.State.AtRest() {
		b.sweepNow.raise()
	}
}
