package bus

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"

	"mcp-a2a-bridge/internal/rawjson"
)

// The journal's subjects, below the stream's.
const (
	journalBodies   = "bodies"
	journalContents = "contents"
)

const (
	// A batch is read whole to get one task, so it is kept small.
	batchBytes = 32 << 10
	// Past this many unwritten bytes, calls wait for the journal.
	journalBacklog = 16 << 20
)

// A journal writes behind what a caller already holds: finished tasks, and the
// claims of calls in flight. Many share one message, so each costs little.
type journal struct {
	bus     *Bus
	pending signal
	failure atomic.Pointer[error] // of the latest write

	writing chan struct{} // held while batches are written, to keep their order
	written atomic.Uint64 // the sequence of the latest contents

	mu      sync.Mutex
	batches []*batch // the last is still open
	bytes   int
}

type batch struct {
	bodies  *rawjson.Writer
	entries []journalEntry
}

// contents is the message that says what a batch holds. Only it is read to
// fill an index.
type contents struct {
	Format  int            `json:"format"`
	Writer  nodeID         `json:"writer"`
	Pieces  []uint64       `json:"pieces,omitzero"`
	Entries []journalEntry `json:"entries"`
}

// A journalEntry without a body is only a claim, or the release of one.
type journalEntry struct {
	summary
	Start    uint32 `json:"start,omitzero"`
	End      uint32 `json:"end,omitzero"`
	MadeTask bool   `json:"madeTask,omitzero"`
}

func newJournal(b *Bus) *journal {
	return &journal{bus: b, pending: newSignal(), writing: make(chan struct{}, 1)}
}

// open returns the batch to add to.
func (j *journal) open() *batch {
	most := min(j.bus.link.piece/1024, 128) // so that the contents fit in one message
	if n := len(j.batches); n > 0 && len(j.batches[n-1].bodies.Bytes) < batchBytes && len(j.batches[n-1].entries) < most {
		return j.batches[n-1]
	}
	j.batches = append(j.batches, &batch{bodies: rawjson.Borrow(), entries: make([]journalEntry, 0, 48)})
	j.pending.raise()
	return j.batches[len(j.batches)-1]
}

// addClaim notes a claim, or with Released takes it back.
func (j *journal) addClaim(s *summary) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.open().put(journalEntry{ID: s.ID, Claim: s.Claim, ClaimedAt: s.ClaimedAt, Released: s.Released})
}

// addFinished notes a finished task. It waits only if the store is far behind.
func (j *journal) addFinished(l *taskLog) {
	l.head.Context = xxhash.Sum64String(l.task.ContextID)
	j.mu.Lock()
	b := j.open()
	start := len(b.bodies.Bytes)
	l.writeBody(b.bodies, true)
	end := len(b.bodies.Bytes)
	b.put(journalEntry{summary: l.head.summary, Start: uint32(start), End: uint32(end), MadeTask: l.head.MadeTask})
	j.bytes += end - start
	behind := j.bytes > journalBacklog
	j.mu.Unlock()
	if behind {
		_ = j.flush(j.bus.life) // The batch stays queued, and new work is refused meanwhile.
	}
}

// put replaces the task's claim if that is in the same batch.
func (b *batch) put(entry journalEntry) {
	for i := len(b.entries) - 1; i >= 0; i-- {
		if b.entries[i].ID == entry.ID {
			b.entries[i] = entry
			return
		}
	}
	b.entries = append(b.entries, entry)
}

func (j *journal) writeBehind() {
	ctx, timers := j.bus.life, j.bus.options.Timers
	for {
		select {
		case <-j.pending:
		case <-ctx.Done():
			return
		}
		for wait := timers.WriteBehind; pause(ctx, wait, nil); wait = timers.tick() {
			err := j.flush(ctx)
			if err == nil || ctx.Err() != nil {
				break
			}
			j.bus.logger.Error("could not store finished tasks; trying again", "error", err)
		}
	}
}

// flush writes all that was added before it was called, and puts it in the index.
func (j *journal) flush(ctx context.Context) error {
	select {
	case j.writing <- struct{}{}:
		defer func() { <-j.writing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	j.mu.Lock()
	batches := j.batches
	j.batches = nil
	j.mu.Unlock()
	for i, b := range batches {
		err := storeError(j.write(ctx, b))
		j.mu.Lock()
		if err != nil {
			j.batches = slices.Concat(batches[i:], j.batches)
			j.mu.Unlock()
			if j.pending.raise(); ctx.Err() == nil {
				j.failure.Store(&err)
			}
			return err
		}
		j.bytes -= len(b.bodies.Bytes)
		j.mu.Unlock()
		j.failure.Store(nil)
		b.bodies.Release()
	}
	return nil
}

func (j *journal) write(ctx context.Context, b *batch) (err error) {
	s := j.bus.store
	c := contents{Format: storeFormat, Writer: j.bus.self, Entries: b.entries}
	if c.Pieces, err = s.writePieces(ctx, s.recent.subjects+journalBodies, b.bodies.Bytes); err != nil {
		return err
	}
	seq, err := s.publish(ctx, &nats.Msg{Subject: s.recent.subjects + journalContents, Data: marshal(&c)})
	if err != nil {
		return err
	}
	// This bridge's claims are in its index already, and may since have been released.
	for i := range c.Entries {
		c.Entries[i].ClaimedAt = 0
	}
	j.bus.index.putJournalled(&c)
	j.written.Store(seq)
	return nil
}
