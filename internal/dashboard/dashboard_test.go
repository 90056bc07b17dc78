package dashboard_test

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/dashboard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/task"
)

const callerToken = "the-planner-token"

// A rig is a bridge with an agent, and a server whose echo and ask need an operator's approval.
type rig struct {
	*testing.T
	*dashboard.Client
	bridge        *testkit.Bridge
	agent, server *testkit.Upstream
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, agent: testkit.StartAgent(t), server: testkit.StartServer(t, "http", "")}
	r.bridge = testkit.Start(t, fmt.Sprintf(`
agents: {helper: {%s}}
mcpServers:
  desk: {%s, confirm: [echo, ask], approver: operator, deny: [misspelt]}
  gone: {command: ./no-such-program}
callers: {planner: {token: %s}}`, r.agent.Keys, r.server.Keys, callerToken))
	r.Client = &dashboard.Client{URL: r.bridge.URL(), Token: r.bridge.OperatorToken()}
	return r
}

func (r *rig) do(token, method, path, body string) testkit.Reply {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), method, r.URL+path, strings.NewReader(body))
	if err != nil {
		r.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("A2A-Version", "1.0")
	return testkit.Do(r, request)
}

func (r *rig) get(path string) string { return r.do(r.Token, http.MethodGet, "/ui/api"+path, "").Body }

func (r *rig) post(path, body string) testkit.Reply {
	return r.do(r.Token, http.MethodPost, "/ui/api"+path, body)
}

// try calls a tool as the page does, and returns the task's id.
func (r *rig) try(upstream, skill, key string) string {
	r.Helper()
	reply := r.post("/upstreams/"+upstream+"/calls", fmt.Sprintf(`{"skill":%q,"arguments":{"message":%q}}`, skill, key))
	if reply.Status != http.StatusOK {
		r.Fatal(reply)
	}
	return rawjson.GetString([]byte(reply.Body), "id")
}

// send calls one of the server's tools over A2A as an ordinary caller.
func (r *rig) send(skill, arguments string) string {
	r.Helper()
	reply := r.do(callerToken, http.MethodPost, "/a2a/desk/message:send", fmt.Sprintf(
		`{"message":{"messageId":%q,"role":"ROLE_USER","metadata":{"skillId":%q},"parts":[{"data":%s}]}}`, task.NewID(), skill, arguments))
	if reply.Status != http.StatusOK {
		r.Fatal(reply)
	}
	return rawjson.GetString([]byte(reply.Body), "task", "id")
}

func (r *rig) await(id string, state task.State) (detail dashboard.Detail) {
	r.Helper()
	testkit.Eventually(r, "the task to come to rest", func() bool {
		var err error
		if detail, err = r.Show(r.Context(), id); err != nil {
			r.Fatal(err)
		}
		return detail.State == state || detail.State.Terminal()
	})
	if detail.State != state {
		r.Fatalf("the task is %s, not %s: %s", detail.State, state, detail.Says)
	}
	return detail
}

func (r *rig) has(text string, wanted ...string) {
	r.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			r.Errorf("no %s in\n%s", want, text)
		}
	}
}

func story(steps []dashboard.Step) string {
	var lines []string
	for _, step := range steps {
		lines = append(lines, strings.TrimSpace(step.What+" "+step.Text))
	}
	return strings.Join(lines, "; ")
}

func TestOnlyThePageIsPublic(t *testing.T) {
	r := newRig(t)
	page := r.do("", http.MethodGet, "/ui", "")
	r.has(page.Body, "<title>bridge</title>")
	r.has(page.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	r.has(r.do("", http.MethodGet, "/ui/js/main.js", "").Header.Get("Content-Type"), "javascript")

	id := r.send(scenario.Echo, `{"message":"held"}`)
	for _, route := range []string{
		"GET /status", "GET /history", "GET /upstreams", "GET /upstreams/desk/tools", "POST /upstreams/desk/calls", "GET /hosts", "GET /activity",
		"GET /tasks", "GET /tasks/" + id, "GET /tasks/" + id + "/steps", "POST /tasks/" + id + "/cancel", "POST /tasks/" + id + "/answer",
	} {
		method, path, _ := strings.Cut(route, " ")
		for token, want := range map[string]int{"": http.StatusUnauthorized, "wrong": http.StatusUnauthorized, callerToken: http.StatusForbidden} {
			if got := r.do(token, method, "/ui/api"+path, "{}").Status; got != want {
				t.Errorf("%s with the token %q: %d, want %d", route, token, got, want)
			}
		}
	}
	if strings.Contains(r.get("/hosts")+r.get("/upstreams")+r.get("/tasks/"+id)+r.bridge.Log.String(), callerToken) {
		t.Error("a caller's token is shown")
	}
}

func TestUpstreamsShowTheirHealthAndWhatTheyBecame(t *testing.T) {
	r := newRig(t)
	r.has(r.get("/upstreams"), `"name":"gone","kind":"server","up":false,"problem":`, `"binding":"JSONRPC","version":"1.0"`,
		`"version":"2026-07-28"`, `deny: \"misspelt\" matches no tool`)
	r.has(r.get("/upstreams/helper/tools"), `"skill":"answer","became":"helper__answer"`)
	r.has(r.get("/upstreams/desk/tools"), `"skill":"echo","became":"desk__echo"`, `"example":{"message":`)
	r.has(r.get("/upstreams/gone/tools"), `[]`)
	r.has(r.get("/hosts?upstream=desk&base=http://bridge.test"), `http://bridge.test/mcp/desk --header`, `http://bridge.test/a2a/desk/.well-known/agent-card.json`)
}

func TestAnApprovalRunsTheCallShownOnce(t *testing.T) {
	r := newRig(t)
	const arguments = `{"message":"pay","z":9007199254740993,"2":"a\u202eb","1":1.0}`
	id := r.send(scenario.Echo, strings.Replace(arguments, `\u202e`, "\u202e", 1))
	r.await(r.try("helper", scenario.Ask, "no approval"), task.InputRequired)
	list, err := r.List(t.Context(), dashboard.Filter{Approvals: true})
	if err != nil || len(list.Tasks) != 1 {
		t.Fatal(list, err)
	}
	held := list.Tasks[0]
	if held.ID != id || held.Caller != "planner" || !held.Question.ForOperator || string(held.Question.Arguments) != arguments {
		t.Fatalf("the approval is %+v, %+v", held, held.Question)
	}
	r.has(r.get("/tasks?approvals=true&payloads=text"), string(rawjson.Quote(arguments)))

	if _, err := r.Decide(t.Context(), id, &dashboard.Question{ID: "another"}, true); err == nil || r.server.Count(scenario.Started, "pay") != 0 {
		t.Fatalf("an answer to another question gave %v", err)
	}
	if _, err := r.Decide(t.Context(), id, held.Question, true); err != nil {
		t.Fatal(err)
	}
	done := r.await(id, task.Completed)
	r.has(string(done.MCP), `"structuredContent":{"message":"pay","z":9007199254740993`)
	r.has(string(done.A2A), `"state":"TASK_STATE_COMPLETED"`, `"data":{"message":"pay","z":9007199254740993`)
	if _, err := r.Decide(t.Context(), id, held.Question, true); err == nil || r.server.Count(scenario.Started, "pay") != 1 {
		t.Errorf("a second approval gave %v", err)
	}
	r.bridge.Log.Await(t, `decision=approved by=local:operator caller=planner`)
}

func TestADeniedCallDoesNotRun(t *testing.T) {
	r := newRig(t)
	id := r.send(scenario.Echo, `{"message":"denied"}`)
	if _, err := r.Decide(t.Context(), id, r.await(id, task.InputRequired).Question, false); err != nil {
		t.Fatal(err)
	}
	if r.await(id, task.Rejected); r.server.Count(scenario.Started, "denied") != 0 {
		t.Error("it ran")
	}
}

func TestALateApprovalDoesNotAnswerTheToolsOwnQuestion(t *testing.T) {
	r := newRig(t)
	id := r.send(scenario.Ask, `{"message":"late"}`)
	approval := r.await(id, task.InputRequired).Question
	if _, err := r.Decide(t.Context(), id, approval, true); err != nil {
		t.Fatal(err)
	}
	own := r.await(id, task.InputRequired).Question
	for _, question := range []*dashboard.Question{approval, own} {
		if _, err := r.Decide(t.Context(), id, question, true); err == nil {
			t.Fatalf("a yes was taken for %q", own.Text)
		}
	}
	r.post("/tasks/"+id+"/answer", fmt.Sprintf(`{"question":%q,"responses":{"q":{"action":"accept","content":{"name":"Ada"}}}}`, own.ID))
	if done := r.await(id, task.Completed); done.Result != "hello Ada" {
		t.Errorf("the result is %q", done.Result)
	}
}

func TestATimelineTellsQuestionsAndAnswersInOrder(t *testing.T) {
	r := newRig(t)
	id := r.try("helper", scenario.AskTwice, "hi")
	for _, given := range []string{`"responses":{"answer":{"action":"accept","content":{"message":"Ada"}}}`, `"text":"Leeds"`} {
		waiting := r.await(id, task.InputRequired)
		r.has(string(waiting.MCP), `"resultType":"input_required"`, `"method":"elicitation/create"`)
		if reply := r.post("/tasks/"+id+"/answer", fmt.Sprintf(`{"question":%q,%s}`, waiting.Question.ID, given)); reply.Status != http.StatusOK {
			t.Fatal(reply)
		}
	}
	r.has(story(r.await(id, task.Completed).Timeline), "message hi; ",
		"input-required Your name?; message Ada; working; input-required Your town?; message Leeds; working; artifact hello Ada of Leeds; completed")
}

func TestDecliningAnAgentsQuestionCancelsItsTask(t *testing.T) {
	r := newRig(t)
	id := r.try("helper", scenario.Ask, "declined")
	r.post("/tasks/"+id+"/answer", fmt.Sprintf(`{"question":%q,"responses":{"answer":{"action":"decline"}}}`, r.await(id, task.InputRequired).Question.ID))
	r.await(id, task.Canceled)
	r.agent.Await(t, scenario.Cancelled, "declined")
}

func TestStepsFollowATaskToItsEnd(t *testing.T) {
	r := newRig(t)
	var steps []dashboard.Step
	for step, err := range r.Steps(t.Context(), r.try("helper", scenario.Slow, "it")) {
		if err != nil {
			t.Fatal(err)
		}
		steps = append(steps, step)
		r.agent.Release("it")
	}
	r.has(story(steps), "artifact finally it; completed")

	next, stop := iter.Pull2(r.Steps(t.Context(), task.NewID()))
	defer stop()
	_, err, _ := next()
	r.has(fmt.Sprint(err), "there is no task")
}

func TestListsAreFilteredAndIDsResolved(t *testing.T) {
	r := newRig(t)
	var ids []string
	for i := range 17 { // So that two begin with the same digit.
		ids = append(ids, r.send(scenario.Answer, fmt.Sprintf(`{"message":"%d"}`, i)))
	}
	failed := r.await(r.try("helper", scenario.Fail, "x"), task.Failed).ID
	for _, test := range []struct {
		filter dashboard.Filter
		count  int
		more   bool
	}{
		{dashboard.Filter{}, 18, false},
		{dashboard.Filter{Limit: 18}, 18, false},
		{dashboard.Filter{Caller: "planner", Limit: 3}, 3, true},
		{dashboard.Filter{State: task.Failed}, 1, false},
		{dashboard.Filter{Upstream: "desk"}, 17, false},
	} {
		if list, err := r.List(t.Context(), test.filter); err != nil || len(list.Tasks) != test.count || list.More != test.more {
			t.Errorf("%+v: %d tasks, more %t, %v", test.filter, len(list.Tasks), list.More, err)
		}
	}
	for _, id := range []string{ids[0], failed} {
		if got, err := r.Resolve(t.Context(), id[:12]); got != id {
			t.Errorf("%s was resolved to %q, %v", id, got, err)
		}
	}
	shared := slices.IndexFunc(ids, func(id string) bool {
		return slices.ContainsFunc(ids, func(other string) bool { return other != id && other[0] == id[0] })
	})
	for prefix, want := range map[string]string{ids[shared][:1]: "several tasks", "xyz": "no task's id begins", "": "empty"} {
		_, err := r.Resolve(t.Context(), prefix)
		r.has(fmt.Sprint(err), want)
	}
}

func TestASkillThatReadsAResourceCanBeTried(t *testing.T) {
	r, library := newRig(t), scenario.NewServer(testkit.NewJournal(t), scenario.Stateless)
	library.AddResource(&mcp.Resource{URI: "note://1", Name: "note"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "note://1", Text: "buy milk"}}}, nil
	})
	r.bridge.Reload(t, fmt.Sprintf("mcpServers: {library: {url: %q}}", testkit.ServeHTTP(t, library.Streamable())))
	testkit.Eventually(t, "the skill to be listed", func() bool { return strings.Contains(r.get("/upstreams/library/tools"), `"skill":"resources_read"`) })
	reply := r.post("/upstreams/library/calls", `{"skill":"resources_read","arguments":{"uri":"note://1"}}`)
	r.has(r.await(rawjson.GetString([]byte(reply.Body), "id"), task.Completed).Result, "buy milk")
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	r := newRig(t)
	for _, test := range []struct {
		path, body string
		status     int
		cause      string
	}{
		{"/upstreams/desk/calls", `{"skill":`, 400, "invalid JSON"},
		{"/upstreams/desk/calls", `{"tool":"answer"}`, 400, "tool"},
		{"/upstreams/desk/calls", `{"skill":"answer","arguments":{"message":7}}`, 400, "message"},
		{"/upstreams/desk/calls", `{"skill":"nope"}`, 404, `"nope"`},
		{"/upstreams/nope/calls", `{"skill":"answer"}`, 404, `"nope"`},
		{"/upstreams/gone/calls", `{"skill":"answer"}`, 503, `"gone"`},
		{"/tasks/nope/cancel", ``, 404, "no task"},
	} {
		reply := r.post(test.path, test.body)
		var refusal struct {
			Error struct {
				Message string `json:"message"`
			} `json:"error"`
		}
		if err := json.Unmarshal([]byte(reply.Body), &refusal); err != nil || reply.Status != test.status || !strings.Contains(refusal.Error.Message, test.cause) {
			t.Errorf("%s %s: %d %s", test.path, test.body, reply.Status, reply.Body)
		}
	}
	r.has(r.get("/tasks?state=done"), "the states are submitted")
}
