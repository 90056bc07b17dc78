package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// ErrAddressRefused is in the error for an address that a peer may not send us to.
var ErrAddressRefused = errors.New("a peer may not send the bridge there unless the operator allows that address")

const dialTimeout = 10 * time.Second

// Network is how connections are made. The zero Network is the machine's own.
type Network struct {
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	// Proxy is asked only about hosts that the operator named or allowed. A
	// proxy resolves names itself, which would take others past the guard.
	Proxy func(*http.Request) (*url.URL, error)
}

func (n Network) withDefaults() Network {
	if n.Resolve == nil {
		n.Resolve = net.DefaultResolver.LookupNetIP
	}
	if n.Dial == nil {
		n.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	if n.Proxy == nil {
		n.Proxy = http.ProxyFromEnvironment
	}
	return n
}

// A guard keeps the addresses that peers choose out of the operator's networks.
type guard struct {
	network  Network
	named    *origins
	prefixes []netip.Prefix
	hosts    []string

	mu   sync.Mutex
	seen map[string]kind // where each named host has been found
}

func newGuard(named *origins, allow []string, network Network) (*guard, error) {
	g := &guard{network: network.withDefaults(), named: named, seen: map[string]kind{}}
	for _, entry := range allow {
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			g.prefixes = append(g.prefixes, prefix)
		} else if addr, err := netip.ParseAddr(entry); err == nil {
			g.prefixes = append(g.prefixes, netip.PrefixFrom(plain(addr), plain(addr).BitLen()))
		} else if name := strings.TrimPrefix(entry, "*."); name != "" && !strings.ContainsAny(name, "/:*@ ") {
			g.hosts = append(g.hosts, strings.ToLower(entry))
		} else {
			return nil, fmt.Errorf("cannot allow %q: write a range such as 10.0.0.0/8, an address, a host name or *.domain", entry)
		}
	}
	return g, nil
}

func (g *guard) allowsHost(host string) bool {
	host = strings.ToLower(host)
	return slices.ContainsFunc(g.hosts, func(allowed string) bool {
		suffix, wild := strings.CutPrefix(allowed, "*")
		return host == allowed || wild && strings.HasSuffix(host, suffix)
	})
}

// dial connects to any address, guarding those that the operator did not choose.
func (g *guard) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if g.named.hasAddress(host, port) || g.allowsHost(host) {
		return g.dialTrusted(ctx, network, address)
	}
	addrs, err := g.vet(ctx, host)
	if err != nil {
		// As a dial error, it tells the caller that nothing was sent.
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	// Dialling the very addresses that were vetted leaves DNS no second answer.
	for _, addr := range addrs {
		var conn net.Conn
		if conn, err = g.network.Dial(ctx, network, net.JoinHostPort(addr.Unmap().String(), port)); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// dialTrusted connects to an address of the operator's choosing, or to a proxy.
func (g *guard) dialTrusted(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := g.network.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok && g.named.hasAddress(host, port) {
		g.record(strings.ToLower(host), remote.AddrPort().Addr())
	}
	return conn, nil
}

// vet returns those addresses of a peer's host that may be dialled: at least one.
func (g *guard) vet(ctx context.Context, host string) ([]netip.Addr, error) {
	addrs, err := g.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	var passed []netip.Addr
	for _, addr := range addrs {
		allowed := slices.ContainsFunc(g.prefixes, func(p netip.Prefix) bool { return p.Contains(plain(addr)) })
		if found := kindOf(addr); found == public || allowed || g.home(ctx)&found != 0 {
			passed = append(passed, addr)
		}
	}
	if len(passed) == 0 {
		return nil, fmt.Errorf("%s is a %s address: %w", host, kindOf(addrs[0]), ErrAddressRefused)
	}
	return passed, nil
}

// home returns the kinds of range that the operator's own URLs are in. A host
// that was ever public opens none: its DNS is the peer's to change.
func (g *guard) home(ctx context.Context) kind {
	var home kind
	for _, named := range g.named.all() {
		found := g.record(named.host)
		if found == 0 {
			addrs, _ := g.resolve(ctx, named.host) // what does not resolve opens nothing
			found = g.record(named.host, addrs...)
		}
		if found&public == 0 {
			home |= found
		}
	}
	return home
}

// record notes addresses of a named host, and returns every kind that it has had.
func (g *guard) record(host string, addrs ...netip.Addr) kind {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, addr := range addrs {
		g.seen[host] |= kindOf(addr)
	}
	return g.seen[host]
}

func (g *guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	addrs, err := g.network.Resolve(ctx, "ip", host)
	if err == nil && len(addrs) == 0 {
		err = &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return addrs, err
}
