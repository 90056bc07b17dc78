package auth_test

import (
	"crypto/tls"
	"fmt"
	"os"
	"testing"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/auth/authtest"
)

func TestAKeyMayComeThroughAPipe(t *testing.T) {
	authority := authtest.NewAuthority(t)
	own := authority.Issue("bridge")
	key, err := os.ReadFile(own.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	if _, err := in.Write(key); err != nil {
		t.Fatal(err)
	}
	in.Close()
	address := listenTLS(t, auth.TLS{CertFile: own.CertFile, KeyFile: fmt.Sprint("/dev/fd/", out.Fd())}, whoami)
	conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: authority.Pool})
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
}
