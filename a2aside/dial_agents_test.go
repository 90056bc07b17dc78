package a2aside

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	grpc03 "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	grpc10 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/task"
)

type dialledWire struct{ name, binding, version string }

var dialledWires = []dialledWire{
	{"jsonrpc", agentcard.BindingJSONRPC, version10},
	{"rest", agentcard.BindingREST, version10},
	{"grpc", agentcard.BindingGRPC, version10},
	{"websocket", agentcard.BindingWebSocket, version10},
	{"jsonrpc-0.3", agentcard.BindingJSONRPC, version03},
	{"rest-0.3", agentcard.BindingREST, version03},
	{"grpc-0.3", agentcard.BindingGRPC, version03},
}

// A loopbackSite is an HTTP/1.1 and h2c server whose connections can be counted and cut.
type loopbackSite struct {
	*httptest.Server
	mu    sync.Mutex
	conns []net.Conn
}

func startLoopbackSite(t testing.TB, handler http.Handler) *loopbackSite {
	site := &loopbackSite{Server: httptest.NewUnstartedServer(handler)}
	site.Config.Protocols = new(http.Protocols)
	site.Config.Protocols.SetHTTP1(true)
	site.Config.Protocols.SetUnencryptedHTTP2(true)
	site.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		site.mu.Lock()
		defer site.mu.Unlock()
		site.conns = append(site.conns, conn)
		return ctx
	}
	site.Start()
	t.Cleanup(site.stop)
	return site
}

func (s *loopbackSite) connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

func (s *loopbackSite) cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		conn.Close()
	}
}

func (s *loopbackSite) stop() {
	s.Listener.Close()
	s.cut()
	s.Close()
}

// An sdkAgent is built on a2a-go, and does what its message's first word says.
type sdkAgent struct {
	*loopbackSite
	runs      atomic.Int32
	started   chan *a2asrv.ExecutorContext
	proceed   chan struct{} // lets a held task go on
	cancelled chan struct{}
	params    atomic.Pointer[a2asrv.CallContext]
}

// startSDKAgent serves one wire. Its card states the version given, true or not.
func startSDKAgent(t *testing.T, w dialledWire, stated, tenant string) *sdkAgent {
	agent := &sdkAgent{started: make(chan *a2asrv.ExecutorContext, 64), proceed: make(chan struct{}), cancelled: make(chan struct{}, 8)}
	extended := &a2a.AgentCard{
		Name: "sdk", Version: "1", Capabilities: a2a.AgentCapabilities{Streaming: true},
		SupportedInterfaces: []*a2a.AgentInterface{{URL: "/a2a", ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version}},
		Skills:              []a2a.AgentSkill{{ID: "secret", Name: "Secret"}},
	}
	handler := a2asrv.NewHandler(agent, a2asrv.WithExtendedAgentCard(extended), a2asrv.WithLogger(slog.New(slog.DiscardHandler)))
	rpc := grpc.NewServer()
	var api http.Handler
	switch w.name {
	case "jsonrpc":
		api = a2asrv.NewJSONRPCHandler(handler)
	case "rest":
		if api = a2asrv.NewRESTHandler(handler); tenant != "" {
			api = a2asrv.NewTenantRESTHandler("/{*}", handler)
		}
	case "grpc":
		grpc10.NewHandler(handler).RegisterWith(rpc)
	case "websocket":
		api = scenario.WebSocketFront(a2asrv.NewJSONRPCHandler(handler), nil)
	case "jsonrpc-0.3":
		api = a2av0.NewJSONRPCHandler(handler)
	case "rest-0.3":
		api = a2av0.NewRESTHandler(handler)
	case "grpc-0.3":
		grpc03.NewHandler(handler).RegisterWith(rpc)
	}
	agent.loopbackSite = startLoopbackSite(t, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/.well-known/agent-card.json":
			fmt.Fprintf(rw, `{"name":"sdk","capabilities":{"streaming":true,"extendedAgentCard":true},"skills":[{"id":"echo"}],
				"supportedInterfaces":[{"url":"http://%s/a2a","protocolBinding":%q,"protocolVersion":%q,"tenant":%q}]}`, r.Host, w.binding, stated, tenant)
		case api == nil:
			rpc.ServeHTTP(rw, r)
		default:
			http.StripPrefix("/a2a", api).ServeHTTP(rw, r)
		}
	}))
	return agent
}

func (a *sdkAgent) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		a.runs.Add(1)
		if params, ok := a2asrv.CallContextFrom(ctx); ok {
			a.params.Store(params)
		}
		a.started <- call
		say := func(state a2a.TaskState, text string) bool {
			return yield(a2a.NewStatusUpdateEvent(call, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(text))), nil)
		}
		held := func() bool {
			select {
			case <-a.proceed:
				return true
			case <-ctx.Done():
				return false
			}
		}
		word := call.Message.Parts[0].Text()
		if word == "message" {
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("no task")), nil)
			return
		}
		if word == "late" && !held() || call.StoredTask == nil && !yield(a2a.NewSubmittedTask(call, call.Message), nil) {
			return
		}
		switch word {
		case "ask":
			say(a2a.TaskStateInputRequired, "which?")
		case "sign-in":
			say(a2a.TaskStateAuthRequired, "sign in first")
		case "draw":
			image := a2a.NewRawPart([]byte("\x89PNG\r\n"))
			image.MediaType = "image/png"
			_ = yield(a2a.NewArtifactEvent(call, image), nil) && say(a2a.TaskStateCompleted, "done")
		case "fail":
			say(a2a.TaskStateFailed, "no seats")
		case "hold", "late":
			first := a2a.NewArtifactEvent(call, a2a.NewTextPart("one "))
			_ = yield(first, nil) && say(a2a.TaskStateWorking, "holding") && held() &&
				yield(a2a.NewArtifactUpdateEvent(call, first.Artifact.ID, a2a.NewTextPart("two")), nil) && say(a2a.TaskStateCompleted, "done")
		default:
			_ = yield(a2a.NewArtifactEvent(call, call.Message.Parts...), nil) && say(a2a.TaskStateCompleted, "done")
		}
	}
}

func (a *sdkAgent) Cancel(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		a.cancelled <- struct{}{}
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCanceled, nil), nil)
	}
}

func dialForTest(t testing.TB, options ClientOptions) *Client {
	transport := new(http.Transport)
	options.Name, options.HTTPClient = "travel", &http.Client{Transport: transport}
	client := NewClient(options)
	t.Cleanup(func() { client.Close(); transport.CloseIdleConnections() })
	return client
}

// A dialledTurn is what the bus would know after a turn.
type dialledTurn struct {
	task.Task
	events     []task.Event
	checkpoint []byte
	err        error
}

// foldTurn runs a turn. watch, if set, sees each event and may end it.
func foldTurn(events iter.Seq2[task.Event, error], watch func(task.Event) bool) *dialledTurn {
	turn := new(dialledTurn)
	for event, err := range events {
		if turn.err = err; err != nil {
			break
		}
		turn.Apply(event)
		if turn.events = append(turn.events, event); event.Checkpoint != nil {
			turn.checkpoint = event.Checkpoint
		}
		if watch != nil && !watch(event) {
			break
		}
	}
	return turn
}

func textRequest(text string) *task.Request {
	return &task.Request{Message: task.NewMessage(task.RoleUser, task.TextPart(text))}
}

func sendText(t testing.TB, client *Client, text string) *dialledTurn {
	return foldTurn(client.Send(t.Context(), textRequest(text)), nil)
}

// answer sends the next message of a task, under the ids that the bus gave it.
func (d *dialledTurn) answer(t *testing.T, client *Client, text string) *dialledTurn {
	request := textRequest(text)
	request.Message.TaskID, request.Checkpoint, request.Pending = "the-bus-id", d.checkpoint, d.Status
	return foldTurn(client.Send(t.Context(), request), nil)
}

// text joins each artifact's chunks, and the artifacts with "|".
func (d *dialledTurn) text() string {
	var artifacts []string
	for _, artifact := range d.Artifacts {
		artifacts = append(artifacts, strings.ReplaceAll((&task.Message{Parts: artifact.Parts}).Text(), "\n", ""))
	}
	return strings.Join(artifacts, "|")
}

func (d *dialledTurn) want(t *testing.T, state task.State, text string) *dialledTurn {
	t.Helper()
	if d.err != nil || d.Status.State != state || d.text() != text {
		t.Fatalf("got %q with %.200q and error %v, want %q with %.200q", d.Status.State, d.text(), d.err, state, text)
	}
	return d
}

func wantDialError(t *testing.T, err error, code task.Code, words ...string) {
	t.Helper()
	if task.CodeOf(err) != code {
		t.Fatalf("got %q (%v), want %q", task.CodeOf(err), err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
}

// saysText reports whether an event's status has this message.
func saysText(e task.Event, text string) bool {
	var folded task.Task
	folded.Apply(e)
	return folded.Status.Message.Text() == text
}
