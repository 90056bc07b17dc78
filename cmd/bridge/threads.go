package main

import (
	"context"
	"os"
	"runtime"
	"time"
)

// fitThreads lets Go run on no more cores than the load needs, until ctx ends,
// unless GOMAXPROCS is set. A call passes through ten goroutines, and while a
// core is spare each hand-over wakes a thread that finds nothing to do: under
// light load that is a third of the CPU, and of the latency.
func fitThreads(ctx context.Context) {
	most := runtime.GOMAXPROCS(0)
	if _, measurable := cpuTime(); !measurable || most == 1 || os.Getenv("GOMAXPROCS") != "" {
		return
	}
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	fit := threadFit{threads: most, most: most}
	used, _ := cpuTime()
	for since := time.Now(); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		now, _ := cpuTime()
		cores := float64(now-used) / float64(time.Since(since))
		used, since = now, time.Now()
		if before := fit.threads; fit.observe(cores) != before {
			runtime.GOMAXPROCS(fit.threads)
		}
	}
}

// A threadFit grows at once, and shrinks only after a calm spell.
type threadFit struct{ threads, most, calm int }

// observe takes the cores that were busy over one tick, and returns the threads to run.
func (f *threadFit) observe(cores float64) int {
	const full, roomy, calmTicks = 0.85, 0.8, 3
	switch fewer := (f.threads + 1) / 2; {
	case cores > full*float64(f.threads):
		f.threads, f.calm = min(2*f.threads, f.most), 0
	case cores > roomy*float64(fewer):
		f.calm = 0
	default:
		if f.calm++; f.calm >= calmTicks {
			f.threads, f.calm = fewer, 0
		}
	}
	return f.threads
}
