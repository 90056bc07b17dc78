package bus

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// A link carries calls between bridges, on core NATS.
//
// Nothing is sent that the other end has no room for: a call has one reply
// under way at a time, and a large body is pulled by its receiver. So NATS
// never finds a slow consumer, and one goroutine can take in every message.
type link struct {
	bus    *Bus
	conn   *nats.Conn
	self   nodeID
	prefix string
	home   string // the start of this bridge's own subjects
	direct string // the one on which it is called

	inline int // the largest body that is sent unasked
	piece  int // the most that one message holds
	// pulls bounds the pieces on their way here. Peers are spread over several
	// lanes, so that one that hangs does not hold up the rest.
	pulls [8]chan struct{}

	// inbox gets every subscription's messages, in order, and nil for each tick.
	inbox         chan *nats.Msg
	subscriptions []*nats.Subscription

	mu       sync.Mutex
	lastCall uint64
	calls    map[uint64]*call
	replies  map[replyKey]*reply
	closed   bool
}

func newLink(b *Bus) *link {
	const roomForHeaders = 8 << 10
	payload := int(min(b.conn.MaxPayload(), embeddedPayload))
	l := &link{
		bus: b, conn: b.conn, self: b.self, prefix: b.options.Prefix,
		piece: max(payload-roomForHeaders, payload/2),
		inbox: make(chan *nats.Msg, 1<<16),
		calls: map[uint64]*call{}, replies: map[replyKey]*reply{},
	}
	l.home = l.prefix + ".node." + l.self.String() + "."
	l.direct = l.home + "in"
	if l.inline = l.piece; b.shared() {
		l.inline = min(l.piece, 64<<10)
	}
	for i := range l.pulls {
		l.pulls[i] = make(chan struct{}, 4)
	}
	return l
}

// subjectOf returns a bridge's subject, or for nobody the one that all hear.
func (l *link) subjectOf(node nodeID) string {
	switch node {
	case l.self:
		return l.direct
	case 0:
		return l.prefix + ".all"
	}
	return l.prefix + ".node." + node.String() + ".in"
}

// queueOf returns the subject of an upstream's workers. A name may hold
// anything, so it is encoded.
func (l *link) queueOf(upstream string) string {
	return l.prefix + ".call." + hex.EncodeToString([]byte(upstream))
}

func (l *link) listen() error {
	for _, subject := range []string{l.home + "*", l.subjectOf(0)} {
		subscription, err := l.conn.ChanSubscribe(subject, l.inbox)
		if err != nil {
			return fmt.Errorf("subscribing to %s: %w", subject, err)
		}
		l.subscriptions = append(l.subscriptions, subscription)
	}
	b := l.bus
	b.crew.Start(func() {
		heard, stale := time.Now(), 0
		for message := range l.inbox {
			// Ticks come sooner than that, unless the whole process was paused.
			if b.shared() && time.Since(heard) > b.options.Timers.Lease {
				_ = l.conn.FlushTimeout(storeTimeout) // If it fails, the connection took its messages with it.
				stale = 1 + len(l.inbox)
			}
			heard = time.Now()
			fresh := stale == 0
			if stale = max(stale-1, 0); message != nil {
				l.dispatch(message, fresh)
			} else if b.life.Err() != nil {
				return
			} else {
				l.checkPeers()
			}
		}
	})
	b.crew.Start(func() {
		// Ticks queue behind messages, so a busy bridge does not take others for dead.
		for alive := true; alive; l.inbox <- nil {
			alive = pause(b.life, l.bus.options.Timers.tick(), nil)
		}
	})
	return nil
}

// dispatch must not wait for anything but a short lock. A request that is not
// fresh is not run: its front may have given up on it, and its caller resent it.
func (l *link) dispatch(message *nats.Msg, fresh bool) {
	if len(message.Data) == 0 {
		// The server's word that nobody listens, on the subject that names the call.
		id, _ := strconv.ParseUint(strings.TrimPrefix(message.Subject, l.home), 36, 64)
		l.deliver(frame{kind: frameUndelivered, call: id})
		return
	}
	f, ok := parseFrame(message.Data)
	if !ok {
		l.bus.logger.Warn("ignored a message on the bus: is a newer bridge using this prefix?", "subject", message.Subject)
		return
	}
	switch f.kind {
	case frameRequest:
		if r, open := l.accept(f); open && fresh {
			l.bus.crew.Start(func() { l.bus.serve(r, f) })
		} else {
			r.moved(0)
		}
	case frameReply, frameAlive:
		l.deliver(f)
	case framePullRequest:
		l.servePull(f, message.Reply)
	case framePoll, frameHangUp, framePullReply:
		l.mu.Lock()
		r := l.replies[replyKey{f.from, f.call}]
		l.mu.Unlock()
		if r != nil {
			l.bus.crew.Start(func() { r.handle(f, message.Reply) })
		}
	case frameChange:
		l.bus.catalog.hearChange(f.body)
	}
}

// publish sends a message whose loss the polls make good or report.
func (l *link) publish(subject string, message []byte) {
	if err := l.conn.Publish(subject, message); err != nil {
		l.bus.logger.Debug("could not publish", "subject", subject, "error", err)
	}
}

func (l *link) signal(to nodeID, f frame) {
	f.from = l.self
	l.publish(l.subjectOf(to), f.header())
}

// pack puts f's header on message, and returns what to publish: all of it, or
// only the header if the body has to be pulled.
func (l *link) pack(f frame, message []byte) []byte {
	f.from = l.self
	if size := len(message) - frameHeader; size > l.inline {
		f.size, message = uint32(size), message[:frameHeader]
	}
	f.put(message)
	return message
}

// pieceAt returns the piece of a packed message's body that a pull asks for.
func (l *link) pieceAt(message []byte, offset uint32) []byte {
	body := message[min(frameHeader+int(offset), len(message)):]
	return body[:min(len(body), l.piece)]
}

// unpack returns f's body, pulling it if it did not come along.
func (l *link) unpack(ctx context.Context, f frame, pull frameKind) ([]byte, error) {
	if f.size == 0 {
		return f.body, nil
	}
	var body []byte
	for len(body) < int(f.size) {
		piece, err := l.pull(ctx, f.from, frame{kind: pull, from: l.self, call: f.call, size: uint32(len(body))})
		if err != nil || len(piece) == int(f.size) {
			return piece, err
		}
		body = append(slices.Grow(body, int(f.size)-len(body)), piece...)
	}
	return body, nil
}

func (l *link) pull(ctx context.Context, from nodeID, f frame) ([]byte, error) {
	lane := l.pulls[from>>1%nodeID(len(l.pulls))]
	select {
	case lane <- struct{}{}:
		defer func() { <-lane }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, l.bus.options.Timers.Lease)
	defer cancel()
	answer, err := l.conn.RequestWithContext(ctx, l.subjectOf(from), f.header())
	if err != nil {
		return nil, err
	}
	if len(answer.Data) == 0 {
		return nil, errors.New("the sender no longer has the payload")
	}
	return answer.Data, nil
}

// checkPeers polls for each call that has waited a tick, and gives up on the
// fronts and workers that have been silent for a lease.
func (l *link) checkPeers() {
	var silent []*reply
	l.mu.Lock()
	for _, c := range l.calls {
		c.check()
	}
	for _, r := range l.replies {
		if r.silence.Add(1) == ticksPerLease+2 {
			silent = append(silent, r)
		}
	}
	l.mu.Unlock()
	for _, r := range silent {
		l.bus.crew.Start(func() { r.hangUp(0) })
	}
}

// deafen has NATS send no more, and waits for what it has sent. So no request
// is dropped unanswered, which its front would have to take for a lost call.
func (l *link) deafen() {
	if !l.conn.IsConnected() {
		return
	}
	for _, subscription := range l.subscriptions {
		_ = subscription.Drain() // These fail only if the connection is lost, which does as well.
	}
	_ = l.conn.FlushTimeout(storeTimeout)
}

// close ends every call, at both ends.
func (l *link) close() {
	l.mu.Lock()
	l.closed = true
	for _, c := range l.calls {
		c.offer(frame{kind: frameLost})
	}
	replies := slices.Collect(maps.Values(l.replies))
	l.mu.Unlock()
	for _, r := range replies {
		r.fail(errClosed) // Its run, if it had one, has already had the last word.
		r.hangUp(0)
	}
}
