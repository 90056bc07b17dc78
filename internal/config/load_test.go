package config

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func contains(t *testing.T, report any, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(fmt.Sprint(report), phrase) {
			t.Errorf("got %v\nwant %q in it", report, phrase)
		}
	}
}

func save(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func environment(assignments ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, assignment := range assignments {
			if value, found := strings.CutPrefix(assignment, name+"="); found {
				return value, true
			}
		}
		return "", false
	}
}

// sourceOf saves files in a new directory, and returns a Source of the named ones.
func sourceOf(t *testing.T, files map[string]string, names ...string) *Source {
	dir := t.TempDir()
	for name, content := range files {
		save(t, filepath.Join(dir, name), content)
	}
	source := &Source{LookupEnv: environment("HOME=/home/ada", "TOKEN=t0ps3cret", "REGION=north", "EMPTY=")}
	for _, name := range names {
		source.Files = append(source.Files, filepath.Join(dir, name))
	}
	return source
}

func tryLoad(t *testing.T, content string) (*Config, error) {
	return sourceOf(t, map[string]string{"config": content}, "config").Load()
}

func load(t *testing.T, content string) *Config {
	t.Helper()
	c, err := tryLoad(t, content)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func withFlags(t *testing.T, source *Source, args ...string) *Source {
	t.Helper()
	flags, files := pflag.NewFlagSet("bridge", pflag.ContinueOnError), source.Files
	source.AddFlags(flags)
	source.Files = files
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return source
}

func names(c *Config) string {
	var all []string
	for _, u := range c.Upstreams {
		all = append(all, u.Name)
	}
	return strings.Join(all, " ")
}

func TestDefaults(t *testing.T) {
	c := load(t, "callers: {a: {token: abcd}, b: {token: efgh, rate: 2.5, calls: 3}}\nmcpServers: {s: {command: run}}")
	equal(t, "settings", []any{c.Listen, c.Wait, c.InlineLimit, c.StoreSize, c.Limits.RequestSize, c.Limits.Burst},
		[]any{"127.0.0.1:8700", 50 * time.Second, Size(64 << 10), Size(1 << 30), Size(16 << 20), 50000})
	equal(t, "a", c.Callers["a"], Caller{Token: "abcd", Calls: 1024, Waiting: 20000, Rate: 50000, Burst: 50000})
	equal(t, "b", c.Callers["b"], Caller{Token: "efgh", Calls: 3, Waiting: 20000, Rate: 2.5, Burst: 3})
	u := c.Upstreams[0]
	equal(t, "upstream", []string{u.Type, u.Confirm.Mode, u.Approver}, []string{"stdio", "destructive", "caller"})
	equal(t, "no allow list", u.Allow, nil)
	equal(t, "an empty allow list", load(t, "mcpServers: {s: {command: run, allow: []}}").Upstreams[0].Allow, []string{})
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	source := sourceOf(t, map[string]string{"a.yaml": "wait: 1s\nretention: 1h\ninlineLimit: 1MiB\npublicUrl: https://b.test/"}, "a.yaml")
	source.LookupEnv = environment("BRIDGE_WAIT=2s", "BRIDGE_INLINE_LIMIT=0", "BRIDGE_RETENTION=", "BRIDGE_CONFIG="+source.Files[0])
	source.Files = nil
	c := must(withFlags(t, source, "--wait", "3s", "--no-auth", "--data-dir=data").Load())
	equal(t, "settings", []any{c.Wait, c.InlineLimit, c.Retention, c.NoAuth, c.PublicURL, c.DataDir},
		[]any{3 * time.Second, Size(0), time.Hour, true, "https://b.test", must(filepath.Abs("data"))})

	source.LookupEnv = environment("BRIDGE_NATS_REPLICAS=many")
	_, err := withFlags(t, source, "--wait=50").Load()
	contains(t, err, `BRIDGE_NATS_REPLICAS: natsReplicas: "many" is not a whole number`, `--wait: wait: "50" is not a length of time`)
}

func TestUpstreamsFromFlags(t *testing.T) {
	c := must(withFlags(t, sourceOf(t, nil), "--agent", "travel=https://t.test/?a=1,2", "--server", "web=http://localhost:1/mcp",
		"--server", `files=DEBUG=1 npx -y "my server" 'a|b' '' --root=${HOME} $X`).Load())
	files, travel, web := c.Upstreams[0], c.Upstreams[1], c.Upstreams[2]
	equal(t, "command", append([]string{files.Env["DEBUG"], files.Command}, files.Args...), []string{"1", "npx", "-y", "my server", "a|b", "", "--root=${HOME}", "$X"})
	equal(t, "others", []any{travel.Kind, travel.URL, web.Kind, web.URL}, []any{task.KindAgent, "https://t.test/?a=1,2", task.KindServer, "http://localhost:1/mcp"})
	for arguments, want := range map[string]string{
		"--agent=https://t.test/?a=1":               "expected a name",
		"--agent=a=localhost:9999":                  "starts with http://",
		"--server=a=run\t'x":                        "close each quote",
		"--server=a=run|tee":                        "no shell",
		"--server=a=run --agent=a=https://t.test":   "is taken",
		"--server=a=run --server=a=https://s.test/": "is taken",
	} {
		_, err := withFlags(t, sourceOf(t, nil), strings.Split(arguments, " ")...).Load()
		contains(t, err, want)
	}
}

func TestFilesSitSideBySide(t *testing.T) {
	files := map[string]string{
		"host/mcp.json": `{"mcpServers": {"My Files": {"command": "./run", "excludeTools": ["rm"]}, "db": {"url": "https://db.test"}}}`,
		"ours.yaml":     "mcpServers:\n  My Files: {deny: [mv], confirm: all}\n  db: {deny: [drop]}\ncallers: {a: {token: abcd, deny: [My Files/cp, typo/*]}}",
		"clash.yaml":    "mcpServers:\n  db: {url: https://other.test}",
	}
	source := sourceOf(t, files, "host/mcp.json", "ours.yaml")
	c := must(withFlags(t, source, "--server", "db=sqlite-server").Load())
	u, host := c.Upstreams[0], filepath.Dir(source.Files[0])
	equal(t, "merged", []any{u.Name, u.Command, u.Cwd, u.Deny, u.Confirm.Mode}, []any{"My-Files", filepath.Join(host, "run"), host, []string{"rm", "mv"}, "all"})
	equal(t, "moved by a flag", []any{c.Upstreams[1].URL, c.Upstreams[1].Command, c.Upstreams[1].Deny}, []any{"", "sqlite-server", []string{"drop"}})
	equal(t, "a caller's rules", c.Callers["a"].Deny, []string{"My-Files/cp", "typo/*"})
	contains(t, c.Warnings, `"typo/*" names no upstream`)

	_, err := sourceOf(t, files, "host/mcp.json", "clash.yaml").Load()
	contains(t, err, "clash.yaml:2", "is taken", "mcp.json:1")
}

func TestValuesKeepTheirText(t *testing.T) {
	c := load(t, `
x-shared: &shared {command: run, confirm: [rm_*]}
mcpServers:
  a:
    <<: *shared
    deny: ["rm "]
    args: [-y, host:80, http://a.test:1/b, 1.10, 007, 0x1F, no, 9007199254740993, "$${HOME}", "${REGION}/${EMPTY:-x}/${UNSET:-y}${EMPTY}"]
    env: {PORT: 8080, PASSWORD: pa$WORD, UNSET: null}
    describe:
      x: |
        Two
        lines
`)
	u := c.Upstreams[0]
	equal(t, "args", u.Args, []string{"-y", "host:80", "http://a.test:1/b", "1.10", "007", "0x1F", "no", "9007199254740993", "${HOME}", "north/x/y"})
	equal(t, "globs, less stray spaces", u.Deny, []string{"rm"})
	equal(t, "env", u.Env, map[string]string{"PORT": "8080", "PASSWORD": "pa$WORD"})
	equal(t, "others", []any{u.Confirm, u.Describe["x"]}, []any{Confirm{Globs: []string{"rm_*"}}, "Two\nlines\n"})
}

func TestPathsStartFromTheFile(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public()
	source := sourceOf(t, map[string]string{
		"token":   "\ufefffrom-a-file\r\n",
		"key.pem": string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key))})),
		"a.yaml":  "dataDir: ~/data\nagents:\n  a: {url: card.json, keys: key.pem, binding: rest, tls: {ca: ca.pem}, headers: {K: 'Bearer ${file:token}'}}",
	}, "a.yaml")
	c, dir := must(source.Load()), filepath.Dir(source.Files[0])
	u := c.Upstreams[0]
	equal(t, "values", []any{c.DataDir, u.URL, u.TLS.CA, u.Headers["K"], u.Keys, u.Binding},
		[]any{filepath.FromSlash("/home/ada/data"), filepath.Join(dir, "card.json"), filepath.Join(dir, "ca.pem"), "Bearer from-a-file", agentcard.Keys{key}, agentcard.BindingREST})
}

func TestErrorsSayWhereAndWhatToDo(t *testing.T) {
	const server, agent = "mcpServers:\n  s:\n    command: run\n    ", "agents:\n  a:\n    url: https://a.test\n    "
	for content, want := range map[string]string{
		"":                                 "the file is empty",
		"# nothing":                        "the file is empty",
		"- a":                              `config:1: expected keys`,
		"\nmcpservers: {}":                 `config:2: unknown key "mcpservers"; did you mean "mcpServers"?`,
		"wait: 1s\nwait: 2s":               "config:2: not valid YAML",
		"{\"wait\": \"1s\",\n\"wait\": 2}": `config:2: "wait" is given twice`,
		"{\n\"a\": t0ps3cret}":             "config:2: not valid JSON",
		`{"cwd": "C:\Users"}`:              `write each \`,
		"{“a”: 1}":                         "straight quotes",
		"agents:\n\ta: x":                  "not tabs",
		"agents:\n\u00a0 a: x":             "config:2: the line is indented with no-break spaces",
		"a: 1\nb: caf\xe9":                 "config:2: this is not UTF-8",
		"```yaml\nwait: 1s\n```":           "remove the ``` lines",
		"wait:\u00a01s\nagents: {}":        "no-break space",
		"deny: [x]":                        "belongs inside an agent or server",
		"listen: 8700":                     "is not HOST:PORT",
		"logLevel: inof":                   `did you mean "info"?`,
		"inlineLimit: 1,5MB":               "is not a size",
		"wait: -1s":                        "must be more than 0",
		"tlsCert: c.pem":                   "needs tlsKey",
		"natsReplicas: 3":                  "only fits an outside NATS",
		"nats: http://u:t0ps3cret@n.test":  "nats://127.0.0.1:4222",
		"allowedNetworks: [10.0.0.0/33]":   "is not a range",
		"allowedOrigins: [app.test]":       "is not an origin",
		"limits: {bufferedBytes: 1KiB}":    "at least requestSize",
		"limits: {speed: 1}":               `unknown key "speed"; use one of requestSize`,
		"oauth: {issuer: https://id.test}": "oauth.audience: is needed",
		"callers:\n  a:":                   `callers.a: needs a "token"`,
		"callers:\n  a: {token: ${TOKEN}}": "put quotes around a ${VARIABLE}",

		"callers: {a: {token: '${EMPTY}'}}":                        "that is not empty",
		"callers: {a: {certificate: CN=a}}":                        "needs tlsClientCa",
		"callers: {a: {subject: a}}":                               `needs "oauth"`,
		"callers: {a: {token: t0ps3cret}, b: {token: '${TOKEN}'}}": `callers.b.token: is the same as that of "a"`,
		"noAuth: true\ncallers: {a: {token: abcd}}":                "contradicts",

		"mcpServers: {s: {}}":                                 `needs either a "command"`,
		"mcpServers: {a b: {command: x}, a.b: {command: y}}":  `the name "a-b" is taken`,
		server + "url: https://s.test":                        `needs either a "command"`,
		server + "type: sse":                                  `"sse" does not fit`,
		server + "endpoint: https://s.test":                   "config:4: mcpServers.s.endpoint: only fits an agent",
		server + "headers: {A: t0ps3cret}":                    `only fits a server with a "url"`,
		server + "allow:":                                     "write [] to allow nothing",
		server + "deny: [*_file]":                             "put quotes around a glob",
		server + "deny: rm, mv":                               "would match no name",
		server + "confirm: write":                             `did you mean "writes"?`,
		server + "rename: {a: x, b: x}":                       "are both renamed",
		server + "envFile: absent.env":                        "absent.env",
		server + "env: [A=t0ps3cret]":                         "expected keys with values",
		agent + "isolate: caller":                             "config:4: agents.a.isolate: only fits an MCP server",
		agent + "binding: grcp":                               `did you mean "grpc"?`,
		agent + "headers: {A=t0ps3cret}":                      "a space after the colon",
		"agents:\n  a: https://a.test\n  confirm: all":        "indented under the name",
		agent + "keys: []":                                    "is empty",
		agent + "headers: {A: \"t0ps3cret\\nB: c\"}":          "holds a line break",
		agent + "oauth: {tokenUrl: 'https://id.test/'}":       `needs "clientId" and "clientSecret"`,
		agent + "oauth: {clientId: a, clientSecert: abcdefg}": `did you mean "clientSecret"?`,
	} {
		_, err := tryLoad(t, content)
		if report := fmt.Sprint(err); !strings.Contains(report, want) || strings.Contains(report, "t0ps3cret") {
			t.Errorf("%q\ngot  %v\nwant %q, and no secret", content, err, want)
		}
	}
	_, err := sourceOf(t, nil, "absent.yaml").Load()
	contains(t, err, "absent.yaml: cannot read the config file")
}

func TestConfigAsEditorsSaveIt(t *testing.T) {
	for _, plain := range []string{
		"# Café\nagents:\n  a:\n    url: https://a.test\n    describe:\n      x: |\n        Thé\n        vert\n",
		"{\n  // Café\n  \"agents\": {\"a\": {\"url\": \"https://a.test\", \"describe\": {\"x\": \"Thé\\nvert\\n\"}}}\n} // end",
	} {
		for _, content := range []string{
			plain, "\ufeff" + plain, strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"), "\n\n" + plain + "\n\n",
			must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)),
			must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(plain)),
		} {
			equal(t, "description", load(t, content).Upstreams[0].Describe["x"], "Thé\nvert\n")
		}
	}
}

func TestAliasesCannotBlowUp(t *testing.T) {
	content := "x-0: &a0 [x, x]\n"
	for i := range 40 {
		content += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	_, err := tryLoad(t, content)
	contains(t, err, "aliases expand to more than")
}

func FuzzLoad(f *testing.F) {
	f.Add("x-a: &a {command: run, args: [1, '${REGION}']}\nmcpServers:\n  a b:\n    <<: *a\n    deny: ['*']\n    timeout: 60\nwait: 5s\n")
	f.Add("agents:\n  a: https://u:p@a.test/?k=v\ncallers: {a: {token: abcd, allow: [a/*]}}\nlimits: {rate: 1.5}\n---\nnats: a,b")
	f.Add(`{"servers": {"a": {"httpUrl": "https://a.test", "headers": {"A": "${input:k}"},}}, /**/ "inputs": [{"id": "k", "default": "v"}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(content, "file:") || strings.Contains(content, "envFile") || strings.Contains(content, "keys") {
			t.Skip("it would read files that the test did not make")
		}
		path := must(filepath.Abs("fuzzed"))
		source := &Source{Files: []string{path}, LookupEnv: environment("REGION=north")}
		c, err := source.newLoader(snapshot{path: {content: content}}).load()
		if err != nil {
			contains(t, err, path)
			return
		}
		for _, u := range c.Upstreams {
			if u.Name == "" || unsafeRun.MatchString(u.Name) || (u.URL == "") == (u.Command == "") {
				t.Errorf("an unusable upstream: %+v", u)
			}
		}
	})
}
