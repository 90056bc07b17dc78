package security

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func checkConfirmByMessage(t *testing.T, w *world, d door) {
	d = d.to(d.upstream + "-held")
	key, other := rand.Text(), rand.Text()
	held := d.call(scenario.Answer, key).says(t, "Run the tool", key)
	id := held.taskID(t)
	d.as(tokenOf("bob")).answer(id, "yes").says(t, notFound)
	w.ran(d, key, 0, d.answer(id, "perhaps").says(t, "(?i)input.required"))

	// Of several approvals at once, one runs the call, and none can change it.
	var approvals sync.WaitGroup
	for range 3 {
		approvals.Go(func() {
			d.send(fmt.Sprintf(`"taskId":%q,"metadata":{"skillId":%q,"message":%q}`, id, d.nameOf(scenario.Fail), other), `{"text":"yes"}`)
		})
	}
	approvals.Wait()
	w.ran(d, key, 1, d.a2a("GetTask", fmt.Sprintf(`{"id":%q}`, id)).says(t, "answer to "+key))

	id = d.call(scenario.Answer, other).taskID(t)
	d.answer(id, "no").says(t, "not approved")
	w.ran(d, other, 0, d.answer(id, "yes").says(t, "no more messages"))
}

func checkConfirmByForm(t *testing.T, w *world, d door) {
	d = d.to(d.upstream + "-held")
	key := rand.Text()
	id := d.call(scenario.Answer, key).says(t, "Run the tool").taskID(t)
	w.ran(d, key, 0, d.as(tokenOf("bob")).answer(id, "yes"))
	w.ran(d, key, 1, d.answer(id, "yes")) // A host without forms.
	d.form = `{"approved":false}`
	w.stops(d, scenario.Answer).says(t, "not approved")
	d.form = `{"approved":true}`
	w.runs(d, scenario.Answer).says(t, "answer to")
}

func checkConfirmByOperator(t *testing.T, w *world, d door) {
	d = d.to(d.upstream + "-guarded")
	key := rand.Text()
	id := d.named().call(scenario.Answer, key).taskID(t)
	w.ran(d, key, 0, d.answer(id, "yes").says(t, "only an operator"))
	w.ran(d, key, 0, d.named().http("POST", "/ui/api/tasks/"+id+"/answer", `{}`).is(t, 403))
	d.named().as(w.jwt(authtest.Claims{"sub": "olive", "scope": "use operate"})).answer(id, "yes").says(t, "answer to "+key)
	w.ran(d, key, 1, d.named().as(tokenOf("admin")).answer(id, "yes"))
	for _, line := range []string{`"held","by":"alice"`, `"approved","by":"oauth:olive"`} {
		w.Log.Await(t, `"decision":`+line+`,"caller":"alice","upstream":"`+d.upstream+`","skill":"answer"`)
	}
}

// hintedServer has a tool for each thing that annotations can claim.
func hintedServer(t *testing.T) string {
	server, yes := mcp.NewServer(&mcp.Implementation{Name: "hinted", Version: "1"}, nil), true
	for name, hints := range map[string]*mcp.ToolAnnotations{
		"read": {ReadOnlyHint: true}, "write": nil, "destroy": {DestructiveHint: &yes},
	} {
		server.AddTool(&mcp.Tool{Name: name, Annotations: hints, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "it ran"}}}, nil
			})
	}
	return testkit.ServeHTTP(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
}

func TestWhatEachModeConfirms(t *testing.T) {
	modes := map[string]struct{ keys, held string }{
		"default": {"", "destroy"},
		"none":    {"confirm: none", ""},
		"writes":  {"confirm: writes", "write destroy"},
		"all":     {"confirm: all", "read write destroy"},
		"globs":   {"confirm: [re*]", "read"},
	}
	config, url := "mcpServers:\n", hintedServer(t)
	for name, mode := range modes {
		config += fmt.Sprintf("  %s: {url: %q, %s}\n", name, url, mode.keys)
	}
	bridge := testkit.Start(t, config)
	for name, mode := range modes {
		for _, tool := range []string{"read", "write", "destroy"} {
			want := "it ran"
			if strings.Contains(mode.held, tool) {
				want = "Run the tool"
			}
			plain(t, bridge.URL(), mcpNew, name).call(tool, "x").says(t, want)
			plain(t, bridge.URL(), jsonRPC, name).send("", `{"data":{"tool":"`+tool+`","arguments":{}}}`).says(t, want)
		}
	}
}

func TestAnAgentCannotSkipAConfirmationByCallingASkillARead(t *testing.T) {
	inner := testkit.Start(t, fmt.Sprintf("mcpServers: {server: {url: %q}}", testkit.ServeHTTP(t, serverWithNotes(testkit.NewJournal(t)).Streamable())))
	outer := testkit.Start(t, fmt.Sprintf(`agents: {agent: {url: "%s/a2a/server", confirm: all}}`, inner.URL()))
	plain(t, outer.URL(), jsonRPC, "agent").send(`"metadata":{"skillId":"resources_list"}`, `{"data":{}}`).says(t, "INPUT_REQUIRED")
}

func TestReadOnlyIsAClaim(t *testing.T) {
	inner := testkit.Start(t, fmt.Sprintf("mcpServers: {server: {url: %q}}", hintedServer(t)))
	for keys, believed := range map[string]bool{"": false, "trusted: true": true} {
		outer := testkit.Start(t, fmt.Sprintf(`agents: {agent: {url: "%s/a2a/server", %s}}`, inner.URL(), keys))
		for _, wire := range []string{mcpNew, mcpOld} {
			d := plain(t, outer.URL(), wire, "agent")
			d.offer().says(t, `"readOnlyHint":true`)
			d.merged = true
			if got := d.offer().says(t, `"destructiveHint":true`); strings.Contains(got.find(t, `("name":"agent__read".*?)"name":"agent__write"`), `"readOnlyHint":true`) != believed {
				t.Errorf("with {%s}, /mcp lists %v", keys, got)
			}
		}
	}
}

func TestACallerCannotApproveWithTheBridgesCredentials(t *testing.T) {
	server := testkit.StartServer(t, "http", "")
	inner := testkit.Start(t, "mcpServers: {server: {"+server.Keys+", confirm: all, approver: operator}}\ncallers: {outer: {token: token-of-outer, operator: true}}")
	outer := testkit.Start(t, fmt.Sprintf(`agents: {agent: {url: "%s/a2a/server", headers: {Authorization: Bearer token-of-outer}}}`, inner.URL()))
	d := plain(t, outer.URL(), jsonRPC, "agent")
	id := d.call(scenario.Answer, "one").says(t, "Run the tool").taskID(t)
	d.answer(id, "yes").says(t, "only an operator")
	if server.Count(scenario.Started, "one") != 0 {
		t.Error("the call ran")
	}
	d.as(outer.OperatorToken()).answer(id, "yes").says(t, "answer to one")
}
