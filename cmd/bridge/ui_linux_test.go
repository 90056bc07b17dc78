package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
)

func TestTheBrowserGetsTheTokenFromAPrivateFile(t *testing.T) {
	dir := t.TempDir()
	seen := filepath.Join(dir, "arguments")
	if err := os.WriteFile(filepath.Join(dir, "xdg-open"), []byte("#!/bin/sh\necho \"$@\" >"+seen+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	t.Setenv("XDG_CACHE_HOME", dir)
	const link = "http://127.0.0.1:8700/ui/#token=secret"
	if err := openInBrowser(link); err != nil {
		t.Fatal(err)
	}
	var arguments []byte
	testkit.Eventually(t, "the opener", func() bool {
		arguments, _ = os.ReadFile(seen)
		return len(arguments) > 0
	})
	path := strings.TrimSpace(string(arguments))
	page, _ := os.ReadFile(path)
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(string(page), link) {
		t.Errorf("the opener got %q, which holds %q: %v, %v", path, page, info, err)
	}
}
