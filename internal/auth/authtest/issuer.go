// Package authtest runs a small OpenID issuer and a certificate authority for tests.
package authtest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

// The client that every Issuer knows, and the user who signs in to it.
const (
	ClientID     = "test-client"
	ClientSecret = "test-client-secret"
	User         = "test-user"
)

// Claims are a token's. They replace the defaults, and nil removes one.
type Claims map[string]any

// An Issuer is an authorization server on loopback. It has discovery, keys,
// dynamic registration, client credentials, authorization codes with PKCE, to
// which its user agrees at once, and refresh tokens that work once.
type Issuer struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	key      jose.JSONWebKey
	down     bool
	lifetime time.Duration
	requests map[string]int
	secrets  map[string]string     // by client id
	grants   map[string]url.Values // the authorization request behind each code and refresh token
}

// NewIssuer starts an Issuer that stops with the test.
func NewIssuer(t testing.TB) *Issuer {
	i := &Issuer{
		t: t, lifetime: time.Hour, requests: map[string]int{},
		secrets: map[string]string{ClientID: ClientSecret}, grants: map[string]url.Values{},
	}
	i.RotateKey()
	server := httptest.NewUnstartedServer(http.HandlerFunc(i.serve))
	i.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return i
}

// RotateKey replaces the signing key, and withdraws the old one.
func (i *Issuer) RotateKey() {
	i.mu.Lock()
	defer i.mu.Unlock()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(i.t, err)
	i.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}
}

// SetDown has every request answered with 503, or no longer.
func (i *Issuer) SetDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// SetLifetime says how long tokens last from now on; at first, an hour.
func (i *Issuer) SetLifetime(lifetime time.Duration) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.lifetime = lifetime
}

// Requests counts those for a path, such as /keys or /token.
func (i *Issuer) Requests(path string) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests[path]
}

// Token returns a signed JWT. Its iss, sub and exp have defaults.
func (i *Issuer) Token(claims Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.sign(claims)
}

func (i *Issuer) sign(claims Claims) string {
	all := map[string]any{"iss": i.URL, "sub": User, "exp": time.Now().Add(i.lifetime).Unix(), "jti": rand.Text()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key}, nil)
	check(i.t, err)
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	check(i.t, err)
	return token
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.requests[r.URL.Path]++
	if i.down {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		answer(w, http.StatusOK, Claims{
			"issuer": i.URL, "jwks_uri": i.URL + "/keys", "authorization_endpoint": i.URL + "/authorize",
			"token_endpoint": i.URL + "/token", "registration_endpoint": i.URL + "/register",
			"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
			"authorization_response_iss_parameter_supported": true,
		})
	case "/keys":
		answer(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Public()}})
	case "/register":
		id := rand.Text()
		i.secrets[id] = ""
		answer(w, http.StatusCreated, Claims{"client_id": id, "token_endpoint_auth_method": "none"})
	case "/authorize":
		asked, code := r.URL.Query(), rand.Text()
		i.grants[code] = asked
		back := url.Values{"code": {code}, "state": asked["state"], "iss": {i.URL}}
		http.Redirect(w, r, asked.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	case "/token":
		i.serveToken(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (i *Issuer) serveToken(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	id, secret = cmp.Or(id, r.FormValue("client_id")), cmp.Or(secret, r.FormValue("client_secret"))
	if want, known := i.secrets[id]; !known || secret != want {
		answer(w, http.StatusUnauthorized, Claims{"error": "invalid_client"})
		return
	}
	issued := Claims{"token_type": "Bearer", "expires_in": int(i.lifetime.Seconds())}
	claims := Claims{"sub": id, "aud": cmp.Or(r.FormValue("resource"), r.FormValue("audience")), "scope": r.FormValue("scope")}
	if grant := r.FormValue("grant_type"); grant != "client_credentials" {
		key := cmp.Or(r.FormValue("code"), r.FormValue("refresh_token"))
		asked := i.grants[key]
		delete(i.grants, key)
		proved := grant == "refresh_token" || asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier"))
		if !proved || asked.Get("client_id") != id || asked.Get("resource") != r.FormValue("resource") {
			answer(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
			return
		}
		refresh := rand.Text()
		i.grants[refresh], issued["refresh_token"] = asked, refresh
		claims["sub"], claims["scope"] = User, asked.Get("scope")
	}
	issued["access_token"] = i.sign(claims)
	answer(w, http.StatusOK, issued)
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client reports an answer that is cut short
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
