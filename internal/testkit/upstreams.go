package testkit

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

// An Upstream is the agent or the server of package scenario.
type Upstream struct {
	scenario.Journal
	// URL is empty for a child, and Command is empty for any other.
	URL     string
	Command []string
	// Keys are its members in a config, to go between YAML's { and }.
	Keys string
}

// NewJournal returns a journal that lasts as long as the test.
func NewJournal(t testing.TB) scenario.Journal {
	t.Helper()
	path := filepath.Join(t.TempDir(), "journal")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return scenario.Journal(path)
}

// StartAgent runs the scenario agent on some wires, by default JSON-RPC 1.0.
func StartAgent(t testing.TB, wires ...scenario.AgentWire) *Upstream {
	t.Helper()
	if len(wires) == 0 {
		wires = []scenario.AgentWire{{Binding: agentcard.BindingJSONRPC, Version: a2a.Version}}
	}
	journal := NewJournal(t)
	return servedAt(journal, ServeHTTP(t, scenario.NewAgent(journal, wires...)))
}

// StartServer runs the scenario server with the transport "http" or "sse", or
// with "stdio" says how to start it. The default revision is 2026-07-28.
func StartServer(t testing.TB, transport, revision string) *Upstream {
	t.Helper()
	journal, revision := NewJournal(t), cmp.Or(revision, scenario.Stateless)
	switch transport {
	case "stdio":
		binary := Build(t, "./internal/testkit/scenario/scenario-server")
		keys := fmt.Sprintf("command: %q, args: [%q, %q]", binary, journal, revision)
		return &Upstream{Journal: journal, Command: []string{binary, string(journal), revision}, Keys: keys}
	case "sse":
		return servedAt(journal, ServeHTTP(t, scenario.NewServer(journal, revision).SSE()))
	}
	return servedAt(journal, ServeHTTP(t, scenario.NewServer(journal, revision).Streamable()))
}

func servedAt(journal scenario.Journal, url string) *Upstream {
	return &Upstream{Journal: journal, URL: url, Keys: fmt.Sprintf("url: %q", url)}
}

// Await waits until the far end has noted an event of the call with this key.
func (u *Upstream) Await(t testing.TB, event, key string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("the upstream to note that %q was %s", key, event), func() bool { return u.Count(event, key) > 0 })
}

// ServeHTTP serves HTTP/1.1 and unencrypted HTTP/2 on loopback, and returns the
// URL. When the test ends it cuts every connection, however busy.
func ServeHTTP(t testing.TB, handler http.Handler) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols), BaseContext: func(net.Listener) context.Context { return ctx }}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close(); cancel() })
	return "http://" + listener.Addr().String()
}
