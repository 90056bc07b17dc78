package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"mcp-a2a-bridge/agentcard"
)

// An origin is a host and port, with or without TLS. WebSocket URLs share
// the origins of HTTP.
type origin struct {
	secure     bool
	host, port string
}

func originOf(u *url.URL) origin {
	return origin{secure: u.Scheme == "https" || u.Scheme == "wss", host: strings.ToLower(u.Hostname()), port: agentcard.Port(u)}
}

// secured returns where an upgrade to https leads. Whatever may go to o in the
// clear may go there.
func (o origin) secured() origin {
	if !o.secure && o.port == "80" {
		o.port = "443"
	}
	o.secure = true
	return o
}

func (o origin) url() *url.URL {
	u := &url.URL{Scheme: "http", Host: net.JoinHostPort(o.host, o.port)}
	if o.secure {
		u.Scheme = "https"
	}
	return u
}

// origins are those that the operator named for an upstream.
type origins struct {
	fixed    []origin
	cardFile string
	inCard   atomic.Pointer[[]origin]
}

// namedOrigins also returns those of its arguments that are URLs, in order.
func namedOrigins(location, endpoint string) (*origins, []*url.URL, error) {
	named := &origins{}
	var urls []*url.URL
	if agentcard.IsURL(location) {
		u, err := parseWebURL(location)
		if err != nil {
			return nil, nil, fmt.Errorf("the url %w", err)
		}
		urls = append(urls, u)
	} else if endpoint == "" {
		named.cardFile = location
	}
	if endpoint != "" {
		found := endpointURLs(&agentcard.Card{}, endpoint)
		if found == nil {
			return nil, nil, errors.New("the endpoint is neither a URL with a host nor host:port")
		}
		urls = append(urls, found...)
	}
	named.fixed = originsOf(urls)
	return named, urls, nil
}

// parseWebURL drops the parser's own message, which may quote a password.
func parseWebURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || !agentcard.IsURL(text) || u.Hostname() == "" {
		return nil, errors.New("is not a valid http or https URL")
	}
	return u, nil
}

// endpointURLs returns where the dialler will go for a card that the operator
// supplied. What is wrong with a card is for the dialler to say.
func endpointURLs(card *agentcard.Card, override string) []*url.URL {
	endpoints, _ := card.Endpoints(agentcard.Route{Endpoint: override})
	var urls []*url.URL
	for _, endpoint := range endpoints {
		if u, err := url.Parse(endpoint.URL); err == nil {
			urls = append(urls, u)
		}
	}
	return urls
}

func originsOf(urls []*url.URL) []origin {
	found := make([]origin, len(urls))
	for i, u := range urls {
		found[i] = originOf(u)
	}
	return found
}

func (o *origins) all() []origin {
	if inCard := o.inCard.Load(); inCard != nil {
		return *inCard
	}
	return o.fixed
}

func (o *origins) has(u *url.URL) bool {
	target := originOf(u)
	return o.contain(func(named origin) bool { return target == named || target == named.secured() })
}

func (o *origins) hasAddress(host, port string) bool {
	return o.contain(func(named origin) bool {
		return strings.EqualFold(host, named.host) && (port == named.port || port == named.secured().port)
	})
}

// contain reads the card file when nothing known matches: it may be new, or edited.
func (o *origins) contain(match func(origin) bool) bool {
	if slices.ContainsFunc(o.all(), match) {
		return true
	}
	if o.cardFile == "" {
		return false
	}
	doc, err := agentcard.Finder{}.Find(context.Background(), o.cardFile)
	if err != nil {
		return false
	}
	found := originsOf(endpointURLs(doc.Card, ""))
	o.inCard.Store(&found)
	return slices.ContainsFunc(found, match)
}
