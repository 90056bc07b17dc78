//go:build outside && unix

package cluster

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/task"
	"mcp-a2a-bridge/test/crash/load"
)

var (
	rounds = flag.Int("rounds", 1, "how often TestChaos does each kind of harm")
	seed   = flag.Uint64("seed", 1, "of TestChaos's calls and victims")
)

// A chaos is three bridges on three servers, under load.
type chaos struct {
	t       *testing.T
	nodes   cluster
	bridges [3]*testkit.Process
	config  string
	calls   *load.Load
	random  *rand.Rand
}

func TestChaosLosesNoTaskAndRunsNothingTwice(t *testing.T) {
	ends := load.StartEnds(t)
	c := &chaos{t: t, nodes: startCluster(t), config: load.File(t, ends.Config), random: rand.New(rand.NewPCG(*seed, 0))}
	c.calls = load.Start(t, ends, *seed, 30*time.Millisecond)
	for i := range c.bridges {
		c.startBridge(i)
	}
	harms := []struct {
		name string
		do   func() (mend func())
	}{
		{"kill a bridge", c.killBridge},
		{"kill the leader of the tasks", func() func() { return c.killLeader("bridge_tasks") }},
		{"pause a bridge", c.pauseBridge},
		{"kill the leader of the leases, and a bridge", func() func() {
			mendNode, mendBridge := c.killLeader("KV_bridge_leases"), c.killBridge()
			return func() { mendBridge(); mendNode() }
		}},
		{"kill every server", c.killServers},
	}
	for range *rounds {
		for _, harm := range harms {
			c.calls.AwaitAccepted(50 + c.random.IntN(50))
			began := time.Now()
			mend := harm.do()
			c.calls.AwaitOpenTasks()
			t.Logf("%s: the open tasks were over after %s", harm.name, time.Since(began).Round(100*time.Millisecond))
			c.calls.AwaitAccepted(50)
			mend()
		}
	}
	c.calls.AwaitAccepted(50)
	if tally := c.calls.Finish(); tally.Resumed == 0 || tally.Answered == 0 {
		t.Error("the faults missed a kind of task")
	}
}

// The call waits in the worker's socket, until long after its caller has been
// told that the outcome is unknown.
func TestPausedWorkerDoesNotRunWhatItsCallerGaveUp(t *testing.T) {
	ends, url := load.StartEnds(t), newNode(t, "one", "").start(t).url()
	front, worker := testkit.Serve(t, "--nats", url), testkit.Serve(t, "--nats", url, "--config", load.File(t, ends.Config))
	wantAnswer(t, front, load.Plain)
	pause(t, worker)
	client := load.Client{URL: front.URL, Upstream: load.Plain}
	message := load.Message("late", load.Quick, "") + load.AtOnce
	if view, err := client.A2A(t.Context(), "SendMessage", message, nil); !strings.Contains(fmt.Sprint(view.Text, err), "outcome is unknown") {
		t.Fatalf("got %+v and error %v", view, err)
	}
	signal(t, worker, syscall.SIGCONT)
	testkit.Eventually(t, "the worker to be back", func() bool {
		view, _ := client.A2A(t.Context(), "SendMessage", load.Message("later", load.Work, ""), nil)
		return view.State == task.Completed
	})
	if runs := ends.Runs("late"); runs != 0 {
		t.Errorf("the call ran %d times", runs)
	}
}

func signal(t *testing.T, to *testkit.Process, signal syscall.Signal) {
	if err := to.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

// pause returns once every thread has stopped, which is some time after the signal.
func pause(t *testing.T, p *testkit.Process) {
	signal(t, p, syscall.SIGSTOP)
	if _, err := syscall.Wait4(p.Process.Pid, nil, syscall.WUNTRACED, nil); err != nil {
		t.Fatal(err)
	}
}

func (c *chaos) startBridge(i int) {
	c.bridges[i] = c.nodes.bridge(c.t, "--config", c.config, "--wait", load.Wait)
	c.calls.Add(c.bridges[i].URL)
}

func (c *chaos) killBridge() (mend func()) {
	i := c.random.IntN(len(c.bridges))
	c.calls.Fault(c.bridges[i].URL)
	c.bridges[i].Kill()
	return func() { c.startBridge(i) }
}

// pauseBridge stops a bridge, which wakes up to find its tasks taken.
func (c *chaos) pauseBridge() (mend func()) {
	const pastItsLease = 16 * time.Second
	bridge, woken := c.bridges[c.random.IntN(len(c.bridges))], time.After(pastItsLease)
	c.calls.Fault(bridge.URL)
	pause(c.t, bridge)
	return func() {
		<-woken
		signal(c.t, bridge, syscall.SIGCONT)
		c.calls.Add(bridge.URL)
	}
}

func (c *chaos) killLeader(stream string) (mend func()) {
	leader := c.nodes.leaderOf(c.t, stream)
	c.calls.Fault("")
	leader.Kill()
	return func() { leader.start(c.t) }
}

// killServers starts them again at once, since nothing can end without them.
func (c *chaos) killServers() (mend func()) {
	c.nodes.leaderOf(c.t, "bridge_tasks")
	c.calls.Fault("")
	for _, n := range c.nodes {
		n.Kill()
	}
	for _, n := range c.nodes {
		n.start(c.t)
	}
	return func() {}
}
