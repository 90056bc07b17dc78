// Package hosts writes what to paste into each MCP host so that it uses a
// running bridge.
package hosts

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
)

// TokenPlaceholder stands where the user has to put a caller's token.
const TokenPlaceholder = "YOUR_TOKEN"

// A Bridge is what the hosts are to use.
type Bridge struct {
	// URL is where hosts reach it, such as http://127.0.0.1:8700.
	URL string
	// Upstream picks one agent or server. Without it the hosts get every agent,
	// and Agents has to name them.
	Upstream string
	Agents   []string
	// Auth says that callers need a token.
	Auth bool
	// Command starts the bridge's program on the host's machine; "bridge" by default.
	Command string
}

// A Setup is how one host is told of the bridge.
type Setup struct {
	Host  string `json:"host"`
	Steps []Step `json:"steps"`
}

// A Step is a text to paste, and a sentence that says where.
type Step struct {
	Where string `json:"where"`
	Text  string `json:"text"`
}

// A server is an entry of a host's config file.
type server struct {
	Type    string            `json:"type,omitzero"`
	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitzero"`
}

// Setups returns a Setup for Claude Code, Claude Desktop, Cursor and VS Code.
func Setups(b Bridge) []Setup {
	b.URL = strings.TrimRight(b.URL, "/")
	remote := server{URL: strings.TrimSuffix(b.URL+"/mcp/"+b.Upstream, "/")}
	command := fmt.Sprintf("claude mcp add --transport http %s %s", b.name(), shellWord(remote.URL))
	if b.Auth {
		remote.Headers = map[string]string{"Authorization": "Bearer " + TokenPlaceholder}
		command += ` --header "Authorization: Bearer ` + TokenPlaceholder + `"`
	}
	typed := remote
	typed.Type = "http"
	return []Setup{
		{"Claude Code", []Step{{"Run this in a terminal.", command}}},
		{"Claude Desktop", b.overStdio()},
		{"Cursor", []Step{{"Add this to .cursor/mcp.json, in your project or your home directory.", b.file("mcpServers", remote)}}},
		{"VS Code", []Step{{"Add this to .vscode/mcp.json in your project.", b.file("servers", typed)}}},
	}
}

func (b *Bridge) name() string { return cmp.Or(b.Upstream, "bridge") }

// overStdio is for a host whose config file can only start programs. It starts
// a second bridge, which imports the upstreams of this one.
func (b *Bridge) overStdio() (steps []Step) {
	local := server{Command: cmp.Or(b.Command, "bridge"), Args: []string{"stdio"}}
	upstreams := b.Agents
	if b.Upstream != "" {
		upstreams, local.Args = []string{b.Upstream}, append(local.Args, b.Upstream)
	}
	if b.Auth {
		config := "agents:"
		for _, name := range upstreams {
			config += fmt.Sprintf("\n  %s:\n    url: %s/a2a/%[1]s\n    headers: {Authorization: Bearer %[3]s}", name, b.URL, TokenPlaceholder)
		}
		steps, local.Args = []Step{{"Save this as bridge.yaml.", config}}, append(local.Args, "--config", "/path/to/bridge.yaml")
	} else {
		for _, name := range upstreams {
			local.Args = append(local.Args, "--agent", name+"="+b.URL+"/a2a/"+name)
		}
	}
	where := "Add this to claude_desktop_config.json (Settings, Developer, Edit Config), then restart the app."
	if b.Command == "" {
		where += " If it can't find the program, give its full path."
	}
	return append(steps, Step{where, b.file("mcpServers", local)})
}

func (b *Bridge) file(section string, entry server) string {
	// Nothing here can fail to encode, once a path's bytes need not be UTF-8.
	text, _ := json.Marshal(map[string]map[string]server{section: {b.name(): entry}}, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return string(text)
}

// shellWord quotes a URL that a shell would read more into, as zsh does with [::1].
func shellWord(url string) string {
	if strings.ContainsAny(url, "[]&;()$*?!'") {
		return "'" + strings.ReplaceAll(url, "'", `'\''`) + "'"
	}
	return url
}
