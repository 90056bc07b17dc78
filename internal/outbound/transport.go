package outbound

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"time"
)

// newPool returns a transport for many small calls to few hosts.
func newPool(dial func(context.Context, string, string) (net.Conn, error), config *tls.Config) *pool {
	return &pool{idle: map[string][]*directConn{}, Transport: &http.Transport{
		DialContext:            dial,
		TLSClientConfig:        config.Clone(),
		TLSHandshakeTimeout:    dialTimeout,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    1024,
		MaxIdleConns:           2048,
		MaxResponseHeaderBytes: 1 << 20,
		// Node and uvicorn close an idle connection after 5 s. A call that crossed
		// that close could not be sent again, so we let go first.
		IdleConnTimeout: 4 * time.Second,
		// Calls share one HTTP/2 connection, so a dead one has to be noticed.
		// A reply that waits for room in memory holds a stream's buffer meanwhile.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second, MaxReceiveBufferPerStream: 1 << 20},
	}}
}

// A router picks the connections for a request by who chose its address.
type router struct {
	guard   *guard
	named   *pool // may use a proxy, and shows the client certificate
	allowed *pool // may use a proxy
	guarded *pool
}

func newRouter(g *guard, named, others *tls.Config) *router {
	r := &router{
		guard:   g,
		named:   newPool(g.dialTrusted, named),
		allowed: newPool(g.dialTrusted, others),
		guarded: newPool(g.dial, others),
	}
	r.named.Proxy, r.allowed.Proxy = g.network.Proxy, g.network.Proxy
	return r
}

func (r *router) RoundTrip(request *http.Request) (*http.Response, error) {
	switch {
	case r.guard.named.has(request.URL):
		return r.named.RoundTrip(request)
	case r.guard.allowsHost(request.URL.Hostname()):
		return r.allowed.RoundTrip(request)
	default:
		return r.guarded.RoundTrip(request)
	}
}

// leanest returns the bare guarded pool where that does all that the router would.
func (r *router) leanest() http.RoundTripper {
	if len(r.guard.hosts) > 0 || r.guard.named.cardFile != "" {
		return r
	}
	for _, named := range r.guard.named.all() {
		if proxy, err := r.guard.network.Proxy(&http.Request{URL: named.url()}); proxy != nil || err != nil {
			return r
		}
	}
	return r.guarded
}

func (r *router) CloseIdleConnections() {
	r.named.CloseIdleConnections()
	r.allowed.CloseIdleConnections()
	r.guarded.CloseIdleConnections()
}

// A signer adds credentials to requests for the origins that the operator named.
type signer struct {
	*router
	headers http.Header
	tokens  *tokens // nil without OAuth
}

func (s *signer) RoundTrip(request *http.Request) (*http.Response, error) {
	if !s.guard.named.has(request.URL) {
		return s.router.RoundTrip(request)
	}
	held, err := s.tokens.get(request.Context())
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err} // nothing was sent
	}
	response, err := s.named.RoundTrip(s.sign(request, held))
	if err != nil || s.tokens == nil || response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
		return response, err
	}
	return s.retry(request, response, held)
}

// retry sends a refused request once more if a newer token is to be had. Having
// been refused, it did not run.
func (s *signer) retry(request *http.Request, refusal *http.Response, refused *token) (*http.Response, error) {
	newer, _ := s.tokens.replace(request.Context(), refused, refusal.StatusCode == http.StatusUnauthorized)
	hasBody := request.Body != nil && request.Body != http.NoBody
	if newer == nil || newer.same(refused) || hasBody && request.GetBody == nil {
		return refusal, nil
	}
	refusal.Body.Close()
	again := s.sign(request, newer)
	if hasBody {
		var err error
		if again.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return s.named.RoundTrip(again)
}

// sign returns a shallow copy of the request with credentials, so that a
// redirect, which starts from the original, has none.
func (s *signer) sign(request *http.Request, held *token) *http.Request {
	if len(s.headers) == 0 && held == nil {
		return request
	}
	signed := *request
	signed.Header = s.merge(request.Header, held)
	if host := s.headers["Host"]; host != nil {
		signed.Host = host[0]
	}
	return &signed
}

// merge adds the credentials to a request's own headers. Those win, since they
// are the protocol's, unless they only say who is calling.
func (s *signer) merge(own http.Header, held *token) http.Header {
	merged := make(http.Header, len(own)+len(s.headers)+1)
	maps.Copy(merged, own)
	for name, values := range s.headers {
		if own[name] == nil || name == "Authorization" || name == "User-Agent" {
			merged[name] = values
		}
	}
	if held != nil {
		merged["Authorization"] = held.header
	}
	return merged
}
