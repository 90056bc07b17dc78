package a2aside

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"mcp-a2a-bridge/internal/crew"
	"mcp-a2a-bridge/task"
)

// Watch fetches the card again as its cache headers say, or as soon as a call
// finds the agent gone. Another bridge also tells of changes as they happen.
func (c *Client) Watch(ctx context.Context, watch *task.WatchRequest) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		if err := c.watch(ctx, watch, yield); err != nil && ctx.Err() == nil {
			yield(task.Change{}, c.failure(ctx, err))
		}
	}
}

func (c *Client) watch(ctx context.Context, watch *task.WatchRequest, yield func(task.Change, error) bool) error {
	ctx, stop := crew.Within(ctx, c.life)
	defer stop()
	current, err := c.connected(ctx)
	if err != nil {
		return err
	}
	due := time.NewTimer(time.Until(current.due))
	defer due.Stop()
	var told <-chan toldChange
	var recheck <-chan time.Time
	if current.card.Server != nil && current.card.Streaming {
		if told, err = c.watchBridge(ctx, watch); err != nil {
			return err
		}
		recheck = time.After(0) // The card may have changed before the watch was in place.
	}
	for change, first := (task.Change{}), true; ; first = false {
		if (first || change != task.Change{}) && !yield(change, nil) {
			return nil
		}
		seen := current.card
		change = task.Change{}
		select {
		case <-ctx.Done():
			return errClientClosed() // Or the caller has gone, and hears nothing.
		case <-current.replaced:
			if current = c.link.Load(); current.lost {
				current, err = c.refresh(ctx, current)
			}
		case <-due.C:
			current, err = c.refresh(ctx, current)
		case <-recheck:
			current, err = c.refresh(ctx, current)
		case <-c.suspect:
			current, err = c.refresh(ctx, current)
		case news := <-told:
			// The card is fetched after a failure too, so that Card knows of the loss.
			if change = news.change; change.Card || news.err != nil {
				current, err = c.refresh(ctx, c.link.Load())
			}
			if err == nil {
				err = news.err
			}
		}
		if err != nil {
			return err
		}
		change.Card = change.Card || current.card != seen
		due.Reset(time.Until(current.due))
	}
}

// A toldChange is one item of another bridge's watch.
type toldChange struct {
	change task.Change
	err    error
}

// watchBridge returns once another bridge has our watch in place. Its changes
// come on the channel until ctx ends.
func (c *Client) watchBridge(ctx context.Context, watch *task.WatchRequest) (<-chan toldChange, error) {
	call := &wireCall{op: opStream}
	call.message, call.metadata = watchAsMessage(watch)
	replies, _, err := c.begin(ctx, &watch.Call, call)
	if err != nil {
		return nil, err
	}
	told := make(chan toldChange)
	// It ends with ctx, so Close has no reason to wait for it.
	go func() {
		defer replies.close()
		for {
			reply, err := replies.next()
			if errors.Is(err, io.EOF) || task.CodeOf(err) == task.OutcomeUnknown {
				err = task.Errorf(task.Unavailable, "it has stopped reporting its changes")
			}
			select {
			case told <- toldChange{watchedChange(reply.event), err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return told, nil
}
