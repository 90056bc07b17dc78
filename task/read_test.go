package task_test

import (
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// read takes an event with or without its wrapper.
func read(doc string) (task.Event, error) {
	r := rawjson.NewReader([]byte(doc))
	if e := task.ReadEvent(r); written(e) != "{}" {
		return e, r.Err()
	}
	return task.ReadBareEvent([]byte(doc))
}

func written(e task.Event) string {
	var w rawjson.Writer
	e.Write(&w)
	return string(w.Bytes)
}

// spellings lists events as we write them, each with other ways to write it.
var spellings = map[string][]string{
	`{"message":{"messageId":"m","contextId":"c","taskId":"t","role":"ROLE_USER","parts":[{"text":"h\u00e9"}],"metadata":{"z":1,"a":9007199254740993},"extensions":["e"],"referenceTaskIds":["r"]}}`: {
		`{"msg":{"message_id":"m","context_id":"c","task_id":"t","role":1,"content":[{"text":"h\u00e9","data":null,"url":null}],"metadata":{"z":1,"a":9007199254740993},"extensions":["e"],"reference_task_ids":["r"]}}`,
		`{"parts":[{"kind":"text","text":"h\u00e9"}],"kind":"message","messageId":"m","contextId":"c","taskId":"t","role":"user","metadata":{"z":1,"a":9007199254740993},"extensions":["e"],"referenceTaskIds":["r"]}`,
	},
	`{"artifactUpdate":{"taskId":"t","contextId":"c","artifact":{"artifactId":"a","name":"n","parts":[{"raw":"AA==","filename":"f","mediaType":"image/png"},{"url":"u"},{"data":[1]},{"data":null},{"text":""}]},"append":true,"lastChunk":true}}`: {
		`{"task":null,"artifact_update":{"task_id":"t","context_id":"c","append":true,"last_chunk":true,"artifact":{"artifact_id":"a","name":"n","parts":[{"file":{"fileWithBytes":"AA==","name":"f","mimeType":"image/png"}},{"file":{"file_with_uri":"u"}},{"data":[1]},{"data":null},{}]}}}`,
		`{"taskId":"t","contextId":"c","append":true,"lastChunk":true,"artifact":{"artifactId":"a","name":"n","parts":[{"file":{"bytes":"AA==","name":"f","mimeType":"image/png"}},{"file":{"uri":"u"}},{"data":{"value":[1]},"metadata":{"data_part_compat":true}},{"data":null},{"kind":"text"}]}}`,
	},
	`{"statusUpdate":{"taskId":"t","contextId":"c","status":{"state":"TASK_STATE_CANCELED","timestamp":"2026-01-02T03:04:05.678Z"}}}`: {
		`{"status_update":{"task_id":"t","context_id":"c","status":{"state":"TASK_STATE_CANCELLED","timestamp":"2026-01-02T04:04:05.678+01:00"}}}`,
		`{"kind":"status-update","final":true,"taskId":"t","contextId":"c","status":{"state":"canceled","message":null,"timestamp":"2026-01-02T03:04:05.678901"}}`,
		`{"id":null,"taskId":"t","contextId":"c","status":{"state":5,"timestamp":"2026-01-02T03:04:05.678Z"}}`,
	},
	`{"task":{"id":"t","status":{"state":"TASK_STATE_INPUT_REQUIRED","message":{"messageId":"m","role":"ROLE_AGENT","parts":[]}},"history":[{"messageId":"h","role":"ROLE_USER","parts":[]}]}}`: {
		`{"status":{"state":"input_required","timestamp":17,"update":{"messageId":"m","role":"agent"}},"id":"t","artifacts":null,"history":[null,{"messageId":"h","role":"user"}],"novel":{"task":1}}`,
	},
}

func TestEverySpellingReadsAsOneEvent(t *testing.T) {
	for want, others := range spellings {
		for _, doc := range append(others, want) {
			if e, err := read(doc); err != nil || written(e) != want {
				t.Errorf("%s\ngave %s (%v)\nwant %s", doc, written(e), err, want)
			}
		}
	}
}

func TestFieldAnswerWithItsUnsetFieldsWrittenOut(t *testing.T) {
	e, err := read(`{"kind":"message","messageId":"m","role":"agent","metadata":[],"parts":[
		{"text":"","raw":"","url":"","data":{"n":1},"metadata":[]},{"text":"","file":{"bytes":"","uri":"u"}},{"text":"hi","raw":"","data":null},{"raw":""}]}`)
	const want = `{"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"data":{"n":1}},{"url":"u"},{"text":"hi"},{"raw":""}]}}`
	if err != nil || written(e) != want {
		t.Errorf("got %s, %v", written(e), err)
	}
}

func TestEveryStateIsReadAsItIsWritten(t *testing.T) {
	for _, state := range []task.State{task.Submitted, task.Working, task.InputRequired, task.AuthRequired, task.Completed, task.Failed, task.Canceled, task.Rejected, ""} {
		if task.ParseState(state.ProtoName()) != state || task.ParseState(string(state)) != state {
			t.Errorf("%q does not come back", state)
		}
	}
}

func TestABadMessageNamesItsField(t *testing.T) {
	for doc, want := range map[string]string{
		`{"messageId":7}`:                    `"messageId" must be a string`,
		`{"parts":{"text":"hi"}}`:            `"parts" must be an array`,
		`{"parts":[{}]}`:                     `"parts" needs one of`,
		`{"parts":[{"text":"a","data":{}}]}`: "more than one of",
		`{"parts":[{"raw":"AA","url":"u"}]}`: "more than one of",
		`{"metadata":[]}`:                    `"metadata" must be an object`,
	} {
		r := rawjson.NewReader([]byte(doc))
		task.ReadMessage(r)
		if err := r.Err(); task.CodeOf(err) != task.InvalidParams || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", doc, err, want)
		}
	}
}

// Whatever is read without complaint is written as JSON that reads as the same again.
func FuzzReadEvent(f *testing.F) {
	for want, others := range spellings {
		for _, doc := range append(others, want) {
			f.Add(doc)
		}
	}
	f.Fuzz(func(t *testing.T, doc string) {
		if rawjson.Check([]byte(doc), 100) != nil {
			return
		}
		_ = task.ReadError(rawjson.NewReader([]byte(doc)))
		e, err := read(doc)
		if err != nil {
			return
		}
		new(task.Task).Apply(e)
		first := written(e)
		if err := rawjson.Check([]byte(first), 0); err != nil {
			t.Fatalf("wrote %s: %v", first, err)
		}
		if again, err := read(first); err != nil || written(again) != first {
			t.Fatalf("wrote %s\nthen  %s (%v)", first, written(again), err)
		}
	})
}
