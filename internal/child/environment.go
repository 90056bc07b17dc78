package child

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Marker is the variable that every child has set to 1. A bridge that finds it
// was started by another, perhaps from an entry in its own config.
const Marker = "BRIDGE_CHILD"

// inherited names the variables that programs need to run at all, none of which
// holds a secret.
func inherited() []string {
	if runtime.GOOS == "windows" {
		return []string{
			"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATH", "PATHEXT", "PROCESSOR_ARCHITECTURE",
			"PROGRAMDATA", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE", "WINDIR",
		}
	}
	return []string{"HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"}
}

// environment relies on os/exec to keep the last of two values for one name.
func environment(own map[string]string) []string {
	var env []string
	for _, name := range inherited() {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range own {
		env = append(env, name+"="+value)
	}
	return append(env, Marker+"=1")
}

// locate looks for a bare name on the command's own PATH, as hosts do. What it
// does not find there is left for os/exec to look for on ours.
func locate(command Command) string {
	if filepath.Base(command.Name) != command.Name {
		return command.Name
	}
	for _, dir := range filepath.SplitList(command.Env["PATH"]) {
		if path, err := exec.LookPath(filepath.Join(dir, command.Name)); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return command.Name
}
