package bus_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/internal/testkit/port"
	"mcp-a2a-bridge/task"
)

func freePort(t testing.TB) int { return int(port.For(t).Port()) }

// startCluster runs three servers, and returns them with the options to restart them by.
func startCluster(t *testing.T) (servers []*server.Server, options []server.Options, url string) {
	var routes, urls []string
	for i := range 3 {
		cluster := server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: freePort(t)}
		options = append(options, server.Options{ServerName: fmt.Sprint("n", i), Port: freePort(t), StoreDir: t.TempDir(), Cluster: cluster})
		routes = append(routes, fmt.Sprint("nats://127.0.0.1:", cluster.Port))
	}
	for i := range options {
		options[i].Routes = server.RoutesFromStr(strings.Join(routes, ","))
		servers = append(servers, startNATS(t, options[i]))
		urls = append(urls, servers[i].ClientURL())
	}
	return servers, options, strings.Join(urls, ",")
}

func TestClusterLosesNoTaskWhenItsLeaderAndAWorkerGo(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for elections")
	}
	t.Parallel()
	servers, serverOptions, url := startCluster(t)
	var ran sync.Map
	agent := newAgent(func(ctx context.Context, request *task.Request, emit emit) error {
		if _, twice := ran.LoadOrStore(request.Message.ID, true); twice {
			t.Errorf("message %s ran twice", request.Message.ID)
		}
		emit(checkpointed(status(task.Working, ""), `1`))
		select {
		case <-time.After(50 * time.Millisecond):
			return echo(ctx, request, emit)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	agent.follow = finishing
	var buses []*bus.Bus
	for range 3 {
		b := open(t, bus.Options{URL: url, Replicas: 3, Timers: bus.Timers{Lease: 3 * time.Second}})
		rig{b, b}.work(t, task.KindServer, agent)
		buses = append(buses, b)
	}

	var accepted sync.Map
	var count atomic.Int32
	var callers sync.WaitGroup
	load, stop := context.WithCancel(t.Context())
	defer callers.Wait()
	defer stop()
	for i := range 6 {
		callers.Go(func() {
			for request := (*task.Request)(nil); load.Err() == nil; time.Sleep(10 * time.Millisecond) {
				if request == nil { // After an error the same message is sent again.
					request = say("work", task.Delivery{KeepNow: true})
					request.Skill = "wipe"
				}
				for e, err := range buses[i%2].Send(load, request) {
					if err == nil {
						accepted.Store(e.Task.ID, true)
						count.Add(1)
						request = nil
					}
					break
				}
			}
		})
	}
	moreAccepted := func() {
		enough := count.Load() + 30
		eventually(t, "more tasks are accepted", func() bool { return count.Load() >= enough })
	}

	moreAccepted()
	for i, s := range servers {
		if s.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, "bridge_tasks") {
			s.Shutdown()
			s.WaitForShutdown()
			moreAccepted()
			startNATS(t, serverOptions[i])
			break
		}
	}
	moreAccepted()
	if err := buses[2].Close(); err != nil {
		t.Fatal(err)
	}
	moreAccepted()
	stop()
	callers.Wait()
	states := map[task.State]int{}
	for id := range accepted.Range {
		states[awaitEnd(t, buses[0], &task.Task{ID: id.(string)}).Status.State]++
	}
	t.Log(states)
	if states[task.Completed] < int(count.Load())/2 {
		t.Fatalf("the tasks ended as %v", states)
	}
	for _, b := range buses {
		if err := b.Close(); err != nil { // Before the restarted server goes.
			t.Error(err)
		}
	}
}
