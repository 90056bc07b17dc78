package bus

import (
	"context"
	"crypto/rand"
	"maps"
	"strconv"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// The embedded server syncs after each message, but only once for an atomic
// batch. It stages a batch in files of its own first, so that pays only for
// many records, and small ones.
const (
	fewestInBatch  = 12
	mostInBatch    = 512
	largestInBatch = 32 << 10
)

// A grouper lets the records that come during one sync share the next. None
// waits for company: on an idle disk a record is written at once.
type grouper struct {
	writing sync.Mutex // held while a group is written

	mu   sync.Mutex
	open *recordGroup
}

type recordGroup struct {
	messages []*nats.Msg
	tried    chan struct{} // closed once first is set
	first    uint64        // the first message's sequence; zero if each is to be written alone
	members  sync.WaitGroup
}

// publishRecord is publish for a record of a task's log.
func (s *store) publishRecord(ctx context.Context, message *nats.Msg) (uint64, error) {
	if s.bus.shared() || len(message.Data) > largestInBatch {
		return s.publish(ctx, message)
	}
	group, place := s.groups.join(message)
	if place == 0 {
		s.groups.writing.Lock()
		defer s.groups.writing.Unlock()
		defer group.members.Wait()
		if s.groups.seal(group); len(group.messages) >= fewestInBatch {
			group.first = s.publishBatch(group.messages)
		}
		close(group.tried)
	}
	defer group.members.Done()
	if <-group.tried; group.first != 0 {
		return group.first + uint64(place), nil
	}
	return s.publish(ctx, message)
}

func (g *grouper) join(message *nats.Msg) (_ *recordGroup, place int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open == nil || len(g.open.messages) == mostInBatch {
		g.open = &recordGroup{tried: make(chan struct{})}
	}
	g.open.messages = append(g.open.messages, message)
	g.open.members.Add(1)
	return g.open, len(g.open.messages) - 1
}

func (g *grouper) seal(group *recordGroup) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open == group {
		g.open = nil
	}
}

// publishBatch stores all of the messages and returns the first one's sequence,
// or stores none and returns zero. One that is refused refuses all, so the
// reason is left for each to find by itself.
func (s *store) publishBatch(messages []*nats.Msg) uint64 {
	id := rand.Text()
	inBatch := func(i int) *nats.Msg {
		header := maps.Clone(messages[i].Header)
		header.Set(server.JSBatchId, id)
		header.Set(server.JSBatchSeq, strconv.Itoa(i+1))
		return &nats.Msg{Subject: messages[i].Subject, Header: header, Data: messages[i].Data}
	}
	last := len(messages) - 1
	for i := range last {
		if s.bus.conn.PublishMsg(inBatch(i)) != nil {
			return 0
		}
	}
	commit := inBatch(last)
	commit.Header.Set(server.JSBatchCommit, "1")
	// The server is in this process, so however slow the disk, an answer comes.
	ctx, cancel := context.WithTimeout(s.bus.life, storePatience)
	defer cancel()
	ack, err := s.js.PublishMsg(ctx, commit)
	if err != nil {
		return 0
	}
	return ack.Sequence - uint64(last)
}
