package demo_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
)

// bridgeIn runs the real program, with home as its only place to write.
func bridgeIn(t *testing.T, home string, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.Command(testkit.Build(t, "./cmd/bridge"), args...)
	command.Env = append(os.Environ(), "TMPDIR="+home, "XDG_STATE_HOME="+home)
	return command
}

func TestDemoCallsBothWaysAndLeavesNothing(t *testing.T) {
	home := t.TempDir()
	command := bridgeIn(t, home, "demo")
	command.Env = append(command.Env, "BRIDGE_CONFIG="+filepath.Join(home, "absent.yaml"), "BRIDGE_LISTEN=nonsense")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	story := []string{
		`tool +courier__redeliver`, `progress +Looking for PX-204`, `question +Which day`, `result +PX-204 will arrive on Friday`,
		`skill +desk__search_tickets`, `completed +ticket://1042 \[open\]`, `Nobody was home`,
		`input-required +Run the tool`, `completed +ticket://1042 \[closed\]`, `Both directions work`,
	}
	if !regexp.MustCompile("(?s)"+strings.Join(story, ".*")).Match(output) || regexp.MustCompile("level=|\x1b").Match(output) {
		t.Errorf("the demo printed:\n%s", output)
	}
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}

func TestServedDemoIsFoundAndStopsCleanly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs a signal")
	}
	home := t.TempDir()
	demo := testkit.Run(t, bridgeIn(t, home, "demo", "--serve", "--listen", "127.0.0.1:0"))
	url := demo.Log.Await(t, `Serving at (\S+) until`)[1]
	if !strings.Contains(demo.Log.String(), "claude mcp add --transport http bridge "+url+"/mcp") {
		t.Error("there is nothing to paste into a host")
	}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/readyz", nil)
	if reply := testkit.Do(t, request); reply.Status != http.StatusOK {
		t.Errorf("/readyz: %+v", reply)
	}
	if tasks, err := bridgeIn(t, home, "tasks", "list").CombinedOutput(); err != nil || !strings.Contains(string(tasks), "courier/redeliver") {
		t.Errorf("bridge tasks list: %v\n%s", err, tasks)
	}

	if err := demo.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	<-demo.Exited
	if left, _ := filepath.Glob(filepath.Join(home, "*", "*")); !demo.ProcessState.Success() || len(left) > 0 {
		t.Errorf("the demo ended with %v, and left %v", demo.ProcessState, left)
	}
}
