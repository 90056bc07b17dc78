package cluster

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/task"
	"mcp-a2a-bridge/test/crash/load"
)

// launch is testkit.Serve for a bridge that may never listen.
func launch(t *testing.T, args ...string) *testkit.Process {
	args = append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir()}, args...)
	return testkit.Run(t, exec.Command(testkit.Build(t, "./cmd/bridge"), args...))
}

// wantRefusal returns the log of a bridge that has to exit with an error.
func wantRefusal(t *testing.T, pattern string, args ...string) string {
	t.Helper()
	bridge := launch(t, args...)
	bridge.Log.Await(t, "(?m)^bridge: .*"+pattern)
	if <-bridge.Exited; bridge.ProcessState.Success() {
		t.Error("the bridge exited with no error")
	}
	return bridge.Log.String()
}

func wantAnswer(t *testing.T, bridge *testkit.Process, upstream string) load.View {
	t.Helper()
	view, err := load.Client{URL: bridge.URL, Upstream: upstream}.A2A(t.Context(), "SendMessage", load.Message(t.Name(), load.Quick, ""), nil)
	load.Want(t, view, err, task.Completed, "answer to "+t.Name())
	return view
}

func TestBridgeWaitsForNATS(t *testing.T) {
	t.Parallel()
	server := newNode(t, "late", "")
	bridge := launch(t, "--nats", server.url(), "--agent", "late="+testkit.StartAgent(t).URL)
	bridge.Log.Await(t, "waiting for NATS")
	server.start(t)
	bridge.URL = bridge.Log.Await(t, `(http://[^\s"]+)/mcp`)[1]
	wantAnswer(t, bridge, "late")
}

func TestOneNameForTwoUpstreamsIsRefusedUnlessPrefixesDiffer(t *testing.T) {
	t.Parallel()
	url, first, second := newNode(t, "one", "").start(t).url(), testkit.StartAgent(t), testkit.StartAgent(t)
	ours := testkit.Serve(t, "--nats", url, "--agent", "travel="+first.URL)
	wantRefusal(t, `"travel": another bridge .* different upstream`, "--nats", url, "--agent", "travel="+second.URL)
	id := wantAnswer(t, ours, "travel").ID

	theirs := testkit.Serve(t, "--nats", url, "--nats-prefix", "other-team", "--agent", "travel="+second.URL)
	wantAnswer(t, theirs, "travel")
	if a, b := first.Count("started", t.Name()), second.Count("started", t.Name()); a != 1 || b != 1 {
		t.Errorf("the agents got %d and %d calls", a, b)
	}
	if view, err := (load.Client{URL: theirs.URL, Upstream: "travel"}).Task(t.Context(), "GetTask", id); err == nil {
		t.Errorf("another prefix shows %+v", view)
	}
}

func TestPasswordAndMutualTLS(t *testing.T) {
	t.Parallel()
	authority := authtest.NewAuthority(t)
	own, client := authority.Issue("nats"), authority.Issue("bridge")
	server := newNode(t, "secure", fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true}\nauthorization {user: bridge, password: right-one}",
		own.CertFile, own.KeyFile, authority.File)).start(t)
	url := "tls://bridge:right-one@" + server.address
	files := []string{"--nats-ca", authority.File, "--nats-cert", client.CertFile, "--nats-key", client.KeyFile}

	bridge := testkit.Serve(t, append(files, "--nats", url, "--agent", "safe="+testkit.StartAgent(t).URL)...)
	wantAnswer(t, bridge, "safe")
	logs := bridge.Log.String() +
		wantRefusal(t, "unknown authority", "--nats", url) +
		wantRefusal(t, "(?i)tls", "--nats", url, "--nats-ca", authority.File) +
		wantRefusal(t, "Authorization Violation", append(files, "--nats", "tls://bridge:wrong-one@"+server.address)...)
	if strings.Contains(logs, "-one") {
		t.Errorf("a password is in the logs:\n%s", logs)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCredentialsFile(t *testing.T) {
	t.Parallel()
	operator, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	id := func(key nkeys.KeyPair) string { return must(key.PublicKey()) }
	bridges := jwt.NewAccountClaims(id(account))
	bridges.Limits.DiskStorage = 1 << 30
	server := newNode(t, "operated", fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}",
		load.File(t, must(jwt.NewOperatorClaims(id(operator)).Encode(operator))),
		id(system), must(jwt.NewAccountClaims(id(system)).Encode(operator)), id(account), must(bridges.Encode(operator)))).start(t)
	credentials := load.File(t, string(must(jwt.FormatUserConfig(must(jwt.NewUserClaims(id(user)).Encode(account)), must(user.Seed())))))

	wantAnswer(t, testkit.Serve(t, "--nats", server.url(), "--nats-credentials", credentials, "--agent", "known="+testkit.StartAgent(t).URL), "known")
	wantRefusal(t, "Authorization Violation", "--nats", server.url())
	wantRefusal(t, "no such file", "--nats", server.url(), "--nats-credentials", credentials+".missing")
}
