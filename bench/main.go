// Bench measures the CPU time that the bridge's process spends on one call, on
// each of its interfaces, beside JSON-RPC over HTTP with the same payload in
// the same run. Callers and far ends are its own, on loopback. It needs Linux.
//
//	go run ./bench
//	go run ./bench -run grpc -sizes 200 -profile /tmp/profiles
//	go run ./bench -run '^export$' -soak 10m
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

type options struct {
	binary, profiles string
	only             *regexp.Regexp
	sizes            []int
	seed             uint64
	callers, rounds  int
	slice, soak      time.Duration
}

func main() {
	log.SetFlags(0)
	if os.Getenv(childVariable) != "" {
		serveAsChild()
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&o.binary, "bridge", "", "the binary to measure; by default ./cmd/bridge is built")
	only := flags.String("run", "", "measure only the cases that match this regular expression, and their references")
	sizes := flags.String("sizes", "200,1048576", "the payloads' sizes in bytes")
	flags.Uint64Var(&o.seed, "seed", 1, "seeds the payloads")
	flags.IntVar(&o.callers, "callers", 32, "callers at once; fewer if their payloads would pass 4 MiB together")
	flags.IntVar(&o.rounds, "rounds", 3, "timed slices of each case, taken in turn; the median counts")
	flags.DurationVar(&o.slice, "time", 500*time.Millisecond, "the length of a slice")
	flags.DurationVar(&o.soak, "soak", 0, "keep the cases under load for this long, at the first size, and print their memory")
	flags.StringVar(&o.profiles, "profile", "", "also save a CPU profile of each case in this directory")
	err := flags.Parse(args)
	if err != nil {
		return o, err
	}
	if o.only, err = regexp.Compile(*only); err != nil {
		return o, fmt.Errorf("-run: %w", err)
	}
	for word := range strings.SplitSeq(*sizes, ",") {
		size, err := strconv.Atoi(word)
		if err != nil || size < 1 {
			return o, fmt.Errorf("-sizes: %q is not a number of bytes", word)
		}
		o.sizes = append(o.sizes, size)
	}
	if o.callers < 1 || o.rounds < 1 || o.slice <= 0 {
		return o, errors.New("-callers, -rounds and -time must be above zero")
	}
	return o, nil
}

// A bench is one run.
type bench struct {
	options
	dir string // is removed at the end
	out io.Writer
}

func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	b := &bench{options: o, out: out}
	if b.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	groups := b.chosen()
	if len(groups) == 0 {
		return fmt.Errorf("no case matches %q", o.only)
	}
	if b.binary == "" {
		if b.binary, err = b.build("mcp-a2a-bridge/cmd/bridge"); err != nil {
			return err
		}
	}
	if b.soak > 0 {
		return b.soakAll(ctx, slices.Concat(groups...))
	}
	fmt.Fprintf(out, tableRow, "case", "bytes", "CPU µs/call", "÷ reference", "calls/s", "p50 µs", "RSS MiB")
	for _, size := range b.sizes {
		for _, group := range groups {
			if err := b.compare(ctx, group, size); err != nil {
				return err
			}
		}
	}
	return nil
}

// chosen returns the groups that have a wanted case. A soak needs no reference.
func (b *bench) chosen() (groups [][]benchCase) {
	unwanted := func(c benchCase) bool { return !b.only.MatchString(c.name) }
	for _, group := range caseGroups() {
		reference, wanted := group[0], slices.DeleteFunc(slices.Clone(group), unwanted)
		if len(wanted) == 0 {
			continue
		}
		if unwanted(reference) && b.soak == 0 {
			wanted = slices.Insert(wanted, 0, reference)
		}
		groups = append(groups, wanted)
	}
	return groups
}

// build returns the binary of a main package.
func (b *bench) build(pkg string) (string, error) {
	binary := filepath.Join(b.dir, strings.ReplaceAll(pkg, "/", "-"))
	if output, err := exec.Command("go", "build", "-o", binary, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s, which needs the checkout as working directory: %w\n%s", pkg, err, output)
	}
	return binary, nil
}
