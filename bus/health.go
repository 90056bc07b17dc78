package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"fmt"
	"slices"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

// A health is how a worker's latest try of its upstream went.
type health struct {
	up      bool
	problem string
	since   time.Time // zero before the first try

	card     *agentcard.Card // the last one seen
	cardJSON []byte          // on a shared bus
	cardHash string

	next chan struct{} // closed once there is a newer health
}

func (w *Worker) offer(h *health) offer {
	const mostProblem = 1024
	u := &w.upstream
	return offer{
		Name: u.Name, Kind: u.Kind, Trusted: u.Trusted, Fingerprint: w.fingerprint, Leaving: w.leaving.Load(),
		Up: h.up, Problem: h.problem[:min(len(h.problem), mostProblem)], Since: h.since.UTC(), Card: h.cardHash,
	}
}

// stayConnected tries the upstream, watches it until it is lost, and tries again.
func (w *Worker) stayConnected() {
	timers := w.bus.options.Timers
	waits := timers.backoff()
	for ctx := w.life; ; {
		began := time.Now()
		err := w.readCard(ctx)
		if err == nil {
			err = w.watch(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > timers.RetryMax {
			waits.Reset()
		}
		if err != nil {
			h := *w.health.Load()
			h.up, h.problem = false, err.Error()
			w.report(h)
		}
		// A call may cut the wait short, but calls cannot make the tries a flood.
		if !pause(ctx, timers.RetryMin, nil) || !pause(ctx, waits.NextBackOff()-timers.RetryMin, w.retryNow) {
			return
		}
	}
}

func (w *Worker) readCard(ctx context.Context) error {
	card, err := w.upstream.Agent.Card(ctx, &task.Call{Upstream: w.upstream.Name})
	h := *w.health.Load()
	if err != nil || h.up && card == h.card {
		return err
	}
	if h.up, h.problem, h.card = true, "", card; w.bus.shared() {
		if h.cardJSON, err = json.Marshal(card, lenient()); err != nil {
			return fmt.Errorf("its card cannot be shared: %w", err)
		}
		sum := sha256.Sum256(h.cardJSON)
		h.cardHash = hex.EncodeToString(sum[:16])
	}
	w.report(h)
	return nil
}

// watch returns nil for an upstream that cannot be watched; its card is then polled.
func (w *Worker) watch(ctx context.Context) error {
	for change, err := range w.upstream.Agent.Watch(ctx, &task.WatchRequest{Upstream: w.upstream.Name}) {
		if task.CodeOf(err) == task.UnsupportedOperation {
			return nil
		}
		had := w.health.Load().card
		// The first change is empty. The card may have changed just before it.
		if err == nil && (change.Card || change == task.Change{}) {
			err = w.readCard(ctx)
		}
		if err != nil {
			return err
		}
		// A new card tells of itself. A server may also announce a change that its card does not show.
		change.Card, change.Resource = change.Card && w.health.Load().card == had, ""
		if change != (task.Change{}) {
			w.bus.broadcastChange(w.upstream.Name, change)
		}
	}
	return nil
}

// report publishes the outcome of a try.
func (w *Worker) report(h health) {
	b, old := w.bus, w.health.Load()
	h.next = make(chan struct{})
	if h.up != old.up || old.since.IsZero() {
		if h.since = time.Now(); h.up {
			b.logger.Info("upstream is up", "upstream", w.upstream.Name, "skills", len(h.card.Skills))
		} else {
			b.logger.Warn("upstream is down; trying again", "upstream", w.upstream.Name, "error", h.problem)
		}
	}
	if h.card != old.card {
		for _, warning := range h.card.Warnings {
			if old.card == nil || !slices.Contains(old.card.Warnings, warning) {
				b.logger.Warn("upstream has a warning", "upstream", w.upstream.Name, "warning", warning)
			}
		}
	}
	b.catalog.change(func() { w.health.Store(&h) })
	close(old.next)
	b.members.changed.raise()
	b.sweepNow.raise()
}

// awaitUp waits out the first try, however slow a cold start is. For an
// upstream that is down it asks for a fresh try, and waits briefly for that.
func (w *Worker) awaitUp(rep *reply) error {
	h := w.health.Load()
	if h.up {
		return nil
	}
	wait := min(w.bus.options.Timers.ColdStart, w.upstream.Timeout)
	if !h.since.IsZero() {
		wait = w.bus.options.Timers.FirstTry / 2
		w.retryNow.raise()
	}
	ctx, cancel := rep.context(w.taking)
	defer cancel()
	pause(ctx, wait, h.next)
	if h = w.health.Load(); h.up {
		return nil
	} else if w.taking.Err() != nil {
		return errRetired
	}
	return unavailable(w.upstream.Kind, w.upstream.Name, h.problem)
}
