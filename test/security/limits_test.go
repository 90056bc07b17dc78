package security

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func checkHops(t *testing.T, w *world, d door) {
	w.stops(d.with("Bridge-Via", strings.Repeat("another.hop,", 15)+"another.hop"), scenario.Answer).says(t, "form a loop")
}

// overloaded checks for a refusal that says when to come back, in each wire's way.
func overloaded(t *testing.T, d door, got reply, reason string) {
	t.Helper()
	got.says(t, reason)
	switch d.wire {
	case grpcWire:
		got.is(t, 429)
	case socket:
		got.says(t, "retryDelay")
	default: // A host gets a tool's error, so that its model can read it.
		if got.Header.Get("Retry-After") == "" || got.Status != http.StatusTooManyRequests && !d.isMCP() {
			t.Errorf("want 429 and Retry-After, got %v with %v", got, got.Header)
		}
	}
}

func checkRate(t *testing.T, w *world, d door) {
	hasty := d.as(tokenOf(d.own("hasty")))
	w.runs(hasty, scenario.Answer)
	overloaded(t, d, w.stops(hasty, scenario.Answer), "calls a second")
	w.runs(d, scenario.Answer)
}

func checkCallsInFlight(t *testing.T, w *world, d door) {
	single, key := d.as(tokenOf(d.own("single"))), rand.Text()
	var first sync.WaitGroup
	first.Go(func() { single.call(scenario.Slow, key) })
	defer first.Wait()
	defer w.Release(key)
	w.Await(t, scenario.Started, key)
	overloaded(t, d, w.stops(single, scenario.Answer), "calls in flight")
	w.runs(d, scenario.Answer)
}

func checkWaiting(t *testing.T, w *world, d door) {
	waiter := d.as(tokenOf(d.own("waiter")))
	id := w.runs(waiter.named(), scenario.Ask).taskID(t)
	overloaded(t, d, w.stops(waiter, scenario.Ask), "wait for an answer")
	waiter.named().answer(id, "Walt").says(t, "hello Walt")
	w.runs(waiter, scenario.Answer)
}

func checkSizes(t *testing.T, w *world, d door) {
	key := rand.Text()
	large := key + strings.Repeat("x", 300<<10)
	w.ran(d, large, 0, d.call(scenario.Answer, large).says(t, "262144|message too big"))
	deep := fmt.Sprintf(`{"message":%q,"data":%s}`, key, strings.Repeat(`{"a":`, 50)+"1"+strings.Repeat("}", 50))
	var got reply
	if d.isMCP() {
		got = d.tool(d.nameOf(scenario.Answer), deep, "")
	} else {
		got = d.send(fmt.Sprintf(`"metadata":{"skillId":%q}`, d.nameOf(scenario.Answer)), `{"data":`+deep+`}`)
	}
	w.ran(d, key, 0, got.says(t, "deep|nest"))
	w.runs(d, scenario.Long).says(t, "131072").omits(t, "añ€")
}

func checkAudit(t *testing.T, w *world, d door) {
	subject, key := rand.Text(), rand.Text()
	d = d.as(w.jwt(authtest.Claims{"sub": subject}))
	d.call(scenario.Answer, key)
	d.call(scenario.Fail, key)
	for skill, outcome := range map[string]string{scenario.Answer: "completed", scenario.Fail: "failed"} {
		w.Log.Await(t, fmt.Sprintf(`"caller":"oauth:%s","upstream":%q,"skill":%q,.*"outcome":%q`, subject, d.upstream, skill, outcome))
	}
	d.call(scenario.Echo, key)
	reply{Body: w.Log.String()}.omits(t, key).
		says(t, `"caller":"oauth:`+subject+`".*"outcome":"unknown-skill"`)
}

func TestAnUpstreamsLimits(t *testing.T) {
	server := testkit.StartServer(t, "http", "")
	bridge := testkit.Start(t, "limits: {callsPerUpstream: 1, waitingPerUpstream: 1}\nmcpServers: {server: {"+server.Keys+"}, other: {"+server.Keys+"}}")
	d := plain(t, bridge.URL(), jsonRPC, "server")
	var first sync.WaitGroup
	first.Go(func() { d.call(scenario.Slow, "one") })
	server.Await(t, scenario.Started, "one")
	overloaded(t, d, d.call(scenario.Answer, "two"), "limit")
	d.to("other").call(scenario.Answer, "two").says(t, "answer to two")
	server.Release("one")
	first.Wait()

	d.call(scenario.Ask, "three").says(t, "Your name")
	overloaded(t, d, d.call(scenario.Ask, "four"), "wait for an answer")
}

func TestAReplyThatNestsTooDeeplyIsRefused(t *testing.T) {
	server := scenario.NewServer(testkit.NewJournal(t), scenario.Stateless)
	server.AddTool(&mcp.Tool{Name: "deep", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: json.RawMessage(strings.Repeat(`{"a":`, 300) + "1" + strings.Repeat("}", 300))}, nil
	})
	bridge := testkit.Start(t, fmt.Sprintf("mcpServers: {server: {url: %q}}", testkit.ServeHTTP(t, server.Streamable())))
	plain(t, bridge.URL(), mcpNew, "server").call("deep", "x").says(t, "256").omits(t, `{"a":`)
}

func connect(t *testing.T, base string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(base, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testkit.Patience))
	return conn
}

// startUpload begins a request that declares size bytes, and sends only the first.
func startUpload(t *testing.T, base, token string, size int) net.Conn {
	conn := connect(t, base)
	fmt.Fprintf(conn, "POST /a2a HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", token, size)
	if line, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, "100") {
		t.Fatalf("the upload was met with %q", line)
	}
	fmt.Fprint(conn, "{")
	return conn
}

func TestLargeRequestsShareOneBudgetOnEveryWire(t *testing.T) {
	bridge := testkit.Start(t, fmt.Sprintf(`
limits: {requestSize: 1MiB, bufferedBytes: 1MiB}
agents: {agent: {%s}}
mcpServers: {server: {%s}}
callers: {alice: {token: token-of-alice}, bob: {token: token-of-bob}}`, testkit.StartAgent(t).Keys, testkit.StartServer(t, "http", "").Keys))
	startUpload(t, bridge.URL(), tokenOf("alice"), 500<<10)
	large := strings.Repeat("x", 40<<10)
	for _, d := range doorsTo(bridge.URL()) {
		d.t = t
		t.Log(d)
		overloaded(t, d, d.as(tokenOf("alice")).call(scenario.Answer, large), "bufferedBytes")
		d.as(tokenOf("alice")).call(scenario.Answer, "small").says(t, "answer to small")
		d.as(tokenOf("bob")).call(scenario.Answer, large).says(t, "answer to xxx")
	}
}

func TestAClientThatReadsOnlyAfterSendingIsToldWhyItWasRefused(t *testing.T) {
	bridge := testkit.Start(t, "limits: {requestSize: 1MiB}\nagents: {agent: {"+testkit.StartAgent(t).Keys+"}}")
	body := strings.Repeat(" ", 32<<20) // More than the sockets hold.
	for _, path := range []string{"/mcp", "/a2a/agent", "/a2a/agent/message:send"} {
		for _, length := range []int{len(body), inChunks} {
			got, _ := sendThenRead(t, bridge.URL(), path, body, length)
			got.is(t, http.StatusRequestEntityTooLarge).says(t, "1048576")
		}
	}
}

func TestARequestInChunksKeepsItsConnectionUnlessTheyAreScarce(t *testing.T) {
	for connections, scarce := range map[int]bool{100: false, 1: true} {
		bridge := testkit.Start(t, fmt.Sprintf("limits: {connections: %d}\nagents: {agent: {%s}}", connections, testkit.StartAgent(t).Keys))
		got, closes := sendThenRead(t, bridge.URL(), "/a2a/agent", request("ListTasks", "{}"), inChunks)
		if got.is(t, http.StatusOK); closes != scarce {
			t.Errorf("with a limit of %d, the connection closes: %t", connections, closes)
		}
	}
}

// inChunks is the length of a body that declares none.
const inChunks = -1

// sendThenRead posts the whole body before it reads anything.
func sendThenRead(t *testing.T, base, path, body string, length int) (got reply, closes bool) {
	t.Helper()
	upload, _ := http.NewRequest(http.MethodPost, base+path, strings.NewReader(body))
	upload.Header.Set("Content-Type", "application/json")
	upload.ContentLength = int64(length)
	conn := connect(t, base)
	if err := upload.Write(conn); err != nil {
		t.Fatalf("sending to %s with length %d: %v", path, length, err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), upload)
	if err != nil {
		t.Fatalf("reading from %s: %v", path, err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return reply{Status: response.StatusCode, Body: string(text)}, response.Close
}

func TestAConnectionPastTheLimitIsToldSo(t *testing.T) {
	bridge := testkit.Start(t, "limits: {connections: 2}\nagents: {agent: {"+testkit.StartAgent(t).Keys+"}}")
	d, held := plain(t, bridge.URL(), jsonRPC, "agent"), startUpload(t, bridge.URL(), "none", 10)
	startUpload(t, bridge.URL(), "none", 10)
	overloaded(t, d, d.call(scenario.Answer, "one"), "connections open")
	d.http("GET", "/healthz", "").is(t, 200)
	held.Close()
	testkit.Eventually(t, "a call to be served", func() bool { return d.call(scenario.Answer, "one").Status == 200 })
}

func TestSlowClientsAreDropped(t *testing.T) {
	bridge := testkit.Start(t, fmt.Sprintf("limits: {slowClient: 500ms}\nmcpServers: {server: {url: %q}}", bulkServer(t)))
	if _, err := io.ReadAll(startUpload(t, bridge.URL(), "none", 100<<10)); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a stalled upload was waited for")
	}

	// With one place for it, another connection gets in only once this one is dropped.
	bridge = testkit.Start(t, fmt.Sprintf("limits: {slowClient: 500ms, connections: 1}\nmcpServers: {server: {url: %q}}", bulkServer(t)))
	d := plain(t, bridge.URL(), jsonRPC, "server").with("A2A-Version", "1.0")
	unread, err := d.open("POST", d.path(), strings.NewReader(request("SendMessage", `{"message":`+d.message("", `{"text":"12000000"}`)+`}`)))
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Body.Close()
	testkit.Eventually(t, "the reader to be dropped", func() bool { return d.http("GET", "/metrics", "").Status == 200 })
	if _, err := io.ReadAll(unread.Body); err == nil {
		t.Error("a reply that nobody read was kept")
	}
}
