package hosts_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/hosts"
)

// load reads a snippet as the bridge reads any host's config file.
func load(t *testing.T, name, text string) *config.Upstream {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := (&config.Source{Files: []string{path}}).Load()
	if err != nil || len(cfg.Upstreams) != 1 {
		t.Fatalf("%v in\n%s", err, text)
	}
	return cfg.Upstreams[0]
}

func TestEachHostIsPointedAtTheUpstreamWithItsToken(t *testing.T) {
	setups := hosts.Setups(hosts.Bridge{URL: "https://bridge.example.com/", Upstream: "files", Auth: true})
	const bearer = "Bearer " + hosts.TokenPlaceholder
	want := `claude mcp add --transport http files https://bridge.example.com/mcp/files --header "Authorization: ` + bearer + `"`
	if got := setups[0].Steps[0].Text; got != want {
		t.Errorf("Claude Code is told %s", got)
	}
	if agent := load(t, "bridge.yaml", setups[1].Steps[0].Text); agent.URL != "https://bridge.example.com/a2a/files" || agent.Headers["Authorization"] != bearer {
		t.Errorf("Claude Desktop's bridge imports %+v", agent)
	}
	for _, setup := range setups[2:] {
		if server := load(t, "mcp.json", setup.Steps[0].Text); server.URL != "https://bridge.example.com/mcp/files" || server.Headers["Authorization"] != bearer {
			t.Errorf("%s is told of %+v", setup.Host, server)
		}
	}
}

func TestAHostWithoutHTTPStartsABridgeThatImportsEveryAgent(t *testing.T) {
	setups := hosts.Setups(hosts.Bridge{URL: "http://[::1]:8700", Agents: []string{"a", "b"}, Command: `C:\bin\bridge.exe`})
	if got := setups[0].Steps[0].Text; !strings.HasSuffix(got, " bridge 'http://[::1]:8700/mcp'") {
		t.Errorf("Claude Code is told %s", got)
	}
	for _, want := range []string{`"C:\\bin\\bridge.exe"`, `"stdio"`, `"a=http://[::1]:8700/a2a/a"`, `"b=http://[::1]:8700/a2a/b"`} {
		if !slices.ContainsFunc(setups[1].Steps, func(step hosts.Step) bool { return strings.Contains(step.Text, want) }) {
			t.Errorf("no %s in %v", want, setups[1].Steps)
		}
	}
}
