package task_test

import (
	"net/http"
	"testing"

	"mcp-a2a-bridge/task"
)

func TestATraceCrossesHeadersLessWhatNoHeaderCanHold(t *testing.T) {
	header := http.Header{}
	task.Trace{Parent: "00-a-b-01", State: "k=v", Baggage: "a=1\r\nX-Admin: yes", Via: "one,two"}.SetHeaders(header)
	if got, want := task.TraceFrom(header), (task.Trace{Parent: "00-a-b-01", State: "k=v", Via: "one,two"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOnlyAHostThatSaysSoHoldsTasks(t *testing.T) {
	for host, want := range map[*task.Host]bool{
		nil:                                    true,
		{Capabilities: []byte(`{"tasks":{}}`)}: false,
		{Capabilities: []byte(`{"extensions":{"` + task.TasksExtension + `":{}}}`)}: true,
	} {
		if got := (&task.Call{Host: host}).HoldsTasks(); got != want {
			t.Errorf("%+v: got %t", host, got)
		}
	}
}

func TestAQuestionForAnOperatorKeepsItsOtherMetadata(t *testing.T) {
	question := &task.Message{Metadata: task.WithExt([]byte(`{"theirs":1}`), "ours", []byte("2"))}
	status := task.Status{State: task.InputRequired, Message: question}
	if status.AwaitsOperator() {
		t.Error("a plain question awaits an operator")
	}
	if task.ForOperator(question); !status.AwaitsOperator() || string(task.Ext(question.Metadata, "ours")) != "2" {
		t.Errorf("got %s", question.Metadata)
	}
}
