//go:build unix

package child

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// With this variable the test binary starts its value as a shell script, and waits to be killed.
const parentOf = "PARENT_OF"

func TestMain(m *testing.M) {
	if script := os.Getenv(parentOf); script != "" {
		process, err := Start(shell(script), func([]byte, bool) {})
		if err == nil {
			err = process.Wait()
		}
		panic(err)
	}
	os.Exit(m.Run())
}

func shell(script string) Command {
	return Command{Name: "sh", Args: []string{"-c", script}, Grace: 20 * time.Millisecond}
}

func start(t *testing.T, command Command) (*Process, <-chan string) {
	t.Helper()
	lines := make(chan string, 100)
	process, err := Start(command, func(line []byte, cut bool) {
		if cut {
			line = append([]byte("cut: "), line...)
		}
		lines <- string(line)
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Stop)
	return process, lines
}

func output(t *testing.T, command Command) (all []string) {
	t.Helper()
	process, lines := start(t, command)
	_ = process.Wait()
	for len(lines) > 0 {
		all = append(all, <-lines)
	}
	return all
}

// stubborn returns a script whose grandchild ignores TERM and holds a FIFO
// open, and functions that wait for that grandchild to start and to end.
func stubborn(t *testing.T) (script string, awaitStart, awaitEnd func()) {
	path := filepath.Join(t.TempDir(), "alive")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	var alive *os.File
	awaitStart = func() {
		var err error
		if alive, err = os.Open(path); err != nil {
			t.Fatal(err)
		}
	}
	awaitEnd = func() {
		defer alive.Close()
		giveUp := time.AfterFunc(30*time.Second, func() { alive.Close() })
		defer giveUp.Stop()
		if _, err := io.ReadAll(alive); err != nil {
			t.Errorf("the grandchild lives on: %v", err)
		}
	}
	return "trap '' TERM; sleep 60 3>'" + path + "' & ", awaitStart, awaitEnd
}

func TestLinesGoBothWays(t *testing.T) {
	process, lines := start(t, Command{Name: "cat"})
	for _, line := range []string{"short", strings.Repeat("long", 100_000)} {
		if err := process.Write(t.Context(), []byte(line+"\r\n")); err != nil {
			t.Fatal(err)
		}
		if got := <-lines; got != line {
			t.Errorf("got %d bytes, want %d", len(got), len(line))
		}
	}
}

func TestEnvironmentIsMinimal(t *testing.T) {
	t.Setenv("OUR_TOKEN", "not for children")
	t.Setenv("HOME", "/ours")
	env := output(t, Command{Name: "env", Env: map[string]string{"OWN": "yes", "HOME": "/theirs", Marker: "0"}})
	for entry, want := range map[string]bool{
		"OWN=yes": true, "HOME=/theirs": true, "BRIDGE_CHILD=1": true, "PATH=" + os.Getenv("PATH"): true,
		"OUR_TOKEN=not for children": false, "HOME=/ours": false,
	} {
		if slices.Contains(env, entry) != want {
			t.Errorf("%q in the environment: %t", entry, !want)
		}
	}
}

func TestOwnPathAndDirectory(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	if err := os.Symlink("/bin/pwd", filepath.Join(dir, "pwd")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", "/nowhere")
	if got := output(t, Command{Name: "pwd", Dir: dir, Env: map[string]string{"PATH": dir}}); !slices.Equal(got, []string{dir}) {
		t.Errorf("ran in %q, want %q", got, dir)
	}
}

func TestStartSaysWhatIsMissing(t *testing.T) {
	for words, command := range map[string]Command{
		"not on the PATH":   {Name: "no-such-program-anywhere"},
		"no such file":      {Name: "/no/such/program"},
		"working directory": {Name: "cat", Dir: "/no/such/place"},
	} {
		if _, err := Start(command, nil); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("error = %v, want %q in it", err, words)
		}
	}
}

func TestFloodOnStderrIsDrainedAndSecretsHidden(t *testing.T) {
	var log bytes.Buffer
	command := shell(`echo "key $KEY" >&2; yes flood | head -n 100000 >&2; echo "bad key $KEY" >&2; exit 7`)
	command.Env, command.Log = map[string]string{"KEY": "s3cr3t-value"}, slog.New(slog.NewTextHandler(&log, nil))
	process, _ := start(t, command)
	if err := process.Wait().Error(); !strings.Contains(err, "exit status 7") || !strings.HasSuffix(err, "bad key ${KEY}") {
		t.Errorf("error = %q", err)
	}
	if lines := strings.Count(log.String(), "\n"); lines < burstOfLines || lines > 10_000 || strings.Contains(log.String(), "s3cr3t") {
		t.Errorf("%d lines were logged: %.200s", lines, log.String())
	}
}

func TestWriteGivesUpOnAProgramThatDoesNotRead(t *testing.T) {
	command := shell("exec sleep 60")
	command.WriteTimeout = 50 * time.Millisecond
	process, _ := start(t, command)
	process.lines <- make([]byte, 4<<20) // Unlike Write, this waits however late the writer starts.
	if err := process.Write(t.Context(), []byte("\n")); err == nil || !strings.Contains(err.Error(), "has not read its input") {
		t.Errorf("error = %v", err)
	}
	gone, cancel := context.WithCancel(t.Context())
	if cancel(); process.Write(gone, nil) == nil {
		t.Error("a line was taken behind one that is stuck")
	}
}

func TestStopAsksBeforeItKills(t *testing.T) {
	for farewell, c := range map[string]struct {
		script string
		grace  time.Duration
	}{
		"stdin closed": {`echo ready; read _; echo stdin closed`, time.Minute},
		"terminated":   {`trap 'echo terminated; exit' TERM; echo ready; while :; do sleep 60 & wait; done`, defaultGrace},
	} {
		command := shell(c.script)
		command.Grace = c.grace
		process, lines := start(t, command)
		<-lines
		if process.Stop(); len(lines) != 1 || <-lines != farewell {
			t.Errorf("it did not say %q: %v", farewell, process.Wait())
		}
	}
}

func TestFieldGrandchildEndsWithStop(t *testing.T) {
	script, awaitStart, awaitEnd := stubborn(t)
	process, _ := start(t, shell(script+"wait"))
	awaitStart()
	process.Stop()
	awaitEnd()
}

func TestExitIsSeenThoughAGrandchildHoldsThePipes(t *testing.T) {
	script, awaitStart, awaitEnd := stubborn(t)
	process, _ := start(t, shell(script+"read _; exit 4"))
	awaitStart()
	if err := process.Write(t.Context(), []byte("\n")); err != nil {
		t.Fatal(err)
	}
	if err := process.Wait(); !strings.Contains(err.Error(), "exit status 4") {
		t.Errorf("error = %v", err)
	}
	awaitEnd()
}

func TestFieldGrandchildEndsWhenWeAreKilled(t *testing.T) {
	script, awaitStart, awaitEnd := stubborn(t)
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), parentOf+"="+script+"wait")
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	awaitStart()
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()
	awaitEnd()
}
