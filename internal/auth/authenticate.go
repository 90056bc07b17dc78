package auth

import (
	"context"
	"crypto/x509"
	"net/http"
	"strings"
	"time"

	"mcp-a2a-bridge/task"
)

// credentials are what a request shows of its caller.
type credentials struct {
	token       string
	certificate *x509.Certificate // verified
}

// An identity is a caller, for as long as its credentials last.
type identity struct {
	task.Caller
	expiry time.Time // zero for never
}

func credentialsOf(r *http.Request) credentials {
	var shown credentials
	if values := r.Header["Authorization"]; len(values) == 1 {
		if scheme, token, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			shown.token = strings.TrimSpace(token)
		}
	}
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		shown.certificate = r.TLS.VerifiedChains[0][0]
	}
	return shown
}

// identify goes by the token if there is one, since a certificate may be only a proxy's.
func (s *settings) identify(ctx context.Context, shown credentials) (identity, *refusal) {
	if shown.token != "" {
		return s.identifyToken(ctx, shown.token)
	}
	if shown.certificate != nil && s.ClientCertificates {
		// An authority may sign for far more than this bridge's callers, so its
		// word is enough only where the operator has given no other.
		caller, named := s.callers.forCertificate(shown.certificate)
		if named || caller.Name != "" && len(s.Callers) == 0 && s.OAuth == nil {
			return identity{caller, shown.certificate.NotAfter}, nil
		}
		return identity{}, errUnknownCertificate
	}
	return identity{}, errNoCredentials
}

var (
	errNoCredentials      = &refusal{NoCredentials, "credentials are needed: send a token as Authorization: Bearer TOKEN"}
	errUnknownCertificate = &refusal{NoCredentials, "the client certificate is not that of a listed caller; the operator can add it to callers"}
	errUnknownToken       = &refusal{BadToken, "the token is not one that this bridge knows"}
)

func (s *settings) identifyToken(ctx context.Context, token string) (identity, *refusal) {
	key := digest(token)
	if caller, named := s.callers.byToken[key]; named {
		return identity{Caller: caller}, nil
	}
	if s.issuer == nil {
		return identity{}, errUnknownToken
	}
	granted, refused := s.issuer.check(ctx, token, key)
	if refused != nil {
		return identity{}, refused
	}
	caller, named := s.callers.bySubject[granted.subject]
	if !named {
		caller.Name = granted.name
	}
	caller.Operator = caller.Operator || granted.operator
	return identity{caller, granted.expiry}, nil
}

// Require lets only known callers through, with the caller in the context. With
// auth off it lets everyone through, and knows only the operator.
func (g *Gate) Require(next http.Handler) http.Handler { return g.authenticate(next, true) }

// Identify is Require for what strangers may see too, as the zero Caller.
func (g *Gate) Identify(next http.Handler) http.Handler { return g.authenticate(next, false) }

func (g *Gate) authenticate(next http.Handler, required bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s, shown := g.current.Load(), credentialsOf(r)
		who, refused := s.identify(r.Context(), shown)
		switch {
		case refused == nil:
			g.serveAs(next, w, r, admission{s, shown, who})
		case required && s.enabled:
			s.refuse(w, r, refused)
		case required && r.Method == http.MethodGet:
			g.serveAs(next, w, r, admission{s, shown, who}) // A socket or stream, which ends if auth is switched on.
		default:
			next.ServeHTTP(w, r)
		}
	})
}
