package scenarios

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func get(t testing.TB, url string) testkit.Reply { return do(t, http.MethodGet, url, "") }

func post(t testing.TB, url, body string) testkit.Reply { return do(t, http.MethodPost, url, body) }

func do(t testing.TB, method, url, body string) testkit.Reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "A2a-Version": {"1.0"}}
	return testkit.Do(t, request)
}

// startWithDeadUpstreams has one agent and one server that work, and one of each that is down.
func startWithDeadUpstreams(t *testing.T) *testkit.Bridge {
	dead := testkit.ServeHTTP(t, http.HandlerFunc(hangUpOn))
	return testkit.Start(t, fmt.Sprintf("agents: {agent: {%s}, dead-agent: %s}\nmcpServers: {server: {%s}, dead-server: %[2]s}",
		testkit.StartAgent(t).Keys, dead, testkit.StartServer(t, "http", newest).Keys))
}

// hangUpOn is an upstream that is down. A closed port would do, but another test might get it.
func hangUpOn(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func wantRPCError(t *testing.T, err error, code int64, words ...string) {
	t.Helper()
	refusal, isRPC := errors.AsType[*jsonrpc.Error](err)
	if !isRPC || refusal.Code != code {
		t.Fatalf("got %v, want error %d", err, code)
	}
	mentions(t, refusal.Message, words...)
}

func TestMalformedJSONGetsTheProtocolsOwnError(t *testing.T) {
	t.Parallel()
	bridge := startWithDeadUpstreams(t)
	for _, path := range []string{"/mcp", "/mcp/agent", "/a2a", "/a2a/server"} {
		for body, code := range map[string]string{
			`{"jsonrpc":"2.0","id":1,`:               "-32700",
			"\xff\xfe":                               "-32700",
			`{"jsonrpc":"2.0","id":1,"method":7}`:    "-32600",
			`{"jsonrpc":"1.0","id":1,"method":"no"}`: "-32600",
		} {
			mentions(t, post(t, bridge.URL()+path, body).Body, `"code":`+code)
		}
	}
	mentions(t, post(t, bridge.URL()+"/a2a", `{"jsonrpc":"2.0","id":1,"method":"Nothing"}`).Body, `"code":-32601`, "Nothing")
	mentions(t, post(t, bridge.URL()+"/a2a", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"parts":7}}}`).Body, `"code":-32602`, "parts")
	overREST := post(t, bridge.URL()+"/a2a/server/message:send", `{"message":`)
	same(t, overREST.Status, http.StatusBadRequest)
	mentions(t, overREST.Body, "INVALID_ARGUMENT")

	reader, writer := pipesTo(t, bridge, "")
	go fmt.Fprintln(writer, `{"jsonrpc":`)
	refusal := make([]byte, 4096)
	length, _ := reader.Read(refusal)
	mentions(t, string(refusal[:length]), `"code":-32700`)

	openSession(t, &mcp.IOTransport{Reader: reader, Writer: writer}, newest, nil).say("agent__answer", "stdio").says("answer to stdio")
	hostAt(t, mcpURL(bridge, "")).say("agent__answer", "http").says("answer to http")
	clientAt(t, bridge.URL()).send(forSkill("server__answer", text("a2a")), a2a.TaskStateCompleted, "answer to a2a")
}

func TestAHostsBadCallGetsItsCause(t *testing.T) {
	t.Parallel()
	bridge := startWithDeadUpstreams(t)
	forEachHost(t, func(t *testing.T, kind hostKind) {
		host := kind.open(t, bridge, "", nil)
		_, err := host.CallTool(t.Context(), &mcp.CallToolParams{Name: "agent__nothing"})
		wantRPCError(t, err, jsonrpc.CodeInvalidParams, "agent__nothing")
		host.call("agent__answer", arguments{}).failsWith("message")
		host.call("agent__answer", arguments{"message": "hi", "files": []arguments{{"base64": "not base64!"}}}).failsWith("base64")
		host.call("bridge_wait", arguments{"task_id": "made-up"}).failsWith("made-up")
		host.say("dead-agent__answer", "hi").failsWith("dead-agent", "no Agent Card")
		kind.open(t, bridge, "dead-agent", nil).say(scenario.Answer, "hi").failsWith("dead-agent")
		host.say("agent__answer", "still").says("answer to still")
	})
}

func TestAClientsBadCallGetsItsCause(t *testing.T) {
	t.Parallel()
	bridge := startWithDeadUpstreams(t)
	forEachClient(t, func(t *testing.T, kind clientKind) {
		client := kind.open(t, bridge.URL())
		refused := func(m *a2a.Message, want error, words ...string) {
			t.Helper()
			result, err := client.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: m})
			if !errors.Is(err, want) {
				t.Fatalf("got %s and error %v, want %v", asJSON(result), err, want)
			}
			mentions(t, err.Error(), words...)
		}
		refused(forSkill("server__nothing", text("hi")), a2a.ErrInvalidParams, "server__nothing")
		refused(message(a2a.NewDataPart(arguments{"tool": "nothing", "arguments": arguments{}})), a2a.ErrInvalidParams, "nothing")
		refused(forSkill("server__answer", a2a.NewDataPart(arguments{"message": 7})), a2a.ErrInvalidParams, "message", "string")
		refused(replyTo(&a2a.Task{ID: "made-up"}, text("hi")), a2a.ErrTaskNotFound)
		if _, err := client.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: forSkill("dead-server__answer", text("hi"))}); err == nil {
			t.Error("a server that is down answered")
		} else {
			mentions(t, err.Error(), "dead-server", "the connection")
		}
		refused(message(text(`{"tool":"dead-server__answer"}`)), a2a.ErrInvalidParams, "unavailable: dead-server")
		client.send(forSkill("server__answer", text("still")), a2a.TaskStateCompleted, "answer to still")
	})
}
