package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestNamesAreMadeSafe(t *testing.T) {
	for written, want := range map[string]string{
		"files": "files", "a_b-c": "a_b-c", "My Files": "My-Files", "a__b": "a-b", "../etc": "etc", "@scope/pkg.js": "scope-pkg-js", "x_": "x",
		"日本": "[0-9a-f]{6}", "café": "caf-[0-9a-f]{6}", "*": "[0-9a-f]{6}", strings.Repeat("n", 99): "n{57}-[0-9a-f]{6}",
	} {
		if got := safeName(written); !regexp.MustCompile("^" + want + "$").MatchString(got) {
			t.Errorf("safeName(%q) = %q, want %s", written, got, want)
		}
	}
}

func TestSecrets(t *testing.T) {
	c := load(t, `
nats: nats://token-in-nats@n.test,nats://me:second-in-nats@m.test
callers: {a: {token: of-a-caller}}
agents:
  a:
    url: https://me:p%40ss-in-url@a.test/${TOKEN}/${REGION}?key=in-query&v=2024
    headers: {Authorization: Bearer in-header, Accept: application/json}
    oauth: {tokenUrl: "https://id.test", clientId: public-id, clientSecret: of-a-client}
mcpServers:
  s:
    command: run
    args: [--api-key, after-flag, --password=with-flag, -e, DB_PASS=assigned, --header, "Authorization: Bearer in-arg",
      "postgres://me:in-dsn@db.test/shop", --no-auth, ./docs, --token-file, /run/token, ghp_0123456789abcdef]
    env: {GITHUB_PAT: in-env, apiKey: camel-case, LOG_LEVEL: debug, USE_AUTH: true, AUTHOR: Ada Lovelace, MAX_TOKENS: 4096}
`)
	for _, secret := range []string{
		"token-in-nats", "second-in-nats", "of-a-caller", "p@ss-in-url", "p%40ss-in-url", "t0ps3cret", "in-query", "Bearer in-header", "in-header",
		"of-a-client", "after-flag", "with-flag", "assigned", "in-arg", "in-dsn", "ghp_0123456789abcdef", "in-env", "camel-case",
	} {
		equal(t, "secret "+secret, slices.Contains(c.Secrets(), secret), true)
	}
	for _, public := range []string{"north", "2024", "application/json", "public-id", "./docs", "/run/token", "debug", "true", "Ada Lovelace", "4096"} {
		equal(t, "secret "+public, slices.Contains(c.Secrets(), public), false)
	}
	equal(t, "longest first", slices.IsSortedFunc(c.Secrets(), func(a, b string) int { return len(b) - len(a) }), true)
}

func TestFingerprintIsWhatIsDialled(t *testing.T) {
	of := func(entry string) *Upstream { return load(t, "mcpServers: {s: {"+entry+"}}").Upstreams[0] }
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"url: 'https://me:first@s.test/mcp?key=first'", "url: 'https://S.test/mcp/', headers: {K: second}, deny: [rm]", true},
		{"command: ./run, args: [--token, first, '${workspaceFolder}/docs']", "command: ./run, args: [--token, second, '${workspaceFolder}/docs']", true},
		{"url: 'https://s.test/a'", "url: 'https://s.test/b'", false},
		{"command: run, args: [a]", "command: run, args: [b]", false},
	} {
		equal(t, "same fingerprint for "+c.a, of(c.a).Fingerprint() == of(c.b).Fingerprint(), c.same)
		equal(t, "same settings for "+c.a, of(c.a).Equal(of(c.b)), false)
	}
	equal(t, "same settings on another line", of("url: 'https://s.test'").Equal(load(t, "\n\nmcpServers: {s: https://s.test}").Upstreams[0]), true)
}

func TestDataDirectoryFollowsTheUpstreams(t *testing.T) {
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	of := func(content string) string { return must(load(t, content).DataDirectory()) }
	both := of("agents: {a: https://a.test, b: https://b.test}")
	equal(t, "parent", filepath.Dir(both), filepath.Join(state, "mcp-a2a-bridge"))
	equal(t, "reordered, with a new token", of("agents: {b: https://b.test, a: {url: https://a.test, headers: {K: abcd}}}"), both)
	equal(t, "same for another set", of("agents: {a: https://a.test}") == both, false)
	equal(t, "same for another project", of("mcpServers: {s: {command: run, cwd: a}}") == of("mcpServers: {s: {command: run, cwd: b}}"), false)
	equal(t, "when set", of("dataDir: "+state), state)
}
