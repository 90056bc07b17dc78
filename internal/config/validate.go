package config

import (
	"cmp"
	"maps"
	"math"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	natsPrefix  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	hostPattern = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_.-]+$`)
	callerName  = regexp.MustCompile(`^[\pL\pN_.@-]+$`) // A counted repeat of these classes would take 5 MB at each start.
)

func isURL(text string, schemes ...string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Hostname() != "" && slices.Contains(schemes, u.Scheme)
}

// A scope reports problems with the keys of one map.
type scope struct {
	*loader
	node *node
	path string
}

func (s scope) in(key string) scope {
	return scope{s.loader, cmp.Or(s.node.get(key), &node{at: s.node.at}), join(s.path, key)}
}

// require reports a problem with a key unless ok.
func (s scope) require(ok bool, key, format string, args ...any) {
	if !ok {
		s.fail(s.in(key).node.at, join(s.path, key), format, args...)
	}
}

// checkSettings checks what no single key's type can, and fills in the defaults
// that depend on other keys.
func (l *loader) checkSettings(c *Config, root *node) {
	top := scope{loader: l, node: root}
	_, port, _ := net.SplitHostPort(c.Listen) // A failure leaves no port.
	_, err := strconv.ParseUint(port, 10, 16)
	top.require(err == nil, "listen", "%q is not HOST:PORT; write 127.0.0.1:8700, or :8700 for every address", c.Listen)

	c.PublicURL = strings.TrimRight(c.PublicURL, "/")
	top.require(c.PublicURL == "" || isURL(c.PublicURL, "http", "https") && !strings.ContainsAny(c.PublicURL, "?#@"),
		"publicUrl", "must be a URL that starts with http:// or https://, without credentials or query")

	top.require(c.TLSCert == "" || c.TLSKey != "", "tlsCert", "needs tlsKey too")
	top.require(c.TLSKey == "" || c.TLSCert != "", "tlsKey", "needs tlsCert too")
	top.require(c.TLSClientCA == "" || c.TLSCert != "", "tlsClientCa", "needs tlsCert and tlsKey: client certificates come only over TLS")
	top.require(!c.NoAuth || len(c.Callers) == 0 && c.OAuth == nil, "noAuth", `contradicts "callers" and "oauth"; remove one or the other`)

	for _, host := range c.AllowedHosts {
		top.require(host != "" && !strings.ContainsAny(host, "/ ,"), "allowedHosts", "%q is not a host; write it as in bridge.example.com, with no scheme", host)
	}
	for i, origin := range c.AllowedOrigins {
		c.AllowedOrigins[i] = strings.TrimSuffix(origin, "/")
		_, host, _ := strings.Cut(c.AllowedOrigins[i], "://")
		top.require(origin == "*" || host != "" && !strings.ContainsAny(host, "/ ,"),
			"allowedOrigins", "%q is not an origin; write it as in https://app.example.com, with no path", origin)
	}
	for _, network := range c.AllowedNetworks {
		_, notRange := netip.ParsePrefix(network)
		_, notAddress := netip.ParseAddr(network)
		top.require(notRange == nil || notAddress == nil || hostPattern.MatchString(network),
			"allowedNetworks", "%q is not a range, an address or a host; write it as in 10.0.0.0/8 or hooks.internal", network)
	}

	top.checkNATS(c)
	if root.get("natsReplicas") != nil {
		c.Store.Replicas = c.NATSReplicas
	}
	if root.get("retention") != nil {
		c.Store.Retention = c.Retention
	}
	if root.get("storeSize") != nil {
		c.Store.Size = c.StoreSize
	}
	limits := &c.Limits
	limits.Burst = cmp.Or(limits.Burst, int(math.Ceil(limits.Rate)))
	if root.get("limits").get("bufferedBytes") == nil {
		limits.BufferedBytes = max(limits.BufferedBytes, limits.RequestSize)
	}
	top.in("limits").require(limits.BufferedBytes >= limits.RequestSize, "bufferedBytes", "must be at least requestSize, or the largest request could never be read")
}

func (top scope) checkNATS(c *Config) {
	top.require(c.NATSReplicas <= 5, "natsReplicas", "can be 5 at most")
	top.require(natsPrefix.MatchString(c.NATSPrefix), "natsPrefix", "may hold only letters, digits, _ and -")
	top.require(c.NATSCert == "" || c.NATSKey != "", "natsCert", "needs natsKey too")
	top.require(c.NATSKey == "" || c.NATSCert != "", "natsKey", "needs natsCert too")
	if c.NATS == "" {
		const outside = "only fits an outside NATS server; set nats to its URL"
		top.require(c.NATSReplicas == 1, "natsReplicas", outside)
		top.require(c.NATSCredentials == "", "natsCredentials", outside)
		top.require(c.NATSCA == "", "natsCa", outside)
		top.require(c.NATSCert == "", "natsCert", outside)
		return
	}
	for server := range strings.SplitSeq(c.NATS, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		top.secrets.addURL(server)
		top.require(isURL(server, "nats", "tls", "ws", "wss"), "nats", "must be a URL such as nats://127.0.0.1:4222, or several with commas")
	}
}

func (l *loader) checkCallers(c *Config, root *node) {
	top := scope{loader: l, node: root}
	if oauth, s := c.OAuth, top.in("oauth"); oauth != nil {
		oauth.Audience = cmp.Or(oauth.Audience, c.PublicURL)
		s.require(isURL(oauth.Issuer, "http", "https"), "issuer", "must be the issuer's URL, as its tokens give it")
		s.require(oauth.Audience != "", "audience", "is needed, or tokens meant for other services would pass; set it, or publicUrl")
		s.require(oauth.JWKSURL == "" || isURL(oauth.JWKSURL, "http", "https"), "jwksUrl", "must be a URL that starts with https://")
		s.checkRules(c, oauth.Rules)
	}
	type identity struct{ key, value string }
	owners := map[identity]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Callers)) {
		caller, s := c.Callers[name], top.in("callers").in(name)
		caller.Token = strings.TrimSpace(caller.Token)
		top.in("callers").require(callerName.MatchString(name) && utf8.RuneCountInString(name) <= 128, name,
			"a caller's name may hold only letters, digits and _ . @ -, and at most 128 of them")
		top.in("callers").require(caller.Token+caller.Certificate+caller.Subject != "", name, `needs a "token", "certificate" or "subject" that is not empty`)
		s.require(!strings.ContainsAny(caller.Token, " \t\n"), "token", `must be one word, without "Bearer"`)
		s.require(caller.Certificate == "" || c.TLSClientCA != "", "certificate", "needs tlsClientCa, the authority that signs it")
		s.require(caller.Subject == "" || c.OAuth != nil, "subject", `needs "oauth", the issuer that vouches for it`)
		for _, id := range []identity{{"token", caller.Token}, {"certificate", caller.Certificate}, {"subject", caller.Subject}} {
			s.require(id.value == "" || owners[id] == "", id.key, "is the same as that of %q; each caller needs its own", owners[id])
			owners[id] = name
		}
		s.checkRules(c, caller.Rules)

		if caller.Rate == 0 {
			caller.Rate, caller.Burst = c.Limits.Rate, cmp.Or(caller.Burst, c.Limits.Burst)
		}
		caller.Burst = cmp.Or(caller.Burst, int(math.Ceil(caller.Rate)))
		caller.Calls = cmp.Or(caller.Calls, c.Limits.CallsPerCaller)
		caller.Waiting = cmp.Or(caller.Waiting, c.Limits.WaitingPerCaller)
		c.Callers[name] = caller
	}
}

// checkRules makes a caller's rules follow upstreams whose names were made
// safe, and points out those that can match nothing.
func (s scope) checkRules(c *Config, rules Rules) {
	for _, list := range []struct {
		key   string
		globs []string
	}{{"allow", rules.Allow}, {"deny", rules.Deny}} {
		for i, glob := range list.globs {
			upstream, _, _ := strings.Cut(glob, "/")
			name := safeName(upstream)
			switch {
			case strings.ContainsAny(upstream, "*?"):
			case s.entries[name] != nil:
				list.globs[i] = name + glob[len(upstream):]
			case c.NATS == "": // Otherwise another bridge may have it.
				s.warn(s.in(list.key).node.at, join(s.path, list.key), "%q names no upstream; a caller's rule is UPSTREAM/TOOL", glob)
			}
		}
	}
}
