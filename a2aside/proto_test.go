package a2aside

import (
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

func TestEventsCrossProtobufUnchanged(t *testing.T) {
	const (
		parts = `[{"text":"é\n","metadata":{"a":[1,true,null]}},{"raw":"AAH/","filename":"f","mediaType":"image/png"},` +
			`{"url":"https://files.test/f"},{"data":[0.1,"x",{"a":-3,"b":1e+300}]},{"data":null},{"text":""}]`
		message  = `{"messageId":"m","contextId":"c","taskId":"t","role":"ROLE_USER","parts":` + parts + `,"metadata":{},"extensions":["e"],"referenceTaskIds":["r"]}`
		artifact = `{"artifactId":"a","name":"n","description":"d","parts":` + parts + `,"metadata":{"k":"v"},"extensions":["e"]}`
		status   = `{"state":"TASK_STATE_INPUT_REQUIRED","message":` + message + `,"timestamp":"2026-01-02T03:04:05.678Z"}`
	)
	for _, doc := range []string{
		`{"message":` + message + `}`,
		`{"task":{"id":"t","contextId":"c","status":` + status + `,"artifacts":[` + artifact + `],"history":[` + message + `],"metadata":{"k":1}}}`,
		`{"statusUpdate":{"taskId":"t","contextId":"c","status":` + status + `,"metadata":{"k":1}}}`,
		`{"artifactUpdate":{"taskId":"t","contextId":"c","artifact":` + artifact + `,"append":true,"lastChunk":true,"metadata":{"k":1}}}`,
	} {
		converted, err := eventToProto(task.ReadEvent(rawjson.NewReader([]byte(doc))))
		if err != nil {
			t.Fatal(err)
		}
		back, err := convert((*fromProto).event, converted)
		var w rawjson.Writer
		if back.Write(&w); err != nil || string(w.Bytes) != doc {
			t.Errorf("sent %s\n got %s, %v", doc, w.Bytes, err)
		}
	}
}

func TestFieldNumbersAreNeverRoundedInSilenceOnGRPC(t *testing.T) {
	for literal, want := range map[string]string{
		"0": "0", "0.000": "0", "5.0": "5", "-12": "-12", "0.1": "0.1", "1E3": "1000", "0.10000000000000001": "0.1",
		"0.30000000000000004": "0.30000000000000004", "9007199254740992": "9007199254740992", "1152921504606846976": "1152921504606846976",

		"9007199254740993": "", "-9007199254740993": "", "9007199254740993.0": "", "1152921504606847000": "",
		"3.14159265358979323846": "", "1e400": "", "1e-400": "",
	} {
		object, err := structToProto([]byte(`{"n":` + literal + `}`))
		if want == "" {
			if err == nil || !strings.Contains(err.Error(), literal) {
				t.Errorf("%s: want a refusal that names it, got %v", literal, err)
			}
			continue
		}
		if back, _ := convert((*fromProto).object, object); err != nil || string(back) != `{"n":`+want+`}` {
			t.Errorf("%s came back as %s, %v", literal, back, err)
		}
	}
	if _, err := convert((*fromProto).object, &structpb.Struct{Fields: map[string]*structpb.Value{"n": structpb.NewNumberValue(math.NaN())}}); err == nil {
		t.Error("NaN was taken for JSON")
	}
}
