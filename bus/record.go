package bus

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"uuid"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mcp-a2a-bridge/task"
)

// A summary is what the index knows of any task.
type summary struct {
	ID       uuid.UUID  `json:"id"`
	Kind     task.Kind  `json:"kind,omitzero"`
	Upstream string     `json:"upstream,omitzero"`
	Caller   string     `json:"caller,omitzero"`
	Context  uint64     `json:"context,omitzero"` // a hash of its id
	State    task.State `json:"state,omitzero"`
	Changed  int64      `json:"changed,omitzero"` // in Unix nanoseconds, as are all times here

	Claim     claimKey `json:"claim,omitzero"` // of the latest message
	ClaimedAt int64    `json:"claimedAt,omitzero"`
	Released  bool     `json:"released,omitzero"` // that message did not run after all
}

// A head is the header of a record: the state of a kept task once the record
// is applied, and the way back through its log.
type head struct {
	Format int `json:"format"`
	summary

	Owner     nodeID `json:"owner,omitzero"` // who runs the task, or last ran it
	Deadline  int64  `json:"deadline,omitzero"`
	Resumable bool   `json:"resumable,omitzero"` // it has a checkpoint
	Unstarted bool   `json:"unstarted,omitzero"` // no tool has been chosen
	MadeTask  bool   `json:"madeTask,omitzero"`

	First    uint64   `json:"first,omitzero"` // the log's first message
	Previous uint64   `json:"previous,omitzero"`
	Bytes    int64    `json:"bytes"`          // in the log so far
	Whole    bool     `json:"whole,omitzero"` // the body has the whole task
	Pieces   []uint64 `json:"pieces,omitzero"`
	Stamp    uint64   `json:"stamp"` // by which a writer knows its own record

	seq uint64
}

const headHeader = "Bridge-Head"

// recordOverhead is about what a record's header and subject take.
const recordOverhead = 512

func readHead(header string, seq uint64) (*head, error) {
	h := &head{seq: seq}
	err := unmarshal([]byte(header), h)
	if h.Format > storeFormat {
		return nil, formatError(strconv.Itoa(h.Format))
	}
	if err != nil {
		return nil, fmt.Errorf("record %d is damaged: %w", seq, err)
	}
	if h.First == 0 {
		h.First = seq
	}
	return h, nil
}

// A record is one message of a task's log.
type record struct {
	head *head
	body []byte
}

// errFenced says that another's record came first.
var errFenced = errors.New("another bridge changed the task")

// subjectOf starts the subjects of a task's records and pieces.
func (s *store) subjectOf(id uuid.UUID) string { return s.tasks.subjects + id.String() + "." }

// append adds a record to a task's log and syncs it, provided that the log
// still ends where h says. It returns the new head.
func (s *store) append(ctx context.Context, h head, body []byte) (_ *head, err error) {
	h.Format, h.Previous, h.Stamp, h.Pieces = storeFormat, h.seq, rand.Uint64(), nil
	h.Bytes += int64(len(body)) + recordOverhead
	if len(body) > s.bus.link.piece {
		if h.Pieces, err = s.writePieces(ctx, s.subjectOf(h.ID)+"piece", body); err != nil {
			return nil, storeError(err)
		}
		if body = nil; h.First == 0 {
			h.First = h.Pieces[0]
		}
	}
	message := &nats.Msg{Subject: s.subjectOf(h.ID) + "log", Data: body, Header: nats.Header{
		headHeader:                          {string(marshal(&h))},
		jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(h.Previous, 10)},
	}}
	if h.seq, err = s.publishRecord(ctx, message); isConflict(err) {
		h.seq, err = s.findOwn(ctx, &h)
	}
	if errors.Is(err, errFenced) {
		return nil, err
	} else if err != nil {
		return nil, storeError(err)
	}
	if h.First == 0 {
		h.First = h.seq
	}
	s.bus.index.putKept(&h)
	return &h, nil
}

// findOwn tells a conflict from an earlier try whose acknowledgement was lost.
func (s *store) findOwn(ctx context.Context, h *head) (uint64, error) {
	if err := s.bus.catchUp(ctx); err != nil {
		return 0, err
	}
	if at, ok := s.bus.index.find(h.ID); ok && at.journalled == nil {
		if last, err := s.readRecord(ctx, at.seq); err == nil && last.head.Stamp == h.Stamp {
			return at.seq, nil
		}
	}
	return 0, errFenced
}

func (s *store) readRecord(ctx context.Context, seq uint64) (record, error) {
	message, err := s.read(ctx, s.tasks, seq)
	if err != nil {
		return record{}, err
	}
	h, err := readHead(message.Header.Get(headHeader), seq)
	if err == nil && h.Pieces != nil {
		message.Data, err = s.readPieces(ctx, s.tasks, h.Pieces)
	}
	return record{h, message.Data}, err
}

// readBack returns a log's records, oldest first: from the one at seq back to
// its start, or to the first one for which enough is true.
func (s *store) readBack(ctx context.Context, seq uint64, enough func(*head) bool) ([]record, error) {
	var records []record
	for seq != 0 {
		r, err := s.readRecord(ctx, seq)
		if err != nil {
			return nil, err
		}
		if records, seq = append(records, r), r.head.Previous; enough(r.head) {
			break
		}
	}
	slices.Reverse(records)
	return records, nil
}

// readAfter returns a log's records after one, up to and with another.
func (s *store) readAfter(ctx context.Context, after, last uint64) ([]record, error) {
	return s.readBack(ctx, last, func(h *head) bool { return h.Previous <= after })
}
