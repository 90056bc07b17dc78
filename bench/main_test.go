package main

import (
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		serveAsChild()
		return
	}
	m.Run()
}

func runBench(t *testing.T, args ...string) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark reads /proc")
	}
	var out strings.Builder
	if err := run(t.Context(), append(args, "-bridge", testkit.Build(t, "./cmd/bridge"), "-callers", "2"), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEveryCaseGetsItsMarksBack(t *testing.T) {
	table := runBench(t, "-sizes", "5000", "-time", "1ms", "-rounds", "1")
	for _, c := range slices.Concat(caseGroups()...) {
		if !regexp.MustCompile(`(?m)^` + c.name + ` +5000 `).MatchString(table) {
			t.Errorf("no row for %s in:\n%s", c.name, table)
		}
	}
}

func TestSoakPrintsMemoryOverTime(t *testing.T) {
	table := runBench(t, "-run", "^rest-serve$", "-soak", "20ms")
	if rows := regexp.MustCompile(`rest-serve +[1-9]`).FindAllString(table, -1); len(rows) != 20 {
		t.Errorf("%d readings, want 20:\n%s", len(rows), table)
	}
}
