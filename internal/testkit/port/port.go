// Package port reserves loopback ports for servers that have to be named before
// they start, or that start again at the same address.
package port

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"testing"
)

// Systems hand out ports from 32768 or higher, so no connection or listener
// takes one of these by chance while its server is down.
const lowest, count = 10_000, 22_000

// For returns a free TCP address, which no process gets from it again until the test ends.
func For(t testing.TB) netip.AddrPort {
	t.Helper()
	for range 100 {
		address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), lowest+rand.N[uint16](count))
		lock, err := net.ListenPacket("udp", address.String()) // The UDP port of the same number.
		if err != nil {
			continue
		}
		t.Cleanup(func() { lock.Close() })
		if listener, err := net.Listen("tcp", address.String()); err == nil {
			listener.Close()
			return address
		}
	}
	t.Fatal("no port is free on loopback")
	return netip.AddrPort{}
}
