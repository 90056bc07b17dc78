package auth_test

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/auth/authtest"
)

func listenTLS(t *testing.T, files auth.TLS, handler http.Handler) string {
	config, err := auth.ServerTLS(files, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: handler, TLSConfig: config, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	go server.ServeTLS(listener, "", "") //nolint:errcheck // It ends with Close.
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

func TestClientCertificates(t *testing.T) {
	authority := authtest.NewAuthority(t)
	own := authority.Issue("bridge")
	gate := newGate(t, auth.Options{ClientCertificates: true, Callers: append([]auth.Caller{{Name: "job", Certificate: "job.test"}, {Name: "cron", Certificate: "CN=nightly"}}, callers...)})
	address := listenTLS(t, auth.TLS{CertFile: own.CertFile, KeyFile: own.KeyFile, ClientCAFile: authority.File}, gate.Require(whoami))

	for text, shown := range map[string][]tls.Certificate{
		"{job false}":                 {authority.Issue("job.test").Certificate},
		"{cron false}":                {authority.Issue("nightly").Certificate},
		"not that of a listed caller": {authority.Issue("admin").Certificate},
		"UNAUTHENTICATED":             nil,
		"no connection":               {authtest.NewAuthority(t).Issue("job.test").Certificate},
	} {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority.Pool, Certificates: shown}, DisableKeepAlives: true}
		got := []byte("no connection")
		if response, err := (&http.Client{Transport: transport}).Get("https://" + address); err == nil {
			got, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if !strings.Contains(string(got), text) {
			t.Errorf("got %s, want %s", got, text)
		}
	}
}

func TestARenewedCertificateIsPickedUp(t *testing.T) {
	authority := authtest.NewAuthority(t)
	old, renewed := authority.Issue("old"), authority.Issue("the-renewed-one")
	for _, path := range []string{old.CertFile, old.KeyFile, renewed.CertFile, renewed.KeyFile} {
		if err := os.Chtimes(path, time.Time{}, time.Unix(1, 0)); err != nil { // as in an image's layer
			t.Fatal(err)
		}
	}
	address := listenTLS(t, auth.TLS{CertFile: old.CertFile, KeyFile: old.KeyFile}, whoami)

	for _, step := range []struct{ from, to, name string }{
		{renewed.CertFile, old.CertFile, "old"}, // its key has yet to follow
		{renewed.KeyFile, old.KeyFile, "the-renewed-one"},
	} {
		if err := os.Rename(step.from, step.to); err != nil {
			t.Fatal(err)
		}
		conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: authority.Pool})
		if err != nil {
			t.Fatal(err)
		}
		if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != step.name {
			t.Errorf("got %s, want %s", got, step.name)
		}
		conn.Close()
	}
}

func TestGRPCClientsUnderstandRefusals(t *testing.T) {
	authority, issuer := authtest.NewAuthority(t), authtest.NewIssuer(t)
	own, server := authority.Issue("bridge"), grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	address := listenTLS(t, auth.TLS{CertFile: own.CertFile, KeyFile: own.KeyFile}, newGate(t, oauthOptions(issuer)).Require(server))
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(authority.Pool, "")))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	for token, row := range map[string]struct {
		code codes.Code
		text string
	}{
		"planner-token": {codes.OK, ""},
		"wrong":         {codes.Unauthenticated, "the token is not one that this bridge knows"},
		goodToken(issuer, authtest.Claims{"scope": ""}): {codes.PermissionDenied, "the token lacks the scope tools"},
	} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
		_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		if got := status.Convert(err); got.Code() != row.code || got.Message() != row.text {
			t.Errorf("got %v, want %v %s", err, row.code, row.text)
		}
	}
}
