//go:build outside

package outside

import (
	"fmt"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
)

func TestOfficialHostsCallAnOfficialAgent(t *testing.T) {
	agent := serveScript(t, "peers/agent.js")
	// Only calls that are meant to get a handle go to the bridge that hardly waits.
	patient := testkit.Serve(t, "--agent", "travel="+agent)
	hasty := testkit.Serve(t, "--agent", "travel="+agent, "--wait", "200ms")
	runNodeTests(t, "peers/hosts.js", testkit.Build(t, "./cmd/bridge"), t.TempDir(), agent, patient.URL, hasty.URL)
}

func TestOfficialClientUsesTheFilesystemServer(t *testing.T) {
	folder := t.TempDir()
	server := nodeEntry(t, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", folder)
	runNodeTests(t, "peers/filesystem.js", serveConfig(t, "mcpServers: {files: {"+server+"}}"), folder)
}

func TestOfficialClientUsesTheEverythingServer(t *testing.T) {
	server := nodeEntry(t, "node_modules/@modelcontextprotocol/server-everything/dist/index.js", "stdio")
	// One of these two shows the environment, and the other fetches from the internet.
	config := "mcpServers: {everything: {" + server + ", deny: [get-env, gzip-file-as-resource]}}"
	runNodeTests(t, "peers/everything.js", serveConfig(t, config))
}

func TestOfficialClientUsesAServerOfTheLatestRevision(t *testing.T) {
	config := fmt.Sprintf("mcpServers: {stdio: {%s}, http: {url: '%s'}}",
		nodeEntry(t, "peers/kitchen_server.js", "stdio"), serveScript(t, "peers/kitchen_server.js", "http"))
	runNodeTests(t, "peers/kitchen.js", serveConfig(t, config))
}
