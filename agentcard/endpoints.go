package agentcard

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A Route is what the operator said about reaching an agent.
type Route struct {
	// From is the URL of the card. Nil means a file, whose addresses are the
	// operator's own.
	From *url.URL
	// Endpoint, if set, replaces the card's addresses.
	Endpoint string
	// Binding, if set, is the only one to use.
	Binding string
	// HasCredentials rules out the endpoints that credentials may not go to.
	HasCredentials bool
}

// An Endpoint is an interface that is worth dialling. Its URL is absolute:
// ws or wss for WebSocket, and otherwise http or https, for gRPC too.
type Endpoint struct {
	Interface
	// Foreign means that the card chose an origin that the operator did not
	// name. It gets no credentials.
	Foreign bool
	// Repair, if set, says how and why the URL differs from the card's.
	Repair string
}

const useEndpointSetting = `set "endpoint:" to the agent's address`

// Endpoints returns the addresses to try, in order. It mends those that only
// make sense on the agent's own machine, so that a remote card never points
// the bridge at its own. Host names are not resolved: guarding what they lead
// to is the dialler's job.
func (c *Card) Endpoints(route Route) ([]Endpoint, error) {
	faces, err := c.dialable(route)
	if err != nil {
		return nil, err
	}
	if route.Endpoint != "" {
		route.From = nil
	}
	var endpoints []Endpoint
	var firstProblem error
	seen := map[Interface]bool{}
	for _, face := range faces {
		if route.isPlaceholder(face.URL) {
			firstProblem = cmp.Or(firstProblem, fmt.Errorf("the card's endpoint %q is a placeholder; %s", displayAddress(face.URL), useEndpointSetting))
			continue
		}
		candidates, err := repair(face, route.From)
		firstProblem = cmp.Or(firstProblem, err)
		for _, candidate := range candidates {
			if candidate.Foreign && route.HasCredentials {
				firstProblem = cmp.Or(firstProblem, fmt.Errorf(
					"the card's endpoint %s is on another origin than the card, so credentials are not sent there; to trust it, %s",
					displayAddress(candidate.URL), useEndpointSetting))
			} else if !seen[candidate.Interface] {
				seen[candidate.Interface] = true
				endpoints = append(endpoints, candidate)
			}
		}
	}
	if endpoints == nil {
		return nil, firstProblem
	}
	return endpoints, nil
}

// dialable returns at least one interface, with the operator's choices applied.
func (c *Card) dialable(route Route) ([]Interface, error) {
	wanted, _ := ParseBinding(cmp.Or(route.Binding, bindingOfScheme(route.Endpoint)))
	var faces []Interface
	var offered []string
	for _, face := range c.Interfaces {
		offered = append(offered, face.Binding)
		if _, known := ParseBinding(face.Binding); known && (wanted == "" || face.Binding == wanted) {
			faces = append(faces, face)
		}
	}
	slices.Sort(offered)
	offered = slices.Compact(offered)
	switch {
	case route.Endpoint != "":
		return overridden(faces, route.Endpoint, wanted), nil
	case len(c.Interfaces) == 0:
		return nil, errors.New(`the card names no endpoint: it has neither "supportedInterfaces" nor "url"; ` + useEndpointSetting)
	case faces == nil && wanted != "":
		return nil, fmt.Errorf(`the card offers %q but not %s; change "binding:", or %s`, offered, wanted, useEndpointSetting)
	case faces == nil:
		return nil, fmt.Errorf("the card offers only %q; the bridge speaks JSON-RPC, HTTP+JSON, gRPC and WebSocket", offered)
	}
	return faces, nil
}

// bindingOfScheme returns the binding that an address's scheme names, or "".
func bindingOfScheme(address string) string {
	switch scheme, _, _ := strings.Cut(strings.ToLower(address), "://"); scheme {
	case "ws", "wss":
		return BindingWebSocket
	case "grpc", "grpcs":
		return BindingGRPC
	}
	return ""
}

// overridden picks the binding that the operator's endpoint speaks: that of the
// card's interface at the same address, or else the card's first.
func overridden(faces []Interface, endpoint, binding string) []Interface {
	if len(faces) == 0 {
		return []Interface{{URL: endpoint, Binding: cmp.Or(binding, BindingJSONRPC), Version: Version10}}
	}
	same := slices.IndexFunc(faces, func(face Interface) bool {
		return strings.TrimSuffix(face.URL, "/") == strings.TrimSuffix(endpoint, "/")
	})
	chosen := faces[max(same, 0)]
	faces = slices.DeleteFunc(faces, func(face Interface) bool { return face.Binding != chosen.Binding || face.URL != chosen.URL })
	for i := range faces {
		faces[i].URL = endpoint
	}
	return faces
}

// repair returns the candidates for one interface.
func repair(face Interface, from *url.URL) ([]Endpoint, error) {
	stated, err := parseEndpoint(face.URL, from)
	if err != nil {
		return nil, err
	}
	at := func(scheme, host, why string) Endpoint {
		u := *stated
		u.Scheme, u.Host = scheme, host
		endpoint := Endpoint{Interface: face, Foreign: from != nil && !sameOrigin(&u, from)}
		if face.Binding == BindingWebSocket {
			u.Scheme = strings.Replace(u.Scheme, "http", "ws", 1)
		}
		endpoint.URL = u.String()
		if why != "" {
			endpoint.Repair = fmt.Sprintf("the card's endpoint %s %s; using %s", displayAddress(face.URL), why, displayURL(&u))
		}
		return endpoint
	}
	asStated := at(stated.Scheme, stated.Host, "")
	if !strings.Contains(face.URL, "://") && face.Binding != BindingGRPC {
		asStated = at(stated.Scheme, stated.Host, "is not an absolute URL")
	}
	place := classify(stated.Hostname())
	if place == everyAddress && (from == nil || classify(from.Hostname()) <= thisMachine) {
		host := "127.0.0.1"
		if from != nil && classify(from.Hostname()) == thisMachine {
			host = from.Hostname()
		}
		asStated = at(stated.Scheme, net.JoinHostPort(host, Port(stated)), "is an address to listen on")
	}
	if from == nil || sameOrigin(stated, from) {
		return []Endpoint{asStated}, nil
	}

	atOrigin := at(from.Scheme, from.Host, "is only known where the agent runs")
	source, sameHost := classify(from.Hostname()), strings.EqualFold(stated.Hostname(), from.Hostname())
	switch {
	case place <= thisMachine && source <= thisMachine && Port(stated) == Port(from):
		return []Endpoint{at(from.Scheme, from.Host, "is another name for the card's own address")}, nil
	case place <= thisMachine && source <= thisMachine, place == privateNetwork && source <= privateNetwork:
		return []Endpoint{asStated, atOrigin}, nil // The port may be the agent's own, or mapped to the origin's.
	case place <= thisMachine && face.Binding == BindingGRPC: // gRPC mostly has a port to itself.
		return []Endpoint{at(from.Scheme, net.JoinHostPort(from.Hostname(), Port(stated)), "is only known where the agent runs"), atOrigin}, nil
	case place != anywhere:
		return []Endpoint{atOrigin}, nil
	case sameHost && stated.Scheme == "http" && from.Scheme == "https":
		return []Endpoint{at(from.Scheme, from.Host, "lacks the TLS that the card came with")}, nil
	case isInternalName(stated.Hostname()):
		return []Endpoint{asStated, atOrigin}, nil // The bridge may or may not be on that network.
	}
	return []Endpoint{asStated}, nil
}

// What templates leave where an address belongs: marks to fill in, and made-up hosts.
var (
	placeholderMarks = regexp.MustCompile(`[<>{}\s]|^\$|^[A-Z_-]+[A-Z0-9_-]{3,}$`)
	placeholderHost  = regexp.MustCompile(`(?i)(^|//)(your[-_]|(todo|tbd|changeme|undefined|null|none)($|[:/]))`)
)

// isPlaceholder reports whether an address was never filled in. A host that the
// operator named is real, whatever it is called.
func (r Route) isPlaceholder(address string) bool {
	named := r.Endpoint != ""
	if u, err := url.Parse(address); err == nil && r.From != nil {
		named = named || strings.EqualFold(u.Hostname(), r.From.Hostname())
	}
	return placeholderMarks.MatchString(address) || !named && placeholderHost.MatchString(address)
}

// parseEndpoint returns an address as an absolute http or https URL.
func parseEndpoint(address string, from *url.URL) (*url.URL, error) {
	shown := displayAddress(address)
	address = strings.TrimPrefix(address, "dns:///")
	first, _, _ := strings.Cut(address, "/")
	if !strings.Contains(address, "://") && strings.ContainsAny(strings.TrimLeft(first, "."), ".:") {
		address = "//" + address // host:port, as gRPC writes it
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("the card's endpoint %q is not a URL; %s", shown, useEndpointSetting)
	}
	switch u.Scheme {
	case "http", "ws", "grpc":
		u.Scheme = "http"
	case "https", "wss", "grpcs":
		u.Scheme = "https"
	case "":
		switch {
		case from != nil:
			base := url.URL{Scheme: from.Scheme, Host: from.Host, Path: from.Path}
			if prefix, _, found := strings.Cut(from.Path, "/.well-known/"); found {
				base.Path = prefix + "/"
			}
			return base.ResolveReference(u), nil
		case u.Host == "":
			return nil, fmt.Errorf("the card's endpoint %q is relative, and a file has no origin; %s", shown, useEndpointSetting)
		case classify(u.Hostname()) <= thisMachine:
			u.Scheme = "http"
		default:
			u.Scheme = "https"
		}
	default:
		return nil, fmt.Errorf("the card's endpoint %q uses %s, which the bridge does not speak", shown, u.Scheme)
	}
	return u, nil
}

// A reach is how far from the bridge a host is, nearest first.
type reach int

const (
	everyAddress reach = iota
	thisMachine
	privateNetwork
	thisLink
	anywhere
)

func classify(host string) reach {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	ip, _ := netip.ParseAddr(host) // A name gives the zero Addr, which is in no range.
	switch ip = ip.Unmap(); {
	case host == "" || ip.IsUnspecified():
		return everyAddress
	case host == "localhost" || strings.HasSuffix(host, ".localhost") || ip.IsLoopback():
		return thisMachine
	case ip.IsPrivate():
		return privateNetwork
	case ip.IsLinkLocalUnicast():
		return thisLink
	}
	return anywhere
}

// isInternalName reports whether a host's name is of the kind that only a
// container's or a cluster's own network knows.
func isInternalName(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return !strings.ContainsAny(host, ".:") || slices.Contains([]string{".internal", ".local", ".svc"}, path.Ext(host))
}

// Port returns the port of an HTTP or WebSocket URL, given or not.
func Port(u *url.URL) string {
	if u.Scheme == "https" || u.Scheme == "wss" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && Port(a) == Port(b)
}

// displayAddress is displayURL for text that may not be a URL.
func displayAddress(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return displayURL(u)
	}
	address, _, _ = strings.Cut(address, "?")
	return address
}
