package outbound

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	// tokenTimeout bounds one request to an authorization server.
	tokenTimeout = 30 * time.Second
	// renewEarly is how long before its expiry a token is replaced.
	renewEarly = 30 * time.Second
)

// A token is an access token, ready to send.
type token struct {
	access  string
	header  []string
	renewAt time.Time // zero for never
	expiry  time.Time
}

func newToken(access string, expiry time.Time) *token {
	t := &token{access: access, header: []string{"Bearer " + access}, expiry: expiry}
	if !expiry.IsZero() {
		t.renewAt = expiry.Add(-min(renewEarly, max(time.Until(expiry)/2, 0)))
	}
	return t
}

func (t *token) due() bool     { return !t.renewAt.IsZero() && !time.Now().Before(t.renewAt) }
func (t *token) expired() bool { return !t.expiry.IsZero() && !time.Now().Before(t.expiry) }

func (t *token) same(other *token) bool { return other != nil && t.access == other.access }

// A tokenSource returns the token to use in place of old, which may be nil, or
// nil if there is none. Unless old is spent, it may return old.
type tokenSource func(ctx context.Context, old *token, spent bool) (*token, error)

// tokens holds an upstream's access token, and replaces it once for all who wait.
type tokens struct {
	source   tokenSource
	required bool // a request is not sent without one
	onToken  func(secrets ...string)

	held    atomic.Pointer[token]
	flight  singleflight.Group
	limiter *rate.Limiter // an upstream that refuses every token must not flood the issuer
	failure error         // the source's last; only touched in flight
}

func newTokens(source tokenSource, required bool, onToken func(...string)) *tokens {
	return &tokens{source: source, required: required, onToken: onToken, limiter: rate.NewLimiter(2, 10)}
}

// get returns the token to send, or nil for none.
func (t *tokens) get(ctx context.Context) (*token, error) {
	if t == nil {
		return nil, nil
	}
	held := t.held.Load()
	if held == nil && !t.required || held != nil && !held.due() {
		return held, nil
	}
	newer, err := t.replace(ctx, held, true)
	if err != nil && held != nil && !held.expired() {
		return held, nil
	}
	return newer, err
}

func (t *tokens) replace(ctx context.Context, old *token, spent bool) (*token, error) {
	done := t.flight.DoChan("", func() (any, error) {
		if t.held.Load() != old {
			return nil, nil
		}
		if old != nil && spent || t.required {
			if !t.limiter.Allow() {
				return nil, t.failure
			}
		}
		// A refresh outlives its caller: the answer may hold the only next refresh token.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tokenTimeout)
		defer cancel()
		var newer *token
		if newer, t.failure = t.source(ctx, old, spent); t.failure == nil {
			t.hold(newer)
		}
		return nil, t.failure
	})
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case result := <-done:
		if result.Err != nil {
			return nil, result.Err
		}
		return t.held.Load(), nil
	}
}

func (t *tokens) hold(newer *token) {
	if newer != nil && t.onToken != nil {
		t.onToken(newer.access)
	}
	t.held.Store(newer)
}

// clientCredentials returns a source for the grant of that name.
func clientCredentials(client *http.Client, options *OAuth) tokenSource {
	grant := &clientcredentials.Config{
		ClientID: options.ClientID, ClientSecret: options.ClientSecret, TokenURL: options.TokenURL,
		Scopes: options.Scopes, EndpointParams: url.Values{},
	}
	for name, value := range map[string]string{"resource": options.Resource, "audience": options.Audience} {
		if value != "" {
			grant.EndpointParams.Set(name, value)
		}
	}
	return func(ctx context.Context, old *token, spent bool) (*token, error) {
		if !spent {
			return old, nil
		}
		issued, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		if err != nil {
			return nil, fmt.Errorf("no OAuth token for client %q: %w", options.ClientID, tokenError(err))
		}
		return newToken(issued.AccessToken, issued.Expiry), nil
	}
}

// tokenError leaves out what a token endpoint wrote, which may repeat a secret.
func tokenError(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !ok:
		return withoutURL(err)
	case refusal.ErrorCode == "":
		return fmt.Errorf("the token endpoint answered %d", refusal.Response.StatusCode)
	default:
		return fmt.Errorf("the token endpoint answered %d %.32q", refusal.Response.StatusCode, refusal.ErrorCode)
	}
}
