package task

import (
	"context"
	"iter"
	"time"

	"mcp-a2a-bridge/agentcard"
)

// A Hub is what the serving sides call: every upstream as one [Agent], with the
// stored tasks. The bus is one, and policy wraps it.
//
// A task belongs to its caller. For any other caller but an operator, and for
// a call that names another upstream, it is [TaskNotFound].
type Hub interface {
	Agent

	// Catalog returns the upstreams as they stand, without waiting. The same
	// pointer comes back until something changes.
	Catalog() *Catalog

	// Get returns a stored task.
	Get(ctx context.Context, ref *Ref) (*Task, error)
	// List returns a page of stored tasks, the latest changed first.
	List(ctx context.Context, list *ListRequest) (*Page, error)
	// Timeline returns what has been stored of a task, oldest first.
	Timeline(ctx context.Context, ref *Ref) ([]Step, error)
	// Activity yields each stored task, without its artifacts and history, as
	// its state changes. It is for operators, and skips what they are too slow for.
	Activity(ctx context.Context, call *Call) iter.Seq2[*Task, error]

	// SetPush adds or replaces a task's push config, giving it an id if it has none.
	SetPush(ctx context.Context, ref *Ref, config *PushConfig) (*PushConfig, error)
	// Pushes returns a task's push configs, ordered by id.
	Pushes(ctx context.Context, ref *Ref) ([]*PushConfig, error)
	// DeletePush removes a push config. It is no error if there is none.
	DeletePush(ctx context.Context, ref *Ref, id string) error
}

// Kind says which protocol an upstream speaks.
type Kind string

// The kinds of upstream.
const (
	KindAgent  Kind = "agent"
	KindServer Kind = "server"
)

// A Catalog lists every upstream on the bus. It does not change.
type Catalog struct {
	Upstreams []*Upstream // by name
	// Settled says that each upstream has had one try, or the time for that is up.
	Settled bool
	// Stale is closed once there is a newer catalog.
	Stale <-chan struct{}
}

// An Upstream is an agent or a server, and how it is doing.
type Upstream struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Trusted says that the operator takes this agent's word on what is read-only.
	Trusted bool `json:"trusted,omitzero"`
	// Card is the last one seen; nil until the upstream has been reached.
	Card    *agentcard.Card `json:"card,omitzero"`
	Up      bool            `json:"up"`
	Problem string          `json:"problem,omitzero"` // why it is down; empty before the first try
	Since   time.Time       `json:"since,omitzero"`
}

// A ListRequest filters stored tasks. A zero field filters nothing.
type ListRequest struct {
	Call
	ContextID    string
	State        State
	ChangedAfter time.Time // inclusive
	PageSize     int
	PageToken    string
	// Whole asks for artifacts and history too.
	Whole bool
}

// A Page is part of a list of tasks.
type Page struct {
	Tasks         []*Task
	NextPageToken string
	Total         int
}

// A Step is a stored event and its time.
type Step struct {
	At    time.Time
	Event Event
}

// A PushConfig says where to post a task's updates.
type PushConfig struct {
	ID          string `json:"id"`
	TaskID      string `json:"taskId"`
	URL         string `json:"url"`
	Token       string `json:"token,omitzero"`
	Scheme      string `json:"scheme,omitzero"`
	Credentials string `json:"credentials,omitzero"`
	// Version is the A2A version that the config was made in, and is posted in.
	Version string `json:"version,omitzero"`
	// StructuredInput says that the call which made the config activated that extension.
	StructuredInput bool `json:"structuredInput,omitzero"`
	// Caller is who set the config, and so whose context ids the posts bear.
	Caller string `json:"caller,omitzero"`
}
