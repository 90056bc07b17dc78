package a2aside

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

// cardCacheControl is short, since a server's tools change while it runs.
const cardCacheControl = "public, max-age=60"

// ServeCard answers a request for the public Agent Card of one upstream, or of
// [task.AllServers]. It needs no caller.
func (s *Server) ServeCard(w http.ResponseWriter, r *http.Request, upstream string) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		s.restExchange(w, r).refuseMethod(http.MethodGet, http.MethodHead)
		return
	}
	published, err := s.publicCard(r, upstream)
	if err != nil {
		s.restExchange(w, r).fail(err)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", cardCacheControl)
	header.Add("Vary", headerVersion)
	header.Set("ETag", published.etag)
	http.ServeContent(w, r, "", published.since, bytes.NewReader(published.doc))
}

// A publishedCard is a card as written for one address.
type publishedCard struct {
	origin string
	doc    []byte
	etag   string
	since  time.Time
}

type publishedKey struct {
	server   *Server
	upstream string
	only10   bool
}

func (s *Server) publicCard(r *http.Request, upstream string) (*publishedCard, error) {
	origin, only10 := s.origin(r), askedVersion(r) == version10
	publish := func(card *agentcard.Card) *publishedCard {
		doc := writeCard(s.asOurs(card, origin, upstream), only10)
		return &publishedCard{origin: origin, doc: doc, etag: fmt.Sprintf(`"%.16x"`, sha256.Sum256(doc)), since: time.Now()}
	}
	if s.options.Private {
		return publish(placeholderCard()), nil
	}
	card, err := s.hub.Card(r.Context(), &newInbound(r, r.Header, upstream).Call)
	if err != nil {
		return nil, err
	}
	// Clients choose the Host, so only the latest is kept.
	latest := agentcard.Derive(card, publishedKey{s, upstream, only10}, func(*agentcard.Card) *atomic.Pointer[publishedCard] {
		return new(atomic.Pointer[publishedCard])
	})
	published := latest.Load()
	if published == nil || published.origin != origin {
		published = publish(card)
		latest.Store(published)
	}
	return published, nil
}

// placeholderCard is the same for every name, so it does not tell which exist.
func placeholderCard() *agentcard.Card {
	return &agentcard.Card{
		Name: "bridge", Version: "1", Description: "An agent that shows its skills to callers with credentials.",
		Skills: []agentcard.Skill{{
			ID: "sign-in", Name: "Sign in to see the skills", Tags: []string{"placeholder"},
			Description: "Ask for the extended Agent Card with your credentials. It lists the skills that you may use.",
		}},
	}
}

func (s *Server) extendedCard(ctx context.Context, in *inbound) (jsontext.Value, error) {
	if !s.options.Private {
		return nil, task.Errorf(task.UnsupportedOperation, "this agent has no extended card; its public card lists every skill")
	}
	card, err := s.hub.Card(ctx, &in.Call)
	if err != nil {
		return nil, err
	}
	return writeCard(s.asOurs(card, s.origin(in.http), in.Upstream), in.version != version03), nil
}

// writeCard leaves out the members of version 0.3 for a client that is known to
// speak 1.0, whose parser may be strict. Any other gets a card that both can read.
func writeCard(card *agentcard.Card, only10 bool) []byte {
	if only10 {
		return card.WriteV1()
	}
	return card.Write()
}

// asOurs returns an upstream's card with the bridge's own address, security and
// capabilities, which are the same whatever the upstream can do.
func (s *Server) asOurs(card *agentcard.Card, origin, upstream string) *agentcard.Card {
	card = card.Clone()
	card.Interfaces = interfacesAt(origin, upstream)
	card.Streaming, card.PushNotifications, card.ExtendedCard = true, true, s.options.Private
	card.SecuritySchemes, card.SecurityRequirements = s.options.SecuritySchemes, s.options.SecurityRequirements
	for i := range card.Skills {
		if skill := &card.Skills[i]; len(skill.Tags) == 0 {
			skill.Tags = []string{skill.ID} // A2A requires one, and some clients insist.
		}
	}
	if card.Extension(agentcard.StructuredInputExtension) == nil {
		card.Extensions = append(card.Extensions, agentcard.Extension{
			URI: agentcard.StructuredInputExtension, Description: "Questions come with a JSON Schema for their answer.",
		})
	}
	return card
}

func (s *Server) origin(r *http.Request) string {
	switch {
	case s.options.PublicURL != "":
		return s.options.PublicURL
	case r.TLS != nil:
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// interfacesAt lists the bindings, the fastest first.
func interfacesAt(origin, upstream string) []agentcard.Interface {
	base, tenant := origin+"/a2a", ""
	if upstream != task.AllServers {
		base, tenant = base+"/"+url.PathEscape(upstream), upstream
	}
	interfaces := []agentcard.Interface{
		{URL: base, Binding: agentcard.BindingJSONRPC, Version: version10},
		{URL: base, Binding: agentcard.BindingREST, Version: version10},
	}
	// gRPC has no base path, so it cannot be reached behind one.
	if at, err := url.Parse(origin); err == nil && at.Path == "" {
		interfaces = append(interfaces, agentcard.Interface{URL: hostPort(at), Binding: agentcard.BindingGRPC, Version: version10, Tenant: tenant})
	}
	return append(interfaces,
		agentcard.Interface{URL: "ws" + strings.TrimPrefix(base, "http") + "/ws", Binding: agentcard.BindingWebSocket, Version: version10},
		agentcard.Interface{URL: base, Binding: agentcard.BindingJSONRPC, Version: version03},
	)
}

// activated returns, for the response's header, those of the extensions asked
// for that the bridge speaks or that the upstream declares.
func (s *Server) activated(ctx context.Context, in *inbound) string {
	foreign := func(uri string) bool {
		return uri != agentcard.MCPExtension && uri != agentcard.SchemasExtension && uri != agentcard.StructuredInputExtension
	}
	active := in.Extensions
	if slices.ContainsFunc(active, foreign) {
		card, err := s.hub.Card(ctx, &in.Call) // The operation itself reports an upstream that is down.
		active = slices.DeleteFunc(slices.Clone(active), func(uri string) bool {
			return foreign(uri) && (err != nil || card.Extension(uri) == nil)
		})
	}
	return strings.Join(active, ", ")
}
