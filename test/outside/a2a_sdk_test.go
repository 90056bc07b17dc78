//go:build outside

package outside

import (
	"fmt"
	"strings"
	"testing"
)

// Each agent's card offers one wire, and the bridge is told only where the card is.
// It streams from each, and under a second name polls it.
func TestOfficialA2AClientsReachOfficialAgentsOnEveryWire(t *testing.T) {
	base := serveScript(t, "a2a/agents.js")
	names := []string{"v10-jsonrpc", "v10-rest", "v10-grpc", "v03-jsonrpc", "v03-rest", "v03-grpc"}
	var config strings.Builder
	config.WriteString("agents:\n")
	for _, name := range names {
		fmt.Fprintf(&config, "  %s: {url: '%s/%[1]s'}\n", name, base)
		fmt.Fprintf(&config, "  %s-polled: {url: '%s/%[1]s', follow: poll}\n", name, base)
	}
	runNodeTests(t, "a2a/clients.js", append([]string{serveConfig(t, config.String()), base}, names...)...)
}
