package crash

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-a2a-bridge/task"
	"mcp-a2a-bridge/test/crash/load"
)

var record = flag.String("record", "", "write a data directory to this new file, such as testdata/format-2.zip")

// forEver keeps a recorded store's tasks from ageing out.
const forEver = "retention: 876000h\nworkDeadline: 876000h\nanswerDeadline: 876000h"

// recorded names the tasks in a recorded store. It is kept there as tasks.json.
type recorded struct{ Behind, Synced, Large, Waiting, Working, Resumable string }

func largeKey() string { return strings.Repeat("large ", 1<<20) }

// The files in testdata are data directories that killed bridges left. Add one
// for each new format, and change none: users have such directories too.
func TestStoresOfEarlierReleasesAreRead(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("testdata/*.zip")
	if len(paths) == 0 {
		t.Fatal("no store is recorded")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			dir, ids := unpack(t, path)
			s := newStation(t, forEver, "--data-dir", dir)
			s.wants(task.Completed, "answer to behind")(s.get(load.Plain, ids.Behind))
			s.wants(task.Completed, "answer to synced")(s.get(load.Streamed, ids.Synced))
			s.wants(task.Completed, "answer to "+largeKey())(s.get(load.Plain, ids.Large))
			s.wants(task.Failed, "outcome is unknown")(s.awaitEnd(load.Plain, ids.Working))
			s.wants(task.InputRequired, "Your name?")(s.get(load.Plain, ids.Waiting))
			s.wants(task.Completed, "answer to waiting")(s.send(load.Plain, load.Message("Ada", "", ids.Waiting)))

			// The server is given the task that its forerunner had.
			s.ends.Release()
			if _, err := s.to(load.Tasking).Tool(t.Context(), load.Holds, load.Hold, `"message":"resumable"`, ""); err != nil {
				t.Fatal(err)
			}
			s.wants(task.Completed, "answer to resumable")(s.awaitEnd(load.Tasking, ids.Resumable))
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unpack(t *testing.T, path string) (dir string, ids recorded) {
	archive, err := zip.OpenReader(path)
	check(t, err)
	defer archive.Close()
	dir = t.TempDir()
	check(t, os.CopyFS(dir, archive))
	text, err := os.ReadFile(filepath.Join(dir, "tasks.json"))
	check(t, err)
	check(t, json.Unmarshal(text, &ids))
	return dir, ids
}

func TestRecordAStore(t *testing.T) {
	if *record == "" {
		t.Skip("needs -record")
	}
	dir := t.TempDir()
	s := newStation(t, forEver, "--data-dir", dir)
	stream := func(upstream, key string) string {
		return s.wants(task.Completed, "")(s.to(upstream).A2A(t.Context(), "SendStreamingMessage", load.Message(key, load.Quick, ""), nil))
	}
	ids := recorded{
		Behind:    s.wants(task.Completed, "")(s.send(load.Plain, load.Message("behind", load.Wipe, ""))),
		Synced:    stream(load.Streamed, "synced"),
		Large:     stream(load.Plain, largeKey()),
		Waiting:   s.wants(task.InputRequired, "")(s.send(load.Plain, load.Message("waiting", load.Ask, ""))),
		Working:   s.wants(task.Working, "")(s.send(load.Plain, load.Message("working", load.Hold, "")+load.AtOnce)),
		Resumable: s.wants(task.Working, "")(s.to(load.Tasking).Tool(t.Context(), load.Holds, load.Hold, `"message":"resumable"`, "")),
	}
	s.wants(task.Completed, "")(s.get(load.Plain, ids.Behind))
	s.Kill()

	text, _ := json.Marshal(ids)
	check(t, os.WriteFile(filepath.Join(dir, "tasks.json"), text, 0o600))
	check(t, os.Remove(filepath.Join(dir, "operator.token")))
	file, err := os.OpenFile(*record, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	check(t, err)
	archive := zip.NewWriter(file)
	check(t, archive.AddFS(os.DirFS(dir)))
	check(t, archive.Close())
	check(t, file.Close())
}
