package bus

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"time"

	"mcp-a2a-bridge/task"
)

// Options configure a [Bus]. A zero field has the default that is given beside it.
type Options struct {
	// DataDir is where the embedded server stores tasks. While another bridge
	// holds it, DataDir-2 is taken, then DataDir-3. It is not used with URL.
	DataDir string

	// URL names outside NATS servers, separated by commas. It may hold a user
	// and password, or a token. Empty embeds a server, with no TCP port.
	URL             string
	CredentialsFile string // a .creds file
	TLS             *tls.Config
	Prefix          string // of every subject and stream; "bridge"

	// These hold for the whole bus. On a shared one, zero leaves each as it is.
	Replicas  int           // of each stream; 1
	Retention time.Duration // of a finished task; 24 h
	StoreSize int64         // in bytes; 1 GiB

	WorkDeadline   time.Duration // of one turn; 1 h
	AnswerDeadline time.Duration // of a question; 24 h

	MaxCalls   int // in flight, for each upstream on each bridge; 16,384
	MaxWaiting int // tasks at a question, for each upstream; 100,000
	// WaitingPerCaller returns a caller's limit on such tasks; 20,000 if it is nil or gives 0.
	WaitingPerCaller func(caller string) int
	// MaxBacklog is how many bytes a reader may fall behind. Past that it gets
	// the whole task in place of the updates that it missed. 32 MiB.
	MaxBacklog int

	// Push posts one event. It is tried again after an error, unless the code
	// is Forbidden or InvalidParams. Nil refuses push configs.
	Push func(ctx context.Context, config *task.PushConfig, event task.Event) error

	Timers Timers
	Logger *slog.Logger // slog.Default()
}

// Timers are the bus's own waits. Bridges that share a bus need the same Lease.
type Timers struct {
	Connect      time.Duration // for an outside server to be up when the bus opens; 1 min
	Lease        time.Duration // of silence, after which a bridge counts as dead; 10 s
	FirstTry     time.Duration // for an upstream's first try; 5 s
	ColdStart    time.Duration // for that, by a caller who needs just that server; 45 s, since hosts give up at 60
	FirstEvent   time.Duration // for an agent to name its task and context; 1 s
	Rejoin       time.Duration // for a caller that hung up to send its message again; 30 s
	ResendWindow time.Duration // in which a resent message joins its first task; 5 min
	WriteBehind  time.Duration // of progress, chunks and results already delivered; 20 ms
	Handover     time.Duration // for a kept task to finish before a drain hands it over; 2 s
	RetryMin     time.Duration // before an upstream or a webhook is tried again; 100 ms
	RetryMax     time.Duration // the same, after many tries; 15 s
	PushGiveUp   time.Duration // after which an event that cannot be posted is dropped; 1 h
}

// ticksPerLease is how often, in one lease, a bridge shows that it lives and
// looks for work that was left.
const ticksPerLease = 5

func (t Timers) tick() time.Duration { return t.Lease / ticksPerLease }

func (o Options) withDefaults() Options {
	o.Prefix = cmp.Or(o.Prefix, "bridge")
	o.WorkDeadline = cmp.Or(o.WorkDeadline, time.Hour)
	o.AnswerDeadline = cmp.Or(o.AnswerDeadline, 24*time.Hour)
	o.MaxCalls = cmp.Or(o.MaxCalls, 16_384)
	o.MaxWaiting = cmp.Or(o.MaxWaiting, 100_000)
	o.MaxBacklog = cmp.Or(o.MaxBacklog, 32<<20)
	o.Logger = cmp.Or(o.Logger, slog.Default())

	t := &o.Timers
	t.Connect = cmp.Or(t.Connect, time.Minute)
	t.Lease = cmp.Or(t.Lease, 10*time.Second)
	t.FirstTry = cmp.Or(t.FirstTry, 5*time.Second)
	t.ColdStart = cmp.Or(t.ColdStart, 45*time.Second)
	t.FirstEvent = cmp.Or(t.FirstEvent, time.Second)
	t.Rejoin = cmp.Or(t.Rejoin, 30*time.Second)
	t.ResendWindow = cmp.Or(t.ResendWindow, 5*time.Minute)
	t.WriteBehind = cmp.Or(t.WriteBehind, 20*time.Millisecond)
	t.Handover = cmp.Or(t.Handover, 2*time.Second)
	t.RetryMin = cmp.Or(t.RetryMin, 100*time.Millisecond)
	t.RetryMax = cmp.Or(t.RetryMax, 15*time.Second)
	t.PushGiveUp = cmp.Or(t.PushGiveUp, time.Hour)
	return o
}

func (o *Options) maxWaitingOf(caller string) (limit int) {
	if o.WaitingPerCaller != nil {
		limit = o.WaitingPerCaller(caller)
	}
	return cmp.Or(limit, 20_000)
}

// An Upstream is an agent or a server for [Bus.Work] to work for.
type Upstream struct {
	Name    string
	Kind    task.Kind
	Trusted bool
	// Fingerprint tells upstreams apart: bridges that use one name must give
	// the same. Only a hash of it leaves the process.
	Fingerprint string
	Agent       task.Agent

	// These replace Options.WorkDeadline, MaxCalls and MaxWaiting unless zero.
	Timeout    time.Duration
	MaxCalls   int
	MaxWaiting int
}
