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

const everythingServer = "node_modules/@modelcontextprotocol/server-everything/dist/index.js"

func exportEverything(t *testing.T) string {
	t.Helper()
	// One of these two shows the environment, and the other fetches from the internet.
	return serveConfig(t, "mcpServers: {everything: {"+nodeEntry(t, everythingServer, "stdio")+", deny: [get-env, gzip-file-as-resource]}}")
}

func TestOfficialClientUsesTheEverythingServer(t *testing.T) {
	runNodeTests(t, "peers/everything.js", exportEverything(t))
}

func TestOfficialHostSeesTheEverythingServerInItsMirror(t *testing.T) {
	importer := testkit.Serve(t, "--agent", "mirror="+exportEverything(t)+"/a2a/everything")
	runNodeTests(t, "peers/mirror.js", everythingServer, importer.URL+"/mcp/mirror")
}

func TestOfficialClientUsesAServerOfTheLatestRevision(t *testing.T) {
	config := fmt.Sprintf("mcpServers: {stdio: {%s}, http: {url: '%s'}}",
		nodeEntry(t, "peers/kitchen_server.js", "stdio"), serveScript(t, "peers/kitchen_server.js", "http"))
	runNodeTests(t, "peers/kitchen.js", serveConfig(t, config))
}
