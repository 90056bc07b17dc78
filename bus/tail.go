package bus

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// tail fills the index in the background, and on a shared bus keeps it filled.
// A bridge puts its own writes in the index as it makes them.
func (s *store) tail(ctx context.Context) error {
	b := s.bus
	tasksEnd, stopTasks, err := s.consume(ctx, s.tasks, ">", true, func(m *jetstream.RawStreamMsg) error {
		if header := m.Header.Get(headHeader); header != "" {
			h, err := readHead(header, m.Sequence)
			if err != nil {
				return err
			}
			b.index.putKept(h)
		}
		return nil
	})
	if err != nil {
		return err
	}
	recentEnd, stopRecent, err := s.consume(ctx, s.recent, journalContents, false, func(m *jetstream.RawStreamMsg) error {
		var c contents
		if err := unmarshal(m.Data, &c); err != nil {
			return err
		}
		if c.Format != storeFormat {
			return formatError(strconv.Itoa(c.Format))
		}
		if c.Writer != b.self {
			b.index.putJournalled(&c)
		}
		return nil
	})
	if err != nil {
		stopTasks()
		return err
	}
	b.crew.Start(func() {
		defer stopTasks()
		defer stopRecent()
		ctx := b.life
		if s.tasks.read.await(ctx, tasksEnd) == nil && s.recent.read.await(ctx, recentEnd) == nil {
			b.index.markLoaded()
		}
		if b.shared() {
			<-ctx.Done()
		}
	})
	return nil
}

// consume reads a stream from its start, and returns where it ends for now.
func (s *store) consume(ctx context.Context, from *stream, filter string, headersOnly bool,
	take func(*jetstream.RawStreamMsg) error,
) (end uint64, stop func(), err error) {
	state := from.CachedInfo().State
	if state.Msgs == 0 && !s.bus.shared() {
		return 0, func() {}, nil
	}
	consumer, err := persist(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		return from.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
			FilterSubjects: []string{from.subjects + filter}, HeadersOnly: headersOnly, InactiveThreshold: storePatience,
		})
	})
	if err != nil {
		return 0, nil, err
	}
	if consumer.CachedInfo().NumPending == 0 {
		from.read.advance(state.LastSeq)
	}
	var taking sync.Mutex
	deliver := func(m *jetstream.RawStreamMsg) {
		taking.Lock()
		defer taking.Unlock()
		if m.Sequence <= from.read.position() {
			return
		}
		if err := take(m); err != nil {
			s.bus.logger.Error("skipped a stored record", "stream", from.name, "sequence", m.Sequence, "error", err)
		}
		from.read.advance(m.Sequence)
	}
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		meta, err := m.Metadata()
		if err != nil {
			return
		}
		if deliver(&jetstream.RawStreamMsg{Sequence: meta.Sequence.Stream, Header: m.Headers(), Data: m.Data()}); meta.NumPending == 0 {
			from.read.advance(state.LastSeq) // The last messages may have been evicted.
		}
	}, jetstream.PullHeartbeat(max(s.bus.options.Timers.tick()/2, minHeartbeat)))
	if err != nil {
		return 0, nil, err
	}
	if s.bus.shared() {
		s.bus.crew.Start(func() { s.standIn(from, from.subjects+filter, deliver) })
	}
	return state.LastSeq, consuming.Stop, nil
}

// standIn fetches messages one by one while a stream's consumer brings none. A
// consumer lives on one server. When that is lost, the cluster can take minutes
// to place another, whereas any replica answers a fetch.
func (s *store) standIn(from *stream, subject string, deliver func(*jetstream.RawStreamMsg)) {
	life, tick := s.bus.life, s.bus.options.Timers.tick()
	fetch := func() bool {
		ctx, cancel := context.WithTimeout(life, tick)
		defer cancel()
		m, err := from.GetMsg(ctx, from.read.position()+1, jetstream.WithGetMsgSubject(subject))
		if err == nil {
			deliver(m)
		}
		return err == nil
	}
	for pause(life, tick, from.awaited) {
		at := from.read.position()
		for more := pause(life, tick/40, nil) && from.read.position() == at; more; {
			more = fetch()
		}
	}
}

// minHeartbeat is the least that the client takes.
const minHeartbeat = 500 * time.Millisecond

// catchUp waits until the index has every synced record written before the call.
func (b *Bus) catchUp(ctx context.Context) error {
	if err := b.index.awaitLoaded(ctx, b.life); err != nil || !b.shared() {
		return err
	}
	info, err := b.store.infoOf(ctx, b.store.tasks)
	if err != nil || info.State.Msgs == 0 {
		return storeError(err)
	}
	return b.awaitRead(ctx, b.store.tasks, info.State.LastSeq)
}

func (b *Bus) awaitRead(ctx context.Context, from *stream, seq uint64) error {
	if from.read.position() >= seq {
		return nil
	}
	from.awaited.raise()
	ctx, cancel := context.WithTimeoutCause(ctx, storePatience, errors.New("its latest records did not arrive"))
	defer cancel()
	return storeError(from.read.await(ctx, seq))
}

// catchUpAll is catchUp, and also for what any bridge is writing behind. A
// bridge that does not answer soon is passed over.
func (b *Bus) catchUpAll(ctx context.Context) error {
	var group errgroup.Group
	for _, node := range b.members.others() {
		group.Go(func() error {
			asking, cancel := context.WithTimeout(ctx, b.options.Timers.tick())
			defer cancel()
			var seq uint64
			if value, err := b.askNode(asking, node, &request{op: opFlush}); err == nil && unmarshal(value, &seq) == nil {
				return b.awaitRead(ctx, b.store.recent, seq)
			}
			return nil
		})
	}
	err := errors.Join(b.journal.flush(ctx), b.catchUp(ctx))
	return errors.Join(group.Wait(), err)
}
