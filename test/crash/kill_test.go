//go:build linux

package crash

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/test/crash/load"
)

var (
	kills = flag.Int("kills", 8, "how often TestKill kills the bridge")
	seed  = flag.Uint64("seed", 1, "of TestKill's calls and moments")
)

func TestKillLosesNoTaskAndRunsNothingTwice(t *testing.T) {
	ends := load.StartEnds(t)
	args := []string{"--config", load.File(t, ends.Config), "--data-dir", t.TempDir(), "--wait", load.Wait}
	calls, random := load.Start(t, ends, *seed, 10*time.Millisecond), rand.New(rand.NewPCG(*seed, 0))
	for kill := range *kills {
		bridge := testkit.Serve(t, args...)
		calls.Add(bridge.URL)
		// One kill in four comes while the bridge still takes up what the last one left.
		longest := 100 * time.Millisecond
		if kill%4 != 3 {
			calls.AwaitAccepted(20)
			testkit.Eventually(t, "the child and its own to start", func() bool { return processesWith(ends.ChildMark()) >= 2 })
			longest = time.Second
		}
		time.Sleep(time.Duration(random.Int64N(int64(longest))))
		calls.Fault(bridge.URL)
		bridge.Kill()
		testkit.Eventually(t, "the children to end with the bridge", func() bool { return processesWith(ends.ChildMark()) == 0 })
	}
	calls.Add(testkit.Serve(t, args...).URL)
	if tally := calls.Finish(); tally.Resumed == 0 || tally.Answered == 0 || tally.Unknown == 0 {
		t.Error("the kills missed a kind of task")
	}
}

// processesWith counts the processes whose command line holds a text.
func processesWith(text string) (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(text)) {
			count++
		}
	}
	return count
}
