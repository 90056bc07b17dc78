// Package testkit starts real bridges, agents and servers for tests.
package testkit

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/app"
	"mcp-a2a-bridge/internal/config"
)

// A Bridge runs in the test's process, on a loopback port and a data directory
// of its own.
type Bridge struct {
	*app.App
	Log    *Log
	source *config.Source
}

// Start runs a bridge with a YAML config until the test ends, and waits until
// it is ready. Its log is shown if the test fails.
func Start(t testing.TB, yaml string) *Bridge {
	t.Helper()
	return StartWith(t, yaml, app.Options{})
}

// StartWith is Start with the process's options, such as an injected network.
func StartWith(t testing.TB, yaml string, options app.Options) *Bridge {
	t.Helper()
	dir := t.TempDir()
	b := &Bridge{Log: NewLog(t), source: &config.Source{
		Files: []string{filepath.Join(dir, "bridge.yaml")},
		Flags: map[string]string{"listen": "127.0.0.1:0", "dataDir": filepath.Join(dir, "data")},
	}}
	options.Version, options.Log = "test", b.Log
	var err error
	if b.App, err = app.Start(t.Context(), b.load(t, yaml), options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		b.Close(ctx)
	})
	if err := b.Listen(); err != nil {
		t.Fatal(err)
	}
	b.settle()
	return b
}

// Reload puts another config in force.
func (b *Bridge) Reload(t testing.TB, yaml string) {
	t.Helper()
	if err := b.Apply(b.load(t, yaml)); err != nil {
		t.Fatal(err)
	}
	b.settle()
}

func (b *Bridge) settle() {
	for catalog := b.Hub().Catalog(); !catalog.Settled; catalog = b.Hub().Catalog() {
		<-catalog.Stale
	}
}

func (b *Bridge) load(t testing.TB, yaml string) *config.Config {
	t.Helper()
	if err := os.WriteFile(b.source.Files[0], []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := b.source.Load()
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// A Reply is a whole HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Do sends a request and reads its response.
func Do(t testing.TB, request *http.Request) Reply {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return Reply{response.StatusCode, response.Header, string(body)}
}
