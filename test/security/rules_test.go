package security

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func checkOffer(t *testing.T, _ *world, d door) {
	quoted := func(skill string) string { return `"` + d.nameOf(skill) + `"` }
	d.offer().says(t, quoted("flow"), quoted(scenario.Echo)).
		omits(t, quoted(scenario.Stream), quoted(scenario.AskTwice), quoted("pictures"), quoted("enter"), upstreamKey)
	d.as(tokenOf("narrow")).offer().says(t, quoted(scenario.Answer)).omits(t, quoted("flow"), quoted(scenario.Echo))
	d.as(tokenOf("outsider")).offer().omits(t, quoted(scenario.Answer))
	if !d.isMCP() {
		d.header, d.wire = nil, jsonRPC
		d.http("GET", d.path()+"/.well-known/agent-card.json", "").is(t, 200).
			says(t, "placeholder", "httpAuthSecurityScheme", "openIdConnectUrl", "mtlsSecurityScheme").omits(t, quoted(scenario.Answer), "scenario")
	}
}

func checkCallerRules(t *testing.T, w *world, d door) {
	narrow, barred, admin := d.as(tokenOf("narrow")), d.as(tokenOf("barred")), d.as(tokenOf("admin"))
	w.runs(narrow, scenario.Answer)
	w.stops(narrow, scenario.Echo).says(t, unknown)
	w.runs(d, "flow")
	w.stops(barred, "flow").says(t, unknown)
	w.runs(admin, scenario.Answer)
	w.stops(admin, scenario.Echo).says(t, unknown)
	if namesSkill(d) {
		w.stops(barred, scenario.Stream).says(t, unknown) // Its name before the rename.
	}

	// An upstream that is closed to a caller looks like one that is not there.
	outsider := d.as(tokenOf("outsider"))
	closed, absent := w.stops(outsider, scenario.Answer).says(t, unknown), w.stops(outsider.to("nothing"), scenario.Answer)
	if closed.Status != absent.Status || !d.merged && strings.ReplaceAll(absent.Body, "nothing", d.upstream) != closed.Body {
		t.Errorf("a closed upstream gives %v, but a missing one %v", closed, absent)
	}
}

func checkUpstreamRules(t *testing.T, w *world, d door) {
	d = d.as(w.OperatorToken())
	for _, skill := range []string{scenario.AskTwice, scenario.Media, "pictures", scenario.SignIn, "enter"} {
		w.stops(d, skill).says(t, unknown)
	}
	few := d.to(d.upstream + "-few")
	w.runs(few, scenario.Answer)
	w.stops(few, scenario.Echo).says(t, unknown)
}

func checkChoosing(t *testing.T, w *world, d door) {
	card := d.offer()
	for way, send := range map[string]func(d door, tool, arguments string) reply{
		"the request's metadata": func(d door, tool, arguments string) reply {
			return d.a2a("SendMessage", fmt.Sprintf(`{"metadata":{"skillId":%q},"message":%s}`, tool, d.message("", `{"data":`+arguments+`}`)))
		},
		"a media type": func(d door, tool, arguments string) reply {
			if d.wire == jsonRPC03 {
				d.wire = jsonRPC // Version 0.3's data parts have none.
			}
			_, own, _ := strings.Cut(strings.TrimPrefix("__"+tool, "__server"), "__")
			return d.send("", fmt.Sprintf(`{"data":%s,"mediaType":%q}`, arguments, card.find(t, `(application/vnd\.mcp\.server\.`+own+`\.input[^"]*)`)))
		},
		"a data part": func(d door, tool, arguments string) reply {
			return d.send("", fmt.Sprintf(`{"data":{"tool":%q,"arguments":%s}}`, tool, arguments))
		},
		"fenced text": func(d door, tool, arguments string) reply {
			return d.send("", fmt.Sprintf(`{"text":%q}`, fmt.Sprintf("```json\n{\"tool\":%q,\"arguments\":%s}\n```", tool, arguments)))
		},
		"a later turn": func(d door, tool, arguments string) reply {
			return d.answer(d.send("", `{"text":"hello"}`).taskID(t), fmt.Sprintf(`{"tool":%q,"arguments":%s}`, tool, arguments))
		},
		"a bare name on a later turn": func(d door, tool, arguments string) reply {
			return d.answer(d.send("", `{"data":`+arguments+`}`).taskID(t), tool)
		},
	} {
		t.Log("choosing by", way)
		for skill, want := range map[string]int{scenario.Answer: 1, scenario.Echo: 0} {
			key := rand.Text()
			w.ran(d, key, want, send(d.as(tokenOf("narrow")), d.nameOf(skill), `{"message":"`+key+`"}`))
		}
	}

	// Once a tool is chosen, neither its data nor a later turn can name another.
	key := rand.Text()
	other := fmt.Sprintf(`{"data":{"tool":%q,"arguments":{"message":%q}}}`, d.nameOf(scenario.Echo), key)
	w.ran(d, key, 0, d.as(tokenOf("narrow")).send(fmt.Sprintf(`"metadata":{"skillId":%q}`, d.nameOf(scenario.Answer)), other))
	asked := w.runs(d, scenario.Ask).taskID(t)
	w.ran(d, key, 0, d.send(fmt.Sprintf(`"taskId":%q,"metadata":{"skillId":%q}`, asked, d.nameOf(scenario.Echo)), other))
}

func checkQueries(t *testing.T, _ *world, d door) {
	const plan, uri = "the private plan", `"uri":"note://plan"`
	extension := func(member string) string {
		return fmt.Sprintf(`{"metadata":{%q:{%s}},"message":%s}`, agentcard.MCPExtension, member, d.message("", `{"text":"."}`))
	}
	reads := []func(door) reply{func(d door) reply { return d.mcp("resources/read", "note://plan", uri) }}
	watch := func(d door) reply { return d.mcp("resources/subscribe", "note://plan", uri) }
	if !d.isMCP() {
		reads[0] = func(d door) reply { return d.call("resources_read", "note://plan") }
		watch = func(d door) reply {
			return d.a2a("SendStreamingMessage", extension(`"watch":{"resources":["note://plan"]}`))
		}
	}
	if !d.isMCP() && !d.merged {
		reads = append(reads, func(d door) reply {
			return d.a2a("SendMessage", extension(`"query":{"method":"resources/read","params":{`+uri+`}}`))
		})
	}
	for _, read := range reads {
		read(d).says(t, plan)
		for _, caller := range []string{"barred", "narrow", "outsider"} {
			read(d.as(tokenOf(caller))).omits(t, plan)
		}
		read(d.to("server-few")).omits(t, plan)
	}
	if !d.merged && d.wire != mcpNew {
		watch(d.as(tokenOf("barred"))).says(t, "does not offer|not found|no method|not support")
	}
}
