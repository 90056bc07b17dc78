package a2aside

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A restEnvelope leaves results bare. Its status, if set, replaces an error's own.
type restEnvelope struct{ status int }

func (restEnvelope) begin(*rawjson.Writer) {}

func (restEnvelope) end(*rawjson.Writer) {}

func (e restEnvelope) fail(w *rawjson.Writer, failure *task.Error) int {
	f := faultOf(failure)
	f.http = cmp.Or(e.status, f.http)
	f.writeREST(w, failure)
	return f.http
}

// restExchange answers in A2A's own media type only to a client that names it,
// since many take nothing but application/json.
func (s *Server) restExchange(w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{server: s, response: w, request: r, envelope: restEnvelope{}, mediaType: "application/json"}
	if strings.Contains(r.Header.Get("Accept"), mediaTypeA2A) || strings.HasPrefix(r.Header.Get("Content-Type"), mediaTypeA2A) {
		x.mediaType = mediaTypeA2A
	}
	return x
}

func (x *exchange) refuseMethod(allowed ...string) {
	allow := strings.Join(allowed, ", ")
	x.response.Header().Set("Allow", allow)
	x.envelope = restEnvelope{status: http.StatusMethodNotAllowed}
	x.fail(task.Errorf(task.MethodNotFound, "this path takes %s, not %.20s", allow, x.request.Method))
}

// restRoutes gives the operation for each method of each path, with * for an id.
var restRoutes = map[string]map[string]operation{
	"message:send":                      {http.MethodPost: opSend},
	"message:stream":                    {http.MethodPost: opStream},
	"tasks":                             {http.MethodGet: opList},
	"tasks/*":                           {http.MethodGet: opGet},
	"tasks/*:cancel":                    {http.MethodPost: opCancel},
	"tasks/*:subscribe":                 {http.MethodPost: opSubscribe, http.MethodGet: opSubscribe},
	"tasks/*/pushNotificationConfigs":   {http.MethodPost: opSetPush, http.MethodGet: opListPushes},
	"tasks/*/pushNotificationConfigs/*": {http.MethodGet: opGetPush, http.MethodDelete: opDeletePush},
	"extendedAgentCard":                 {http.MethodGet: opExtendedCard},
}

// restRoute takes the ids out of a path, which leaves a key of restRoutes.
func restRoute(path string) (route, taskID, pushID string) {
	below, ok := strings.CutPrefix(path, "tasks/")
	if !ok {
		return path, "", ""
	}
	if taskID, below, ok = strings.Cut(below, "/"); ok {
		collection, pushID, one := strings.Cut(below, "/")
		if one {
			collection += "/*"
		}
		return "tasks/*/" + collection, taskID, pushID
	}
	for _, verb := range []string{":cancel", ":subscribe"} {
		if id, ok := strings.CutSuffix(taskID, verb); ok {
			return "tasks/*" + verb, id, ""
		}
	}
	return "tasks/*", taskID, ""
}

func (s *Server) serveREST(w http.ResponseWriter, r *http.Request, upstream, path string) {
	x := s.restExchange(w, r)
	route, taskID, pushID := restRoute(path)
	methods := restRoutes[route]
	if methods == nil {
		x.fail(task.Errorf(task.MethodNotFound, "A2A 1.0 has no path %.200q; a message goes to /message:send", "/"+path))
		return
	}
	in := newInbound(r, r.Header, upstream)
	if in.op = methods[r.Method]; in.op == "" {
		x.refuseMethod(slices.Sorted(maps.Keys(methods))...)
		return
	}
	params, err := x.restParams()
	if err == nil {
		err = in.readParams(params)
	}
	if err = cmp.Or(requireVersion10(askedVersion(r)), err); err != nil {
		x.fail(err)
		return
	}
	in.taskID, in.pushID = taskID, pushID
	x.run(in)
}

// restParams returns the parameters that are not in the path, as JSON.
func (x *exchange) restParams() (jsontext.Value, error) {
	if x.request.Method != http.MethodPost {
		return queryAsJSON(x.request.URL.Query()), nil
	}
	body, err := x.readBody()
	if err != nil || len(body) == 0 {
		return nil, err
	}
	if err = rawjson.Check(body, x.server.options.MaxDepth); err != nil && !errors.Is(err, rawjson.ErrTooDeep) {
		err = &task.Error{Code: task.InvalidRequest, Message: err.Error()}
	}
	return body, err
}

// queryAsJSON leaves numbers as strings, which ProtoJSON takes for them.
func queryAsJSON(query url.Values) jsontext.Value {
	var w rawjson.Writer
	w.BeginObject()
	for name := range query {
		switch value := query.Get(name); {
		case value == "":
		case (name == "includeArtifacts" || name == "include_artifacts") && (value == "true" || value == "false"):
			w.Name(name).Bool(value == "true")
		default:
			w.Name(name).Str(value)
		}
	}
	w.EndObject()
	return w.Bytes
}
