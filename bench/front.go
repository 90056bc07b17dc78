package main

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
)

// A front connects to a rig's bridge, as one kind of client.
type front func(r *rig) (call, error)

// A call puts the bridge's answer in reply, and returns what that must contain.
// Many run at once.
type call func(t ticket, reply *bytes.Buffer) (proof string, err error)

// A ticket is what makes a call unlike any other.
type ticket struct {
	id   string // as JSON
	mark string
}

const idHole = `"ID??"`

// fill completes a request, which has two ids at most, both before its mark.
func (t ticket) fill(request string) string {
	head, tail, marked := strings.Cut(request, markHole)
	if head = strings.ReplaceAll(head, idHole, t.id); !marked {
		return head
	}
	return head + t.mark + tail
}

func rpcRequest(method, params string) string {
	return `{"jsonrpc":"2.0","id":` + idHole + `,"method":"` + method + `","params":` + params + `}`
}

// header takes names and values by turns.
func (r *rig) header(more ...string) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if r.token {
		header.Set("Authorization", "Bearer "+callerToken)
	}
	for ; len(more) > 0; more = more[2:] {
		header.Set(more[0], more[1])
	}
	return header
}

// posting returns a call that is one HTTP request.
func (r *rig) posting(path string, header http.Header, request string) call {
	return func(t ticket, reply *bytes.Buffer) (string, error) {
		_, err := r.request(http.MethodPost, path, header, t.fill(request), reply)
		return t.mark, err
	}
}

// sharing returns a call on one connection that carries every caller's messages.
func sharing(request string, write func(message string) error, read func() ([]byte, error)) call {
	var waiting sync.Map // by id: chan []byte
	var broken error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for broken == nil {
			var message []byte
			message, broken = read()
			if answer, found := waiting.LoadAndDelete(string(rawjson.Get(message, "id"))); found {
				answer.(chan []byte) <- message
			}
		}
	}()
	var writing sync.Mutex
	return func(t ticket, reply *bytes.Buffer) (string, error) {
		answer, filled := make(chan []byte, 1), t.fill(request)
		waiting.Store(t.id, answer)
		writing.Lock()
		err := write(filled)
		writing.Unlock()
		if err != nil {
			return "", err
		}
		select {
		case message := <-answer:
			reply.Write(message)
			return t.mark, nil
		case <-ended:
			return "", broken
		case <-time.After(patience):
			return "", errors.New("no reply came")
		}
	}
}
