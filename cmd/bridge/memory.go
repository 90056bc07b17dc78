package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// tuneMemory suits the collector to a bridge until the function returned is
// called, unless GOGC and GOMEMLIMIT say otherwise.
func tuneMemory() (done func()) {
	// Under a container's cap it collects harder, instead of being killed.
	const shareOfCap = 0.8
	_, _ = memlimit.Set(memlimit.WithRatio(shareOfCap)) // Most machines have no cap.

	// A bridge holds little and allocates fast, so by default it would collect
	// every few hundred calls. This counts as heap, but is never touched, and so
	// takes no memory until there is load.
	const leastHeap = 24 << 20
	var ballast []byte
	if os.Getenv("GOGC") == "" && debug.SetMemoryLimit(-1) > 8*leastHeap {
		ballast = make([]byte, leastHeap)
	}
	return func() { runtime.KeepAlive(ballast) }
}
