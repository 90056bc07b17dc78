package auth

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// exposedHeaders are the response headers that a page's script may read.
const exposedHeaders = "WWW-Authenticate, Retry-After, ETag, Mcp-Session-Id, Mcp-Protocol-Version, A2A-Version, A2A-Extensions, X-A2A-Extensions"

// A site is the names that the bridge goes by, and the pages that may call it.
type site struct {
	public  *url.URL // nil if none was given
	bases   []string // our own URLs, without a last slash
	exposed bool     // listening off loopback
	anyHost bool
	hosts   []string
	origins []string
}

func newSite(options *Options, authOn bool) (*site, error) {
	s := &site{}
	if options.Listen != "" {
		host, port, err := net.SplitHostPort(options.Listen)
		if err != nil {
			return nil, fmt.Errorf("the listen address %q is not host:port", options.Listen)
		}
		s.exposed = !isLoopback(host)
		s.hosts = append(s.hosts, strings.ToLower(host))
		for _, name := range []string{host, "localhost"} {
			s.bases = append(s.bases, "http://"+net.JoinHostPort(name, port), "https://"+net.JoinHostPort(name, port))
		}
	}
	// The Host check stops a page from borrowing its visitor's place on the
	// network. With auth on, that place is worth nothing, and a gateway is called
	// by names that it cannot know. A list of them is still honoured.
	s.anyHost = s.exposed && authOn && len(options.AllowedHosts) == 0

	if options.PublicURL != "" {
		public, err := url.Parse(strings.TrimRight(options.PublicURL, "/"))
		if err != nil || public.Host == "" || public.Scheme != "https" && public.Scheme != "http" {
			return nil, errors.New("the public URL must be like https://bridge.example.com")
		}
		s.public, s.bases = public, []string{public.String()}
		s.hosts = append(s.hosts, strings.ToLower(public.Hostname()))
		s.origins = append(s.origins, canonicalOrigin(public.Scheme+"://"+public.Host))
	}
	for _, host := range options.AllowedHosts {
		if strings.Contains(host, "/") {
			return nil, fmt.Errorf("allowedHosts: %q is not a host name; leave out the scheme and the path", host)
		}
		s.hosts = append(s.hosts, strings.ToLower(host))
	}
	for _, origin := range options.AllowedOrigins {
		origin = canonicalOrigin(origin)
		if _, host, _ := strings.Cut(origin, "://"); origin != "*" && (host == "" || strings.Contains(host, "/")) {
			return nil, fmt.Errorf("allowedOrigins: %q is not an origin such as https://app.example.com", origin)
		}
		s.origins = append(s.origins, origin)
	}
	return s, nil
}

// canonicalOrigin writes an origin as browsers do.
func canonicalOrigin(origin string) string {
	origin = strings.TrimSuffix(strings.ToLower(origin), "/")
	if strings.HasPrefix(origin, "https://") {
		return strings.TrimSuffix(origin, ":443")
	}
	return strings.TrimSuffix(origin, ":80")
}

func isLoopback(host string) bool {
	if host == "127.0.0.1" || strings.EqualFold(host, "localhost") {
		return true
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.Unmap().IsLoopback()
}

// matchesAny reports whether text fits one of the patterns, where one * stands for any text.
func matchesAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		before, after, wild := strings.Cut(pattern, "*")
		rest, begins := strings.CutPrefix(text, before)
		return text == pattern || wild && begins && strings.HasSuffix(rest, after)
	})
}

func (s *site) allowsHost(hostPort string) bool {
	hostPort = strings.ToLower(hostPort)
	host := strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), ".")
	if s.anyHost || matchesAny(s.hosts, host) || matchesAny(s.hosts, hostPort) || isLoopback(host) {
		return true
	}
	// An address is no name that DNS could turn on us.
	_, err := netip.ParseAddr(host)
	return s.exposed && err == nil
}

func (s *site) allowsOrigin(origin, host string) bool {
	origin = strings.ToLower(origin)
	if matchesAny(s.origins, origin) {
		return true
	}
	page, err := url.Parse(origin)
	return err == nil && (page.Scheme == "http" || page.Scheme == "https") &&
		(isLoopback(page.Hostname()) || strings.EqualFold(page.Host, host))
}

// base returns the bridge's URL as the maker of a request knows it.
func (s *site) base(r *http.Request) string {
	switch {
	case s.public != nil:
		return s.bases[0]
	case r.TLS != nil:
		return "https://" + r.Host
	default:
		return "http://" + r.Host
	}
}

// CheckSite refuses a request for a host that is not ours, or from a page that
// may not call us. It answers the CORS preflights of pages that may, so it goes
// in front of authentication.
func (g *Gate) CheckSite(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := g.current.Load()
		if !s.site.allowsHost(r.Host) {
			s.refuse(w, r, &refusal{BadHost, fmt.Sprintf("the host %.100q is not one of this bridge's; the operator can add it to allowedHosts", r.Host)})
			return
		}
		if origins := r.Header["Origin"]; origins != nil {
			if len(origins) != 1 || !s.site.allowsOrigin(origins[0], r.Host) {
				s.refuse(w, r, &refusal{BadOrigin, fmt.Sprintf("pages at %.100q may not call this bridge; the operator can add that origin to allowedOrigins", origins[0])})
				return
			}
			if preflight := allowCrossOrigin(w.Header(), r); preflight {
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// allowCrossOrigin never allows credentials, so no other page can read the dashboard.
func allowCrossOrigin(header http.Header, r *http.Request) (preflight bool) {
	header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	header.Add("Vary", "Origin")
	if r.Method != http.MethodOptions || r.Header["Access-Control-Request-Method"] == nil {
		header.Set("Access-Control-Expose-Headers", exposedHeaders)
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"] // Mcp-Param-* has no end
	header.Set("Access-Control-Max-Age", "600")
	return true
}
