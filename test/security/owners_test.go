package security

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func checkTaskOwner(t *testing.T, w *world, d door) {
	id, bob := w.runs(d, scenario.Ask).taskID(t), d.as(tokenOf("bob"))
	byID, byTask := fmt.Sprintf(`{"id":%q}`, id), fmt.Sprintf(`{"taskId":%q}`, id)
	hook := fmt.Sprintf(`{"taskId":%q,"id":"hook","url":"https://public.test/hook"}`, id)
	d.a2a("CreateTaskPushNotificationConfig", hook).says(t, "public.test")
	for method, params := range map[string]string{
		"GetTask": byID, "CancelTask": byID, "SubscribeToTask": byID,
		"CreateTaskPushNotificationConfig": hook, "ListTaskPushNotificationConfigs": byTask,
		"DeleteTaskPushNotificationConfig": fmt.Sprintf(`{"taskId":%q,"id":"hook"}`, id),
	} {
		bob.a2a(method, params).says(t, notFound).omits(t, "Your name", "public.test")
	}
	bob.answer(id, "Bob").says(t, notFound)
	bob.a2a("ListTasks", `{}`).is(t, 200).omits(t, id)
	d.as(w.jwt(authtest.Claims{"sub": "alice"})).a2a("GetTask", byID).says(t, notFound)

	d.as(tokenOf("admin")).a2a("GetTask", byID).says(t, "Your name")
	d.a2a("ListTasks", `{}`).says(t, id)
	d.a2a("ListTaskPushNotificationConfigs", byTask).says(t, "public.test")
	d.answer(id, "Alice").says(t, "hello Alice")
}

func checkHandleOwner(t *testing.T, w *world, d door) {
	waiting, finished := w.runs(d.named(), scenario.Ask).taskID(t), w.runs(d.named(), scenario.Answer).taskID(t)
	bob := d.as(tokenOf("bob"))
	for _, id := range []string{waiting, finished} {
		for _, tool := range []string{"bridge_wait", "bridge_reply", "bridge_cancel", "bridge_read"} {
			bob.tool(tool, fmt.Sprintf(`{"task_id":%q,"message":"Bob"}`, id), "").says(t, notFound)
		}
		bob.mcp("tasks/get", id, fmt.Sprintf(`"taskId":%q`, id)).says(t, `"error"`).omits(t, "Your name", "answer to")
	}
	d.tool("bridge_read", fmt.Sprintf(`{"task_id":%q}`, finished), "").says(t, "answer to")
	d.named().answer(waiting, "Alice").says(t, "hello Alice")
}

func checkContexts(t *testing.T, w *world, d door) {
	in := func(d door, contextID, key string) reply {
		if d.isMCP() {
			return d.tool(d.nameOf(scenario.Answer), fmt.Sprintf(`{"message":%q,"context_id":%q}`, key, contextID), "")
		}
		return d.send(fmt.Sprintf(`"contextId":%q,"metadata":{"skillId":%q}`, contextID, d.nameOf(scenario.Answer)), `{"text":"`+key+`"}`)
	}
	issued, key, bob := w.runs(d, scenario.Answer).find(t, `"contextId":\s*"([^"]+)"`), rand.Text(), d.as(tokenOf("bob"))
	w.ran(d, key, 0, in(bob, issued, key).says(t, "context not found"))
	w.ran(d, key, 1, in(d, issued, key).says(t, issued))
	if d.toServer() {
		return
	}

	// Two callers who choose the same id are in two contexts at the agent.
	chosen, reached := "chosen-"+rand.Text(), map[string]bool{}
	for _, d := range []door{d, d, bob} {
		key := rand.Text()
		in(d, chosen, key).says(t, chosen)
		line := reply{Body: w.heard.String()}.find(t, `(\{"jsonrpc[^\n]*?`+key+`[^\n]*)`)
		reached[reply{Body: line}.find(t, `"contextId":"([^"]+)"`)] = true
	}
	if len(reached) != 2 {
		t.Errorf("the agent saw these contexts: %v", reached)
	}
}

func checkSessionOwner(t *testing.T, w *world, d door) {
	d, _ = d.inSession()
	bob := d.as(tokenOf("bob"))
	w.stops(bob, scenario.Answer).is(t, 404)
	bob.http("GET", d.path(), "").is(t, 404)
	bob.http("DELETE", d.path(), "").is(t, 404)
	w.runs(d, scenario.Answer)
}

func checkStateOwner(t *testing.T, _ *world, d door) {
	d.form = `{"name":"Alice","message":"Alice"}`
	name, arguments := d.nameOf(scenario.Ask), `{"message":"`+rand.Text()+`"}`
	answers := d.filledIn(d.mcp("tools/call", name, fmt.Sprintf(`"name":%q,"arguments":%s`, name, arguments)))
	d.as(tokenOf("bob")).tool(name, arguments, answers).says(t, "invalid requestState")
	d.tool(name, `{"message":"other"}`, answers).says(t, "invalid requestState")
	d.tool(name, arguments, strings.Replace(answers, `State":"`, `State":"AAAA`, 1)).says(t, "invalid requestState")
	d.tool(name, arguments, answers).says(t, "hello Alice")
}

func checkWebhooks(t *testing.T, w *world, d door) {
	id := w.runs(d, scenario.Answer).taskID(t)
	for _, url := range []string{"http://intranet.test/", "http://10.1.2.3/", w.issuer.URL, "file:///plan"} {
		d.a2a("CreateTaskPushNotificationConfig", fmt.Sprintf(`{"taskId":%q,"url":%q}`, id, url)).says(t, "may not send|http or https")
	}
	key, config := rand.Text(), "taskPushNotificationConfig"
	if d.wire == jsonRPC03 {
		config = "pushNotificationConfig"
	}
	message := d.message(fmt.Sprintf(`"metadata":{"skillId":%q}`, d.nameOf(scenario.Answer)), `{"text":"`+key+`"}`)
	got := d.a2a("SendMessage", fmt.Sprintf(`{"message":%s,"configuration":{%q:{"url":"http://intranet.test/"}}}`, message, config))
	w.ran(d, key, 0, got.says(t, "may not send"))
}
