package scenarios

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/app"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

// check runs the real `bridge check`, and returns its stdout and its stderr.
func check(t *testing.T, status int, yaml string, args ...string) (out, complaint string) {
	t.Helper()
	var stdout strings.Builder
	command := exec.Command(testkit.Build(t, "./cmd/bridge"), append([]string{"check", "--config", writeConfig(t, "", yaml)}, args...)...)
	command.Stdout = &stdout
	process := testkit.Run(t, command)
	if <-process.Exited; process.ProcessState.ExitCode() != status {
		t.Fatalf("the exit status is %d, want %d:\n%s", process.ProcessState.ExitCode(), status, &stdout)
	}
	return stdout.String(), process.Log.String()
}

func checkAsJSON(t *testing.T, status int, yaml string) (report app.Report) {
	t.Helper()
	out, _ := check(t, status, yaml, "--json")
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatalf("%v in %s", err, out)
	}
	return report
}

func TestCheckShowsWhatUpstreamsBecome(t *testing.T) {
	t.Parallel()
	agent, server := testkit.StartAgent(t, rest), testkit.StartServer(t, "stdio", inSessions)
	yaml := fmt.Sprintf("agents: {travel: {%s, allow: [answer]}}\nmcpServers: {desk: {%s, allow: [slow], rename: {slow: wait}, confirm: all}}", agent.Keys, server.Keys)
	out, _ := check(t, 0, yaml)
	mentions(t, out, "agent travel: A2A 1.0 on HTTP+JSON "+agent.URL, "travel__answer", "server desk: MCP 2025-11-25 on stdio", "desk__wait", "[asks first]", " ms")

	report := checkAsJSON(t, 0, yaml)
	found := map[string]string{}
	for _, upstream := range report.Upstreams {
		found[upstream.Name] = fmt.Sprint(upstream.Kind, " ", upstream.Version, " ", upstream.Offers)
	}
	same(t, found, map[string]string{
		"travel": "agent 1.0 [{travel__answer answer Plays the script answer. false}]",
		"desk":   "server 2025-11-25 [{desk__wait wait Plays the script slow. true}]",
	})
	same(t, report.OK, true)
}

func TestCheckForeseesThatServeWouldRefuse(t *testing.T) {
	t.Parallel()
	yaml := fmt.Sprintf("listen: 0.0.0.0:8700\nagents: {travel: {%s}}\n", testkit.StartAgent(t).Keys)
	out, _ := check(t, 0, yaml)
	mentions(t, out, "`bridge serve` would not start", "--no-auth")
	same(t, len(checkAsJSON(t, 0, yaml+"callers: {ada: {token: ada-0123456789abcdef}}").Warnings), 0)
}

func TestCheckFailsWhenSomethingCannotBeUsed(t *testing.T) {
	t.Parallel()
	silent := testkit.ServeHTTP(t, http.HandlerFunc(saysNothing))
	yaml := fmt.Sprintf("agents: {fine: {%s}, cardless: %s}\nmcpServers: {typo: {command: no-such-program}}",
		testkit.StartAgent(t).Keys, testkit.ServeHTTP(t, http.NotFoundHandler()))
	out, complaint := check(t, 1, yaml)
	mentions(t, out, "ok    agent fine", "FAIL  agent cardless", "no Agent Card", "FAIL  server typo", "no-such-program")
	mentions(t, complaint, "2 of 3 upstreams")
	same(t, checkAsJSON(t, 1, yaml).OK, false)
	check(t, 0, yaml, "fine")
	out, _ = check(t, 1, "agents: {silent: "+silent+"}", "--timeout", "200ms")
	mentions(t, out, "did not answer in time")

	const broken = "agents:\n  travel:\n    ulr: https://travel.test\n"
	_, complaint = check(t, 2, broken)
	mentions(t, complaint, "bridge.yaml:3", "ulr", `"url"`)
	mentions(t, checkAsJSON(t, 2, broken).Problem, "ulr")
}

func saysNothing(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// withCard serves the scenario agent under another card, whose HOST is filled in.
func withCard(t testing.TB, card string) string {
	agent := scenario.NewAgent(testkit.NewJournal(t), jsonRPC)
	return testkit.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, strings.ReplaceAll(card, "HOST", r.Host))
			return
		}
		agent.ServeHTTP(w, r)
	}))
}

func TestCheckWarns(t *testing.T) {
	t.Parallel()
	var many []string
	for i := range 130 {
		many = append(many, fmt.Sprintf(`{"id":"s%d","description":"Does job number %[1]d."}`, i))
	}
	untidy := withCard(t, `{"name":"untidy","url":"http://0.0.0.0/jsonrpc-1.0","skills":[
		{"name":"No id","description":"Helps."},
		{"id":"fly","description":"Books a flight for a traveller."},{"id":"flight","description":"Books a flight for a traveller!"}]}`)
	big := withCard(t, `{"name":"big","url":"http://HOST/jsonrpc-1.0","skills":[`+strings.Join(many, ",")+`]}`)
	yaml := fmt.Sprintf("agents: {untidy: {url: '%s', deny: [fyl]}, big: %s}\n%s", untidy, big, startExactServer(t).config) +
		"\ncallers: {ann: {token: token-of-ann, allow: [big, untidy/fl*], deny: [big/t1]}}"
	out, _ := check(t, 0, yaml)
	asData := asJSON(checkAsJSON(t, 0, yaml))
	for _, words := range []string{"0.0.0.0", "has no id", "says too little", "may mix them up", "matches no tool", "130 tools", "which has a $ref", "big/t1"} {
		if !strings.Contains(asData, words) || !regexp.MustCompile(`warning: .*`+regexp.QuoteMeta(words)).MatchString(out) {
			t.Errorf("no warning says %q in:\n%s", words, out)
		}
	}
	same(t, strings.Count(out, `caller "ann"`), 1)
	testkit.Start(t, yaml).Log.Await(t, `deny: \\"fyl\\" matches no tool`)
}

// writeConfig replaces a file, or with "" makes one, and returns its path.
func writeConfig(t *testing.T, path, yaml string) string {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), "bridge.yaml")
	}
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
