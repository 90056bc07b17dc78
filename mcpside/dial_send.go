package mcpside

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

// errUnheard ends a turn whose reader has had enough.
var errUnheard = errors.New("the turn has no reader")

// A toolTurn is one call of Send or Follow: it runs a tool until that has
// finished or asks something.
type toolTurn struct {
	client *Client
	call   *task.Call
	yield  func(task.Event, error) bool
	point  toolCheckpoint
	skill  *agentcard.Skill // nil if the server no longer lists the tool
	traits toolTraits

	// updates says that progress would reach somebody. asTask says that the
	// caller will not wait for the result.
	updates, asTask bool
}

// Send calls the tool that request.Skill names, or answers its question.
func (c *Client) Send(ctx context.Context, request *task.Request) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		t := &toolTurn{
			client: c, call: &request.Call, yield: yield, asTask: request.KeepNow,
			updates: request.Stream || request.Progress || request.KeepNow || request.KeepAfter > 0,
		}
		if request.Checkpoint == nil {
			t.end(t.start(ctx, request))
		} else if err := t.restore(ctx, request.Checkpoint); err != nil {
			t.end(err)
		} else {
			t.end(t.answer(ctx, request))
		}
	}
}

func (t *toolTurn) end(err error) {
	if err != nil && !errors.Is(err, errUnheard) {
		t.yield(task.Event{}, task.AsError(err))
	}
}

func (t *toolTurn) emit(event task.Event) error {
	if !t.yield(event, nil) {
		return errUnheard
	}
	return nil
}

func (t *toolTurn) lookUp(d *description) {
	t.skill, t.traits = d.card.Skill(t.point.Tool), d.tools[t.point.Tool]
}

func (t *toolTurn) start(ctx context.Context, request *task.Request) error {
	d, err := t.client.known(ctx)
	if err == nil && d.card.Skill(request.Skill) == nil {
		d, err = t.client.describe(ctx)
	}
	if err != nil {
		return err
	}
	t.point = toolCheckpoint{Tool: request.Skill, Arguments: request.Arguments, Session: t.client.keyFor(t.call, d.conn)}
	if t.lookUp(d); t.skill == nil {
		return t.client.errorf(task.UnknownSkill, "it has no tool %q", request.Skill)
	}
	if d.conn.stateless {
		// A host that knows what will be asked may answer with its first request.
		t.point.Answers = t.hostAnswers(request.Message)
	}
	return t.run(ctx)
}

// request returns the call as the checkpoint has it.
func (t *toolTurn) request() *serverRequest {
	request := &serverRequest{call: t.call, progress: t.updates}
	if t.skill != nil && t.skill.Query != "" {
		request.method, request.params = t.skill.Query, mapping.QueryParams(t.skill, t.point.Arguments)
	} else {
		request.method, request.tool, request.headers = methodToolsCall, t.point.Tool, t.traits.headers
		if request.arguments = t.point.Arguments; request.arguments == nil {
			request.arguments = jsontext.Value(`{}`)
		}
	}
	if t.point.Answers != nil {
		request.params = rawjson.Set(request.params, "inputResponses", t.point.Answers)
	}
	if t.point.RequestState != nil {
		request.params = rawjson.Set(request.params, "requestState", t.point.RequestState)
	}
	if t.traits.taskSupport == "required" || t.traits.taskSupport == "optional" && t.asTask {
		request.params = rawjson.Set(request.params, "task", jsontext.Value(sessionTaskParams))
	}
	return request
}

// run makes the call, and makes it again for as long as the server only says
// to come back with its state.
func (t *toolTurn) run(ctx context.Context) error {
	for pause := time.Duration(0); ; pause = min(2*pause+10*time.Millisecond, 5*time.Second) {
		result, err := t.round(ctx)
		if t.headersWereStale(ctx, err) {
			result, err = t.round(ctx)
		}
		if visits := t.visitsRequiredBy(err); visits != nil {
			t.point.Visiting = true
			return t.stopAt(mapping.InputStatus(t.call, visits))
		}
		if err != nil || result == nil {
			return err
		}
		if again, err := t.conclude(ctx, result); !again {
			return err
		}
		if !rest(ctx, pause) {
			return t.client.gaveUp(ctx)
		}
	}
}

// round returns the server's result, or neither that nor an error if the turn
// has stopped at a question.
func (t *toolTurn) round(ctx context.Context) (jsontext.Value, error) {
	x, first, err := t.client.begin(ctx, t.point.Session, t.request())
	if err != nil {
		return nil, err
	}
	return t.attend(ctx, x, first)
}

// headersWereStale reports whether the server refused the call, unrun, for
// headers that a newer definition of the tool would have got right.
func (t *toolTurn) headersWereStale(ctx context.Context, err error) bool {
	if refused := serverErrorOf(err); refused == nil || refused.Code != codeHeaderMismatch {
		return false
	}
	t.client.described.Load().conn.doubt()
	d, err := t.client.describe(ctx)
	if err != nil {
		return false
	}
	old := t.traits.headers
	t.lookUp(d)
	return !slices.EqualFunc(old, t.traits.headers, func(a, b paramHeader) bool {
		return a.Header == b.Header && slices.Equal(a.Path, b.Path)
	})
}

// attend follows an exchange, from the message m on, to its result or its next
// question. It takes the exchange over.
func (t *toolTurn) attend(ctx context.Context, x *exchange, m serverMessage) (result jsontext.Value, err error) {
	for err == nil && m.IsNotification() {
		if err = t.relay(m); err == nil {
			m, err = x.next(ctx)
		}
	}
	if err == nil && m.IsRequest() {
		return nil, t.hold(x, m)
	}
	defer x.close()
	if err != nil {
		return nil, err
	}
	return x.resultFrom(ctx, m)
}

func (t *toolTurn) relay(m serverMessage) error {
	var level mcp.LoggingLevel
	if t.call.Host != nil {
		level = mcp.LoggingLevel(t.call.Host.LogLevel)
	}
	var update *task.StatusUpdate
	switch {
	case m.Method == notifyProgress && t.updates:
		update = mapping.ProgressUpdate(m.Params)
	case m.Method == notifyLog && (t.updates || level != ""):
		if mcp.LoggingLevel(rawjson.GetString(m.Params, "level")).ShouldSendTo(cmp.Or(level, mcp.LoggingLevelDebug)) {
			update = mapping.LogUpdate(m.Params)
		}
	}
	if update == nil {
		return nil
	}
	return t.emit(task.Event{Status: update})
}

// conclude acts on a result. It reports whether the call has to be made again.
func (t *toolTurn) conclude(ctx context.Context, result jsontext.Value) (again bool, _ error) {
	var resultType string
	var requests, state, sessionTask jsontext.Value
	r := rawjson.NewReader(result)
	for name := range r.Object() {
		switch name {
		case "resultType":
			resultType = r.Str()
		case "inputRequests":
			requests = r.RawObject()
		case "requestState":
			state = r.Optional()
		case "task":
			sessionTask = r.RawObject()
		}
		if resultType == resultComplete {
			break // The rest is payload, which need not be walked here too.
		}
	}
	switch {
	case resultType == resultInputRequired:
		t.point.RequestState, t.point.Answers = state, nil
		if rawjson.Without(requests) != nil {
			return false, t.stopAt(mapping.InputStatus(t.call, requests))
		}
		if state == nil {
			return false, t.client.errorf(task.InvalidAgentResponse, "it needs input, but does not say what")
		}
		return true, nil
	case resultType == resultTask:
		return false, t.adopt(ctx, result, false)
	case resultType != "" && resultType != resultComplete:
		return false, t.client.errorf(task.InvalidAgentResponse, "its result is of the type %q, which the bridge does not know", resultType)
	case sessionTask != nil && t.traits.taskSupport != "" && t.point.TaskID == "":
		return false, t.adopt(ctx, sessionTask, true)
	}
	return false, t.finish(result)
}

func (t *toolTurn) finish(result jsontext.Value) error {
	if t.skill != nil && t.skill.Query != "" {
		return t.emit(task.Event{Task: mapping.QueryTask(t.skill, result)})
	}
	finished, err := mapping.ResultTask(t.skill, result)
	if err != nil {
		return t.client.badReply(err)
	}
	return t.emit(task.Event{Task: finished})
}
