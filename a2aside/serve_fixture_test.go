package a2aside

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	sdkcard "github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/gorilla/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/bus"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/task"
)

const deskExtension = "urn:desk:ext"

// A deskAgent is the upstream behind the bus. A message's text says what it does.
type deskAgent struct {
	card    *agentcard.Card
	release chan struct{} // lets one "wait" finish
	changes chan task.Change
}

func newDeskAgent() *deskAgent {
	return &deskAgent{release: make(chan struct{}), changes: make(chan task.Change), card: &agentcard.Card{
		Name: "Desk", Description: "Answers tickets.", Version: "2",
		Interfaces:      []agentcard.Interface{{URL: "https://inside.test/rpc", Binding: agentcard.BindingJSONRPC}},
		SecuritySchemes: []byte(`{"inside":{"httpAuthSecurityScheme":{"scheme":"basic"}}}`),
		Extensions:      []agentcard.Extension{{URI: deskExtension}},
		Skills:          []agentcard.Skill{{ID: "tickets", Description: "Finds tickets."}},
	}}
}

func (a *deskAgent) Card(context.Context, *task.Call) (*agentcard.Card, error) { return a.card, nil }

func (a *deskAgent) Watch(ctx context.Context, _ *task.WatchRequest) iter.Seq2[task.Change, error] {
	return func(yield func(task.Change, error) bool) {
		for change := (task.Change{}); yield(change, nil); {
			select {
			case change = <-a.changes:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (a *deskAgent) Send(ctx context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	status := func(state task.State, message *task.Message) task.Event {
		return task.Event{Checkpoint: []byte(`{}`), Status: &task.StatusUpdate{TaskID: "t", Status: task.Status{State: state, Message: message}}}
	}
	artifact := func(appending bool, parts ...task.Part) task.Event {
		return task.Event{Artifact: &task.ArtifactUpdate{TaskID: "t", Append: appending, Artifact: task.Artifact{ID: "a", Parts: parts}}}
	}
	return func(yield func(task.Event, error) bool) {
		answer := []task.Event{artifact(false, request.Message.Parts...)}
		switch request.Message.Text() {
		case "busy":
			yield(task.Event{}, &task.Error{Code: task.Overloaded, Message: "the desk is busy", RetryAfter: 1500 * time.Millisecond})
			return
		case "greet":
			yield(task.Event{Message: task.NewMessage(task.RoleAgent, task.TextPart("hello"))}, nil)
			return
		case "ask":
			tag := rawjson.Set(nil, agentcard.StructuredInputExtension, []byte(`{"type":"input_schema"}`))
			schema := task.Part{Data: []byte(`{"type":"object"}`), Metadata: tag}
			yield(status(task.InputRequired, task.NewMessage(task.RoleAgent, task.TextPart("which?"), schema)), nil)
			return
		case "wait":
			if !yield(status(task.Working, nil), nil) {
				return
			}
			select {
			case <-a.release:
			case <-ctx.Done():
				yield(task.Event{}, task.AsError(ctx.Err()))
				return
			}
		case "count":
			answer = []task.Event{artifact(false, task.TextPart("1")), artifact(true, task.TextPart("2")), artifact(true, task.TextPart("3"))}
		case "big id":
			answer = []task.Event{artifact(false, task.Part{Data: []byte(`{"id":9007199254740993}`)})}
		}
		for _, e := range append(answer, status(task.Completed, nil)) {
			if !yield(e, nil) {
				return
			}
		}
	}
}

func (a *deskAgent) Follow(context.Context, *task.Ref) iter.Seq2[task.Event, error] {
	return task.Fail[task.Event](task.Errorf(task.OutcomeUnknown, "the desk keeps no tasks"))
}

func (a *deskAgent) Cancel(context.Context, *task.Ref) (*task.Task, error) { return nil, nil }

// Query answers with the parameters and the host's capabilities.
func (a *deskAgent) Query(_ context.Context, query *task.Query) (jsontext.Value, error) {
	return rawjson.Set(query.Params, "host", query.Host.Capabilities), nil
}

// A servedDesk is a deskAgent on a real bus, served on one port.
type servedDesk struct {
	*deskAgent
	server *Server
	url    string // of the agent
}

func serveDesk(t testing.TB, options ServerOptions) *servedDesk {
	t.Helper()
	agent := newDeskAgent()
	desk := serveHub(t, openDeskBus(t, agent), options)
	desk.deskAgent = agent
	return desk
}

func serveHub(t testing.TB, hub task.Hub, options ServerOptions) *servedDesk {
	server := NewServer(hub, options)
	port := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		r = r.WithContext(task.WithCaller(r.Context(), task.Caller{Name: name}))
		if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
			server.ServeGRPC(w, r)
			return
		}
		upstream, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/a2a/"), "/")
		server.Serve(w, r, upstream, rest)
	}))
	port.Config.Protocols = new(http.Protocols)
	port.Config.Protocols.SetHTTP1(true)
	port.Config.Protocols.SetUnencryptedHTTP2(true)
	port.Start()
	t.Cleanup(port.Close)
	t.Cleanup(server.Close)
	return &servedDesk{server: server, url: port.URL + "/a2a/desk"}
}

func openDeskBus(t testing.TB, agent task.Agent) *bus.Bus {
	t.Helper()
	hub, err := bus.Open(t.Context(), bus.Options{DataDir: t.TempDir(), Push: NewPusher(http.DefaultClient).Push})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { hub.Close() })
	if _, err := hub.Work(bus.Upstream{Name: "desk", Kind: task.KindAgent, Agent: agent}); err != nil {
		t.Fatal(err)
	}
	if _, err := hub.Card(t.Context(), &task.Call{Upstream: "desk"}); err != nil {
		t.Fatal(err)
	}
	return hub
}

// do makes one HTTP request below the agent's base. headers are names and values.
func (d *servedDesk) do(t *testing.T, method, path, body string, headers ...string) (response http.Response, doc string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, d.url+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	got, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer got.Body.Close()
	read, err := io.ReadAll(got.Body)
	if err != nil {
		t.Fatal(err)
	}
	return *got, string(read)
}

func deskSend(parts string) string {
	return `{"message":{"messageId":"` + task.NewID() + `","role":"ROLE_USER","parts":[` + parts + `]}}`
}

func deskCall(id, method, params string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":` + params + `}`
}

// A servedWire is one way for the official client to call.
type servedWire struct {
	name, version string
	option        a2aclient.FactoryOption
}

func servedWires() []servedWire {
	overSocket := a2aclient.TransportFactoryFn(func(_ context.Context, _ *a2a.AgentCard, face *a2a.AgentInterface) (a2aclient.Transport, error) {
		return a2aclient.NewJSONRPCTransport(face.URL, &http.Client{Transport: scenario.WebSocketTunnel{}}), nil
	})
	return []servedWire{
		{"JSON-RPC", version10, a2aclient.WithJSONRPCTransport(nil)},
		{"JSON-RPC 0.3", version03, a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{})},
		{"HTTP+JSON", version10, a2aclient.WithRESTTransport(nil)},
		{"gRPC", version10, a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials()))},
		{"WebSocket", version10, a2aclient.WithTransport(agentcard.BindingWebSocket, overSocket)},
	}
}

// client returns the official client, which finds the wire on the served card.
func (d *servedDesk) client(t *testing.T, wire servedWire) *a2aclient.Client {
	t.Helper()
	card, err := sdkcard.DefaultResolver.Resolve(t.Context(), d.url+"/.well-known/agent-card.json")
	if err != nil {
		t.Fatal(err)
	}
	client, err := a2aclient.NewFromCard(t.Context(), card, a2aclient.WithDefaultsDisabled(), wire.option)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Destroy() })
	return client
}

func dialServedSocket(ctx context.Context, at *url.URL, header http.Header) (*websocket.Conn, error) {
	conn, response, err := (&websocket.Dialer{Subprotocols: []string{wsSubprotocol}}).DialContext(ctx, at.String(), header)
	if response != nil {
		response.Body.Close()
	}
	return conn, err
}
