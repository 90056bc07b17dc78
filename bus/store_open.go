package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"mcp-a2a-bridge/task"
)

const (
	defaultRetention = 24 * time.Hour
	defaultStoreSize = 1 << 30
	minStoreSize     = 1 << 20
)

// openStore makes the streams and buckets, or brings them up to date. On a
// shared bus, what the options leave at zero stays as another bridge has set it.
func openStore(ctx context.Context, b *Bus) (*store, error) {
	js, err := jetstream.New(b.conn)
	if err != nil {
		return nil, err
	}
	o, s := &b.options, &store{bus: b, js: js, loading: semaphore.NewWeighted(loadingBytes)}
	name := o.Prefix + "_"
	s.tasks = &stream{name: name + "tasks", subjects: o.Prefix + ".task.", awaited: newSignal()}
	s.recent = &stream{name: name + "recent", subjects: o.Prefix + ".recent.", awaited: newSignal()}

	var group errgroup.Group
	group.Go(func() error {
		return s.openStream(ctx, s.tasks, func(*jetstream.StreamConfig) jetstream.StreamConfig {
			return jetstream.StreamConfig{AllowAtomicPublish: !b.shared()}
		})
	})
	group.Go(func() error { return s.openStream(ctx, s.recent, s.journalConfig) })
	// Without history a renewal erases the one before, which a watch may then skip
	// and so get past a revision with older offers unheard.
	leases := jetstream.KeyValueConfig{Bucket: name + "leases", TTL: o.Timers.Lease, History: jetstream.KeyValueMaxHistory}
	if !b.shared() {
		// Whoever had the directory before is dead, and so are its leases.
		leases.Storage, leases.TTL = jetstream.MemoryStorage, 0
	}
	for bucket, config := range map[*jetstream.KeyValue]jetstream.KeyValueConfig{
		&s.leases: leases,
		&s.claims: {Bucket: name + "claims", TTL: o.Timers.ResendWindow},
		&s.state:  {Bucket: name + "state"},
	} {
		group.Go(func() (err error) {
			*bucket, err = s.openBucket(ctx, config)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	s.room.Store(s.recent.CachedInfo().Config.MaxBytes)
	s.secret, err = persist(ctx, s.agreeOnSecret)
	return s, err
}

// journalConfig has the limits that every bridge also applies to the synced logs.
func (s *store) journalConfig(found *jetstream.StreamConfig) jetstream.StreamConfig {
	config := jetstream.StreamConfig{MaxAge: defaultRetention, MaxBytes: defaultStoreSize / 2}
	if !s.bus.shared() {
		config.PersistMode = jetstream.AsyncPersistMode
	} else if found != nil {
		config.MaxAge, config.MaxBytes = found.MaxAge, found.MaxBytes
	}
	o := &s.bus.options
	config.MaxAge, config.MaxBytes = cmp.Or(o.Retention, config.MaxAge), cmp.Or(o.StoreSize/2, config.MaxBytes)
	return config
}

// configOf returns nil for a stream that has yet to be made.
func (s *store) configOf(ctx context.Context, name string) (*jetstream.StreamConfig, error) {
	found, err := s.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &found.CachedInfo().Config, nil
}

func (s *store) replicasFor(found *jetstream.StreamConfig) int {
	if found == nil {
		return s.bus.options.Replicas
	}
	return cmp.Or(s.bus.options.Replicas, found.Replicas)
}

func (s *store) openStream(ctx context.Context, into *stream, configure func(found *jetstream.StreamConfig) jetstream.StreamConfig) (err error) {
	into.Stream, err = persist(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		found, err := s.configOf(ctx, into.name)
		if err != nil {
			return nil, err
		}
		config := configure(found)
		config.Name, config.Subjects = into.name, []string{into.subjects + ">"}
		config.Replicas, config.AllowDirect = s.replicasFor(found), true
		config.Metadata = map[string]string{formatKey: fmt.Sprint(storeFormat)}
		switch {
		case found == nil:
			return s.js.CreateStream(ctx, config)
		case found.Metadata[formatKey] != config.Metadata[formatKey]:
			return nil, backoff.Permanent(formatError(found.Metadata[formatKey]))
		}
		return s.js.UpdateStream(ctx, config)
	})
	return err
}

// streamOfBucket returns the name of the stream in which NATS keeps a bucket.
func streamOfBucket(bucket string) string { return "KV_" + bucket }

func (s *store) openBucket(ctx context.Context, config jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	return persist(ctx, func(ctx context.Context) (jetstream.KeyValue, error) {
		found, err := s.configOf(ctx, streamOfBucket(config.Bucket))
		if err != nil {
			return nil, err
		}
		if config.Replicas = s.replicasFor(found); found == nil {
			return s.js.CreateKeyValue(ctx, config)
		}
		return s.js.UpdateKeyValue(ctx, config)
	})
}

func formatError(format string) error {
	return task.Errorf(task.Internal, "the task store has format %q, and this bridge reads format %d: upgrade it, or give it another data directory or NATS prefix",
		format, storeFormat)
}

func (s *store) agreeOnSecret(ctx context.Context) ([]byte, error) {
	const key = "secret"
	if entry, err := s.state.Get(ctx, key); err == nil {
		return entry.Value(), nil
	}
	secret := []byte(rand.Text() + rand.Text())
	_, err := s.state.Create(ctx, key, secret)
	if isConflict(err) {
		err = errors.New("another bridge is making the secret")
	}
	return secret, err
}
