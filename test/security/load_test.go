//go:build linux

package security

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"mcp-a2a-bridge/internal/testkit"
)

var floodTime = flag.Duration("flood", time.Second, "how long each flood of TestUnderAMemoryCap lasts")

const (
	memoryCap = 512 << 20
	// permittedCalls is the default of limits.callsPerCaller.
	permittedCalls = 1024
)

// A flood is many clients of one caller, each repeating one request.
type flood struct {
	name    string
	clients int
	// try returns what became of one request.
	try func(ctx context.Context, base string) string
	// want is what must have become of some.
	want string
}

// TestUnderAMemoryCap floods the real binary, at its default limits. It is told
// of the cap as a container would tell it, and the kernel's record of its peak
// resident size shows whether it would have been killed.
func TestUnderAMemoryCap(t *testing.T) {
	config := filepath.Join(t.TempDir(), "bridge.yaml")
	yaml := fmt.Sprintf("mcpServers: {server: {url: %q}}\ncallers: {greedy: {token: token-of-greedy}, modest: {token: token-of-modest}}", bulkServer(t))
	if err := os.WriteFile(config, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	testkit.Build(t, "./cmd/bridge")

	for _, f := range floods(t) {
		t.Run(f.name, func(t *testing.T) {
			bridge := testkit.Run(t, cappedBridge(t, config))
			base := bridge.Log.Await(t, `(http://[^\s"]+)/mcp`)[1]
			modest := plain(t, base, jsonRPC, "server").as(tokenOf("modest"))
			ctx, stop := context.WithTimeout(t.Context(), testkit.Patience)
			var outcomes tally
			var clients sync.WaitGroup
			defer clients.Wait()
			defer stop()
			for range f.clients {
				clients.Go(func() {
					for ctx.Err() == nil {
						outcome := f.try(ctx, base)
						if ctx.Err() == nil {
							outcomes.add(outcome)
						}
						if outcome == "refused" {
							pause(ctx, time.Duration(f.clients)*time.Millisecond/4) // Or the flood would have the processors to itself.
						}
					}
				})
			}
			served, slowest := 0, time.Duration(0)
			for end := time.Now().Add(*floodTime); ctx.Err() == nil && (time.Now().Before(end) || served < 3 || outcomes.of(f.want) < min(f.clients, 5000)/4); served++ {
				began := time.Now()
				modest.send("", `{"text":"5"}`).says(t, `"xxxxx"`)
				slowest = max(slowest, time.Since(began))
			}
			peak := peakMemory(t, bridge.Process.Pid)
			t.Logf("peak %d MiB; the flood got %v; the other caller was served %d times, in %v at most", peak>>20, outcomes.String(), served, slowest.Round(time.Millisecond))
			if peak > memoryCap || outcomes.of(f.want) == 0 {
				t.Errorf("want at most %d MiB, and some requests %s", memoryCap>>20, f.want)
			}
		})
	}
}

func cappedBridge(t *testing.T, config string) *exec.Cmd {
	command := exec.Command(testkit.Build(t, "./cmd/bridge"), "serve", "--config", config, "--listen", "127.0.0.1:0", "--data-dir", t.TempDir())
	command.Env = append(os.Environ(), fmt.Sprint("GOMEMLIMIT=", memoryCap/10*8))
	return command
}

func floods(t *testing.T) []flood {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10 * permittedCalls}}
	t.Cleanup(client.CloseIdleConnections)
	d := plain(t, "", jsonRPC, "server").as(tokenOf("greedy"))
	padding := strings.Repeat("x", 20<<20)
	// body asks for a reply of some size, and is padded to one of its own.
	body := func(configuration, ask string, size int) (io.Reader, int64) {
		head, tail, _ := strings.Cut(request("SendMessage", `{"configuration":{`+configuration+`},"message":`+d.message("", `{"data":{"message":"`+ask+`","padding":"PAD"}}`)+`}`), "PAD")
		return io.MultiReader(strings.NewReader(head), strings.NewReader(padding[:size]), strings.NewReader(tail)), int64(len(head) + size + len(tail))
	}
	post := func(configuration, ask string, size int, declared, read bool) func(context.Context, string) string {
		return func(ctx context.Context, base string) string {
			content, length := body(configuration, ask, size)
			sent, _ := http.NewRequestWithContext(ctx, http.MethodPost, base+d.path(), content)
			if sent.Header = d.header; declared {
				sent.ContentLength = length
			}
			return outcomeOf(ctx, client, sent, read)
		}
	}
	onSocket := func(ctx context.Context, base string) string {
		at := d
		at.base = base
		conn, _ := at.dial()
		if conn == nil {
			return "cut off"
		}
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		defer conn.Close()
		content, _ := body("", "5", 15<<20)
		if message, err := conn.NextWriter(websocket.TextMessage); err == nil {
			_, _ = io.Copy(message, content)
			message.Close()
		}
		if _, answer, _ := conn.ReadMessage(); bytes.Contains(answer, []byte("bufferedBytes")) {
			return "refused"
		}
		return "answered"
	}
	var large struct {
		sync.Once
		id string
	}
	reread := func(ctx context.Context, base string) string {
		at := d
		at.base = base
		large.Do(func() { large.id = at.send("", `{"text":"8000000"}`).taskID(t) })
		sent, _ := http.NewRequestWithContext(ctx, http.MethodGet, base+d.path()+"/tasks/"+large.id, nil)
		sent.Header = d.header
		return outcomeOf(ctx, client, sent, true)
	}
	return []flood{
		{"ten times the calls", 10 * permittedCalls, post("", "hold", 1<<10, true, true), "refused"},
		{"oversized requests", 64, post("", "5", 20<<20, true, true), "refused"},
		{"the largest requests", 80, post("", "5", 15<<20, true, true), "refused"},
		{"requests of no stated length", 80, post("", "5", 15<<20, false, true), "refused"},
		{"large requests left running", 16, post(`"returnImmediately":true`, "hold", 4<<20, true, true), "refused"},
		{"large WebSocket messages", 64, onSocket, "refused"},
		{"large replies", 80, post("", "8000000", 0, true, true), "answered"},
		{"middling replies", 400, post("", "1000000", 0, true, true), "answered"},
		{"reads of a large task", 80, reread, "answered"},
		{"large replies left unread", 80, post("", "8000000", 0, true, false), "left unread"},
	}
}

func outcomeOf(ctx context.Context, client *http.Client, sent *http.Request, read bool) string {
	response, err := client.Do(sent)
	if err != nil {
		return "cut off"
	}
	defer response.Body.Close()
	if !read {
		pause(ctx, 2*time.Second)
		return "left unread"
	}
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return "cut off"
	}
	if response.StatusCode == http.StatusOK {
		return "answered"
	}
	return "refused"
}

func pause(ctx context.Context, wait time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
}

// A tally counts outcomes.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *tally) add(outcome string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[outcome]++
}

func (c *tally) of(outcome string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[outcome]
}

func (c *tally) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Sprint(c.counts)
}

func peakMemory(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		t.Fatal(err)
	}
	kibibytes, _ := strconv.Atoi(reply{Body: string(status)}.find(t, `VmHWM:\s*(\d+)`))
	return kibibytes << 10
}
