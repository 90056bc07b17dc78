package call_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"mcp-a2a-bridge/internal/call"
	"mcp-a2a-bridge/internal/demo"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/task"
)

// upstreams starts the demo's samples, an agent that sends back what it gets,
// and a server with a form and a tool that runs until it is cancelled.
func upstreams(t *testing.T) (yaml string, log *testkit.Log) {
	t.Helper()
	samples, err := demo.StartSamples()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(samples.Close)
	log = testkit.NewLog(t)

	tools := server.NewMCPServer("lab", "1")
	tools.AddTool(mcp.NewTool("hang"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		fmt.Fprintln(log, "started")
		<-ctx.Done()
		fmt.Fprintln(log, "stopped")
		return nil, ctx.Err()
	})
	tools.AddTool(mcp.NewTool("book"), func(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if given := server.ElicitationResponse(request.Params.InputResponses, "table"); given != nil {
			return mcp.NewToolResultText(fmt.Sprint(given.Action, " ", given.Content)), nil
		}
		return server.NewInputRequestBuilder("").Elicit("table", mcp.ElicitationParams{Message: "Which table?", RequestedSchema: map[string]any{
			"type": "object", "required": []string{"guests"}, "properties": map[string]any{
				"guests": map[string]any{"type": "integer", "minimum": 1},
				"note":   map[string]any{"type": "string"},
				"room":   map[string]any{"type": "string", "enum": []string{"Hall", "Garden"}, "default": "Hall"},
			},
		}}).ToolResult(), nil
	})
	routes := http.NewServeMux()
	peers := httptest.NewServer(routes)
	t.Cleanup(peers.Close)
	routes.Handle("/mcp", server.NewStreamableHTTPServer(tools))
	routes.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(&a2a.AgentCard{
		Name: "echo", Skills: []a2a.AgentSkill{{ID: "one"}, {ID: "two"}},
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(peers.URL+"/rpc", a2a.TransportProtocolJSONRPC)},
	}))
	routes.Handle("/rpc", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(
		func(_ context.Context, turn *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
			return func(yield func(a2a.Event, error) bool) {
				about := a2a.NewTextPart(fmt.Sprintf("skill %v in %s", turn.Message.Metadata["skillId"], turn.ContextID))
				yield(a2a.NewMessage(a2a.MessageRoleAgent, append(turn.Message.Parts, about)...), nil)
			}
		}))))
	return fmt.Sprintf(`
agents: {courier: {url: %q}, echo: {url: %q}}
mcpServers:
  desk: {url: %[3]q}
  guarded: {url: %[3]q, approver: operator}
  lab: {url: %[4]q, confirm: none}
`, samples.AgentURL, peers.URL, samples.ServerURL, peers.URL+"/mcp"), log
}

// eachWay runs a test through a bridge in the process, and through its port.
func eachWay(t *testing.T, test func(*testing.T, call.Bridge, *testkit.Log)) {
	for _, way := range []string{"local", "remote"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			yaml, log := upstreams(t)
			bridge := testkit.Start(t, yaml)
			if way == "local" {
				test(t, call.Local{Hub: bridge.Hub()}, log)
			} else {
				test(t, call.Remote{URL: bridge.URL()}, log)
			}
		})
	}
}

func orderOf(line string) call.Order {
	target, words, _ := strings.Cut(line, " ")
	return call.Order{Target: target, Words: strings.Fields(words)}
}

// run returns stdout, then stderr and the error.
func run(ctx context.Context, shell call.Shell, order call.Order) (string, error) {
	var out, notes strings.Builder
	if shell.Out = &out; shell.Err == nil {
		shell.Err = &notes
	}
	err := shell.Run(ctx, order)
	return fmt.Sprintf("%s--\n%s%v", &out, &notes, err), err
}

func expect(t *testing.T, got, pattern string) []string {
	t.Helper()
	found := regexp.MustCompile("(?s)" + pattern).FindStringSubmatch(got)
	if found == nil {
		t.Fatalf("no %s in:\n%s", pattern, got)
	}
	return found
}

func TestCallsAtATerminal(t *testing.T) {
	eachWay(t, func(t *testing.T, bridge call.Bridge, _ *testkit.Log) {
		for _, c := range []struct{ line, typed, want string }{
			{"", "", `^courier/redeliver .*\ndesk/search_tickets .*\necho/one .*<nil>$`},
			{"desk", "", `query=STRING +\(required\)`},
			{"desk__search_tickets query=invoice", "", `^ticket://1043 [^\n]*\n--\n<nil>$`},
			{"desk/resources_read ticket://1042", "", `^Missed my parcel`},
			{"desk/search_tickets", "", `/query: is required`},
			{"desk/absent", "", `no tool or skill "absent"`},
			{"absent/tool", "", `no agent or server named "absent"`},
			{"desk boots", "", `has 2 tools`},
			{"desk/close_ticket 1043", "\n", `^--\n.*{"id":"1043"}\nRun it\? .*rejected`},
			{"desk/close_ticket 1043", "y\n", `^ticket://1043 \[closed\].*<nil>$`},
			{"desk/close_ticket 9", "y\n", `^--\n.*\(failed\): .*no ticket "9"`},
			{"courier PX-7 again", "\nMonday\n", `^PX-7 will arrive on Monday.*Looking for PX-7.*Which day.*is needed.*Booking a van.*--context `},
			{"courier PX-7", "", `\(canceled\)`},
			{"lab/book", "many\n0\n4\n\ngarden\n", `^accept map\[guests:4 room:Garden\].*(does not fit.*){2}one of Hall, Garden`},
			{"lab/book", "2\nby the window\n\n", `^accept map\[guests:2 note:by the window room:Hall\]`},
			{"lab/book", "2\n", `^decline`},
			{"echo a\x1b[2Jb", "", "^a\ufffd\\[2Jb\nskill <nil>"},
			{"echo/two hello context_id=c1", "", `^hello\nskill two in c1\n`},
		} {
			t.Run(c.line, func(t *testing.T) {
				got, _ := run(t.Context(), call.Shell{Bridge: bridge, Interactive: true, In: strings.NewReader(c.typed)}, orderOf(c.line))
				expect(t, got, c.want)
			})
		}
	})
}

func TestAScriptAnswersInASecondCall(t *testing.T) {
	eachWay(t, func(t *testing.T, bridge call.Bridge, _ *testkit.Log) {
		for _, c := range []struct{ line, answer, want string }{
			{"courier PX-7", "courier next Monday", `^PX-7 will arrive on next Monday`},
			{"desk/close_ticket 1044", "desk no", `rejected`},
			{"desk/close_ticket 1044", "desk yes", `^ticket://1044 \[closed\]`},
			{"lab/book", "lab guests=3 room=Garden", `^accept map\[guests:3 room:Garden\]`},
		} {
			got, err := run(t.Context(), call.Shell{Bridge: bridge}, orderOf(c.line))
			if !errors.Is(err, call.ErrWaiting) {
				t.Fatalf("%s: %s", c.line, got)
			}
			answer := orderOf(c.answer)
			answer.TaskID = expect(t, got, `bridge call \w+ --task (\S+)`)[1]
			got, _ = run(t.Context(), call.Shell{Bridge: bridge}, answer)
			expect(t, got, c.want)
		}
	})
}

func TestOnlyAnOperatorApprovesForAnOperator(t *testing.T) {
	yaml, _ := upstreams(t)
	bridge := testkit.Start(t, yaml)
	for _, operator := range []call.Bridge{call.Local{Hub: bridge.Hub()}, call.Remote{URL: bridge.URL(), Token: bridge.OperatorToken()}} {
		notes, result := testkit.NewLog(t), make(chan string, 1)
		go func() {
			got, _ := run(t.Context(), call.Shell{Bridge: call.Remote{URL: bridge.URL()}, Approve: true, Err: notes}, orderOf("guarded/close_ticket 1042"))
			result <- got
		}()
		approval := call.Order{Target: "guarded", TaskID: notes.Await(t, `bridge tasks approve (\S+)\n`)[1]}
		if got, err := run(t.Context(), call.Shell{Bridge: operator, Approve: true}, approval); err != nil {
			t.Fatalf("%T: %s", operator, got)
		}
		expect(t, <-result, `^ticket://1042 \[closed\]`)
	}
}

func TestACallersTokenShowsOnlyItsOwnTools(t *testing.T) {
	yaml, _ := upstreams(t)
	bridge := testkit.Start(t, yaml+`callers: {ada: {token: ada-0123456789abcdef, allow: ["desk/search_*", "echo/*"]}}`)
	shell := call.Shell{Bridge: call.Remote{URL: bridge.URL(), Token: "ada-0123456789abcdef"}}
	got, _ := run(t.Context(), shell, call.Order{})
	expect(t, got, `^desk/search_tickets [^\n]*\necho/one`)
	got, _ = run(t.Context(), shell, orderOf("desk wet"))
	expect(t, got, `^ticket://1044`)
	for _, token := range []string{"", "wrong"} {
		shell.Bridge = call.Remote{URL: bridge.URL(), Token: token}
		if got, err := run(t.Context(), shell, orderOf("desk/search_tickets wet")); task.CodeOf(err) != task.Unauthenticated {
			t.Errorf("with the token %q: %s: %s", token, task.CodeOf(err), got)
		}
	}
}

func TestARunningBridgesErrorsSayWhatIsWrong(t *testing.T) {
	yaml, _ := upstreams(t)
	const token = "ada-0123456789abcdef"
	for _, callers := range []string{"", "\ncallers: {ada: {token: " + token + ", operator: true}}"} {
		file := filepath.Join(t.TempDir(), "bridge.yaml")
		if err := os.WriteFile(file, []byte(yaml+callers), 0o600); err != nil {
			t.Fatal(err)
		}
		broken := testkit.Serve(t, "--server", "broken=no-such-program", "--config", file)
		broken.Log.Await(t, "upstream is down")
		remote := call.Remote{URL: broken.URL}
		if callers != "" {
			remote.Token = token
		}
		shell := call.Shell{Bridge: remote}
		got, _ := run(t.Context(), shell, orderOf("desk/search_tickets"))
		expect(t, got, `^--\nwrong arguments for "search_tickets"`)
		got, _ = run(t.Context(), shell, orderOf("broken/any"))
		expect(t, got, `^--\n[^\n]*"broken".*not on the PATH`)
		broken.Kill()
		got, _ = run(t.Context(), shell, orderOf("desk/search_tickets wet"))
		expect(t, got, `the bridge at \S+ is out of reach`)
	}
}

func TestFilesCrossBothWays(t *testing.T) {
	eachWay(t, func(t *testing.T, bridge call.Bridge, _ *testkit.Log) {
		folder, content := t.TempDir(), "\x89PNG\r\n\x1a\n\x00\xff"
		if err := os.WriteFile(filepath.Join(folder, "map.png"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		order := call.Order{Target: "echo", Files: []string{filepath.Join(folder, "map.png")}, ContextID: "trip"}
		got, _ := run(t.Context(), call.Shell{Bridge: bridge, Folder: folder}, order)
		expect(t, got, `in trip\n--\nSaved \S*map-2.png\n`)
		if saved, _ := os.ReadFile(filepath.Join(folder, "map-2.png")); string(saved) != content {
			t.Errorf("saved %q", saved)
		}
	})
}

func TestAnInterruptCancelsUpstream(t *testing.T) {
	eachWay(t, func(t *testing.T, bridge call.Bridge, log *testkit.Log) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		result := make(chan error, 1)
		go func() {
			_, err := run(ctx, call.Shell{Bridge: bridge}, orderOf("lab/hang"))
			result <- err
		}()
		log.Await(t, "started")
		interrupt()
		if err := <-result; !errors.Is(err, call.ErrInterrupted) {
			t.Error(err)
		}
		log.Await(t, "stopped")
	})
}

func TestExitStatusesOfTheRealProgram(t *testing.T) {
	yaml, _ := upstreams(t)
	home := t.TempDir()
	config := filepath.Join(home, "bridge.yaml")
	if err := os.WriteFile(config, []byte(yaml+"  broken: {command: ./absent}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	bridge := func(line string, status int, pattern string) []string {
		t.Helper()
		command := exec.Command(testkit.Build(t, "./cmd/bridge"), append([]string{"call", "--json", "--config", config}, strings.Fields(line)...)...)
		command.Env, command.Stderr = append(os.Environ(), "XDG_STATE_HOME="+home), io.Discard
		output, _ := command.Output()
		if command.ProcessState.ExitCode() != status || strings.Count(string(output), "\n") != 1 {
			t.Errorf("%s: %v, and printed %s; want %d and one line", line, command.ProcessState, output, status)
		}
		return expect(t, string(output), pattern)
	}
	bridge("desk/close_ticket id=1042 --yes", 0, `TASK_STATE_COMPLETED.*closed`)
	bridge("courier hello", 1, `TASK_STATE_REJECTED`)
	bridge("desk/absent", 2, `^{"error":{"code":"unknown-skill"`)
	id := bridge("courier PX-9", 3, `^{"id":"([^"]+)".*Which day`)[1]
	bridge("courier --task "+id+" Sunday", 0, `PX-9 will arrive on Sunday`)
	bridge("broken/tool", 4, `"unavailable".*absent`)
}
