package jsonrpc

import (
	"encoding/json/jsontext"
	"fmt"

	"mcp-a2a-bridge/internal/rawjson"
)

// The codes that JSON-RPC itself defines.
const (
	ParseError     = -32700
	InvalidRequest = -32600
	MethodNotFound = -32601
	InvalidParams  = -32602
	InternalError  = -32603
)

// Error is JSON-RPC's error object.
type Error struct {
	Code    int64
	Message string
	Data    jsontext.Value
}

// Errorf returns an Error without data.
func Errorf(code int64, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (JSON-RPC error %d)", e.Message, e.Code) }

// Write writes the error object.
func (e *Error) Write(w *rawjson.Writer) {
	w.BeginObject()
	w.Key("code").Int(e.Code)
	w.Key("message").Str(e.Message)
	w.Member("data", e.Data)
	w.EndObject()
}

// ReadError reads an error object; nil for an absent one. Whatever else a peer
// puts there, a bare string for one, is still an error and becomes the message.
func ReadError(value jsontext.Value) *Error {
	if value == nil {
		return nil
	}
	r := rawjson.NewReader(value)
	failure := &Error{Code: InternalError}
	if r.Kind() == '"' {
		failure.Message = r.Str()
		return failure
	}
	for name := range r.Object() {
		switch name {
		case "code":
			failure.Code = r.Int()
		case "message":
			failure.Message = r.Str()
		case "data":
			failure.Data = r.Raw()
		}
	}
	if r.Err() != nil {
		return &Error{Code: InternalError, Message: string(value)}
	}
	return failure
}
