package mcpside

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"sync"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

func isBatch(doc []byte) bool { return bytes.HasPrefix(bytes.TrimLeft(doc, " \t\r\n"), []byte("[")) }

// receiveBatch is receive for an array of messages. The function that it
// returns gives back the error that it wrote, if the whole batch is refused.
func (session *hostSession) receiveBatch(ctx context.Context, doc []byte, call task.Call, stream hostStream) func(*rawjson.Writer) *jsonrpc.Error {
	elements, refusal := session.splitBatch(doc)
	if refusal != nil {
		return func(w *rawjson.Writer) *jsonrpc.Error {
			jsonrpc.WriteError(w, nil, refusal)
			return refusal
		}
	}
	var responders []func(*rawjson.Writer)
	for _, element := range elements {
		message, failure := session.server.parse(element)
		if message.Method == methodInitialize {
			failure = jsonrpc.Errorf(jsonrpc.InvalidRequest, "initialize cannot be part of a batch")
		}
		switch {
		case failure != nil:
			responders = append(responders, func(w *rawjson.Writer) { jsonrpc.WriteError(w, message.ID, failure) })
		case message.IsRequest():
			responders = append(responders, session.receive(ctx, session.server.newRequest(&message, call, stream)))
		default:
			session.take(&message)
		}
	}
	return func(w *rawjson.Writer) *jsonrpc.Error {
		writeBatch(w, responders)
		return nil
	}
}

func (session *hostSession) splitBatch(doc []byte) ([]jsontext.Value, *jsonrpc.Error) {
	session.mu.Lock()
	revision := session.revision
	session.mu.Unlock()
	if revision == "" || revision > revision20250326 {
		return nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "batches ended with MCP %s; send one message at a time", revision20250326)
	}
	if err := rawjson.Check(doc, session.server.options().MaxDepth); err != nil {
		return nil, jsonrpc.Errorf(jsonrpc.ParseError, "%v", err)
	}
	var elements []jsontext.Value
	for element := range rawjson.Elements(doc) {
		if elements = append(elements, element); len(elements) > maxSessionRequests {
			break
		}
	}
	if len(elements) == 0 || len(elements) > maxSessionRequests {
		return nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "a batch must hold from 1 to %d messages", maxSessionRequests)
	}
	return elements, nil
}

// writeBatch runs the requests side by side, and writes their responses as an
// array; nothing if there are none.
func writeBatch(w *rawjson.Writer, responders []func(*rawjson.Writer)) {
	responses := make([]rawjson.Writer, len(responders))
	var running sync.WaitGroup
	for i, respond := range responders {
		running.Go(func() { respond(&responses[i]) })
	}
	running.Wait()
	start := len(w.Bytes)
	w.BeginArray()
	for _, response := range responses {
		if len(response.Bytes) > 0 {
			w.Raw(response.Bytes)
		}
	}
	if w.EndArray(); len(w.Bytes)-start == len("[]") {
		w.Bytes = w.Bytes[:start]
	}
}
