package bus_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/task"
)

// victimVariable makes the test binary a bridge that is there to be killed.
const victimVariable = "BUS_TEST_VICTIM_DIR"

// loadUntilKilled prints each message that runs, and each id that is given out.
func loadUntilKilled(dir string) {
	ctx := context.Background()
	b, err := bus.Open(ctx, bus.Options{DataDir: dir, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	agent := newAgent(func(ctx context.Context, request *task.Request, emit emit) error {
		fmt.Println("ran", request.Message.ID)
		if rand.IntN(2) == 0 {
			emit(checkpointed(status(task.Working, ""), `1`))
		}
		time.Sleep(rand.N(20 * time.Millisecond))
		return echo(ctx, request, emit)
	})
	agent.follow = finishing
	if _, err := b.Work(bus.Upstream{Name: "up", Kind: task.KindServer, Agent: agent}); err != nil {
		log.Fatal(err)
	}
	for caller := range 8 {
		go func() {
			// Every life starts with the same messages, so all that went before is resent.
			for i := 0; ; i++ {
				request := say("work", task.Delivery{KeepNow: caller%2 == 0, KeepFinished: true})
				request.Skill, request.Message.ID = "wipe", fmt.Sprint(caller, "-", i)
				for e, err := range b.Send(ctx, request) {
					if err != nil {
						log.Fatal(err)
					}
					if !e.State().AtRest() {
						fmt.Println("kept", e.Task.ID)
					}
				}
			}
		}()
	}
	select {}
}

func TestKillLosesNoKeptTaskAndRunsNoDestructiveToolTwice(t *testing.T) {
	t.Parallel()
	const kills = 6
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	ran, kept := map[string]bool{}, map[string]bool{}
	for range kills {
		victim := exec.CommandContext(t.Context(), must(os.Executable())(t))
		victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+dir), os.Stderr
		lines := bufio.NewScanner(must(victim.StdoutPipe())(t))
		if err := victim.Start(); err != nil {
			t.Fatal(err)
		}
		left := 10 + random.IntN(50)
		for ; lines.Scan(); left-- {
			if left == 0 {
				_ = victim.Process.Kill() // If it has died by itself, left tells.
			}
			if id, ok := strings.CutPrefix(lines.Text(), "kept "); ok {
				kept[id] = true
			} else if ran[id] {
				t.Fatalf("%s twice", id)
			} else {
				ran[id] = true
			}
		}
		if err := victim.Wait(); left >= 0 {
			t.Fatalf("the victim ended by itself: %v", err)
		}
	}

	b, agent := open(t, bus.Options{DataDir: dir}), newAgent(echo)
	agent.follow = finishing
	rig{b, b}.work(t, task.KindServer, agent)
	for id := range kept {
		if last := awaitEnd(t, b, &task.Task{ID: id}).Status; last.State != task.Completed {
			equal(t, "failure", last.Err().Code, task.OutcomeUnknown)
		}
	}
	if len(kept) < kills {
		t.Fatalf("only %d tasks were kept", len(kept))
	}
}
