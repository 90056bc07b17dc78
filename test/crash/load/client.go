package load

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/task"
)

// A View is a task as a caller last saw it.
type View struct {
	ID    string
	State task.State
	Text  string // its result and the words of its status

	// Toward a host: the key of an open question, and the state to send back.
	Question, RequestState string
}

// A Refusal is a JSON-RPC error.
type Refusal struct {
	Code    int
	Message string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s (%d)", r.Message, r.Code) }

// A Client calls one upstream through one bridge. It speaks the wire itself,
// since an SDK's own retries would hide the bridge's.
type Client struct{ URL, Upstream string }

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// post passes on each result of a JSON-RPC request, in JSON or as a stream.
func (c Client) post(ctx context.Context, side, method, params string, header http.Header, take func(json.RawMessage) error) error {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, params)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+side+c.Upstream, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, text/event-stream")
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	decode := func(data []byte) error {
		var reply struct {
			Result json.RawMessage
			Error  *Refusal
		}
		switch err := json.Unmarshal(data, &reply); {
		case err != nil:
			return fmt.Errorf("%s: %.200s", response.Status, data)
		case reply.Error != nil:
			return reply.Error
		case reply.Result == nil:
			return nil
		}
		return take(reply.Result)
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		data, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		return decode(data)
	}
	for events := sse.NewReader(response.Body, 64<<20); ; {
		event, err := events.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if err := decode(event.Data); err != nil {
			return err
		}
	}
}

type texts []struct{ Text string }

func (parts texts) String() (joined string) {
	for _, part := range parts {
		joined += part.Text
	}
	return joined
}

type wireTask struct {
	ID     string
	Status struct {
		State   string
		Message struct{ Parts texts }
	}
	Artifacts []struct{ Parts texts }
}

// A2A makes a request, and returns the task as its replies add up, also after
// an error. If heard is given, it is called after each reply.
func (c Client) A2A(ctx context.Context, method, params string, heard func(View)) (view View, err error) {
	var result strings.Builder
	err = c.post(ctx, "/a2a/", method, params, http.Header{"A2a-Version": {"1.0"}}, func(data json.RawMessage) error {
		var event struct {
			wireTask
			Task, StatusUpdate *wireTask
			ArtifactUpdate     *struct{ Artifact struct{ Parts texts } }
		}
		if err := json.Unmarshal(data, &event); err != nil {
			return err
		}
		if event.ArtifactUpdate != nil {
			result.WriteString(event.ArtifactUpdate.Artifact.Parts.String())
			return nil
		}
		seen := cmp.Or(event.Task, event.StatusUpdate, &event.wireTask)
		if event.StatusUpdate == nil {
			view.ID = seen.ID
			result.Reset()
		}
		for _, artifact := range seen.Artifacts {
			result.WriteString(artifact.Parts.String())
		}
		if view.State, view.Text = stateNamed(seen.Status.State), result.String()+seen.Status.Message.Parts.String(); heard != nil {
			heard(view)
		}
		return nil
	})
	return view, err
}

// Message returns the params that send a text, which is also the message's id
// if it is short, to a skill or to a task that waits.
func Message(text, skill, taskID string) string {
	target := fmt.Sprintf(`"metadata":{"skillId":%q}`, skill)
	if taskID != "" {
		target = fmt.Sprintf(`"taskId":%q`, taskID)
	}
	return fmt.Sprintf(`"message":{"messageId":%.100q,"role":"ROLE_USER","parts":[{"text":%[1]q}],%s}`, text, target)
}

// AtOnce goes after a [Message], to have the task returned immediately.
const AtOnce = `,"configuration":{"returnImmediately":true}`

// Task makes a request about a task, such as GetTask.
func (c Client) Task(ctx context.Context, method, id string) (View, error) {
	return c.A2A(ctx, method, fmt.Sprintf(`"id":%q`, id), nil)
}

// What a host can do.
const (
	Bare    = `{}`
	Elicits = `{"elicitation":{"form":{}}}`
	Holds   = `{"elicitation":{"form":{}},"extensions":{"` + task.TasksExtension + `":{}}}`
)

type toolResult struct {
	Content texts
	Meta    struct {
		Task struct{ ID, State string } `json:"bridge/task"`
	} `json:"_meta"`
	IsError bool
}

// MCP makes a request of the 2026-07-28 revision. name is the tool's or the task's.
func (c Client) MCP(ctx context.Context, capabilities, method, name, params string) (view View, err error) {
	const revision = "2026-07-28"
	params += fmt.Sprintf(`,"_meta":{"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":%s}`, revision, capabilities)
	header := http.Header{"Mcp-Protocol-Version": {revision}, "Mcp-Method": {method}, "Mcp-Name": {name}}
	err = c.post(ctx, "/mcp/", method, params, header, func(data json.RawMessage) error {
		var reply struct {
			toolResult
			TaskID, Status, StatusMessage, RequestState string
			InputRequests                               map[string]json.RawMessage
			Result                                      *toolResult
			Error                                       Refusal
		}
		if err := json.Unmarshal(data, &reply); err != nil {
			return err
		}
		result := cmp.Or(reply.Result, &reply.toolResult)
		view = View{
			ID: cmp.Or(reply.TaskID, result.Meta.Task.ID), RequestState: reply.RequestState,
			Text: result.Content.String() + reply.StatusMessage + reply.Error.Message,
		}
		switch state := cmp.Or(result.Meta.Task.State, reply.Status); {
		case state == "" && result.IsError:
			view.State = task.Failed
		case state != "":
			view.State = stateNamed(state)
		case reply.InputRequests == nil:
			view.State = task.Completed
		}
		for view.Question = range reply.InputRequests {
			view.State = task.InputRequired
		}
		return nil
	})
	return view, err
}

// stateNamed reads a state as either protocol spells it.
func stateNamed(name string) task.State {
	return task.State(strings.NewReplacer("task_state_", "", "_", "-", "cancelled", "canceled").Replace(strings.ToLower(name)))
}

// Tool calls a tool. more holds further params, each after a comma.
func (c Client) Tool(ctx context.Context, capabilities, name, arguments, more string) (View, error) {
	return c.MCP(ctx, capabilities, "tools/call", name, fmt.Sprintf(`"name":%q,"arguments":{%s}%s`, name, arguments, more))
}
