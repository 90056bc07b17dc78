package sse

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
)

// plainEvent is an Event that can be compared.
type plainEvent struct{ kind, id, retry, data string }

func readAll(stream io.Reader, limit int64) (events []plainEvent, _ error) {
	for r := NewReader(stream, limit); ; {
		event, err := r.Next()
		if err != nil {
			return events, err
		}
		events = append(events, plainEvent{event.Type, event.ID, event.Retry, string(event.Data)})
	}
}

// readSlowly reads a whole stream in the most obvious way.
func readSlowly(text string) (events []plainEvent) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\uFEFF"))
	var event plainEvent
	var data []string
	for line := range strings.Lines(text) {
		field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "\n":
			if event.data != "" || event.id != "" || event.retry != "" {
				events = append(events, event)
			}
			event, data = plainEvent{}, nil
		case field == "data":
			data = append(data, value)
			event.data = strings.Join(data, "\n")
		case field == "event":
			event.kind = value
		case field == "id":
			event.id = value
		case field == "retry":
			event.retry = value
		}
	}
	if event.data != "" {
		events = append(events, event)
	}
	return events
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		"data: 1\n\ndata:2\r\n\r\ndata: 3\r\r", "\uFEFFevent: e\nid: 7\ndata: a\ndata:  b\n\n", ": hi\n\nretry: 5\n\n", "data:\ndata: x\n\n", "data\ndata: x\n\n",
		"data: cut", "\r\n\n\r", "id: 1\r\ndata: a\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := readSlowly(text)
		for _, stream := range []io.Reader{
			strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text)), iotest.DataErrReader(strings.NewReader(text)),
		} {
			if got, err := readAll(stream, int64(len(text))); !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
				t.Fatalf("%q is read as %q, %v; want %q", text, got, err, want)
			}
		}
	})
}

func TestFieldEventsOfAnyShape(t *testing.T) {
	large := strings.Repeat("x", 11<<20)
	got, _ := readAll(strings.NewReader("data: {\r\ndata: }\r\n\r\ndata: "+large+"\r\n\r\n"), int64(len(large)))
	if !slices.Equal(got, []plainEvent{{data: "{\n}"}, {data: large}}) {
		t.Errorf("events = %.20q", got)
	}
}

func TestEventPastTheLimit(t *testing.T) {
	for _, text := range []string{"data: " + strings.Repeat("x", 1000), strings.Repeat("data: xxxx\n", 100)} {
		if _, err := readAll(strings.NewReader(text), 100); !errors.Is(err, jsonrpc.ErrTooLarge) {
			t.Errorf("error = %v", err)
		}
	}
}

func serve(t *testing.T, timing Timing, write func(*Writer, *http.Request)) *http.Response {
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		w := Start(response, timing)
		defer w.Close()
		write(w, r)
	}))
	t.Cleanup(server.Close)
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func TestWriterKeepsADocumentInOneEvent(t *testing.T) {
	response := serve(t, Timing{}, func(w *Writer, _ *http.Request) {
		_ = w.Queue([]byte("{\n\n}"))
		_ = w.Send([]byte("[\r]"))
	})
	defer response.Body.Close()
	if got, _ := readAll(response.Body, 100); !slices.Equal(got, []plainEvent{{data: "{  }"}, {data: "[ ]"}}) {
		t.Errorf("events = %q", got)
	}
}

func TestQuietStreamHasHeartbeats(t *testing.T) {
	response := serve(t, Timing{Heartbeat: time.Millisecond}, func(_ *Writer, r *http.Request) { <-r.Context().Done() })
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for _, want := range []string{": heartbeat", "", ": heartbeat"} {
		if !lines.Scan() || lines.Text() != want {
			t.Fatalf("line = %q, want %q", lines.Text(), want)
		}
	}
}

func TestWriterGivesUpOnAStalledReader(t *testing.T) {
	failed := make(chan error, 1)
	response := serve(t, Timing{WriteTimeout: 200 * time.Millisecond}, func(w *Writer, _ *http.Request) {
		err := w.Flush()
		for doc := make([]byte, 1<<20); err == nil; {
			err = w.Send(doc)
		}
		failed <- err
	})
	defer response.Body.Close()
	if err := <-failed; !strings.Contains(err.Error(), "timeout") {
		t.Errorf("error = %v", err)
	}
}
