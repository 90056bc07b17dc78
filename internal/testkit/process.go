package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// Root returns the top of the checkout.
func Root() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..")
}

var built sync.Map // by package: func() (string, error)

// Build returns the binary of a main package, such as ./cmd/bridge. Binaries
// are kept in the checkout's .cache, so that packages of tests share one link.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := built.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	result, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("go build %s: %v\n%s", pkg, err, result)
	}
	return result
}

// build returns the binary's path, or with an error what go printed.
func build(pkg string) (string, error) {
	dir := filepath.Join(Root(), ".cache", "bin")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	binary := filepath.Join(dir, filepath.Base(strings.TrimSuffix(pkg, "/v2")))
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	command := exec.Command("go", "build", "-o", binary, pkg)
	command.Dir = Root()
	if output, err := command.CombinedOutput(); err != nil {
		return string(output), err
	}
	return binary, nil
}

// A Process is a program that is killed, if it still runs, when the test ends.
type Process struct {
	*exec.Cmd
	// Log has what it wrote to stderr, and to stdout unless that was taken.
	Log *Log
	// URL is where a bridge started by [Serve] listens.
	URL string
	// Exited is closed once it has ended, and ProcessState is set.
	Exited <-chan struct{}
}

// Run starts a command.
func Run(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	exited := make(chan struct{})
	p := &Process{Cmd: command, Log: NewLog(t), Exited: exited}
	if command.Stderr, command.WaitDelay = p.Log, time.Second; command.Stdout == nil {
		command.Stdout = p.Log
	}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(exited)
		_ = command.Wait() // The status is in ProcessState.
	}()
	t.Cleanup(p.Kill)
	return p
}

// Kill is kill -9, and returns once the process is gone.
func (p *Process) Kill() {
	_ = p.Process.Kill() // It may have ended already.
	<-p.Exited
}

// Serve runs the real `bridge serve`, on a free port and a new data directory
// unless args say otherwise, and returns once it listens.
func Serve(t testing.TB, args ...string) *Process {
	t.Helper()
	args = append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", filepath.Join(t.TempDir(), "data")}, args...)
	p := Run(t, exec.Command(Build(t, "./cmd/bridge"), args...))
	started := p.Log.Await(t, `(https?://[^\s"]+)/mcp"?,? ?"?a2a|(?m)^bridge: .*`)
	if p.URL = started[1]; p.URL == "" {
		t.Fatal(started[0])
	}
	return p
}
