package bus

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mcp-a2a-bridge/task"
)

var errSpent = task.Errorf(task.OutcomeUnknown,
	"this message was sent before, and its task is no longer stored; it was not run again, so give it a new messageId if it should be")

// spentClaims are those that outlast their tasks, as happens when calls fill the
// store within the resend window. There can be millions, so each is kept in 12
// bytes, with those of about its age: they lapse together, and nothing is scanned.
type spentClaims struct {
	window   time.Duration
	eras     map[int64]map[spentKey]uint8 // by era: the step in it at which each was made
	unstored []byte
}

// A spentKey is the start of a claimKey.
type spentKey [spentKeySize]byte

const (
	spentKeySize = 11
	spentSize    = spentKeySize + 8 // as stored, with its time
	spentKeys    = "spent."

	erasPerWindow, stepsPerEra = 5, 256
)

func (s *spentClaims) stepAt(at int64) int64 {
	return at / max(int64(s.window)/(erasPerWindow*stepsPerEra), 1)
}

func (s *spentClaims) oldestStep() int64 { return s.stepAt(time.Now().Add(-s.window).UnixNano()) }

func (s *spentClaims) note(key spentKey, at int64) {
	step := s.stepAt(at)
	era := step / stepsPerEra
	if s.eras[era] == nil {
		s.eras[era] = map[spentKey]uint8{}
	}
	s.eras[era][key] = uint8(step % stepsPerEra)
}

func (s *spentClaims) add(key claimKey, at int64) {
	s.note(spentKey(key[:]), at)
	s.unstored = binary.BigEndian.AppendUint64(append(s.unstored, key[:spentKeySize]...), uint64(at))
}

func (s *spentClaims) has(key claimKey) bool {
	for era, claims := range s.eras {
		if step, found := claims[spentKey(key[:])]; found && era*stepsPerEra+int64(step) >= s.oldestStep() {
			return true
		}
	}
	return false
}

// storeSpent forgets the claims that have lapsed, and stores the new ones for
// bridges that start later.
func (b *Bus) storeSpent(ctx context.Context) error {
	x := b.index
	x.mu.Lock()
	oldest, unstored := x.spent.oldestStep()/stepsPerEra, x.spent.unstored
	maps.DeleteFunc(x.spent.eras, func(era int64, _ map[spentKey]uint8) bool { return era < oldest })
	x.spent.unstored = nil
	x.mu.Unlock()
	if !b.members.leads() {
		return nil
	}
	for some := range slices.Chunk(unstored, b.link.piece/spentSize*spentSize) {
		if err := b.store.checkDisk(); err != nil {
			return err
		}
		key := b.ownSpentKeys() + rand.Text()
		if _, err := persist(ctx, func(ctx context.Context) (uint64, error) { return b.store.claims.Put(ctx, key, some) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bus) ownSpentKeys() string { return spentKeys + b.self.String() + "." }

// watchSpent takes in what other bridges have stored, and earlier runs of this one.
func (b *Bus) watchSpent(ctx context.Context) error {
	return b.watchBucket(ctx, b.store.claims, spentKeys+">", func(entry jetstream.KeyValueEntry) {
		if strings.HasPrefix(entry.Key(), b.ownSpentKeys()) {
			return
		}
		b.index.mu.Lock()
		defer b.index.mu.Unlock()
		for rest := entry.Value(); len(rest) >= spentSize; rest = rest[spentSize:] {
			b.index.spent.note(spentKey(rest), int64(binary.BigEndian.Uint64(rest[spentKeySize:])))
		}
	})
}
