package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Outside returns a command for a program that nobody here wrote, or a script
// of ours that uses one, to be run in test/outside. It needs .ci/install.
func Outside(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	dir := filepath.Join(Root(), "test", "outside")
	installed := []string{filepath.Join(dir, "node_modules", ".bin"), filepath.Join(Root(), ".cache", "tools", "bin")}
	folders := slices.Concat(installed, filepath.SplitList(os.Getenv("PATH")))
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(folder, program)); err == nil {
			command := exec.Command(path, args...)
			command.Dir = dir
			command.Env = append(os.Environ(), "PATH="+strings.Join(folders, string(os.PathListSeparator)))
			return command
		}
	}
	t.Fatalf("%s is not installed; run .ci/install", program)
	return nil
}
