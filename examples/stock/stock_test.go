package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/testkit"
)

func TestQueryOverA2A(t *testing.T) {
	example, err := os.ReadFile("mcp.json")
	if err != nil {
		t.Fatal(err)
	}
	// The example's own config, but with the server already compiled.
	compiled := strings.NewReplacer(`"go"`, fmt.Sprintf("%q", testkit.Build(t, "./examples/stock")), `"run", ".", `, "")
	bridge := testkit.Start(t, compiled.Replace(string(example)))

	for statement, wanted := range map[string][]string{
		"SELECT id, name FROM products ORDER BY id DESC;": {"TASK_STATE_COMPLETED", `"rows":[[9007199254740993,"Walking boots"],[4,`},
		"DELETE FROM stock":    {"TASK_STATE_FAILED", "one SELECT"},
		"SELECT * FROM absent": {"TASK_STATE_FAILED", "no such table: absent"},
	} {
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"text":%q}]}}}`, statement)
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, bridge.URL()+"/a2a/stock", strings.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
		reply := testkit.Do(t, request)
		for _, want := range wanted {
			if !strings.Contains(reply.Body, want) {
				t.Errorf("%s: no %s in %s", statement, want, reply.Body)
			}
		}
	}
}

func sampleDatabase(t *testing.T, path string) database {
	t.Helper()
	if err := makeSample(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	db, err := openReadOnly(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func TestNoStatementWritesOrReachesAnotherFile(t *testing.T) {
	dir := t.TempDir()
	path, other, fresh := filepath.Join(dir, "our #1 stock.db"), filepath.Join(dir, "other.db"), filepath.Join(dir, "fresh.db")
	db := sampleDatabase(t, path)
	sampleDatabase(t, other)
	before, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, statement := range []string{
		"UPDATE stock SET quantity = 0",
		"SELECT 1; DROP TABLE stock",
		"PRAGMA query_only = 0; DELETE FROM stock",
		"PRAGMA query_only = 0; PRAGMA user_version = 7",
		"ATTACH '" + other + "' AS other; SELECT * FROM other.stock",
		"PRAGMA query_only = 0; ATTACH 'file:" + fresh + "?mode=rwc' AS fresh",
		"PRAGMA query_only = 0; VACUUM INTO '" + fresh + "'",
	} {
		if _, err := db.run(t.Context(), statement); err == nil {
			t.Errorf("%s was not refused", statement)
		}
	}
	after, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); !bytes.Equal(before, after) || len(files) != 2 {
		t.Errorf("the file or its folder changed: %v", files)
	}
}

func TestResultsAreBounded(t *testing.T) {
	db := sampleDatabase(t, filepath.Join(t.TempDir(), "stock.db"))
	const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT %s FROM n"
	for column, rows := range map[string]int{"i": maxRows, "zeroblob(200000)": 4} {
		found, err := db.query(t.Context(), fmt.Sprintf(endless, column))
		if err != nil || len(found.Rows) != rows || !found.Truncated {
			t.Errorf("%s: want %d rows and a mark that there are more; error %v", column, rows, err)
		}
	}
	if _, err := db.query(t.Context(), "SELECT zeroblob(2000000)"); err == nil {
		t.Error("a value above the limit was not refused")
	}
}

func TestBridgeDoesNotLinkSQLite(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", "mcp-a2a-bridge/cmd/bridge").Output()
	if err != nil || !bytes.Contains(linked, []byte("nats-server")) {
		t.Fatalf("go list: %v\n%s", err, linked)
	}
	if bytes.Contains(linked, []byte("sqlite")) {
		t.Error("bridge links SQLite")
	}
}

func TestAnEndlessQueryEndsWithItsContext(t *testing.T) {
	db := sampleDatabase(t, filepath.Join(t.TempDir(), "stock.db"))
	// The first never has a row; the second has one, and looks for another for ever.
	for _, wanted := range []int{0, 1} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, err := db.query(ctx, fmt.Sprint("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i = ", wanted))
		if cancel(); err == nil {
			t.Errorf("the query for %d ended with no error", wanted)
		}
	}
}
