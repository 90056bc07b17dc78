//go:build unix

package outbound

import (
	"errors"
	"net"
	"syscall"
)

const canPeek = true

// quietness returns a test of whether a connection is open with nothing to read.
func quietness(conn net.Conn) func() bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return func() bool { return false }
	}
	raw, err := socket.SyscallConn()
	var quiet bool
	var one [1]byte
	// The socket does not block, and one that has a byte is dropped anyway.
	read := func(descriptor uintptr) {
		_, err := syscall.Read(int(descriptor), one[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	}
	return func() bool { return err == nil && raw.Control(read) == nil && quiet }
}
