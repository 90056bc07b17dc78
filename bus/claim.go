package bus

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"time"
	"uuid"

	"github.com/cespare/xxhash/v2"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A claimKey stands for a message, so that it is known when it is sent again.
type claimKey [16]byte

// A claim says which task a message went to, and which bridge took it.
type claim struct {
	task uuid.UUID
	node nodeID
	at   int64
}

// mayBeResent reports whether a request's caller is one that resends messages.
func mayBeResent(q *task.Request, kind task.Kind) bool {
	return kind == task.KindServer && q.Message.ID != "" && (q.KeepFinished || q.KeepNow || q.Stream)
}

// claimKeyOf hashes payloads with a fast hash, and only then all with a strong
// one. A collision can so be made only between one caller's own messages.
func claimKeyOf(q *task.Request) claimKey {
	var room [256]byte
	m, fields := q.Message, room[:0]
	for _, name := range [...]string{q.Caller.Name, q.Upstream, q.Skill, m.ID, m.ContextID, m.TaskID} {
		fields = append(binary.AppendUvarint(fields, uint64(len(name))), name...)
	}
	add := func(hashes ...uint64) {
		for _, hash := range hashes {
			fields = binary.LittleEndian.AppendUint64(fields, hash)
		}
	}
	add(xxhash.Sum64(q.Metadata), xxhash.Sum64(m.Metadata))
	for i := range m.Parts {
		p := &m.Parts[i]
		add(xxhash.Sum64(p.Text), xxhash.Sum64(p.Raw), xxhash.Sum64(p.Data), xxhash.Sum64(p.Metadata),
			xxhash.Sum64String(p.URL), xxhash.Sum64String(p.Filename), xxhash.Sum64String(p.MediaType))
	}
	sum := sha256.Sum256(fields)
	return claimKey(sum[:])
}

type destructiveKey struct{}

func isDestructive(card *agentcard.Card, skill string) bool {
	return agentcard.Derive(card, destructiveKey{}, func(card *agentcard.Card) map[string]bool {
		destructive := map[string]bool{}
		for i := range card.Skills {
			hints := rawjson.Get(card.Skills[i].Tool, "annotations")
			if rawjson.GetBool(hints, "destructiveHint") && !rawjson.GetBool(hints, "readOnlyHint") {
				destructive[card.Skills[i].ID] = true
			}
		}
		return destructive
	})[skill]
}

func (x *index) noteClaim(s *summary, node nodeID) {
	switch held, found := x.claims[s.Claim]; {
	case s.ClaimedAt == 0 || x.lapsed(s.ClaimedAt):
	case !s.Released && (!found || held.at < s.ClaimedAt):
		x.claims[s.Claim] = claim{s.ID, node, s.ClaimedAt}
	case s.Released && held.at == s.ClaimedAt:
		delete(x.claims, s.Claim)
	}
}

func (x *index) lapsed(at int64) bool { return time.Since(time.Unix(0, at)) > x.resendWindow }

func (x *index) claimOf(key claimKey) (claim, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	held, found := x.claims[key]
	return held, found && !x.lapsed(held.at)
}

// takeClaim fails if there is an earlier one.
func (x *index) takeClaim(key claimKey, mine claim) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if held, found := x.claims[key]; found && !x.lapsed(held.at) {
		return errClaimed
	}
	if x.spent.has(key) {
		return errSpent
	}
	x.claims[key] = mine
	return nil
}

func (x *index) releaseClaim(key claimKey, at int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.claims[key].at == at {
		delete(x.claims, key)
	}
}

type syncedClaim struct {
	Task uuid.UUID `json:"task"`
	Node nodeID    `json:"node"`
	At   int64     `json:"at"`
}

// syncClaim is takeClaim for all bridges at once, and survives a power cut.
func (s *store) syncClaim(ctx context.Context, key claimKey, mine claim) (claim, error) {
	if err := s.checkDisk(); err != nil {
		return claim{}, err
	}
	name := hex.EncodeToString(key[:])
	held, err := persist(ctx, func(ctx context.Context) (claim, error) {
		_, err := s.claims.Create(ctx, name, marshal(syncedClaim{mine.task, mine.node, mine.at}))
		if !isConflict(err) {
			return mine, err
		}
		entry, err := s.claims.Get(ctx, name)
		if err != nil {
			return claim{}, errors.New("the message's claim could not be read")
		}
		var held syncedClaim
		err = unmarshal(entry.Value(), &held)
		return claim{held.Task, held.Node, held.At}, err
	})
	return held, storeError(err)
}

// errClaimed says that the index has an earlier claim on the message.
var errClaimed = errors.New("the message has been sent before")

// A claimedElsewhere is an earlier claim that was found only in the store.
type claimedElsewhere struct{ claim }

func (*claimedElsewhere) Error() string { return errClaimed.Error() }

// stake claims the run's message.
func (r *run) stake(key claimKey) error {
	b, h := r.bus, &r.log.head
	mine := claim{h.ID, b.self, time.Now().UnixNano()}
	if err := b.index.takeClaim(key, mine); err != nil {
		return err
	}
	// A later turn needs no more: its claim is synced with the change to working.
	if !r.log.kept() && isDestructive(r.worker.health.Load().card, r.log.call.Skill) {
		held, err := b.store.syncClaim(b.life, key, mine)
		if err == nil && held != mine {
			err = &claimedElsewhere{held}
		}
		if err != nil {
			b.index.releaseClaim(key, mine.at)
			return err
		}
		r.claimSynced = true
	}
	h.Claim, h.ClaimedAt, h.Released = key, mine.at, false
	r.claimed = true
	if !r.log.kept() {
		b.journal.addClaim(&h.summary)
	}
	return nil
}

// unstake frees a message that did not run to be sent again.
func (r *run) unstake() {
	if !r.claimed {
		return
	}
	b, h := r.bus, &r.log.head
	r.claimed, h.Released = false, true
	if r.claimSynced {
		_, err := persist(b.life, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, b.store.claims.Delete(ctx, hex.EncodeToString(h.Claim[:]))
		})
		if err != nil {
			b.logger.Warn("could not release a claim; the message cannot be sent again until it lapses", "error", err)
		}
	}
	b.index.releaseClaim(h.Claim, h.ClaimedAt)
	if !r.log.kept() {
		b.journal.addClaim(&h.summary)
	}
}

// learnClaims waits for the claims that the index may lack. Copies of a message
// go to one worker, so another has its claim only if calls have been moving.
func (b *Bus) learnClaims(q *request) error {
	if err := b.index.awaitLoaded(b.life, b.life); err != nil || !b.shared() {
		return err
	}
	timers, r := b.options.Timers, b.catalog.current.Load().routes[q.Upstream]
	elsewhere := r != nil && cmp.Or(r.pick(q.Message.ID), b.self) != b.self
	if elsewhere || time.Since(time.Unix(0, b.catalog.stirred.Load())) < timers.Lease/2 {
		ctx, cancel := context.WithTimeout(b.life, timers.tick())
		defer cancel()
		_ = b.catchUpAll(ctx) // A call that needs no store goes on without it.
	}
	if q.KeepNow || q.Stream {
		return b.catchUp(b.life) // This one waits for the store in any case.
	}
	return nil
}

// joinEarlier answers a resent message from its first task, if it had one.
func (b *Bus) joinEarlier(rep *reply, q *request, key claimKey) bool {
	for {
		held, found := b.index.claimOf(key)
		if !found {
			return false
		}
		if r := b.runOf(held.task); r != nil {
			if r.join(rep, q) {
				return true
			}
		} else if still, _ := b.index.claimOf(key); still == held { // A run frees its claim before it ends.
			b.joinStored(rep, q, held)
			return true
		}
	}
}

// joinStored is for a first task that is not running on this bridge.
func (b *Bus) joinStored(rep *reply, q *request, held claim) {
	ctx, id := b.life, held.task.String()
	_, err := b.locate(ctx, &task.Call{Caller: task.Caller{Operator: true}}, id)
	switch {
	case err == nil:
		rep.stored(id)
	case task.CodeOf(err) != task.TaskNotFound:
		rep.fail(err)
	case held.node != b.self && b.members.lives(held.node):
		rep.moved(held.node)
	default:
		var l taskLog
		l.begin(&q.Call, task.KindServer, q.Message.ContextID)
		l.head.ID, l.task.ID = held.task, id
		l.nameContext()
		l.say(q.Message)
		l.setStatus(task.FailedStatus(outcomeUnknown(q.Upstream)), nil)
		if err := l.commit(ctx, b.store); err != nil && !errors.Is(err, errFenced) {
			rep.fail(err)
			return
		}
		rep.stored(id)
	}
}

func outcomeUnknown(upstream string) *task.Error {
	return task.Errorf(task.OutcomeUnknown,
		"the bridge that was calling %q stopped, so the outcome is unknown: the call may have run, and was not sent again", upstream)
}
