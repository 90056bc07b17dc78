package mcpside

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"

	"github.com/mark3labs/mcp-go/mcp"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// A toolCheckpoint is how far a call has got. It is stored, so its JSON is fixed.
type toolCheckpoint struct {
	Tool    string     `json:"tool"`
	Session sessionKey `json:"session,omitzero"`

	// For round trips: the call to make again, with the answers given so far.
	Arguments    jsontext.Value `json:"arguments,omitzero"`
	RequestState jsontext.Value `json:"requestState,omitzero"`
	Answers      jsontext.Value `json:"answers,omitzero"`

	// Visiting says that the call is to be made afresh once some URLs have been opened.
	Visiting bool `json:"visiting,omitzero"`

	// Held names a call that is open in this process, at a server's request.
	Held string `json:"held,omitzero"`

	// For a task that the server made.
	TaskID      string   `json:"taskId,omitzero"`
	SessionTask bool     `json:"sessionTask,omitzero"` // of 2025-11-25, not of the extension
	Answered    []string `json:"answered,omitzero"`    // keys that it may still list for a while
}

// opaquePayloads lets through whatever [rawjson.Check] did, as it was written.
func opaquePayloads() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
}

func (c *Client) readCheckpoint(checkpoint jsontext.Value) (point toolCheckpoint, _ error) {
	if err := json.Unmarshal(checkpoint, &point, opaquePayloads()); err != nil {
		return point, mayHaveRun(c.errorf(task.Unavailable, "the bridge has no record of how far the call got"))
	}
	return point, nil
}

func (t *toolTurn) restore(ctx context.Context, checkpoint jsontext.Value) (err error) {
	if t.point, err = t.client.readCheckpoint(checkpoint); err != nil {
		return err
	}
	d, err := t.client.known(ctx)
	if err == nil {
		t.lookUp(d)
	}
	return err
}

// save yields an event with the checkpoint as it now stands.
func (t *toolTurn) save(event task.Event) (err error) {
	if event.Checkpoint, err = json.Marshal(&t.point, opaquePayloads()); err != nil {
		return t.client.errorf(task.Internal, "the call's checkpoint cannot be written: %v", err)
	}
	return t.emit(event)
}

// stopAt ends the turn at a question.
func (t *toolTurn) stopAt(question task.Status) error {
	return t.save(task.Event{Task: &task.Task{Status: question}})
}

// backAtWork says that the server has its answer, so that an error from here on
// is not taken to mean that the question still stands.
func (t *toolTurn) backAtWork() error {
	return t.save(task.Event{Status: &task.StatusUpdate{Status: workingStatus("")}})
}

// hostAnswers returns the keyed responses that an MCP host gave, if any.
func (t *toolTurn) hostAnswers(message *task.Message) jsontext.Value {
	if t.call.Host == nil || message == nil {
		return nil
	}
	return rawjson.NewReader(task.Ext(message.Metadata, "inputResponses")).RawObject()
}

// answer goes on with a call that stopped at a question. A host's answers are
// for the server to judge. Any other caller's are checked here, and gathered
// until every request has one.
func (t *toolTurn) answer(ctx context.Context, request *task.Request) error {
	responses := t.hostAnswers(request.Message)
	var again *task.Status
	if responses == nil {
		responses, again = mapping.InputResponses(request.Pending, request.Message)
	}
	if t.point.TaskID != "" && !t.point.SessionTask {
		return t.updateTask(ctx, responses, again)
	}
	t.point.Answers = rawjson.Merge(t.point.Answers, responses)
	switch {
	case again != nil:
		return t.stopAt(*again)
	case t.point.Held != "":
		return t.resume(ctx, request.Pending)
	case t.point.Visiting:
		for _, response := range rawjson.Members(t.point.Answers) {
			if rawjson.GetString(response, "action") != "accept" {
				return t.emit(task.Event{Task: &task.Task{Status: statusSaying(task.Canceled, "")}})
			}
		}
		t.point.Visiting, t.point.Answers = false, nil
	}
	return t.run(ctx)
}

// visitsRequiredBy returns as keyed requests the URLs that a 2025-11-25 server
// wants opened before it will run a call; nil for any other error. A host knows
// that error, and gets it as it is.
func (t *toolTurn) visitsRequiredBy(err error) jsontext.Value {
	refused := serverErrorOf(err)
	if refused == nil || refused.Code != mcp.URL_ELICITATION_REQUIRED || t.call.Host != nil {
		return nil
	}
	var requests rawjson.Builder
	for params := range rawjson.Elements(rawjson.Get(refused.Data, "elicitations")) {
		requests.Add(rawjson.GetString(params, "elicitationId"), inputRequestOf(methodElicit, params))
	}
	return rawjson.Merge(nil, requests.Finish()) // Of a repeated id, one stays.
}

func inputRequestOf(method string, params jsontext.Value) jsontext.Value {
	return rawjson.Set(paramsOf("method", method), "params", params)
}

// heldKey is the key that a held call's one request is asked under.
const heldKey = "question"

// A heldCall is a request that stays open while its server waits for an answer.
type heldCall struct {
	exchange *exchange
	question serverMessage
}

// hold keeps an exchange for the next turn, and ends this one at its question.
func (t *toolTurn) hold(x *exchange, question serverMessage) error {
	c := t.client
	t.point.Held, t.point.Arguments, t.point.Answers = task.NewID(), nil, nil
	c.mu.Lock()
	c.held[t.point.Held] = &heldCall{exchange: x, question: question}
	c.mu.Unlock()

	params := question.Params
	if meta := rawjson.Get(params, "_meta"); meta != nil {
		params = rawjson.Set(params, "_meta", rawjson.Without(meta, metaRelatedTask, metaProgressToken))
	}
	// A reader may stop at the question, so the call is held whatever this returns.
	return t.stopAt(mapping.InputStatus(t.call, rawjson.Set(nil, heldKey, inputRequestOf(question.Method, params))))
}

// release takes a held call out of the client's keeping; nil if it is not there.
func (c *Client) release(name string) *heldCall {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.held[name]
	delete(c.held, name)
	return held
}

// resume gives a held call its answer, and follows it on.
func (t *toolTurn) resume(ctx context.Context, pending task.Status) error {
	response := rawjson.Get(t.point.Answers, heldKey)
	if t.point.Answers = nil; response.Kind() != '{' {
		return t.stopAt(pending)
	}
	held := t.client.release(t.point.Held)
	if t.point.Held = ""; held == nil {
		if t.point.TaskID != "" {
			return t.followTask(ctx, nil)
		}
		return mayHaveRun(t.client.errorf(task.Unavailable, "the connection on which it asked has ended, so it cannot be answered"))
	}
	x := held.exchange
	if t.point.TaskID != "" {
		related := rawjson.Set(rawjson.Get(response, "_meta"), metaRelatedTask, paramsOf("taskId", t.point.TaskID))
		response = rawjson.Set(response, "_meta", related)
	}
	// A server that has tired of waiting has said so, and its word is the result.
	if err := x.conn.transport.post(ctx, responseOf(held.question.ID, held.withDefaults(response))); err != nil && !x.hasEnded() {
		x.close()
		return mayHaveRun(t.client.nothingRan("it would not take the answer", err))
	}
	var next serverMessage
	err := t.backAtWork()
	if err == nil {
		next, err = x.next(ctx)
	}
	if err != nil {
		x.close()
		return err
	}
	result, err := t.attend(ctx, x, next)
	if err != nil || result == nil {
		return err
	}
	_, err = t.conclude(ctx, result)
	return err
}

// withDefaults fills in the fields that an accepted form left out, which
// servers with sessions expect of their client.
func (h *heldCall) withDefaults(response jsontext.Value) jsontext.Value {
	if h.question.Method != methodElicit || rawjson.GetString(response, "action") != "accept" {
		return response
	}
	content := rawjson.Get(response, "content")
	given := maps.Collect(rawjson.Members(content))
	var presets rawjson.Builder
	for name, field := range rawjson.Members(rawjson.Get(h.question.Params, "requestedSchema", "properties")) {
		if given[name] == nil {
			presets.Add(name, rawjson.Get(field, "default"))
		}
	}
	if left := presets.Finish(); left != nil {
		content = rawjson.Merge(content, left)
	}
	return rawjson.Set(response, "content", content)
}

// dismiss frees the server from its question, and cancels the call.
func (h *heldCall) dismiss() {
	conn := h.exchange.conn
	h.exchange.close()
	if h.question.Method == methodElicit {
		conn.postLater(responseOf(h.question.ID, paramsOf("action", "cancel")))
	} else {
		conn.refuse(h.question.ID, jsonrpc.Errorf(jsonrpc.InvalidRequest, "the call was cancelled"))
	}
}
