package mapping_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// agentTask returns a task as an agent wrote it, with one artifact of the given parts.
func agentTask(t *testing.T, state, artifact, message string) *task.Task {
	t.Helper()
	return parse(t, task.ReadTask, `{"id":"t1","status":{"state":"`+state+`","message":{"role":"agent","parts":[`+message+`]}},
		"artifacts":[{"artifactId":"a","parts":[`+artifact+`]}]}`)
}

func resultOf(tool *mapping.Tool, finished *task.Task) *mapping.Result {
	result, _ := mapping.TaskResult(tool, finished, false)
	return result
}

func wantAnswer(t *testing.T, finished *task.Task, want string) {
	t.Helper()
	if got := resultOf(nil, finished).Text(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPlainResult(t *testing.T) {
	finished := agentTask(t, "completed", `{"text":"hi"},{"data":{"n":9007199254740993}},{"raw":"-_8","mediaType":"image/png"},
		{"raw":"aGk=","mediaType":"application/pdf","filename":"a b.pdf"},{"url":"https://example.com/x/r.csv?k=1"}`, "")
	finished.ContextID = "c1"
	result, _ := mapping.TaskResult(toolFor(agentcard.Skill{ID: "s"}), finished, true)
	result.AddText("note")
	wantJSON(t, resultJSON(result, latest), `{"content":[{"type":"text","text":"hi"},{"type":"text","text":"{\"n\":9007199254740993}"},
		{"type":"image","data":"+/8=","mimeType":"image/png"},
		{"type":"resource","resource":{"uri":"attachment:///a%20b.pdf","mimeType":"application/pdf","blob":"aGk="}},
		{"type":"resource_link","uri":"https://example.com/x/r.csv?k=1","name":"r.csv"},{"type":"text","text":"note"},
		{"type":"text","text":"context_id: c1 (pass it to continue this conversation)"}],
		"_meta":{"bridge/task":{"id":"t1","state":"completed","contextId":"c1"}}}`)
}

func TestFieldChunksJoinWithNoSeparator(t *testing.T) {
	wantAnswer(t, agentTask(t, "completed", `{"text":"Hel"},{"text":"lo \ud83d"},{"text":"\ude00"}`, ""), "Hello 😀")
	wantAnswer(t, agentTask(t, "completed", `{"text":"a","filename":"a.txt"},{"text":"b","filename":"b.txt"}`, ""), "a\nb")
}

func TestFieldFinalMessageOnlyIfItAddsSomething(t *testing.T) {
	wantAnswer(t, agentTask(t, "completed", `{"text":"Zü"},{"text":"rich"}`, `{"text":"Z\u00fcrich\n"}`), "Zürich")
	wantAnswer(t, agentTask(t, "completed", `{"data":{"a":1}}`, `{"data":{"a":1}}`), `{"a":1}`)
	wantAnswer(t, agentTask(t, "completed", `{"text":"Nothing is free"}`, `{"text":"No"}`), "Nothing is free\nNo")
}

func TestFieldAnswerOnlyInStatusOrHistory(t *testing.T) {
	wantAnswer(t, agentTask(t, "completed", `{"text":""}`, `{"text":"42"}`), "42")
	finished := agentTask(t, "completed", "", "")
	finished.History = []*task.Message{userSays(t, textPart("question")), task.NewMessage(task.RoleAgent, task.TextPart("42"))}
	wantAnswer(t, finished, "42")

	finished.History = append(finished.History, userSays(t, textPart("again")))
	finished.Status.Message = finished.History[2]
	wantJSON(t, rawjson.Get(resultJSON(resultOf(nil, finished), latest), "content"), `[{"type":"text","text":"The agent finished, and sent no answer."}]`)
}

func TestFieldPartialArtifactThenQuestion(t *testing.T) {
	waiting := agentTask(t, "input-required", `{"text":"Two flights"}`, `{"text":"Which one?"}`)
	result := resultOf(nil, waiting)
	result.AddText(mapping.QuestionOf(waiting.Status).Text)
	wantJSON(t, resultJSON(result, latest), `{"content":[{"type":"text","text":"Two flights"},{"type":"text","text":"Which one?"}],"_meta":{"bridge/task":{"state":"input-required"}}}`)
}

func TestWhatDidNotSucceedIsAnError(t *testing.T) {
	for _, c := range [][3]string{{"failed", `{"text":"Sold out"}`, "Sold out\npart"}, {"rejected", "", "rejected"}, {"canceled", "", "cancelled"}} {
		result := resultOf(nil, agentTask(t, c[0], `{"text":"part"}`, c[1]))
		if wantText(t, result.Text(), c[2]); !result.IsError {
			t.Errorf("%s is a success", c[0])
		}
	}
}

func TestFieldStructuredContentIsCompleteAlone(t *testing.T) {
	promised, unpromised := toolFor(typedSkill(`{}`, `{"type":"object","required":["total"]}`)), toolFor(typedSkill(`{}`, ""))
	const quote = `{"data":{"total":1},"mediaType":"application/vnd.quote+json"}`
	for name, c := range map[string]struct {
		tool                     *mapping.Tool
		state, parts, structured string
		isError                  bool
	}{
		"promised":             {promised, "completed", quote + `,{"data":{"other":1}}`, `{"total":1}`, false},
		"promised, not given":  {promised, "completed", `{"text":"one"}`, "", true},
		"promised, not fitted": {promised, "completed", `{"data":{}}`, "", true},
		"promised, unfinished": {promised, "working", quote, "", true},
		"the whole answer":     {unpromised, "completed", quote, `{"total":1}`, false},
		"a part of the answer": {unpromised, "completed", quote + `,{"text":"but late"}`, "", false},
		"plain":                {toolFor(agentcard.Skill{ID: "s"}), "completed", quote, "", false},
	} {
		result := resultOf(c.tool, agentTask(t, c.state, c.parts, ""))
		got := resultJSON(result, latest)
		if string(rawjson.Get(got, "structuredContent")) != c.structured || result.IsError != c.isError || !strings.Contains(result.Text(), c.structured) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestCutLosesNothing(t *testing.T) {
	finished := agentTask(t, "completed", `{"text":"東京\n\ud83d\ude00é"},{"raw":"aGk=","mediaType":"image/png"},{"text":"second"},{"data":[1]}`, "")
	whole := resultOf(nil, finished).Text()
	for limit := 1; limit <= len(whole); limit++ {
		result := resultOf(nil, finished)
		next, total, cut := result.Cut(limit)
		if cut != (limit < len(whole)) || cut && (total != len(whole) || result.Text() != strings.TrimSuffix(whole[:next], "\n") && result.Text() != whole[:next]) {
			t.Fatalf("limit %d: kept %q, next %d of %d", limit, result.Text(), next, total)
		}
		wantText(t, string(resultJSON(result, latest)), `"aGk="`)
		read := whole[:next]
		for next < len(whole) {
			var piece string
			if piece, next = mapping.Excerpt(whole, next, limit); !utf8.ValidString(piece) {
				t.Fatalf("limit %d: cut inside a character: %q", limit, piece)
			}
			read += piece
		}
		if read != whole {
			t.Fatalf("limit %d: read %q", limit, read)
		}
	}
}

func TestCutSparesOnlyPromisedStructuredContent(t *testing.T) {
	for output, want := range map[string]string{`{"type":"object"}`: `{"total":1}`, "": ""} {
		result := resultOf(toolFor(typedSkill(`{}`, output)), agentTask(t, "completed", `{"data":{"total":1}}`, ""))
		if _, _, cut := result.Cut(4); !cut || string(rawjson.Get(resultJSON(result, latest), "structuredContent")) != want {
			t.Errorf("under %q: %s", output, resultJSON(result, latest))
		}
	}
}

func TestOlderRevisions(t *testing.T) {
	const link = `{"type":"resource_link","uri":"ticket://1","name":"Ticket"}`
	finished, _ := mapping.ResultTask(nil, raw(`{"content":[{"type":"audio","data":"aGk=","mimeType":"audio/wav"},`+link+`],"structuredContent":[1]}`))
	result := resultOf(mapping.Tools(serverCard(echoTool)).List[0], finished)
	wantJSON(t, rawjson.Without(resultJSON(result, "2024-11-05"), "_meta"), `{"content":[
		{"type":"resource","resource":{"uri":"attachment:///audio","mimeType":"audio/wav","blob":"aGk="}},
		{"type":"text","text":"Ticket: ticket://1"},{"type":"text","text":"[1]"}]}`)
	wantText(t, string(resultJSON(result, "2025-06-18")), `"type":"audio"`, link)
	wantJSON(t, mapping.FitPrompt(raw(`{"messages":[{"role":"user","content":`+link+`}]}`), "2025-03-26"),
		`{"messages":[{"role":"user","content":{"type":"text","text":"Ticket: ticket://1"}}]}`)
	wantJSON(t, mapping.FitRequest(raw(`{"mode":"url"}`), "2025-11-25", "e1"), `{"mode":"url","elicitationId":"e1"}`)
	wantJSON(t, mapping.FitRequest(raw(`{"mode":"form","message":"m"}`), "2025-06-18", "e1"), `{"message":"m"}`)
}

func TestFieldAgentsErrorIsAToolError(t *testing.T) {
	plain, mirror := toolFor(agentcard.Skill{ID: "s"}), mapping.Tools(serverCard(echoTool)).List[0]
	result, refusal := mapping.Failure(plain, task.Errorf(task.TaskNotFound, "no such task"))
	if refusal != nil || !result.IsError || result.Text() != "no such task" {
		t.Errorf("got %+v, %v", result, refusal)
	}
	servers := &jsonrpc.Error{Code: -32001, Message: "quota", Data: raw(`{"n":9007199254740993}`)}
	failed := &task.Task{Status: task.FailedStatus(mapping.ServerError(servers))}
	if _, refusal = mapping.TaskResult(mirror, failed, false); refusal == nil || written(refusal.Write) != written(servers.Write) {
		t.Errorf("a server's error came back as %+v", refusal)
	}
	if result = resultOf(plain, failed); !result.IsError || result.Text() != "quota" {
		t.Errorf("off a mirror it came back as %+v", result)
	}
	if _, refusal = mapping.Failure(plain, task.Errorf(task.UnknownSkill, "gone")); refusal == nil || refusal.Code != jsonrpc.InvalidParams {
		t.Errorf("an unknown tool: %+v", refusal)
	}
}

func TestFieldImagesThatModelAPIsWouldRefuse(t *testing.T) {
	const jpeg = "/9j/4AAQSkZJRgABAQAAAQABAAD/"
	image := func(mediaType, data string) string {
		return `{"type":"image","mimeType":"` + mediaType + `","data":"` + data + `"}`
	}
	resource := func(mediaType, blob string) string {
		return `{"type":"resource","resource":{"uri":"attachment:///file","mimeType":"` + mediaType + `","blob":"` + blob + `"}}`
	}
	for part, want := range map[string]string{
		`{"url":"data:image/png;base64,aGk="}`:                     image("image/png", "aGk="),
		`{"raw":"data:image\/png;base64,aGk"}`:                     image("image/png", "aGk="),
		`{"raw":"` + jpeg + `","mediaType":"image/png"}`:           image("image/jpeg", jpeg),
		`{"raw":"` + jpeg + `","mediaType":"image/jpg"}`:           image("image/jpeg", jpeg),
		`{"raw":"` + jpeg + `"}`:                                   image("image/jpeg", jpeg),
		`{"raw":"` + jpeg + `","mediaType":"video/x-motion-jpeg"}`: resource("video/x-motion-jpeg", jpeg),
		`{"raw":"aGk=","mediaType":"image/tiff"}`:                  resource("image/tiff", "aGk="),
	} {
		wantJSON(t, rawjson.Get(resultJSON(resultOf(nil, agentTask(t, "completed", part, "")), latest), "content"), "["+want+"]")
	}
}

func TestFieldThoughtsAreNoPartOfTheAnswer(t *testing.T) {
	const parts = `{"text":"They want the rate.","metadata":{"adk_thought":true}},{"text":"1.08","metadata":{"adk_thought":false}}`
	for _, finished := range []*task.Task{agentTask(t, "completed", parts, ""), agentTask(t, "completed", "", parts)} {
		if got := resultOf(nil, finished).Text(); got != "1.08" {
			t.Errorf("got %q", got)
		}
	}
}
