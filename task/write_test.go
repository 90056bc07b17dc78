package task_test

import (
	"testing"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

func TestATimeIsWrittenInUTCToTheMillisecond(t *testing.T) {
	for _, nanoseconds := range []int{0, 7e6, 120e6, 999999999} {
		at := time.Date(2027, 1, 1, 0, 30, 5, nanoseconds, time.FixedZone("east", 3600))
		var w rawjson.Writer
		task.WriteTime(&w, at)
		if want := at.UTC().Format(`"2006-01-02T15:04:05.000Z"`); string(w.Bytes) != want {
			t.Errorf("got %s, want %s", w.Bytes, want)
		}
	}
}
