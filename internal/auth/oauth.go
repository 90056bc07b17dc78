package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
)

// maxGrants bounds the cache of verified tokens, at about 2 MB.
const maxGrants = 10_000

// OAuth makes the bridge a resource server for one issuer's JWTs.
type OAuth struct {
	Issuer string
	// Audience is what a token's "aud" must hold. Without it, that is the
	// bridge's own URL, or that of its /mcp or /a2a, or one below those.
	Audience string
	// Scopes must all be in a token.
	Scopes []string
	// OperatorScope, if set, makes an operator of any token that has it.
	OperatorScope string
	// JWKSURL is for an issuer that publishes no metadata.
	JWKSURL string
}

// A grant is what a verified token says.
type grant struct {
	subject, name string
	operator      bool
	expiry        time.Time
}

// An issuer verifies tokens, and remembers the good ones until they expire.
type issuer struct {
	OAuth
	bases []string
	keys  *keySource

	mu     sync.RWMutex
	grants map[[sha256.Size]byte]*grant
}

func newIssuer(options OAuth, bases []string, logger *slog.Logger) (*issuer, error) {
	for _, address := range []string{options.Issuer, cmp.Or(options.JWKSURL, options.Issuer)} {
		if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			return nil, errors.New("the oauth issuer, and its JWKS URL if given, must be URLs such as https://login.example.com")
		}
	}
	keys := newKeySource(options, cmp.Or(logger, slog.New(slog.DiscardHandler)))
	return &issuer{OAuth: options, bases: bases, keys: keys, grants: map[[sha256.Size]byte]*grant{}}, nil
}

func (i *issuer) equal(other *issuer) bool {
	return other != nil && i.Issuer == other.Issuer && i.Audience == other.Audience && i.JWKSURL == other.JWKSURL &&
		i.OperatorScope == other.OperatorScope && slices.Equal(i.Scopes, other.Scopes) && slices.Equal(i.bases, other.bases)
}

func (i *issuer) check(ctx context.Context, token string, key [sha256.Size]byte) (*grant, *refusal) {
	i.mu.RLock()
	granted := i.grants[key]
	i.mu.RUnlock()
	if granted != nil && time.Now().Before(granted.expiry) {
		return granted, nil
	}
	granted, refused := i.verify(ctx, token)
	if refused != nil {
		return nil, refused
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	for other := range i.grants { // at random: whichever goes is only verified again
		if len(i.grants) < maxGrants {
			break
		}
		delete(i.grants, other)
	}
	i.grants[key] = granted
	return granted, nil
}

func (i *issuer) verify(ctx context.Context, token string) (*grant, *refusal) {
	if strings.Count(token, ".") != 2 {
		return nil, errUnknownToken
	}
	signature := &signatureCheck{keys: i.keys}
	verified, err := oidc.NewVerifier(i.Issuer, signature, &oidc.Config{
		SkipClientIDCheck: true, // it takes only one audience
		SupportedSigningAlgs: []string{
			oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
		},
	}).Verify(ctx, token)
	_, expired := errors.AsType[*oidc.TokenExpiredError](err)
	switch {
	case errors.Is(signature.err, errIssuerDown):
		return nil, &refusal{IssuerDown, "the token cannot be checked while its issuer is out of reach; try again"}
	case expired:
		return nil, &refusal{BadToken, "the token has expired"}
	case err != nil:
		return nil, &refusal{BadToken, fmt.Sprintf("the token is not a valid one from %s", i.Issuer)}
	case !slices.ContainsFunc(verified.Audience, i.isOurs):
		return nil, &refusal{BadToken, "the token is for another audience than this bridge"}
	}

	var claims struct {
		Scope    scopeList `json:"scope"`
		Scp      scopeList `json:"scp"`
		ClientID string    `json:"client_id"`
	}
	if verified.Claims(&claims) != nil || verified.Subject == "" && claims.ClientID == "" {
		return nil, &refusal{BadToken, "the token names no subject, or its scopes cannot be read"}
	}
	scopes := slices.Concat(claims.Scope, claims.Scp)
	for _, scope := range i.Scopes {
		if !slices.Contains(scopes, scope) {
			return nil, &refusal{LacksScope, fmt.Sprintf("the token lacks the scope %s", scope)}
		}
	}
	subject := cmp.Or(verified.Subject, claims.ClientID)
	operator := i.OperatorScope != "" && slices.Contains(scopes, i.OperatorScope)
	return &grant{subject: subject, name: oauthPrefix + subject, operator: operator, expiry: verified.Expiry}, nil
}

// isOurs never goes by a request's Host, which is the caller's to choose.
func (i *issuer) isOurs(audience string) bool {
	if i.Audience != "" {
		return audience == i.Audience
	}
	return slices.ContainsFunc(i.bases, func(base string) bool {
		path, below := strings.CutPrefix(strings.TrimSuffix(audience, "/")+"/", base+"/")
		return below && (path == "" || strings.HasPrefix(path, "mcp/") || strings.HasPrefix(path, "a2a/"))
	})
}

// A scopeList is an array in some issuers' tokens, and one string in others'.
type scopeList []string

func (l *scopeList) UnmarshalJSON(value []byte) error {
	var joined string
	if json.Unmarshal(value, &joined) != nil {
		return json.Unmarshal(value, (*[]string)(l))
	}
	*l = strings.Fields(joined)
	return nil
}
