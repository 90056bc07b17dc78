package crash

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/task"
	"mcp-a2a-bridge/test/crash/load"
)

var smallDisk = flag.String("small-disk", "", "a directory on a file system of about 200 MiB, which TestFullDisk fills")

// A station is a bridge on the far ends, with a data directory that outlasts it.
type station struct {
	*testkit.Process
	t    testing.TB
	ends *load.Ends
	args []string
}

// newStation takes more lines for the config, and more flags.
func newStation(t testing.TB, config string, flags ...string) *station {
	s := &station{t: t, ends: load.StartEnds(t)}
	s.args = append([]string{"--config", load.File(t, s.ends.Config+config), "--data-dir", t.TempDir()}, flags...)
	s.Process = testkit.Serve(t, s.args...)
	return s
}

func (s *station) crash() {
	s.Kill()
	s.Process = testkit.Serve(s.t, s.args...)
}

func (s *station) to(upstream string) load.Client { return load.Client{URL: s.URL, Upstream: upstream} }

func (s *station) send(upstream, params string) (load.View, error) {
	return s.to(upstream).A2A(s.t.Context(), "SendMessage", params, nil)
}

func (s *station) get(upstream, id string) (load.View, error) {
	return s.to(upstream).Task(s.t.Context(), "GetTask", id)
}

// awaitEnd returns a task once it is over.
func (s *station) awaitEnd(upstream, id string) (view load.View, err error) {
	testkit.Eventually(s.t, "the task to end", func() bool {
		view, err = s.get(upstream, id)
		return err != nil || view.State.Terminal()
	})
	return view, err
}

// wants returns a check of a call's two results, which gives the task's id.
func (s *station) wants(state task.State, text string) func(load.View, error) string {
	return func(view load.View, err error) string {
		s.t.Helper()
		load.Want(s.t, view, err, state, text)
		return view.ID
	}
}

// askUntilRefused leaves tasks waiting until one is refused, before it has run.
func (s *station) askUntilRefused(refusal string) (ids []string) {
	s.t.Helper()
	for {
		key := task.NewID() + strings.Repeat(".", 20_000)
		view, err := s.send(load.Plain, load.Message(key, load.Ask, ""))
		if err == nil {
			ids = append(ids, s.wants(task.InputRequired, "Your name?")(view, nil))
			continue
		}
		if runs := s.ends.Runs(key); !strings.Contains(err.Error(), refusal) || runs > 0 {
			s.t.Fatalf("after %d tasks, a call that ran %d times was refused with: %v", len(ids), runs, err)
		}
		return ids
	}
}

func (s *station) answerAll(ids []string) {
	s.t.Helper()
	for _, id := range ids {
		s.wants(task.Completed, "answer to")(s.send(load.Plain, load.Message("Ada", "", id)))
	}
}

func (s *station) awaitRoom() {
	testkit.Eventually(s.t, "new work to be accepted", func() bool {
		_, err := s.send(load.Plain, load.Message(task.NewID(), load.Ask, ""))
		return err == nil
	})
}

func isNotFound(err error) bool {
	return err != nil && strings.Contains(err.Error(), "there is no task")
}

func TestFullStoreRefusesNewWorkAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := newStation(t, "storeSize: 1MiB")
	ids := s.askUntilRefused("the task store is full")
	s.crash()
	if more := s.askUntilRefused("the task store is full"); len(ids) == 0 || len(more) > 0 {
		t.Fatalf("the store took %d tasks, and %d more after a restart", len(ids), len(more))
	}
	s.answerAll(ids)
	s.awaitRoom()
}

// The disk is filled to its last byte, behind the bridge's back.
func TestFullDiskRefusesNewWorkAndLosesNothing(t *testing.T) {
	if *smallDisk == "" {
		t.Skip("needs -small-disk")
	}
	dir, err := os.MkdirTemp(*smallDisk, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	s := newStation(t, "", "--data-dir", filepath.Join(dir, "data"))
	held := s.wants(task.Working, "")(s.send(load.Plain, load.Message("held", load.Hold, "")+load.AtOnce))
	ids := s.askUntilRefused("the disk that holds the task store is full")
	t.Logf("%d tasks wait", len(ids))

	filler, err := os.Create(filepath.Join(dir, "filler"))
	for err == nil {
		_, err = filler.Write(make([]byte, 1<<20))
	}
	filler.Close()
	s.ends.Release()
	if _, err := s.send(load.Plain, load.Message(strings.Repeat("Bea", 5000), "", ids[0])); err == nil {
		t.Error("an answer was accepted that could not be stored")
	}
	s.wants(task.InputRequired, "")(s.get(load.Plain, ids[0]))

	if err := os.Remove(filler.Name()); err != nil {
		t.Fatal(err)
	}
	s.wants(task.Completed, "answer to held")(s.awaitEnd(load.Plain, held))
	s.answerAll(ids[:10])
	s.crash()
	for _, id := range ids[10:] {
		s.wants(task.InputRequired, "")(s.get(load.Plain, id))
	}
}

func TestOnlyFinishedTasksAgeOut(t *testing.T) {
	t.Parallel()
	s := newStation(t, "retention: 1s")
	waiting := s.wants(task.InputRequired, "")(s.send(load.Plain, load.Message("waiting", load.Ask, "")))
	behind := s.wants(task.Completed, "")(s.send(load.Plain, load.Message("behind", load.Quick, "")))
	synced := s.wants(task.Completed, "")(s.to(load.Plain).A2A(t.Context(), "SendStreamingMessage", load.Message("synced", load.Quick, ""), nil))
	for range 2 {
		for _, id := range []string{behind, synced} {
			testkit.Eventually(t, "a finished task to go", func() bool { _, err := s.get(load.Plain, id); return isNotFound(err) })
		}
		s.wants(task.InputRequired, "")(s.get(load.Plain, waiting))
		s.crash()
	}
}

func TestDeadlinesHoldAcrossARestart(t *testing.T) {
	t.Parallel()
	s := newStation(t, "workDeadline: 4s\nanswerDeadline: 4s")
	working := s.wants(task.Working, "")(s.to(load.Tasking).Tool(t.Context(), load.Holds, load.Hold, `"message":"working"`, ""))
	waiting := s.wants(task.InputRequired, "")(s.send(load.Plain, load.Message("waiting", load.Ask, "")))
	s.crash()
	s.wants(task.Failed, "before the deadline")(s.awaitEnd(load.Tasking, working))
	s.wants(task.Canceled, "not answered in time")(s.awaitEnd(load.Plain, waiting))
}
