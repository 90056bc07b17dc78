package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/task"
)

// An operatorShell runs the real program as a user with default data directories of their own.
type operatorShell struct {
	*testing.T
	stateDir string
}

func newOperatorShell(t *testing.T) operatorShell {
	t.Parallel()
	return operatorShell{t, t.TempDir()}
}

func (s operatorShell) command(args ...string) *exec.Cmd {
	command := exec.Command(testkit.Build(s, "./cmd/bridge"), args...)
	command.Env = append(os.Environ(), "XDG_STATE_HOME="+s.stateDir)
	return command
}

// serve starts a bridge, and returns it with its config file.
func (s operatorShell) serve(yaml string, args ...string) (*testkit.Process, string) {
	s.Helper()
	file := filepath.Join(s.TempDir(), "bridge.yaml")
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		s.Fatal(err)
	}
	bridge := testkit.Run(s, s.command(append([]string{"serve", "--listen", "127.0.0.1:0", "--config", file}, args...)...))
	bridge.URL = bridge.Log.Await(s, `dashboard=(\S+)/ui`)[1]
	return bridge, file
}

// expect runs a command line, checks its status and what it prints, and returns its stdout.
func (s operatorShell) expect(status int, line string, wanted ...string) string {
	s.Helper()
	var stdout, stderr bytes.Buffer
	command := s.command(strings.Fields(line)...)
	command.Stdout, command.Stderr = &stdout, &stderr
	_ = command.Run() // The status is checked below.
	printed := stdout.String() + stderr.String()
	if got := command.ProcessState.ExitCode(); got != status {
		s.Fatalf("bridge %s: status %d, want %d\n%s", line, got, status, printed)
	}
	for _, want := range wanted {
		if !strings.Contains(printed, want) {
			s.Errorf("bridge %s: no %q in\n%s", line, want, printed)
		}
	}
	if strings.ContainsAny(printed, "\x1b\r\u009b") && !strings.Contains(line, "--json") {
		s.Errorf("bridge %s printed a control character: %q", line, printed)
	}
	return stdout.String()
}

// startTask calls a tool of the server named desk, and does not wait for it.
func (s operatorShell) startTask(bridge *testkit.Process, skill, arguments string) string {
	s.Helper()
	request, err := http.NewRequest(http.MethodPost, bridge.URL+"/a2a/desk/message:send", strings.NewReader(fmt.Sprintf(
		`{"configuration":{"returnImmediately":true},"message":{"messageId":%q,"role":"ROLE_USER","metadata":{"skillId":%q},"parts":[{"data":%s}]}}`,
		task.NewID(), skill, arguments)))
	if err != nil {
		s.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("A2A-Version", "1.0")
	reply := testkit.Do(s, request)
	if reply.Status != http.StatusOK {
		s.Fatal(reply)
	}
	return rawjson.GetString([]byte(reply.Body), "task", "id")
}

func (s operatorShell) awaitApproval(id string) {
	s.Helper()
	testkit.Eventually(s, "the call to be held", func() bool { return strings.Contains(s.expect(0, "tasks list --approvals"), id[:8]) })
}

func TestTasksAreApprovedAndDeniedWithNoFlags(t *testing.T) {
	s, server := newOperatorShell(t), testkit.StartServer(t, "http", "")
	bridge, _ := s.serve("mcpServers: {desk: {" + server.Keys + ", confirm: [answer], approver: operator}}")
	s.expect(0, "tasks list", "No tasks.")

	id := s.startTask(bridge, scenario.Answer, `{"message":"\u001b[2J\r\u009b","amount":9007199254740993}`)
	s.awaitApproval(id)
	s.expect(0, "tasks list", "needs approval", "desk/answer")
	s.expect(0, "tasks show "+id[:6], `"amount": 9007199254740993`, "`bridge tasks approve "+id[:8]+"` or `bridge tasks deny "+id[:8]+"`")
	s.expect(0, "__complete tasks approve "+id[:2], id+"\tneeds approval desk/answer")
	s.expect(1, "tasks approve --question other "+id, "another question")
	s.expect(0, "tasks approve "+id[:6], `"amount": 9007199254740993`, "Approved.")
	s.expect(0, "tasks watch "+id, "completed")
	s.expect(0, "tasks show "+id, "Result:\n  answer to \uFFFD[2J")
	s.expect(1, "tasks approve "+id, "is completed and waits for no approval")
	shown := []byte(s.expect(0, "tasks show --json "+id, `"amount":9007199254740993`))
	if err := rawjson.Check(shown, 0); err != nil || rawjson.GetString(shown, "a2a", "status", "state") != "TASK_STATE_COMPLETED" {
		t.Errorf("%v in %s", err, shown)
	}

	id = s.startTask(bridge, scenario.Answer, `{"message":"denied"}`)
	s.awaitApproval(id)
	s.expect(0, "tasks deny "+id, "Denied.")
	if s.expect(1, "tasks watch "+id, "rejected"); server.Count(scenario.Started, "denied") != 0 {
		t.Error("the denied call ran")
	}
	s.expect(0, "tasks list --limit 1", "There are more")
	s.expect(2, "tasks show", "takes one task's id")
	s.expect(1, "tasks list --state done", `"done" is not a state`)
}

func TestTasksAreWatchedAndCancelled(t *testing.T) {
	s, server := newOperatorShell(t), testkit.StartServer(t, "http", "")
	bridge, _ := s.serve("mcpServers: {desk: {" + server.Keys + "}}")
	all := testkit.Run(t, s.command("tasks", "watch"))
	testkit.Eventually(t, "the watch to be in place", func() bool {
		s.startTask(bridge, scenario.Answer, `{"message":"quick"}`)
		return strings.Contains(all.Log.String(), "desk/answer")
	})

	id := s.startTask(bridge, scenario.Slow, `{"message":"long"}`)
	server.Await(t, scenario.Started, "long")
	one := testkit.Run(t, s.command("tasks", "watch", "--json", id))
	one.Log.Await(t, `"what":"working"`)
	s.expect(0, "tasks cancel "+id[:8], "canceled")
	server.Await(t, scenario.Cancelled, "long")
	one.Log.Await(t, `"what":"canceled"`)
	all.Log.Await(t, id[:8]+` +canceled +desk/slow`)

	bridge.Kill()
	all.Log.Await(t, "it may have stopped")
}

func TestCommandsFindTheBridgeMeant(t *testing.T) {
	s, agent := newOperatorShell(t), testkit.StartAgent(t)
	s.expect(1, "tasks list", "no running bridge was found", "bridge serve")

	first, firstConfig := s.serve("agents: {first: {" + agent.Keys + "}}")
	second, _ := s.serve("agents: {second: {" + agent.Keys + "}}")
	s.expect(2, "tasks list", "2 bridges are running", "--url "+first.URL+"  (first)", "--url "+second.URL+"  (second)")
	s.expect(0, "ui --no-open --config "+firstConfig, first.URL+"/ui/#token=")
	s.expect(0, "ui --no-open --url "+second.URL+"/ui/", second.URL+"/ui/#token=")
	first.Kill()
	s.expect(0, "ui --no-open", second.URL)

	dataDir := filepath.Join(t.TempDir(), "data")
	holder, _ := s.serve("{}", "--data-dir", dataDir)
	numbered, _ := s.serve("{}", "--data-dir", dataDir)
	holder.Kill()
	_, token, _ := strings.Cut(strings.TrimSpace(s.expect(0, "ui --no-open --data-dir "+dataDir, numbered.URL)), "#token=")
	s.expect(1, "tasks list --url "+numbered.URL, "BRIDGE_TOKEN")
	s.expect(0, "tasks list --url "+numbered.URL+" --token "+token, "No tasks.")
	s.expect(2, "tasks list --url localhost:8700", "must be like http://")
	if strings.Contains(numbered.Log.String(), token) {
		t.Error("the token is in the log")
	}
}

func TestCommandsFindAnUpstreamThatAReloadAdded(t *testing.T) {
	s, agent := newOperatorShell(t), testkit.StartAgent(t)
	s.serve("agents: {first: {" + agent.Keys + "}}")
	second, file := s.serve("agents: {second: {" + agent.Keys + "}}")
	if err := os.WriteFile(file, []byte("agents: {added: {"+agent.Keys+"}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	second.Log.Await(t, "applied the changed config")
	s.expect(0, "call added", "added/answer")
}

func TestTheDemoCanStayUpBesideABridge(t *testing.T) {
	s := newOperatorShell(t)
	demo := testkit.Run(t, s.command("demo", "--serve", "--listen", "127.0.0.1:0"))
	s.expect(0, "ui --no-open", demo.Log.Await(t, `Serving at (\S+)`)[1]+"/ui/")
	own, _ := s.serve("agents: {own: {" + testkit.StartAgent(t).Keys + "}}")
	s.expect(0, "ui --no-open", own.URL+"/ui/")
	s.expect(0, "call own", "own/answer")
	s.expect(0, "call desk/search_tickets wet", "ticket://1044")
}

func TestAWrongCommandLineHasOneStatus(t *testing.T) {
	s := newOperatorShell(t)
	s.expect(2, "srve", "serve", "bridge --help")
	s.expect(2, "serve --prot 1", "--prot", "bridge serve --help")
	s.expect(2, "tasks show", "bridge tasks show --help")
	s.expect(2, "check --server files=npx -y server", "needs quotes")
	s.expect(2, "serve --server files=node server.js", "needs quotes")
}

func TestCommandsTrustALocalBridgesOwnCertificate(t *testing.T) {
	s := newOperatorShell(t)
	issued := authtest.NewAuthority(t).Issue("bridge.example.com")
	s.serve("{}", "--tls-cert", issued.CertFile, "--tls-key", issued.KeyFile)
	s.expect(0, "tasks list", "No tasks.")
}
