//go:build unix && !linux

package child

import "syscall"

// dieWithParent has nothing to ask of these systems, which all have a shell.
func dieWithParent(*syscall.SysProcAttr) {}
