package mcpside

import (
	"encoding/json/jsontext"
	"strconv"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// A sessionAsk is a keyed set of input requests, put to a host from before
// 2026-07-28 as requests of the server's own.
type sessionAsk struct {
	session  *hostSession
	stream   hostStream
	open     map[string]askedRequest // by our request id; guarded by session.mu
	gathered rawjson.Builder         // guarded by session.mu

	// done is closed once responses is whole, or there is a refusal.
	done      chan struct{}
	responses jsontext.Value
	refusal   error
}

type askedRequest struct {
	key, method string
	params      jsontext.Value
}

// askHost sends each of the keyed requests on q's stream.
func (q *hostRequest) askHost(requests jsontext.Value) (*sessionAsk, error) {
	session := q.session
	ask := &sessionAsk{session: session, stream: q.stream, open: map[string]askedRequest{}, done: make(chan struct{})}
	var ids []string
	var asked []askedRequest
	session.mu.Lock()
	for key, request := range rawjson.Members(requests) {
		session.lastAsked++
		id := strconv.FormatInt(session.lastAsked, 10)
		ask.open[id] = askedRequest{key, rawjson.GetString(request, "method"), rawjson.Get(request, "params")}
		session.asked[id] = ask
		ids, asked = append(ids, id), append(asked, ask.open[id])
	}
	session.mu.Unlock()
	if len(ids) == 0 {
		close(ask.done)
	}
	for i, request := range asked {
		params := request.params
		if request.method == methodElicit {
			params = mapping.FitRequest(params, q.revision, task.NewID())
		}
		if err := sendToHost(q.stream, jsontext.Value(ids[i]), request.method, params); err != nil {
			ask.withdraw()
			return nil, err
		}
	}
	return ask, nil
}

// takeAnswer takes a host's response to one of our requests.
func (session *hostSession) takeAnswer(response *jsonrpc.Message) {
	session.mu.Lock()
	defer session.mu.Unlock()
	id := string(response.ID)
	ask := session.asked[id]
	if ask == nil {
		return
	}
	request := ask.open[id]
	delete(session.asked, id)
	delete(ask.open, id)
	switch {
	case response.Error == nil && response.Result.Kind() == '{':
		ask.gathered.Add(request.key, response.Result)
	case request.method == methodElicit:
		// A host that cannot show a form has, in effect, closed it.
		ask.gathered.Add(request.key, jsontext.Value(`{"action":"cancel"}`))
	case response.Error != nil:
		ask.refusal = task.Errorf(task.Forbidden, "the host refused %s: %s", request.method, response.Error.Message)
	default:
		ask.refusal = task.Errorf(task.InvalidParams, "the host answered %s with no result", request.method)
	}
	if len(ask.open) == 0 {
		ask.responses = ask.gathered.Finish()
		close(ask.done)
	}
}

// withdraw tells the host that the requests still open need no answer.
func (ask *sessionAsk) withdraw() {
	session := ask.session
	session.mu.Lock()
	open := ask.open
	ask.open = nil
	for id := range open {
		delete(session.asked, id)
	}
	session.mu.Unlock()
	for id := range open {
		params := rawjson.Set(nil, "requestId", jsontext.Value(id))
		if sendToHost(ask.stream, nil, notifyCancelled, params) != nil {
			session.tell(notifyCancelled, params)
		}
	}
}
