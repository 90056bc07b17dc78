// Package port reserves loopback ports for servers that have to be named before
// they start, or that start again at the same address.
package port

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"testing"
)

// Systems hand out ports from 32768 or higher, so no connection or listener
// takes one of these by chance while its server is down.
const lowest, count = 10_000, 22_000

// Reserve returns a free TCP address, which no process gets from it again until hold is closed.
func Reserve() (address netip.AddrPort, hold io.Closer, err error) {
	for range 100 {
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), lowest+rand.N[uint16](count))
		// The UDP port of the same number is the lock.
		if hold, err = net.ListenPacket("udp", address.String()); err != nil {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", address.String()); err == nil {
			return address, hold, listener.Close()
		}
		hold.Close()
	}
	return netip.AddrPort{}, nil, fmt.Errorf("no free port on loopback: %w", err)
}

// For reserves an address until the test ends.
func For(t testing.TB) netip.AddrPort {
	t.Helper()
	address, hold, err := Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { hold.Close() })
	return address
}
