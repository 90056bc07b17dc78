package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// Login signs the user in to an MCP server and stores the tokens, where running
// bridges find them. It calls open with the page that the user has to visit, and
// returns once they have, or ctx ends.
func (u *Upstream) Login(ctx context.Context, open func(page string)) error {
	if u.login == nil {
		return errors.New("only an MCP server at a URL, with no Authorization header or client credentials in its config, can be signed in to")
	}
	callback, err := listenForCallback(u.oauth.CallbackPort, open)
	if err != nil {
		return err
	}
	defer callback.listener.Close()

	stored := &login{Version: loginVersion, Server: withoutSecrets(u.url)}
	config := u.loginConfig(callback.url)
	config.AuthorizationCodeFetcher = callback.await
	config.NewTokenSource = func(_ context.Context, client *oauth2.Config, issued *oauth2.Token) (oauth2.TokenSource, error) {
		stored.Resource, stored.TokenURL = callback.resource, client.Endpoint.TokenURL
		stored.ClientID, stored.ClientSecret = client.ClientID, client.ClientSecret
		stored.BasicAuth = client.ClientSecret != "" && client.Endpoint.AuthStyle != oauth2.AuthStyleInParams
		stored.AccessToken, stored.RefreshToken, stored.Expiry = issued.AccessToken, issued.RefreshToken, issued.Expiry
		return oauth2.StaticTokenSource(issued), nil
	}
	handler, err := mcpauth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return err
	}
	request, challenge, err := u.challenge(ctx)
	if err != nil {
		return fmt.Errorf("reaching %s: %w", stored.Server, withoutURL(err))
	}
	defer challenge.Body.Close()
	if err := handler.Authorize(ctx, request, challenge); err != nil {
		return fmt.Errorf("signing in to %s: %w", stored.Server, tokenError(err))
	}
	return u.login.locked(ctx, func() error { return u.login.write(stored) })
}

func (u *Upstream) loginConfig(redirect string) *mcpauth.AuthorizationCodeHandlerConfig {
	config := &mcpauth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, Client: u.login.client, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
	}
	if len(u.oauth.Scopes) > 0 {
		config.ScopeFilter = func([]string) []string { return u.oauth.Scopes }
	}
	if u.oauth.ClientID == "" {
		config.DynamicClientRegistrationConfig = &mcpauth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "MCP-A2A bridge", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return config
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: u.oauth.ClientID, Issuer: u.oauth.Issuer}
	if u.oauth.ClientSecret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: u.oauth.ClientSecret}
	}
	return config
}

// challenge asks the server what it wants of a stranger. One that lets strangers
// ping may still need a sign-in, so any answer leads on to discovery.
func (u *Upstream) challenge(ctx context.Context) (*http.Request, *http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.url.String(), strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := u.login.client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	response.Body.Close()
	// The resource is named to the issuer and in the browser, so it has no query.
	resource := &http.Request{URL: &url.URL{Scheme: u.url.Scheme, Host: u.url.Host, Path: u.url.Path}}
	return resource, &http.Response{StatusCode: http.StatusUnauthorized, Header: response.Header, Body: http.NoBody}, nil
}

// A callback is the loopback page that the browser comes back to.
type callback struct {
	url      string
	open     func(page string)
	listener net.Listener
	resource string // what the sign-in was asked for
}

func listenForCallback(port int, open func(string)) (*callback, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("opening a port for the browser to come back to: %w", err)
	}
	return &callback{url: "http://" + listener.Addr().String() + "/callback", open: open, listener: listener}, nil
}

// await sends the user to the issuer's page, and waits for its answer.
func (c *callback) await(ctx context.Context, args *mcpauth.AuthorizationArgs) (*mcpauth.AuthorizationResult, error) {
	page, err := url.Parse(args.URL)
	if err != nil || page.Scheme != "https" && page.Scheme != "http" {
		return nil, errors.New("the authorization endpoint is not a web page")
	}
	asked := page.Query()
	c.resource = asked.Get("resource")

	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Any page can send the browser here. Only the issuer knows the state.
		if r.URL.Query().Get("state") != asked.Get("state") {
			http.Error(w, "This is not the sign-in that the bridge is waiting for.", http.StatusBadRequest)
			return
		}
		const done = "You can close this page and go back to the terminal.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(done)))
		fmt.Fprint(w, done)
		_ = http.NewResponseController(w).Flush() // the server closes as soon as the answer is taken
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	defer server.Close()
	go server.Serve(c.listener) //nolint:errcheck // It ends with Close.
	c.open(args.URL)

	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("the browser did not come back: %w", context.Cause(ctx))
	case answer := <-answers:
		if answer.Has("error") {
			return nil, fmt.Errorf("the authorization server said %.64q", answer.Get("error"))
		}
		return &mcpauth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
	}
}
