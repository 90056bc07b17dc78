// Package call calls a tool or a skill for a person at a shell: it reads their
// arguments, shows progress, asks the questions and prints the answer.
package call

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	"mcp-a2a-bridge/a2aside"
	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/dashboard"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

// A Bridge gives upstreams by name, the two merged ones too.
type Bridge interface {
	// Dial returns an upstream, and a function that lets go of it.
	Dial(ctx context.Context, upstream string) (task.Agent, func())
	// IsOperator reports whether the caller may give an operator's approvals.
	// It is asked only when a call needs one, since a no is a refusal in the audit log.
	IsOperator(ctx context.Context) bool
}

// Local is a bridge in this process.
type Local struct{ Hub task.Hub }

// IsOperator reports true: whoever has the config is its operator.
func (Local) IsOperator(context.Context) bool { return true }

// Dial waits for the upstream's first try, which for a server that has to be
// installed first takes longer than a bridge waits.
func (l Local) Dial(ctx context.Context, upstream string) (task.Agent, func()) {
	for catalog := l.Hub.Catalog(); awaitsFirstTry(catalog, upstream) && ctx.Err() == nil; catalog = l.Hub.Catalog() {
		select {
		case <-catalog.Stale:
		case <-ctx.Done():
		}
	}
	return l.Hub, func() {}
}

func awaitsFirstTry(catalog *task.Catalog, upstream string) bool {
	for _, u := range catalog.Upstreams {
		if u.Name == upstream {
			return !u.Up && u.Problem == ""
		}
	}
	return !catalog.Settled
}

// Remote is a bridge that is reached over HTTP.
type Remote struct {
	URL, Token string
	Transport  http.RoundTripper // http.DefaultTransport if nil
}

// IsOperator asks the bridge whether the token is an operator's.
func (r Remote) IsOperator(ctx context.Context) bool {
	api := dashboard.Client{URL: r.URL, Token: r.Token, HTTP: &http.Client{Transport: r.Transport}}
	return r.Token != "" && api.Check(ctx) == nil
}

// Dial uses the bridge's address as it was given, not its cards' public one.
func (r Remote) Dial(_ context.Context, upstream string) (task.Agent, func()) {
	link := &remoteLink{Remote: r}
	client := &http.Client{
		Transport:     link,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // The token is for this bridge only.
	}
	address := r.URL + "/a2a"
	switch upstream {
	case task.AllAgents: // Only MCP has the agents as one.
		tools := mcpside.NewClient(mcpside.ClientOptions{Name: "bridge", URL: r.URL + "/mcp", HTTP: client})
		return tools, func() { tools.Close() }
	case task.AllServers: // They are the agent at that address.
	default:
		address += "/" + url.PathEscape(upstream)
	}
	link.Client = a2aside.NewClient(a2aside.ClientOptions{ // With no name: the bridge's errors say which upstream they are about.
		URL: address + "/.well-known/agent-card.json", Endpoint: address, Binding: agentcard.BindingJSONRPC,
		HTTPClient: client, HasCredentials: r.Token != "",
	})
	return link, func() { link.Close() }
}

// A remoteLink is one upstream of a remote bridge, and the transport to it.
type remoteLink struct {
	Remote
	*a2aside.Client
	last atomic.Pointer[remoteReply]
}

// A remoteReply is how a request to the bridge went.
type remoteReply struct {
	err    error
	status int
	reason string // why the bridge has no card to give
}

// Card tells apart a wrong name, a wrong token, an upstream that is down and a
// bridge that is out of reach.
func (l *remoteLink) Card(ctx context.Context, call *task.Call) (*agentcard.Card, error) {
	card, err := l.Client.Card(ctx, call)
	switch last := cmp.Or(l.last.Load(), &remoteReply{}); {
	case last.status == http.StatusUnauthorized, err == nil && l.Token == "" && card.ExtendedCard && card.SecurityRequirements != nil:
		return nil, task.Errorf(task.Unauthenticated, "the bridge at %s needs a token that it knows; give one with BRIDGE_TOKEN or --token", l.URL)
	case err == nil:
		return card, nil
	case last.err != nil:
		return nil, task.Errorf(task.Unavailable, "the bridge at %s is out of reach: %v", l.URL, last.err)
	case last.status == http.StatusNotFound:
		return nil, task.Errorf(task.UnknownUpstream, "the bridge at %s has no agent or server named %q; `bridge call` lists what there is", l.URL, call.Upstream)
	case last.reason != "":
		return nil, task.Errorf(task.Unavailable, "%s", last.reason)
	}
	return nil, err
}

func (l *remoteLink) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.Token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+l.Token)
	}
	response, err := cmp.Or(l.Transport, http.DefaultTransport).RoundTrip(request)
	if err != nil {
		l.last.Store(&remoteReply{err: err})
		return nil, err
	}
	reply := &remoteReply{status: response.StatusCode}
	if request.Method == http.MethodGet && reply.status != http.StatusOK { // The card's reader has no use for this body.
		const longest = 64 << 10
		var refusal struct {
			Error struct {
				Message string `json:"message"`
			} `json:"error"`
		}
		if json.UnmarshalRead(io.LimitReader(response.Body, longest), &refusal) == nil {
			reply.reason = refusal.Error.Message
		}
	}
	l.last.Store(reply)
	return response, nil
}
