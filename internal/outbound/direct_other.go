//go:build !unix

package outbound

import "net"

// Without a way to look at an idle socket, every request goes to http.Transport.
const canPeek = false

func quietness(net.Conn) func() bool { return func() bool { return false } }
