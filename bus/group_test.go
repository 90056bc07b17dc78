package bus

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"uuid"

	"github.com/nats-io/nats-server/v2/server"

	"mcp-a2a-bridge/task"
)

// appendTogether makes a record for each id wait behind one write, and returns
// the sequence of each; zero for one that was fenced off.
func appendTogether(t *testing.T, ids []uuid.UUID) (*store, []uint64) {
	b, err := Open(t.Context(), Options{DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	s, sequences := b.store, make([]uint64, len(ids))
	var writers sync.WaitGroup
	s.groups.writing.Lock()
	for i, id := range ids {
		writers.Go(func() {
			if h, err := s.append(t.Context(), head{ID: id, State: task.Completed}, fmt.Append(nil, i)); err == nil {
				sequences[i] = h.seq
			} else if !errors.Is(err, errFenced) {
				t.Error(err)
			}
		})
	}
	for all := false; !all; runtime.Gosched() {
		s.groups.mu.Lock()
		all = s.groups.open != nil && len(s.groups.open.messages) == len(ids)
		s.groups.mu.Unlock()
	}
	s.groups.writing.Unlock()
	writers.Wait()
	return s, sequences
}

func newTaskIDs(n int) (ids []uuid.UUID) {
	for range n {
		ids = append(ids, uuid.New())
	}
	return ids
}

func TestRecordsThatWaitTogetherShareOneSync(t *testing.T) {
	s, sequences := appendTogether(t, newTaskIDs(2*fewestInBatch))
	for i, seq := range sequences {
		stored, err := s.read(t.Context(), s.tasks, seq)
		if err != nil || string(stored.Data) != fmt.Sprint(i) || stored.Header.Get(server.JSBatchId) == "" {
			t.Errorf("record %d is said to be at %d, which has %+v, %v", i, seq, stored, err)
		}
	}
}

func TestOfTwoRivalRecordsInAGroupOneWinsAndTheRestAreStored(t *testing.T) {
	ids := newTaskIDs(2 * fewestInBatch)
	ids[1] = ids[0]
	s, sequences := appendTogether(t, ids)
	if (sequences[0] == 0) == (sequences[1] == 0) {
		t.Errorf("the rivals are at %v; want just one stored", sequences[:2])
	}
	for i := 2; i < len(ids); i++ {
		if stored, err := s.readRecord(t.Context(), sequences[i]); err != nil || stored.head.ID != ids[i] {
			t.Errorf("record %d: %+v, %v", i, stored.head, err)
		}
	}
}
