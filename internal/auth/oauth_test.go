package auth_test

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/auth/authtest"
)

const publicURL = "https://bridge.test"

func oauthOptions(issuer *authtest.Issuer) auth.Options {
	return auth.Options{
		PublicURL: publicURL,
		Callers:   append([]auth.Caller{{Name: "ann", Subject: "u-17", Operator: true}}, callers...),
		OAuth:     &auth.OAuth{Issuer: issuer.URL, Scopes: []string{"tools"}, OperatorScope: "operate"},
	}
}

// goodToken returns one that oauthOptions accepts, but for the changes.
func goodToken(issuer *authtest.Issuer, changes authtest.Claims) string {
	claims := authtest.Claims{"aud": publicURL, "scope": "profile tools"}
	maps.Copy(claims, changes)
	return issuer.Token(claims)
}

func TestJWTs(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	handler := newGate(t, oauthOptions(issuer)).Require(whoami)
	with := func(claims authtest.Claims) string { return goodToken(issuer, claims) }
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(with(nil), ".")[1] + "."

	for name, row := range map[string]struct {
		token  string
		status int
		text   string
	}{
		"good":                  {with(nil), 200, "{oauth:test-user false}"},
		"mapped":                {with(authtest.Claims{"sub": "u-17"}), 200, "{ann true}"},
		"a named caller's name": {with(authtest.Claims{"sub": "admin"}), 200, "{oauth:admin false}"},
		"operator scope":        {with(authtest.Claims{"scope": "tools operate"}), 200, "{oauth:test-user true}"},
		"client only":           {with(authtest.Claims{"sub": nil, "client_id": "job"}), 200, "{oauth:job false}"},
		"scp":                   {with(authtest.Claims{"scope": nil, "scp": []string{"tools"}}), 200, "test-user"},
		"for one path":          {with(authtest.Claims{"aud": []string{"x", publicURL + "/mcp/files"}}), 200, "test-user"},
		"for a neighbour":       {with(authtest.Claims{"aud": publicURL + "/mcp-other"}), 401, "audience"},
		"for a longer host":     {with(authtest.Claims{"aud": publicURL + ".other.test"}), 401, "audience"},
		"for the Host header":   {with(authtest.Claims{"aud": "http://" + local}), 401, "audience"},
		"for nobody":            {with(authtest.Claims{"aud": nil}), 401, "audience"},
		"expired":               {with(authtest.Claims{"exp": time.Now().Unix() - 60}), 401, "expired"},
		"endless":               {with(authtest.Claims{"exp": nil}), 401, "expired"},
		"early":                 {with(authtest.Claims{"nbf": time.Now().Unix() + 1800}), 401, "not a valid"},
		"another issuer":        {with(authtest.Claims{"iss": "https://other.test"}), 401, "not a valid"},
		"another key":           {goodToken(authtest.NewIssuer(t), authtest.Claims{"iss": issuer.URL}), 401, "not a valid"},
		"unsigned":              {unsigned, 401, "not a valid"},
		"nameless":              {with(authtest.Claims{"sub": nil}), 401, "subject"},
		"no scope":              {with(authtest.Claims{"scope": "toolshed"}), 403, "scope tools"},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 { // the second may come from the cache
				want(t, ask(handler, "POST /mcp", bearer(row.token)), row.status, row.text)
			}
		})
	}
}

func TestAConfiguredAudienceIsTheOnlyOne(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	options := oauthOptions(issuer)
	gate, token := newGate(t, options), goodToken(issuer, nil)
	want(t, ask(gate.Require(whoami), "POST /mcp", bearer(token)), 200, "")

	options.OAuth = &auth.OAuth{Issuer: issuer.URL, JWKSURL: issuer.URL + "/keys", Audience: "api://bridge"}
	if err := gate.Update(options); err != nil {
		t.Fatal(err)
	}
	want(t, ask(gate.Require(whoami), "POST /mcp", bearer(token)), 401, "audience")
	want(t, ask(gate.Require(whoami), "POST /mcp", bearer(issuer.Token(authtest.Claims{"aud": "api://bridge"}))), 200, "")
}

func TestChallengesLeadToTheIssuer(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	gate := newGate(t, oauthOptions(issuer))
	const rest = `resource_metadata="https://bridge.test/.well-known/oauth-protected-resource/mcp/files", scope="tools"`
	for header, challenge := range map[string]string{
		"":              `Bearer realm="bridge", ` + rest,
		bearer("wrong"): `Bearer realm="bridge", error="invalid_token", ` + rest,
		bearer(goodToken(issuer, authtest.Claims{"scope": ""})): `Bearer realm="bridge", error="insufficient_scope", ` + rest,
	} {
		if got := ask(gate.Require(whoami), "POST /mcp/files", header).Header().Get("WWW-Authenticate"); got != challenge {
			t.Errorf("got %s, want %s", got, challenge)
		}
	}
	want(t, ask(http.HandlerFunc(gate.ServeMetadata), "GET "+auth.MetadataPath+"/mcp/files"), 200,
		`{"resource":"https://bridge.test/mcp/files","authorization_servers":["`+issuer.URL+`"],"scopes_supported":["tools"],"bearer_methods_supported":["header"]`)
	want(t, ask(http.HandlerFunc(newGate(t, auth.Options{}).ServeMetadata), "GET "+auth.MetadataPath), 404, "")
}

func TestTheIssuerMayComeAndGo(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	issuer.SetDown(true)
	synctest.Test(t, func(t *testing.T) {
		handler := newGate(t, oauthOptions(issuer)).Require(whoami)
		call := func() *httptest.ResponseRecorder {
			synctest.Wait() // go-oidc hands a fetch that has just ended to whoever asks in the same instant.
			return ask(handler, "POST /mcp", bearer(goodToken(issuer, nil)))
		}

		want(t, ask(handler, "POST /mcp", bearer("planner-token")), 200, "planner")
		if issuer.Requests("/.well-known/openid-configuration") != 0 {
			t.Error("the issuer was asked before it was needed")
		}
		want(t, call(), 503, "try again")
		issuer.SetDown(false)
		want(t, call(), 200, "")
		issuer.SetDown(true)
		want(t, call(), 200, "")
		issuer.RotateKey()
		want(t, call(), 503, "try again")
		issuer.SetDown(false)
		want(t, call(), 200, "")
	})
}

func TestBadTokensDoNotFloodTheIssuer(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	handler := newGate(t, oauthOptions(issuer)).Require(whoami)
	bad := goodToken(authtest.NewIssuer(t), nil)
	const calls = 200
	for range calls {
		want(t, ask(handler, "POST /mcp", bearer(bad)), 401, "")
	}
	if got := issuer.Requests("/keys"); got > calls/2 {
		t.Errorf("%d fetches of the keys", got)
	}
	want(t, ask(handler, "POST /mcp", bearer(goodToken(issuer, nil))), 200, "")
}

func BenchmarkRequire(b *testing.B) {
	issuer := authtest.NewIssuer(b)
	gate := newGate(b, oauthOptions(issuer))
	handler := gate.CheckSite(gate.Require(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	for name, token := range map[string]string{"token": "planner-token", "jwt": goodToken(issuer, authtest.Claims{"more": strings.Repeat("x", 400)})} {
		b.Run(name, func(b *testing.B) {
			request, answer := httptest.NewRequest(http.MethodPost, publicURL+"/mcp", nil), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+token)
			for b.Loop() {
				handler.ServeHTTP(answer, request)
			}
			if answer.Code != http.StatusOK {
				b.Fatal(answer.Body)
			}
		})
	}
}
