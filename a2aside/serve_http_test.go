package a2aside

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

func TestServeAnswersAndRefusesHTTPRequests(t *testing.T) {
	desk := serveDesk(t, ServerOptions{MaxRequestBytes: 2000, MaxDepth: 20})
	hello := deskSend(`{"text":"hello"}`)
	large := deskSend(`{"text":"` + strings.Repeat("x", 2000) + `"}`)
	deep := deskSend(`{"data":` + strings.Repeat("[", 30) + strings.Repeat("]", 30) + `}`)
	webhook := func(members string) string {
		return deskCall("1", "CreateTaskPushNotificationConfig", `{"task_id":"t",`+members+`}`)
	}
	for _, c := range []struct {
		name, request, body string // request is the method and the path; POST to the base by default
		headers             []string
		status              int
		want                string
	}{
		{name: "no version", body: deskCall("1", "SendMessage", hello), want: "TASK_STATE_COMPLETED"},
		{name: "patch version", body: deskCall("1", "SendMessage", hello), headers: []string{"A2A-Version", "1.0.1"}, want: "TASK_STATE_COMPLETED"},
		{name: "0.3 by its method", body: deskCall("1", "message/send", hello), want: `"state":"completed"`},
		{name: "unknown version", body: deskCall("1", "SendMessage", hello), headers: []string{"A2A-Version", "9.9"}, want: "-32009"},
		{name: "version in the query", request: "GET /tasks?A2A-Version=0.3", status: 400, want: "VERSION_NOT_SUPPORTED"},
		{name: "the other version's method", body: deskCall("1", "message/send", hello), headers: []string{"A2A-Version", "1.0"}, want: `there it is \"SendMessage\"`},
		{name: "unknown method", body: deskCall("1", "Dance", "{}"), want: "-32601"},
		{name: "malformed", body: `{"jsonrpc":`, want: `"id":null,"error":{"code":-32700`},
		{name: "batch", body: `[]`, want: "-32600"},
		{name: "no id", body: `{"jsonrpc":"2.0","method":"ListTasks"}`, want: "-32600"},
		{name: "a response", body: `{"jsonrpc":"2.0","id":1,"result":{}}`, want: "-32600"},
		{name: "no params", body: `{"jsonrpc":"2.0","id":1,"method":"ListTasks"}`, headers: []string{"Authorization", "new"}, want: `{"tasks":[],"nextPageToken":"","pageSize":50,"totalSize":0}`},
		{name: "params by position", body: deskCall("1", "GetTask", `["t"]`), want: "-32602"},
		{name: "no message", body: deskCall("1", "SendMessage", "{}"), want: `"field":"message"`},
		{name: "bad role", body: deskCall("1", "SendMessage", strings.Replace(hello, "ROLE_USER", "boss", 1)), want: `"field":"message.role"`},
		{name: "no message id", body: deskCall("1", "SendMessage", strings.Replace(hello, "messageId", "x", 1)), want: `"field":"message.messageId"`},
		{name: "wrong type", body: deskCall("1", "SendMessage", deskSend(`{"text":5}`)), want: `"field":"text"`},
		{name: "negative history", body: deskCall("1", "GetTask", `{"id":"t","history_length":-1}`), want: `"field":"historyLength"`},
		{name: "no task id", body: deskCall("1", "CancelTask", `{}`), want: `"field":"id"`},
		{name: "webhook is no URL", body: webhook(`"url":"hook"`), want: `"field":"url"`},
		{name: "line end in a token", body: webhook(`"url":"http://hook.test","token":"a\nb"`), want: `"field":"token"`},
		{name: "no extended card", body: deskCall("1", "GetExtendedAgentCard", "{}"), want: "-32004"},
		{name: "not JSON", body: hello, headers: []string{"Content-Type", "text/plain"}, want: "-32005"},
		{name: "too large", body: deskCall("1", "SendMessage", large), status: 413, want: "the limit is 2000 bytes"},
		{name: "too deep", body: deskCall("1", "SendMessage", deep), want: "the limit is 20 levels"},

		{name: "REST too large", request: "POST /message:send", body: large, status: 413, want: "the limit is 2000 bytes"},
		{name: "REST too deep", request: "POST /message:send", body: deep, status: 413, want: "the limit is 20 levels"},
		{name: "REST malformed", request: "POST /message:send", body: "{", status: 400, want: "invalid JSON"},
		{name: "REST not found", request: "GET /tasks/none", status: 404, want: `"code":404,"status":"NOT_FOUND"`},
		{name: "REST stream refused", request: "GET /tasks/none:subscribe", status: 404, want: "TASK_NOT_FOUND"},
		{name: "REST unknown path", request: "POST /v1/message:send", status: 404, want: "METHOD_NOT_FOUND"},
		{name: "REST wrong method", request: "GET /message:send", status: 405, want: "takes POST"},
		{name: "page size", request: "GET /tasks?pageSize=101", status: 400, want: `"field":"pageSize"`},
		{name: "state", request: "GET /tasks?status=NAPPING", status: 400, want: `"field":"status"`},
		{name: "time", request: "GET /tasks?statusTimestampAfter=yesterday", status: 400, want: `"field":"statusTimestampAfter"`},
		{name: "a time to come", request: "GET /tasks?statusTimestampAfter=2200-01-01T00:00:00Z", want: `"tasks":[]`},
		{name: "not a WebSocket", request: "GET /ws", status: 400, want: wsSubprotocol},
	} {
		t.Run(c.name, func(t *testing.T) {
			method, path, _ := strings.Cut(cmp.Or(c.request, "POST"), " ")
			response, doc := desk.do(t, method, path, c.body, c.headers...)
			if response.StatusCode != cmp.Or(c.status, 200) || !strings.Contains(doc, c.want) || rawjson.Check([]byte(doc), 0) != nil {
				t.Errorf("got %s %s\nwant %s", response.Status, doc, c.want)
			}
		})
	}
}

func TestFieldOurPathsTakeATrailingSlash(t *testing.T) {
	desk := serveDesk(t, ServerOptions{})
	hello := deskSend(`{"text":"hello"}`)
	for path, body := range map[string]string{"/": deskCall("1", "SendMessage", hello), "/message:send/": hello} {
		if _, doc := desk.do(t, "POST", path, body); !strings.Contains(doc, "TASK_STATE_COMPLETED") {
			t.Errorf("%s: %s", path, doc)
		}
	}
}

func TestFieldLargeIDsAreServedUnchangedOnJSON(t *testing.T) {
	const data = `{"z":9007199254740993,"a":{"$defs":1e400}}`
	desk := serveDesk(t, ServerOptions{})
	send := deskSend(`{"data":` + data + `}`)
	for _, method := range []string{"SendMessage", "SendStreamingMessage", "message/send", "message/stream"} {
		_, doc := desk.do(t, "POST", "", deskCall("9007199254740995", method, send))
		if !strings.Contains(doc, data) || !strings.Contains(doc, `"id":9007199254740995`) {
			t.Errorf("%s: %s", method, doc)
		}
	}
	if _, doc := desk.do(t, "POST", "/message:send", send); !strings.Contains(doc, data) {
		t.Errorf("HTTP+JSON: %s", doc)
	}
	socket := desk.socket(t)
	socket.say(deskCall("1", "SendMessage", send))
	socket.hear(data)
}

func TestServeSetsHeaders(t *testing.T) {
	desk := serveDesk(t, ServerOptions{})
	hello, busy := deskSend(`{"text":"hello"}`), deskSend(`{"text":"busy"}`)
	for path, body := range map[string]string{"": deskCall("1", "SendMessage", busy), "/message:send": busy} {
		if response, doc := desk.do(t, "POST", path, body); response.StatusCode != http.StatusTooManyRequests || response.Header.Get("Retry-After") != "2" {
			t.Errorf("%q when busy: %s %v %s", path, response.Status, response.Header, doc)
		}
	}
	want := agentcard.StructuredInputExtension + ", " + deskExtension
	for method, header := range map[string]string{"SendMessage": headerExtensions, "message/send": headerExtensions03} {
		if response, _ := desk.do(t, "POST", "", deskCall("1", method, hello), header, "urn:unknown,"+want); response.Header.Get(header) != want {
			t.Errorf("%s activated %v", method, response.Header)
		}
	}
	for _, mediaType := range []string{mediaTypeA2A, "application/json"} {
		if response, _ := desk.do(t, "POST", "/message:send", hello, "Content-Type", mediaType); response.Header.Get("Content-Type") != mediaType {
			t.Errorf("%s was answered with %v", mediaType, response.Header)
		}
	}
}

func TestServePagesPushConfigs(t *testing.T) {
	desk := serveDesk(t, ServerOptions{})
	url, _ := startWebhook(t, http.StatusOK)
	_, doc := desk.do(t, "POST", "/message:send", deskSend(`{"text":"ask"}`))
	path := "/tasks/" + rawjson.GetString([]byte(doc), "task", "id") + "/pushNotificationConfigs"
	for _, id := range []string{"c", "a", "b"} {
		desk.do(t, "POST", path, `{"id":"`+id+`","url":"`+url+`"}`)
	}
	var pages []string
	for token := ""; len(pages) == 0 || token != ""; token = rawjson.GetString([]byte(doc), "nextPageToken") {
		_, doc = desk.do(t, "GET", path+"?pageSize=2&pageToken="+token, "")
		ids := ""
		for config := range rawjson.Elements(rawjson.Get([]byte(doc), "configs")) {
			ids += rawjson.GetString(config, "id")
		}
		pages = append(pages, ids)
	}
	if got := strings.Join(pages, " "); got != "ab c" {
		t.Errorf("the pages were %q", got)
	}
}

func TestServeAnswersAnotherBridgesQuery(t *testing.T) {
	desk := serveDesk(t, ServerOptions{})
	message, metadata := queryAsMessage(&task.Query{
		Host: &task.Host{Capabilities: []byte(`{"roots":{}}`)}, Method: "resources/read", Params: []byte(`{"uri":"ticket://1"}`),
	})
	var w rawjson.Writer
	message.Write(&w)
	_, doc := desk.do(t, "POST", "/message:send", `{"message":`+string(w.Bytes)+`,"metadata":`+string(metadata)+`}`)
	if got := queryResult(task.ReadEvent(rawjson.NewReader([]byte(doc)))); string(got) != `{"uri":"ticket://1","host":{"roots":{}}}` {
		t.Errorf("got %s", doc)
	}
}

func TestServeStreamsChangesToAnotherBridge(t *testing.T) {
	desk := serveDesk(t, ServerOptions{})
	message, metadata := watchAsMessage(&task.WatchRequest{})
	var w rawjson.Writer
	message.Write(&w)
	params := `{"message":` + string(w.Bytes) + `,"metadata":` + string(metadata) + `}`
	socket := desk.socket(t)
	socket.say(deskCall("1", "SendMessage", params))
	socket.hear("needs SendStreamingMessage")
	socket.say(deskCall("2", "SendStreamingMessage", params))
	socket.hear("TASK_STATE_WORKING")
	desk.changes <- task.Change{Prompts: true}
	update := rawjson.Get(socket.hear("statusUpdate"), "result")
	if got := watchedChange(task.ReadEvent(rawjson.NewReader(update))); !got.Prompts {
		t.Errorf("got %s", update)
	}
}

func TestQuietStreamBeatsUntilTheServerCloses(t *testing.T) {
	desk := serveDesk(t, ServerOptions{Heartbeat: 5 * time.Millisecond})
	response, err := http.Post(desk.url+"/message:stream", "application/json", strings.NewReader(deskSend(`{"text":"wait"}`)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	var taskID string
	for line := ""; !strings.HasPrefix(line, ":"); {
		if line, err = lines.ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		taskID = cmp.Or(taskID, rawjson.GetString([]byte(strings.TrimPrefix(line, "data: ")), "task", "id"))
	}
	desk.server.Close()
	if rest, err := io.ReadAll(lines); err != nil || strings.Contains(string(rest), "error") {
		t.Errorf("the stream ended with %q, %v", rest, err)
	}
	desk.release <- struct{}{} // Only a task that still runs takes this.
	if response, doc := desk.do(t, "GET", "/tasks/"+taskID, ""); response.StatusCode != http.StatusOK {
		t.Errorf("the task is gone: %s", doc)
	}
}
