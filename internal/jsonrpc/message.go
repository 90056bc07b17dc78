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
	if err := rawjson.Check(doc, maxDepth); err != nil {
		if errors.Is(err, rawjson.ErrTooDeep) {
			return Message{}, &Error{Code: InvalidRequest, Message: err.Error()}
		}
		return Message{}, &Error{Code: ParseError, Message: err.Error()}
	}
	r := rawjson.NewReader(doc)
	if r.Kind() != '{' {
		return Message{}, Errorf(InvalidRequest, "a JSON-RPC message must be one object")
	}
	var m Message
	var version rawjson.Text
	for name := range r.Object() {
		switch name {
		case "jsonrpc":
			version = r.Text()
		case "id":
			m.ID = r.Raw()
		case "method":
			m.Method = r.Str()
		case "params":
			m.Params = r.Optional()
		case "result":
			m.Result = r.Raw()
		case "error":
			m.Error = ReadError(r.Optional())
		}
	}
	switch kind := m.ID.Kind(); {
	case m.ID != nil && kind != '"' && kind != '0' && kind != 'n':
		return Message{}, Errorf(InvalidRequest, `"id" must be a string or a number`)
	case r.Err() != nil:
		return m, &Error{Code: InvalidRequest, Message: r.Err().Error()}
	case m.Method != "" && string(version) != `"2.0"` && version.String() != "2.0":
		return m, Errorf(InvalidRequest, `"jsonrpc" must be "2.0"`)
	case m.Method == "" && (m.Params != nil || m.ID == nil && m.Result == nil && m.Error == nil):
		return m, Errorf(InvalidRequest, `"method" is missing`)
	}
	return m, nil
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
