//go:build outside

package outside

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/testkit"
)

// An excuse is for the one block of a page that holds some text.
type excuse struct{ page, text, reason string }

func (e excuse) covers(p page, b block) bool {
	return e.page == p.path && strings.Contains(b.text, e.text)
}

// excuses lists the blocks that are not run. Any other is.
var excuses = []excuse{
	{"README.md", "go test ./...", "it runs the tests; TestInstallFromAClone runs its demo"},
	{"docs/cluster.md", "go test", "CI runs a shorter round of the same tests"},
	{"docs/contributing.md", ".ci/run", "it runs this test"},
	{"docs/contributing.md", "-fuzz", "it fuzzes for minutes"},
}

func TestManual(t *testing.T) {
	pages := readPages(t, "README.md", "docs/*.md", "examples/*/README.md")
	for _, e := range excuses {
		covered := 0
		for _, p := range pages {
			for _, b := range p.blocks {
				if e.covers(p, b) {
					covered++
				}
			}
		}
		if covered != 1 {
			t.Errorf("the excuse for %q in %s fits %d blocks, not one", e.text, e.page, covered)
		}
	}
	for _, p := range pages {
		if len(p.blocks) > 0 {
			t.Run(filepath.Base(filepath.Dir(p.path))+" "+filepath.Base(p.path), func(t *testing.T) { followPage(t, p) })
		}
	}
}

// followPage does what a page says, from top to bottom.
func followPage(t *testing.T, p page) {
	r := newReader(t)
	for _, b := range p.blocks {
		if at := slices.IndexFunc(excuses, func(e excuse) bool { return e.covers(p, b) }); at >= 0 {
			t.Logf("%s:%d is not run: %s", p.path, b.line, excuses[at].reason)
			continue
		}
		t.Logf("%s:%d", p.path, b.line)
		switch b.language {
		case "sh":
			r.enter(b.text)
		case "yaml":
			r.saveConfig(b, "bridge.yaml")
		case "json":
			r.useJSON(b)
		case "text", "console", "promql": // They show output, or a query.
		default:
			t.Fatalf("a block in %q is not checked; mark it as sh, yaml, json or text", b.language)
		}
	}
}

// saveConfig writes a config under the last file name that its prose gives, and loads it.
func (r *reader) saveConfig(b block, name string) {
	r.Helper()
	if names := regexp.MustCompile("`([\\w-]+\\"+filepath.Ext(name)+")`").FindAllStringSubmatch(b.lead, -1); names != nil {
		name = names[len(names)-1][1]
	}
	r.save(name, b.text)
	source := config.Source{Files: []string{filepath.Join(r.dir, name)}, LookupEnv: func(name string) (string, bool) {
		value, set := readersVariables[name]
		return value, set
	}}
	cfg, err := source.Load()
	if err != nil {
		r.Fatal(err)
	}
	for _, warning := range cfg.Warnings {
		if !strings.Contains(warning, "starts the bridge itself") {
			r.Error(warning)
		}
	}
	r.save(name, r.standIns.Replace(b.text)) // For the commands that follow.
}

// A hostEntry is a server in a host's config file.
type hostEntry struct {
	Command, URL string
	Args         []string
}

// useJSON checks that a block is JSON. If it is a host's config, it is loaded, and used as a host would.
func (r *reader) useJSON(b block) {
	r.Helper()
	var host struct{ MCPServers, Servers map[string]hostEntry }
	if err := json.Unmarshal([]byte(r.standIns.Replace(b.text)), &host); err != nil {
		r.Fatal(err)
	}
	entries := slices.Concat(slices.Collect(maps.Values(host.MCPServers)), slices.Collect(maps.Values(host.Servers)))
	if len(entries) > 0 {
		r.saveConfig(b, "mcp.json")
	}
	for _, entry := range entries {
		r.mustBeLocal(cmp.Or(entry.URL, strings.Join(entry.Args, " ")))
		var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: entry.URL}
		if entry.Command != "" {
			command := r.shell(`exec "$@"`, append([]string{entry.Command}, entry.Args...)...)
			command.Stderr = testkit.NewLog(r)
			transport = &mcp.CommandTransport{Command: command}
		}
		r.wantTools(transport)
	}
}

// wantTools expects a tool that is not one of the bridge's own.
func (r *reader) wantTools(transport mcp.Transport) {
	r.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "reader"}, nil).Connect(r.Context(), transport, nil)
	if err != nil {
		r.Fatal(err)
	}
	defer session.Close()
	listed, err := session.ListTools(r.Context(), nil)
	if err != nil || !slices.ContainsFunc(listed.Tools, func(tool *mcp.Tool) bool { return !strings.HasPrefix(tool.Name, "bridge_") }) {
		r.Fatalf("the host gets no upstream's tool (%v)", err)
	}
}
