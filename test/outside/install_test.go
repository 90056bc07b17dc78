//go:build outside && unix

package outside

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/testkit"
)

const demoEnd = "Both directions work"

// printsIn runs a command in a folder, and expects it to succeed and print some text.
func printsIn(t *testing.T, dir, want string, command *exec.Cmd) {
	t.Helper()
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
		t.Fatalf("%s: %v; want %q in:\n%s", command, err, want, output)
	}
}

func TestInstallFromAClone(t *testing.T) {
	dir := t.TempDir()
	printsIn(t, dir, "", exec.Command("git", "clone", "--quiet", "file://"+testkit.Root(), "."))
	printsIn(t, dir, demoEnd, exec.Command("go", "run", "./cmd/bridge", "demo"))
}

func TestInstallFromARelease(t *testing.T) {
	dist := t.TempDir()
	printsIn(t, testkit.Root(), "", exec.Command("go", "run", "./packaging/release", "-version", "v9.8.7", "-targets", runtime.GOOS+"/"+runtime.GOARCH, "-out", dist))
	printsIn(t, dist, "mcp-a2a-bridge-9.8.7.tgz: OK", exec.Command("sha256sum", "--check", "checksums.txt"))

	t.Run("archive", func(t *testing.T) {
		dir, archive := t.TempDir(), fmt.Sprintf("mcp-a2a-bridge_9.8.7_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
		printsIn(t, dir, "", exec.Command("tar", "-xzf", filepath.Join(dist, archive), "--strip-components=1"))
		printsIn(t, dir, demoEnd, exec.Command("./bridge", "demo"))
		printsIn(t, dir, "bridge 9.8.7 ", exec.Command("./bridge", "version"))
		printsIn(t, dir, "Apache License", exec.Command("cat", "LICENSE"))
		printsIn(t, dir, "nats-server", exec.Command("grep", "^====", "THIRD_PARTY_LICENSES"))
	})

	project := t.TempDir()
	tarballs, _ := filepath.Glob(filepath.Join(dist, "*.tgz"))
	printsIn(t, project, "", testkit.Outside(t, "npm", append([]string{"install", "--offline", "--no-audit", "--prefix", project, "--cache", t.TempDir()}, tarballs...)...))
	t.Run("npx", func(t *testing.T) {
		printsIn(t, project, demoEnd, testkit.Outside(t, "npx", "--offline", "mcp-a2a-bridge", "demo"))
	})
	launcher := filepath.Join(project, "node_modules", ".bin", "bridge")
	t.Run("launcher", func(t *testing.T) { testLauncher(t, launcher) })
	t.Run("launcher on a Node.js without execve", func(t *testing.T) {
		testLauncher(t, "--import", "data:text/javascript,delete process.execve", launcher)
	})
}

func testLauncher(t *testing.T, nodeArgs ...string) {
	launch := func(args ...string) *exec.Cmd { return testkit.Outside(t, "node", append(nodeArgs, args...)...) }

	t.Run("passes stdio and the exit status", func(t *testing.T) {
		command := launch("stdio", "--agent", "absent="+filepath.Join(t.TempDir(), "no card.json"), "--data-dir", t.TempDir())
		in, err := command.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		bridge := testkit.Run(t, command)
		fmt.Fprintln(in, `{"jsonrpc":"2.0","id":7,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`)
		bridge.Log.Await(t, `"id":7,"result"`)
		in.Close()
		<-bridge.Exited
		wrong := launch("--nonsense")
		if _ = wrong.Run(); !bridge.ProcessState.Success() || wrong.ProcessState.ExitCode() != 2 {
			t.Errorf("it ended with %v, and with a wrong flag %v", bridge.ProcessState, wrong.ProcessState)
		}
	})
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run("leaves nothing when "+signal.String(), func(t *testing.T) {
			// The pipe ends only when every process that holds it has.
			held, holder, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer held.Close()
			command := launch("serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir())
			command.Stdout = holder
			bridge := testkit.Run(t, command)
			holder.Close()
			bridge.Log.Await(t, "serving")
			if err := bridge.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			if err := held.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadAll(held); err != nil {
				t.Errorf("the bridge outlived its launcher: %v", err)
			}
			if <-bridge.Exited; signal != syscall.SIGKILL && !bridge.ProcessState.Success() {
				t.Errorf("it did not stop cleanly: %v", bridge.ProcessState)
			}
		})
	}
}
