package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

// keyLifetime is how long a key is believed after its issuer has withdrawn it.
const keyLifetime = 15 * time.Minute

var (
	errIssuerDown = errors.New("the issuer cannot be reached")
	errKeysFresh  = errors.New("the issuer's keys were fetched a moment ago")
)

// A keySource finds and keeps an issuer's signing keys.
type keySource struct {
	issuer, jwksURL string
	client          *http.Client
	logger          *slog.Logger

	discovery singleflight.Group
	current   atomic.Pointer[keySet]

	// Any stranger can send a token with an unknown key, and each asks for a fetch.
	transport http.RoundTripper
	limiter   *rate.Limiter
	down      atomic.Bool
}

type keySet struct {
	*oidc.RemoteKeySet
	url   string
	since time.Time
}

func newKeySource(options OAuth, logger *slog.Logger) *keySource {
	k := &keySource{
		issuer: options.Issuer, jwksURL: options.JWKSURL, logger: logger, limiter: rate.NewLimiter(1, 10),
		transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	}
	k.client = &http.Client{Transport: k, Timeout: 10 * time.Second}
	return k
}

// RoundTrip paces requests to the issuer, and tells its being down from a token's being bad.
func (k *keySource) RoundTrip(request *http.Request) (*http.Response, error) {
	if !k.limiter.Allow() {
		if k.down.Load() {
			return nil, errIssuerDown
		}
		return nil, errKeysFresh
	}
	response, err := k.transport.RoundTrip(request)
	// Discovery tries places where there may be nothing. The keys have one place.
	if keys := k.current.Load(); err == nil && keys != nil && response.StatusCode >= http.StatusBadRequest {
		response.Body.Close()
		err = fmt.Errorf("its keys gave %s", response.Status)
	}
	if wasDown := k.down.Swap(err != nil); err == nil {
		return response, nil
	} else if !wasDown {
		k.logger.Warn("cannot reach the OAuth issuer", "issuer", k.issuer, "error", err)
	}
	return nil, fmt.Errorf("%w: %w", errIssuerDown, err)
}

func (k *keySource) newSet(url string) *keySet {
	return &keySet{oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), k.client), url), url, time.Now()}
}

// discover finds the keys by OpenID's metadata, or else by OAuth's.
func (k *keySource) discover(ctx context.Context) (string, error) {
	if k.jwksURL != "" {
		return k.jwksURL, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, k.client), k.issuer)
	if err == nil {
		var metadata oidc.ProviderConfig
		if err = provider.Claims(&metadata); err == nil && metadata.JWKSURL != "" {
			return metadata.JWKSURL, nil
		}
	}
	if errors.Is(err, errIssuerDown) || errors.Is(err, errKeysFresh) {
		return "", errIssuerDown
	}
	if metadata, _ := mcpauth.GetAuthServerMetadata(ctx, k.issuer, k.client); metadata != nil && metadata.JWKSURI != "" {
		return metadata.JWKSURI, nil
	}
	k.logger.Warn("the OAuth issuer's metadata gives no keys; check the issuer's URL, or give its JWKS URL", "issuer", k.issuer, "error", err)
	return "", errIssuerDown
}

func (k *keySource) verify(ctx context.Context, token string) ([]byte, error) {
	if k.current.Load() == nil {
		_, err, _ := k.discovery.Do("", func() (any, error) {
			url, err := k.discover(context.WithoutCancel(ctx))
			if err == nil {
				k.current.CompareAndSwap(nil, k.newSet(url))
			}
			return nil, err
		})
		if err != nil {
			return nil, err
		}
	}
	keys := k.current.Load()
	if time.Since(keys.since) < keyLifetime {
		return keys.VerifySignature(ctx, token)
	}
	// A RemoteKeySet never forgets a key by itself, so one request tries a new
	// set. If that cannot be fetched now, the old one serves for another lifetime.
	if !k.current.CompareAndSwap(keys, &keySet{keys.RemoteKeySet, keys.url, time.Now()}) {
		return keys.VerifySignature(ctx, token)
	}
	fresh := k.newSet(keys.url)
	payload, err := fresh.VerifySignature(context.WithoutCancel(ctx), token)
	if errors.Is(err, errIssuerDown) || errors.Is(err, errKeysFresh) {
		return keys.VerifySignature(ctx, token)
	}
	k.current.Store(fresh)
	return payload, err
}

// A signatureCheck keeps the error that go-oidc's verifier turns into text.
type signatureCheck struct {
	keys *keySource
	err  error
}

func (c *signatureCheck) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	var payload []byte
	payload, c.err = c.keys.verify(ctx, token)
	return payload, c.err
}
