package auth

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"mcp-a2a-bridge/internal/rawjson"
)

// MetadataPath, and every path below it, is for [Gate.ServeMetadata].
const MetadataPath = "/.well-known/oauth-protected-resource"

// ServeMetadata tells OAuth clients where to get a token for the path that
// follows [MetadataPath]. Without OAuth it answers 404.
func (g *Gate) ServeMetadata(w http.ResponseWriter, r *http.Request) {
	s := g.current.Load()
	if s.OAuth == nil {
		http.NotFound(w, r)
		return
	}
	path := strings.TrimPrefix(r.URL.EscapedPath(), MetadataPath)
	body, err := json.Marshal(oauthex.ProtectedResourceMetadata{
		Resource:               s.site.base(r) + path,
		AuthorizationServers:   []string{s.OAuth.Issuer},
		ScopesSupported:        s.OAuth.Scopes,
		BearerMethodsSupported: []string{"header"},
	})
	if err != nil {
		http.Error(w, "the request's host is not valid text", http.StatusBadRequest)
		return
	}
	writeJSON(w, http.StatusOK, body)
}

// CardSecurity returns a card's securitySchemes and securityRequirements in the
// form of A2A 1.0. Any one of the schemes will do. With auth off both are nil.
func (g *Gate) CardSecurity() (schemes, requirements jsontext.Value) {
	s := g.current.Load()
	if !s.enabled {
		return nil, nil
	}
	var declared, required rawjson.Writer
	// offer takes a scheme's members as names and values in turn.
	offer := func(name, kind string, scopes []string, members ...string) {
		declared.Key(name).BeginObject()
		declared.Key(kind).BeginObject()
		for i := 0; i < len(members); i += 2 {
			declared.Key(members[i]).Str(members[i+1])
		}
		declared.EndObject()
		declared.EndObject()

		required.BeginObject()
		required.Key("schemes").BeginObject()
		required.Key(name).BeginObject()
		required.Key("list").BeginArray()
		for _, scope := range scopes {
			required.Str(scope)
		}
		required.EndArray()
		required.EndObject()
		required.EndObject()
		required.EndObject()
	}
	declared.BeginObject()
	required.BeginArray()
	if slices.ContainsFunc(s.Callers, func(caller Caller) bool { return caller.Token != "" }) {
		offer("bearer", "httpAuthSecurityScheme", nil, "scheme", "Bearer", "description", "A token from the operator.")
	}
	switch {
	case s.OAuth == nil:
	case s.OAuth.JWKSURL == "":
		discovery := strings.TrimSuffix(s.OAuth.Issuer, "/") + "/.well-known/openid-configuration"
		offer("oauth", "openIdConnectSecurityScheme", s.OAuth.Scopes, "openIdConnectUrl", discovery)
	default: // the issuer may have no metadata to point at
		offer("oauth", "httpAuthSecurityScheme", s.OAuth.Scopes, "scheme", "Bearer", "bearerFormat", "JWT", "description", "A token from "+s.OAuth.Issuer)
	}
	if s.ClientCertificates {
		offer("mtls", "mtlsSecurityScheme", nil, "description", "A client certificate from the operator's authority.")
	}
	declared.EndObject()
	required.EndArray()
	return declared.Bytes, required.Bytes
}
