// Package outbound makes the bridge's outgoing connections. Credentials go only
// to the origins that the operator named, and an address that a peer chose
// cannot lead into the operator's own networks.
package outbound

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"mcp-a2a-bridge/agentcard"
)

// Options is what the operator says about reaching one upstream.
type Options struct {
	// Name is the upstream's, for messages that say what to run.
	Name string
	// URL is an http or https URL, or else a card file, whose endpoints then
	// count as the operator's own. Endpoint, if set, is the operator's too.
	URL, Endpoint string

	Headers map[string]string
	OAuth   OAuth
	TLS     TLS
	// LoginDir is where sign-ins are kept, usually [DefaultLoginDir]. Without
	// it, as for an agent, there are none.
	LoginDir string

	// Allow lists where else peers may send us: CIDR ranges, addresses, host
	// names and *.domain.
	Allow   []string
	Network Network
	// OnToken is told of each access token, so that it can be kept out of logs.
	OnToken func(secrets ...string)
}

// OAuth describes the bridge as an OAuth client. With a TokenURL it uses the
// client credentials grant. Otherwise it is for [Upstream.Login], which
// registers a client if there is no ClientID.
type OAuth struct {
	ClientID, ClientSecret string
	Scopes                 []string

	TokenURL string
	// Resource and Audience are sent to the TokenURL if set.
	Resource, Audience string

	// Issuer, if set, is the only authorization server that Login shows ClientID to.
	Issuer string
	// CallbackPort is the loopback port that ClientID is registered with; 0 for any.
	CallbackPort int
}

// An Upstream is the means to reach one agent or server.
type Upstream struct {
	// Client has no total timeout, so that it can carry streams.
	Client *http.Client
	// TLS is for gRPC and WebSocket connections.
	TLS *tls.Config

	url     *url.URL // nil for a card file
	oauth   OAuth
	signer  *signer
	login   *loginFile // nil where there can be no sign-in
	secrets []string
}

// New checks the options. It connects to nothing.
func New(options Options) (*Upstream, error) {
	named, operatorURLs, err := namedOrigins(options.URL, options.Endpoint)
	if err != nil {
		return nil, err
	}
	g, err := newGuard(named, options.Allow, options.Network)
	if err != nil {
		return nil, err
	}
	trust, err := options.TLS.trust()
	if err != nil {
		return nil, err
	}
	identity, err := options.TLS.identify(trust)
	if err != nil {
		return nil, err
	}
	routes := newRouter(g, identity, trust)
	u := &Upstream{TLS: onlyForNamed(identity, named), oauth: options.OAuth, signer: &signer{router: routes, headers: http.Header{}}}
	if agentcard.IsURL(options.URL) {
		u.url = operatorURLs[0]
	}
	if err := u.setHeaders(options.Headers, operatorURLs); err != nil {
		return nil, err
	}
	if err := u.setTokens(&options); err != nil {
		return nil, err
	}
	u.Client = &http.Client{Transport: u.signer, CheckRedirect: checkRedirect}
	if !u.HasCredentials() && u.login == nil {
		u.Client.Transport = routes.leanest()
	}
	return u, nil
}

// setHeaders takes the static credentials, from the URLs and then the config.
func (u *Upstream) setHeaders(headers map[string]string, operatorURLs []*url.URL) error {
	for _, operatorURL := range operatorURLs {
		u.secrets = append(u.secrets, operatorURL.RawQuery)
		if user := operatorURL.User; user != nil {
			password, _ := user.Password()
			basic := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
			u.signer.headers.Set("Authorization", "Basic "+basic)
			u.secrets = append(u.secrets, password, user.String(), basic)
		}
	}
	for name, value := range headers {
		value = strings.TrimSpace(value) // a file's last line end
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("a header's name has a character that HTTP does not allow, such as a space or a colon")
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the header %s has a line break or a control character in its value", name)
		}
		u.signer.headers.Set(name, value)
	}
	if _, credential, ok := strings.Cut(u.signer.headers.Get("Authorization"), " "); ok {
		u.secrets = append(u.secrets, credential)
	}
	return nil
}

func (u *Upstream) setTokens(options *Options) error {
	u.secrets = append(u.secrets, u.oauth.ClientSecret)
	switch {
	case u.oauth.TokenURL != "":
		tokenURL, err := parseWebURL(u.oauth.TokenURL)
		if err != nil {
			return fmt.Errorf("the OAuth token URL %w", err)
		}
		if u.oauth.ClientID == "" {
			return errors.New("OAuth client credentials need a client id")
		}
		u.secrets = append(u.secrets, tokenURL.RawQuery)
		// The operator chose this address, but not as one for the upstream's headers.
		client := &http.Client{Transport: u.signer.named, CheckRedirect: checkRedirect}
		u.signer.tokens = newTokens(clientCredentials(client, &u.oauth), true, options.OnToken)

	case options.LoginDir != "" && u.url != nil && u.signer.headers["Authorization"] == nil:
		client := &http.Client{
			Transport: &signer{router: u.signer.router, headers: u.signer.headers}, CheckRedirect: checkRedirect, Timeout: tokenTimeout,
		}
		u.login = &loginFile{path: loginPath(options.LoginDir, u.url), name: options.Name, client: client}
		u.signer.tokens = newTokens(u.login.token, false, options.OnToken)
		stored, _ := u.login.read() // a damaged file must not stop the sign-in that replaces it
		u.signer.tokens.hold(stored.token())
	}
	return nil
}

// HasCredentials reports whether the upstream is sent anything that others must not get.
func (u *Upstream) HasCredentials() bool {
	tokens := u.signer.tokens
	return len(u.signer.headers) > 0 || u.TLS.GetClientCertificate != nil || tokens != nil && (tokens.required || tokens.held.Load() != nil)
}

// Credentials returns the headers for a connection that Client does not make.
// There are none for an origin that the operator did not name.
func (u *Upstream) Credentials(ctx context.Context, target *url.URL) (http.Header, error) {
	if !u.signer.guard.named.has(target) {
		return http.Header{}, nil
	}
	held, err := u.signer.tokens.get(ctx)
	if err != nil {
		return nil, err
	}
	return u.signer.merge(nil, held), nil
}

// DialContext makes a direct connection, through the same guard as Client's.
func (u *Upstream) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return u.signer.guard.dial(ctx, network, address)
}

// Secrets returns what the options hold, or imply, that no log or error may:
// queries, passwords, the Authorization header's credential and the client secret.
// Some may be empty.
func (u *Upstream) Secrets() []string { return u.secrets }

// Close drops idle connections. Calls in flight go on.
func (u *Upstream) Close() { u.signer.CloseIdleConnections() }
