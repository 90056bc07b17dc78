//go:build unix

package child

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

// guardScript waits for its stdin to close, which happens when we end in any
// way, and then ends the process group that it leads.
const guardScript = `trap '' TERM HUP; read _; kill -TERM 0; sleep 1; kill -KILL 0`

// A group is a process group. Its leader is a shell that runs guardScript, or
// on a system without one, the program itself.
type group struct {
	id      int
	program *os.Process
	guard   *exec.Cmd
	leash   io.Closer // the guard's stdin
}

func startInGroup(cmd *exec.Cmd) (*group, error) {
	g := startGuard()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if g.guard == nil {
		dieWithParent(cmd.SysProcAttr)
	}
	if err := cmd.Start(); err != nil {
		g.release()
		return nil, err
	}
	g.program = cmd.Process
	if g.guard == nil {
		g.id = cmd.Process.Pid
	}
	return g, nil
}

func startGuard() *group {
	guard := exec.Command("/bin/sh", "-c", guardScript, "bridge-guard")
	guard.Env, guard.Dir = environment(nil), "/"
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	leash, err := guard.StdinPipe()
	if err != nil || guard.Start() != nil {
		return &group{}
	}
	return &group{id: guard.Process.Pid, guard: guard, leash: leash}
}

func (g *group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }

// kill ignores its errors, which say that there is nothing left to kill.
func (g *group) kill() {
	if g.id != 0 {
		_ = syscall.Kill(-g.id, syscall.SIGKILL)
	}
	if g.program != nil {
		_ = g.program.Kill() // It may have left the group.
	}
}

// release kills what the program left behind.
func (g *group) release() {
	g.kill()
	if g.guard != nil {
		g.leash.Close()
		_ = g.guard.Wait()
	}
}
