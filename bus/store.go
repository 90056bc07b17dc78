package bus

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"mcp-a2a-bridge/task"
)

const (
	// storeFormat is raised when an older bridge could misread what is stored.
	storeFormat = 1
	formatKey   = "bridge_format"
	// storeTimeout bounds one request to JetStream, and storePatience all the
	// tries of one. That is enough for a cluster to choose a new leader.
	storeTimeout  = 5 * time.Second
	storePatience = 20 * time.Second
	// parallelWrites is how many tasks a sweep or a drain deals with at once.
	parallelWrites = 16
)

// A store is the bus's streams and buckets.
type store struct {
	bus *Bus
	js  jetstream.JetStream

	tasks  *stream // synced: a log for each task that outlives its request
	recent *stream // written behind: the journal

	leases jetstream.KeyValue // who is on the bus, and for which upstreams
	claims jetstream.KeyValue // of calls to destructive tools, and spent ones
	state  jetstream.KeyValue // the secret, and push configs

	groups  grouper
	loading *semaphore.Weighted // the bytes of large tasks being read

	secret []byte
	room   atomic.Int64 // the bytes that each of the two streams may hold
	// diskFull is set while the embedded server's disk is nearly so.
	diskFull atomic.Bool
}

// loadingBytes bounds the large tasks that are being read back at once.
const loadingBytes = 16 << 20

// A stream is a JetStream stream, and how far the index has read it.
type stream struct {
	jetstream.Stream
	name     string
	subjects string // the start of each
	read     progress
	awaited  signal // somebody waits for read to advance
}

// persist tries a request to JetStream until it is answered, or refused for good.
func persist[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	try := func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		result, err := request(ctx)
		if isFinal(err) {
			err = backoff.Permanent(err)
		}
		return result, err
	}
	waits := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, MaxInterval: time.Second, Multiplier: 2}
	result, err := backoff.Retry(ctx, try, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(storePatience))
	return result, backoff.LastError(err)
}

func isFinal(err error) bool {
	// What a cluster says while it starts, elects a leader, or is busy.
	const noPeers, noLeader, queueFull, writeInFlight = 10005, 10008, 10158, 10164
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		const madeMeanwhile = jetstream.JSErrCodeStreamNameInUse // by a bridge that started at the same time
		return !slices.Contains([]jetstream.ErrorCode{noPeers, noLeader, queueFull, writeInFlight, madeMeanwhile}, refusal.ErrorCode)
	}
	return errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload)
}

// isConflict reports whether a compare-and-set found another's write.
func isConflict(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence
}

func storeError(err error) error {
	if _, coded := errors.AsType[*task.Error](err); coded || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return task.Errorf(task.Unavailable, "the task store failed: %v; check NATS and its disk", err)
}

func (s *store) publish(ctx context.Context, message *nats.Msg) (uint64, error) {
	if err := s.checkDisk(); err != nil {
		return 0, err
	}
	return persist(ctx, func(ctx context.Context) (uint64, error) {
		ack, err := s.js.PublishMsg(ctx, message)
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	})
}

// writePieces stores a body of any size, and returns where its pieces are.
func (s *store) writePieces(ctx context.Context, subject string, body []byte) ([]uint64, error) {
	var pieces []uint64
	for piece := range slices.Chunk(body, int(min(int64(s.bus.link.piece), s.room.Load()/4))) {
		seq, err := s.publish(ctx, &nats.Msg{Subject: subject, Data: piece})
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, seq)
	}
	return pieces, nil
}

func (s *store) readPieces(ctx context.Context, from *stream, pieces []uint64) ([]byte, error) {
	var body []byte
	for _, seq := range pieces {
		message, err := s.read(ctx, from, seq)
		if err != nil {
			return nil, err
		}
		if len(pieces) == 1 {
			return message.Data, nil
		}
		if body == nil {
			body = make([]byte, 0, len(pieces)*len(message.Data))
		}
		body = append(body, message.Data...)
	}
	return body, nil
}

// errEvicted says that a message which the index knows of is no longer stored.
var errEvicted = errors.New("evicted")

func (s *store) read(ctx context.Context, from *stream, seq uint64) (*jetstream.RawStreamMsg, error) {
	misses := 0
	return persist(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		message, err := from.GetMsg(ctx, seq)
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			return message, err
		}
		// The replica that answered may be behind.
		if misses++; s.bus.conn.ConnectedClusterName() != "" && misses < 8 {
			return nil, errEvicted
		}
		return nil, backoff.Permanent(errEvicted)
	})
}

// infoOf asks a stream's leader. It takes a handle of its own, because Info
// changes the one that it is called on.
func (s *store) infoOf(ctx context.Context, of *stream) (*jetstream.StreamInfo, error) {
	return persist(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		found, err := s.js.Stream(ctx, of.name)
		if err != nil {
			return nil, err
		}
		return found.CachedInfo(), nil
	})
}

// watchBucket passes on a bucket's values before it returns, and its changes
// until the bus closes.
func (b *Bus) watchBucket(ctx context.Context, bucket jetstream.KeyValue, keys string, hear func(jetstream.KeyValueEntry)) error {
	watcher, err := persist(ctx, func(context.Context) (jetstream.KeyWatcher, error) { return bucket.Watch(b.life, keys) })
	if err != nil {
		return err
	}
	current := make(chan struct{})
	b.crew.Start(func() {
		for entry := range watcher.Updates() {
			if entry == nil {
				close(current)
			} else {
				hear(entry)
			}
		}
	})
	select {
	case <-current:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
