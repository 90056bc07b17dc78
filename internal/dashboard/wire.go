package dashboard

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"iter"
	"net/http"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// Lenient lets through, unchanged, whatever a peer's JSON was allowed to hold
// on its way in. The API's types need it to be read or written.
func Lenient() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

// refusal returns the body of an error, in the form that the gate's have too.
func refusal(err error) []byte {
	return rawjson.Set(nil, "error", rawjson.Set(nil, "message", rawjson.Quote(err.Error())))
}

// reasonIn returns the message of a refusal; "" for any other body.
func reasonIn(body []byte) string {
	if rawjson.Check(body, 0) != nil {
		return ""
	}
	return rawjson.GetString(body, "error", "message")
}

func statusOf(err error) int {
	switch task.CodeOf(err) {
	case task.InvalidRequest, task.InvalidParams, task.ContentTypeNotSupported:
		return http.StatusBadRequest
	case task.Forbidden:
		return http.StatusForbidden
	case task.TaskNotFound, task.UnknownUpstream, task.UnknownSkill:
		return http.StatusNotFound
	case task.TaskNotCancelable, task.UnsupportedOperation:
		return http.StatusConflict
	case task.TooLarge:
		return http.StatusRequestEntityTooLarge
	case task.Overloaded, task.Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadGateway // Never 401, which would sign the page out for an upstream's fault.
	}
}

// encode writes a reply. The page asks for payloads as strings, because
// JSON.parse would round their numbers and reorder their keys.
func encode[T any](r *http.Request, value T) ([]byte, error) {
	if r.URL.Query().Get("payloads") != "text" {
		return json.Marshal(value, Lenient())
	}
	return json.Marshal(value, Lenient(), json.WithMarshalers(json.MarshalFunc(func(payload jsontext.Value) ([]byte, error) {
		return rawjson.Quote(string(payload)), nil
	})))
}

func (s *server) decode(r *http.Request, into any) error {
	settings := s.Settings()
	body, err := jsonrpc.ReadBody(r.Body, r.ContentLength, settings.MaxRequestBytes)
	if err != nil {
		return err
	}
	if err = rawjson.Check(body, settings.MaxDepth); err == nil {
		err = json.Unmarshal(body, into, Lenient(), json.RejectUnknownMembers(true))
	}
	if err != nil {
		return task.Errorf(task.InvalidRequest, "the request cannot be read: %v", err)
	}
	return nil
}

// reply serves a function's result as JSON.
func reply[T any](produce func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		result, err := produce(r)
		if err == nil {
			body, err = encode(r, result)
		}
		if err != nil {
			jsonrpc.Respond(w, statusOf(err), refusal(err))
			return
		}
		jsonrpc.Respond(w, http.StatusOK, body)
	}
}

// stream serves a sequence as server-sent events, of which an error is the last.
func stream[T any](s *server, produce func(*http.Request) iter.Seq2[T, error]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		events := sse.Start(w, s.Settings().Timing)
		defer events.Close()
		if events.Flush() != nil {
			return
		}
		for item, err := range produce(r) {
			var body []byte
			if err == nil {
				body, err = encode(r, item)
			}
			if err != nil {
				body = refusal(err)
			}
			if events.Send(body) != nil || err != nil {
				return
			}
		}
	}
}

// excerpt returns about the first limit bytes of a text that is only for show.
func excerpt(text string, limit int) string {
	if piece, next := mapping.Excerpt(text, 0, limit); next < len(text) {
		return piece + "…"
	}
	return text
}
