package config

import (
	"path/filepath"
	"testing"
	"time"
)

func TestFieldClaude(t *testing.T) {
	c := load(t, `{"globalShortcut": "", "preferences": {"theme": "dark"}, "disabledMcpjsonServers": ["off"], "mcpServers": {
		"a": {"type": "stdio", "command": "npx", "args": ["-y", "${PACKAGE:-files}"], "env": {}},
		"b": {"type": "http", "url": "https://b.test/${REGION}", "headers": {"Authorization": "Bearer ${TOKEN}"}, "oauth": {"clientId": "c", "callbackPort": 8080}},
		"c": {"type": "sse", "url": "https://c.test"},
		"off": {"command": "off"}}}`)
	a, b := c.Upstreams[0], c.Upstreams[1]
	equal(t, "values", []any{names(c), a.Args, b.URL, b.Headers["Authorization"], b.OAuth.CallbackPort, c.Upstreams[2].Type},
		[]any{"a b c", []string{"-y", "files"}, "https://b.test/north", "Bearer t0ps3cret", 8080, "sse"})
	equal(t, "warnings", c.Warnings, nil)
}

func TestFieldCursorAndWindsurf(t *testing.T) {
	source := sourceOf(t, map[string]string{".cursor/mcp.json": `{"mcpServers": {
		"Local Files": {"command": "node", "args": ["${workspaceFolder}${/}s.js", "${userHome}"], "env": {"K": "${env:TOKEN}"}},
		"one line": {"command": "npx -y 'some server'"},
		"remote": {"serverUrl": "https://r.test", "disabledTools": ["rm"]}}}`}, ".cursor/mcp.json")
	c, project := must(source.Load()), filepath.Dir(filepath.Dir(source.Files[0]))
	local, line, remote := c.Upstreams[0], c.Upstreams[1], c.Upstreams[2]
	equal(t, "local", []any{local.Name, local.Args, local.Env["K"], local.Cwd}, []any{"Local-Files", []string{filepath.Join(project, "s.js"), "/home/ada"}, "t0ps3cret", project})
	equal(t, "one line", []any{line.Command, line.Args}, []any{"npx", []string{"-y", "some server"}})
	equal(t, "remote", []any{remote.URL, remote.Type, remote.Deny}, []any{"https://r.test", "", []string{"rm"}})
	contains(t, c.Warnings, `is served as "Local-Files"`)
}

func TestFieldVSCode(t *testing.T) {
	source := sourceOf(t, map[string]string{".env": "# keys\r\nexport A='from file'\r\nB=lost\r\n", ".vscode/mcp.json": `{
		// Prompts
		"inputs": [{"type": "promptString", "id": "api-key", "password": true}, {"id": "zone", "default": "eu"},],
		"servers": {"s": {"command": "run", "envFile": "${workspaceFolder}/.env", "dev": {"watch": "*.js"},
			"env": {"B": "${input:api-key}", "C": "${input:zone}"}, /* last */ },},
	}`}, ".vscode/mcp.json")
	_, err := source.Load()
	contains(t, err, "mcp.json:5", "${input:api-key}", "BRIDGE_INPUT_API_KEY")
	source.LookupEnv = environment("BRIDGE_INPUT_API_KEY=typed")
	equal(t, "env", must(source.Load()).Upstreams[0].Env, map[string]string{"A": "from file", "B": "typed", "C": "eu"})
	equal(t, "in settings.json", names(load(t, `{"editor.tabSize": 2, "mcp": {"servers": {"s": {"command": "run"}}}}`)), "s")
}

func TestFieldGemini(t *testing.T) {
	source := sourceOf(t, map[string]string{"settings.json": `{"theme": "Dracula", "mcp": {"excluded": ["off"]}, "mcpServers": {
		"a": {"httpUrl": "https://a.test", "timeout": 900, "trust": true, "includeTools": ["read"], "excludeTools": ["rm"],
			"oauth": {"enabled": true, "clientId": "c", "authorizationUrl": "https://id.test/a", "tokenUrl": "https://id.test/t"}},
		"b": {"command": "./run", "cwd": "sub", "timeout": 30000, "env": {"K": "$TOKEN"}},
		"off": {"command": "off"}}}`}, "settings.json")
	c, dir := must(source.Load()), filepath.Dir(source.Files[0])
	a, b := c.Upstreams[0], c.Upstreams[1]
	equal(t, "a", []any{names(c), a.URL, a.Type, a.Timeout, a.Rules, a.Trusted, *a.OAuth},
		[]any{"a b", "https://a.test", "http", 900 * time.Millisecond, Rules{[]string{"read"}, []string{"rm"}}, false, OAuthClient{ClientID: "c"}})
	equal(t, "b", []any{b.Command, b.Timeout, b.Env["K"]}, []any{filepath.Join(dir, "sub", "run"), 30 * time.Second, "t0ps3cret"})
}

func TestFieldCline(t *testing.T) {
	c := load(t, `{"mcpServers": {
		"a": {"type": "streamableHttp", "url": "https://a.test", "disabled": false, "autoApprove": ["rm"], "timeout": 1800},
		"b": {"transportType": "stdio", "command": "run", "timeout": 60}}}`)
	a := c.Upstreams[0]
	equal(t, "values", []any{a.Type, a.Timeout, a.Confirm.Mode, c.Upstreams[1].Timeout}, []any{"http", 30 * time.Minute, "destructive", time.Minute})
	equal(t, "warnings", c.Warnings, nil)
	contains(t, load(t, `{"mcpServers": {"a": {"command": "run", "timeout": 2000}}}`).Warnings, `write "2000ms" or "2000s"`)
}

func TestFieldSwitchedOffStaysOff(t *testing.T) {
	c := load(t, `{"mcp": {"allowed": ["a", "b", "on"]}, "mcpServers": {"a": {"command": "${UNSET}", "disabled": true},
		"b": {"command": "run", "enabled": false}, "c": {"command": "run"}, "on": {"command": "run"}}}`)
	equal(t, "upstreams", names(c), "on")
}

func TestFieldUnsetVariable(t *testing.T) {
	_, err := tryLoad(t, "mcpServers:\n  a:\n    command: run\n    args: ['${FIRST}']\n    env: {K: '${env:SECOND}'}")
	contains(t, err, "config:4: mcpServers.a.args: the variable FIRST is not set", "config:5: mcpServers.a.env.K: the variable SECOND is not set")
}

func TestFieldMisspeltKey(t *testing.T) {
	for written, meant := range map[string]string{"dney": "deny", "Deny": "deny", "alow": "allow", "confrim": "confirm", "exclude_tools": "excludeTools", "disable": "disabled"} {
		_, err := tryLoad(t, `{"mcpServers": {"a": {"command": "run",`+"\n"+`"`+written+`": ["rm"]}}}`)
		contains(t, err, `config:2: mcpServers.a: unknown key "`+written+`"; did you mean "`+meant+`"?`)
	}
	contains(t, load(t, `{"mcpServers": {"a": {"command": "run", "colour": "red"}}}`).Warnings, `"colour" means nothing`)
}

func TestFieldPastedBridgeDoesNotRecurse(t *testing.T) {
	c := load(t, `{"mcpServers": {
		"direct": {"command": "${userHome}/bin/bridge", "args": ["stdio", "--config", "${UNSET}"]},
		"windows": {"command": "C:\\Tools\\Bridge.exe", "args": ["stdio"]},
		"npx": {"command": "npx", "args": ["-y", "mcp-a2a-bridge@latest", "stdio"]},
		"shell": {"command": "sh", "args": ["-c", "go run ./cmd/bridge stdio"]},
		"other": {"command": "hue-bridge", "args": ["stdio"]},
		"docker": {"command": "docker", "args": ["run", "--network", "bridge", "some/server", "stdio"]},
		"folder": {"command": "files", "args": ["/src/bridge"]}}}`)
	equal(t, "upstreams", names(c), "docker folder other")
	contains(t, c.Warnings, "config:2: mcpServers.direct: skipped, because it starts the bridge itself")
}
