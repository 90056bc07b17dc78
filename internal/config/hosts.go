package config

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// hostKeys are keys of hosts' files that the bridge has no use for.
var hostKeys = []string{
	"$schema", "inputs", "description", "name", "icon", "version", "gallery", "dev", "source", "sandboxEnabled",
	"trust", "autoApprove", "alwaysAllow", "watchPaths", "authProviderType", "targetAudience",
	"enabled", "authorizationUrl", "redirectUri", "tokenParamName", "audiences", "authServerMetadataUrl",
}

// hostSpellings are hosts' names for keys of ours.
var hostSpellings = map[string]string{
	"serverUrl": "url", "httpUrl": "url", "transport": "type", "transportType": "type",
	"includeTools": "allow", "excludeTools": "deny", "disabledTools": "deny",
}

var hostTypes = map[string]string{"streamablehttp": "http", "httpstream": "http", "local": "stdio"}

// inOurTerms rewrites a host's entry for a server with the bridge's keys.
func (l *loader) inOurTerms(entry *node, path string) *node {
	ours := entry
	for _, p := range entry.pairs {
		name := hostSpellings[p.key]
		if p.key == "tools" && p.value.kind == listNode {
			name = "allow"
		}
		switch {
		case name == "" || p.value.kind == mapNode:
		case name == "allow" && ours.get(name) != nil:
			l.fail(p.at, path, `%q says the same as "allow"; keep one`, p.key)
		default:
			ours = ours.without(p.key).with(name, p.value)
		}
	}
	if address := entry.get("httpUrl"); address != nil {
		ours = ours.with("url", address).with("type", scalar("http", address.at))
	}
	if kind := ours.get("type"); hostTypes[fold(kind.written())] != "" {
		ours = ours.with("type", scalar(hostTypes[fold(kind.text)], kind.at))
	}
	if enabled := entry.get("enabled"); strings.EqualFold(enabled.written(), "false") {
		ours = ours.with("disabled", scalar("true", enabled.at))
	}
	if number, err := strconv.ParseFloat(entry.get("timeout").written(), 64); err == nil {
		timeout := time.Duration(number * float64(l.timeoutUnit(entry, number, path)))
		ours = ours.with("timeout", scalar(timeout.String(), entry.get("timeout").at))
	}
	return ours
}

// timeoutUnit tells Cline's seconds from Gemini CLI's milliseconds.
func (l *loader) timeoutUnit(entry *node, number float64, path string) time.Duration {
	const longestInCline = 3600
	has := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return entry.get(key) != nil })
	}
	at := entry.get("timeout").at
	switch {
	case number > longestInCline, has("httpUrl", "trust", "includeTools", "excludeTools"), strings.Contains(at.file.path, ".gemini"):
		return time.Millisecond
	case number >= 1000 && !has("autoApprove", "alwaysAllow", "disabled") && entry.get("type").written() != "streamableHttp":
		l.warn(at, path, `the timeout was read as seconds; write "%vms" or "%[1]vs" to be clear`, number)
	}
	return time.Second
}

// switchedOff returns a test for the servers that the top of a host's file turns off.
func switchedOff(root *node) func(name string) bool {
	gemini := root.get("mcp")
	lists := func(name string, list *node) bool {
		return slices.ContainsFunc(list.list(), func(item *node) bool { return item.text == name })
	}
	return func(name string) bool {
		for _, only := range []*node{gemini.get("allowed"), root.get("allowMCPServers")} {
			if only != nil && !lists(name, only) {
				return true
			}
		}
		return lists(name, gemini.get("excluded")) || lists(name, root.get("excludeMCPServers")) ||
			lists(name, root.get("disabledMcpServers")) || lists(name, root.get("disabledMcpjsonServers"))
	}
}

// inputDefaults reads the prompts that a VS Code file declares.
func inputDefaults(root *node) map[string]string {
	defaults := map[string]string{}
	for _, input := range slices.Concat(root.get("inputs").list(), root.get("mcp").get("inputs").list()) {
		if value := input.get("default"); value != nil {
			defaults[input.get("id").written()] = value.text
		}
	}
	return defaults
}

// startsBridge reports whether a command line runs this program as a server,
// directly or through npx, go run, docker or a shell.
func startsBridge(commandLine []string) bool {
	program := func(word string) string {
		name := path.Base(strings.ReplaceAll(strings.ToLower(strings.Trim(word, `"'`)), `\`, "/"))
		if end := strings.IndexAny(name, "@:"); end > 0 {
			name = name[:end]
		}
		return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
	}
	words := strings.Fields(strings.Join(commandLine, " "))
	// Under another name, it takes one of our flags to be sure.
	hasOurFlag := slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "--config") })
	for i, word := range words {
		name := program(word)
		if i > 0 && strings.HasPrefix(words[i-1], "--net") {
			continue // Docker's default network has our name.
		}
		if name == "bridge" || name == "mcp-a2a-bridge" || hasOurFlag && name == program(os.Args[0]) {
			return slices.Contains(words[i:], "stdio") || slices.Contains(words[i:], "serve")
		}
	}
	return false
}
