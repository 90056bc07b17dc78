package security

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/gorilla/websocket"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/testkit"
)

// The wires. The clients here are bare, since an SDK would hide a status or a
// header, and would not send what these tests need to.
const (
	mcpNew    = "mcp-2026"
	mcpOld    = "mcp-2025"
	jsonRPC   = "jsonrpc"
	jsonRPC03 = "jsonrpc-0.3"
	rest      = "rest"
	grpcWire  = "grpc"
	socket    = "websocket"
)

// A door is one way in, to one upstream, for one caller.
type door struct {
	t        testing.TB
	base     string
	wire     string
	upstream string
	merged   bool // at /mcp or /a2a, and not under the upstream's name
	header   http.Header
	tls      *tls.Config
	// form is the content with which a host fills in any form; "" to show none.
	form string
}

// doorsTo returns every way to the upstreams named agent and server.
func doorsTo(base string) (doors []door) {
	for _, wire := range []string{mcpNew, mcpOld, jsonRPC, jsonRPC03, rest, grpcWire, socket} {
		d := door{base: base, wire: wire}
		all := d.to("server")
		if all.merged = true; d.isMCP() {
			all.upstream = "agent"
		}
		doors = append(doors, all, d.to("agent"), d.to("server"))
	}
	return doors
}

func (d door) isMCP() bool    { return d.wire == mcpNew || d.wire == mcpOld }
func (d door) toServer() bool { return strings.HasPrefix(d.upstream, "server") }
func (d door) String() string { return d.wire + strings.ReplaceAll(d.path(), "/", "_") }

func (d door) to(upstream string) door { d.upstream = upstream; return d }

// named returns the plain A2A door to the same upstream.
func (d door) named() door { d.wire, d.merged = jsonRPC, false; return d }

func (d door) as(token string) door { return d.with("Authorization", "Bearer "+token) }

func (d door) with(name, value string) door {
	header := http.Header{}
	maps.Copy(header, d.header)
	header.Set(name, value)
	d.header = header
	return d
}

func (d door) path() string {
	side := "/a2a"
	if d.isMCP() {
		side = "/mcp"
	}
	if d.merged {
		return side
	}
	return side + "/" + d.upstream
}

func (d door) nameOf(skill string) string {
	if d.merged {
		return d.upstream + "__" + skill
	}
	return skill
}

// A reply is what came back on any wire. A gRPC status is given as HTTP's, and
// a connection that failed has the status 0.
type reply testkit.Reply

func (r reply) String() string { return fmt.Sprintf("%d %.1500s", r.Status, r.Body) }

func (r reply) find(t testing.TB, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(r.Body)
	if match == nil {
		t.Fatalf("nothing matches %s in %v", pattern, r)
	}
	return match[1]
}

func (r reply) taskID(t testing.TB) string {
	t.Helper()
	return r.find(t, `"id":\s*"([0-9a-f-]{36})"`)
}

// says fails the test unless the body matches each pattern.
func (r reply) says(t testing.TB, patterns ...string) reply {
	t.Helper()
	for _, pattern := range patterns {
		r.find(t, "("+pattern+")")
	}
	return r
}

func (r reply) omits(t testing.TB, texts ...string) reply {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Body, text) {
			t.Fatalf("%q is in %v", text, r)
		}
	}
	return r
}

func (r reply) is(t testing.TB, status int) reply {
	t.Helper()
	if r.Status != status {
		t.Fatalf("want status %d, got %v", status, r)
	}
	return r
}

// call runs a skill whose one argument is key.
func (d door) call(skill, key string) reply {
	if d.isMCP() {
		return d.tool(d.nameOf(skill), `{"message":"`+key+`"}`, "")
	}
	return d.send(fmt.Sprintf(`"metadata":{"skillId":%q}`, d.nameOf(skill)), `{"text":"`+key+`"}`)
}

// answer sends a task its next message.
func (d door) answer(taskID, text string) reply {
	if d.isMCP() {
		return d.tool("bridge_reply", fmt.Sprintf(`{"task_id":%q,"message":%q}`, taskID, text), "")
	}
	return d.send(fmt.Sprintf(`"taskId":%q`, taskID), fmt.Sprintf(`{"text":%q}`, text))
}

// offer returns the skills or tools that the caller is shown.
func (d door) offer() reply {
	if d.isMCP() {
		return d.mcp("tools/list", "", "")
	}
	return d.a2a("GetExtendedAgentCard", `{}`)
}

// send sends a message with one part and some other members.
func (d door) send(members, part string) reply {
	return d.a2a("SendMessage", `{"message":`+d.message(members, part)+`}`)
}

func (d door) message(members, part string) string {
	role := `"role":"ROLE_USER"`
	if d.wire == jsonRPC03 {
		kind, _, _ := strings.Cut(part[1:], ":")
		role, part = `"kind":"message","role":"user"`, `{"kind":`+kind+","+part[1:]
	}
	return `{"messageId":"` + rand.Text() + `",` + role + `,"parts":[` + part + `]` + strings.TrimSuffix(","+members, ",") + `}`
}

func (d door) tool(name, arguments, members string) reply {
	params := `"name":"` + name + `","arguments":` + arguments
	got := d.mcp("tools/call", name, params+members)
	if d.form == "" || members != "" || !strings.Contains(got.Body, `"requestState"`) {
		return got
	}
	return d.tool(name, arguments, d.filledIn(got))
}

// filledIn returns the members with which a host comes back from a question.
func (d door) filledIn(asked reply) string {
	return fmt.Sprintf(`,"requestState":%q,"inputResponses":{%q:{"action":"accept","content":%s}}`,
		asked.find(d.t, `"requestState":"([^"]+)"`), asked.find(d.t, `"inputRequests":\{"([^"]+)"`), d.form)
}

// mcp sends a request, on the old wire in a new session unless d has one.
func (d door) mcp(method, name, members string) reply {
	if d.wire == mcpNew {
		meta := `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":` + d.capabilities() + `}`
		d = d.with("Mcp-Protocol-Version", "2026-07-28").with("Mcp-Method", method).with("Mcp-Name", name)
		members = strings.TrimSuffix(meta+","+members, ",")
	} else if d.header.Get("Mcp-Session-Id") == "" {
		var began reply
		if d, began = d.inSession(); began.Header.Get("Mcp-Session-Id") == "" {
			return began
		}
	}
	return d.http(http.MethodPost, d.path(), request(method, "{"+members+"}"))
}

func (d door) capabilities() string {
	if d.form == "" {
		return `{}`
	}
	return `{"elicitation":{"form":{}}}`
}

func (d door) inSession() (door, reply) {
	began := d.http(http.MethodPost, d.path(), request("initialize",
		`{"protocolVersion":"2025-11-25","clientInfo":{"name":"test","version":"1"},"capabilities":`+d.capabilities()+`}`))
	return d.with("Mcp-Session-Id", began.Header.Get("Mcp-Session-Id")), began
}

func request(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
}

// a2a runs an operation, given by its name and parameters in version 1.0.
func (d door) a2a(method, params string) reply {
	forms := map[string][3]string{ // In version 0.3, and in REST.
		"SendMessage":                      {"message/send", "POST", "/message:send"},
		"SendStreamingMessage":             {"message/stream", "POST", "/message:stream"},
		"GetTask":                          {"tasks/get", "GET", "/tasks/ID"},
		"CancelTask":                       {"tasks/cancel", "POST", "/tasks/ID:cancel"},
		"SubscribeToTask":                  {"tasks/resubscribe", "POST", "/tasks/ID:subscribe"},
		"ListTasks":                        {"", "GET", "/tasks"},
		"CreateTaskPushNotificationConfig": {"tasks/pushNotificationConfig/set", "POST", "/tasks/ID/pushNotificationConfigs"},
		"ListTaskPushNotificationConfigs":  {"tasks/pushNotificationConfig/list", "GET", "/tasks/ID/pushNotificationConfigs"},
		"DeleteTaskPushNotificationConfig": {"tasks/pushNotificationConfig/delete", "DELETE", "/tasks/ID/pushNotificationConfigs/hook"},
		"GetExtendedAgentCard":             {"agent/getAuthenticatedExtendedCard", "GET", "/extendedAgentCard"},
	}[method]
	if d.wire == jsonRPC03 && forms[0] != "" {
		return d.http(http.MethodPost, d.path(), request(forms[0], pushParams03(method, params)))
	}
	switch d = d.with("A2A-Version", "1.0"); d.wire {
	case rest:
		path := d.path() + forms[2]
		if strings.Contains(forms[2], "ID") {
			path = strings.Replace(path, "ID", cmp.Or(rawjson.GetString([]byte(params), "taskId"), rawjson.GetString([]byte(params), "id")), 1)
		}
		return d.http(forms[1], path, params)
	case grpcWire:
		return d.grpc(method, params)
	case socket:
		conn, refused := d.dial()
		if conn == nil {
			return refused
		}
		defer conn.Close()
		return exchange(conn, request(method, params))
	}
	return d.http(http.MethodPost, d.path(), request(method, params))
}

func pushParams03(method, params string) string {
	if !strings.Contains(method, "Push") {
		return params
	}
	return fmt.Sprintf(`{"id":%[1]q,"taskId":%[1]q,"pushNotificationConfigId":"hook","pushNotificationConfig":%s}`,
		rawjson.GetString([]byte(params), "taskId"), params)
}

// open sends a request on a connection of its own.
func (d door) open(method, path string, body io.Reader) (*http.Response, error) {
	transport := &http.Transport{TLSClientConfig: d.tls.Clone(), DisableKeepAlives: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(d.wire != grpcWire)
	transport.Protocols.SetHTTP2(d.wire == grpcWire)
	transport.Protocols.SetUnencryptedHTTP2(d.wire == grpcWire)
	sent, err := http.NewRequestWithContext(d.t.Context(), method, d.base+path, body)
	if err != nil {
		return nil, err
	}
	sent.Header.Set("Content-Type", "application/json")
	maps.Copy(sent.Header, d.header)
	sent.Host = cmp.Or(d.header.Get("Host"), sent.Host)
	return (&http.Client{Transport: transport, Timeout: testkit.Patience}).Do(sent)
}

// http reads a whole response, and fills in the forms that come on its stream.
func (d door) http(method, path, body string) reply {
	response, err := d.open(method, path, strings.NewReader(body))
	if err != nil {
		return reply{Body: err.Error()}
	}
	defer response.Body.Close()
	var text strings.Builder
	for lines := bufio.NewReader(response.Body); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		text.WriteString(line)
		if data, ok := strings.CutPrefix(line, "data:"); ok && d.form != "" && rawjson.GetString([]byte(data), "method") == "elicitation/create" {
			d.http(http.MethodPost, path, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept","content":%s}}`, rawjson.Get([]byte(data), "id"), d.form))
		}
	}
	maps.Copy(response.Header, response.Trailer)
	return reply{response.StatusCode, response.Header, text.String()}
}

func (d door) grpc(method, params string) reply {
	rpc := a2apb.File_a2av1_proto.Services().Get(0).Methods().ByName(protoreflect.Name(method))
	in, out := dynamicpb.NewMessage(rpc.Input()), dynamicpb.NewMessage(rpc.Output())
	if err := (protojson.UnmarshalOptions{RecursionLimit: 1 << 20}).Unmarshal([]byte(params), in); err != nil {
		return reply{Body: err.Error()}
	}
	if !d.merged {
		in.Set(rpc.Input().Fields().ByName("tenant"), protoreflect.ValueOfString(d.upstream))
	}
	frame, _ := proto.MarshalOptions{}.MarshalAppend(make([]byte, 5), in)
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-5))
	got := d.with("Content-Type", "application/grpc").http(http.MethodPost, fmt.Sprintf("/%s/%s", rpc.Parent().FullName(), method), string(frame))
	if status := got.Header.Get("Grpc-Status"); status != "0" && got.Status == http.StatusOK {
		got.Body, _ = url.PathUnescape(got.Header.Get("Grpc-Message"))
		got.Status = map[string]int{"3": 400, "5": 404, "7": 403, "8": 429, "9": 400, "14": 503, "16": 401}[status]
	} else if status == "0" && proto.Unmarshal([]byte(got.Body)[5:], out) == nil {
		doc, _ := protojson.Marshal(out)
		got.Body = string(doc)
	}
	return got
}

// dial opens a WebSocket, or returns why it could not.
func (d door) dial() (*websocket.Conn, reply) {
	dialer := websocket.Dialer{TLSClientConfig: d.tls, Subprotocols: []string{"a2a.v1"}, WriteBufferSize: 64 << 10}
	conn, response, err := dialer.DialContext(d.t.Context(), "ws"+strings.TrimPrefix(d.base, "http")+d.path()+"/ws", d.header)
	if response == nil {
		return nil, reply{Body: err.Error()}
	}
	defer response.Body.Close()
	var body bytes.Buffer
	_, _ = body.ReadFrom(response.Body)
	return conn, reply{response.StatusCode, response.Header, body.String()}
}

func exchange(conn *websocket.Conn, doc string) reply {
	_ = conn.WriteMessage(websocket.TextMessage, []byte(doc)) // A refusal may cut it short, and is read next.
	_, answer, err := conn.ReadMessage()
	if err != nil {
		return reply{Body: err.Error()}
	}
	return reply{Status: http.StatusOK, Body: string(answer)}
}
