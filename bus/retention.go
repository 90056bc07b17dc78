package bus

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// evictAlways removes finished tasks that are too old, or that there is no room
// for. NATS itself trims the journal; the index only follows it there.
func (b *Bus) evictAlways() {
	ctx, tick := b.life, b.options.Timers.tick()
	if b.index.awaitLoaded(ctx, ctx) != nil {
		return
	}
	for claimsPruned := time.Now(); ; {
		_ = b.store.checkDisk() // This lifts the refusal of new tasks once there is room.
		if err := errors.Join(b.evict(ctx), b.storeSpent(ctx)); err != nil && ctx.Err() == nil {
			b.logger.Warn("could not remove old tasks; trying again", "error", err)
		}
		if time.Since(claimsPruned) > b.options.Timers.ResendWindow/4 {
			claimsPruned = time.Now()
			b.index.pruneClaims()
		}
		if !pause(ctx, tick, nil) {
			return
		}
	}
}

func (b *Bus) evict(ctx context.Context) error {
	s := b.store
	journal, err := s.infoOf(ctx, s.recent)
	if err != nil {
		return err
	}
	s.room.Store(journal.Config.MaxBytes)
	b.index.dropJournalledBefore(journal.State.FirstSeq)
	logs, floor := b.index.dropKept(time.Now().Add(-journal.Config.MaxAge).UnixNano(), journal.Config.MaxBytes)
	if len(logs) == 0 || !b.members.leads() {
		return nil
	}
	// One purge takes all that lies before every remaining log. It stays clear of
	// recent writes, which may be the start of a log that the index has yet to see.
	var upTo uint64
	for _, at := range logs {
		if time.Since(time.Unix(0, at.changed)) > 2*b.options.Timers.Lease {
			upTo = max(upTo, min(at.seq+1, floor))
		}
	}
	purge := func(option jetstream.StreamPurgeOpt) error {
		_, err := persist(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, s.tasks.Purge(ctx, option) })
		return err
	}
	if upTo > 1 {
		if err := purge(jetstream.WithPurgeSequence(upTo)); err != nil {
			return err
		}
	}
	for _, at := range logs {
		if at.seq >= upTo {
			if err := purge(jetstream.WithPurgeSubject(s.subjectOf(at.id) + "*")); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *index) pruneClaims() {
	oldest := time.Now().Add(-x.resendWindow).UnixNano()
	x.mu.Lock()
	defer x.mu.Unlock()
	maps.DeleteFunc(x.claims, func(_ claimKey, c claim) bool { return c.at < oldest })
}

// dropWhere drops finished tasks, looking at each shelf's oldest until past
// says that the rest are too new.
func (x *index) dropWhere(evicted, past func(*entry) bool) {
	for key, s := range x.shelves {
		if !key.state.Terminal() {
			continue
		}
		end := slices.IndexFunc(s.entries, past)
		if end < 0 {
			end = len(s.entries)
		}
		// Survivors move up to the rest, so the cost is that of the part looked at.
		start := end
		for _, e := range slices.Backward(s.entries[:end]) {
			if evicted(e) {
				x.drop(e)
			} else {
				start--
				s.entries[start] = e
			}
		}
		clear(s.entries[:start])
		if s.entries = s.entries[start:]; len(s.entries) == 0 {
			delete(x.shelves, key)
		}
	}
}

func (x *index) dropJournalledBefore(first uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if first == x.journalStart {
		return
	}
	x.journalStart = first
	x.dropWhere(
		func(e *entry) bool { return e.journalled != nil && e.journalled.pieces[0] < first },
		func(e *entry) bool { return e.journalled != nil && e.journalled.pieces[0] >= first })
}

// dropKept drops the finished logs that changed before a time, and then the
// oldest until there is room. It returns them, and where the remaining logs start.
func (x *index) dropKept(before, room int64) (dropped []place, floor uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.keptBytes > room {
		// A tenth more goes, so that this is not done at every tick.
		before = max(before, x.cutoffFor(x.keptBytes-room+room/10))
	}
	x.dropWhere(func(e *entry) bool {
		if e.journalled == nil {
			dropped = append(dropped, e.place)
		}
		return e.journalled == nil
	}, func(e *entry) bool { return e.changed >= before })
	floor = math.MaxUint64
	if len(dropped) > 0 {
		for _, e := range x.entries {
			if e.journalled == nil {
				floor = min(floor, e.first)
			}
		}
	}
	return dropped, floor
}

// cutoffFor returns the time before which finished logs add up to so many bytes.
func (x *index) cutoffFor(bytes int64) (cutoff int64) {
	var logs []*entry
	for _, e := range x.entries {
		if e.journalled == nil && e.shelf.state.Terminal() {
			logs = append(logs, e)
		}
	}
	slices.SortFunc(logs, func(a, b *entry) int { return a.compare(b.position) })
	for _, e := range logs {
		if cutoff, bytes = e.changed+1, bytes-e.bytes; bytes <= 0 {
			break
		}
	}
	return cutoff
}

// forgetIfEvicted is for a task that the index has as unfinished, and whose log
// cannot be read: it may have ended and gone while this bridge was cut off.
func (b *Bus) forgetIfEvicted(ctx context.Context, h *head) error {
	s := b.store
	tasks, err := s.js.Stream(ctx, s.tasks.name)
	if err != nil {
		return err
	}
	info, err := tasks.Info(ctx, jetstream.WithSubjectFilter(s.subjectOf(h.ID)+"log"))
	if err != nil || len(info.State.Subjects) > 0 {
		return err
	}
	x := b.index
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.unfinished[h.ID] == h {
		e := x.entries[h.ID]
		x.count(h, -1)
		delete(x.unfinished, h.ID)
		x.unshelve(e)
		x.drop(e)
		x.wakeFollowers(h.ID)
	}
	return nil
}
