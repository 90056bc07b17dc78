// Package jsonrpc is the JSON-RPC 2.0 envelope that both protocols share. Ids,
// parameters, results and error data stay raw.
package jsonrpc

import (
	"encoding/json/jsontext"
	"errors"

	"mcp-a2a-bridge/internal/rawjson"
)

// A Message is a request, a notification or a response. Its raw values point
// into the bytes that it was parsed from.
type Message struct {
	ID     jsontext.Value // nil when absent
	Method string
	Params jsontext.Value
	Result jsontext.Value
	Error  *Error
}

// IsRequest reports whether m expects a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsNotification reports whether m is a call that expects no response.
func (m *Message) IsNotification() bool { return m.Method != "" && m.ID == nil }

// IsResponse reports whether m answers a request.
func (m *Message) IsResponse() bool { return m.Method == "" }

// Parse checks doc, the only time that it is checked, and reads its envelope.
// With an error it still returns the id to answer to, if there is a usable one.
// Calls are read strictly. A response needs only an id, a result or an error,
// since real servers leave out the rest.
func Parse(doc []byte, maxDepth int) (Message, *Error) {
	var m Message
	var version, method jsontext.Value
	err := rawjson.CheckMembers(doc, maxDepth, func(name string, value jsontext.Value) {
		switch name {
		case "jsonrpc":
			version = unlessNull(value)
		case "id":
			m.ID = value
		case "method":
			method = unlessNull(value)
		case "params":
			m.Params = unlessNull(value)
		case "result":
			m.Result = value
		case "error":
			m.Error = ReadError(unlessNull(value))
		}
	})
	switch {
	case errors.Is(err, rawjson.ErrTooDeep):
		return Message{}, &Error{Code: InvalidRequest, Message: err.Error()}
	case err != nil:
		return Message{}, &Error{Code: ParseError, Message: err.Error()}
	case jsontext.Value(doc).Kind() != '{':
		return Message{}, Errorf(InvalidRequest, "a JSON-RPC message must be one object")
	case method.Kind() == '"':
		m.Method = rawjson.Text(method).String()
	}
	switch kind := m.ID.Kind(); {
	case m.ID != nil && kind != '"' && kind != '0' && kind != 'n':
		return Message{}, Errorf(InvalidRequest, `"id" must be a string or a number`)
	case method != nil && method.Kind() != '"':
		return m, Errorf(InvalidRequest, `"method" must be a string`)
	case m.Method != "" && string(version) != `"2.0"` && rawjson.GetString(version) != "2.0":
		return m, Errorf(InvalidRequest, `"jsonrpc" must be "2.0"`)
	case m.Method == "" && (m.Params != nil || m.ID == nil && m.Result == nil && m.Error == nil):
		return m, Errorf(InvalidRequest, `"method" is missing`)
	}
	return m, nil
}

func unlessNull(value jsontext.Value) jsontext.Value {
	if value.Kind() == 'n' {
		return nil
	}
	return value
}

// BeginCall opens a request, or with a nil id a notification. The caller
// writes the parameters, then calls w.EndObject.
func BeginCall(w *rawjson.Writer, id jsontext.Value, method string) {
	begin(w)
	if id != nil {
		w.Key("id").Raw(id)
	}
	w.Key("method").Str(method)
	w.Key("params")
}

// BeginResult opens a response. The caller writes the result, then calls w.EndObject.
func BeginResult(w *rawjson.Writer, id jsontext.Value) {
	begin(w)
	w.Key("id").Raw(id)
	w.Key("result")
}

// WriteError writes a whole error response.
func WriteError(w *rawjson.Writer, id jsontext.Value, failure *Error) {
	begin(w)
	w.Key("id").Raw(id)
	failure.Write(w.Key("error"))
	w.EndObject()
}

func begin(w *rawjson.Writer) {
	w.BeginObject()
	w.Bytes = append(w.Bytes, `"jsonrpc":"2.0"`...)
}
