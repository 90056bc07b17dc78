package a2aside

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

// A link is the way to an agent, as its card last described it. It does not
// change: a refresh makes a new one.
type link struct {
	found    *agentcard.Document
	extended []byte          // the extended card as it came, if that is what card is
	card     *agentcard.Card // for our callers

	endpoint   agentcard.Endpoint
	wire       wire
	version    string
	extensions []string // that every call activates

	freshness
}

// begin makes a call and waits for its first reply. The card's version is only
// a hint, so an agent that does not know the method is asked once in the other.
func (l *link) begin(ctx context.Context, call *wireCall) (wireReplies, wireReply, error) {
	call.version = l.version
	replies, first, err := firstReply(ctx, l.wire, call)
	if !refusesDialect(err) || l.endpoint.Binding == agentcard.BindingWebSocket {
		return replies, first, err
	}
	call.leaving.Store(false)
	if call.version = version10; l.version == version10 {
		call.version = version03
	}
	replies, first, again := firstReply(ctx, l.wire, call)
	if refusesDialect(again) {
		again = err
	}
	return replies, first, again
}

// refusesDialect reports an error that comes before any work. The same code
// from an MCP server behind another bridge says that the call did get through.
func refusesDialect(err error) bool {
	code := task.CodeOf(err)
	return (code == task.MethodNotFound || code == task.VersionNotSupported) && task.AsError(err).MCP == nil
}

// spokenExtensions returns the extensions of a card that every call activates.
func spokenExtensions(card *agentcard.Card) []string {
	var spoken []string
	if card.Server != nil {
		spoken = append(spoken, agentcard.MCPExtension)
	}
	if slices.ContainsFunc(card.Skills, func(s agentcard.Skill) bool { return s.Input != nil || s.Output != nil }) {
		spoken = append(spoken, agentcard.SchemasExtension)
	}
	if structured := card.Extension(agentcard.StructuredInputExtension); structured != nil && structured.Required {
		spoken = append(spoken, agentcard.StructuredInputExtension)
	}
	return slices.Clip(spoken)
}

// extensionsFor adds a caller's extensions, less any that a header cannot list.
// Structured input binds whoever answers, so the bridge activates it only for a
// host, whose answers it writes itself. A server's questions need no such help.
func (l *link) extensionsFor(from *task.Call) []string {
	all := l.extensions
	const structured = agentcard.StructuredInputExtension
	if from.Host != nil && l.card.Server == nil && l.card.Extension(structured) != nil && !slices.Contains(all, structured) {
		all = append(all, structured)
	}
	for _, uri := range from.Extensions {
		if !slices.Contains(all, uri) && !strings.ContainsFunc(uri, func(c rune) bool { return c <= ' ' || c > '~' || c == ',' }) {
			all = append(all, uri)
		}
	}
	return all
}

// pickEndpoint takes the first candidate, but passes over one that is away
// from the card's origin and does not answer, while there is one at the origin.
func (c *Client) pickEndpoint(ctx context.Context, candidates []agentcard.Endpoint) agentcard.Endpoint {
	home := slices.IndexFunc(candidates, func(e agentcard.Endpoint) bool { return !e.Foreign })
	for _, candidate := range candidates[:max(home, 0)] {
		if c.answers(ctx, candidate) {
			return candidate
		}
	}
	return candidates[max(home, 0)]
}

func (c *Client) answers(ctx context.Context, endpoint agentcard.Endpoint) bool {
	address, err := endpointAddress(endpoint)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lingerTimeout)
	defer cancel()
	conn, err := c.options.DialContext(ctx, "tcp", hostPort(address))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// endpointAddress returns an endpoint's URL, with http for ws.
func endpointAddress(endpoint agentcard.Endpoint) (*url.URL, error) {
	address, err := url.Parse(endpoint.URL)
	if err == nil {
		address.Scheme = strings.Replace(address.Scheme, "ws", "http", 1)
	}
	return address, err
}

// shownEndpoint leaves out the parts of an endpoint's URL that can hold a secret.
func shownEndpoint(endpoint agentcard.Endpoint) string {
	u, err := url.Parse(endpoint.URL)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

func (c *Client) newWire(endpoint agentcard.Endpoint) (wire, error) {
	address, err := endpointAddress(endpoint)
	if err != nil {
		return nil, err
	}
	route := socketRoute{
		endpoint: address, shown: shownEndpoint(endpoint), tenant: endpoint.Tenant,
		limits: replyLimits{bytes: c.options.MaxReplyBytes, depth: c.options.MaxDepth},
		dial:   c.options.DialContext,
	}
	// A client certificate is a credential too.
	if !endpoint.Foreign {
		route.tls, route.credentials = c.options.TLS, c.options.Credentials
	} else if c.options.TLS != nil {
		route.tls = &tls.Config{RootCAs: c.options.TLS.RootCAs}
	}
	overHTTP := &httpWire{client: c.options.HTTPClient, shown: route.shown, limits: route.limits}
	switch endpoint.Binding {
	case agentcard.BindingGRPC:
		return newGRPCWire(route)
	case agentcard.BindingWebSocket:
		return newWSWire(c.life, route), nil
	case agentcard.BindingREST:
		overHTTP.binding = &restBinding{endpoint: address, tenant: route.tenant, maxDepth: route.limits.depth}
	default:
		overHTTP.binding = &rpcBinding{endpoint: address, tenant: route.tenant, maxDepth: route.limits.depth}
	}
	return overHTTP, nil
}

// A socketRoute is what a wire needs that makes its own connections.
type socketRoute struct {
	endpoint      *url.URL // http or https
	shown, tenant string
	limits        replyLimits

	dial        func(ctx context.Context, network, address string) (net.Conn, error)
	tls         *tls.Config
	credentials func(context.Context, *url.URL) (http.Header, error)
}

// credentialHeaders returns headers that the caller may add to.
func (r *socketRoute) credentialHeaders(ctx context.Context) (http.Header, error) {
	if r.credentials == nil {
		return http.Header{}, nil
	}
	header, err := r.credentials(ctx, r.endpoint)
	switch {
	case err != nil:
		return nil, notReached(r.shown, err)
	case header == nil:
		return http.Header{}, nil
	}
	return header.Clone(), nil
}
