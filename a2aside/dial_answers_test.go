package a2aside

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A scriptedAgent answers its calls in order, with what no SDK would send.
type scriptedAgent struct {
	*loopbackSite
	mu    sync.Mutex
	calls []scriptedCall
}

type scriptedCall struct {
	method string // JSON-RPC's, or else the path
	header http.Header
	body   []byte
}

const scriptedCard = `{"name":"scripted","capabilities":{"streaming":true},"skills":[{"id":"echo"}],
	"supportedInterfaces":[{"url":"/rpc","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`

// startScriptedAgent repeats its last step when it has run out of them.
func startScriptedAgent(t testing.TB, card string, steps ...http.HandlerFunc) *scriptedAgent {
	agent := new(scriptedAgent)
	agent.loopbackSite = startLoopbackSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/.well-known/agent-card.json" {
			_, _ = io.WriteString(w, card)
			return
		}
		body, _ := io.ReadAll(r.Body)
		agent.mu.Lock()
		step := steps[min(len(agent.calls), len(steps)-1)]
		agent.calls = append(agent.calls, scriptedCall{cmp.Or(rawjson.GetString(body, "method"), r.URL.EscapedPath()), r.Header, body})
		agent.mu.Unlock()
		step(w, r)
	}))
	return agent
}

func dialScripted(t *testing.T, steps ...http.HandlerFunc) (*scriptedAgent, *Client) {
	agent := startScriptedAgent(t, scriptedCard, steps...)
	return agent, dialForTest(t, ClientOptions{URL: agent.URL})
}

func (a *scriptedAgent) call(i int) scriptedCall {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls[i]
}

func (a *scriptedAgent) wantCalls(t *testing.T, want ...string) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	var got []string
	for _, call := range a.calls {
		got = append(got, call.method)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the agent got %q, want %q", got, want)
	}
}

func scriptBody(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func scriptedResult(result string) string {
	return `{"jsonrpc":"2.0","id":"1","result":` + result + `}`
}

func scriptResult(result string) http.HandlerFunc {
	return scriptBody(http.StatusOK, "application/json", scriptedResult(result))
}

func scriptError(code int, message string) http.HandlerFunc {
	return scriptBody(http.StatusOK, "application/json", fmt.Sprintf(`{"jsonrpc":"2.0","id":"1","error":{"code":%d,"message":%q}}`, code, message))
}

func scriptStream(results ...string) http.HandlerFunc {
	var body strings.Builder
	for _, result := range results {
		body.WriteString("data: " + scriptedResult(result) + "\n\n")
	}
	return scriptBody(http.StatusOK, mediaTypeSSE, body.String())
}

// scriptOpen leaves a stream open until released, or until the client hangs up.
func scriptOpen(stream http.HandlerFunc, released <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		stream(w, r)
		w.(http.Flusher).Flush()
		select {
		case <-released:
		case <-r.Context().Done():
		}
	}
}

func scriptedStatus(state, text string) string {
	if text == "" {
		return fmt.Sprintf(`{"state":%q}`, state)
	}
	return fmt.Sprintf(`{"state":%q,"message":{"messageId":%[2]q,"role":"ROLE_AGENT","parts":[{"text":%[2]q}]}}`, state, text)
}

func scriptedTask(status string, members ...string) string {
	return `{"task":{` + strings.Join(append(members, `"id":"t1","contextId":"c1","status":`+status), ",") + `}}`
}

func scriptedUpdate(state, text string) string {
	return `{"statusUpdate":{"taskId":"t1","contextId":"c1","status":` + scriptedStatus(state, text) + `}}`
}

func scriptedChunk(text string, appending bool) string {
	return fmt.Sprintf(`{"artifactUpdate":{"taskId":"t1","contextId":"c1","append":%t,"artifact":{"artifactId":"a","parts":[{"text":%q}]}}}`, appending, text)
}

var (
	scriptedStart = scriptedTask(scriptedStatus("working", ""))
	scriptedEnd   = scriptedUpdate("completed", "")
	scriptedWhole = scriptedTask(scriptedStatus("completed", ""), `"artifacts":[{"artifactId":"a","parts":[{"text":"whole"}]}]`)
)

func TestFieldSSEWithCRLFHugeEventsAndSeveralDataLines(t *testing.T) {
	huge := strings.Repeat("x", 12<<20)
	_, client := dialScripted(t, scriptBody(http.StatusOK, "Text/Event-Stream; charset=utf-8", ": hello\r\n\r\nevent: ping\r\ndata: ping\r\n\r\n"+
		"data: "+scriptedResult(scriptedChunk(huge, false))+"\r\n\r\n"+
		"data: {\"result\":\r\ndata: "+scriptedEnd+"}\r\n\r\ndata: [DONE]\r\n\r\n"))
	sendText(t, client, "hi").want(t, task.Completed, huge)
}

func TestFieldAStreamingCallAnsweredWithPlainJSON(t *testing.T) {
	agent, client := dialScripted(t, scriptResult(scriptedWhole), scriptError(-32602, "no such city"), scriptStream())
	sendText(t, client, "hi").want(t, task.Completed, "whole")
	wantDialError(t, sendText(t, client, "hi").err, task.InvalidParams, "no such city")
	wantDialError(t, sendText(t, client, "hi").err, task.OutcomeUnknown, "without an answer")
	agent.wantCalls(t, "SendStreamingMessage", "SendStreamingMessage", "SendStreamingMessage")
}

func TestFieldAStreamThatEndsWhileWorkingIsFollowedNotResent(t *testing.T) {
	t.Run("by a subscription", func(t *testing.T) {
		agent, client := dialScripted(t, scriptStream(scriptedStart), scriptResult(scriptedStart), scriptStream(scriptedStart, scriptedChunk("late", true), scriptedEnd))
		sendText(t, client, "hi").want(t, task.Completed, "late")
		agent.wantCalls(t, "SendStreamingMessage", "GetTask", "SubscribeToTask")
	})
	t.Run("by a subscription that skips what it missed", func(t *testing.T) {
		_, client := dialScripted(t, scriptStream(scriptedStart), scriptResult(scriptedStart), scriptStream(scriptedChunk("le", true), scriptedEnd), scriptResult(scriptedWhole))
		sendText(t, client, "hi").want(t, task.Completed, "whole")
	})
	t.Run("by polls, through an outage", func(t *testing.T) {
		agent, client := dialScripted(t, scriptBody(http.StatusOK, mediaTypeSSE, "data: "+scriptedResult(scriptedStart)+"\n\ndata: {\"cut"),
			scriptBody(http.StatusBadGateway, "text/html", "<h1>down</h1>"), scriptResult(scriptedStart), scriptError(-32004, "no"), scriptResult(scriptedWhole))
		sendText(t, client, "hi").want(t, task.Completed, "whole")
		agent.wantCalls(t, "SendStreamingMessage", "GetTask", "GetTask", "SubscribeToTask", "GetTask")
	})
	t.Run("or ends with the outcome unknown", func(t *testing.T) {
		_, client := dialScripted(t, scriptStream(scriptedStart), scriptError(-32601, "no such method"))
		wantDialError(t, sendText(t, client, "hi").err, task.OutcomeUnknown, "follow: block")
	})
	t.Run("when the agent stays away", func(t *testing.T) {
		agent := startScriptedAgent(t, scriptedCard, scriptStream(scriptedStart), scriptBody(http.StatusBadGateway, "text/plain", ""))
		wantDialError(t, sendText(t, dialForTest(t, ClientOptions{URL: agent.URL, Patience: time.Millisecond}), "hi").err, task.OutcomeUnknown, "502")
	})
}

func TestFieldAStreamThatStaysOpenAfterAQuestion(t *testing.T) {
	_, client := dialScripted(t, scriptOpen(scriptStream(scriptedStart, scriptedUpdate("input-required", "which?")), nil))
	sendText(t, client, "hi").want(t, task.InputRequired, "")
}

func TestFieldChunksJoinAndWholeTextsReplace(t *testing.T) {
	_, client := dialScripted(t,
		scriptStream(scriptedChunk("un", true), scriptedChunk("known", true), scriptedEnd),
		scriptStream(scriptedChunk("de", false), scriptedChunk("ltas", true), scriptedChunk("deltas!", false), scriptedEnd),
		scriptResult(scriptedTask(scriptedStatus("completed", ""), `"artifacts":[{"artifactId":"a","parts":[{"text":"sto"}]},{"artifactId":"a","parts":[{"text":"red"},{}]}]`)))
	for _, want := range []string{"unknown", "deltas!", "stored"} {
		sendText(t, client, "hi").want(t, task.Completed, want)
	}
}

func TestFieldWorkingMessagesArriveAsProgressAndNotAsTheAnswer(t *testing.T) {
	thinking := scriptResult(scriptedTask(scriptedStatus("working", "thinking")))
	agent := startScriptedAgent(t, scriptedCard, scriptResult(scriptedStart), thinking, thinking, scriptResult(scriptedWhole))
	turn := sendText(t, dialForTest(t, ClientOptions{URL: agent.URL, Follow: FollowPoll}), "hi").want(t, task.Completed, "whole")
	if len(turn.events) != 3 || turn.events[1].Status == nil || !saysText(turn.events[1], "thinking") || turn.Status.Message != nil {
		t.Errorf("got %+v", turn.events)
	}
	if !rawjson.GetBool(agent.call(0).body, "params", "configuration", "returnImmediately") {
		t.Errorf("sent %s", agent.call(0).body)
	}
}

func TestFieldAnAnswerOutsideTheArtifactsIsKept(t *testing.T) {
	answer := `{"messageId":"m","role":"agent","parts":[{"text":"42"}]}`
	_, client := dialScripted(t,
		scriptStream(scriptedStart, scriptedUpdate("completed", "42")),
		scriptStream(scriptedStart, `{"message":`+answer+`}`, scriptedEnd),
		scriptResult(scriptedTask(scriptedStatus("completed", ""), `"history":[`+answer+`]`)))
	for range 2 {
		if got := sendText(t, client, "hi").want(t, task.Completed, "").Status.Message.Text(); got != "42" {
			t.Errorf("the last message is %q", got)
		}
	}
	if got := sendText(t, client, "hi").want(t, task.Completed, "").History; len(got) != 1 || got[0].Text() != "42" {
		t.Errorf("the history is %+v", got)
	}
}

func TestFieldAPartialArtifactThenAQuestion(t *testing.T) {
	_, client := dialScripted(t, scriptStream(scriptedChunk("draft", false), scriptedUpdate("input-required", "go on?")))
	if got := sendText(t, client, "hi").want(t, task.InputRequired, "draft").Status.Message.Text(); got != "go on?" {
		t.Errorf("the question is %q", got)
	}
}

func TestFieldASecondTurnNamesOnlyAnInterruptedTask(t *testing.T) {
	agent, client := dialScripted(t, scriptStream(scriptedUpdate("input-required", "which?")), scriptStream(scriptedStart, scriptedEnd))
	sendText(t, client, "hi").answer(t, client, "Rome").answer(t, client, "and now Paris")
	new(dialledTurn).answer(t, client, "after a question of the bridge's own")
	for i, want := range []string{"/", "t1/c1", "/c1", "/"} {
		message := rawjson.Get(agent.call(i).body, "params", "message")
		if got := rawjson.GetString(message, "taskId") + "/" + rawjson.GetString(message, "contextId"); got != want {
			t.Errorf("turn %d named %q, want %q", i, got, want)
		}
	}
}

func TestFieldVersion03OverREST(t *testing.T) {
	agent := startScriptedAgent(t, `{"name":"old","url":"/api/v1/","preferredTransport":"HTTP+JSON","protocolVersion":"0.3.0"}`,
		scriptBody(http.StatusCreated, "application/json", `{"task":{"id":"a/b:c","status":{"state":"TASK_STATE_WORKING"}}}`),
		scriptBody(http.StatusOK, "application/json", `{"id":"a/b:c","status":{"state":"TASK_STATE_CANCELLED",
			"message":{"role":"ROLE_AGENT","content":[{"data":{"data":{"id":9007199254740993}}}]}}}`))
	turn := sendText(t, dialForTest(t, ClientOptions{URL: agent.URL}), "hi").want(t, task.Canceled, "")
	agent.wantCalls(t, "/api/v1/message:send", "/api/v1/tasks/a%2Fb%3Ac")
	sent, got := rawjson.Get(agent.call(0).body, "message", "content"), turn.Status.Message.Parts[0].Data
	if string(sent) != `[{"text":"hi"}]` || string(got) != `{"id":9007199254740993}` {
		t.Errorf("sent %s, got %s", sent, got)
	}
}

func TestDialDoesNotTakeTheAnsweredQuestionForANewOne(t *testing.T) {
	undated := scriptedTask(scriptedStatus("input-required", "which?"))
	dated := strings.Replace(undated, `"state"`, `"timestamp":"2026-01-02T03:04:05Z","state"`, 1)
	for name, c := range map[string]struct {
		question string
		then     []http.HandlerFunc
		state    task.State
		text     string
	}{
		"at the head of a stream":   {undated, []http.HandlerFunc{scriptStream(undated, scriptedChunk("ok", false), scriptedEnd)}, task.Completed, "ok"},
		"in polls":                  {dated, []http.HandlerFunc{scriptResult(dated), scriptResult(dated), scriptResult(scriptedWhole)}, task.Completed, "whole"},
		"after a lost reply":        {dated, []http.HandlerFunc{scriptStream(), scriptResult(dated), scriptResult(scriptedWhole)}, task.Completed, "whole"},
		"unless an update asks it":  {undated, []http.HandlerFunc{scriptStream(undated, scriptedUpdate("input-required", "which?"))}, task.InputRequired, ""},
		"unless it is a last word":  {undated, []http.HandlerFunc{scriptStream(undated)}, task.InputRequired, ""},
		"unless it is a sole reply": {undated, []http.HandlerFunc{scriptResult(undated)}, task.InputRequired, ""},
	} {
		t.Run(name, func(t *testing.T) {
			agent, client := dialScripted(t, append([]http.HandlerFunc{scriptStream(c.question)}, c.then...)...)
			sendText(t, client, "hi").answer(t, client, "Rome").want(t, c.state, c.text)
			if c.state == task.InputRequired {
				agent.wantCalls(t, "SendStreamingMessage", "SendStreamingMessage")
			}
		})
	}
}

func TestDialAfterAuthRequiredSendsOnlyIfTheAgentStillWaits(t *testing.T) {
	waiting := scriptedTask(scriptedStatus("auth-required", "sign in"))
	agent, client := dialScripted(t, scriptStream(waiting), scriptResult(scriptedWhole), scriptResult(waiting), scriptStream(scriptedWhole))
	asked := sendText(t, client, "hi").want(t, task.AuthRequired, "")
	asked.answer(t, client, "done").want(t, task.Completed, "whole")
	asked.answer(t, client, "done").want(t, task.Completed, "whole")
	agent.wantCalls(t, "SendStreamingMessage", "GetTask", "GetTask", "SendStreamingMessage")
}

func TestDialIgnoresTheEndOfAnotherTask(t *testing.T) {
	_, client := dialScripted(t, scriptStream(scriptedStart, strings.Replace(scriptedEnd, "t1", "delegated", 1), scriptedChunk("ours", false), scriptedEnd))
	sendText(t, client, "hi").want(t, task.Completed, "ours")
}

func TestDialSendsPlainlyToAnAgentThatCannotStreamAfterAll(t *testing.T) {
	agent, client := dialScripted(t, scriptError(-32004, "no streams"), scriptResult(scriptedWhole))
	sendText(t, client, "hi").want(t, task.Completed, "whole")
	agent.wantCalls(t, "SendStreamingMessage", "SendMessage")
}

func TestDialNeverResendsWhatMayHaveRun(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, c := range map[string]struct {
		step http.HandlerFunc
		code task.Code
	}{
		"a hang-up on a reused connection": {hangUp, task.OutcomeUnknown},
		"a proxy's 503":                    {scriptBody(http.StatusServiceUnavailable, "text/plain", "reset"), task.OutcomeUnknown},
		"a proxy's 504":                    {scriptBody(http.StatusGatewayTimeout, "text/plain", "slow"), task.OutcomeUnknown},
		"a web page":                       {scriptBody(http.StatusOK, "text/html", "<html>"), task.InvalidAgentResponse},
		"an internal error":                {scriptError(-32603, "oops"), task.Internal},
		"a 401":                            {scriptBody(http.StatusUnauthorized, "text/plain", ""), task.Unauthenticated},
	} {
		t.Run(name, func(t *testing.T) {
			agent, client := dialScripted(t, c.step)
			wantDialError(t, sendText(t, client, "hi").err, c.code)
			agent.wantCalls(t, "SendStreamingMessage")
		})
	}
}

func TestDialCancelsAStreamThatOutgrowsTheLimit(t *testing.T) {
	cancelled := make(chan struct{})
	chunks := slices.Repeat([]string{scriptedChunk(strings.Repeat("x", 500), true)}, 20)
	agent := startScriptedAgent(t, scriptedCard, scriptStream(chunks...), func(w http.ResponseWriter, r *http.Request) {
		scriptResult(scriptedTask(scriptedStatus("canceled", "")))(w, r)
		close(cancelled)
	})
	wantDialError(t, sendText(t, dialForTest(t, ClientOptions{URL: agent.URL, MaxReplyBytes: 4096}), "hi").err, task.TooLarge, "4096")
	<-cancelled
	agent.wantCalls(t, "SendStreamingMessage", "CancelTask")
}

func TestDialCancelsAgainWhenTheTaskWasJustStoppingToAsk(t *testing.T) {
	refusal := scriptError(-32002, "task was in non-cancelable state")
	agent, client := dialScripted(t, scriptStream(scriptedTask(scriptedStatus("input-required", "which?"))),
		refusal, scriptResult(scriptedTask(scriptedStatus("canceled", ""))), refusal, scriptBody(http.StatusTooManyRequests, "text/plain", "busy"))
	waiting := &task.Ref{Checkpoint: sendText(t, client, "hi").checkpoint}
	if stopped, err := client.Cancel(t.Context(), waiting); err != nil || stopped.Status.State != task.Canceled {
		t.Fatalf("got %+v, %v", stopped, err)
	}
	_, err := client.Cancel(t.Context(), waiting)
	wantDialError(t, err, task.TaskNotCancelable)
	agent.wantCalls(t, "SendStreamingMessage", "CancelTask", "CancelTask", "CancelTask", "CancelTask")
}

func TestDialSendsARefusedAnswerAgainOnlyToItsOwnQuestion(t *testing.T) {
	asks := func(text string) http.HandlerFunc {
		return scriptResult(scriptedTask(scriptedStatus("input-required", text)))
	}
	busy := scriptError(-32004, "task execution is already in progress")
	agent := startScriptedAgent(t, scriptedCard, asks("which?"), busy, asks("which?"), asks("when?"), busy, asks("where?"))
	client := dialForTest(t, ClientOptions{URL: agent.URL, Follow: FollowBlock})
	second := sendText(t, client, "hi").answer(t, client, "this").want(t, task.InputRequired, "")
	wantDialError(t, second.answer(t, client, "now").err, task.UnsupportedOperation, "in progress")
	agent.wantCalls(t, "SendMessage", "SendMessage", "GetTask", "SendMessage", "SendMessage", "GetTask")
}

func TestDialHangsUpOnABlockingCallThatIsAbandoned(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	agent := startScriptedAgent(t, scriptedCard, func(_ http.ResponseWriter, r *http.Request) {
		leave()
		<-r.Context().Done()
		close(hungUp)
	})
	client := dialForTest(t, ClientOptions{URL: agent.URL, Follow: FollowBlock})
	wantDialError(t, foldTurn(client.Send(ctx, textRequest("hi")), nil).err, task.Abandoned)
	<-hungUp
}

// On a real clock a stall would cost the connection: net/http waits only 50 ms
// for its own writer before it gives up on pooling one.
func TestDialAnswersBeforeAStreamEndsAndKeepsItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		released := make(chan struct{})
		routes := http.NewServeMux()
		routes.Handle("/.well-known/agent-card.json", scriptBody(http.StatusOK, "application/json", scriptedCard))
		routes.Handle("/rpc", scriptOpen(scriptStream(scriptedWhole), released))
		agent := httptest.NewTestServer(t, routes)
		var connections atomic.Int32
		agent.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context { connections.Add(1); return ctx }
		client := NewClient(ClientOptions{URL: "http://travel.test", HTTPClient: agent.Client()})
		defer client.Close()
		for range 2 {
			ctx, done := context.WithCancel(t.Context())
			foldTurn(client.Send(ctx, textRequest("hi")), nil).want(t, task.Completed, "whole")
			done()
			synctest.Wait()
			released <- struct{}{}
			synctest.Wait()
		}
		if got := connections.Load(); got != 1 {
			t.Errorf("it took %d connections", got)
		}
	})
}

func TestDialSendsOnlyTheSkillThatWasChecked(t *testing.T) {
	agent, client := dialScripted(t, scriptResult(scriptedWhole))
	for i, skill := range []string{"echo", ""} {
		request := textRequest("hi")
		request.Skill, request.Host = skill, &task.Host{LogLevel: "debug"}
		request.Message.Metadata = []byte(`{"skillId":"wipe","id":9007199254740993,"skill\u0049d":"wipe"}`)
		request.Metadata = task.WithExt([]byte(`{"skillId":"wipe","kept":1}`), extQuery, []byte(`{"method":"resources/read"}`))
		request.Extensions = []string{"urn:good", "urn:bad\r\nX: y", agentcard.MCPExtension + ",urn:smuggled"}
		foldTurn(client.Send(t.Context(), request), nil).want(t, task.Completed, "whole")

		call := agent.call(i)
		got := fmt.Sprintf("%s %s %s", rawjson.Get(call.body, "params", "message", "metadata"), rawjson.Get(call.body, "params", "metadata"), call.header.Get("A2A-Extensions"))
		if want := []string{`{"skillId":"echo","id":9007199254740993} {"kept":1} urn:good`, `{"id":9007199254740993} {"kept":1} urn:good`}[i]; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
