package auth

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"

	"mcp-a2a-bridge/internal/httperr"
	"mcp-a2a-bridge/internal/rawjson"
)

// A Reason says why a request was refused.
type Reason string

// The reasons.
const (
	BadHost       Reason = "host"
	BadOrigin     Reason = "origin"
	NoCredentials Reason = "no-credentials"
	BadToken      Reason = "invalid-token"
	LacksScope    Reason = "insufficient-scope"
	NotOperator   Reason = "not-operator"
	IssuerDown    Reason = "issuer-unavailable"
)

// A refusal's message is for the caller, and never quotes a token.
type refusal struct {
	reason  Reason
	message string
}

// refuse answers in the form of A2A's HTTP errors, or in gRPC's.
func (s *settings) refuse(w http.ResponseWriter, r *http.Request, refused *refusal) {
	if s.OnRefusal != nil {
		s.OnRefusal(r, refused.reason)
	}
	header := w.Header()
	status, rpc := http.StatusForbidden, code.Code_PERMISSION_DENIED
	switch refused.reason {
	case NoCredentials:
		status, rpc = http.StatusUnauthorized, code.Code_UNAUTHENTICATED
		header.Set("WWW-Authenticate", s.challenge(r, ""))
	case BadToken:
		status, rpc = http.StatusUnauthorized, code.Code_UNAUTHENTICATED
		header.Set("WWW-Authenticate", s.challenge(r, "invalid_token"))
	case LacksScope:
		header.Set("WWW-Authenticate", s.challenge(r, "insufficient_scope"))
	case IssuerDown:
		status, rpc = http.StatusServiceUnavailable, code.Code_UNAVAILABLE
		httperr.SetRetryAfter(header, 5*time.Second)
	}

	if httperr.IsGRPC(r) {
		httperr.RefuseGRPC(w, codes.Code(rpc), refused.message)
		return
	}
	var body rawjson.Writer
	body.BeginObject()
	body.Key("error").BeginObject()
	body.OptInt("code", int64(status))
	body.Key("status").Str(rpc.String())
	body.Key("message").Str(refused.message)
	body.EndObject()
	body.EndObject()
	writeJSON(w, status, body.Bytes)
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has gone needs no answer
}

// challenge tells a client where to get a token, and with which scopes.
func (s *settings) challenge(r *http.Request, problem string) string {
	challenge := `Bearer realm="bridge"`
	if problem != "" {
		challenge += fmt.Sprintf(", error=%q", problem)
	}
	if s.OAuth == nil {
		return challenge
	}
	challenge += fmt.Sprintf(", resource_metadata=%q", s.site.base(r)+MetadataPath+r.URL.EscapedPath())
	if len(s.OAuth.Scopes) > 0 {
		challenge += fmt.Sprintf(", scope=%q", strings.Join(s.OAuth.Scopes, " "))
	}
	return challenge
}
