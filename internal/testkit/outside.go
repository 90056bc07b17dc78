package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Outside returns a command for a program that nobody here wrote, or a script
// of ours that uses one, to be run in test/outside. It needs .ci/install.
func Outside(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	dir := filepath.Join(Root(), "test", "outside")
	tools := []string{filepath.Join(dir, "node_modules", ".bin"), filepath.Join(Root(), ".cache", "tools", "bin")}
	for _, folder := range tools {
		if path, err := exec.LookPath(filepath.Join(folder, program)); err == nil {
			command := exec.Command(path, args...)
			command.Dir = dir
			command.Env = append(os.Environ(), "PATH="+tools[0]+string(os.PathListSeparator)+tools[1]+string(os.PathListSeparator)+os.Getenv("PATH"))
			return command
		}
	}
	t.Fatalf("%s is not installed; run .ci/install", program)
	return nil
}
