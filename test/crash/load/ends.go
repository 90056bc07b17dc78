package load

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"iter"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/task"
)

// The upstreams.
const (
	Streamed = "streamed" // an agent whose tasks are streamed
	Polled   = "polled"   // one whose tasks are polled
	Blocking = "blocking" // one that cannot be followed
	Plain    = "plain"    // a server without tasks
	Tasking  = "tasking"  // a server that makes a task of each call
	Child    = "child"    // a server on stdio, which has a child of its own
)

// Their skills. Each takes a key, and ends by saying "answer to KEY".
const (
	Quick = scenario.Answer
	Work  = "work" // takes up to longestWork
	Wipe  = "wipe" // the same, and says that it is destructive
	Ask   = "ask"  // asks a question first
	Hold  = "hold" // works until Release
)

const longestWork = 800 * time.Millisecond

// Ends are the far ends. They outlive every bridge, and count what reaches them.
type Ends struct {
	// Config is a bridge's YAML for all of them.
	Config string

	child    *testkit.Upstream
	released chan struct{}
	life     context.Context
	done     sync.Map // the keys of the tasks that Tasking has finished

	mu   sync.Mutex
	runs map[string]int // by the text of a call or of an answer
}

// StartEnds runs the far ends until the test is over.
func StartEnds(t testing.TB) *Ends {
	e := &Ends{child: testkit.StartServer(t, "stdio", ""), released: make(chan struct{}), life: t.Context(), runs: map[string]int{}}
	command, _ := json.Marshal(append([]string{"-c", `(while sleep 1; do :; done) >/dev/null 2>&1 & exec "$0" "$@"`}, e.child.Command...))
	e.Config = fmt.Sprintf(`
agents:
  streamed: {url: %[1]q}
  polled: {url: %[1]q, follow: poll}
  blocking: {url: %[1]q, follow: block}
mcpServers:
  plain: {url: %[2]q, confirm: none}
  tasking: {url: %[3]q, confirm: none}
  child: {command: sh, args: %[4]s}
`, testkit.ServeHTTP(t, e.agent()), testkit.ServeHTTP(t, e.server(nil)), testkit.ServeHTTP(t, e.taskingServer()), command)
	return e
}

// ChildMark is in the command line of each process of [Child].
func (e *Ends) ChildMark() string { return string(e.child.Journal) }

// Release lets every call of [Hold] finish.
func (e *Ends) Release() { close(e.released) }

// Runs returns how often a call or an answer with this text has arrived.
func (e *Ends) Runs(text string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	if strings.HasPrefix(text, Child) {
		return e.child.Count(scenario.Started, text)
	}
	return e.runs[text]
}

func (e *Ends) count(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.runs[text]++
}

// work takes as long as the skill does, and reports false if ctx ends first.
func (e *Ends) work(ctx context.Context, skill, key string) bool {
	released, over := e.released, time.After(time.Duration(crc32.ChecksumIEEE([]byte(key)))%longestWork)
	switch skill {
	case Quick:
		return true
	case Hold:
		over = nil
	default:
		released = nil
	}
	select {
	case <-over:
	case <-released:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func resultFor(key string) string { return "answer to " + key }

func (e *Ends) agent() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/rpc", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(executor{e}, a2asrv.WithLogger(slog.New(slog.DiscardHandler)))))
	mux.HandleFunc("/.well-known/agent-card.json", func(w http.ResponseWriter, r *http.Request) {
		card := &a2a.AgentCard{
			Name: "counting", Description: "Counts its calls.", Version: "1", Capabilities: a2a.AgentCapabilities{Streaming: true},
			DefaultInputModes: []string{"text/plain"}, DefaultOutputModes: []string{"text/plain"},
			SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface("http://"+r.Host+"/rpc", a2a.TransportProtocolJSONRPC)},
		}
		for _, id := range []string{Quick, Work, Ask, Hold} {
			card.Skills = append(card.Skills, a2a.AgentSkill{ID: id, Name: id, Description: id, Tags: []string{"test"}})
		}
		_ = json.NewEncoder(w).Encode(card)
	})
	return mux
}

type executor struct{ *Ends }

func (e executor) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		key := call.Message.Parts[0].Text()
		e.count(key)
		skill, _ := call.Message.Metadata["skillId"].(string)
		if call.StoredTask != nil {
			key, skill = call.StoredTask.History[0].Parts[0].Text(), Work
		} else if !yield(a2a.NewSubmittedTask(call, call.Message), nil) {
			return
		}
		if !yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, nil), nil) || !e.work(ctx, skill, key) {
			return
		}
		if skill == Ask {
			question := a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart("Your name?"))
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, question), nil)
		} else if yield(a2a.NewArtifactEvent(call, a2a.NewTextPart(resultFor(key))), nil) {
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
		}
	}
}

func (executor) Cancel(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCanceled, nil), nil)
	}
}

func stringField(name string) json.RawMessage {
	return fmt.Appendf(nil, `{"type":"object","properties":{%q:{"type":"string"}},"required":[%[1]q]}`, name)
}

func (e *Ends) server(capabilities *mcp.ServerCapabilities) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "counting", Version: "1"}, &mcp.ServerOptions{Capabilities: capabilities})
	for _, name := range []string{Quick, Work, Wipe, Ask, Hold} {
		hints := &mcp.ToolAnnotations{DestructiveHint: new(name == Wipe)}
		server.AddTool(&mcp.Tool{Name: name, InputSchema: stringField("message"), Annotations: hints}, e.callTool)
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, MaxRequestBodyBytes: 32 << 20, PropagateRequestCancellation: true})
}

func (e *Ends) callTool(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	var arguments struct{ Message string }
	if err := json.Unmarshal(request.Params.Arguments, &arguments); err != nil {
		return nil, err
	}
	if answer, ok := request.Params.InputResponses["q"].(*mcp.ElicitResult); ok {
		e.count(fmt.Sprint(answer.Content["name"]))
	} else if e.count(arguments.Message); request.Params.Name == Ask {
		question := &mcp.ElicitParams{Message: "Your name?", RequestedSchema: stringField("name")}
		return &mcp.CallToolResult{RequestState: "asked", InputRequests: mcp.InputRequestMap{"q": question}}, nil
	}
	if !e.work(ctx, request.Params.Name, arguments.Message) {
		return nil, ctx.Err()
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: resultFor(arguments.Message)}}}, nil
}

// taskingServer adds MCP's tasks extension, which the SDK lacks.
func (e *Ends) taskingServer() http.Handler {
	sdk := e.server(&mcp.ServerCapabilities{Extensions: map[string]any{task.TasksExtension: map[string]any{}}})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		method := r.Header.Get("Mcp-Method")
		if method != "tools/call" && !strings.HasPrefix(method, "tasks/") {
			sdk.ServeHTTP(w, r)
			return
		}
		var request struct {
			ID     json.RawMessage
			Params struct {
				Name, TaskID string
				Arguments    struct{ Message string }
			}
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			return // Its bridge was killed while it wrote.
		}
		key, result := request.Params.TaskID, `"resultType":"complete","status":"working"`
		if method == "tools/call" {
			key, result = request.Params.Arguments.Message, `"resultType":"task","status":"working"`
			e.count(key)
			go func() {
				e.work(e.life, request.Params.Name, key)
				e.done.Store(key, true)
			}()
		} else if _, done := e.done.Load(key); done {
			result = fmt.Sprintf(`"resultType":"complete","status":"completed","result":{"content":[{"type":"text","text":%q}]}`, resultFor(key))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"taskId":%q,"pollIntervalMs":200,%s}}`, request.ID, key, result)
	})
}

// File writes a text to a file that lasts as long as the test, and returns its path.
func File(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
