package bus

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
	"uuid"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go/jetstream"

	"mcp-a2a-bridge/internal/seal"
	"mcp-a2a-bridge/task"
)

const (
	pushKeys       = "push."
	pushPurpose    = "push configs"
	maxPushConfigs = 16
	maxPushBytes   = 16 << 10
)

var errNoPush = task.Errorf(task.PushNotSupported, "this bridge does not send push notifications")

// pushes keeps each task's push configs, sealed, under one key of a bucket.
type pushes struct {
	bus    *Bus
	sealer *seal.Sealer

	mu      sync.Mutex
	known   map[uuid.UUID]*webhooks // the latest seen of each key
	posting map[webhookKey]bool
}

// webhooks is the value of one key.
type webhooks struct {
	Format  int       `json:"format"`
	Poster  nodeID    `json:"poster"` // the bridge that posts for this task
	Created int64     `json:"created"`
	All     []webhook `json:"all"`

	revision uint64
}

type webhook struct {
	Config task.PushConfig `json:"config"`
	Posted uint64          `json:"posted"` // the last record of the task's log that was posted
}

func (w *webhooks) index(id string) int {
	return slices.IndexFunc(w.All, func(hook webhook) bool { return hook.Config.ID == id })
}

func newPushes(b *Bus) *pushes {
	return &pushes{bus: b, sealer: seal.New(b.store.secret), known: map[uuid.UUID]*webhooks{}, posting: map[webhookKey]bool{}}
}

// SetPush adds or replaces a task's push config. Updates from now on are posted to it.
func (b *Bus) SetPush(ctx context.Context, ref *task.Ref, config *task.PushConfig) (*task.PushConfig, error) {
	if b.options.Push == nil {
		return nil, errNoPush
	}
	at, err := b.locate(ctx, &ref.Call, ref.ID)
	if err != nil {
		return nil, err
	}
	return b.pushes.set(ctx, at.id, at.seq, config)
}

// Pushes returns a task's push configs, ordered by id.
func (b *Bus) Pushes(ctx context.Context, ref *task.Ref) ([]*task.PushConfig, error) {
	at, err := b.locate(ctx, &ref.Call, ref.ID)
	if err != nil {
		return nil, err
	}
	hooks, err := b.pushes.read(ctx, at.id)
	if err != nil {
		return nil, storeError(err)
	}
	configs := make([]*task.PushConfig, len(hooks.All))
	for i := range hooks.All {
		configs[i] = &hooks.All[i].Config
	}
	return configs, nil
}

// DeletePush removes a push config, if the task has it.
func (b *Bus) DeletePush(ctx context.Context, ref *task.Ref, id string) error {
	at, err := b.locate(ctx, &ref.Call, ref.ID)
	if err != nil {
		return err
	}
	return b.pushes.update(ctx, at.id, func(hooks *webhooks) (bool, error) {
		i := hooks.index(id)
		if i >= 0 {
			hooks.All = slices.Delete(hooks.All, i, i+1)
		}
		return i >= 0, nil
	})
}

func (p *pushes) set(ctx context.Context, id uuid.UUID, after uint64, config *task.PushConfig) (*task.PushConfig, error) {
	own := *config
	own.ID, own.TaskID = cmp.Or(own.ID, task.NewID()), id.String()
	if len(marshal(own)) > maxPushBytes {
		return nil, task.Errorf(task.TooLarge, "a push config may be %d bytes at most", maxPushBytes)
	}
	err := p.update(ctx, id, func(hooks *webhooks) (bool, error) {
		switch i := hooks.index(own.ID); {
		case i >= 0:
			hooks.All[i].Config = own
		case len(hooks.All) >= maxPushConfigs:
			return false, task.Errorf(task.InvalidParams, "a task may have %d push configs at most; delete one first", maxPushConfigs)
		default:
			hooks.All = append(hooks.All, webhook{own, after})
			slices.SortFunc(hooks.All, func(a, b webhook) int { return strings.Compare(a.Config.ID, b.Config.ID) })
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	return &own, nil
}

// read returns a task's webhooks, to be changed at will.
func (p *pushes) read(ctx context.Context, id uuid.UUID) (*webhooks, error) {
	hooks := &webhooks{Format: storeFormat, Poster: p.bus.self, Created: time.Now().UnixNano()}
	entry, err := p.bus.store.state.Get(ctx, pushKeys+id.String())
	if err == nil {
		hooks, err = p.open(id, entry)
	}
	if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, err
	}
	// The replica that answered may be behind what this bridge has seen.
	if known := p.latest(id); known != nil && known.revision > hooks.revision {
		*hooks = *known
		hooks.All = slices.Clone(known.All)
	}
	return hooks, nil
}

func (p *pushes) open(id uuid.UUID, entry jetstream.KeyValueEntry) (*webhooks, error) {
	hooks := &webhooks{revision: entry.Revision()}
	plain, err := p.sealer.Open(pushPurpose, id.String(), string(entry.Value()))
	if err == nil {
		err = unmarshal(plain, hooks)
	}
	return hooks, err
}

// update changes a task's webhooks by compare-and-set. change reports whether it did anything.
func (p *pushes) update(ctx context.Context, id uuid.UUID, change func(*webhooks) (bool, error)) error {
	_, err := persist(ctx, func(ctx context.Context) (*webhooks, error) {
		hooks, err := p.read(ctx, id)
		if err != nil {
			return nil, err
		}
		if changed, err := change(hooks); err != nil {
			return nil, backoff.Permanent(err)
		} else if !changed {
			return hooks, nil
		}
		if err := p.bus.store.checkDisk(); err != nil {
			return nil, backoff.Permanent(err)
		}
		sealed := p.sealer.Seal(pushPurpose, id.String(), marshal(hooks))
		if hooks.revision, err = p.bus.store.state.Update(ctx, pushKeys+id.String(), []byte(sealed), hooks.revision); isConflict(err) {
			return nil, errFenced
		} else if err == nil {
			p.note(id, hooks)
		}
		return hooks, err
	})
	return storeError(err)
}

func (p *pushes) watch(ctx context.Context) error {
	return p.bus.watchBucket(ctx, p.bus.store.state, pushKeys+"*", func(entry jetstream.KeyValueEntry) {
		id, err := uuid.Parse(strings.TrimPrefix(entry.Key(), pushKeys))
		if err != nil {
			return
		}
		if hooks, err := p.open(id, entry); err == nil {
			p.note(id, hooks)
		}
	})
}

func (p *pushes) note(id uuid.UUID, hooks *webhooks) {
	p.remember(id, hooks)
	p.deliverDue(id)
}

func (p *pushes) remember(id uuid.UUID, hooks *webhooks) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.known[id]; known == nil || known.revision < hooks.revision {
		p.known[id] = hooks
	}
}

func (p *pushes) latest(id uuid.UUID) *webhooks {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.known[id]
}
