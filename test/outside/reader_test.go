//go:build outside

package outside

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/port"
)

// What the manual takes a reader to have already.
var (
	readersVariables = map[string]string{
		"TRAVEL_TOKEN": "travel-0123456789abcdef", "PLANNER_TOKEN": "planner-0123456789abcdef", "ADMIN_TOKEN": "admin-0123456789abcdef",
	}
	readersFiles = map[string]string{
		"secrets/admin": "admin-0123456789abcdef", "planner.token": "planner-0123456789abcdef",
		"callers.yaml": "callers: {planner: {token: planner-0123456789abcdef}}",
	}
)

// readersPrograms come first on the PATH. npx fetches nothing, and no browser opens.
var readersPrograms = map[string]string{
	"npx":      `[ "$1" = -y ] && shift; program=mcp-${1#@modelcontextprotocol/}; shift; exec "$program" "$@"`,
	"xdg-open": "",
}

// shellStart makes any failure end a block, and keeps curl's replies and each
// block's variables in the folder $READER.
const shellStart = `set -aeuo pipefail
source "$READER/variables"
trap 'export -p > "$READER/variables"' EXIT
curl() { command curl --silent --show-error --fail-with-body "$@" | tee -a "$READER/replies"; }
`

// A reader has a shell in a copy of the checkout's examples, and the demo up.
type reader struct {
	*testing.T
	dir      string
	env      []string
	standIns *strings.Replacer
	local    []string           // the addresses that a block may use
	serving  []*testkit.Process // the bridges of the latest block that started any
}

func newReader(t *testing.T) *reader {
	r := &reader{T: t, dir: t.TempDir()}
	r.furnish()
	demo := r.start("bridge demo --serve --listen 127.0.0.1:0", `Serving at http://(\S+)`)
	demoAddress, own := demo.URL, port.For(t).String()
	collector := testkit.ServeHTTP(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	nats := testkit.Run(t, testkit.Outside(t, "nats-server", "-js", "-sd", t.TempDir(), "-a", "127.0.0.1", "-p", "-1")).Log.Await(t, `client connections on (\S+)\s`)[1]
	r.env = append(r.env, "BRIDGE_LISTEN="+own)
	r.local = []string{demoAddress, own, nats, strings.TrimPrefix(collector, "http://")}
	r.standIns = strings.NewReplacer(
		"https://travel.example.com", "http://"+demoAddress+"/a2a/courier",
		"127.0.0.1:8701", demoAddress,
		"127.0.0.1:8700", own,
		"0.0.0.0:8700", own,
		"http://localhost:4318", collector,
		"nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222", "nats://"+nats,
		"BRIDGE_NATS_REPLICAS=3", "BRIDGE_NATS_REPLICAS=1",
		"/srv/docs", "./docs",
		"go run ./cmd/bridge", "bridge",
		"bridge demo --serve\n", "", // It is up.
	)
	return r
}

func (r *reader) furnish() {
	root, own := testkit.Root(), filepath.Join(r.dir, ".reader")
	printsIn(r.T, root, "", exec.Command("cp", "-R", "go.mod", "go.sum", "docs", "deploy", "examples", r.dir))
	r.save(".reader/variables", "")
	for name, text := range readersFiles {
		r.save(name, text)
	}
	for name, script := range readersPrograms {
		r.save(".reader/bin/"+name, "#!/bin/sh\n"+script+"\n")
	}
	node := testkit.Outside(r, "node")
	path := []string{filepath.Join(own, "bin"), filepath.Dir(testkit.Build(r, "./cmd/bridge")), filepath.Join(node.Dir, "node_modules", ".bin"), filepath.Dir(node.Path), os.Getenv("PATH")}
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		r.Fatal(err)
	}
	r.env = slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(BRIDGE|OTEL)_`).MatchString)
	r.env = append(r.env, "READER="+own, "XDG_STATE_HOME="+own, "XDG_CACHE_HOME="+own, "GOCACHE="+strings.TrimSpace(string(goCache)), "PATH="+strings.Join(path, ":"))
	for name, value := range readersVariables {
		r.env = append(r.env, name+"="+value)
	}
}

func (r *reader) save(name, text string) {
	r.Helper()
	file := filepath.Join(r.dir, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		r.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o700); err != nil {
		r.Fatal(err)
	}
}

// mustBeLocal keeps a new placeholder from being dialled.
func (r *reader) mustBeLocal(text string) {
	r.Helper()
	for _, found := range regexp.MustCompile(`\b(?:https?|wss?|nats|tls)://([^\s/,'"]+)`).FindAllStringSubmatch(text, -1) {
		if !slices.Contains(r.local, found[1]) {
			r.Fatalf("%s has no stand-in", found[0])
		}
	}
}

func (r *reader) shell(script string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*testkit.Patience) // A block may compile a program.
	r.Cleanup(cancel)
	command := exec.CommandContext(ctx, "bash", append([]string{"-c", shellStart + script, "bash"}, args...)...)
	command.Dir, command.Env = r.dir, r.env
	return command
}

// start leaves a command running, once it has printed where it listens.
func (r *reader) start(line, listening string) *testkit.Process {
	r.Helper()
	process := testkit.Run(r, r.shell("exec env "+line))
	r.Cleanup(func() { stop(process) })
	started := process.Log.Await(r, listening+`|(?m)^(?:bridge|bash): .*`)
	if process.URL = started[1]; process.URL == "" {
		r.Fatalf("%s: %s", line, started[0])
	}
	return process
}

// stop is Ctrl-C, so that the bridge's children end too.
func stop(process *testkit.Process) {
	_ = process.Process.Signal(syscall.SIGINT) // It may have ended already.
	<-process.Exited
}

var serveLine = regexp.MustCompile(`(?m)^(?:\w+=\S+ )*bridge serve\b(?:.*\\\n)*.*\n`)

// enter runs a block. Each `bridge serve` gets a terminal of its own, in place of
// those of earlier blocks, and the last one gets the usual port.
func (r *reader) enter(script string) {
	r.Helper()
	script = r.standIns.Replace(script)
	r.mustBeLocal(script)
	between, lines := serveLine.Split(script, -1), serveLine.FindAllString(script, -1)
	if lines != nil {
		for _, earlier := range r.serving {
			stop(earlier)
		}
		r.serving = nil
	}
	for i, line := range lines {
		r.run(between[i])
		if i < len(lines)-1 {
			line = "BRIDGE_LISTEN=127.0.0.1:0 " + line
		}
		r.serve(line)
	}
	r.run(between[len(between)-1])
}

// serve checks the upstreams first, since a bridge starts without them.
func (r *reader) serve(line string) {
	r.Helper()
	for _, file := range regexp.MustCompile(`--config (\S+)`).FindAllStringSubmatch(line, -1) {
		text, _ := os.ReadFile(filepath.Join(r.dir, file[1])) // The bridge reports a missing one.
		r.mustBeLocal(string(text))
	}
	r.run(strings.Replace(line, "bridge serve", "bridge check", 1))
	bridge := r.start(line, `dashboard=(\S+)/ui`)
	r.serving = append(r.serving, bridge)
	r.run("curl --retry 30 --retry-delay 1 --output /dev/null " + bridge.URL + "/readyz")
}

// run expects a script to succeed, and any task that it gave to curl to end well.
func (r *reader) run(script string) {
	r.Helper()
	r.save(".reader/replies", "")
	if output, err := r.shell(script).CombinedOutput(); err != nil {
		r.Fatalf("%s\n%v:\n%s", script, err, output)
	}
	replies, err := os.ReadFile(filepath.Join(r.dir, ".reader", "replies"))
	if err != nil {
		r.Fatal(err)
	}
	states := regexp.MustCompile(`TASK_STATE_\w+`).FindAllString(string(replies), -1)
	if regexp.MustCompile(`"error":|"isError":true|TASK_STATE_(FAILED|REJECTED)`).Match(replies) || states != nil && states[len(states)-1] != "TASK_STATE_COMPLETED" {
		r.Fatalf("%s\nwas answered with:\n%s", script, replies)
	}
}
