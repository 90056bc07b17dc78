package bus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/nats-io/nats.go/jetstream"

	"mcp-a2a-bridge/task"
)

// pushTimeout bounds one post.
const pushTimeout = 30 * time.Second

type webhookKey struct {
	task   uuid.UUID
	config string
}

// deliverDue starts posting to each of a task's webhooks that is behind its log.
// Each gets every event in order, at least once, and holds up no other.
func (p *pushes) deliverDue(id uuid.UUID) {
	b := p.bus
	p.mu.Lock()
	defer p.mu.Unlock()
	hooks := p.known[id]
	if hooks == nil || hooks.Poster != b.self || b.options.Push == nil {
		return
	}
	at, _ := b.index.find(id)
	for _, hook := range hooks.All {
		key := webhookKey{id, hook.Config.ID}
		if hook.Posted >= at.seq || p.posting[key] {
			continue
		}
		p.posting[key] = true
		b.crew.Start(func() {
			err := p.deliver(b.life, key, hook.Posted, at)
			p.mu.Lock()
			delete(p.posting, key)
			p.mu.Unlock()
			if err == nil { // Otherwise the next sweep tries again.
				p.deliverDue(id)
			}
		})
	}
}

func (p *pushes) deliver(ctx context.Context, key webhookKey, after uint64, at place) error {
	steps, err := p.bus.stepsAfter(ctx, after, at)
	if err != nil {
		return err
	}
	// Another bridge may have deleted the webhook before these steps, and the watch not brought that yet.
	hooks, err := p.read(ctx, key.task)
	if err != nil {
		return err
	}
	p.remember(key.task, hooks) // With note, deliveries that fail would restart each other.
	for _, step := range steps {
		if err := p.post(ctx, key, step); err != nil {
			return err
		}
	}
	return p.update(ctx, key.task, func(hooks *webhooks) (bool, error) {
		i := hooks.index(key.config)
		if i >= 0 {
			hooks.All[i].Posted = max(hooks.All[i].Posted, at.seq)
		}
		return i >= 0, nil
	})
}

// post tries until the event is taken, refused for good, or too old.
func (p *pushes) post(ctx context.Context, key webhookKey, step task.Step) error {
	b := p.bus
	for waits := b.options.Timers.backoff(); ; {
		hooks := p.latest(key.task)
		if hooks == nil || hooks.Poster != b.self || hooks.index(key.config) < 0 {
			return errors.New("the webhook was deleted, or is another bridge's now")
		}
		config := hooks.All[hooks.index(key.config)].Config
		bounded, cancel := context.WithTimeout(ctx, pushTimeout)
		err := b.options.Push(bounded, &config, step.Event)
		cancel()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if code := task.CodeOf(err); code == task.Forbidden || code == task.InvalidParams || time.Since(step.At) > b.options.Timers.PushGiveUp {
			b.logger.Warn("gave up on a push notification", "task", key.task, "config", key.config, "error", err)
			return nil
		}
		if !pause(ctx, max(waits.NextBackOff(), min(task.AsError(err).RetryAfter, b.options.Timers.RetryMax)), nil) {
			return ctx.Err()
		}
	}
}

// sweep takes over the posting that dead bridges owe, and removes the configs
// of tasks that are gone.
func (p *pushes) sweep(ctx context.Context) {
	b := p.bus
	p.mu.Lock()
	known := maps.Clone(p.known)
	p.mu.Unlock()
	for id, hooks := range known {
		var err error
		at, stored := b.index.find(id)
		switch {
		case !stored && time.Since(time.Unix(0, hooks.Created)) > 4*b.options.Timers.Lease:
			err = p.remove(ctx, id)
		case !hooks.owed(at.seq) || b.options.Push == nil:
		case hooks.Poster == b.self:
			p.deliverDue(id)
		case b.members.dead(ctx, hooks.Poster):
			err = p.update(ctx, id, func(latest *webhooks) (bool, error) {
				unclaimed := latest.Poster == hooks.Poster
				latest.Poster = b.self
				return unclaimed, nil
			})
		}
		if err != nil && ctx.Err() == nil {
			b.logger.Warn("could not update push configs; trying again", "task", id, "error", err)
		}
	}
}

func (w *webhooks) owed(seq uint64) bool {
	return slices.ContainsFunc(w.All, func(hook webhook) bool { return hook.Posted < seq })
}

// remove purges the key from the bucket's stream, since a delete would leave a marker for good.
func (p *pushes) remove(ctx context.Context, id uuid.UUID) error {
	if s := p.bus.store; p.bus.members.leads() {
		bucket, err := s.js.Stream(ctx, streamOfBucket(s.state.Bucket()))
		if err == nil {
			err = bucket.Purge(ctx, jetstream.WithPurgeSubject("$KV."+s.state.Bucket()+"."+pushKeys+id.String()))
		}
		if err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.known, id)
	return nil
}
