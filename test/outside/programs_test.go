//go:build outside

package outside

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
)

// serveConfig runs the real bridge on a YAML config, and returns its URL.
func serveConfig(t *testing.T, yaml string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "bridge.yaml")
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	return testkit.Serve(t, "--config", file).URL
}

// serveScript starts a Node.js script that prints where it listens, and returns that URL.
func serveScript(t *testing.T, args ...string) string {
	t.Helper()
	return testkit.Run(t, testkit.Outside(t, "node", args...)).Log.Await(t, `listening at (\S+)\n`)[1]
}

// nodeEntry returns the keys of an mcpServers entry that runs a Node.js script.
func nodeEntry(t *testing.T, script string, args ...string) string {
	t.Helper()
	node := testkit.Outside(t, "node")
	keys := "command: '" + node.Path + "', args: ['" + filepath.Join(node.Dir, script) + "'"
	for _, arg := range args {
		keys += ", '" + arg + "'"
	}
	return keys + "]"
}

// runToEnd runs a command until it exits.
func runToEnd(t *testing.T, command *exec.Cmd) *testkit.Process {
	t.Helper()
	process := testkit.Run(t, command)
	<-process.Exited
	return process
}

// runNodeTests runs a script of node:test cases, which all have to pass.
func runNodeTests(t *testing.T, script string, args ...string) {
	t.Helper()
	process := runToEnd(t, testkit.Outside(t, "node", append([]string{"--test-reporter=spec", "--test-force-exit", script}, args...)...))
	report := process.Log.String()
	if !process.ProcessState.Success() || !regexp.MustCompile(`(?m)^ℹ pass [1-9]`).MatchString(report) {
		t.Fatalf("%s failed", script)
	}
	t.Log("\n" + report)
}
