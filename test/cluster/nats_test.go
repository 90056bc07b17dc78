package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/port"
	"mcp-a2a-bridge/test/crash/load"
)

// A node is a nats-server that can be started again.
type node struct {
	*testkit.Process
	name, address, config string
}

// newNode takes more lines for the server's config.
func newNode(t *testing.T, name, more string) *node {
	n := &node{name: name, address: port.For(t).String()}
	n.config = load.File(t, fmt.Sprintf("server_name: %s\nlisten: %q\njetstream {store_dir: %q}\n%s", name, n.address, t.TempDir(), more))
	return n
}

func (n *node) start(t *testing.T) *node {
	t.Helper()
	n.Process = testkit.Run(t, exec.Command(testkit.Build(t, "github.com/nats-io/nats-server/v2"), "-c", n.config))
	n.Log.Await(t, "Server is ready")
	return n
}

func (n *node) url() string { return "nats://" + n.address }

type cluster []*node

func startCluster(t *testing.T) (c cluster) {
	routes := []string{port.For(t).String(), port.For(t).String(), port.For(t).String()}
	for i, route := range routes {
		c = append(c, newNode(t, fmt.Sprint("n", i), fmt.Sprintf(`cluster {name: test, listen: %q, routes: ["nats://%s"]}`,
			route, strings.Join(routes, `", "nats://`))).start(t))
	}
	return c
}

func (c cluster) urls() string { return c[0].url() + "," + c[1].url() + "," + c[2].url() }

// bridge starts a bridge on the cluster.
func (c cluster) bridge(t *testing.T, args ...string) *testkit.Process {
	t.Helper()
	return testkit.Serve(t, append([]string{"--nats", c.urls(), "--nats-replicas", "3"}, args...)...)
}

func (c cluster) jetStream(t *testing.T) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(c.urls())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, _ := jetstream.New(conn) // It fails only for options.
	return js
}

// leaderOf waits until each of a stream's replicas is current, and returns its leader.
func (c cluster) leaderOf(t *testing.T, stream string) *node {
	t.Helper()
	js, leader := c.jetStream(t), -1
	defer js.Conn().Close()
	testkit.Eventually(t, stream+" to have three current replicas", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		found, err := js.Stream(ctx, stream)
		if err != nil {
			return false
		}
		group := found.CachedInfo().Cluster
		leader = slices.IndexFunc(c, func(n *node) bool { return n.name == group.Leader })
		return leader >= 0 && len(group.Replicas) == 2 && group.Replicas[0].Current && group.Replicas[1].Current
	})
	return c[leader]
}
