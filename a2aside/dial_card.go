package a2aside

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/crew"
	"mcp-a2a-bridge/task"
)

// freshness says when a link's card is to be fetched again.
type freshness struct {
	due time.Time
	// lost says that the last fetch failed. Calls still try the link.
	lost bool
	// replaced is closed once there is a newer link.
	replaced chan struct{}
}

// longestFreshness caps a card's max-age, since the fetch also shows that the agent is there.
const longestFreshness = 5 * time.Minute

// Card returns the agent's card: the extended one, if it has one and we have credentials.
func (c *Client) Card(ctx context.Context, _ *task.Call) (*agentcard.Card, error) {
	current := c.link.Load()
	if current == nil || current.lost {
		var err error
		if current, err = c.refresh(ctx, current); err != nil {
			return nil, c.failure(ctx, err)
		}
	}
	return current.card, nil
}

func (c *Client) connected(ctx context.Context) (*link, error) {
	if current := c.link.Load(); current != nil {
		return current, nil
	}
	return c.refresh(ctx, nil)
}

// refresh fetches the card and replaces old, unless another caller just has.
func (c *Client) refresh(caller context.Context, old *link) (*link, error) {
	ctx, stop := crew.Within(caller, c.life)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	select {
	case c.connecting <- struct{}{}:
		defer func() { <-c.connecting }()
	case <-ctx.Done():
		return nil, task.Errorf(task.Unavailable, "its card has not come yet")
	}
	current := c.link.Load()
	switch {
	case c.life.Err() != nil:
		return nil, errClientClosed()
	case current != old && !current.lost:
		return current, nil
	}
	fresh, err := c.connect(ctx, current)
	if err == nil {
		c.replace(current, fresh)
		return fresh, nil
	}
	if current != nil && !current.lost && caller.Err() == nil {
		lost := *current
		lost.lost = true
		c.replace(current, &lost)
	}
	return nil, task.Errorf(task.Unavailable, "%v", err)
}

// replace needs c.connecting. A wire that is no longer used stays open for the
// calls on it, until the wire that replaced it is replaced in turn.
func (c *Client) replace(old, fresh *link) {
	fresh.replaced = make(chan struct{})
	c.link.Store(fresh)
	if old == nil {
		return
	}
	close(old.replaced)
	if old.wire != fresh.wire {
		if c.formerWire != nil {
			c.formerWire.close()
		}
		c.formerWire = old.wire
	}
}

// connect makes a link, keeping whatever of old still holds.
func (c *Client) connect(ctx context.Context, old *link) (*link, error) {
	found, err := c.findCard(ctx, old)
	if err != nil {
		return nil, err
	}
	fresh := &link{found: found}
	fresh.due = time.Now().Add(min(cmp.Or(found.MaxAge, c.options.Refresh), max(longestFreshness, c.options.Refresh)))
	candidates, err := found.Card.Endpoints(agentcard.Route{
		From: found.URL, Endpoint: c.options.Endpoint, Binding: c.options.Binding, HasCredentials: c.options.HasCredentials,
	})
	if err != nil {
		return nil, err
	}
	fresh.endpoint = c.pickEndpoint(ctx, candidates)
	sameWire := old != nil && old.endpoint == fresh.endpoint
	if sameWire {
		fresh.wire, fresh.version = old.wire, old.version
	} else {
		if fresh.wire, err = c.newWire(fresh.endpoint); err != nil {
			return nil, err
		}
		if fresh.version = cmp.Or(fresh.endpoint.Version, version10); fresh.endpoint.Binding == agentcard.BindingWebSocket {
			fresh.version = version10
		}
	}

	described, err := c.describe(ctx, fresh)
	if err == nil {
		err = c.confirmReturn(ctx, fresh)
	}
	switch {
	case err != nil && !sameWire:
		fresh.wire.close()
		fallthrough
	case err != nil:
		return nil, err
	case sameWire && old.found.Card == found.Card && bytes.Equal(old.extended, fresh.extended) && old.version == fresh.version:
		fresh.card = old.card
	default:
		fresh.card = described
		fresh.annotate(c.options.URL)
	}
	fresh.extensions = spokenExtensions(fresh.card)
	return fresh, nil
}

// confirmReturn fails while an agent that a call found gone is still gone. A
// card in a file or on another origin does not show that, so the agent is asked
// for a task that it cannot have, and any answer will do.
func (c *Client) confirmReturn(ctx context.Context, l *link) error {
	if !c.unreached.Swap(false) || l.found.URL != nil && !l.endpoint.Foreign {
		return nil
	}
	replies, _, err := l.begin(ctx, &wireCall{op: opGet, taskID: task.NewID()})
	if err == nil {
		replies.close()
	} else if task.CodeOf(err) == task.Unavailable {
		c.unreached.Store(true)
		return err
	}
	return nil
}

func (c *Client) findCard(ctx context.Context, old *link) (*agentcard.Document, error) {
	finder := agentcard.Finder{Client: c.options.HTTPClient, MaxSize: min(c.options.MaxReplyBytes, agentcard.DefaultMaxSize), Keys: c.options.Keys}
	if old == nil || old.lost {
		return finder.Find(ctx, c.options.URL) // An agent that comes back may keep it elsewhere.
	}
	return finder.Refresh(ctx, old.found)
}

// describe returns a copy of the card to go by, and sets l.extended. An agent
// that turns out to have no extended card is used with its public one.
func (c *Client) describe(ctx context.Context, l *link) (*agentcard.Card, error) {
	public := l.found.Card.Clone()
	if !public.ExtendedCard || !c.options.HasCredentials {
		return public, nil
	}
	call := &wireCall{op: opExtendedCard, extensions: spokenExtensions(public)}
	replies, reply, err := l.begin(ctx, call)
	switch code := task.CodeOf(err); code {
	case "":
		replies.close()
	case task.ExtendedCardNotConfigured, task.UnsupportedOperation, task.MethodNotFound:
		public.Warnings = append(public.Warnings, fmt.Sprintf("the card promises an extended card, but the agent has none (%v)", err))
		return public, nil
	case task.Unauthenticated, task.Forbidden:
		return nil, fmt.Errorf("its extended card was refused: %w; check the credentials under headers or oauth", err)
	default:
		return nil, fmt.Errorf("its extended card: %w", err)
	}
	l.version, l.extended = call.version, reply.card
	extended, err := agentcard.Read(reply.card)
	if err == nil && len(c.options.Keys) > 0 {
		err = agentcard.Verify(reply.card, c.options.Keys)
	}
	if err != nil {
		return nil, fmt.Errorf("its extended card: %w", err)
	}
	return extended, nil
}

// annotate tells the operator, on a card that nobody has seen yet, how the agent is reached.
func (l *link) annotate(given string) {
	card := l.card
	card.Reached = agentcard.Reached{Binding: l.endpoint.Binding, Version: l.version, Endpoint: shownEndpoint(l.endpoint)}
	if l.endpoint.Repair != "" {
		card.Warnings = append(card.Warnings, l.endpoint.Repair)
	}
	if l.endpoint.Foreign {
		card.Warnings = append(card.Warnings, fmt.Sprintf("the endpoint %s is on another origin than the card, so it gets no credentials", card.Reached.Endpoint))
	}
	if path, strayed := l.strayedFrom(given); strayed {
		card.Warnings = append(card.Warnings, fmt.Sprintf("there is no card under %s, so the host's own is used, of the agent %q; check the URL if another was meant", path, card.Name))
	}
	l.warnOfVersion()
}

// strayedFrom reports whether neither the card nor its endpoint is under the
// given URL's path, as when that path has a slip in it.
func (l *link) strayedFrom(given string) (path string, strayed bool) {
	meant, err := url.Parse(given)
	if err != nil || l.found.URL == nil {
		return "", false
	}
	path = strings.TrimRight(meant.Path, "/")
	return path, !strings.HasPrefix(l.found.URL.Path, path) && !strings.Contains(l.card.Reached.Endpoint, path)
}

func (l *link) warnOfVersion() {
	if stated := l.endpoint.Version; stated != "" && stated != l.version {
		l.card.Warnings = append(l.card.Warnings, fmt.Sprintf("the card says A2A %s, but the agent is spoken to in %s", stated, l.version))
	}
}

// learnVersion remembers that the agent speaks another version than old's. If
// the link is being replaced just now, a later call will learn it again.
func (c *Client) learnVersion(old *link, version string) {
	select {
	case c.connecting <- struct{}{}:
		defer func() { <-c.connecting }()
	default:
		return
	}
	if c.link.Load() != old {
		return
	}
	fresh := *old
	fresh.version, fresh.card = version, old.card.Clone()
	fresh.card.Reached.Version = version
	fresh.warnOfVersion()
	c.replace(old, &fresh)
}
