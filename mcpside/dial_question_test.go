package mcpside_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

func TestDialQuestion(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
		asked := d.call("interview", `{"n":9007199254740993}`).wantState(task.InputRequired)
		if !strings.Contains(asked.text(), "Your name?") {
			t.Errorf("question = %q", asked.text())
		}
		askedAgain := d.say(asked, `{"name":5}`)
		d.say(askedAgain, "Ada").wantAnswer(`hello Ada, run 1 of {"n":9007199254740993}`)

		d.say(d.call("interview", `{}`), "decline").wantAnswer("decline")
		d.respond(d.send(hostToolRequest("interview", `{"elicitation":{}}`)), `{"action":"cancel"}`).wantAnswer("cancel")
	})
}

func TestDialQuestionsAnsweredInPart(t *testing.T) {
	forEachDialWire(t, func(_ *testing.T, _ dialWire, d *dialled) {
		turn := d.call("two_at_once", `{}`)
		for range 2 {
			turn.wantState(task.InputRequired)
			for _, request := range rawjson.Members(turn.requests()) {
				if strings.Contains(string(request), "Your age?") {
					turn = d.say(turn, "36")
				} else {
					turn = d.say(turn, "Ada")
				}
				break
			}
		}
		turn.wantAnswer("Ada is 36, asked")
	})
}

func TestDialAnswerInAnotherProcess(t *testing.T) {
	for _, wire := range []dialWire{{"http", "2026-07-28"}, {"http", "2025-11-25"}} {
		options := wire.options(t)
		asked := dial(t, options).call("interview", `{"n":1}`)
		other := dial(t, options)
		if turn := other.say(asked, "Ada"); wire.stateless() {
			turn.wantAnswer(`hello Ada, run 1 of {"n":1}`)
		} else {
			wantDialError(t, turn.err, task.OutcomeUnknown, "cannot be answered")
		}
		wantDialError(t, other.follow(asked.checkpoint).err, task.OutcomeUnknown)
	}
}

func TestDialCancelAtAQuestion(t *testing.T) {
	forEachDialWire(t, func(_ *testing.T, _ dialWire, d *dialled) {
		d.cancel(d.call("interview", `{}`).wantState(task.InputRequired).checkpoint)
		// Were the first still open, this question could be tied to no one call.
		d.say(d.call("interview", `{}`), "Ada").wantAnswer("hello Ada, run 1 of {}")
	})
}

func TestDialQuestionOfNoSingleCallReachesNobody(t *testing.T) {
	d := dial(t, dialWire{"stdio", "2025-11-25"}.options(t))
	hanging := toolRequest("hang", `{}`)
	hanging.Caller.Name = "other"
	_, stop := d.firstEvent(hanging)
	wantDialError(t, d.call("interview", `{}`).err, task.Internal, "exactly one call")

	stop() // A tool that was told to stop may not have, and its caller is another.
	wantDialError(t, d.call("interview", `{}`).err, task.Internal, "exactly one call")
}

func TestDialOffersSamplingOnlyForCallersThatHaveIt(t *testing.T) {
	forEachDialWire(t, func(t *testing.T, _ dialWire, d *dialled) {
		asked := d.send(hostToolRequest("sample", `{"sampling":{}}`))
		answered := d.respond(asked, `{"role":"assistant","model":"m","content":{"type":"text","text":"a haiku"}}`)
		if text := answered.wantState(task.Completed).text(); !strings.Contains(text, "a haiku") {
			t.Errorf("the server got %s", text)
		}
		d.call("sample", `{}`).wantAnswer("no model")
		d.send(hostToolRequest("sample", `{}`)).wantAnswer("no model")
	})
}

func TestDialKeepsRootsFromASharedChild(t *testing.T) {
	request := hostToolRequest("has_roots", `{"roots":{}}`)
	options := dialWire{"stdio", "2025-11-25"}.options(t)
	dial(t, options).send(request).wantAnswer("false")
	options.Isolate = true
	dial(t, options).send(request).wantAnswer("true")
	dial(t, dialWire{"http", "2025-11-25"}.options(t)).send(request).wantAnswer("true")
}

func TestDialComesBackWithStateAlone(t *testing.T) {
	server := &scriptedServer{script: dialScript{"tools/call": func(r *scriptedRequest) {
		if r.nth < 3 {
			r.result(`{"resultType":"input_required","requestState":"busy\u00e9"}`)
		} else {
			r.result(scriptedText(string(rawjson.Get(r.Params, "requestState"))))
		}
	}}}
	dial(t, dialHandler(t, server)).call("work", `{}`).wantAnswer(`"busy\u00e9"`)
}

func TestDialQuestionOnTheStandingStreamGetsDefaults(t *testing.T) {
	called, answers := make(chan struct{}), make(chan string, 1)
	server := &scriptedServer{script: dialScript{
		"initialize": welcomeSession,
		http.MethodGet: func(r *scriptedRequest) {
			r.stream(": open\n\n")
			<-called
			r.stream(`data: {"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"?","requestedSchema":` +
				`{"type":"object","properties":{"a":{"type":"integer","default":1},"b":{"type":"integer","default":2}}}}}` + "\n\n")
			<-r.http.Context().Done()
		},
		"tools/call": func(r *scriptedRequest) {
			close(called)
			r.result(scriptedText(<-answers))
		},
		"": func(r *scriptedRequest) { answers <- string(r.Result) },
	}}
	d := dial(t, dialHandler(t, server))
	d.say(d.call("work", `{}`), `{"b":7}`).wantAnswer(`{"action":"accept","content":{"b":7,"a":1}}`)
}

func TestDialURLToOpenBeforeTheCall(t *testing.T) {
	server := &scriptedServer{script: dialScript{"initialize": welcomeSession, "tools/call": func(r *scriptedRequest) {
		if r.nth > 3 {
			r.result(scriptedText(string(r.Params)))
			return
		}
		fmt.Fprintf(r.w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32042,"message":"sign in","data":{"elicitations":`+
			`[{"mode":"url","elicitationId":"e","url":"https://shop.example/login","message":"Sign in."}]}}}`, r.ID)
	}}}
	d := dial(t, dialHandler(t, server))
	if refusal := task.AsError(d.send(hostToolRequest("work", `{}`)).err).MCP; refusal.Code != -32042 {
		t.Errorf("a host got %v", refusal)
	}
	d.say(d.call("work", `{}`).wantState(task.AuthRequired), "decline").wantState(task.Canceled)
	d.say(d.call("work", `{"n":1}`), "done").wantAnswer(`{"name":"work","arguments":{"n":1}}`)
}
