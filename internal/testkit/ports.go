package testkit

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

// These lie below the ports that the system hands out.
const lowestPort, portCount = 20_000, 10_000

var (
	portOffset = rand.Int64N(portCount) // keeps two runs on one machine apart
	portsTried atomic.Int64
)

// FreeAddress returns a loopback address for a program that binds it later, or
// more than once. Neither the system nor another call gives it out meanwhile.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", lowestPort+(portOffset+portsTried.Add(1))%portCount)
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}
