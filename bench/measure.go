package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"mcp-a2a-bridge/internal/auth"
)

const tableRow = "%-19s %8v %12v %12v %8v %8v %8v\n"

// A sample is what one slice of load showed.
type sample struct {
	cpuPerCall, median time.Duration
	perSecond, rssMiB  int
}

// compare prints a row for each case of a group. They take turns, so that what
// else the machine is doing weighs on all alike.
func (b *bench) compare(ctx context.Context, group []benchCase, size int) error {
	rigs, err := b.setUpAll(ctx, group, size)
	defer closeAll(rigs)
	if err != nil {
		return err
	}
	samples := make([][]sample, len(rigs))
	for round := range 1 + b.rounds {
		for i, r := range rigs {
			s, err := r.load(ctx, b.slice)
			if err != nil {
				return err
			}
			if round > 0 { // The first is to warm up.
				samples[i] = append(samples[i], s)
			}
		}
	}
	reference := median(samples[0])
	for i, r := range rigs {
		s := median(samples[i])
		ratio := fmt.Sprintf("%.2f", float64(s.cpuPerCall)/float64(reference.cpuPerCall))
		if i == 0 {
			ratio = "reference"
		}
		fmt.Fprintf(b.out, tableRow, r.name, size, s.cpuPerCall.Microseconds(), ratio, s.perSecond, s.median.Microseconds(), s.rssMiB)
		if b.profiles != "" && !r.stdio { // Profiles are served on the port.
			if err := r.profile(ctx, filepath.Join(b.profiles, fmt.Sprintf("%s-%d.pprof", r.name, size))); err != nil {
				return err
			}
		}
	}
	fmt.Fprintln(b.out)
	return nil
}

func median(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.cpuPerCall, b.cpuPerCall) })
	return samples[len(samples)/2]
}

// setUpAll returns the rigs that it has set up, also with an error.
func (b *bench) setUpAll(ctx context.Context, cases []benchCase, size int) (rigs []*rig, err error) {
	for _, c := range cases {
		r, err := b.setUp(ctx, c, size)
		if err != nil {
			return rigs, err
		}
		rigs = append(rigs, r)
	}
	return rigs, nil
}

func closeAll(rigs []*rig) {
	for _, r := range rigs {
		r.close()
	}
}

// soakAll loads the cases together, and prints each one's memory twenty times.
func (b *bench) soakAll(ctx context.Context, cases []benchCase) error {
	const readings, row = 20, "%8v  %-19s %8v %12v %8v\n"
	rigs, err := b.setUpAll(ctx, cases, b.sizes[0])
	defer closeAll(rigs)
	if err != nil {
		return err
	}
	fmt.Fprintf(b.out, row, "after", "case", "RSS MiB", "CPU µs/call", "calls/s")
	began := time.Now()
	for range readings {
		samples := make([]sample, len(rigs))
		loads, ctx := errgroup.WithContext(ctx)
		for i, r := range rigs {
			loads.Go(func() (err error) {
				samples[i], err = r.load(ctx, b.soak/readings)
				return err
			})
		}
		if err := loads.Wait(); err != nil {
			return err
		}
		for i, s := range samples {
			fmt.Fprintf(b.out, row, time.Since(began).Round(time.Second), rigs[i].name, s.rssMiB, s.cpuPerCall.Microseconds(), s.perSecond)
		}
	}
	return nil
}

// load keeps the callers busy for a while. One wrong reply fails it.
func (r *rig) load(ctx context.Context, length time.Duration) (sample, error) {
	before, _, err := usageOf(r.bridge.Process.Pid)
	if err != nil {
		return sample{}, r.failed(err)
	}
	waits := make([][]time.Duration, r.callers)
	callers, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for i := range waits {
		callers.Go(func() error {
			var reply bytes.Buffer
			for len(waits[i]) == 0 || time.Since(began) < length {
				sent := time.Now()
				if err := cmp.Or(ctx.Err(), r.callOnce(&reply)); err != nil {
					return err
				}
				waits[i] = append(waits[i], time.Since(sent))
			}
			return nil
		})
	}
	if err := callers.Wait(); err != nil {
		return sample{}, r.failed(err)
	}
	elapsed := time.Since(began)
	const writeBehind = 200 * time.Millisecond // What is stored after its reply counts too.
	time.Sleep(min(writeBehind, length))
	after, rss, err := usageOf(r.bridge.Process.Pid)
	if err != nil {
		return sample{}, r.failed(err)
	}
	all := slices.Concat(waits...)
	slices.Sort(all)
	return sample{
		cpuPerCall: (after - before) / time.Duration(len(all)), median: all[len(all)/2],
		perSecond: int(float64(len(all)) / elapsed.Seconds()), rssMiB: rss >> 20,
	}, nil
}

func (r *rig) callOnce(reply *bytes.Buffer) error {
	reply.Reset()
	number := fmt.Sprintf("%012x", rand.Uint64()>>16)
	proof, err := r.call(ticket{id: `"` + number + `"`, mark: "MARK" + number}, reply)
	if err == nil && (reply.Len() < r.payload.size || !bytes.Contains(reply.Bytes(), []byte(proof))) {
		err = fmt.Errorf("a reply of %d bytes is short or lacks %s: %.600s", reply.Len(), proof, reply)
	}
	return err
}

// usageOf returns the CPU time and the resident bytes of a process.
func usageOf(pid int) (cpu time.Duration, rss int, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, 0, err
	}
	// The fields that follow the name, of proc_pid_stat(5).
	const userTime, systemTime, residentPages, ticksPerSecond = 11, 12, 21, 100
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system time.Duration
	_, err = fmt.Sscan(fields[userTime]+" "+fields[systemTime]+" "+fields[residentPages], &user, &system, &rss)
	return (user + system) * (time.Second / ticksPerSecond), rss * os.Getpagesize(), err
}

// profile saves a CPU profile of the bridge under load.
func (r *rig) profile(ctx context.Context, file string) error {
	const seconds = 3
	token, err := auth.ReadOperatorToken(r.dataDir())
	if err != nil {
		return err
	}
	var profile bytes.Buffer
	var fetching errgroup.Group
	fetching.Go(func() error {
		path := fmt.Sprintf("/debug/pprof/profile?seconds=%d", seconds)
		_, err := r.request(http.MethodGet, path, http.Header{"Authorization": {"Bearer " + token}}, "", &profile)
		return err
	})
	_, err = r.load(ctx, seconds*time.Second)
	if err := cmp.Or(err, fetching.Wait(), os.MkdirAll(filepath.Dir(file), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(file, profile.Bytes(), 0o644)
}
