package config

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/net/http/httpguts"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

// An entry is what every source has said so far about one upstream.
type entry struct {
	kind    task.Kind
	written string // its name before it was made safe
	path    string
	at      position
	node    *node
}

// entryNode returns a file's entry as a map of our keys, or nil.
func (l *loader) entryNode(kind task.Kind, p pair, section string) *node {
	path := join(section, p.key)
	switch {
	case p.value.kind == scalarNode && (agentcard.IsURL(p.value.text) || strings.HasPrefix(p.value.text, "${") || strings.HasSuffix(p.value.text, ".json")):
		return (&node{kind: mapNode, at: p.at}).with("url", p.value)
	case p.value.kind != mapNode:
		l.fail(p.at, path, `expected "url:" or "command:", indented under the name`)
		return nil
	case kind == task.KindServer:
		return l.inOurTerms(p.value, path)
	}
	return p.value
}

// target returns the node that says where an upstream is, or nil.
func target(entry *node) *node { return cmp.Or(entry.get("command"), entry.get("url")) }

// addUpstream adds an entry, or lays it over an earlier one of the same name:
// a second file can add rules to a host's server, and a flag can move it.
func (l *loader) addUpstream(kind task.Kind, section string, p pair) {
	name := safeName(p.key)
	earlier := l.entries[name]
	if earlier == nil {
		l.entries[name] = &entry{kind, p.key, join(section, p.key), p.at, p.value}
		return
	}
	was, is := target(earlier.node), target(p.value)
	isFlag := p.at.file == nil
	sameSource := was != nil && was.at.file == p.at.file || earlier.at.file == p.at.file
	if kind != earlier.kind || sameSource || !isFlag && was != nil && is != nil && !sameTarget(earlier.node, p.value) {
		l.fail(p.at, join(section, p.key), "the name %q is taken by the %s at %s; agents and servers each need a name of their own", name, earlier.kind, earlier.at)
		return
	}
	if isFlag {
		earlier.node = earlier.node.without("url", "command", "args", "type")
	}
	earlier.node = overlay(earlier.node, p.value)
}

func sameTarget(a, b *node) bool {
	return target(a).text == target(b).text &&
		slices.EqualFunc(a.get("args").list(), b.get("args").list(), func(x, y *node) bool { return x.text == y.text })
}

// upstreams returns those that are switched on, by name.
func (l *loader) upstreams() []*Upstream {
	var all []*Upstream
	for _, name := range slices.Sorted(maps.Keys(l.entries)) {
		if u := l.upstream(name, l.entries[name]); u != nil {
			all = append(all, u)
		}
	}
	return all
}

func (l *loader) upstream(name string, e *entry) *Upstream {
	u := &Upstream{Name: name, Kind: e.kind}
	// What is skipped is not read any further: its variables may well be unset.
	if off := e.node.get("disabled"); off != nil {
		if l.decode(off, reflect.ValueOf(&u.Disabled).Elem(), slot{path: join(e.path, "disabled")}); u.Disabled {
			return nil
		}
	}
	if command := e.node.get("command"); command != nil && command.at.file != nil && startsBridge(l.roughCommandLine(e.node)) {
		l.warn(e.at, e.path, "skipped, because it starts the bridge itself")
		return nil
	}
	if name != e.written {
		l.warn(e.at, e.path, "is served as %q, which is safe in paths and tool names", name)
	}

	// An upstream's fingerprint must not depend on the secrets of the others.
	others := l.secrets
	l.secrets = secretSet{}
	defer func() {
		maps.Copy(others, l.secrets)
		l.secrets = others
	}()
	keys := keysOf(reflect.TypeFor[Upstream]())
	if !l.succeeds(func() {
		l.checkKeys(e.node, e.path, slices.Concat(namesOf(keys), slices.Sorted(maps.Keys(hostSpellings))), e.kind == task.KindServer)
		l.decodeStruct(e.node, reflect.ValueOf(u).Elem(), e.path)
	}) || !l.succeeds(func() { l.checkFit(u, e, keys) }) {
		return nil
	}
	if u.Command != "" {
		l.completeCommand(u, e)
	} else {
		l.completeRemote(u, e)
	}
	l.checkRenames(u, e)
	l.secrets.addUpstream(u)
	u.fingerprint = fingerprint(u, l.secrets.sorted())
	return u
}

// roughCommandLine expands an entry's command line as far as it can, and reports nothing.
func (l *loader) roughCommandLine(entry *node) []string {
	quiet := *l
	quiet.problems = nil
	var words []string
	for _, word := range slices.Concat(entry.get("command").list(), entry.get("args").list()) {
		text, _ := quiet.expand(word, slot{})
		words = append(words, text)
	}
	return words
}

// fail reports a problem with one of the entry's keys, or with the entry if it lacks that key.
func (e *entry) fail(l *loader, key, format string, args ...any) {
	at := e.at
	if value := e.node.get(key); value != nil {
		at = value.at
	}
	l.fail(at, join(e.path, key), format, args...)
}

// checkFit refuses keys that belong to another kind of upstream.
func (l *loader) checkFit(u *Upstream, e *entry, keys []key) {
	switch {
	case u.Kind == task.KindAgent && u.URL == "" && u.Command == "":
		l.fail(e.at, e.path, `needs a "url": the agent's base URL, card URL or card file`)
		return
	case u.Kind == task.KindServer && (u.URL == "") == (u.Command == ""):
		l.fail(e.at, e.path, `needs either a "command" to start or a "url" to call`)
		return
	}
	for _, k := range keys {
		value, fits := e.node.get(k.name), k.words("for")
		switch {
		case value == nil || value.text == "" && len(value.items)+len(value.pairs) == 0:
		case slices.Contains(fits, "agent") && u.Kind != task.KindAgent:
			e.fail(l, k.name, `only fits an agent, and this is an MCP server; remove it, or move the entry under "agents"`)
		case slices.Contains(fits, "server") && u.Kind != task.KindServer:
			e.fail(l, k.name, `only fits an MCP server, and this is an agent; remove it, or move the entry under "mcpServers"`)
		case slices.Contains(fits, "stdio") && u.Command == "":
			l.warn(value.at, join(e.path, k.name), `was ignored: it only fits a server with a "command"`)
		case slices.Contains(fits, "remote") && u.Command != "":
			e.fail(l, k.name, `only fits a server with a "url"; give a command its credentials under "env"`)
		}
	}
	if u.Kind == task.KindServer && u.Type != "" && (u.Type == "stdio") != (u.Command != "") {
		e.fail(l, "type", `%q does not fit: stdio goes with a "command", and http and sse with a "url"`, u.Type)
	}
}

func (l *loader) completeCommand(u *Upstream, e *entry) {
	u.Type, u.Command = "stdio", strings.TrimSpace(u.Command)
	at := e.node.get("command").at
	if u.Cwd == "" && at.file != nil {
		u.Cwd = at.file.workspace()
	}
	locate := func(command string) string {
		switch {
		case !strings.ContainsAny(command, "/"+string(os.PathSeparator)):
			return command // to be found on the PATH
		case u.Cwd != "" && !filepath.IsAbs(command) && !strings.HasPrefix(command, "~"):
			return filepath.Join(u.Cwd, command)
		}
		return l.resolve(command, at)
	}
	// Cursor takes a whole command line here.
	if at.file != nil && len(u.Args) == 0 && strings.Contains(u.Command, " ") && !filepath.IsAbs(u.Command) {
		if _, err := exec.LookPath(locate(u.Command)); err != nil {
			if split := l.commandLine(u.Command, position{name: at.String()}, e.path); split != nil {
				u.Command, u.Args = split.get("command").text, l.texts(split.get("args"), slot{})
				for _, variable := range split.get("env").pairs {
					u.setDefaultEnv(variable.key, variable.value.text)
				}
			}
		}
	}
	u.Command = locate(u.Command)
	if u.EnvFile != "" {
		l.addEnvFile(u, e)
	}
	for name := range u.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			e.fail(l, "env", `has a variable whose name is empty or holds "="; write NAME: value`)
		}
	}
}

func (u *Upstream) setDefaultEnv(name, value string) {
	if u.Env == nil {
		u.Env = map[string]string{}
	}
	if _, isSet := u.Env[name]; !isSet {
		u.Env[name] = value
	}
}

func (l *loader) addEnvFile(u *Upstream, e *entry) {
	text, err := l.readText(u.EnvFile)
	if err != nil {
		e.fail(l, "envFile", "%v", err)
		return
	}
	variables, err := godotenv.Unmarshal(text)
	if err != nil { // Its message quotes the file's secrets.
		e.fail(l, "envFile", "%s is not a .env file; write NAME=value on each line, and close each quote", u.EnvFile)
	}
	for name, value := range variables {
		u.setDefaultEnv(name, value)
	}
}

// bareAddress matches a host that was written without its scheme.
var bareAddress = regexp.MustCompile(`^(localhost|[\w.-]+:\d+)(/|$)`)

func (l *loader) completeRemote(u *Upstream, e *entry) {
	u.Args, u.Env, u.EnvFile, u.Cwd = nil, nil, "", ""
	u.URL = strings.TrimSpace(u.URL)
	cardFile, isFileURL := strings.CutPrefix(u.URL, "file://")
	if u.Kind == task.KindAgent && (isFileURL || !strings.Contains(u.URL, "://") && !bareAddress.MatchString(u.URL)) {
		u.URL = l.resolve(cardFile, e.node.get("url").at)
	} else if !isURL(u.URL, "http", "https") {
		e.fail(l, "url", "must be a URL that starts with http:// or https://")
	}
	if u.Endpoint != "" && !isURL(u.Endpoint, "http", "https", "ws", "wss", "grpc", "grpcs") {
		e.fail(l, "endpoint", "must be a URL that starts with http://, https://, ws:// or wss://; for gRPC, http:// means no TLS")
	}
	if u.Binding != "" {
		var known bool
		if u.Binding, known = agentcard.ParseBinding(u.Binding); !known {
			e.fail(l, "binding", "%q is not a binding; %s", u.Binding, suggest(u.Binding, []string{"jsonrpc", "rest", "grpc", "websocket"}))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(u.Headers)) {
		u.Headers[name] = strings.TrimSpace(u.Headers[name])
		if !httpguts.ValidHeaderFieldName(name) {
			e.fail(l, "headers", "a name here is not a header's; write Name: value, with a space after the colon")
		} else if !httpguts.ValidHeaderFieldValue(u.Headers[name]) {
			e.fail(l, "headers", "the value of %s holds a line break or a control character", name)
		}
	}
	if u.TLS.Key != "" && u.TLS.Cert == "" {
		e.fail(l, "tls", `has a "key" but no "cert"`)
	}
	l.checkOAuthClient(u, e)
}

func (l *loader) checkOAuthClient(u *Upstream, e *entry) {
	client, written := u.OAuth, e.node.get("oauth")
	switch {
	case client == nil:
	case written.get("enabled").written() == "false":
		u.OAuth = nil
	case written.get("authorizationUrl") != nil && u.Kind == task.KindServer:
		client.TokenURL = "" // A host's browser sign-in, whose endpoints "bridge login" discovers.
	case client.TokenURL == "" && u.Kind == task.KindAgent:
		e.fail(l, "oauth", `needs "tokenUrl", "clientId" and "clientSecret"; bridge login only signs in to MCP servers`)
	case client.TokenURL == "":
	case !isURL(client.TokenURL, "http", "https"):
		e.fail(l, "oauth", `"tokenUrl" must be a URL that starts with https://`)
	case client.ClientID == "" || client.ClientSecret == "" && u.TLS.Cert == "":
		e.fail(l, "oauth", `"tokenUrl" needs "clientId" and "clientSecret"`)
	}
}

var toolName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

func (l *loader) checkRenames(u *Upstream, e *entry) {
	taken := map[string]string{}
	for _, from := range slices.Sorted(maps.Keys(u.Rename)) {
		to := u.Rename[from]
		if !toolName.MatchString(to) {
			e.fail(l, "rename", "%q cannot be a tool's name; use letters, digits, _ and -", to)
		} else if other, clash := taken[to]; clash {
			e.fail(l, "rename", "%q and %q are both renamed to %q", other, from, to)
		}
		taken[to] = from
	}
}
